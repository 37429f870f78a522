/* The tuning file: choices that aotc tune found quicker than the cheapest, which --tuning forces. */
#pragma once

#include "driver/options/feature.h"
#include "kernels/choice.h"

typedef struct {
    kernel_force force;
    double saved_nanoseconds; /* written as a comment, and not read */
    int line;                 /* where it was read */
} driver_finding;

typedef IR_LIST(driver_finding) driver_findings;

kernel_forces driver_forces_of(ir_context *context, driver_findings findings);
void driver_write_tuning(ir_buffer *text, driver_findings findings, const char *remark, uint64_t model_hash);
/* Fails, with the path and the line, if the text is damaged or is another model's. */
driver_findings driver_read_tuning(ir_context *context, const char *path, frontend_bytes text, uint64_t model_hash);
