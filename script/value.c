/* Values as Lua objects: what can be read from one, and how constants are made. */
#include <math.h>

#include "ir/tensor.h"
#include "script/binding.h"

static const char value_class[] = "value";

void script_push_value(lua_State *lua, ir_value *value) {
    if (value)
        script_push_pointer(lua, value_class, value);
    else
        lua_pushboolean(lua, false);
}

ir_value *script_test_value(lua_State *lua, int index) {
    ir_value **object = script_test_object(lua, index, value_class);
    return object ? *object : NULL;
}

static ir_value *to_value(lua_State *lua, int index) {
    ir_value *value = script_test_value(lua, index);
    if (!value) luaL_error(lua, "expected a value, not a %s", luaL_typename(lua, index));
    return value;
}

ir_value **script_to_values(lua_State *lua, int index, int count) {
    ir_value **values = IR_NEW_ARRAY(script_context(lua), ir_value *, count);
    for (int i = 0; i < count; i++) {
        lua_geti(lua, index, i + 1);
        if (lua_toboolean(lua, -1)) values[i] = to_value(lua, -1);
        lua_pop(lua, 1);
    }
    return values;
}

ir_type script_to_type(lua_State *lua, int dtype_index, int dims_index) {
    const char *name = lua_tostring(lua, dtype_index);
    ir_type type = {.dtype = name ? ir_dtype_from_name(name) : IR_UNTYPED};
    if (!type.dtype) luaL_error(lua, "expected a dtype such as \"float32\", not %s", name ? name : "this");
    if (!lua_istable(lua, dims_index)) luaL_error(lua, "expected a list of dimensions");
    lua_Integer rank = luaL_len(lua, dims_index);
    if (rank > IR_MAX_RANK) luaL_error(lua, "a tensor has at most %d dimensions", IR_MAX_RANK);
    for (; type.rank < rank; type.rank++) {
        lua_geti(lua, dims_index, type.rank + 1);
        type.dims[type.rank] = script_to_size(lua, -1);
        if (size_high(type.dims[type.rank]) < 0) luaL_error(lua, "a dimension cannot be negative");
        lua_pop(lua, 1);
    }
    if (ir_type_bytes(&type) > IR_MAX_TENSOR_BYTES)
        luaL_error(lua, "%s is too large", ir_type_text(script_context(lua), &type));
    return type;
}

static void push_element(lua_State *lua, const ir_value *value, int64_t index) {
    if (ir_dtype_is_float(value->type.dtype)) {
        lua_pushnumber(lua, ir_constant_number(value, index));
    } else if (value->sizes) {
        script_push_size(lua, value->sizes[index]);
    } else {
        ir_tensor tensor = ir_tensor_of(value);
        lua_pushinteger(lua, ir_tensor_get_integer(&tensor, index));
    }
}

static void push_elements(lua_State *lua, const ir_value *value) {
    int64_t count = ir_type_count(&value->type).constant;
    lua_createtable(lua, count < INT32_MAX ? (int)count : INT32_MAX, 0);
    for (int64_t i = 0; i < count; i++) {
        push_element(lua, value, i);
        lua_rawseti(lua, -2, i + 1);
    }
}

static void push_dims(lua_State *lua, const ir_type *type) {
    lua_createtable(lua, type->rank, 0);
    for (int axis = 0; axis < type->rank; axis++) {
        script_push_size(lua, type->dims[axis]);
        lua_rawseti(lua, -2, axis + 1);
    }
}

static bool is_first_use_by_its_node(const ir_use *use) {
    for (const ir_use *earlier = use; earlier > use->node->inputs; earlier--)
        if (earlier[-1].value == use->value) return false;
    return true;
}

static void push_readers(lua_State *lua, const ir_value *value) {
    lua_newtable(lua);
    lua_Integer count = 0;
    IR_EACH_USE (use, value) {
        if (!is_first_use_by_its_node(use) || ir_is(use->node, "Return")) continue;
        script_push_node(lua, use->node);
        lua_rawseti(lua, -2, ++count);
    }
}

static bool is_output(const ir_value *value) {
    IR_EACH_USE (use, value) {
        if (use->node->graph && use->node == use->node->graph->sink) return true;
    }
    return false;
}

/* Returns false if there is no such field. One that does not apply to this value is nil. */
static bool push_field(lua_State *lua, const ir_value *value, const char *name) {
    const ir_type *type = &value->type;
    lua_pushnil(lua);
    if (strcmp(name, "rank") == 0) {
        lua_pushinteger(lua, type->rank);
    } else if (strcmp(name, "dims") == 0) {
        push_dims(lua, type);
    } else if (strcmp(name, "dtype") == 0) {
        lua_pushstring(lua, ir_dtype_name(type->dtype));
    } else if (strcmp(name, "count") == 0) {
        script_push_size(lua, ir_type_count(type));
    } else if (strcmp(name, "is_float") == 0) {
        lua_pushboolean(lua, ir_dtype_is_float(type->dtype));
    } else if (strcmp(name, "is_constant") == 0) {
        lua_pushboolean(lua, value->data != NULL);
    } else if (strcmp(name, "is_known") == 0) {
        lua_pushboolean(lua, ir_is_known(value));
    } else if (strcmp(name, "values") == 0) {
        if (ir_is_known(value)) push_elements(lua, value);
    } else if (strcmp(name, "number") == 0) {
        if (ir_is_known(value) && size_is(ir_type_count(type), 1)) push_element(lua, value, 0);
    } else if (strcmp(name, "producer") == 0) {
        if (value->producer) script_push_node(lua, value->producer);
    } else if (strcmp(name, "readers") == 0) {
        push_readers(lua, value);
    } else if (strcmp(name, "uses") == 0) {
        lua_pushinteger(lua, value->use_count);
    } else if (strcmp(name, "is_output") == 0) {
        lua_pushboolean(lua, is_output(value));
    } else {
        return false;
    }
    return true;
}

static int index_value(lua_State *lua) {
    if (lua_type(lua, 2) == LUA_TSTRING && push_field(lua, to_value(lua, 1), lua_tostring(lua, 2))) return 1;
    lua_pushvalue(lua, 2);
    script_call(lua, "value_method", 1, 1);
    return 1;
}

static int to_text(lua_State *lua) {
    lua_pushstring(lua, ir_type_text(script_context(lua), &to_value(lua, 1)->type));
    return 1;
}

static int is_value(lua_State *lua) {
    lua_pushboolean(lua, script_test_value(lua, 1) != NULL);
    return 1;
}

/* (value, number) */
static int is_filled_with(lua_State *lua) {
    const ir_value *value = to_value(lua, 1);
    double number = luaL_checknumber(lua, 2);
    bool filled = value->data != NULL;
    int64_t count = filled ? ir_type_count(&value->type).constant : 0;
    for (int64_t i = 0; filled && i < count; i++) filled = ir_constant_number(value, i) == number;
    lua_pushboolean(lua, filled);
    return 1;
}

/* Stores the element atop the stack. Returns false if it is a size chosen at run time. */
static bool store_element(lua_State *lua, ir_tensor *tensor, int64_t index) {
    if (lua_isboolean(lua, -1)) {
        ir_tensor_set_integer(tensor, index, lua_toboolean(lua, -1));
    } else if (lua_type(lua, -1) == LUA_TNUMBER && ir_dtype_is_float(tensor->type.dtype)) {
        ir_tensor_set(tensor, index, lua_tonumber(lua, -1));
    } else if (lua_isinteger(lua, -1)) {
        ir_tensor_set_integer(tensor, index, lua_tointeger(lua, -1));
    } else if (lua_type(lua, -1) == LUA_TNUMBER) {
        double number = lua_tonumber(lua, -1);
        if (number != floor(number)) luaL_error(lua, "%f does not fit %s", number, ir_dtype_name(tensor->type.dtype));
        ir_tensor_set(tensor, index, number);
    } else {
        return size_is_constant(script_to_size(lua, -1));
    }
    return true;
}

static void push_source_element(lua_State *lua, int64_t index) {
    if (lua_istable(lua, 1))
        lua_geti(lua, 1, index + 1);
    else
        lua_pushvalue(lua, 1);
}

static ir_value *make_size_tensor(lua_State *lua, ir_type type) {
    ir_context *context = script_context(lua);
    ir_dtype dtype = type.dtype;
    int64_t count = ir_type_count(&type).constant;
    ir_size *sizes = IR_NEW_ARRAY(context, ir_size, count);
    for (int64_t i = 0; i < count; i++) {
        push_source_element(lua, i);
        sizes[i] = script_to_size(lua, -1);
        lua_pop(lua, 1);
    }
    if (dtype != IR_INT32) type.dtype = IR_INT64;
    ir_value *value = ir_size_tensor(context, &type, sizes);
    if (dtype == type.dtype) return value;
    if (!script_builder(lua)) luaL_error(lua, "a size can only be converted while nodes are being built");
    return ir_build_cast(script_builder(lua), value, dtype);
}

/* (list or one element for all, dtype, dims) */
static int make_constant(lua_State *lua) {
    ir_context *context = script_context(lua);
    ir_type type = script_to_type(lua, 2, 3);
    if (!ir_type_is_static(&type)) return luaL_error(lua, "a constant cannot be %s", ir_type_text(context, &type));
    int64_t count = ir_type_count(&type).constant;
    if (lua_istable(lua, 1) && luaL_len(lua, 1) != count)
        return luaL_error(lua, "%I elements do not make %s", luaL_len(lua, 1), ir_type_text(context, &type));
    script_charge(lua, count + SCRIPT_OBJECT_COST);
    ir_tensor tensor = ir_tensor_create(context, &type);
    bool is_constant = true;
    for (int64_t i = 0; is_constant && i < count; i++) {
        push_source_element(lua, i);
        is_constant = store_element(lua, &tensor, i);
        lua_pop(lua, 1);
    }
    script_push_value(lua, is_constant ? ir_constant(context, &type, tensor.data) : make_size_tensor(lua, type));
    return 1;
}

static int dtype_number(lua_State *lua) {
    lua_newtable(lua);
    lua_pushinteger(lua, script_to_type(lua, 1, lua_gettop(lua)).dtype);
    return 1;
}

static int dtype_name(lua_State *lua) {
    lua_Integer number = luaL_checkinteger(lua, 1);
    lua_pushstring(lua, ir_dtype_is_supported(number) ? ir_dtype_name((ir_dtype)number) : NULL);
    return 1;
}

void script_open_values(lua_State *lua) {
    static const luaL_Reg metamethods[] = {{"__index", index_value}, {"__tostring", to_text}, {NULL, NULL}};
    static const luaL_Reg primitives[] = {
        {"is_value", is_value},         {"is_filled_with", is_filled_with}, {"make_constant", make_constant},
        {"dtype_number", dtype_number}, {"dtype_name", dtype_name},         {NULL, NULL},
    };
    script_new_class(lua, value_class, metamethods);
    lua_setfield(lua, -2, "value_class");
    luaL_setfuncs(lua, primitives, 0);
}
