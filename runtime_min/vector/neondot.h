/* NEON, whose file is read next, with the dot product of bytes. */
#pragma once

#include "runtime_min/platform.h"

#if defined(__ARM_FEATURE_DOTPROD)
#define VEC_TARGET
#elif defined(__clang__)
#define VEC_TARGET RT_TARGET("dotprod")
#else
#define VEC_TARGET RT_TARGET("+dotprod")
#endif
