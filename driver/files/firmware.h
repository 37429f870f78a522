/* --firmware: what makes the output's folder an Arduino library, a Zephyr module and an ESP-IDF component. */
#pragma once

#include "driver/compile.h"
#include "driver/files/output.h"

enum { DRIVER_FIRMWARE_FILES = 5 };

/* Describes so many files, and makes their folders. Fails if one would replace a file that aotc did not write. */
void driver_firmware_files(const driver_options *options, const emit_files *files, driver_file *described);
