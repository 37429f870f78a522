-- Declares TensorFlow Lite's operators, and keeps quantisation and layout out of their definitions.
--
-- A node's operands have their stored types. For its inputs and then its results, `scale_counts` says how many of
-- `scales` and `zero_points` are each one's, and `scale_axes` along which axis. `result_types` has the schema's names.
-- `complex_inputs` has positions from 1. A complex tensor is float32 here, with one more axis for its two parts.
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

-- The types that are held in a byte, with their limits.
local narrow = { int2 = { "int8", -2, 1 }, int4 = { "int8", -8, 7 }, uint4 = { "uint8", 0, 15 } }
local unsupported = { "complex128", "float8e4m3fn", "float8e5m2", "resource", "string", "variant" }

-- Casts floats to integers, with those beyond the type's range at its ends, and NaN at the top.
function tflite.saturate(x, dtype)
  local bits = tonumber(dtype:match "%d+") - (dtype:sub(1, 1) == "u" and 0 or 1)
  local least, most = dtype:sub(1, 1) == "u" and 0.0 or -2.0 ^ bits, constant(~(-1 << bits), dtype)
  x = x.dtype == "float64" and x or x:cast "float32"
  return Where { Less { x, 2.0 ^ bits }, Max({ x, least }):cast(dtype), most }
end

-- QuantizeLinear stops at 16 bits.
local function widely_quantised(x, scale, zero, axis)
  local function spread(vector) return (vector.rank > 0 and vector:along(axis, x.rank) or vector):cast "float64" end
  return tflite.saturate(Round { x:cast "float64" / spread(scale) } + spread(zero), zero.dtype)
end

local function stored(value, quantisation, dtype)
  if narrow[dtype] then
    local byte, least, most = table.unpack(narrow[dtype])
    return Clip { stored(value, quantisation, byte), constant(least, byte), constant(most, byte) }
  end
  check(not find(unsupported, dtype) and not tonumber(dtype), "the type %s is not supported", dtype)
  if not (quantisation and value.is_float) then return value:cast(dtype) end
  local scale, zero = parameters(quantisation, dtype)
  if dtype == "int32" or dtype == "int64" then return widely_quantised(value, scale, zero, quantisation.axis) end
  return QuantizeLinear { value:cast "float32", scale, zero, axis = quantisation.axis }
end

-- What stands for 0, if the operator is to run on the stored integers; else nil.
local function stored_zero(n, definition, list)
  local quantised = filter(list, function(quantisation) return quantisation end)
  local last = quantised[#quantised]
  if definition.raw then return 0 end
  if not (definition.moves and last) or find(n.result_types, "float32") then return nil end
  local function fits(other)
    local is_alike = same(other.scales, last.scales) and same(other.zeros, last.zeros)
    return #other.scales == 1 and (is_alike or not definition.rescales)
  end
  return all(quantised, fits) and last.zeros[1] or nil
end

-- Beside floats, an early quantiser kept signed weights in tensors that it called uint8.
local function signed(value, quantisation)
  if not (quantisation and value.dtype == "uint8") then return value, quantisation end
  local zeros = repeated(0, #quantisation.scales)
  return BitCast { value, to = dtype_number "int8" },
    { scales = quantisation.scales, zeros = zeros, axis = quantisation.axis }
end

-- Replaces each input in `n` by f(value, name, position).
local function map_inputs(n, definition, f)
  local position = 0
  for name, mark in definition.inputs:gmatch "([%w_]+)(%S*)" do
    local function converted(value)
      position = position + 1
      return value and f(value, name, position)
    end
    n[name] = mark == "..." and map(n[name], converted) or converted(n[name])
  end
end

local COMPLEX = "complex64"

function tflite.parts(z)
  local function part(index) return z:slice(-1, index, index + 1):reshape(sublist(z.dims, 1, -2)) end
  return part(0), part(1)
end

local function complex(re, im) return Concat { Unsqueeze { re, { -1 } }, Unsqueeze { im, { -1 } }, axis = -1 } end

local function result_list(first, ...) return type(first) == "table" and first or { first, ... } end

-- Runs a definition on the real parts of its inputs. Complex results then need a run on the imaginary parts too.
local function expand_by_parts(n, definition)
  local imaginary = setmetatable({}, getmetatable(n))
  for key, content in pairs(n) do imaginary[key] = content end
  local function keep(part)
    return function(value, _, position)
      return find(n.complex_inputs, position) and select(part, tflite.parts(value)) or value
    end
  end
  map_inputs(n, definition, keep(1))
  map_inputs(imaginary, definition, keep(2))
  local results = result_list(definition.expand(n, 0))
  if not find(n.result_types, COMPLEX) then return results end
  return map(result_list(definition.expand(imaginary, 0)), function(im, i) return complex(results[i], im) end)
end

local function expand_complex(n, definition)
  check(definition.complex or definition.moves and n.complex_inputs, "complex numbers are not supported here")
  local results = definition.complex and result_list(definition.expand(n)) or expand_by_parts(n, definition)
  return map(sublist(results, 1, #n.result_types), function(value, i)
    return n.result_types[i] == COMPLEX and value or stored(value, false, n.result_types[i])
  end)
end

local function expand_real(n, definition)
  local list, activation = quantisations(n), definition.fuses and n.activation or 0
  local zero = activation == 0 and stored_zero(n, definition, list)
  if zero then list = {} end
  local perms = definition.perms or {}
  local is_hybrid = definition.hybrid and n.result_types[1] == "float32"
  map_inputs(n, definition, function(value, name, position)
    local quantisation = list[position]
    if is_hybrid and position > 1 then value, quantisation = signed(value, quantisation) end
    return real(value, quantisation, perms[name])
  end)
  return map(sublist(result_list(definition.expand(n, zero or 0)), 1, #n.result_types), function(value, position)
    local quantisation = #list > 0 and list[#list - #n.result_types + position]
    value = stored(tflite.activate(value, activation), quantisation, n.result_types[position])
    return perms.result and value:transpose(perms.result) or value
  end)
end

-- One positive scale and its zero point are also `scale` and `zero`.
local function with_scalars(quantisation)
  if quantisation and #quantisation.scales == 1 and quantisation.scales[1] > 0 then
    quantisation.scale, quantisation.zero = quantisation.scales[1], quantisation.zeros[1]
  end
  return quantisation
end

local function expand_integers(n, definition)
  if not (definition.integers and n.scale_counts) then return nil end
  local list, by_name = map(quantisations(n), with_scalars), {}
  map_inputs(n, definition, function(value, name, position)
    by_name[name] = list[position]
    return value
  end)
  local results = definition.integers(n, by_name, list[#list - #n.result_types + 1])
  return results and sublist(result_list(results), 1, #n.result_types)
end

-- As `operator`, for "tflite." .. name. `expand` gets real numbers, and its results are stored as the file says.
--   perms: permutations for inputs, by name, and for the results as `result`.
--   fuses: the attribute `activation` applies to the result.
--   moves: it only moves or picks elements, so it runs on the stored integers unless its result is real. The second
--          argument of `expand` is then what stands for 0. It takes complex numbers too.
--   rescales: with `moves`, it runs on real numbers where its operands' quantisations differ.
--   raw: it always runs on the stored integers.
--   hybrid: with a float result, the inputs after its first may be weights of an early quantiser.
--   integers: is tried first, with the stored operands, their quantisations by name, and that of the first result. It
--             gives the stored results, or nothing.
--   complex: it takes or gives complex numbers.
function tflite.operator(name)
  return function(definition)
    local attributes = {
      complex_inputs = optional "ints",
      result_types = required "strings",
      scale_axes = optional "ints",
      scale_counts = optional "ints",
      scales = optional "floats",
      words = name:find "^custom%." and optional "ints" or nil,
      zero_points = optional "ints",
      activation = definition.fuses and 0 or nil,
    }
    for key, default in pairs(definition.attributes or {}) do attributes[key] = default end
    operator("tflite." .. name) {
      doc = definition.doc,
      inputs = definition.inputs,
      attributes = attributes,
      expand = function(n)
        if n.complex_inputs or find(n.result_types, COMPLEX) then return expand_complex(n, definition) end
        return expand_integers(n, definition) or expand_real(n, definition)
      end,
    }
  end
end

-- The short form for an operator that `moves`.
function tflite.mover(name, doc, inputs, expand, attributes)
  tflite.operator(name) { doc = doc, inputs = inputs, attributes = attributes, moves = true, expand = expand }
end

function tflite.plus(x, addend) return addend and x + addend or x end

function tflite.wide(indices) return indices:cast "int64" end

-- Moves the elements along each axis a step apart, with a scalar between them.
function tflite.dilate(x, steps, filler)
  check(#steps == x.rank and min(1, table.unpack(steps)) > 0, "cannot spread %s out by %s", x.dims, steps)
  for i, step in ipairs(steps) do
    local dims = x.dims
    dims[i] = dims[i] * step
    if step > 1 then
      x = define.pad(Unsqueeze { x, { i } }, i, 0, step - 1, filler):reshape(dims):slice(i - 1, 0, dims[i] - step + 1)
    end
  end
  return x
end

-- The two columns of an input of [before, after] pairs.
function tflite.pairs_of(value, name, rows)
  local numbers = define.values(value, name)
  check(#numbers == 2 * rows, 'input "%s" needs two numbers for each of %s axes', name, rows)
  return map(range(rows), function(row) return numbers[2 * row + 1] end),
    map(range(rows), function(row) return numbers[2 * row + 2] end)
end

return tflite
