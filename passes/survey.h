/* The part of the first pass that needs no types. */
#pragma once

#include "passes/pass.h"

/* Removes the foreign nodes that no output needs, then fails with a list of the unknown operators among the rest. */
void pass_survey(pass_state *state);
