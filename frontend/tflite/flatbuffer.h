/* Reads FlatBuffers in place. Every access is checked against the file's bounds, and fails if it lies outside. */
#pragma once

#include "frontend/file.h"
#include "ir/graph.h"

typedef struct {
    ir_context *context;
    frontend_bytes bytes;
} flat_file;

/* A table that is absent has place 0, and then so are all its fields. */
typedef struct {
    const flat_file *file;
    size_t place;
} flat_table;

typedef struct {
    const flat_file *file;
    size_t place, width; /* of the first element; of each */
    int count;
} flat_vector;

/* `count` bytes of the file. */
const uint8_t *flat_bytes(const flat_file *file, uint64_t place, uint64_t count);
/* A little-endian number of 1, 2, 4 or 8 bytes. */
uint64_t flat_unsigned_at(const flat_file *file, size_t place, size_t width);
int64_t flat_signed_at(const flat_file *file, size_t place, size_t width);
double flat_float_at(const flat_file *file, size_t place, size_t width);

flat_table flat_root(const flat_file *file);

/* Fields, by their number in the schema. An absent one is 0 or empty. */
bool flat_has(flat_table table, int field);
int64_t flat_integer(flat_table table, int field, size_t width);
double flat_float(flat_table table, int field);
flat_table flat_child(flat_table table, int field);
flat_vector flat_list(flat_table table, int field, size_t width);
/* A copy, cut at a length that suits a name. */
const char *flat_text(flat_table table, int field);

/* Elements. An index outside the vector is a failure. */
int64_t flat_integer_item(flat_vector vector, int64_t index);
double flat_float_item(flat_vector vector, int64_t index);
flat_table flat_table_item(flat_vector vector, int64_t index);

/* Gives the node an attribute for each number, boolean and string in a FlexBuffers map. Returns false for other bytes.
 */
bool flat_read_flexible_map(ir_node *node, flat_vector bytes);
