/* The pointers that a step hands to its kernel, in NET_OPERAND if the links ask for that. */
#pragma once

#include "emit/schedule.h"

const char *schedule_operand(const schedule *out, const kernel_plan *plan, const kernel_operand *operand);
const char *schedule_scratch(const schedule *out, const kernel_buffer *scratch);

typedef struct {
    const char *start, *name; /* a C expression for the buffer; and for people */
    int64_t bytes;
    bool is_written;
} schedule_marked_buffer;

/* The stages of a run are called many times, and by several threads. So its buffers are marked whole, once, and the
 * stages find them in an array. Start one as {run's name}. */
typedef struct {
    const char *run;
    IR_LIST(schedule_marked_buffer) buffers;
} schedule_run_marks;

const char *schedule_stage_operand(const schedule *out, schedule_run_marks *marks, const kernel_operand *operand);
const char *schedule_stage_scratch(const schedule *out, schedule_run_marks *marks, const kernel_buffer *scratch);
/* Declares that array, once the stages have been written. */
void schedule_declare_marks(const schedule *out, const schedule_run_marks *marks);
/* The run's call, after what fills the array. */
const char *schedule_marked_run(const schedule *out, const schedule_run_marks *marks, const char *call);
