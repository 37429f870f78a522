#include "kernels/template.h"

#include "ir/base/embedded_find.h"

/* source(name): the text of a file below kernels/templates/. */
static int source(lua_State *lua) {
    const char *path = lua_pushfstring(lua, "kernels/templates/%s", luaL_checkstring(lua, 1));
    const embedded_file *file = embedded_find(embedded_kernels, path);
    if (!file) return luaL_error(lua, "there is no %s", path);
    lua_pushlstring(lua, file->text, file->length);
    return 1;
}

/* size_code(size): a C expression. */
static int size_code(lua_State *lua) {
    const kernel_templates *templates = lua_touserdata(lua, lua_upvalueindex(1));
    lua_pushstring(lua, size_c_text(templates->context, script_to_size(lua, 1), templates->fields));
    return 1;
}

static void load_library(lua_State *lua, void *argument) {
    kernel_templates *templates = argument;
    lua_pushcfunction(lua, source);
    lua_pushliteral(lua, "lib/template.lua");
    lua_call(lua, 1, 1);
    script_load(lua, lua_tostring(lua, -1), lua_rawlen(lua, -1), "=template.lua");
    lua_pushcfunction(lua, source);
    lua_pushcfunction(lua, script_compile);
    lua_pushlightuserdata(lua, templates);
    lua_pushcclosure(lua, size_code, 1);
    lua_call(lua, 3, 1);
    templates->render = luaL_ref(lua, LUA_REGISTRYINDEX);
}

kernel_templates *kernel_templates_create(ir_context *context, script *sandbox, const char *const *fields) {
    kernel_templates *templates = IR_NEW(context, kernel_templates);
    *templates = (kernel_templates){context, sandbox, fields, LUA_NOREF, {.context = context}};
    script_protect(sandbox, load_library, templates);
    return templates;
}

typedef struct {
    kernel_templates *templates;
    const kernel_target *target;
    kernel_description description;
    bool is_built_in;
    char *body;
} rendering;

static void render(lua_State *lua, void *argument) {
    rendering *job = argument;
    if (job->is_built_in) script_trust(lua);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, job->templates->render);
    lua_pushlstring(lua, job->description.text.data, job->description.text.length);
    lua_newtable(lua);
    for (int i = 0; i < job->description.sizes.count; i++) {
        script_push_size(lua, job->description.sizes.items[i]);
        lua_rawseti(lua, -2, i + 1);
    }
    lua_pushinteger(lua, job->target->lanes);
    lua_pushinteger(lua, job->target->registers);
    lua_call(lua, 4, 1);
    job->body = ir_format(job->templates->context, "%s", lua_tostring(lua, -1));
}

void kernel_template_render(kernel_templates *templates, ir_buffer *out, kernel_plan *plan,
                            const kernel_target *target) {
    rendering job = {templates, target, kernel_describe(plan, target), .is_built_in = !plan->template_text};
    ir_buffer key = {.context = templates->context};
    ir_buffer_printf(&key, "%p %d %d %s", (void *)plan, target->lanes, target->registers,
                     ir_buffer_text(&job.description.text));
    for (int i = 0; i < job.description.sizes.count; i++)
        ir_buffer_printf(&key, ";%s",
                         size_c_text(templates->context, job.description.sizes.items[i], templates->fields));
    job.body = ir_map_get(&templates->bodies, ir_buffer_text(&key));
    if (!job.body) script_protect(templates->sandbox, render, &job);
    ir_map_set(&templates->bodies, ir_buffer_text(&key), job.body);
    ir_buffer_append(out, job.body);
}
