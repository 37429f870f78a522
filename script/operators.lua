-- The `operator` declaration, and what it does to a node.
local core = ...
local public = core.public
local fail = public.fail

local kinds = core.words "int float string ints floats strings tensor graph"

function public.required(kind) return { kind = "required", name = kind } end

local function kind_of_default(default)
  if type(default) == "string" then return "string" end
  if type(default) == "number" then return math.type(default) == "integer" and "int" or "float" end
  if type(default) ~= "table" then return nil end
  if public.all(default, core.is_size) then return "ints" end
  return type(default[1]) == "string" and "strings" or "floats"
end

-- `optional "ints"` comes as the pattern that those words make elsewhere.
local function attribute_spec(name, declared)
  local spec = { name = name, kind = kind_of_default(declared), default = declared }
  if type(declared) == "table" and declared.kind then
    local required = declared.kind == "required"
    spec = { name = name, kind = (required and declared or declared[1] or declared).name, required = required }
  end
  if not public.find(kinds, spec.kind) then
    error(('attribute "%s" has no default, and an unknown %s'):format(name, core.unknown("kind", spec.kind, kinds)))
  end
  if name == "outputs" or name == "like" then error(('an attribute cannot be called "%s"'):format(name)) end
  return spec
end

function core.default_of(spec) return type(spec.default) == "table" and public.join(spec.default) or spec.default end

local function input_specs(text)
  local words = core.words(text)
  return public.map(words, function(word, i)
    local name, mark = word:match "^([%a_][%w_]*)(.*)$"
    local is_list = i == #words and (mark == "..." or mark == "?...")
    if not (mark == "" or mark == "?" or is_list) then
      error(('input "%s" is not like "x", "x?" or a last "x..."'):format(word))
    end
    return { name = name, is_list = is_list, is_optional = mark:sub(1, 1) == "?" }
  end)
end

local operator_fields = {
  doc = "string",
  inputs = "string",
  attributes = "table",
  expand = "function",
  shape = "function",
  kernel = "string",
  call = "string",
  scratch = "function",
  state = "function",
  setup = "string",
  teardown = "string",
  strided = "boolean",
  row_axes = "table or function",
  elementwise = "string",
}

local function check_implementation(what, definition)
  local function has(field) return definition[field] end
  local bodies = public.filter({ "kernel", "call", "elementwise" }, has)
  if #bodies > 1 then error(("%s has both `%s` and `%s`"):format(what, bodies[1], bodies[2])) end
  if #bodies == 0 and not definition.expand then error(what .. " needs `expand`, `elementwise`, `kernel` or `call`") end
  if not (definition.kernel or definition.call) and (definition.shape or definition.scratch) then
    error(what .. " has `shape` or `scratch`, which go with `kernel` or `call`")
  end
  if not (has "expand" or has "shape" or has "elementwise") then error(what .. " needs `shape` or `expand`") end
  for _, field in ipairs(definition.kernel and {} or public.filter({ "strided", "row_axes" }, has)) do
    error(("%s has `%s`, which goes with `kernel`"):format(what, field))
  end
  for field, needed in pairs { state = "call", setup = "state", teardown = "state" } do
    if has(field) and not has(needed) then error(("%s has `%s`, which goes with `%s`"):format(what, field, needed)) end
  end
end

local function matches_any(name, patterns)
  return not public.all(patterns, function(pattern) return not name:find("^" .. pattern .. "$") end)
end

-- Generated code renames these.
local placeholders = core.words "rt_.* RT_.* vec vec_.* VEC_.* net_.* NET_.*"
-- A template, or the C function around it, has its own use for these.
local template_names = public.join(
  placeholders,
  core.words "y%d* [nti]%d+ in%d+ task%d* size parts? scratch op attributes operands sides steps element lanes",
  core.words "registers threads template.* line code loop range plus times moved literal splat held fresh include",
  core.words "min max low high"
)
local call_kinds = core.words "int float string ints floats"

local function check_generated_code(what, definition)
  for _, field in ipairs { "call", "setup", "teardown" } do
    local name = definition[field]
    if name and (not name:find "^[%a_][%w_]*$" or matches_any(name, placeholders)) then
      error(("`%s` of %s must name a C function that does not start with rt_, vec_ or net_"):format(field, what))
    end
  end
  for _, input in ipairs(definition.kernel and definition.input_specs or {}) do
    if matches_any(input.name .. (input.is_list and "1" or ""), template_names) then
      error(('%s cannot have an input "%s": kernel templates use that name'):format(what, input.name))
    end
  end
  for _, spec in ipairs(definition.specs) do
    if not public.find(call_kinds, spec.kind) then
      error(('attribute "%s" of %s is of kind %s, which C cannot be given'):format(spec.name, what, spec.kind))
    end
    if spec.default == nil and not spec.required and not spec.kind:find "s$" then
      error(('attribute "%s" of %s needs a default, or must be required'):format(spec.name, what))
    end
  end
end

-- Pads a piece of the running file so that its lines have the numbers that they have there. Also returns the file.
local function placed(piece, name)
  local text = core.file.text:gsub("\r\n", "\n")
  local start = text:find(piece, 1, true)
  return text:sub(1, (start or 1) - 1):gsub("[^\n]+", "") .. piece, start and core.file.path or "the kernel of " .. name
end

local runtime_words

-- The set of the functions and macros that generated code can call.
function core.runtime_words()
  if runtime_words then return runtime_words end
  runtime_words = {}
  for _, text in ipairs(core.runtime_texts()) do
    for word in text:gmatch "%f[%w_]([vVr][eEt][cC]?_[%w_]+)" do runtime_words[word] = true end
  end
  return runtime_words
end

-- A call of a word that neither the runtime nor the template defines would only fail in the C compiler.
local function check_words(template, file)
  local function blank(comment) return (comment:gsub("[^\n]", "")) end
  local text = template:gsub("/%*.-%*/", blank):gsub("//[^\n]*", "")
  for start, word in text:gmatch "()%f[%w_]([%a_][%w_]*)%s*%(" do
    local is_known = not matches_any(word, { "vec_.*", "VEC_.*", "rt_.*" }) or core.runtime_words()[word]
      or text:find("define%s+" .. word) or text:find("function%s+" .. word) or text:find(word .. "%s*=")
    if not is_known and not text:sub(1, start):find "\n%s*%%[^\n]*%-%-[^\n]*$" then
      local problem = "the vocabulary has no " .. core.unknown("word", word, core.keys(core.runtime_words()))
      core.fail_plainly(("%s:%d: %s"):format(file, select(2, text:sub(1, start):gsub("\n", "")) + 1, problem))
    end
  end
end

local function check_name_is_free(what, name)
  local old = core.find_operator(name)
  if old and not old.specs then error(what .. " is written in C; an `upgrade` can take over its nodes") end
  if old and old.is_users == core.file.is_users then error(what .. " is already defined at " .. old.location) end
end

local function read_signature(what, definition, declaration)
  definition.input_specs, definition.attributes, definition.specs = input_specs(definition.inputs), {}, {}
  local names = {}
  for _, input in ipairs(definition.input_specs) do
    if names[input.name] then error(('%s has two inputs "%s"'):format(what, input.name)) end
    names[input.name] = true
  end
  for attribute, declared in pairs(declaration.attributes or {}) do
    if names[attribute] then error(('%s has an input and an attribute "%s"'):format(what, attribute)) end
    definition.attributes[attribute] = attribute_spec(attribute, declared)
    table.insert(definition.specs, definition.attributes[attribute])
    names[attribute] = true
  end
  definition.argument_class = core.only_names(names, "input or attribute")
end

local function define(name, location, declaration)
  local what = ('operator "%s"'):format(name)
  core.check_fields(what, declaration, operator_fields)
  check_name_is_free(what, name)
  local definition = { name = name, location = location, is_users = core.file.is_users, classes = 0, inputs = "" }
  for field, content in core.next, declaration do definition[field] = content end
  definition.path = core.file.path -- `location` may be in a helper that the file imported
  definition.is_composition = not (definition.kernel or definition.call or definition.elementwise)
  check_implementation(what, definition)
  read_signature(what, definition, declaration)
  if not definition.is_composition then check_generated_code(what, definition) end
  if definition.elementwise then core.define_elementwise(what, definition, placed(definition.elementwise, name)) end
  if definition.row_axes then
    local inner_name, inner = core.split_row_operator(what, definition, declaration)
    define(inner_name, location, inner)
  elseif definition.kernel then
    definition.kernel, definition.file = placed(definition.kernel, name)
    check_words(definition.kernel, definition.file)
  end
  core.operators[name] = definition
  core.register_operator(definition)
end

function public.operator(name)
  if type(name) ~= "string" or not core.file then error 'write operator "Name" { ... }, at the top level of a file' end
  local location = core.location()
  return function(declaration) define(name, location, declaration) end
end

local element_tests = {
  int = core.is_size,
  float = function(element) return type(element) == "number" end,
  string = function(element) return type(element) == "string" end,
  tensor = core.is_value,
  graph = function(element) return getmetatable(element) == "graph" end,
}

local function attribute_argument(spec, content)
  if content == nil then
    if spec.required then fail('attribute "%s" is missing', spec.name) end
    return core.default_of(spec)
  end
  if type(content) == "boolean" then content = content and 1 or 0 end
  local fits = element_tests[spec.kind:gsub("s$", "")]
  if not (spec.kind:find "s$" and type(content) == "table" and public.all(content, fits)) then
    if spec.kind:find "s$" or not fits(content) then core.refuse_attribute(spec.name, spec.kind, content) end
  end
  return content
end

-- The `n` of a definition's functions.
local function named_arguments(definition, inputs, attributes, count)
  local n, specs = { outputs = count }, definition.input_specs
  if definition.is_users then core.trace_lines() end
  for i, spec in ipairs(specs) do
    local given = spec.is_list and public.sublist(inputs, i) or { inputs[i] }
    if not spec.is_optional and (not given[1] or public.find(given, false)) then
      fail('input "%s" of %s is missing', spec.name, definition.name)
    end
    n[spec.name] = spec.is_list and given or given[1] or nil
  end
  if #inputs > #specs and not (specs[1] and specs[#specs].is_list) then
    fail("%s takes at most %d inputs, not %d", definition.name, #specs, #inputs)
  end
  for _, spec in ipairs(definition.specs) do n[spec.name] = attribute_argument(spec, attributes[spec.name]) end
  return setmetatable(n, definition.argument_class)
end

-- What a function returned, as several values or a list, as a list.
function core.result_list(...)
  local first = ...
  if select("#", ...) == 1 and type(first) == "table" and not getmetatable(first) then return first end
  return { ... }
end

local function expand(definition, inputs, attributes, count)
  local results = core.result_list(definition.expand(named_arguments(definition, inputs, attributes, count)))
  if core.next(results) == nil and count > 0 then
    core.fail_plainly(("%s: `expand` of %s returned nothing"):format(definition.location, definition.name))
  end
  for i = 1, count do
    if results[i] and not core.is_value(results[i]) then
      local message = "%s: `expand` of %s returned %s, which is not a value"
      core.fail_plainly(message:format(definition.location, definition.name, core.show(results[i])))
    end
  end
  return results
end

-- The names of the compositions that stay whole for now, because users' patterns name them.
core.held = {}

local function can_stay_whole(result)
  return result and not result.is_known and not public.find(public.map(result.dims, core.depends_on_data), true)
end

local function build_composition(definition, inputs, attributes, count)
  local results = expand(definition, inputs, attributes, count)
  if not core.held[definition.name] then return results end
  for i = 1, count do
    if not can_stay_whole(results[i]) then return results end
  end
  for name, spec in core.next, definition.attributes do
    if public.same(attributes[name], spec.default) then attributes[name] = nil end
  end
  return core.build_node(definition.name, inputs, attributes, count)
end

function core.build_defined(definition, inputs, attributes, count)
  if definition.is_composition then return build_composition(definition, inputs, attributes, count) end
  for name, spec in core.next, definition.attributes do
    -- C's table cannot hold the default of a list, so the node states it.
    if attributes[name] == nil and type(spec.default) == "table" then attributes[name] = spec.default end
  end
  return core.build_node(definition.name, inputs, attributes, count)
end

-- The next four answer C's questions about a node of a defined operator, which comes as a table that would build it.

function core.named_arguments(name, call)
  local definition = core.operators[name]
  local inputs, attributes = core.arguments(definition, call)
  return named_arguments(definition, inputs, attributes, call.outputs)
end

function core.expand(name, call)
  local inputs, attributes = core.arguments(core.operators[name], call)
  return expand(core.operators[name], inputs, attributes, call.outputs)
end

function core.result_types(name, call)
  local definition, types = core.operators[name], {}
  local results = definition.shape and { definition.shape(core.named_arguments(name, call)) } or core.expand(name, call)
  for i = 1, call.outputs do
    local result = results[i]
    if core.is_value(result) then
      types[i] = { dtype = result.dtype, dims = result.dims }
    elseif type(result) == "table" then
      types[i] = { dtype = result.dtype or call[1] and call[1].dtype or "float32", dims = result }
    else
      fail("the definition of %s at %s gives no shape for result %d", name, definition.location, i)
    end
  end
  return types
end

function core.scratch_bytes(name, call)
  local scratch = core.operators[name].scratch
  return scratch and scratch(core.named_arguments(name, call)) or 0
end

function core.state_bytes(name, call) return core.operators[name].state(core.named_arguments(name, call)) end
