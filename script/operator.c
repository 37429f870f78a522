/* The operator table as Lua sees it, and the rows that Lua adds to it. */
#include <math.h>

#include "ir/base/embedded.h"
#include "ir/eval/eval.h"
#include "ir/infer.h"
#include "script/binding.h"

/* A question about a node, put to the core's function of this name. */
typedef struct {
    const ir_node *node;
    ir_value *const *inputs;
    ir_value **results;
    const char *field; /* that gives the bytes */
    int64_t bytes;
} question;

static void ask(lua_State *lua, const question *about, const char *function) {
    lua_pushstring(lua, about->node->op->name);
    script_push_call(lua, about->node, about->inputs);
    script_call(lua, function, 2, 1);
}

static void ask_for_expansion(lua_State *lua, void *argument) {
    question *about = argument;
    ask(lua, about, "expand");
    about->results = script_to_values(lua, 1, about->node->output_count);
}

static const script_operator *definition_of(const ir_node *node) {
    return node->op->detail;
}

ir_value **script_expand(ir_builder *builder, const ir_node *node, ir_value *const *inputs) {
    question about = {.node = node, .inputs = inputs};
    script_protect_building(definition_of(node)->sandbox, builder, ask_for_expansion, &about);
    return about.results;
}

static void ask_for_types(lua_State *lua, void *argument) {
    const question *about = argument;
    ask(lua, about, "result_types");
    for (int i = 0; i < about->node->output_count; i++) {
        lua_geti(lua, 1, i + 1);
        lua_getfield(lua, 2, "dtype");
        lua_getfield(lua, 2, "dims");
        about->node->outputs[i]->type = script_to_type(lua, 3, 4);
        lua_settop(lua, 1);
    }
}

/* Whatever was built to find the types goes again, but for the checks on sizes. */
static void infer(ir_builder *builder, ir_node *node) {
    const ir_node *last_old = builder->before->previous;
    question about = {.node = node, .inputs = script_inputs_of(builder->context, node)};
    script_protect_building(definition_of(node)->sandbox, builder, ask_for_types, &about);
    for (ir_node *trial = builder->before->previous, *previous; trial != last_old; trial = previous) {
        previous = trial->previous;
        if (!ir_is(trial, "Require")) ir_node_remove(trial);
    }
}

static void infer_elementwise(ir_builder *builder, ir_node *node) {
    for (int i = 0; i < node->input_count; i++) {
        ir_check_dtype(builder, node, i, IR_FLOAT_TYPES);
        ir_check_same_dtype(builder, node, 0, i);
    }
    ir_broadcast_all(builder, node, ir_input_type(node, 0)->dtype);
}

static void evaluate(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    ir_value **constants = IR_NEW_ARRAY(context, ir_value *, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        if (inputs[i].data) constants[i] = ir_constant(context, &inputs[i].type, inputs[i].data);
    ir_graph *graph = ir_graph_create(context);
    ir_builder builder = {context, graph->sink, node->origin};
    ir_value **results = script_expand(&builder, node, constants);
    for (int i = 0; i < node->output_count; i++)
        if (!results[i] || !ir_same_type(&results[i]->type, &outputs[i].type))
            ir_node_fail(context, node, "`expand` does not give result %d as %s, which `shape` does", i + 1,
                         ir_type_text(context, &outputs[i].type));
    ir_graph_set_outputs(graph, node->output_count, results);
    ir_tensor *tensors = IR_NEW_ARRAY(context, ir_tensor, node->output_count);
    ir_evaluate_graph(ir_evaluator_create(context), graph, NULL, tensors);
    for (int i = 0; i < node->output_count; i++) memcpy(outputs[i].data, tensors[i].data, ir_tensor_bytes(&outputs[i]));
}

static void ask_for_bytes(lua_State *lua, void *argument) {
    question *about = argument;
    ask(lua, about, ir_format(script_context(lua), "%s_bytes", about->field));
    about->bytes = size_high(script_to_size(lua, 1));
    if (about->bytes < 0 || about->bytes > IR_MAX_TENSOR_BYTES)
        ir_node_fail(script_context(lua), about->node, "`%s` asks for %lld bytes", about->field,
                     (long long)about->bytes);
}

static int64_t bytes_of(const ir_node *node, const char *field) {
    script *sandbox = definition_of(node)->sandbox;
    question about = {
        .node = node, .inputs = script_inputs_of(script_context(script_state(sandbox)), node), .field = field};
    script_protect(sandbox, ask_for_bytes, &about);
    return about.bytes;
}

static int64_t scratch_bytes(const ir_node *node) {
    return bytes_of(node, "scratch");
}

int64_t script_state_bytes(const ir_node *node) {
    return bytes_of(node, "state");
}

const script_operator *script_operator_of(const ir_op *op) {
    return op->infer == infer || op->infer == infer_elementwise ? op->detail : NULL;
}

static const ir_attribute_spec *read_attribute_specs(lua_State *lua, int list) {
    int count = (int)luaL_len(lua, list);
    ir_attribute_spec *specs = IR_NEW_ARRAY(script_context(lua), ir_attribute_spec, count + 1);
    for (int i = 0; i < count; i++) {
        lua_geti(lua, list, i + 1);
        specs[i].name = script_text_field(lua, list + 1, "name");
        specs[i].required = script_flag_field(lua, list + 1, "required");
        specs[i].text = script_text_field(lua, list + 1, "default");
        lua_getfield(lua, list + 1, "kind");
        specs[i].kind = (ir_attribute_kind)luaL_checkoption(lua, -1, NULL, script_attribute_kinds);
        /* Nothing equals NaN, so a stated attribute is never taken for a default that is absent or a list. */
        specs[i].number = lua_getfield(lua, list + 1, "default") == LUA_TNUMBER ? lua_tonumber(lua, -1) : NAN;
        lua_settop(lua, list);
    }
    return specs;
}

/* (definition) */
static int register_operator(lua_State *lua) {
    ir_context *context = script_context(lua);
    script_operator *defined = IR_NEW(context, script_operator);
    lua_getfield(lua, 1, "specs");
    *defined = (script_operator){
        .op = {.name = script_text_field(lua, 1, "name"),
               .inputs = script_text_field(lua, 1, "inputs"),
               .outputs = "results...",
               .attributes = read_attribute_specs(lua, 2),
               .infer = infer,
               .evaluate = script_flag_field(lua, 1, "expand") ? evaluate : NULL,
               .detail = defined},
        .sandbox = script_of(lua),
        .location = script_text_field(lua, 1, "location"),
        .is_composition = script_flag_field(lua, 1, "is_composition"),
        .kernel = script_text_field(lua, 1, "kernel"),
        .kernel_file = script_text_field(lua, 1, "file"),
        .takes_strides = script_flag_field(lua, 1, "strided"),
        .expression = script_text_field(lua, 1, "expression"),
        .call = script_text_field(lua, 1, "call"),
        .setup = script_text_field(lua, 1, "setup"),
        .teardown = script_text_field(lua, 1, "teardown"),
        .has_state = script_flag_field(lua, 1, "state"),
        .library = {.name = script_text_field(lua, 1, "call"), .scratch_bytes = scratch_bytes},
    };
    if (defined->library.name) {
        defined->op.classes = IR_CLASS_LIBRARY | (defined->has_state ? IR_CLASS_EFFECT : 0);
        defined->op.library = &defined->library;
    }
    if (defined->expression) {
        defined->op.classes = IR_CLASS_ELEMENTWISE;
        defined->op.infer = infer_elementwise;
        defined->op.outputs = NULL;
        lua_getfield(lua, 1, "singular_inputs");
        defined->op.singular_inputs = (uint64_t)lua_tointeger(lua, -1);
    }
    ir_op_register(context, &defined->op);
    return 0;
}

static void push_attribute_spec(lua_State *lua, const ir_attribute_spec *spec) {
    lua_createtable(lua, 0, 2);
    lua_pushstring(lua, script_attribute_kinds[spec->kind]);
    lua_setfield(lua, -2, "kind");
    if (spec->kind == IR_STRING)
        lua_pushstring(lua, spec->text ? spec->text : "");
    else if (spec->kind == IR_FLOAT || spec->kind == IR_FLOATS)
        lua_pushnumber(lua, spec->number);
    else if (fabs(spec->number) < 0x1p63 && spec->kind != IR_TENSOR && spec->kind != IR_GRAPH)
        lua_pushinteger(lua, (lua_Integer)spec->number);
    else
        lua_pushnil(lua);
    lua_setfield(lua, -2, "default");
}

/* (name): nil, or { name, inputs, classes, is_library, attributes = { name = { kind, default } } }. */
static int describe_operator(lua_State *lua) {
    const ir_op *op = ir_op_find(script_context(lua), luaL_checkstring(lua, 1));
    if (!op || strcmp(op->name, "Return") == 0) return 0;
    lua_newtable(lua);
    lua_pushstring(lua, op->name);
    lua_setfield(lua, -2, "name");
    lua_pushstring(lua, op->inputs ? op->inputs : "");
    lua_setfield(lua, -2, "inputs");
    lua_pushinteger(lua, op->classes);
    lua_setfield(lua, -2, "classes");
    lua_pushboolean(lua, op->library != NULL);
    lua_setfield(lua, -2, "is_library");
    lua_newtable(lua);
    for (const ir_attribute_spec *spec = op->attributes; spec && spec->name; spec++) {
        push_attribute_spec(lua, spec);
        lua_setfield(lua, -2, spec->name);
    }
    lua_setfield(lua, -2, "attributes");
    return 1;
}

static int operator_names(lua_State *lua) {
    ir_context *context = script_context(lua);
    lua_newtable(lua);
    for (int i = 0; i < ir_op_count(context); i++) {
        lua_pushstring(lua, ir_op_at(context, i)->name);
        lua_rawseti(lua, -2, i + 1);
    }
    return 1;
}

/* The texts of runtime_min's files. */
static int runtime_texts(lua_State *lua) {
    lua_newtable(lua);
    for (int i = 0; embedded_runtime[i].path; i++) {
        lua_pushlstring(lua, embedded_runtime[i].text, embedded_runtime[i].length);
        lua_rawseti(lua, -2, i + 1);
    }
    return 1;
}

void script_open_operators(lua_State *lua) {
    static const luaL_Reg primitives[] = {{"register_operator", register_operator},
                                          {"describe_operator", describe_operator},
                                          {"operator_names", operator_names},
                                          {"runtime_texts", runtime_texts},
                                          {NULL, NULL}};
    static const struct {
        const char *name;
        unsigned bits;
    } classes[] = {{"Elementwise", IR_CLASS_ELEMENTWISE}, {"Reduction", IR_CLASS_REDUCTION}, {"View", IR_CLASS_VIEW}};
    luaL_setfuncs(lua, primitives, 0);
    lua_newtable(lua);
    for (int i = 0; i < IR_COUNT(classes); i++) {
        lua_pushinteger(lua, classes[i].bits);
        lua_setfield(lua, -2, classes[i].name);
    }
    lua_setfield(lua, -2, "classes");
}
