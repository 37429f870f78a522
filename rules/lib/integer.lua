-- What the rules and definitions for 8-bit integers share.
local origin = import "origin"
local spatial = import "spatial"
local views = import "views"
local integer = { MOST_DEPTH = (1 << 31) // (255 * 255) } -- Deeper sums could overflow.

local ranges = { int8 = { -128, 127 }, uint8 = { 0, 255 } }

function integer.is_byte(dtype) return ranges[dtype] ~= nil end

function integer.range(dtype) return table.unpack(ranges[dtype]) end

function integer.round(number) return math.floor(number + 0.5) end

-- The operands of an aotc.Quantize or aotc.Dequantize node. `is_simple`: one positive scale and one zero point, both
-- constant.
function integer.parts(node)
  local x, scale, zero = table.unpack(node.inputs)
  local is_uniform = scale.rank == 0 and zero.rank == 0
  local is_simple = is_uniform and scale.is_constant and zero.is_constant
    and scale.number > 0 and scale.number < math.huge
  return { x = x, scale = scale, zero = zero, is_uniform = is_uniform, is_simple = is_simple }
end

-- The same for the aotc.Dequantize that makes a value, or nil.
function integer.source(value) return origin.is(value, aotc.Dequantize) and integer.parts(value.producer) or nil end

function integer.is_uniform_source(value) return (integer.source(value) or {}).is_uniform end

function integer.is_simple_source(value) return (integer.source(value) or {}).is_simple end

-- An aotc.Dequantize spelt out, so that it folds.
function integer.as_floats(x, scale, zero)
  return (zero:all(0) and x:cast "float32" or x:cast "float32" - zero:cast "float32") * scale
end

-- Whether a parameter of a tensor of this rank varies along no axis but one.
function integer.varies_only_along(parameter, axis, rank)
  local own = axis - rank + parameter.rank
  return parameter.rank <= rank and (parameter.count == 1 or own >= 0 and parameter:dim(own) == parameter.count)
end

-- Constant weights less their zero points, as aotc.IntegerConv takes them; nil unless only `axis` has its own.
function integer.centred(w, zero, axis)
  if not w.is_constant or w.count == 0 or not integer.is_byte(w.dtype) then return nil end
  if not zero then return w:cast "int16" end
  if not (zero.is_constant and integer.varies_only_along(zero, axis, w.rank)) then return nil end
  return zero:all(0) and w:cast "int16" or w:cast "int16" - zero:cast "int16"
end

-- The centred weights of a dequantised value, and a scale for all of them or for each channel of the result.
function integer.weights_of(value, axis)
  if value.count > integer.MOST_DEPTH * value:dim(axis) then decline "the sums could overflow" end
  local w = integer.source(value)
  local centred = integer.varies_only_along(w.scale, axis, value.rank) and integer.centred(w.x, w.zero, axis)
  if not centred then decline "the weights are not constant, or not quantised for each channel of the result" end
  return centred, w.scale:reshape(w.scale.count == 1 and {} or { w.scale.count })
end

-- The sums of a convolution in ONNX's layout, but channels-last. `node` holds the attributes, and perhaps a bias.
function integer.convolve(x, zero, w, dtype, node)
  node[1], node[2], node[3] = spatial.channels_last(x), w:transpose(join(range(2, w.rank), { 1, 0 })), zero
  node.to = dtype_number(dtype)
  return aotc.IntegerConv(node)
end

-- The sums of a product with a matrix.
function integer.multiply(x, zero, w, dtype)
  local rows = x.rank == 1 and x:reshape { 1, x.count } or x
  w = w:reshape(join(repeated(1, rows.rank - 2), w.dims))
  local y = aotc.IntegerConv { rows, w, zero, to = dtype_number(dtype) }
  return x.rank == 1 and y:reshape { y.count } or y
end

-- The same with a tensor that is computed too; nil where no kernel takes them.
function integer.multiply_tensors(a, a_zero, b, b_zero, dtype)
  if min(a.rank, b.rank) < 2 or high(a:dim(-1)) > integer.MOST_DEPTH then return nil end
  local function aligned(x) return x:reshape(views.aligned(x, max(a.rank, b.rank))) end
  return aotc.IntegerMatMul { aligned(a), aligned(b), a_zero, b_zero, to = dtype_number(dtype) }
end

-- Floats times a dequantised matrix of signed bytes that stay as they are; nil if the matrix is anything else.
function integer.block_product(x, matrix, in_integers)
  local source = x.rank >= 2 and matrix.rank == 2 and matrix:dim(1) >= 16 and integer.source(matrix)
  if not (source and source.scale.is_constant and integer.varies_only_along(source.scale, 1, 2)) then return nil end
  local w = integer.centred(source.x, source.zero, 1)
  if not w then return nil end
  local least, most = ReduceMin { w }.number, ReduceMax { w }.number
  if least < -128 or most > 127 then return nil end
  local bits = in_integers and least >= -8 and most < 8 and w:dim(0) % 2 == 0 and 4 or 8
  local scales, middle = source.scale:reshape({ source.scale.count }):expand { 1, w:dim(1) }, 1 << bits - 1
  return aotc.BlockMatMul {
    x, (w + middle):cast "uint8", scales, scales * -middle, bits = bits, in_integers = in_integers and 1 or 0,
  }
end

-- Looks through a Relu or a Clip before an aotc.Quantize. Returns its input, and the result's lowest and highest level.
function integer.unclamped(quantize)
  local x, least, most = quantize.x, integer.range(quantize.zero.dtype)
  local function level(bound) return aotc.Quantize { bound, quantize.scale, quantize.zero }.number end
  if origin.is(x, Relu) and x.uses == 1 then return x.producer.inputs[1], quantize.zero.number, most end
  if origin.is(x, Clip) and x.uses == 1 then
    local inner, lower, upper = table.unpack(x.producer.inputs)
    if (not lower or lower.is_constant) and (not upper or upper.is_constant) then
      return inner, lower and level(lower) or least, upper and level(upper) or most
    end
  end
  return x, least, most
end

-- A pattern: a layer, perhaps a Relu or a Clip, and a quantisation.
function integer.requantised(layer)
  local clamp = any_of(Relu, Clip) { layer, optional(scalar "lower"), optional(scalar "upper"), as = "clamp" }
  return aotc.Quantize { either(clamp, layer), scalar "scale", scalar "zero" }
end

-- Does to a part of that layer's result what the match did to the whole.
function integer.requantise(m, y)
  return aotc.Quantize { m.clamp and m.clamp { y, m.lower, m.upper } or y, m.scale, m.zero }
end

-- For examples: a quantised input or constant as floats, and a result rounded to steps of `scale`.
function integer.example(make, dims, dtype, scale, zero)
  return aotc.Dequantize { make(dims, dtype, integer.range(dtype)), constant(scale, "float32"), constant(zero, dtype) }
end

function integer.quantised(x, dtype, scale, zero)
  return aotc.Quantize { x, constant(scale, "float32"), constant(zero, dtype) }
end

return integer
