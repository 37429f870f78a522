/* Decompression of the DEFLATE format, which zip files use. */
#pragma once

#include "frontend/file.h"

/* Returns false unless the stream is well formed and holds exactly `length` bytes. */
bool frontend_inflate(frontend_bytes stream, unsigned char *result, size_t length);
