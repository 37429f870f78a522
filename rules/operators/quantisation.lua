-- The quantisation operators, as exact arithmetic in wider types.
language(1)

local define = import "define"

local ranges = { uint8 = { 0, 255 }, int8 = { -128, 127 }, uint16 = { 0, 65535 }, int16 = { -32768, 32767 } }

-- Rounds float32 numbers to even, adds the zero point, and saturates.
local function quantised(x, zero, dtype)
  local limits = ranges[dtype]
  check(limits, "cannot quantise to %s", dtype)
  x = Round { x }
  return Clip { zero and x + zero:cast "float32" or x, limits[1] + 0.0, limits[2] + 0.0 }:cast(dtype)
end

-- A scale or zero point, shaped to broadcast over x: one for the tensor, for each slice along `axis`, or for each block.
local function spread(parameter, x, axis, block_size)
  if not parameter or parameter.count == 1 then return parameter and parameter:reshape {} end
  axis = x:axis(axis)
  if block_size and block_size > 0 then return Gather { parameter, define.iota(x:dim(axis)) / block_size, axis = axis } end
  require_equal(parameter.count, x:dim(axis), "%s scales do not fit axis %s of %s", parameter.count, axis, x.dims)
  return parameter:reshape { parameter.count }:along(axis, x.rank)
end

operator "QuantizeLinear" {
  doc = "Div, Round, Add, Clip and Cast.",
  inputs = "x scale zero?",
  attributes = { axis = 1, block_size = 0, output_dtype = 0, precision = 0 },
  expand = function(n)
    local dtype = n.output_dtype ~= 0 and define.dtype(n.output_dtype) or n.zero and n.zero.dtype or "uint8"
    local precision = n.precision ~= 0 and define.dtype(n.precision) or n.scale.is_float and n.scale.dtype or "float32"
    local scale, zero = spread(n.scale, n.x, n.axis, n.block_size), spread(n.zero, n.x, n.axis, n.block_size)
    return quantised((n.x:cast(precision) / scale:cast(precision)):cast "float32", zero, dtype)
  end,
}

local function centred(x, zero, dtype) return zero and x:cast(dtype) - zero:cast(dtype) or x:cast(dtype) end

operator "DequantizeLinear" {
  doc = "Cast, Sub and Mul.",
  inputs = "x scale zero?",
  attributes = { axis = 1, block_size = 0, output_dtype = 0 },
  expand = function(n)
    local scale, zero = spread(n.scale, n.x, n.axis, n.block_size), spread(n.zero, n.x, n.axis, n.block_size)
    local y = centred(n.x, zero, "float32") * scale:cast "float32"
    return y:cast(n.output_dtype ~= 0 and define.dtype(n.output_dtype) or scale.dtype)
  end,
}

operator "DynamicQuantizeLinear" {
  doc = "QuantizeLinear over the range of x, widened to take in 0.",
  inputs = "x",
  expand = function(n)
    local least, most = Min { ReduceMin { n.x, keepdims = 0 }, 0 }, Max { ReduceMax { n.x, keepdims = 0 }, 0 }
    local scale = Where { Equal { least, most }, 1, (most - least) / 255 }
    local zero = quantised(-least / scale, nil, "uint8")
    return QuantizeLinear { n.x, scale, zero }, scale, zero
  end,
}

-- A vector of parameters for a product's left operand has one for each row.
local function by_row(parameter)
  return parameter and parameter.rank == 1 and parameter.count ~= 1 and parameter:along(0, 2) or parameter
end

operator "MatMulInteger" {
  doc = "MatMul in int32.",
  inputs = "a b a_zero? b_zero?",
  expand = function(n) return MatMul { centred(n.a, by_row(n.a_zero), "int32"), centred(n.b, n.b_zero, "int32") } end,
}

local function requantised(n, sums, left_scale, right_scale)
  local factor = left_scale:cast "float32" * right_scale:cast "float32" / n.y_scale:cast "float32"
  return quantised(sums:cast "float32" * factor, n.y_zero, n.y_zero.dtype):reshape(sums.dims)
end

operator "QLinearMatMul" {
  doc = "MatMulInteger, scaled and quantised.",
  inputs = "a a_scale a_zero b b_scale b_zero y_scale y_zero",
  expand = function(n) return requantised(n, MatMulInteger { n.a, n.b, n.a_zero, n.b_zero }, by_row(n.a_scale), n.b_scale) end,
}

local conv_attributes = {
  auto_pad = "NOTSET",
  dilations = optional "ints",
  group = 1,
  kernel_shape = optional "ints",
  pads = optional "ints",
  strides = optional "ints",
}

-- float64 holds every sum exactly.
local function integer_conv(n)
  local conv = { centred(n.x, spread(n.x_zero, n.x, 1), "float64"), centred(n.w, spread(n.w_zero, n.w, 0), "float64") }
  for name in pairs(conv_attributes) do conv[name] = n[name] end
  return Conv(conv):cast "int32"
end

operator "ConvInteger" {
  doc = "Conv in float64, which is exact.",
  inputs = "x w x_zero? w_zero?",
  attributes = conv_attributes,
  expand = integer_conv,
}

operator "QLinearConv" {
  doc = "ConvInteger, scaled and quantised.",
  inputs = "x x_scale x_zero w w_scale w_zero y_scale y_zero bias?",
  attributes = conv_attributes,
  expand = function(n)
    local sums = integer_conv(n)
    return requantised(n, n.bias and sums + spread(n.bias, sums, 1) or sums, n.x_scale, spread(n.w_scale, sums, 1))
  end,
}
