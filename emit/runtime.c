#include "emit/runtime.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

#include "ir/base/embedded_find.h"
#include "ir/base/map.h"
#include "ir/base/strings.h"

#define VECTOR_FOLDER "runtime_min/vector/"
#define LIBRARY_FOLDER "runtime_min/ops/"
#define FUNCTION_MARK "RT_FUNCTION "

typedef struct {
    IR_LIST(const char *) headers; /* the system's, as "<math.h>" */
    bool is_in_library;
} source_file;

typedef struct {
    emit_span text;
    emit_span head; /* of a function of the library: from its type to its parameters' end. Else empty. */
    const source_file *file;
    bool is_used, is_taken;
} part;

struct emit_runtime {
    ir_context *context;
    emit_runtime *shared;       /* NULL in the shared one itself */
    const char *library_prefix; /* NULL unless the library is linked */
    IR_LIST(part *) parts;
    ir_map definitions;            /* identifier to part */
    ir_map files;                  /* the paths that have been read */
    IR_LIST(const char *) headers; /* of the parts in use; only the shared runtime keeps them */
};

/* The end of the paragraph that starts here, after the newline of its last line. */
static const char *paragraph_end(const char *next) {
    int depth = 0;
    for (bool starts_line = true; *next;) {
        if (starts_line && *next == '\n' && depth == 0) break;
        if (starts_line) depth += ir_starts_with(next, "#if") - ir_starts_with(next, "#endif");
        depth += (*next == '{') - (*next == '}');
        starts_line = *next == '\n';
        const char *after = emit_skip_literal(next);
        next = after == next ? next + 1 : after;
    }
    return next;
}

static void read_file(emit_runtime *runtime, const char *path);

/* Takes in the comment and the directives that open a file, and returns where its first part starts. */
static const char *read_opening(emit_runtime *runtime, source_file *file, const char *text) {
    static const char include[] = "#include ";
    const char *next = emit_skip_literal(text);
    for (;; next += strcspn(next, "\n")) {
        next += strspn(next, "\n");
        if (ir_starts_with(next, "#pragma once")) continue;
        if (!ir_starts_with(next, include)) return next;
        const char *name = next + strlen(include);
        int length = (int)strcspn(name + 1, "\">");
        if (*name == '"')
            read_file(runtime, ir_format(runtime->context, "%.*s", length, name + 1));
        else
            IR_PUSH(runtime->context, file->headers, ir_format(runtime->context, "<%.*s>", length, name + 1));
    }
}

/* Empty unless the part is one function and nothing more. */
static emit_span function_head(emit_span text) {
    const char *start = emit_skip_literal(text.start);
    start += strspn(start, "\n");
    if (!ir_starts_with(start, FUNCTION_MARK)) return (emit_span){0};
    const char *body = strstr(start, " {\n"), *end = strstr(start, "\n}\n");
    if (!body || !end || end + strlen("\n}\n") != text.start + text.length) return (emit_span){0};
    start += strlen(FUNCTION_MARK);
    return (emit_span){start, (size_t)(body - start)};
}

static void add_part(emit_runtime *runtime, const source_file *file, emit_span text) {
    part *added = IR_NEW(runtime->context, part);
    *added = (part){.text = text, .file = file};
    if (file->is_in_library) added->head = function_head(text);
    IR_PUSH(runtime->context, runtime->parts, added);
    emit_span word;
    while (emit_next_placeholder(&text, &word) != EMIT_PLAIN) {
        if (runtime->shared && ir_map_find(&runtime->shared->definitions, word.start, word.length)) continue;
        void **definition = ir_map_slot(&runtime->definitions, word.start, word.length);
        if (!*definition) *definition = added;
    }
}

/* Passes over a file that belongs to the other kind of runtime, or that a target does not have. */
static void read_file(emit_runtime *runtime, const char *path) {
    if (ir_starts_with(path, VECTOR_FOLDER) != (runtime->shared != NULL) || ir_map_get(&runtime->files, path)) return;
    const embedded_file *embedded = embedded_find(embedded_runtime, path);
    if (!embedded) return;
    source_file *file = IR_NEW(runtime->context, source_file);
    file->is_in_library = ir_starts_with(path, LIBRARY_FOLDER);
    ir_map_set(&runtime->files, embedded->path, file);
    for (const char *next = read_opening(runtime, file, embedded->text); *next; next += strspn(next, "\n")) {
        const char *start = next;
        next = paragraph_end(start);
        add_part(runtime, file, (emit_span){start, (size_t)(next - start)});
    }
}

static emit_runtime *new_runtime(ir_context *context, emit_runtime *shared) {
    emit_runtime *runtime = IR_NEW(context, emit_runtime);
    runtime->context = runtime->definitions.context = runtime->files.context = context;
    runtime->shared = shared;
    return runtime;
}

static const char *library_prefix(ir_context *context) {
    uint64_t hash = 0;
    for (const embedded_file *file = embedded_runtime; file->path; file++)
        if (!ir_starts_with(file->path, VECTOR_FOLDER)) hash = ir_hash(hash, file->text, file->length);
    return ir_format(context, "aotc_%08" PRIx32, (uint32_t)hash);
}

emit_runtime *emit_runtime_create(ir_context *context, emit_runtime_mode mode) {
    emit_runtime *runtime = new_runtime(context, NULL);
    if (mode == EMIT_RUNTIME_LINK) runtime->library_prefix = library_prefix(context);
    read_file(runtime, "runtime_min/platform.h");
    for (const embedded_file *file = embedded_runtime; file->path; file++) read_file(runtime, file->path);
    return runtime;
}

/* The target's file in a folder, or else its parent's, if either has one. */
static void read_words(emit_runtime *runtime, const char *folder, const kernel_target *target) {
    const char *path = ir_format(runtime->context, VECTOR_FOLDER "%s%s.h", folder, target->name);
    if (embedded_find(embedded_runtime, path))
        read_file(runtime, path);
    else if (target->parent)
        read_words(runtime, folder, target->parent);
}

emit_runtime *emit_runtime_for_section(emit_runtime *shared, const emit_section *section) {
    emit_runtime *runtime = new_runtime(shared->context, shared);
    read_words(runtime, "", section->target);
    if (section->target->own_words & KERNEL_HALF_WORDS) read_file(runtime, VECTOR_FOLDER "half_math.h");
    read_words(runtime, "", kernel_owner(section->target, 0));
    read_file(runtime, VECTOR_FOLDER "derived.h");
    read_words(runtime, "dot/", section->target);
    read_file(runtime, VECTOR_FOLDER "dot/derived.h");
    read_words(runtime, "shorts/", section->target);
    read_words(runtime, "codes/", section->target);
    read_file(runtime, VECTOR_FOLDER "codes/derived.h");
    read_file(runtime, section->uses_libm ? VECTOR_FOLDER "math_libm.h" : VECTOR_FOLDER "math.h");
    return runtime;
}

static void need_header(emit_runtime *shared, const char *header) {
    int place = 0;
    while (place < shared->headers.count && strcmp(shared->headers.items[place], header) < 0) place++;
    if (place < shared->headers.count && strcmp(shared->headers.items[place], header) == 0) return;
    IR_PUSH(shared->context, shared->headers, header);
    for (int i = shared->headers.count - 1; i > place; i--) shared->headers.items[i] = shared->headers.items[i - 1];
    shared->headers.items[place] = header;
}

void emit_runtime_use(emit_runtime *runtime, emit_span text) {
    emit_runtime *shared = runtime->shared ? runtime->shared : runtime;
    emit_span word;
    while (emit_next_placeholder(&text, &word) != EMIT_PLAIN) {
        part *needed = ir_map_find(&runtime->definitions, word.start, word.length);
        if (!needed) needed = ir_map_find(&shared->definitions, word.start, word.length);
        if (!needed || needed->is_used) continue;
        needed->is_used = true;
        for (int i = 0; i < needed->file->headers.count; i++) need_header(shared, needed->file->headers.items[i]);
        emit_runtime_use(runtime, shared->library_prefix && needed->head.length ? needed->head : needed->text);
    }
}

emit_span emit_runtime_take(emit_runtime *runtime, const char *identifier) {
    part *taken = ir_map_get(&runtime->definitions, identifier);
    assert(taken);
    taken->is_taken = true;
    return taken->text;
}

void emit_runtime_write_includes(ir_buffer *out, emit_runtime *shared, const char *const *always) {
    for (; *always; always++) need_header(shared, *always);
    for (int i = 0; i < shared->headers.count; i++) ir_buffer_printf(out, "#include %s\n", shared->headers.items[i]);
}

/* The prototype of a function of the library, after a macro that gives it the library's name. */
static void write_import(ir_buffer *out, const emit_runtime *runtime, const part *function, emit_renaming renaming) {
    emit_span rest = function->head, name;
    while (emit_next_placeholder(&rest, &name) != EMIT_PLAIN && *rest.start != '(') continue;
    ir_buffer_append(out, "#define ");
    emit_renamed(out, name, renaming);
    ir_buffer_append(out, " ");
    emit_renamed(out, name, (emit_renaming){.prefix = runtime->library_prefix});
    ir_buffer_append(out, "\n");
    emit_renamed(out, function->head, renaming);
    ir_buffer_append(out, ";\n");
}

void emit_runtime_write(ir_buffer *out, const emit_runtime *runtime, emit_renaming renaming) {
    for (int i = 0; i < runtime->parts.count; i++) {
        const part *next = runtime->parts.items[i];
        if (!next->is_used || next->is_taken) continue;
        if (runtime->library_prefix && next->head.length)
            write_import(out, runtime, next, renaming);
        else
            emit_renamed(out, next->text, renaming);
        ir_buffer_append(out, "\n");
    }
}

void emit_runtime_write_library(ir_buffer *out) {
    emit_runtime *runtime = emit_runtime_create(out->context, EMIT_RUNTIME_EMBED);
    for (int i = 0; i < runtime->parts.count; i++) {
        part *next = runtime->parts.items[i];
        if (!next->head.length) continue;
        emit_runtime_use(runtime, next->head);
        next->text = (emit_span){next->head.start, (size_t)(next->text.start + next->text.length - next->head.start)};
    }
    ir_buffer_append(out, "/* libaotc_rt: the operators that models compiled with --runtime link share. */\n");
    emit_runtime_write_includes(out, runtime, (const char *const[]){NULL});
    ir_buffer_append(out, "\n");
    emit_runtime_write(out, runtime, (emit_renaming){.prefix = library_prefix(out->context)});
}
