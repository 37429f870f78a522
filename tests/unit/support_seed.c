#include "tests/unit/support_seed.h"

#include <stdlib.h>

uint64_t seed_for(uint64_t trial) {
    const char *text = getenv("SEED");
    uint64_t seed = text ? strtoull(text, NULL, 10) : 0;
    return (trial + (seed << 32)) * 0x9e3779b97f4a7c15U + seed;
}
