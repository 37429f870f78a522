#pragma once

#include "driver/compile.h"

/* Whether --rows names this tensor. */
bool driver_goes_by_rows(const driver_run *run, const char *name);
