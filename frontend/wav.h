/* WAV files, as float32 tensors of [channels, frames] in -1..1. */
#pragma once

#include "ir/base/buffer.h"
#include "ir/type.h"

/* Takes integers of 8 to 32 bits and floats, in the plain or the extensible format. */
ir_tensor wav_read(ir_context *context, const char *path, int64_t *sample_rate);
/* A whole file of 32-bit floats. */
ir_buffer wav_file(ir_context *context, const ir_tensor *sound, int64_t sample_rate);
