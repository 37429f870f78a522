/* Nodes as Lua objects, their attributes in both directions, and the primitive that builds one. */
#include "script/binding.h"

static const char node_class[] = "node", graph_class[] = "graph";

const char *const script_attribute_kinds[] = {"int",     "float", "string", "ints",  "floats",
                                              "strings", "sizes", "tensor", "graph", NULL};

void script_push_node(lua_State *lua, ir_node *node) {
    script_push_pointer(lua, node_class, node);
}

ir_node *script_to_node(lua_State *lua, int index) {
    ir_node **object = script_test_object(lua, index, node_class);
    if (object) return *object;
    ir_fail(script_context(lua), "expected a node captured with `as`, not a %s", luaL_typename(lua, index));
}

ir_value **script_inputs_of(ir_context *context, const ir_node *node) {
    ir_value **inputs = IR_NEW_ARRAY(context, ir_value *, node->input_count);
    for (int i = 0; i < node->input_count; i++) inputs[i] = ir_input(node, i);
    return inputs;
}

static void push_attribute_element(lua_State *lua, const ir_attribute *attribute, int index) {
    switch (attribute->kind) {
    case IR_INT:
    case IR_INTS: lua_pushinteger(lua, attribute->ints[index]); break;
    case IR_FLOAT:
    case IR_FLOATS: lua_pushnumber(lua, attribute->floats[index]); break;
    case IR_STRING:
    case IR_STRINGS: lua_pushstring(lua, attribute->strings[index]); break;
    case IR_SIZES: script_push_size(lua, attribute->sizes[index]); break;
    case IR_TENSOR: script_push_value(lua, attribute->tensor); break;
    case IR_GRAPH: script_push_pointer(lua, graph_class, attribute->graph); break;
    }
}

static void push_stated_attribute(lua_State *lua, const ir_attribute *attribute) {
    if (!ir_kind_is_list(attribute->kind)) {
        push_attribute_element(lua, attribute, 0);
        return;
    }
    lua_createtable(lua, attribute->count, 0);
    for (int i = 0; i < attribute->count; i++) {
        push_attribute_element(lua, attribute, i);
        lua_rawseti(lua, -2, i + 1);
    }
}

void script_push_attribute(lua_State *lua, ir_node *node, const char *name) {
    const ir_attribute *attribute = ir_find_attribute(node, name);
    if (attribute) {
        push_stated_attribute(lua, attribute);
        return;
    }
    script_push_node(lua, node);
    lua_pushstring(lua, name);
    script_call(lua, "default_attribute", 2, 1);
}

static void set_stated_attributes(lua_State *lua, const ir_node *node) {
    for (int i = 0; i < node->attribute_count; i++) {
        push_stated_attribute(lua, &node->attributes[i]);
        lua_setfield(lua, -2, node->attributes[i].name);
    }
}

static void push_values(lua_State *lua, int count, ir_value *const *values) {
    lua_createtable(lua, count, 0);
    for (int i = 0; i < count; i++) {
        script_push_value(lua, values[i]);
        lua_rawseti(lua, -2, i + 1);
    }
}

/* A definition may take its time over long lists, such as a forest's. */
void script_push_call(lua_State *lua, const ir_node *node, ir_value *const *inputs) {
    enum { INSTRUCTIONS_PER_ELEMENT = 64 };
    for (int i = 0; i < node->attribute_count; i++)
        script_charge(lua, -(int64_t)node->attributes[i].count * INSTRUCTIONS_PER_ELEMENT);
    int count = node->input_count;
    while (count > 0 && !inputs[count - 1]) count--;
    push_values(lua, count, inputs);
    set_stated_attributes(lua, node);
    lua_pushinteger(lua, node->output_count);
    lua_setfield(lua, -2, "outputs");
}

/* Stores the element atop the stack, or returns false if it is of another kind. */
static bool store_attribute_element(lua_State *lua, ir_attribute_kind kind, void *elements, int index) {
    int fits = lua_type(lua, -1) == LUA_TNUMBER;
    if (kind == IR_INT || kind == IR_INTS) {
        ((int64_t *)elements)[index] = fits ? lua_tointegerx(lua, -1, &fits) : lua_toboolean(lua, -1);
        return fits || lua_isboolean(lua, -1);
    }
    if (kind == IR_FLOAT || kind == IR_FLOATS) {
        ((double *)elements)[index] = lua_tonumber(lua, -1);
        return fits;
    }
    if (kind == IR_SIZES) {
        fits = fits || script_is_size(lua, -1);
        if (fits) ((ir_size *)elements)[index] = script_to_size(lua, -1);
        return fits;
    }
    if (lua_type(lua, -1) != LUA_TSTRING) return false;
    const char **texts = elements, *text = lua_tostring(lua, -1); /* a forest's modes come in long runs */
    bool repeats = index > 0 && strcmp(texts[index - 1], text) == 0;
    texts[index] = repeats ? texts[index - 1] : ir_format(script_context(lua), "%s", text);
    return true;
}

static bool read_attribute(lua_State *lua, int index, ir_attribute *attribute) {
    if (attribute->kind == IR_TENSOR) {
        attribute->tensor = script_test_value(lua, index);
        return attribute->tensor && attribute->tensor->data;
    }
    if (attribute->kind == IR_GRAPH) {
        ir_graph **object = script_test_object(lua, index, graph_class);
        attribute->graph = object ? *object : NULL;
        return object != NULL;
    }
    if (ir_kind_is_list(attribute->kind) != lua_istable(lua, index)) return false;
    if (lua_istable(lua, index)) attribute->count = (int)lua_rawlen(lua, index);
    size_t width = attribute->kind == IR_SIZES ? sizeof(ir_size) : sizeof(int64_t);
    void *elements = ir_allocate(script_context(lua), (size_t)attribute->count, width);
    attribute->sizes = elements;
    for (int i = 0; i < attribute->count; i++) {
        if (lua_istable(lua, index))
            lua_rawgeti(lua, index, i + 1);
        else
            lua_pushvalue(lua, index);
        if (!store_attribute_element(lua, attribute->kind, elements, i)) return false;
        lua_pop(lua, 1);
    }
    return true;
}

ir_attribute script_to_attribute(lua_State *lua, int index, const ir_attribute_spec *spec) {
    ir_attribute attribute = {.name = spec->name, .kind = spec->kind, .count = 1};
    index = lua_absindex(lua, index);
    if (read_attribute(lua, index, &attribute)) return attribute;
    lua_pushstring(lua, spec->name);
    lua_pushstring(lua, script_attribute_kinds[spec->kind]);
    lua_pushvalue(lua, index);
    script_call(lua, "refuse_attribute", 3, 0);
    return attribute;
}

static void push_inputs(lua_State *lua, const ir_node *node) {
    lua_createtable(lua, node->input_count, 0);
    for (int i = 0; i < node->input_count; i++) {
        script_push_value(lua, ir_input(node, i));
        lua_rawseti(lua, -2, i + 1);
    }
}

static int index_node(lua_State *lua) {
    ir_node *node = script_to_node(lua, 1);
    const char *name = luaL_checkstring(lua, 2);
    if (strcmp(name, "is") == 0) {
        luaL_getmetafield(lua, 1, "is");
    } else if (strcmp(name, "op") == 0) {
        lua_pushstring(lua, node->op->name);
    } else if (strcmp(name, "name") == 0) {
        lua_pushstring(lua, node->origin.name);
    } else if (strcmp(name, "inputs") == 0) {
        push_inputs(lua, node);
    } else if (strcmp(name, "outputs") == 0) {
        push_values(lua, node->output_count, node->outputs);
    } else if (strcmp(name, "output") == 0) {
        script_push_value(lua, node->output_count ? node->outputs[0] : NULL);
    } else if (ir_op_attribute(node->op, name)) {
        script_push_attribute(lua, node, name);
    } else {
        script_call(lua, "refuse_node_field", 2, 1);
    }
    return 1;
}

static int stated_attributes(lua_State *lua) {
    const ir_node *node = script_to_node(lua, 1);
    lua_newtable(lua);
    set_stated_attributes(lua, node);
    return 1;
}

/* (operator's name, inputs, attributes by name, output count): returns a list of results. */
static int build_node(lua_State *lua) {
    ir_builder *builder = script_builder(lua);
    if (!builder) return luaL_error(lua, "nodes can only be built in a rewrite, a definition or an example");
    ir_context *context = builder->context;
    const ir_op *op = ir_op_named(context, lua_tostring(lua, 1));
    int input_count = (int)luaL_len(lua, 2);
    lua_Integer output_count = lua_tointeger(lua, 4);
    if (output_count < 0 || output_count > INT16_MAX) return luaL_error(lua, "%I outputs are too many", output_count);
    script_charge(lua, SCRIPT_OBJECT_COST + input_count + output_count);

    IR_LIST(ir_attribute) attributes = {0};
    for (const ir_attribute_spec *spec = op->attributes; spec && spec->name; spec++) {
        if (lua_getfield(lua, 3, spec->name) != LUA_TNIL)
            IR_PUSH(context, attributes, script_to_attribute(lua, -1, spec));
        lua_pop(lua, 1);
    }
    ir_node *node = ir_node_create(context, op, input_count, script_to_values(lua, 2, input_count), (int)output_count);
    node->origin = builder->origin;
    for (int i = 0; i < attributes.count; i++) ir_set_attribute(context, node, attributes.items[i]);
    ir_value **results = ir_build_node(builder, node);
    if (output_count && results[0]->data) script_charge(lua, ir_type_bytes(&results[0]->type) / 256);
    push_values(lua, (int)output_count, results);
    return 1;
}

void script_open_nodes(lua_State *lua) {
    static const luaL_Reg metamethods[] = {{"__index", index_node}, {NULL, NULL}}, none[] = {{NULL, NULL}};
    static const luaL_Reg primitives[] = {
        {"stated_attributes", stated_attributes}, {"build_node", build_node}, {NULL, NULL}};
    script_new_class(lua, graph_class, none);
    lua_pop(lua, 1);
    script_new_class(lua, node_class, metamethods);
    lua_setfield(lua, -2, "node_class");
    luaL_setfuncs(lua, primitives, 0);
}
