/* One compilation's memory and diagnostics.
 *
 * Everything is allocated from the context and dies with it, so a failure can unwind straight to the nearest
 * ir_protect without leaking. Code that holds anything else (a file, a Lua state) registers it with ir_defer. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__MINGW32__) && !defined(__clang__)
#define IR_PRINTF(format_index, first_index) __attribute__((format(gnu_printf, format_index, first_index)))
#elif defined(__GNUC__)
#define IR_PRINTF(format_index, first_index) __attribute__((format(printf, format_index, first_index)))
#else
#define IR_PRINTF(format_index, first_index)
#endif

#define IR_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* The source of all memory. Works as realloc; a size of 0 frees. */
typedef struct {
    void *(*resize)(void *user, void *block, size_t size);
    void *user;
} ir_allocator;

typedef enum {
    IR_OK,
    IR_ERROR_MODEL, /* the model or a rule is at fault */
    IR_ERROR_USAGE, /* the options are */
    IR_ERROR_MEMORY,
} ir_status;

/* Where a failure lands. With `raise` set, it is called in place of the jump and must not return: this is how a
 * failure inside a Lua callback becomes a Lua error. */
typedef struct ir_catcher {
    struct ir_catcher *outer;
    void (*raise)(void *user);
    void *user;
    jmp_buf jump;
} ir_catcher;

/* A growing array in the arena. All zeros is empty. */
#define IR_LIST(type)                                                                                                  \
    struct {                                                                                                           \
        type *items;                                                                                                   \
        int count, capacity;                                                                                           \
    }

typedef struct ir_context {
    ir_allocator allocator;
    struct ir_arena *arena;
    ir_catcher *catcher;
    ir_status status;            /* of the latest failure */
    const char *message;         /* likewise: what is wrong and where, then indented lines with the cure */
    IR_LIST(const char *) notes; /* for the user, each once */
    struct size_table *sizes;    /* made on first use by ir/size */
    struct ir_op_registry *ops;  /* made on first use by ir/op */
    int value_count, node_count; /* identifiers handed out so far */
    struct ir_context *parent;   /* see ir_context_create_child */
    const char *label;
    IR_LIST(const char *) files_read; /* only a context without a parent has any */
} ir_context;

/* Returns NULL when out of memory. A null allocator means malloc. */
ir_context *ir_context_create(const ir_allocator *allocator);
void ir_context_destroy(ir_context *context);
/* A context with sizes, operators and rules of its own, which dies with its parent or sooner. The parent takes its
 * notes and the failures that it does not catch; those that do not name a file start with the label. */
ir_context *ir_context_create_child(ir_context *parent, const char *label);

/* Runs body(argument), and returns the status of the failure that ended it, or IR_OK. */
ir_status ir_protect(ir_context *context, void (*body)(void *argument), void *argument);
_Noreturn void ir_fail(ir_context *context, const char *format, ...) IR_PRINTF(2, 3);
_Noreturn void ir_fail_usage(ir_context *context, const char *format, ...) IR_PRINTF(2, 3);
_Noreturn void ir_fail_memory(ir_context *context);
/* Passes on a failure whose status and message are already in the context. */
_Noreturn void ir_rethrow(ir_context *context);
void ir_note(ir_context *context, const char *format, ...) IR_PRINTF(2, 3);
/* Records that the work depends on this file. No output may then replace it, and --depfile lists it. */
void ir_depend_on(ir_context *context, const char *path);
ir_context *ir_context_root(ir_context *context);

/* Calls release(resource) when the context is destroyed, latest first; or at once, if that cannot be recorded. */
void ir_defer(ir_context *context, void (*release)(void *resource), void *resource);

/* Zeroed memory, aligned for any type, never NULL. */
void *ir_allocate(ir_context *context, size_t count, size_t size);
#define IR_NEW(context, type) ((type *)ir_allocate(context, 1, sizeof(type)))
#define IR_NEW_ARRAY(context, type, count) ((type *)ir_allocate(context, (size_t)(count), sizeof(type)))
/* Gives a block back early. Only large ones are really freed. `bytes` is the size it was allocated with. */
void ir_release(ir_context *context, void *memory, size_t bytes);
void *ir_copy(ir_context *context, const void *data, size_t bytes);
char *ir_format(ir_context *context, const char *format, ...) IR_PRINTF(2, 3);
char *ir_format_list(ir_context *context, const char *format, va_list arguments) IR_PRINTF(2, 0);

/* Returns `items`, moved if need be, with room for one more than `count`. */
void *ir_grow(ir_context *context, void *items, int count, int *capacity, size_t size);
/* Appends to an IR_LIST. The item must not itself change the list. */
#define IR_PUSH(context, list, ...)                                                                                    \
    ((list).items = ir_grow(context, (list).items, (list).count, &(list).capacity, sizeof *(list).items),              \
     (list).items[(list).count] = (__VA_ARGS__), (void)(list).count++)
/* Past its last item. An empty list may have no memory, and nothing may be added to a null pointer. */
#define IR_END(list) ((list).count ? (list).items + (list).count : (list).items)
