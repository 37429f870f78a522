/* AVX-VNNI: AVX2, whose file is read next, with a dot product of bytes on 256 bits. */
#pragma once

#include "runtime_min/platform.h"

#if RT_EMULATE_AVXVNNI
#define VEC_TARGET RT_TARGET("avx2,fma,f16c")
#else
#define VEC_TARGET RT_TARGET("avx2,fma,f16c,avxvnni")
#endif
