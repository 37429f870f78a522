/* Runs a model once on input.bin, writes output.bin, and prints what that took. With steps.h, also each step.
 *
 * Under `-icount shift=0` an instruction is a nanosecond, so SysTick counts them, once scaled by a loop of known
 * length.
 */
#include <stdint.h>
#include <string.h>

#include "board.h"
#include "net.h"

#define SYSTICK ((volatile uint32_t *)0xe000e010)

enum { CONTROL, RELOAD, COUNT, TICK_MASK = 0xffffff, LOOP_TURNS = 500000 };

static uint32_t loop_ticks, step_start;

static uint32_t ticks_since(uint32_t start) {
    return (start - SYSTICK[COUNT]) & TICK_MASK;
}

static void report(const char *name, size_t number) {
    board_print(name);
    board_print(" ");
    board_print_number(number);
    board_print("\n");
}

static void report_ticks(const char *name, uint32_t ticks) {
    report(name, (size_t)((uint64_t)ticks * 2 * LOOP_TURNS / loop_ticks));
}

void step_begin(void);
void step_end(const char *kernel);

void step_begin(void) {
    step_start = SYSTICK[COUNT];
}

void step_end(const char *kernel) {
    report_ticks(kernel, ticks_since(step_start));
}

static void start_counting(void) {
    SYSTICK[RELOAD] = TICK_MASK, SYSTICK[COUNT] = 0, SYSTICK[CONTROL] = 5;
    uint32_t turns = LOOP_TURNS, start = SYSTICK[COUNT];
    __asm__ volatile(".syntax unified\n1: subs %0, #1\n\tbne 1b" : "+l"(turns) : : "cc");
    loop_ticks = ticks_since(start);
}

static int source;

#ifdef ROWS_FIELD
static void read_rows(void *context, void *rows, size_t row_bytes, size_t first, size_t count) {
    (void)context, (void)first;
    board_read(source, rows, count * row_bytes);
}
#endif

int main(void) {
    static char workspace[NET_WORKSPACE_SIZE];
    static uint64_t output[(OUTPUT_BYTES + 7) / 8];
    net_inputs in = {0};
    net_outputs out = {0};
    source = board_open("input.bin", 0);
#ifdef ROWS_FIELD
    in.ROWS_FIELD = read_rows;
#else
    static uint64_t input[(INPUT_BYTES + 7) / 8];
    board_read(source, input, INPUT_BYTES);
    in.INPUT_FIELD = (const void *)input;
#endif
#ifdef NET_STATE_SIZE
    static net_state state;
    in.state = &state;
#endif
    out.OUTPUT_FIELD = (void *)output;

    start_counting();
    uint32_t start = SYSTICK[COUNT];
    int status = net_run(workspace, &in, &out);
    report_ticks("instructions", ticks_since(start));
    report("stack", board_stack_used());
    report("workspace", sizeof workspace);
    return status != NET_OK || !board_write(board_open("output.bin", 1), output, OUTPUT_BYTES);
}
