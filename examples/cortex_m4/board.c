/* Start-up and semihosting for a Cortex-M. The FPU is left off, unless the compiler uses it. */
#include "board.h"

#include <stdint.h>
#include <string.h>

enum { OPEN = 0x01, PRINT = 0x04, WRITE = 0x05, READ = 0x06, EXIT = 0x18 };
enum { READ_BINARY = 1, WRITE_BINARY = 5, SUCCESS = 0x20026, FAILURE = 0x20023, PAINT = 0x5a };

/* From board.ld. */
extern char stack_bottom[], stack_top[], data_in_flash[], data_start[], data_end[], zeros_end[], ram_end[];

int main(void);
void reset(void);

static int ask_host(int request, const void *argument) {
    register int r0 __asm__("r0") = request;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

void board_print(const char *text) {
    ask_host(PRINT, text);
}

void board_print_number(size_t number) {
    if (number >= 10) board_print_number(number / 10);
    board_print((char[]){(char)('0' + number % 10), 0});
}

int board_open(const char *path, int for_writing) {
    return ask_host(OPEN, (uintptr_t[]){(uintptr_t)path, for_writing ? WRITE_BINARY : READ_BINARY, strlen(path)});
}

int board_read(int file, void *data, size_t bytes) {
    return ask_host(READ, (uintptr_t[]){(uintptr_t)file, (uintptr_t)data, bytes}) == 0;
}

int board_write(int file, const void *data, size_t bytes) {
    return ask_host(WRITE, (uintptr_t[]){(uintptr_t)file, (uintptr_t)data, bytes}) == 0;
}

void *board_take_memory(size_t bytes) {
    static char *next = zeros_end;
    bytes = (bytes + 7) / 8 * 8;
    if (bytes > (size_t)(ram_end - next)) return NULL;
    next += bytes;
    return next - bytes;
}

size_t board_stack_used(void) {
    const char *deepest = stack_bottom;
    while (*deepest == PAINT) deepest++;
    return (size_t)(stack_top - deepest);
}

static void stop(int reason) {
    for (;;) ask_host(EXIT, (const void *)(uintptr_t)reason);
}

static void fault(void) {
    board_print("processor fault\n");
    stop(FAILURE);
}

void reset(void) {
    char *in_use;
#ifdef __ARM_FP
    *(volatile uint32_t *)0xe000ed88 |= 0xf << 20;
    __asm__ volatile("dsb\n\tisb");
#endif
    __asm__ volatile("mov %0, sp" : "=r"(in_use));
    for (volatile char *byte = stack_bottom; byte < in_use; byte++) *byte = PAINT;
    memcpy(data_start, data_in_flash, (size_t)(data_end - data_start));
    memset(data_end, 0, (size_t)(zeros_end - data_end));
    stop(main() == 0 ? SUCCESS : FAILURE);
}

__attribute__((section(".vectors"), used)) static const struct {
    char *stack;
    void (*handlers[3])(void);
} vectors = {stack_top, {reset, fault, fault}};
