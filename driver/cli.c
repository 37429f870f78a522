/* Messages to the user. */
#include "driver/cli.h"

#include <stdio.h>

/* Messages quote names from the model, which must not be able to send commands to a terminal. */
static void print_safely(const char *text) {
    for (const unsigned char *next = (const unsigned char *)text; *next; next++) {
        bool is_control = (*next < ' ' && *next != '\n' && *next != '\t') || *next == 0x7f;
        fprintf(stderr, is_control ? "\\x%02x" : "%c", *next);
    }
}

static void print_message(const char *kind, const char *culprit, const char *text) {
    fprintf(stderr, "aotc: %s: ", kind);
    if (culprit) print_safely(culprit);
    if (culprit) fputs(": ", stderr);
    print_safely(text);
    fputc('\n', stderr);
}

int cli_finish(const ir_context *context, ir_status status, const char *culprit) {
    bool has_printed = fflush(stdout) == 0 && !ferror(stdout);
    for (int i = 0; i < context->notes.count && status != IR_ERROR_USAGE; i++)
        print_message("note", NULL, context->notes.items[i]);
    if (status != IR_OK) print_message("error", status == IR_ERROR_USAGE ? NULL : culprit, context->message);
    if (!has_printed) print_message("error", NULL, "cannot write to the standard output");
    return status == IR_ERROR_USAGE ? CLI_BAD_USAGE : status == IR_OK && has_printed ? CLI_DONE : CLI_FAILED;
}
