-- The quantisation operators. Those on 8 bits become aotc's integer operators; the rest are arithmetic in wider types.
language(1)

local define = import "define"
local integer = import "integer"
local spatial = import "spatial"
local views = import "views"
local window = import "window"

local ranges = { uint8 = { 0, 255 }, int8 = { -128, 127 }, uint16 = { 0, 65535 }, int16 = { -32768, 32767 } }

-- Rounds float32 numbers to even, adds the zero point, and saturates.
local function quantised(x, zero, dtype)
  local limits = ranges[dtype]
  check(limits, "cannot quantise to %s", dtype)
  if integer.is_byte(dtype) then return aotc.Quantize { x, constant(1.0), zero or constant(0, dtype) } end
  x = Round { x }
  return Clip { zero and x + zero:cast "float32" or x, limits[1] + 0.0, limits[2] + 0.0 }:cast(dtype)
end

-- A scale or zero point, shaped to broadcast over x: one for all, for each slice along `axis`, or for each block.
local function spread(parameter, x, axis, block_size)
  if not parameter or parameter.count == 1 then return parameter and parameter:reshape {} end
  axis = x:axis(axis)
  if (block_size or 0) > 0 then return Gather { parameter, define.iota(x:dim(axis)) / block_size, axis = axis } end
  require_equal(parameter.count, x:dim(axis), "%s scales do not fit axis %s of %s", parameter.count, axis, x.dims)
  return parameter:reshape { parameter.count }:along(axis, x.rank)
end

operator "QuantizeLinear" {
  doc = "A kernel of its own for 8 bits; else Div, Round, Add, Clip and Cast.",
  inputs = "x scale zero?",
  attributes = { axis = 1, block_size = 0, output_dtype = 0, precision = 0 },
  expand = function(n)
    local dtype = n.output_dtype ~= 0 and define.dtype(n.output_dtype) or n.zero and n.zero.dtype or "uint8"
    local precision = n.precision ~= 0 and define.dtype(n.precision) or n.scale.is_float and n.scale.dtype or "float32"
    local scale, zero = spread(n.scale, n.x, n.axis, n.block_size), spread(n.zero, n.x, n.axis, n.block_size)
    if integer.is_byte(dtype) and precision == "float32" then
      return aotc.Quantize { n.x:cast "float32", scale:cast "float32", zero or constant(0, dtype) }
    end
    return quantised((n.x:cast(precision) / scale:cast(precision)):cast "float32", zero, dtype)
  end,
}

local function centred(x, zero, dtype) return zero and x:cast(dtype) - zero:cast(dtype) or x:cast(dtype) end

local function is_matrix_of_blocks(n)
  return n.block_size > 0 and n.x.rank == 2 and n.x.is_constant and integer.is_byte(n.x.dtype)
    and n.x:dim(n.axis) % n.block_size == 0 and n.scale.count * n.block_size == n.x.count
end

-- Each block gets an axis of its own, which is the form that product_with_blocks looks for.
local function dequantised_blocks(n)
  local axis, dims = n.x:axis(n.axis), n.x.dims
  dims[axis + 1] = dims[axis + 1] // n.block_size
  local function split(value, size)
    return value:reshape(join(sublist(dims, 1, axis + 1), { size }, sublist(dims, axis + 2)))
  end
  local zero = n.zero and split(n.zero, 1) or constant(0, n.x.dtype)
  local y = aotc.Dequantize { split(n.x, n.block_size), split(n.scale, 1):cast "float32", zero }
  return y:reshape(n.x.dims):cast(n.output_dtype ~= 0 and define.dtype(n.output_dtype) or n.scale.dtype)
end

operator "DequantizeLinear" {
  doc = "A kernel of its own for 8 bits; else Cast, Sub and Mul.",
  inputs = "x scale zero?",
  attributes = { axis = 1, block_size = 0, output_dtype = 0 },
  expand = function(n)
    if is_matrix_of_blocks(n) then return dequantised_blocks(n) end
    local scale, zero = spread(n.scale, n.x, n.axis, n.block_size), spread(n.zero, n.x, n.axis, n.block_size)
    local may_decide_shape = n.x.is_constant and n.x.rank < 2 and n.x.count <= 20
    local y = integer.is_byte(n.x.dtype) and not may_decide_shape
        and aotc.Dequantize { n.x, scale:cast "float32", zero or constant(0, n.x.dtype) }
      or centred(n.x, zero, "float32") * scale:cast "float32"
    return y:cast(n.output_dtype ~= 0 and define.dtype(n.output_dtype) or scale.dtype)
  end,
}

operator "DynamicQuantizeLinear" {
  doc = "QuantizeLinear over the range of x, widened to take in 0.",
  inputs = "x",
  expand = function(n)
    local scale, zero = aotc.ByteRange { n.x:cast "float32", outputs = 2 }
    return QuantizeLinear { n.x, scale, zero }, scale, zero
  end,
}

-- A vector of parameters for a product's left operand has one for each row.
local function by_row(parameter)
  return parameter and parameter.rank == 1 and parameter.count ~= 1 and parameter:along(0, 2) or parameter
end

-- The one zero point of an operand of aotc.IntegerConv, or nil if it has several or would fold away.
local function only_zero(x, zero)
  if x.is_constant or not integer.is_byte(x.dtype) or (zero and zero.count ~= 1) then return nil end
  return zero or constant(0, x.dtype)
end

operator "MatMulInteger" {
  doc = "An integer kernel; but MatMul in int32 for vectors, or for zero points that vary.",
  inputs = "a b a_zero? b_zero?",
  expand = function(n)
    local zero = only_zero(n.a, n.a_zero)
    local w = zero and n.b.rank == 2 and integer.centred(n.b, n.b_zero, 1)
    if w then return integer.multiply(n.a, zero, w, "int32") end
    local b_zero = zero and only_zero(n.b, n.b_zero)
    return b_zero and integer.multiply_tensors(n.a, zero, n.b, b_zero, "int32")
      or MatMul { centred(n.a, by_row(n.a_zero), "int32"), centred(n.b, n.b_zero, "int32") }
  end,
}

local function requantised(n, sums, left_scale, right_scale)
  local factor = left_scale:cast "float32" * right_scale:cast "float32" / n.y_scale:cast "float32"
  return quantised(sums:cast "float32" * factor, n.y_zero, n.y_zero.dtype):reshape(sums.dims)
end

operator "QLinearMatMul" {
  doc = "MatMulInteger, scaled and quantised.",
  inputs = "a a_scale a_zero b b_scale b_zero y_scale y_zero",
  expand = function(n)
    return requantised(n, MatMulInteger { n.a, n.b, n.a_zero, n.b_zero }, by_row(n.a_scale), n.b_scale)
  end,
}

-- Where the integer kernel does not apply, float64 holds every sum exactly.
local function integer_conv(n, bias)
  local conv, zero, w_zero = window.conv_attributes(n), only_zero(n.x, n.x_zero), spread(n.w_zero, n.w, 0)
  local fits = zero and n.x.rank > 2 and n.w.rank == n.x.rank and (not bias or bias.is_constant)
  local w = fits and integer.centred(n.w, w_zero, 0)
  if w then
    conv[4] = bias
    return spatial.channels_first(integer.convolve(n.x, zero, w, "int32", conv))
  end
  conv[1], conv[2] = centred(n.x, spread(n.x_zero, n.x, 1), "float64"), centred(n.w, w_zero, "float64")
  local sums = Conv(conv):cast "int32"
  return bias and sums + spread(bias, sums, 1) or sums
end

operator "ConvInteger" {
  doc = "The integer kernel for constant weights; else Conv in float64, which is exact.",
  inputs = "x w x_zero? w_zero?",
  attributes = window.with_conv_attributes {},
  expand = function(n) return integer_conv(n) end,
}

operator "QLinearConv" {
  doc = "ConvInteger, scaled and quantised.",
  inputs = "x x_scale x_zero w w_scale w_zero y_scale y_zero bias?",
  attributes = window.with_conv_attributes {},
  expand = function(n)
    local sums = integer_conv(n, n.bias)
    return requantised(n, sums, n.x_scale, spread(n.w_scale, sums, 1))
  end,
}

-- Pack and Unpack keep each group of `digits` codes as one number in base `radix`, in `width` bits of a bit stream.
local function packing(n)
  check((n.bits == nil) == (n.radix ~= nil and n.group_size ~= nil), "needs either bits, or radix and group_size")
  local radix, digits = n.radix or 1 << n.bits, n.bits and 1 or n.group_size
  check(radix >= 2 and radix <= 256, "the radix cannot be %s", radix)
  check(digits >= 1 and radix ^ digits < 2 ^ 63, "group_size cannot be %s", digits)
  local width = 1
  while (product(repeated(radix, digits)) - 1) >> width > 0 do width = width + 1 end
  return radix, digits, width
end

local function powers(radix, count)
  return constant(map(range(count), function(i) return product(repeated(radix, i)) end), "int64")
end

-- Reads each run of `count` digits on the last axis as a number, least significant first. Zeros fill the last run.
local function from_digits(x, radix, count)
  local runs = define.pad(x, -1, 0, -x:dim(-1) % count)
  runs = runs:reshape(join(sublist(x.dims, 1, -2), { (x:dim(-1) + count - 1) // count, count }))
  return ReduceSum { runs * powers(radix, count), { -1 }, keepdims = 0 }
end

local function to_digits(x, radix, count)
  local digits = Mod { Unsqueeze { x, { -1 } } / powers(radix, count), radix }
  return digits:reshape(views.resized(x, x.rank - 1, x:dim(-1) * count))
end

local word_bits = { uint8 = 8, uint32 = 32 }

operator "Pack" {
  doc = "Regroups digits as bits, and bits as words.",
  inputs = "x",
  attributes = {
    axis = -1,
    bits = optional "int",
    group_size = optional "int",
    output_type = 2,
    radix = optional "int",
  },
  expand = function(n)
    local dtype, axis, last = define.dtype(n.output_type), n.x:axis(n.axis), n.x.rank - 1
    local radix, digits, width = packing(n)
    check(word_bits[dtype], "cannot pack into %s", dtype)
    local bits = to_digits(from_digits(define.move_axis(n.x, axis, last):cast "int64", radix, digits), 2, width)
    return define.move_axis(from_digits(bits, 2, word_bits[dtype]):cast(dtype), last, axis)
  end,
}

operator "Unpack" {
  doc = "Regroups words as bits, and bits as digits.",
  inputs = "x count",
  attributes = { axis = -1, bits = optional "int", group_size = optional "int", radix = optional "int" },
  expand = function(n)
    local count, axis, last = define.number(n.count, "count"), n.x:axis(n.axis), n.x.rank - 1
    local radix, digits, width = packing(n)
    check(word_bits[n.x.dtype], "cannot unpack %s", n.x.dtype)
    local bits = to_digits(define.move_axis(n.x, axis, last):cast "int64", 2, word_bits[n.x.dtype])
    require_at_least(bits:dim(-1), (count + digits - 1) // digits * width, "%s cannot hold %s codes", n.x.dims, count)
    local codes = to_digits(from_digits(bits, 2, width), radix, digits):slice(-1, 0, count)
    return define.move_axis(codes:cast "uint8", last, axis)
  end,
}
