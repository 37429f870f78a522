-- Declares TensorFlow Lite's operators, and keeps quantisation and layout out of their definitions.
--
-- A node's operands have their stored types. For its inputs and then its results, `scale_counts` says how many of
-- `scales` and `zero_points` are each one's, and `scale_axes` along which axis. `result_types` has ONNX's numbers.
language(1)

local define = import "define"

local tflite = {}

-- Between the file's layout and ONNX's, for images.
tflite.channels_first, tflite.channels_last = { 0, 3, 1, 2 }, { 0, 2, 3, 1 }

local activations = {
  function(x) return x end,
  function(x) return Relu { x } end,
  function(x) return Clip { x, constant(-1, x.dtype), constant(1, x.dtype) } end,
  function(x) return Clip { x, constant(0, x.dtype), constant(6, x.dtype) } end,
  function(x) return Tanh { x } end,
}

function tflite.activate(x, number)
  check(activations[number + 1], "the activation %s is not supported", number)
  return activations[number + 1](x)
end

-- For each operand, `{ scales, zeros, axis }`, or false if it is not quantised.
local function quantisations(n)
  local first = 1
  return map(n.scale_counts or {}, function(count, position)
    local scales, zeros = sublist(n.scales, first, first + count - 1), sublist(n.zero_points, first, first + count - 1)
    check(all(scales, function(scale) return scale >= 0 and scale < math.huge end), "a scale is negative or not finite")
    first = first + count
    return count > 0 and { scales = scales, zeros = zeros, axis = n.scale_axes[position] }
  end)
end

local function parameters(quantisation, dtype)
  local dims = #quantisation.scales > 1 and { #quantisation.scales } or {}
  return constant(quantisation.scales, "float32", dims), constant(quantisation.zeros, dtype, dims)
end

-- The stored integers are permuted, so that what follows has the form of a quantised ONNX model.
local function real(value, quantisation, perm)
  if perm then
    define.check_rank(value, "image or filter", #perm)
    value = value:transpose(perm)
  end
  if not quantisation then return value end
  local scale, zero = parameters(quantisation, value.dtype)
  local axis = value.rank > 1 and quantisation.axis or 0
  return DequantizeLinear { value, scale, zero, axis = perm and (find(perm, axis) or 1) - 1 or axis }
end

local function stored(value, quantisation, dtype)
  if not (quantisation and value.is_float) then return value:cast(dtype) end
  local scale, zero = parameters(quantisation, dtype)
  return QuantizeLinear { value:cast "float32", scale, zero, axis = quantisation.axis }
end

-- The zero point, if all quantised operands have one and the same scale and zero point.
local function shared_zero(list)
  local quantised = filter(list, function(quantisation) return quantisation end)
  local first = quantised[1]
  local function is_alike(other) return same(other.scales, first.scales) and same(other.zeros, first.zeros) end
  return first and #first.scales == 1 and all(quantised, is_alike) and first.zeros[1] or nil
end

local function make_inputs_real(n, definition, list)
  local position = 0
  local function converted(value, name)
    position = position + 1
    return real(value, list[position], (definition.perms or {})[name])
  end
  for name, mark in definition.inputs:gmatch "([%w_]+)(%S*)" do
    if mark == "..." then
      n[name] = map(n[name], function(value) return converted(value, name) end)
    elseif n[name] then
      n[name] = converted(n[name], name)
    else
      position = position + 1
    end
  end
end

-- As `operator`, for "tflite." .. name. `expand` gets real numbers, and its results are stored as the file says.
--   perms: permutations for inputs, by name, and for the results as `result`.
--   fuses: the attribute `activation` applies to the result.
--   moves: it only moves or picks elements, so with one quantisation throughout it runs on the stored integers. The
--          second argument of `expand` is then what stands for 0.
function tflite.operator(name)
  return function(definition)
    local attributes = {
      result_types = required "ints",
      scale_axes = optional "ints",
      scale_counts = optional "ints",
      scales = optional "floats",
      zero_points = optional "ints",
      activation = definition.fuses and 0 or nil,
    }
    for key, default in pairs(definition.attributes or {}) do attributes[key] = default end
    local function expand(n)
      local list, activation = quantisations(n), definition.fuses and n.activation or 0
      local gives_floats = find(n.result_types, dtype_number "float32")
      local zero = definition.moves and activation == 0 and not gives_floats and shared_zero(list)
      if zero then list = {} end
      make_inputs_real(n, definition, list)
      local results, perm = { definition.expand(n, zero or 0) }, (definition.perms or {}).result
      results = type(results[1]) == "table" and results[1] or results
      return map(sublist(results, 1, #n.result_types), function(value, position)
        local quantisation = #list > 0 and list[#list - #n.result_types + position]
        value = stored(tflite.activate(value, activation), quantisation, define.dtype(n.result_types[position]))
        return perm and value:transpose(perm) or value
      end)
    end
    operator("tflite." .. name) {
      doc = definition.doc,
      inputs = definition.inputs,
      attributes = attributes,
      expand = expand,
    }
  end
end

-- The two columns of an input of [before, after] pairs.
function tflite.pairs_of(value, name, rows)
  local numbers = define.values(value, name)
  check(#numbers == 2 * rows, 'input "%s" needs two numbers for each of %s axes', name, rows)
  return map(range(rows), function(row) return numbers[2 * row + 1] end),
    map(range(rows), function(row) return numbers[2 * row + 2] end)
end

return tflite
