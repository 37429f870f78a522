/* Included ahead of a generated file, so that main.c counts each of its steps. */
#pragma once

void step_begin(void);
void step_end(const char *kernel);

#define NET_STEP(index, kernel, source, flops, bytes, call) (step_begin(), call, step_end(#index ":" kernel))
