/* A run of bands as a function: a loop over its ticks, in which each stage is called when its next band is due. */
#include <inttypes.h>

#include "emit/marks.h"
#include "emit/names.h"

typedef struct {
    schedule out; /* the entry point's, with a text of its own */
    const kernel_plan *run;
    bool is_shared;
    int64_t round; /* the ticks after which every stage is at the start of a band */
    schedule_run_marks marks;
} run_writer;

static const char *plus(ir_context *context, const char *text, int64_t number) {
    return number ? ir_format(context, "%s %c %" PRId64, text, number < 0 ? '-' : '+', number < 0 ? -number : number)
                  : text;
}

static const char *times(ir_context *context, const char *text, int64_t number) {
    return number == 1 ? text : ir_format(context, "%s * %" PRId64, text, number);
}

/* The operand's row at which a call starts. */
static const char *row_in(ir_context *context, const kernel_operand *operand) {
    const char *row = plus(context, times(context, "row", operand->reach.from), operand->ring_shift);
    return operand->ring_rows ? ir_format(context, "rt_wrap(%s, %" PRId64 ")", row, operand->ring_rows) : row;
}

static void write_operand(run_writer *self, ir_buffer *text, const kernel_operand *operand) {
    const schedule *out = &self->out;
    ir_buffer_append(text, schedule_stage_operand(out, &self->marks, operand));
    if (operand->ring_rows && self->is_shared)
        ir_buffer_printf(text, " + part * %" PRId64,
                         operand->view.buffer->bytes / kernel_threads(self->run) / ir_dtype_bytes(operand->type.dtype));
    if (!size_is(operand->image_stride, 0))
        ir_buffer_printf(text, " + image * %s", schedule_size(out, operand->image_stride));
    if (!operand->reach.wraps && operand->ring_rows != 1 && !size_is(operand->row_stride, 0))
        ir_buffer_printf(text, " + %s * %s", row_in(out->context, operand), schedule_size(out, operand->row_stride));
}

static void write_call(run_writer *self, kernel_plan *stage) {
    const schedule_function *function = schedule_function_for(&self->out, stage);
    ir_buffer text = {.context = self->out.context};
    for (int i = 0; i < stage->operands.count; i++) {
        if (i) ir_buffer_append(&text, ", ");
        write_operand(self, &text, &stage->operands.items[i]);
    }
    if (stage->scratch_bytes)
        ir_buffer_printf(&text, ", %s", plus(text.context, "scratch", stage->band->scratch_offset));
    schedule_line(&self->out, "%s(%s%s%s%s);", schedule_callee(function, "kernels"), ir_buffer_text(&text),
                  function->takes_sizes ? ", size" : "", kernel_takes_first_row(stage) ? ", row" : "",
                  stage->band->is_ragged ? ", row_count" : "");
}

/* A ragged band is cut at the end of the image, and wherever one of its rings wraps round. */
static void write_ragged_calls(run_writer *self, kernel_plan *stage) {
    schedule *out = &self->out;
    schedule_line(out, "for (ptrdiff_t end = rt_min(row + %" PRId64 ", %s), row_count; row < end; row += row_count) {",
                  stage->band->rows, schedule_size(out, stage->band->extent));
    schedule_line(out, "row_count = end - row;");
    for (const kernel_operand *operand = stage->operands.items; operand < IR_END(stage->operands); operand++) {
        if (!operand->ring_rows || operand->reach.wraps) continue;
        const char *room = ir_format(out->context, "%" PRId64 " - %s", operand->ring_rows + operand->reach.from - 1,
                                     row_in(out->context, operand));
        if (operand->reach.from > 1) room = ir_format(out->context, "(%s) / %" PRId64, room, operand->reach.from);
        schedule_line(out, "row_count = rt_min(row_count, %s);", room);
    }
    write_call(self, stage);
    schedule_line(out, "}");
}

static void write_stage(run_writer *self, kernel_plan *stage) {
    ir_context *context = self->out.context;
    const kernel_band *band = stage->band;
    const char *first = "0", *end = schedule_size(&self->out, band->extent);
    if (self->is_shared) {
        int64_t rows = self->round / band->period * band->rows;
        first = plus(context, times(context, "start", rows), -band->lead * band->rows);
        end = ir_format(context, "rt_min(%s, %s)",
                        plus(context, times(context, "stop", rows), band->trail * band->rows), end);
    }
    schedule_line(&self->out, "if ((row = rt_band_at(%s, %" PRId64 ", %" PRId64 ", %s, %s)) >= 0) {",
                  plus(context, "tick", -band->delay), band->period, band->rows, first, end);
    (band->is_ragged ? write_ragged_calls : write_call)(self, stage);
    schedule_line(&self->out, "}");
}

/* The rounds that one image takes. */
static const char *rounds_text(const run_writer *self) {
    const char *text = NULL;
    ir_size most = size_of(0);
    for (int i = 0; i < self->run->stages.count; i++) {
        const kernel_band *band = self->run->stages.items[i]->band;
        ir_size rounds = size_divide_up(band->extent, size_of(self->round / band->period * band->rows));
        if (text && size_at_least(most, rounds)) continue;
        const char *own = schedule_size(&self->out, rounds);
        text = text && !size_is_constant(rounds) ? ir_format(self->out.context, "rt_max(%s, %s)", text, own) : own;
        most = rounds;
    }
    return text;
}

/* With threads, the rounds of all the images are shared out. */
static void write_loops(run_writer *self) {
    schedule *out = &self->out;
    const char *images = schedule_size(out, self->run->stages.items[0]->band->images);
    int64_t early = 0, late = 0;
    for (int i = 0; i < self->run->stages.count; i++) {
        const kernel_band *band = self->run->stages.items[i]->band;
        early = ir_max(early, band->lead * band->period - band->delay);
        late = ir_max(late, (band->trail - 1) * band->period + band->delay + 1);
    }
    schedule_line(out, "const ptrdiff_t rounds = %s;", rounds_text(self));
    schedule_line(out, "for (ptrdiff_t image = 0; image < %s; image++) {", images);
    if (self->is_shared) {
        schedule_line(out, "const ptrdiff_t start = rt_max(%s * rounds * part / parts - image * rounds, 0);", images);
        schedule_line(out, "const ptrdiff_t stop = rt_min(%s * rounds * (part + 1) / parts - image * rounds, rounds);",
                      images);
        schedule_line(out, "if (start >= stop) continue;");
    }
    schedule_line(out, "for (ptrdiff_t tick = %s, row; tick < %s; tick++) {",
                  self->is_shared ? plus(out->context, times(out->context, "start", self->round), -early) : "0",
                  plus(out->context, times(out->context, self->is_shared ? "stop" : "rounds", self->round), late));
    for (int i = 0; i < self->run->stages.count; i++) write_stage(self, self->run->stages.items[i]);
    schedule_line(out, "}");
    schedule_line(out, "}");
}

static void write_part(const schedule *out, const char *name) {
    ir_buffer_printf(&out->pool->runs,
                     "static void net_%s_part(void *argument, int thread) {\n"
                     "    net_job *job = (net_job *)argument;\n"
                     "    const void *const *given = job->operands;\n"
                     "    const rt_float_mode mode = rt_enter_float_mode(%d);\n"
                     "    for (int part; (part = rt_take_piece(job->shares, thread, job->threads, 1)) >= 0;)\n"
                     "        net_%s(job->kernels, (const %s_inputs *)given[0], (%s_outputs *)given[1], job->size, "
                     "(const char *)given[2], (char *)given[3], part, job->threads);\n"
                     "    rt_restore_float_mode(mode);\n}\n\n",
                     name, !out->pool->keeps_denormals, name, out->links->stem, out->links->stem);
}

const char *schedule_run(const schedule *out, const kernel_plan *run, const char *name) {
    run_writer self = {*out, run, kernel_threads(run) > 1, 1, {.run = name}};
    self.out.text = (ir_buffer){.context = out->context}, self.out.depth = 1;
    for (int i = 0; i < run->stages.count; i++)
        self.round = ir_common_multiple(self.round, run->stages.items[i]->band->period);
    schedule_line(&self.out, "(void)kernels, (void)in, (void)out, (void)size, (void)weights, (void)workspace;");
    if (run->scratch)
        schedule_line(&self.out, "char *const scratch = %s%s;", schedule_stage_scratch(out, &self.marks, run->scratch),
                      self.is_shared ? ir_format(out->context, " + part * %" PRId64, kernel_scratch_stride(run)) : "");
    write_loops(&self);
    schedule_declare_marks(out, &self.marks);
    ir_buffer_printf(
        &out->pool->runs,
        "/* %d kernels, depth first. */\n"
        "static void net_%s(const net_kernels *kernels, const %s_inputs *in, %s_outputs *out, net_sizes *size, "
        "const char *weights, char *workspace%s) {\n%s}\n\n",
        run->stages.count, name, out->links->stem, out->links->stem,
        self.is_shared ? ", ptrdiff_t part, ptrdiff_t parts" : "", ir_buffer_text(&self.out.text));
    if (self.is_shared) write_part(out, name);
    out->pool->shares_runs |= self.is_shared;
    const char *call = self.is_shared
                           ? ir_format(out->context,
                                       "net_share(in->pool, net_%s_part, kernels, size, RT_ARRAY(const void *, in, "
                                       "out, weights, workspace))",
                                       name)
                           : ir_format(out->context, "net_%s(kernels, in, out, size, weights, workspace)", name);
    return schedule_marked_run(out, &self.marks, call);
}
