/* Reading whole files, and finding those that a model refers to. */
#pragma once

#include "ir/base/context.h"

typedef struct {
    const unsigned char *data; /* never NULL */
    size_t length;
} frontend_bytes;

/* Whether `magic` stands at this offset. */
bool frontend_has_at(frontend_bytes bytes, size_t offset, const char *magic);
/* Whether the bytes open an object of JSON, in UTF-8 or UTF-16. */
bool frontend_is_json(frontend_bytes bytes);

/* A file's content, mapped for as long as the context lives. A failure's message starts with `subject`. */
frontend_bytes frontend_map_file(ir_context *context, const char *path, const char *subject);

/* The real path of a file that the model names as `location`. Fails unless the file lies in or below the model's
 * folder, or the folder where the model really is if its path is a link. */
const char *frontend_locate(ir_context *context, const char *model_path, const char *location);
