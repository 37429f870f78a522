#include "frontend/protobuf.h"

/* protobuf-c keeps a record of each field of a message until that is unpacked, which for a long list is several times
 * the list. So large blocks are given back when it asks, and for that their sizes are remembered. */
enum { LARGE_BYTES = 1 << 16 };

typedef struct {
    void *memory;
    size_t bytes;
} large_block;

typedef struct {
    frontend_unpacker *unpacker;
    IR_LIST(large_block) large;
} heap;

static void *take_from_budget(void *user, size_t bytes) {
    heap *self = user;
    frontend_unpacker *unpacker = self->unpacker;
    uint64_t cost = (uint64_t)bytes + sizeof(max_align_t);
    if (cost > unpacker->budget)
        ir_fail(unpacker->context, "the file is damaged: unpacking it takes far more memory than its size can explain");
    unpacker->budget -= cost;
    void *memory = ir_allocate(unpacker->context, bytes, 1);
    if (bytes >= LARGE_BYTES) IR_PUSH(unpacker->context, self->large, (large_block){memory, bytes});
    return memory;
}

/* What is given back was taken lately. */
static void give_back(void *user, void *memory) {
    enum { MOST_SEARCHED = 64 };
    heap *self = user;
    for (int i = self->large.count - 1; i >= 0 && i >= self->large.count - MOST_SEARCHED; i--) {
        large_block block = self->large.items[i];
        if (block.memory != memory) continue;
        self->large.items[i] = self->large.items[--self->large.count];
        ir_release(self->unpacker->context, block.memory, block.bytes);
        return;
    }
}

/* Weights unpack to at most 8 times their size. Nodes unpack to many times theirs, but are limited in number. */
frontend_unpacker frontend_unpacker_for(ir_context *context, uint64_t file_bytes) {
    const uint64_t mebibyte = 1 << 20, most_for_nodes = 1536 * mebibyte;
    uint64_t for_nodes = 256 * file_bytes < most_for_nodes ? 256 * file_bytes : most_for_nodes;
    return (frontend_unpacker){context, mebibyte + 8 * file_bytes + for_nodes};
}

void *frontend_unpack(frontend_unpacker *unpacker, const ProtobufCMessageDescriptor *descriptor, const void *data,
                      size_t length) {
    ProtobufCAllocator allocator = {take_from_budget, give_back, &(heap){.unpacker = unpacker}};
    return protobuf_c_message_unpack(descriptor, &allocator, length, data);
}
