/* Runs one generated model as harshly as its interface allows: every buffer ends at a guard page and has only its
 * element's alignment, inputs are read-only, the workspace is misaligned and full of NaN, and the stack is 64 KiB.
 *
 * With an argument it describes the model. Without, it reads a call from stdin and writes the answer to stdout; every
 * number is an int64. program.py is the other end, and writes the model_ functions from the model's header. */
#define _DEFAULT_SOURCE
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __linux__
#include <pthread.h>
#include <sys/mman.h>
#endif

#ifndef STACK_BYTES
#define STACK_BYTES (64 << 10)
#endif

enum { MOST_BUFFERS = 1024, MOST_AXES = 10, FILLER = 0xff };

void model_describe(void);
void model_start_threads(int count);
void model_stop_threads(void);
int model_shapes(void **inputs, const int64_t *sizes, int64_t (*shapes)[MOST_AXES]);
int model_run(void *workspace, void **inputs, const int64_t *sizes, void **outputs, int64_t (*shapes)[MOST_AXES]);

typedef struct {
    unsigned char *first, *data, *end, *guard; /* the bytes before data and from end on must stay untouched */
} guarded;

typedef struct {
    int64_t sizes[MOST_BUFFERS];
    void *inputs[MOST_BUFFERS], *outputs[MOST_BUFFERS];
    guarded workspace, state, output_buffers[MOST_BUFFERS];
    int64_t output_count, element_bytes[MOST_BUFFERS], ranks[MOST_BUFFERS], shapes[MOST_BUFFERS][MOST_AXES];
    int threads, status;
} call;

static void require(int condition, const char *complaint) {
    if (condition) return;
    fprintf(stderr, "harness: %s\n", complaint);
    exit(3);
}

static int64_t read_number(void) {
    int64_t number;
    require(fread(&number, sizeof number, 1, stdin) == 1, "the call is cut short");
    return number;
}

static void write_number(int64_t number) {
    fwrite(&number, sizeof number, 1, stdout);
}

#ifdef __linux__
/* A filled buffer that ends `gap` bytes before a guard page. */
static guarded allocate(size_t bytes, size_t gap) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), span = (bytes + gap + page - 1) / page * page;
    unsigned char *area = mmap(NULL, span + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(area != MAP_FAILED && (!span || mprotect(area + page, span, PROT_READ | PROT_WRITE) == 0), "out of memory");
    memset(area + page, FILLER, span);
    unsigned char *guard = area + page + span;
    return (guarded){area + page, guard - gap - bytes, guard - gap, guard};
}
#else
/* A microcontroller has no pages, so there are only filled margins. */
static guarded allocate(size_t bytes, size_t gap) {
    size_t span = (bytes + gap + 63) / 64 * 64 + 128;
    unsigned char *area = malloc(span + 64);
    require(area != NULL, "out of memory");
    area += 64 - (uintptr_t)area % 64;
    memset(area, FILLER, span);
    return (guarded){area, area + span - 64 - gap - bytes, area + span - 64 - gap, area + span};
}
#define mprotect(start, bytes, protection) ((void)0)
#endif

static void require_untouched(const guarded *buffer, const char *complaint) {
    for (const unsigned char *byte = buffer->first; byte < buffer->data; byte++) require(*byte == FILLER, complaint);
    for (const unsigned char *byte = buffer->end; byte < buffer->guard; byte++) require(*byte == FILLER, complaint);
}

/* A buffer that may be written is the model's state. */
static void *read_input(call *c) {
    size_t bytes = (size_t)read_number();
    int is_state = read_number() != 0;
    guarded buffer = allocate(bytes, 0);
    require(fread(buffer.data, 1, bytes, stdin) == bytes, "an input is cut short");
    if (is_state) c->state = buffer;
    if (!is_state) mprotect(buffer.first, (size_t)(buffer.guard - buffer.first), PROT_READ);
    return buffer.data;
}

static void read_call(call *c) {
    c->threads = (int)read_number();
    size_t workspace_bytes = (size_t)read_number();
    c->workspace = allocate(workspace_bytes, 63 - workspace_bytes % 64); /* starts one byte past a multiple of 64 */
    for (int64_t i = 0, count = read_number(); i < count; i++) c->sizes[i] = read_number();
    for (int64_t i = 0, count = read_number(); i < count; i++) c->inputs[i] = read_input(c);
    c->output_count = read_number();
    for (int64_t i = 0; i < c->output_count; i++) {
        c->element_bytes[i] = read_number();
        c->ranks[i] = read_number();
        for (int64_t axis = 0; axis < c->ranks[i]; axis++) c->shapes[i][axis] = read_number();
    }
}

static size_t output_bytes(const call *c, int64_t output) {
    int64_t bytes = c->element_bytes[output];
    for (int64_t axis = 0; axis < c->ranks[output]; axis++) bytes *= c->shapes[output][axis];
    return (size_t)bytes;
}

static void *run(void *argument) {
    call *c = argument;
    c->status = model_run(c->workspace.data, c->inputs, c->sizes, c->outputs, c->shapes);
    return NULL;
}

static void run_on_small_stack(call *c) {
#ifndef __linux__
    run(c);
#else
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES > PTHREAD_STACK_MIN ? STACK_BYTES : PTHREAD_STACK_MIN);
    pthread_attr_setguardsize(&attributes, 1 << 20);
    require(pthread_create(&thread, &attributes, run, c) == 0 && pthread_join(thread, NULL) == 0, "no thread");
#endif
}

static void write_answer(const call *c) {
    require_untouched(&c->workspace, "the model wrote outside its workspace");
    require_untouched(&c->state, "the model wrote before its state");
    write_number(c->status);
    if (c->state.data) fwrite(c->state.data, 1, (size_t)(c->state.end - c->state.data), stdout);
    for (int64_t i = 0; i < c->output_count && c->status == 0; i++) {
        const guarded *buffer = &c->output_buffers[i];
        require_untouched(buffer, "the model wrote before an output");
        require(output_bytes(c, i) <= (size_t)(buffer->end - buffer->data), "an output is larger than its bound");
        for (int64_t axis = 0; axis < c->ranks[i]; axis++) write_number(c->shapes[i][axis]);
        fwrite(buffer->data, 1, output_bytes(c, i), stdout);
    }
}

int main(int count, char **arguments) {
    static call c;
    (void)arguments;
    if (count > 1) {
        model_describe();
        return 0;
    }
    read_call(&c);
    int shapes_status = model_shapes(c.inputs, c.sizes, c.shapes);
    for (int64_t i = 0; i < c.output_count; i++) {
        c.output_buffers[i] = allocate(output_bytes(&c, i), 0);
        c.outputs[i] = c.output_buffers[i].data;
    }
    if (c.threads > 0) model_start_threads(c.threads);
    run_on_small_stack(&c);
    if (c.threads > 0) model_stop_threads();
    require(shapes_status == 0 || c.status == shapes_status, "net_shapes and net_run disagree on the sizes");
    write_answer(&c);
    return 0;
}
