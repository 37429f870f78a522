-- Runs templates. They share the globals that the other files of this folder define, and the kernel's description.
local source, compile, size_code = ...
local translate = compile(source "lib/syntax.lua", "=syntax.lua", _ENV)()

local kernel, lines, named_sizes, fresh_count
local globals = setmetatable({}, {
  __index = function(_, name)
    local value = kernel and kernel[name]
    if value == nil then return _ENV[name] end
    return value
  end,
})

-- A C identifier that can clash with no other. It gets its final spelling when the function is laid out.
function globals.fresh(stem)
  fresh_count = fresh_count + 1
  return stem .. "__" .. fresh_count .. "_"
end

-- C text for a string, an integer, `true` or a size. A size that is not constant gets a variable at the function's top.
function globals.code(value)
  if type(value) == "string" then return value end
  if type(value) == "number" or value == true then return ("%d"):format(value == true and 1 or value) end
  if not value then error("a template's ${...} has no value", 3) end
  local text = size_code(value)
  if not named_sizes[text] then
    named_sizes[#named_sizes + 1], named_sizes[text] = text, globals.fresh "n"
  end
  return named_sizes[text]
end

-- The C lvalue of a size that is a symbol, for the kernel that sets it.
globals.symbol_field = size_code

-- Writes one line, joined from the arguments.
function globals.line(...)
  local parts = table.pack(...)
  for i = 1, parts.n do parts[i] = globals.code(parts[i]) end
  lines[#lines + 1] = table.concat(parts)
end
globals._line = globals.line

-- What a template that declares its parameters sees. Any other name is an error there.
local COMMON = { lanes = 1, registers = 1, element = 1, threads = 1, steps = 1, sides = 1, op = 1, attributes = 1 }
local strict = {}

-- A C variable's name, or the 0 that stands for the index of a loop of one turn.
function strict._name(name)
  return (name == 0 or type(name) == "string" and not name:find "[^%w_]") and name or error("not a C variable here", 2)
end

function strict.takes(names)
  local values, count = {}, 0
  for name, is_optional in names:gmatch "([%w_]+)(%??)" do
    count = count + 1
    values[count] = kernel[name]
    if kernel[name] == nil and is_optional == "" then error(("the kernel has no parameter %q"):format(name), 2) end
  end
  return table.unpack(values, 1, count)
end

-- Counts two indices from 0, the second the faster.
function strict.grid(rows, columns)
  local position = -1
  return function()
    position = position + 1
    if position < rows * columns then return position // columns, position % columns end
  end
end

function strict.loop(stem, ...) return globals.loop(globals.fresh(stem), ...) end
function strict.each_vector(stem, ...) return globals.each_vector(globals.fresh(stem), ...) end

setmetatable(strict, {
  __index = function(_, name)
    if COMMON[name] or name == "operands" then return globals[name] end
    return rawget(globals, name) or _ENV[name] or error(name .. " is neither defined nor in `takes`", 2)
  end,
})

local compiled = {}

local function template(name, text)
  local key = text or name
  if not compiled[key] and name:find "^lib/" then
    compiled[key] = compile(source(name .. ".lua"), "=" .. name .. ".lua", strict)
  elseif not compiled[key] then
    local lua, is_hygienic = translate(text or source(name .. ".c.in"))
    compiled[key] = compile(lua, text and kernel.template_file or name .. ".c.in", is_hygienic and strict or globals)
  end
  return compiled[key]
end

-- Runs another template, or a Lua file of this folder, in this place. Returns what it returns.
function globals.include(name, ...) return template(name)(...) end

for _, name in ipairs { "index", "elementwise", "operand", "epilogue" } do
  compile(source("lib/" .. name .. ".lua"), "=" .. name .. ".lua", globals)()
end
local lay_out = compile(source "lib/layout.lua", "=layout.lua", _ENV)()

return function(description, sizes, lanes, registers)
  kernel = compile("return " .. description, "a kernel's description", { sizes = sizes })()
  globals.lanes, globals.registers = lanes, registers
  lines, named_sizes, fresh_count = {}, {}, 0
  local parameters = globals.bind_operands(kernel)
  template(kernel.template, kernel.template_text)()
  for i, text in ipairs(named_sizes) do
    table.insert(lines, i, ("const ptrdiff_t %s = %s;"):format(named_sizes[text], text))
  end
  return lay_out(lines, parameters .. " scratch size part parts first_row row_count")
end
