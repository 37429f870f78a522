/* The words for weights of 4 and 8 bits in RISC-V's V extension. */
#pragma once

#include "runtime_min/vector/codes/widened.h"
