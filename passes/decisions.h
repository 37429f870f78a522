/* What the last passes decided, for their dumps. The graph's own text shows none of it. */
#pragma once

#include "passes/pass.h"

/* Each kernel's choices, with the cost of every candidate. */
void pass_show_choices(pass_state *state);
/* The runs, with each stage's band and its timing. */
void pass_show_runs(pass_state *state);
/* Each kernel's operands: their buffers, rings, offsets and strides. */
void pass_show_places(pass_state *state);
