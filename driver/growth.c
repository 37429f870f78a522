#include "driver/growth.h"

typedef struct {
    bool *is_counted; /* by value */
    int64_t bytes;
} weight_count;

static void count_weights(ir_node *node, void *user) {
    weight_count *count = user;
    for (int i = 0; i < node->input_count; i++) {
        const ir_value *input = ir_input(node, i);
        if (!input || !input->data || count->is_counted[input->id]) continue;
        count->is_counted[input->id] = true;
        count->bytes += ir_type_bytes(&input->type);
    }
}

int64_t driver_weight_bytes(const ir_model *model) {
    weight_count count = {IR_NEW_ARRAY(model->context, bool, model->context->value_count), 0};
    ir_graph_walk(model->graph, count_weights, &count);
    return count.bytes;
}

void driver_note_growth(ir_context *context, driver_run *const *runs, int count) {
    enum { MEGABYTE = 1000000 };
    int64_t plain = 0, packed = runs[0]->report->weight_bytes;
    for (int i = 0; i < count; i++) plain += runs[i]->plain_weight_bytes;
    if (packed > plain + plain / 4 + MEGABYTE)
        ir_note(context,
                "the weights grow from %.1f to %.1f MB, for speed; --choose algorithm=direct stores them as they are",
                (double)plain / MEGABYTE, (double)packed / MEGABYTE);
}
