/* All that aotc needs of its host beyond ISO C. system_posix.c has it for Linux and macOS, and system_windows.c for
 * Windows. Paths and other text are UTF-8. A function that fails without a message sets errno. */
#pragma once

#include <stdio.h>

#include "ir/base/context.h"

/* Paths. On Windows they may have either slash, and a drive. */

/* What follows the last folder. */
const char *system_file_name(const char *path);
bool system_is_absolute(const char *path);
/* From the root, through any links, and with forward slashes. NULL if the path leads nowhere. */
const char *system_real_path(ir_context *context, const char *path);

/* Files. */

typedef enum { SYSTEM_NOTHING, SYSTEM_FILE, SYSTEM_FOLDER, SYSTEM_OTHER } system_kind;

typedef struct {
    system_kind kind;
    uint64_t bytes;
    uint64_t device, number; /* equal for all the names of one file */
} system_entry;

system_entry system_look_up(const char *path);
/* Calls `visit`, which may fail, with the name of each entry. False if the folder cannot be read. */
bool system_list_folder(ir_context *context, const char *folder, void (*visit)(const char *name, void *user),
                        void *user);
/* A regular file's content, for as long as the context lives. NULL if it cannot be read. */
const void *system_map_file(ir_context *context, const char *path, size_t *length);
/* For writing. NULL on failure, as when the file exists. */
FILE *system_create_file(const char *path);
/* Replaces whatever file is at `to`. */
bool system_rename(const char *from, const char *to);
void system_remove_file(const char *path);
/* Also true if it is there already. */
bool system_make_folder(const char *path);

/* `data` starts with a byte order mark, and `text` has room for `*length / 2 * 3` bytes. Sets `*length` to the text's,
 * or returns false if the data are not UTF-16. */
bool system_utf8_of_utf16(ir_context *context, const void *data, size_t *length, char *text);

/* The process. */

long system_process_number(void);
/* Each runs a body that must return. The first holds back requests to end the program meanwhile. The second sets the
 * thread's locale to "C", and returns false if it cannot. */
void system_run_uninterrupted(void (*body)(void *argument), void *argument);
bool system_run_in_c_locale(void (*body)(void *argument), void *argument);

/* The rest is for the command line alone, since it changes the whole process. */

/* Makes the words UTF-8, and the standard streams pass bytes as they are. */
void system_start_program(int *count, char ***words);
/* NULL if it is not set. */
const char *system_variable(ir_context *context, const char *name);
bool system_errors_go_to_terminal(void);

/* A temporary folder. It is removed with the context, or when the program is told to end, and so are the files of these
 * names in it. There is one at a time. */
const char *system_make_scratch_folder(ir_context *context, const char *const *names, int count);

typedef struct {
    const char *failure; /* how the command ended, or NULL if it ended well */
    bool has_started;
} system_ending;

/* Runs a line in the shell, with its output going to the standard error. It does not outlive aotc. */
system_ending system_run_command(ir_context *context, const char *command);
/* A path as a word of such a line. */
const char *system_quoted(ir_context *context, const char *path);
extern const char system_usual_compiler[];
