/* Starts a test's program on one of qemu's Cortex-M boards. newlib does the rest, through semihosting. */
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

void _start(void);

static uint64_t first_stack[16];

static void reset(void) {
#ifdef __ARM_FP
    *(volatile uint32_t *)0xe000ed88 |= 0xf << 20;
#endif
#ifndef __ARM_FEATURE_UNALIGNED
    *(volatile uint32_t *)0xe000ed14 |= 8; /* so that an M3 faults where an M0 would */
#endif
    _start();
}

/* newlib's own fails on a board whose RAM runs past 2 GiB. The stack is at the far end of that. */
void *_sbrk(ptrdiff_t bytes) {
    extern char end[];
    static char *top = end;
    return (top += bytes) - bytes;
}

static void fault(void) {
    _exit(4);
}

__attribute__((section(".vectors"), used)) static const struct {
    uint64_t *stack;
    void (*handlers[3])(void);
} vectors = {first_stack + 16, {reset, fault, fault}};
