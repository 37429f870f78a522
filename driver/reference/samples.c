#include "driver/reference/samples.h"

#include <math.h>

#include "ir/eval/eval.h"

const frontend_array *driver_find_array(frontend_arrays arrays, const ir_port *port, int position, int port_count,
                                        bool is_output) {
    const frontend_array *placed = NULL, *last = NULL;
    int candidates = 0;
    for (int i = 0; i < arrays.count; i++) {
        const frontend_array *array = &arrays.items[i];
        if (array->name && strcmp(array->name, port->name) == 0) return array;
        if (array->is_output != is_output) continue;
        if (array->position == position) placed = array;
        last = array;
        candidates++;
    }
    return placed ? placed : port_count == 1 && candidates == 1 ? last : NULL;
}

static bool takes_size(const size_symbol *symbol, int64_t size) {
    return size >= symbol->low && size <= symbol->high && (size - symbol->low) % symbol->step == 0;
}

/* `sizes` has seen every input, so that a size which several share, or one derives from, must be the same in all. */
static bool has_shape(ir_evaluator *sizes, const ir_tensor *tensor, const ir_type *type) {
    for (int axis = 0; axis < type->rank; axis++) {
        const size_symbol *symbol = size_as_symbol(type->dims[axis]);
        if (symbol && !takes_size(symbol, ir_tensor_dim(tensor, axis))) return false;
        if (ir_evaluator_size(sizes, type->dims[axis]) != ir_tensor_dim(tensor, axis)) return false;
    }
    return true;
}

static _Noreturn void refuse_array(const ir_model *model, int input, const frontend_array *array, const char *cure) {
    ir_context *context = model->context;
    ir_fail(context, "%s is %s, but input \"%s\" is %s\n  %s", array->label, ir_type_text(context, &array->tensor.type),
            model->inputs.items[input].name, ir_type_text(context, &model->graph->inputs.items[input]->type), cure);
}

static void check_numbers(ir_context *context, const frontend_array *array) {
    int64_t count = ir_dtype_is_float(array->tensor.type.dtype) ? ir_tensor_count(&array->tensor) : 0;
    for (int64_t i = 0; i < count; i++)
        if (isnan(ir_tensor_get(&array->tensor, i)))
            ir_fail(context, "%s holds a NaN, at element %lld\n  mend the sample or leave it out", array->label,
                    (long long)i);
}

ir_tensor *driver_read_sample(const ir_model *model, const char *path) {
    static const char shape_cure[] = "reshape the sample, or give the input's sizes or ranges with --shape";
    ir_context *context = model->context;
    frontend_arrays arrays = frontend_read_arrays(context, path);
    int count = model->inputs.count;
    ir_evaluator *sizes = ir_evaluator_create(context);
    frontend_array *chosen = IR_NEW_ARRAY(context, frontend_array, count);
    for (int i = 0; i < count; i++) {
        const ir_value *input = model->graph->inputs.items[i];
        const frontend_array *array = driver_find_array(arrays, &model->inputs.items[i], i, count, false);
        if (!array)
            ir_fail(context,
                    "%s has nothing for input \"%s\"\n  a sample for several inputs is an .npz file or a folder, with "
                    "arrays named after them",
                    path, model->inputs.items[i].name);
        if (array->tensor.type.dtype != input->type.dtype)
            refuse_array(model, i, array, "convert the sample with astype");
        if (array->tensor.type.rank != input->type.rank) refuse_array(model, i, array, shape_cure);
        check_numbers(context, array);
        ir_evaluator_set(sizes, input, &array->tensor);
        chosen[i] = *array;
    }
    ir_tensor *tensors = IR_NEW_ARRAY(context, ir_tensor, count);
    for (int i = 0; i < count; i++) {
        if (!has_shape(sizes, &chosen[i].tensor, &model->graph->inputs.items[i]->type))
            refuse_array(model, i, &chosen[i], shape_cure);
        tensors[i] = ir_tensor_cast(context, &chosen[i].tensor, chosen[i].tensor.type.dtype);
    }
    for (int i = 0; i < arrays.count; i++) ir_tensor_release(context, &arrays.items[i].tensor);
    return tensors;
}
