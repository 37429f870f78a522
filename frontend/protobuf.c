#include "frontend/protobuf.h"

static void *take_from_budget(void *user, size_t bytes) {
    frontend_unpacker *unpacker = user;
    uint64_t cost = (uint64_t)bytes + sizeof(max_align_t);
    if (cost > unpacker->budget)
        ir_fail(unpacker->context, "the file is damaged: unpacking it takes far more memory than its size can explain");
    unpacker->budget -= cost;
    return ir_allocate(unpacker->context, bytes, 1);
}

static void leave_to_arena(void *user, void *block) {
    (void)user;
    (void)block;
}

/* Weights unpack to at most 8 times their size. Nodes unpack to many times theirs, but are limited in number. */
frontend_unpacker frontend_unpacker_for(ir_context *context, uint64_t file_bytes) {
    const uint64_t mebibyte = 1 << 20, most_for_nodes = 1536 * mebibyte;
    uint64_t for_nodes = 256 * file_bytes < most_for_nodes ? 256 * file_bytes : most_for_nodes;
    return (frontend_unpacker){context, mebibyte + 8 * file_bytes + for_nodes};
}

void *frontend_unpack(frontend_unpacker *unpacker, const ProtobufCMessageDescriptor *descriptor, const void *data,
                      size_t length) {
    ProtobufCAllocator allocator = {take_from_budget, leave_to_arena, unpacker};
    return protobuf_c_message_unpack(descriptor, &allocator, length, data);
}
