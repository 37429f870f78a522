-- The words that patterns are written in. They make plain trees, which passes/rules/compile.c turns into C.
--
-- A pattern has a `kind`, its parts at 1, 2, ..., and perhaps a `name` to capture under.
local core = ...
local public, show = core.public, core.show

local DEFAULT_TOLERANCE = 1e-4

local pattern_class = {}

local function make(pattern) return setmetatable(pattern, pattern_class) end

-- Captures are strings, which Lua would try to read as numbers.
local string_class = getmetatable ""
for event, spelling in pairs {
  __add = "Add { a, b }", __sub = "Sub { a, b }", __mul = "Mul { a, b }", __div = "Div { a, b }",
  __pow = "Pow { a, b }", __unm = "Neg { a }",
} do
  local on_strings = string_class[event]
  pattern_class[event] = function() error("a pattern has no arithmetic: write " .. spelling) end
  string_class[event] = function(a, b)
    if core.file and not (tonumber(a) and tonumber(b)) then pattern_class[event]() end
    return on_strings(a, b)
  end
end

local function capture_name(name)
  if type(name) ~= "string" then error(("a capture's name must be a string, not %s"):format(show(name))) end
  return name ~= "_" and name or nil
end

function public.near(number, tolerance)
  if type(number) ~= "number" then error "near takes a number" end
  return make { kind = "number", number = number, tolerance = tolerance or DEFAULT_TOLERANCE }
end

local function to_pattern(thing)
  if getmetatable(thing) == pattern_class then return thing end
  if type(thing) == "string" then return make { kind = "value", name = capture_name(thing) } end
  if type(thing) == "number" then return public.near(thing, thing % 1 == 0 and 0 or nil) end
  if type(thing) == "table" and not getmetatable(thing) then
    return public.where(public.known "_", { values = thing })
  end
  if core.is_handle(thing) then error(("%s needs its inputs: %s { ... }"):format(thing, thing)) end
  error(("%s is not a pattern"):format(show(thing)))
end
core.to_pattern = to_pattern

for word, kind in pairs { const = "constant", known = "known", scalar = "scalar" } do
  public[word] = function(name) return make { kind = kind, name = capture_name(name) } end
end

for _, kind in ipairs { "optional", "each", "some" } do
  public[kind] = function(part) return make { kind = kind, to_pattern(part) } end
end

function public.either(...)
  local pattern = { kind = "either" }
  for i = 1, math.max(select("#", ...), 1) do pattern[i] = to_pattern((select(i, ...))) end
  return make(pattern)
end

function public.named(name, part) return make { kind = "named", name = capture_name(name), to_pattern(part) } end

function public.siblings(name, part)
  return make { kind = "siblings", name = capture_name(name) or error "siblings needs a name", to_pattern(part) }
end

local function node_of(word, part)
  part = to_pattern(part)
  if part.kind ~= "node" then error(("%s takes an operator's pattern"):format(word)) end
  return part
end

-- The nameless `named` makes one table used twice one value, as it is for a plain node.
function public.maybe(part)
  part = node_of("maybe", part)
  return public.named("_", public.either(part, part[1] or error "maybe needs a node with an input"))
end

function public.result(position, part)
  if math.type(position) ~= "integer" or position < 1 then error "results count from 1" end
  return make { kind = "result", position = position, node_of("result", part) }
end

-- A model's floats have only float32's precision.
local function agree(actual, wanted)
  if type(actual) == "table" and type(wanted) == "table" then
    return #actual == #wanted and public.all(actual, function(element, i) return agree(element, wanted[i]) end)
  end
  if math.type(actual) == "float" and type(wanted) == "number" then
    return actual == wanted or math.abs(actual - wanted) <= 1e-6 * math.abs(wanted)
  end
  return actual == wanted
end

-- A test returns nothing if it is passed, and else a function that says why not.
local function field_test(fields)
  local names = core.keys(fields)
  for _, name in ipairs(names) do
    if not public.find(core.value_fields, name) then
      error("a value has no " .. core.unknown("field", name, core.value_fields))
    end
  end
  return function(value)
    for _, name in ipairs(names) do
      local is_hopeless = name == "values" and value.count ~= #fields.values
      if is_hopeless or not agree(value[name], fields[name]) then
        return function() return ("does not have %s = %s"):format(name, show(fields[name])) end
      end
    end
  end
end

function public.where(part, condition)
  local pattern, location = make { kind = "where", to_pattern(part) }, core.location()
  if type(condition) == "table" then
    pattern.test = field_test(condition)
  elseif type(condition) == "function" then
    local function reason() return "fails the condition at " .. location end
    pattern.test = function(value) return not condition(value) and reason or nil end
  else
    error "where takes a pattern, and then a table of fields or a function"
  end
  return pattern
end

local attribute_capture_class = {}

function public.any(name) return setmetatable({ name = capture_name(name) }, attribute_capture_class) end

local function attribute_pattern(name, wanted)
  if wanted == public.any then return { attribute = name } end
  if getmetatable(wanted) == attribute_capture_class then return { attribute = name, name = wanted.name } end
  if name == "axis" and math.type(wanted) == "integer" and wanted < 0 then
    return { attribute = name, from_end = wanted }
  end
  if type(wanted) == "boolean" then wanted = wanted and 1 or 0 end
  local is_function = type(wanted) == "function"
  local function test(actual)
    if is_function and wanted(actual) or not is_function and agree(actual, wanted) then return nil end
    return function()
      local demand = is_function and "fails the pattern's condition" or "is not " .. show(wanted)
      return ("has %s = %s, which %s"):format(name, show(actual), demand)
    end
  end
  return { attribute = name, test = test }
end

local function check_input_list(pattern)
  for i, part in ipairs(pattern) do
    if part.kind == "each" and i < #pattern then error "each(...) must be the last input" end
    if part.kind == "some" and #pattern > 1 then error "some(...) must be the only input" end
  end
end

function core.node_pattern(handle, fields)
  if type(fields) ~= "table" then error(("%s takes a table: write %s { ... }"):format(handle, handle)) end
  local pattern = make { kind = "node", attributes = {}, location = core.location() }
  pattern.title, pattern.operators, pattern.classes = handle.title, handle.names, handle.classes
  for key, content in pairs(fields) do
    if math.type(key) == "integer" then
      if key ~= #pattern + 1 then error(("input %d of %s is nil"):format(#pattern + 1, handle)) end
      pattern[key] = to_pattern(content)
    elseif key == "as" then
      pattern.name, pattern.takes_all_attributes = capture_name(content), true
    elseif key == "shared" then
      pattern.shared = content
    else
      table.insert(pattern.attributes, attribute_pattern(key, content))
    end
  end
  check_input_list(pattern)
  return pattern
end
