/* One dimension as --shape and --dim spell it: `8`, `32..640/32`, `224|320` or `past + 1`, each perhaps after `name:`.
 */
#pragma once

#include "ir/size/size.h"

typedef enum { DIMENSION_FIXED, DIMENSION_RANGE, DIMENSION_DERIVED } dimension_kind;

typedef struct {
    const char *flag; /* the whole flag that it is part of, for messages */
    const char *name; /* or NULL */
    const char *text; /* after the name */
    dimension_kind kind;
    int64_t low, high, step;
    IR_LIST(int64_t) listed; /* of a range that was given as a list: its values, rising */
} driver_dimension;

/* Fails as bad usage. */
driver_dimension driver_parse_dimension(ir_context *context, const char *flag, const char *text);
/* Reads a list with commas between its items, and returns its length. */
int driver_parse_shape(ir_context *context, const char *flag, const char *text, driver_dimension *dims);
bool driver_same_extent(const driver_dimension *a, const driver_dimension *b);
