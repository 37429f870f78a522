-- The methods and the arithmetic of values and nodes. Their fields are read in C.
local core = ...
local public = core.public
local same = public.same

local function build(name, call) return core.build(name, call)[1] end

for event, name in pairs { __add = "Add", __sub = "Sub", __mul = "Mul", __div = "Div", __pow = "Pow" } do
  core.value_class[event] = function(a, b)
    if not (a and b) then error(("an operand of %s is %s"):format(name, a and b)) end
    return build(name, { a, b })
  end
end

function core.value_class.__unm(x) return build("Neg", { x }) end

local value = { all = core.is_filled_with }

function value:axis(axis)
  local rank = self.rank
  if math.type(axis) ~= "integer" or axis < -rank or axis >= rank then
    public.fail("%s has no axis %s", self, core.show(axis))
  end
  return axis % rank
end

function value:dim(axis) return self.dims[self:axis(axis) + 1] end

function value:reshape(dims)
  if same(dims, self.dims) then return self end
  local may_be_zero = not public.all(dims, function(dim) return dim == -1 or low(dim) > 0 end)
  return build("Reshape", { self, dims, allowzero = may_be_zero and 1 or nil })
end

function value:transpose(perm)
  return same(perm, public.range(self.rank)) and self or build("Transpose", { self, perm = perm })
end

function value:expand(dims) return same(dims, self.dims) and self or build("Expand", { self, dims }) end

function value:cast(dtype)
  local number = math.type(dtype) == "integer" and dtype or core.dtype_number(dtype)
  return number == core.dtype_number(self.dtype) and self or build("Cast", { self, to = number })
end

function value:slice(axis, first, limit, step)
  if first == 0 and limit == self:dim(axis) and (step or 1) == 1 then return self end
  return build("Slice", { self, { first }, { limit }, { axis }, { step or 1 } })
end

function value:along(axis, rank)
  if axis < -rank or axis >= rank then public.fail("rank %d has no axis %d", rank, axis) end
  local dims = public.repeated(1, rank)
  dims[axis % rank + 1] = self.count
  return self:reshape(dims)
end

core.value_fields = core.words [[dtype is_float rank dims count is_constant is_known values number producer readers uses
                                  is_output]]

-- What other libraries call them.
local synonyms = {
  shape = "dims", sizes = "dims", size = "count", numel = "count", ndim = "rank", type = "dtype", data = "values",
  item = "number", node = "producer", T = "transpose", permute = "transpose", view = "reshape", astype = "cast",
}

local methods = {}
for name, method in pairs(value) do
  methods[name] = function(self, ...)
    if not core.is_value(self) then error(("a method is called with a colon: x:%s(...)"):format(name)) end
    return method(self, ...)
  end
end

function core.value_method(name)
  if methods[name] then return methods[name] end
  local known = public.join(core.value_fields, core.keys(value))
  error("a value has no " .. core.unknown("field", name, known, synonyms[name]))
end

function core.node_class.is(node, handle)
  if core.is_handle(node) then error "a method is called with a colon: node:is(Conv)" end
  if not core.is_handle(handle) then error "`is` takes an operator or a class: node:is(Conv)" end
  local own, names, classes = node.op, handle.names, handle.classes
  if classes then return classes == 0 or core.find_operator(own).classes & classes ~= 0 end
  for i = 1, #names do
    if names[i] == own then return true end
    if not (core.operators[names[i]] or core.find_operator(names[i])) then error(core.unknown_operator(names[i])) end
  end
  return false
end

function core.refuse_node_field(node, name)
  local attributes = core.keys(core.find_operator(node.op).attributes)
  local known = public.join(attributes, core.words "op name inputs outputs output is")
  error(("a %s node has no %s"):format(node.op, core.unknown("field", name, known)))
end

function core.node_class.__call(node, call)
  if type(call) ~= "table" then error "a captured node is called with a table: m.node { ... }" end
  local copy = { like = node, outputs = #node.outputs }
  for key, content in core.next, call do copy[key] = content end
  return table.unpack(core.build(node.op, copy), 1, copy.outputs)
end

function core.node_class.__tostring(node) return ('node "%s" (%s)'):format(node.name, node.op) end

-- For the lists that have elements for each spatial axis, how many.
local per_spatial_axis = { strides = 1, dilations = 1, output_padding = 1, pads = 2 }
local list_kinds = { ints = true, floats = true, strings = true, sizes = true }

function core.default_attribute(node, name)
  local operator = core.find_operator(node.op)
  local spec = operator.attributes[name]
  if operator.specs then return core.default_of(spec) end
  if not list_kinds[spec.kind] then return spec.default end
  return public.repeated(spec.default, per_spatial_axis[name] and per_spatial_axis[name] * (node.output.rank - 2) or 0)
end
