/* The passes, from a frontend's graph to a planned one, and the driver that runs, dumps, times and verifies them. */
#pragma once

#include "ir/base/buffer.h"
#include "ir/model.h"

/* The work of a row of the table that runs only if a flag asks for it. */
typedef struct {
    const char *pass;
    void (*run)(void *user);
    void *user;
} pass_edit;

typedef struct {
    ir_context *context;
    ir_model *model;
    struct script *script;
    struct rule_set *rules;
    const struct kernel_options *kernel_options;
    struct memory_plan *memory; /* from `place` on */
    const char *dump;           /* a pass's name, "all", or NULL */
    bool verify, time;          /* after each pass */
    ir_buffer *log;             /* takes the dumps and the times */
    IR_LIST(pass_edit) edits;
} pass_state;

/* The name of the pass at this place in the table, or NULL past its end. */
const char *pass_name(int index);
bool pass_is_named(int index, const char *name);
void pass_run(pass_state *state, int index);

/* Types the graph, in one sweep that upgrades old opsets, expands definitions, infers and folds. */
void pass_resolve(pass_state *state);
/* Makes float16 and bfloat16 arithmetic float32. */
void pass_widen(pass_state *state);
/* With --stream: makes a model of whole recordings one that takes a block at a time. */
void pass_stream(pass_state *state);
/* Makes histories of the states that are sliding caches. */
void pass_caches(pass_state *state);
/* Gathers the operators of each thin layer over time into one node. */
void pass_layers(pass_state *state);
/* Gives each other history its ring in the state. */
void pass_rings(pass_state *state);
/* Removes dead and duplicate nodes. */
void pass_clean(pass_state *state);
/* Moves what need not be repeated out of loops. */
void pass_hoist(pass_state *state);
/* Applies the rules of one phase until none fires. */
void pass_rules(pass_state *state, const char *phase);
/* Settles how the weights that several nodes may share are stored. */
void pass_narrow(pass_state *state);
/* Gives users' C operators the state that they ask for. */
void pass_call_state(pass_state *state);
/* Gathers elementwise operators into epilogues and maps. */
void pass_fuse(pass_state *state);
/* Orders the nodes for runs of bands, and under --optimize size so that less is live at once. */
void pass_order(pass_state *state);
/* Gives runs of layers a second form in float16, if --arithmetic asks for it. */
void pass_halve(pass_state *state);
/* Gives each node that computes its kernel. */
void pass_select(pass_state *state);
/* Gives each value its view, and adds the copies that no view avoids. */
void pass_place(pass_state *state);
/* Joins neighbouring kernels into runs that go depth first, by bands of rows. */
void pass_bands(pass_state *state);
/* Lays the buffers out in the workspace. */
void pass_plan(pass_state *state);
