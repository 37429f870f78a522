/* The text files that the build compiles into aotc. Each list is sorted by path and ends with a null path. */
#pragma once

#include <stddef.h>

typedef struct {
    const char *path; /* from the project's root */
    const char *text; /* followed by a NUL */
    size_t length;
} embedded_file;

extern const embedded_file embedded_rules[];   /* every .lua file below rules/ */
extern const embedded_file embedded_scripts[]; /* every .lua file below script/ and passes/, and .in below driver/ */
extern const embedded_file embedded_kernels[]; /* every file below kernels/templates/ */
extern const embedded_file embedded_runtime[]; /* every .h file below runtime_min/ */
