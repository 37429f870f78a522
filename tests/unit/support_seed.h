/* The one seed from which all tests draw. */
#pragma once

#include <stdint.h>

/* A seed of its own for each trial, and another for each value of the environment variable SEED. */
uint64_t seed_for(uint64_t trial);
