-- The template language. A line that starts with % is Lua. Any other is C, in which ${...} stands for a Lua value.
-- The output is laid out afresh, so a template may be indented as suits its own structure.
--
-- Templates and the other files of this folder share one table of globals. Behind it stands the description of the
-- kernel being written, so its fields and operands read as globals too.
local source, compile, size_code = ...

local kernel, lines, named_sizes, fresh_count
local globals = setmetatable({}, {
  __index = function(_, name)
    local value = kernel and kernel[name]
    if value == nil then return _ENV[name] end
    return value
  end,
})

-- C text for a string, an integer or a size. A size that is not constant gets a variable at the top of the function.
function globals.code(value)
  if type(value) == "string" then return value end
  if type(value) == "number" then return string.format("%d", value) end
  if value == nil then error("a template's ${...} has no value", 3) end
  local text = size_code(value)
  if not named_sizes[text] then
    named_sizes[#named_sizes + 1] = text
    named_sizes[text] = "n" .. #named_sizes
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

-- A C identifier that is new in this function.
function globals.fresh(stem)
  fresh_count = fresh_count + 1
  return stem .. fresh_count
end

local function translate_line(text)
  text = text:match("^%s*(.-)%s*$")
  if text:sub(1, 1) == "%" then return text:sub(2) end
  if text == "" then return "" end
  local parts, position = {}, 1
  for first, expression, after in text:gmatch("()%$(%b{})()") do
    parts[#parts + 1] = string.format("%q, (%s)", text:sub(position, first - 1), expression:sub(2, -2))
    position = after
  end
  parts[#parts + 1] = string.format("%q", text:sub(position))
  return "line(" .. table.concat(parts, ", ") .. ");"
end

local compiled = {}

local function template(name, text)
  local key = text or name
  if not compiled[key] then
    local lua = (text or source(name .. ".c.in")):gsub("[^\n]+", translate_line)
    compiled[key] = compile(lua, text and kernel.template_file or name .. ".c.in", globals)
  end
  return compiled[key]
end

-- Runs another template in this place, and returns what it returns.
function globals.include(name, ...) return template(name)(...) end

-- Runs the template of one of the kernel's stages, with that stage's description behind the globals.
function globals.run_stage(stage)
  local outer = kernel
  kernel = stage
  template(stage.template, stage.template_text)()
  kernel = outer
end

for _, name in ipairs { "index", "elementwise", "operand", "epilogue", "window", "layout" } do
  compile(source("lib/" .. name .. ".lua"), "=" .. name .. ".lua", globals)()
end

return function(description, size_numbered, lanes, registers)
  local sizes = setmetatable({}, { __index = size_numbered })
  kernel = compile("return " .. description, "a kernel's description", { sizes = sizes, math = math })()
  globals.lanes, globals.registers = lanes, registers
  lines, named_sizes, fresh_count = {}, {}, 0
  globals.bind_operands(kernel)
  globals.run_stage(kernel)
  for i, text in ipairs(named_sizes) do
    table.insert(lines, i, string.format("const ptrdiff_t %s = %s;", named_sizes[text], text))
  end
  return globals.lay_out(lines)
end
