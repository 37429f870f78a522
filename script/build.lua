-- From `Op { ... }` to nodes: operators as Lua objects, numbers and lists as operands, and constants.
local core = ...
local public = core.public
local is_value, show = core.is_value, core.show

-- By name: what core.describe_operator returns, or a definition.
core.operators = {}

function core.find_operator(name)
  local operator = core.operators[name] or core.describe_operator(name)
  core.operators[name] = operator
  return operator
end

function core.unknown_operator(name) return "there is no " .. core.unknown("operator", name, core.operator_names()) end

function core.unknown_attribute(operator, name)
  return operator.name .. " has no " .. core.unknown("attribute", name, core.keys(operator.attributes))
end

function core.refuse_attribute(name, kind, content)
  public.fail('attribute "%s" must be of kind %s, not %s', name, kind, show(content))
end

local function is_whole(element) return core.is_size(element) or type(element) == "boolean" end

local function holds_only_integers(elements)
  if type(elements) == "table" then return public.all(elements, is_whole) end
  return is_whole(elements)
end

local function tabulate(f, dims)
  local elements, index = {}, public.repeated(0, #dims)
  for i = 1, public.product(dims) do
    elements[i] = f(table.unpack(index))
    for axis = #dims, 1, -1 do
      index[axis] = (index[axis] + 1) % dims[axis]
      if index[axis] > 0 then break end
    end
  end
  return elements
end

function public.constant(elements, dtype, dims)
  if type(dtype) == "table" then dtype, dims = dims, dtype end
  if dims and not public.all(dims, is_fixed) then
    if type(elements) ~= "number" then error(core.format("a constant cannot have the dimensions %s", dims)) end
    return public.constant(elements, dtype):expand(dims)
  end
  if type(elements) == "function" then elements = tabulate(elements, dims or error "a function needs `dims`") end
  dtype = dtype or holds_only_integers(elements) and "int64" or "float32"
  return core.make_constant(elements, dtype, dims or type(elements) == "table" and { #elements } or {})
end

local function is_literal(operand)
  return type(operand) == "number" or core.is_size(operand) or type(operand) == "table" and not getmetatable(operand)
end

-- An operand of an operator that is not elementwise, as a value.
function core.operand(operand, first)
  if not operand or is_value(operand) then return operand or false end
  if not is_literal(operand) then error("an input must be a value, a number or a list, not " .. show(operand)) end
  if holds_only_integers(operand) then return public.constant(operand, "int64") end
  local follows_first = is_value(first) and (first.is_float or type(operand) == "number")
  return public.constant(operand, follows_first and first.dtype or "float32")
end

-- The type that literals take among the operands of an elementwise operator.
local function common_dtype(call, first, count)
  local whole = true
  for i = first, count do
    if is_value(call[i]) then return call[i].dtype end
    whole = whole and holds_only_integers(call[i] or 0)
  end
  return whole and "int64" or "float32"
end

local function inputs_of(operator, call, count)
  local inputs, is_elementwise = {}, operator.classes & core.classes.Elementwise ~= 0
  while count > 0 and not call[count] do count = count - 1 end
  for i = 1, count do
    if is_elementwise and not is_value(call[i]) and is_literal(call[i]) then
      inputs[i] = public.constant(call[i], common_dtype(call, operator.name == "Where" and 2 or 1, count))
    else
      inputs[i] = core.operand(call[i], inputs[1])
    end
  end
  return inputs
end

local single_kinds = { int = true, float = true, string = true }

-- A default is copied too where the two operators do not share it.
local function copy_attributes(node, operator, attributes)
  local stated, specs = core.stated_attributes(node), core.find_operator(node.op).attributes
  for name, spec in core.next, operator.attributes do
    if attributes[name] == nil and specs[name] then
      attributes[name] = stated[name]
      if stated[name] == nil and single_kinds[spec.kind] and spec.default ~= specs[name].default then
        attributes[name] = specs[name].default
      end
    end
  end
end

-- Splits a table as users write it into a list of values and a table of attributes.
function core.arguments(operator, call)
  local attributes, count, unknown = {}, 0, nil
  for key, content in core.next, call do
    if math.type(key) == "integer" then
      count = math.max(count, key)
    elseif operator.attributes[key] then
      attributes[key] = content
    elseif key ~= "like" and key ~= "outputs" and (not unknown or tostring(key) < unknown) then
      unknown = tostring(key)
    end
  end
  if unknown then public.fail("%s", core.unknown_attribute(operator, unknown)) end
  if call.like then copy_attributes(call.like, operator, attributes) end
  return inputs_of(operator, call, count), attributes
end

-- Returns the list of results.
function core.build(name, call)
  local operator = core.find_operator(name) or error(core.unknown_operator(name))
  if type(call) ~= "table" then error(("%s takes a table: write %s { ... }"):format(name, name)) end
  local inputs, attributes = core.arguments(operator, call)
  local count = call.outputs or 1
  if math.type(count) ~= "integer" then error "`outputs` must be a whole number" end
  if operator.specs then return core.build_defined(operator, inputs, attributes, count) end
  return core.build_node(name, inputs, attributes, count)
end

-- A handle stands for operators by their `names`, or for a class by its `classes`, where 0 is every operator.
local handle_class = {
  __call = function(handle, call)
    if not core.is_building() then return core.node_pattern(handle, call) end
    if #handle.names ~= 1 then error "a class of operators cannot be built; call a captured node instead" end
    local results = core.build(handle.names[1], call)
    return table.unpack(results, 1, call.outputs or 1)
  end,
  __tostring = function(handle) return handle.title end,
}

function core.is_handle(thing) return getmetatable(thing) == handle_class end

local handles = {}

-- Names are looked up when they are used, so that a file may name an operator that a later one defines.
function core.operator_handle(name)
  if type(name) ~= "string" then error "an operator's name must be a string" end
  handles[name] = handles[name] or setmetatable({ title = name, names = { name } }, handle_class)
  return handles[name]
end

public.op = core.operator_handle
public.aotc = setmetatable({}, { __index = function(_, name) return core.operator_handle("aotc." .. name) end })
public.Any = setmetatable({ title = "Any", names = {}, classes = 0 }, handle_class)
for name, classes in pairs(core.classes) do
  public[name] = setmetatable({ title = name, names = {}, classes = classes }, handle_class)
end

function public.any_of(...)
  local names = {}
  for _, handle in ipairs { ... } do
    if not core.is_handle(handle) or handle.classes then error "any_of takes operators: any_of(Add, Sub) { ... }" end
    names = public.join(names, handle.names)
  end
  return setmetatable({ title = table.concat(names, " or "), names = names }, handle_class)
end
