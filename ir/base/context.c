#include "ir/base/context.h"

#include <assert.h>
#include <limits.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Under AddressSanitizer every allocation is a block of its own, so that overruns are seen. */
#ifdef AOTC_SANITIZE
enum { CHUNK_BYTES = 4096, LARGE_BYTES = 1 };
#else
enum { CHUNK_BYTES = 256 * 1024, LARGE_BYTES = 16 * 1024 };
#endif

/* The head of every block that comes from the allocator: a chunk of small allocations, or one large one. */
typedef struct block {
    alignas(max_align_t) struct block *next;
    struct block **link;
} block;

typedef struct deferred {
    struct deferred *next;
    void (*release)(void *resource);
    void *resource;
} deferred;

struct ir_arena {
    block *blocks;
    char *free_space;
    size_t free_bytes;
    deferred *deferred;
};

typedef struct {
    ir_context context;
    struct ir_arena arena;
} context_storage;

static void *system_resize(void *user, void *memory, size_t size) {
    (void)user;
    if (size) return realloc(memory, size);
    free(memory);
    return NULL;
}

ir_context *ir_context_create(const ir_allocator *allocator) {
    ir_allocator source = allocator ? *allocator : (ir_allocator){system_resize, NULL};
    context_storage *storage = source.resize(source.user, NULL, sizeof *storage);
    if (!storage) return NULL;
    *storage = (context_storage){.context = {.allocator = source, .arena = &storage->arena}};
    return &storage->context;
}

static void free_block(ir_context *context, block *head) {
    *head->link = head->next;
    if (head->next) head->next->link = head->link;
    context->allocator.resize(context->allocator.user, head, 0);
}

void ir_context_destroy(ir_context *context) {
    if (!context) return;
    for (deferred *entry = context->parent ? context->parent->arena->deferred : NULL; entry; entry = entry->next)
        if (entry->resource == context) entry->resource = NULL;
    for (deferred *entry = context->arena->deferred; entry; entry = entry->next) entry->release(entry->resource);
    while (context->arena->blocks) free_block(context, context->arena->blocks);
    context->allocator.resize(context->allocator.user, context, 0);
}

static void destroy_child(void *child) {
    ir_context_destroy(child);
}

ir_context *ir_context_create_child(ir_context *parent, const char *label) {
    ir_context *child = ir_context_create(&parent->allocator);
    if (!child) ir_fail_memory(parent);
    ir_defer(parent, destroy_child, child);
    child->parent = parent;
    child->label = label;
    return child;
}

ir_context *ir_context_root(ir_context *context) {
    return context->parent ? ir_context_root(context->parent) : context;
}

void ir_depend_on(ir_context *context, const char *path) {
    ir_context *root = ir_context_root(context);
    const char *copy = ir_format(root, "%s", path);
    IR_PUSH(root, root->files_read, copy);
}

ir_status ir_protect(ir_context *context, void (*body)(void *argument), void *argument) {
    ir_catcher catcher = {.outer = context->catcher};
    context->catcher = &catcher;
    if (setjmp(catcher.jump) == 0) {
        body(argument);
        context->status = IR_OK;
    }
    context->catcher = catcher.outer;
    return context->status;
}

void ir_rethrow(ir_context *context) {
    for (; !context->catcher && context->parent; context = context->parent) {
        bool is_labelled = context->status == IR_ERROR_USAGE;
        context->parent->message =
            is_labelled ? ir_format(context->parent, "%s: %s", context->label, context->message) : context->message;
        context->parent->status = context->status;
    }
    assert(context->catcher && "a failure outside ir_protect");
    if (context->catcher->raise) context->catcher->raise(context->catcher->user);
    longjmp(context->catcher->jump, 1);
}

static _Noreturn void fail_with(ir_context *context, ir_status status, const char *message) {
    context->status = status;
    context->message = message;
    ir_rethrow(context);
}

void ir_fail(ir_context *context, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = ir_format_list(context, format, arguments);
    va_end(arguments);
    fail_with(context, IR_ERROR_MODEL, message);
}

void ir_fail_usage(ir_context *context, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = ir_format_list(context, format, arguments);
    va_end(arguments);
    fail_with(context, IR_ERROR_USAGE, message);
}

void ir_fail_memory(ir_context *context) {
    fail_with(context, IR_ERROR_MEMORY, "out of memory");
}

void ir_note(ir_context *context, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *note = ir_format_list(context, format, arguments);
    va_end(arguments);
    for (; context->parent; context = context->parent)
        note = ir_format(context->parent, "%s: %s", context->label, note);
    for (int i = 0; i < context->notes.count; i++)
        if (strcmp(context->notes.items[i], note) == 0) return;
    IR_PUSH(context, context->notes, note);
}

static void *new_block(ir_context *context, size_t bytes) {
    struct ir_arena *arena = context->arena;
    block *head = context->allocator.resize(context->allocator.user, NULL, sizeof *head + bytes);
    if (!head) return NULL;
    *head = (block){arena->blocks, &arena->blocks};
    if (head->next) head->next->link = &head->next;
    arena->blocks = head;
    return head + 1;
}

/* Memory that is not zeroed, or NULL. */
static void *take(ir_context *context, size_t bytes) {
    struct ir_arena *arena = context->arena;
    if (bytes >= LARGE_BYTES) return bytes <= SIZE_MAX / 2 ? new_block(context, bytes) : NULL;
    bytes = (bytes + !bytes + alignof(max_align_t) - 1) / alignof(max_align_t) * alignof(max_align_t);
    if (bytes > arena->free_bytes) {
        char *chunk = new_block(context, CHUNK_BYTES);
        if (!chunk) return NULL;
        arena->free_space = chunk;
        arena->free_bytes = CHUNK_BYTES;
    }
    arena->free_bytes -= bytes;
    return arena->free_space + arena->free_bytes;
}

void *ir_allocate(ir_context *context, size_t count, size_t size) {
    void *memory = size && count > SIZE_MAX / size ? NULL : take(context, count * size);
    if (!memory) ir_fail_memory(context);
    return memset(memory, 0, count * size);
}

void ir_release(ir_context *context, void *memory, size_t bytes) {
    if (memory && bytes >= LARGE_BYTES) free_block(context, (block *)memory - 1);
}

void ir_defer(ir_context *context, void (*release)(void *resource), void *resource) {
    deferred *entry = take(context, sizeof *entry);
    if (!entry) {
        release(resource);
        ir_fail_memory(context);
    }
    *entry = (deferred){context->arena->deferred, release, resource};
    context->arena->deferred = entry;
}

void *ir_copy(ir_context *context, const void *data, size_t bytes) {
    void *copy = take(context, bytes);
    if (!copy) ir_fail_memory(context);
    return bytes ? memcpy(copy, data, bytes) : copy;
}

char *ir_format_list(ir_context *context, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (length < 0) ir_fail_memory(context);
    char *text = ir_allocate(context, (size_t)length + 1, 1);
    (void)vsnprintf(text, (size_t)length + 1, format, arguments);
    return text;
}

char *ir_format(ir_context *context, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = ir_format_list(context, format, arguments);
    va_end(arguments);
    return text;
}

void *ir_grow(ir_context *context, void *items, int count, int *capacity, size_t size) {
    if (count < *capacity) return items;
    if (count > INT_MAX / 2) ir_fail_memory(context);
    int larger = count < 2 ? 4 : count * 2;
    void *moved = ir_allocate(context, (size_t)larger, size);
    if (count) memcpy(moved, items, (size_t)count * size);
    *capacity = larger;
    return moved;
}
