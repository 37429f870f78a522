/* Flags: their rows, which both the parser and --help read, and the parser. */
#pragma once

#include "driver/compile.h"

typedef struct driver_flag driver_flag;

/* Stores a flag's value in its field. Fails as bad usage. */
typedef void driver_flag_reader(ir_context *context, const driver_flag *flag, const char *value, void *field);

/* A table of these ends with a null name. */
struct driver_flag {
    const char *name;
    const char *value; /* how --help shows it; NULL for a switch */
    driver_flag_reader *read;
    size_t offset; /* of its field, in the struct that its table fills */
    const char *help;
    const char *heading; /* the part of --help that lists it; NULL for that of the row before */
};

/* The readers, and the type of field that each fills. */
driver_flag_reader driver_read_switch;  /* bool */
driver_flag_reader driver_read_text;    /* const char * */
driver_flag_reader driver_read_count;   /* int64_t, above 0 */
driver_flag_reader driver_read_number;  /* double, above 0 */
driver_flag_reader driver_read_choice;  /* int or an enumeration: the place of the value among "one|two|three" */
driver_flag_reader driver_read_item;    /* IR_LIST(const char *): a flag that can be repeated */
driver_flag_reader driver_read_setting; /* driver_settings: NAME=VALUE, and can be repeated */

/* A subcommand's own flags. */
typedef struct {
    const driver_flag *rows; /* may be NULL */
    void *settings;
} driver_extra_flags;

/* Takes the flags of a compilation, and the extra ones, which come first where names are the same. The other words
 * are added to options->operands, and the first of them is also the model. The words must outlive the options. */
void driver_parse_words(ir_context *context, int count, const char *const *words, driver_options *options,
                        driver_extra_flags extra);

/* Lines for --help: those of one table, or those of a compilation. */
void driver_describe_flags(ir_buffer *help, const driver_flag *rows);
void driver_describe_all_flags(ir_buffer *help);
