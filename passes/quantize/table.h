/* The calibration table: a plan's choices as text that people can edit. docs/quantisation.md describes it. */
#pragma once

#include "ir/base/buffer.h"
#include "passes/quantize/plan.h"

/* `remark` is a line for the comment at the top. */
void quantize_write_table(ir_buffer *text, const quantize_plan *plan, uint64_t model_hash, const char *remark);
/* A failure's message starts with `path` and the line. */
void quantize_read_table(quantize_plan *plan, uint64_t model_hash, const char *path, const char *text, size_t length);

/* The layers as the table lists them, but with the largest errors first. */
void quantize_write_errors(ir_buffer *text, const quantize_plan *plan);
