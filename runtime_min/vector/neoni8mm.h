/* NEON, whose file is read next, with the matrix product of bytes. */
#pragma once

#include "runtime_min/platform.h"

#if defined(__ARM_FEATURE_MATMUL_INT8)
#define VEC_TARGET
#elif defined(__clang__)
#define VEC_TARGET RT_TARGET("i8mm")
#else
#define VEC_TARGET RT_TARGET("+i8mm")
#endif
