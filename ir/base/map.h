/* A hash table from byte strings to pointers. It cannot be walked, so no result depends on its order.
 * Start one as `ir_map map = {.context = context}`. */
#pragma once

#include "ir/base/context.h"

typedef struct {
    ir_context *context;
    struct ir_map_entry *entries;
    size_t count, capacity;
} ir_map;

/* The same on every host. Chain calls through `seed`; start with 0. */
uint64_t ir_hash(uint64_t seed, const void *data, size_t length);

/* The place of the key's value, which is NULL if the key is new. Valid until the next insertion.
 * The key is not copied and must outlive the map. */
void **ir_map_slot(ir_map *map, const void *key, size_t length);
void *ir_map_find(const ir_map *map, const void *key, size_t length);

/* The same for NUL-terminated keys. */
void ir_map_set(ir_map *map, const char *key, void *value);
void *ir_map_get(const ir_map *map, const char *key);
