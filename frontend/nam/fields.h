/* Reading JSON. Each field knows its path, so that a failure can name it. */
#pragma once

#include <jansson.h>

#include "frontend/file.h"

typedef struct {
    ir_context *context;
    const json_t *json; /* NULL if the field is missing or null */
    const char *path;
} nam_field;

nam_field nam_parse(ir_context *context, frontend_bytes bytes);
_Noreturn void nam_fail(nam_field field, const char *format, ...) IR_PRINTF(2, 3);

/* Of a missing object, every member is missing. */
nam_field nam_member(nam_field object, const char *name);
/* The length of a list, which must not be empty. */
int nam_count(nam_field list);
nam_field nam_item(nam_field list, int index);
/* A setting that is the same for all of `count` layers, or a list with an item for each. */
nam_field nam_setting_of(nam_field setting, int index, int count);

const char *nam_text(nam_field field);
/* A missing field has the value `usual`; or if that is NAM_REQUIRED, it is an error. */
enum { NAM_REQUIRED = -1000 };
double nam_number(nam_field field, double usual);
bool nam_flag(nam_field field, int usual);
/* A whole number, from 1 on. */
int64_t nam_size(nam_field field, int64_t usual);
/* `count` numbers of a list, from `first` on. */
float *nam_floats(nam_field list, int64_t first, int64_t count);
