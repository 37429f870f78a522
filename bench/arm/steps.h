/* Included ahead of a generated file, so that count.c counts each of its steps. */
#pragma once

int getppid(void);
int getpgrp(void);

#define NET_STEP(index, kernel, source, flops, bytes, call) (getppid(), call, getpgrp())
