/* Recordings: calls of a stream whose inputs may have any length of time. */
#pragma once

#include "driver/cli/harness.h"

/* The elements from `start` to `end` along an axis, with zeros for those that the tensor lacks. */
ir_tensor cli_excerpt(ir_context *context, const ir_tensor *tensor, int axis, int64_t start, int64_t end);
/* So much time, in elements along the axis of an input or output that has this type in the stream. Rounds down. */
int64_t cli_elements_in(const ir_model *model, const ir_type *type, int axis, int64_t time);
/* The same, in samples of the WAV file among the data. Without one, a sample is a unit of time. */
int64_t cli_samples_in(const cli_harness *harness, int64_t time);

/* The time that its data lasts; 0 if it has none. Fails unless all inputs agree. */
int64_t cli_recording_length(const ir_model *model, const driver_call *recording);
/* A complete call with its first block: the longest, unless its size is set. Call it before building. */
driver_call cli_first_block(const cli_harness *harness, const driver_call *recording);

/* Feeds the built program from a reset state, in these blocks, with zeros after the recording's end. `first` gives the
 * other sizes and inputs. In the answer, each output that has an axis of time is all its blocks joined; any other is
 * the last call's. Returns NULL, or else why there are no outputs. */
const char *cli_play(const cli_harness *harness, const driver_call *recording, const driver_call *first,
                     cli_words blocks, cli_answer *answer);
