#include "ir/base/map.h"

#include <string.h>

typedef struct ir_map_entry {
    const void *key;
    size_t length;
    uint64_t hash;
    void *value;
} entry;

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ (hash >> 29);
}

uint64_t ir_hash(uint64_t seed, const void *data, size_t length) {
    const unsigned char *bytes = data;
    uint64_t hash = mix(seed, length + 1);
    for (; length >= sizeof hash; length -= sizeof hash, bytes += sizeof hash) {
        uint64_t word;
        memcpy(&word, bytes, sizeof word);
        hash = mix(hash, word);
    }
    uint64_t tail = 0;
    for (size_t i = 0; i < length; i++) tail |= (uint64_t)bytes[i] << (8 * i);
    return mix(mix(hash, tail), 0);
}

/* The entry that holds the key, or the empty one where it belongs. */
static entry *probe(const ir_map *map, const void *key, size_t length, uint64_t hash) {
    for (size_t i = (size_t)hash;; i++) {
        entry *found = &map->entries[i & (map->capacity - 1)];
        if (!found->key) return found;
        if (found->hash == hash && found->length == length && memcmp(found->key, key, length) == 0) return found;
    }
}

static void enlarge(ir_map *map) {
    ir_map old = *map;
    size_t capacity = old.capacity ? 2 * old.capacity : 16;
    map->entries = IR_NEW_ARRAY(map->context, entry, capacity);
    map->capacity = capacity;
    for (size_t i = 0; i < old.capacity; i++) {
        const entry *moved = &old.entries[i];
        if (moved->key) *probe(map, moved->key, moved->length, moved->hash) = *moved;
    }
    ir_release(map->context, old.entries, old.capacity * sizeof(entry));
}

void **ir_map_slot(ir_map *map, const void *key, size_t length) {
    if (2 * map->count >= map->capacity) enlarge(map);
    uint64_t hash = ir_hash(0, key, length);
    entry *found = probe(map, key, length, hash);
    if (!found->key) {
        *found = (entry){key, length, hash, NULL};
        map->count++;
    }
    return &found->value;
}

void *ir_map_find(const ir_map *map, const void *key, size_t length) {
    return map->count ? probe(map, key, length, ir_hash(0, key, length))->value : NULL;
}

void ir_map_set(ir_map *map, const char *key, void *value) {
    *ir_map_slot(map, key, strlen(key)) = value;
}

void *ir_map_get(const ir_map *map, const char *key) {
    return ir_map_find(map, key, strlen(key));
}
