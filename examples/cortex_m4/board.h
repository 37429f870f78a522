/* What the program needs from the board. Files and printing go through the debugger or the emulator (semihosting). */
#pragma once

#include <stddef.h>

void board_print(const char *text);
void board_print_number(size_t number);

/* Negative on failure. */
int board_open(const char *path, int for_writing);
/* Whether all the bytes were moved. */
int board_read(int file, void *data, size_t bytes);
int board_write(int file, const void *data, size_t bytes);

/* RAM that nothing else uses, for good; NULL when there is no more. */
void *board_take_memory(size_t bytes);
/* The most stack that has been in use since the reset. */
size_t board_stack_used(void);
