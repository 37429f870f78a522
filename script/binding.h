/* The IR as Lua sees it: values, nodes, and the operators that Lua defines.
 *
 * C offers a few primitives in one table, the core. The Lua files beside this one build the language on them, and add
 * to the core the functions that C calls back. */
#pragma once

#include "ir/build.h"
#include "script/script.h"

/* What making one node or constant counts as, in instructions: an endless loop must not fill the arena first. */
enum { SCRIPT_OBJECT_COST = 200 };

/* Makes the core and runs those files. */
void script_open_language(lua_State *lua);
void script_push_core(lua_State *lua);
/* Calls the core's function of this name on the arguments atop the stack. */
void script_call(lua_State *lua, const char *name, int argument_count, int result_count);

/* Pushes false for NULL. */
void script_push_value(lua_State *lua, ir_value *value);
/* NULL if it is not a value. */
ir_value *script_test_value(lua_State *lua, int index);
void script_push_node(lua_State *lua, ir_node *node);
ir_node *script_to_node(lua_State *lua, int index);

/* Pushes the table that would build such a node from these inputs: `{ inputs..., name = attribute, outputs = n }`. */
void script_push_call(lua_State *lua, const ir_node *node, ir_value *const *inputs);
/* A node's attribute, or its default. */
void script_push_attribute(lua_State *lua, ir_node *node, const char *name);
ir_attribute script_to_attribute(lua_State *lua, int index, const ir_attribute_spec *spec);
/* The kinds as Lua spells them, in the order of ir_attribute_kind, then NULL. */
extern const char *const script_attribute_kinds[];

/* `count` values from a list, with NULL for each that is false or missing. */
ir_value **script_to_values(lua_State *lua, int index, int count);
/* From a dtype's name and a list of sizes. */
ir_type script_to_type(lua_State *lua, int dtype_index, int dims_index);
/* A copy in the arena of a table's field, or NULL if that is not a string. */
const char *script_text_field(lua_State *lua, int index, const char *name);
bool script_flag_field(lua_State *lua, int index, const char *name);

/* An attribute of the kernel of an operator that has `row_axes`: how many of its operands' last axes make a row. */
#define SCRIPT_ROW_RANK "row_rank"

/* An operator that Lua defines. */
typedef struct {
    ir_op op;
    script *sandbox;
    const char *location;
    bool is_composition;     /* it ends as its expansion; else as a kernel, an expression or a call */
    const char *kernel;      /* a user's template, on the same lines as in its file; or NULL */
    const char *kernel_file; /* that file */
    bool takes_strides;      /* the template does not need dense operands */
    const char *expression;  /* of an elementwise operator: its terms, as the items of a Lua table; or NULL */
    const char *call, *setup, *teardown; /* the user's C functions; any may be NULL */
    bool has_state;
    ir_library_function library;
} script_operator;

/* NULL for an operator written in C. */
const script_operator *script_operator_of(const ir_op *op);
/* Builds the definition of such a node on these inputs. Returns a value for each result, or NULL if it is left out. */
ir_value **script_expand(ir_builder *builder, const ir_node *node, ir_value *const *inputs);
/* What such a node needs of net_state. */
int64_t script_state_bytes(const ir_node *node);
/* A node's inputs as an array. */
ir_value **script_inputs_of(ir_context *context, const ir_node *node);

/* Each adds its primitives to the core, which is atop the stack. */
void script_open_values(lua_State *lua);
void script_open_nodes(lua_State *lua);
void script_open_operators(lua_State *lua);
