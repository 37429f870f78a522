/* Runs a model on each frame of input.bin, prints the class that wins, and writes the outputs to output.bin.
 *
 * So that any model with one input will do, this finds its buffers through net_info. A program for one model would
 * declare arrays of NET_IN_..._COUNT elements and name the fields. */
#include <stdint.h>
#include <string.h>

#include "board.h"
#include "net.h"

enum { FLOAT32 = 1, UINT8 = 2, INT8 = 3, MOST_OUTPUTS = 8 };

static size_t bytes_of(const net_tensor_info *tensor) {
    static const unsigned char element_bytes[] = {0, 4, 1, 1, 2, 2, 4, 8, 0, 1, 2, 8, 4, 8, 0, 0, 2};
    size_t bytes = element_bytes[tensor->type];
    for (int axis = 0; axis < tensor->rank; axis++) bytes *= (size_t)tensor->shape[axis];
    return bytes;
}

/* An integer that sorts as the score does, so that comparing floats needs no float routine. */
static int32_t rank_of(const void *scores, size_t index, int type) {
    if (type != FLOAT32) return type == INT8 ? ((const int8_t *)scores)[index] : ((const uint8_t *)scores)[index];
    int32_t bits;
    memcpy(&bits, (const float *)scores + index, sizeof bits);
    return bits < 0 ? INT32_MIN - bits : bits;
}

static void print_winner(const net_tensor_info *tensor, const void *scores) {
    if (tensor->type != FLOAT32 && tensor->type != UINT8 && tensor->type != INT8) return;
    size_t best = 0, count = bytes_of(tensor) / (tensor->type == FLOAT32 ? sizeof(float) : 1);
    for (size_t i = 1; i < count; i++) {
        if (rank_of(scores, i, tensor->type) > rank_of(scores, best, tensor->type)) best = i;
    }
    board_print("class ");
    board_print_number(best);
    board_print("\n");
}

static void print_bytes(const char *label, size_t bytes) {
    board_print(label);
    board_print_number(bytes);
    board_print(" bytes\n");
}

static int fail(const char *reason) {
    board_print(reason);
    board_print("\n");
    return 1;
}

int main(void) {
    static char workspace[NET_WORKSPACE_SIZE];
    const net_model_info *info = net_info();
    if (info->input_count != 1 || info->size_count != 0 || info->output_count > MOST_OUTPUTS)
        return fail("this program needs a model with one input of a fixed size, and at most 8 outputs");

    void *input = board_take_memory(bytes_of(info->inputs)), *outputs[MOST_OUTPUTS] = {0};
    for (int i = 0; i < info->output_count; i++) {
        outputs[i] = board_take_memory(bytes_of(&info->outputs[i]));
        if (!input || !outputs[i]) return fail("the model's input and outputs do not fit in RAM");
    }

    /* Both structs start with their pointers, in the model's order. */
    net_inputs in = {0};
    net_outputs out = {0};
    memcpy(&in, &input, sizeof input);
    memcpy(&out, outputs, (size_t)info->output_count * sizeof *outputs);
#ifdef NET_STATE_SIZE
    static net_state state;
    in.state = &state;
    print_bytes("state:     ", sizeof state);
#endif

    int source = board_open("input.bin", 0), sink = board_open("output.bin", 1), frames = 0;
    if (source < 0 || sink < 0) return fail("cannot open input.bin or output.bin");
    for (; board_read(source, input, bytes_of(info->inputs)); frames++) {
        int status = net_run(workspace, &in, &out);
        if (status != NET_OK) return fail(net_status_text(status));
        for (int i = 0; i < info->output_count; i++) board_write(sink, outputs[i], bytes_of(&info->outputs[i]));
        print_winner(info->outputs, outputs[0]);
    }
    print_bytes("workspace: ", sizeof workspace);
    print_bytes("stack:     ", board_stack_used());
    return frames > 0 ? 0 : fail("input.bin is shorter than one frame");
}
