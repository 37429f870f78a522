/* Unpacking protobuf messages from files that may be hostile, within a budget of memory. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "ir/base/context.h"

typedef struct {
    ir_context *context;
    uint64_t budget; /* bytes that unpacking may still take */
} frontend_unpacker;

/* With the budget that a sound file of this size can need. */
frontend_unpacker frontend_unpacker_for(ir_context *context, uint64_t file_bytes);
/* The message that the bytes hold, in the arena; NULL if they are malformed. */
void *frontend_unpack(frontend_unpacker *unpacker, const ProtobufCMessageDescriptor *descriptor, const void *data,
                      size_t length);
