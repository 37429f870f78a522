#include "driver/reference/samples.h"

#include <math.h>

#include "driver/reference/reference.h"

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

/* NumPy's default types are the widest, so any conversion is made that changes no more than a float's precision. */
ir_tensor driver_convert_array(ir_context *context, const frontend_array *array, const ir_port *port, ir_dtype dtype) {
    if (array->tensor.type.dtype == dtype) return array->tensor;
    ir_tensor tensor = ir_tensor_cast(context, &array->tensor, dtype);
    for (int64_t i = 0, count = ir_dtype_is_float(dtype) ? 0 : ir_tensor_count(&tensor); i < count; i++)
        if (ir_tensor_get(&tensor, i) != ir_tensor_get(&array->tensor, i))
            ir_fail(context, "%s holds %.17g, and \"%s\" is %s", array->label, ir_tensor_get(&array->tensor, i),
                    port->name, ir_dtype_name(dtype));
    return tensor;
}

typedef struct {
    const int64_t *sizes;
    const size_symbol *open; /* one that has no value */
    bool has_several;
} unknowns;

static void note_unknown(const size_symbol *symbol, void *user) {
    unknowns *found = user;
    if (found->sizes[symbol->index] >= 0) return;
    found->has_several |= found->open && found->open != symbol;
    found->open = symbol;
}

/* A dimension grows with the size, so halving finds it. */
void driver_solve_sizes(const ir_type *type, const ir_tensor *tensor, int64_t *sizes) {
    for (int axis = 0; tensor->type.rank == type->rank && axis < type->rank; axis++) {
        unknowns found = {.sizes = sizes};
        size_visit_symbols(type->dims[axis], note_unknown, &found);
        if (!found.open || found.has_several) continue;
        int64_t low = 0, high = (found.open->high - found.open->low) / found.open->step,
                *size = &sizes[found.open->index];
        while (low < high) {
            int64_t middle = low + (high - low) / 2;
            *size = found.open->low + middle * found.open->step;
            if (size_evaluate(type->dims[axis], sizes) < ir_tensor_dim(tensor, axis))
                low = middle + 1;
            else
                high = middle;
        }
        *size = found.open->low + low * found.open->step;
    }
}

typedef struct {
    const char *path;
    int row; /* among those of that file */
} sample;

/* An input's array in the file that is open. */
typedef struct {
    const frontend_array *array; /* NULL for a state that has none */
    ir_tensor all;               /* in the input's type */
    ir_type one;
    int64_t count;
} stack;

struct driver_samples {
    const ir_model *model;
    IR_LIST(sample) samples;
    const char *open_path;
    frontend_arrays arrays;
    stack *stacks; /* by input */
};

static _Noreturn void refuse_array(const ir_model *model, int input, const frontend_array *array) {
    ir_context *context = model->context;
    ir_fail(context,
            "%s is %s, but input \"%s\" is %s\n  reshape the sample, or give the input's sizes or ranges with --shape",
            array->label, ir_type_text(context, &array->tensor.type), model->inputs.items[input].name,
            ir_type_text(context, &model->graph->inputs.items[input]->type));
}

static void check_numbers(ir_context *context, const frontend_array *array) {
    int64_t count = ir_dtype_is_float(array->tensor.type.dtype) ? ir_tensor_count(&array->tensor) : 0;
    for (int64_t i = 0; i < count; i++)
        if (isnan(ir_tensor_get(&array->tensor, i)))
            ir_fail(context, "%s holds a NaN, at element %lld\n  mend the sample or leave it out", array->label,
                    (long long)i);
}

/* The largest batch that the input takes and that divides the rows evenly, or else all the rows. */
static int64_t batch_of(int64_t rows, ir_size dim) {
    const size_symbol *symbol = size_as_symbol(dim);
    for (int64_t batch = rows < size_high(dim) ? rows : size_high(dim); batch > 0 && batch >= size_low(dim); batch--)
        if (rows % batch == 0 && (!symbol || takes_size(symbol, batch))) return batch;
    return rows;
}

static stack stack_of(const ir_model *model, int input, const frontend_array *array) {
    const ir_type *type = &model->graph->inputs.items[input]->type;
    check_numbers(model->context, array);
    stack found = {array, driver_convert_array(model->context, array, &model->inputs.items[input], type->dtype),
                   .count = 1};
    found.one = found.all.type;
    int64_t rows = found.one.rank ? ir_tensor_dim(&found.all, 0) : 0;
    if (found.one.rank == type->rank + 1 && rows > 0) {
        found.count = rows;
        memmove(found.one.dims, found.one.dims + 1, (size_t)--found.one.rank * sizeof *found.one.dims);
    } else if (found.one.rank == type->rank && rows > 0) {
        found.one.dims[0] = size_of(batch_of(rows, type->dims[0]));
        found.count = rows / found.one.dims[0].constant;
    }
    if (found.one.rank != type->rank) refuse_array(model, input, array);
    return found;
}

/* A size that several inputs share, or that one derives from, must be the same in all. Missing states are empty. */
static void settle_shapes(const driver_samples *self) {
    const ir_model *model = self->model;
    driver_call call = driver_call_create(model, self->open_path);
    for (int i = 0; i < 2 * model->inputs.count; i++) {
        const stack *given = &self->stacks[i % model->inputs.count];
        if (given->array)
            driver_solve_sizes(&model->graph->inputs.items[i % model->inputs.count]->type,
                               &(ir_tensor){given->one, NULL}, call.sizes);
    }
    for (int i = 0; i < call.size_count; i++)
        if (call.sizes[i] < 0) call.sizes[i] = size_symbol_at(model->context, i)->low;
    for (int i = 0; i < model->inputs.count; i++) {
        ir_type type = model->graph->inputs.items[i]->type;
        for (int axis = 0; axis < type.rank; axis++)
            type.dims[axis] = size_of(size_evaluate(type.dims[axis], call.sizes));
        if (!self->stacks[i].array) self->stacks[i].one = type;
        if (!ir_same_type(&self->stacks[i].one, &type)) refuse_array(model, i, self->stacks[i].array);
    }
}

static void close_file(driver_samples *self) {
    ir_context *context = self->model->context;
    for (int i = 0; i < self->model->inputs.count; i++) {
        stack *old = &self->stacks[i];
        if (old->array && old->all.data != old->array->tensor.data) ir_tensor_release(context, &old->all);
        *old = (stack){.count = 1};
    }
    for (int i = 0; i < self->arrays.count; i++) ir_tensor_release(context, &self->arrays.items[i].tensor);
}

static void open_file(driver_samples *self, const char *path) {
    const ir_model *model = self->model;
    close_file(self);
    self->open_path = path;
    self->arrays = frontend_read_arrays(model->context, path);
    for (int i = 0; i < model->inputs.count; i++) {
        bool is_state = driver_is_state(model, i);
        const frontend_array *array = driver_find_array(
            self->arrays, &model->inputs.items[i], i, is_state ? 0 : model->inputs.count - model->states.count, false);
        if (array) self->stacks[i] = stack_of(model, i, array);
        if (!array && !is_state)
            ir_fail(model->context,
                    "%s has nothing for input \"%s\"\n  a sample for several inputs is an .npz file or a folder, with "
                    "arrays named after them",
                    path, model->inputs.items[i].name);
    }
    settle_shapes(self);
}

/* An array with one sample goes with each of the others'. */
static int64_t count_rows(const driver_samples *self) {
    const stack *most = NULL;
    for (const stack *given = self->stacks; given < self->stacks + self->model->inputs.count; given++) {
        if (given->count == 1) continue;
        if (most && given->count != most->count)
            ir_fail(self->model->context, "%s holds %lld samples, but %s holds %lld", most->array->label,
                    (long long)most->count, given->array->label, (long long)given->count);
        most = given;
    }
    return most ? most->count : 1;
}

driver_samples *driver_open_samples(const ir_model *model, const char *path) {
    ir_context *context = model->context;
    driver_refuse_strings(model);
    driver_samples *self = IR_NEW(context, driver_samples);
    *self = (driver_samples){model, .stacks = IR_NEW_ARRAY(context, stack, model->inputs.count)};
    ir_paths paths = frontend_list_samples(context, path);
    for (int i = 0; i < paths.count; i++) {
        open_file(self, paths.items[i]);
        int64_t count = count_rows(self);
        for (int row = 0; row < count; row++) IR_PUSH(context, self->samples, (sample){paths.items[i], row});
    }
    return self;
}

int driver_sample_count(const driver_samples *samples) {
    return samples->samples.count;
}

const char *driver_sample_path(const driver_samples *samples, int index) {
    return samples->samples.items[index].path;
}

ir_tensor *driver_read_sample(driver_samples *samples, int index) {
    const ir_model *model = samples->model;
    sample wanted = samples->samples.items[index];
    if (wanted.path != samples->open_path) open_file(samples, wanted.path);
    ir_tensor *tensors = IR_NEW_ARRAY(model->context, ir_tensor, model->inputs.count);
    for (int i = 0; i < model->inputs.count; i++) {
        const stack *given = &samples->stacks[i];
        tensors[i] = ir_tensor_create(model->context, &given->one);
        size_t bytes = ir_tensor_bytes(&tensors[i]);
        if (given->array)
            memcpy(tensors[i].data, (const char *)given->all.data + (size_t)(wanted.row % given->count) * bytes, bytes);
    }
    return tensors;
}
