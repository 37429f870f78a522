-- Convolutions and products of dequantised tensors become sums of integers and a scale.
local integer = import "integer"
local origin = import "origin"
local spatial = import "spatial"

local example, is_uniform_source, weights_of = integer.example, integer.is_uniform_source, integer.weights_of

local function bytes(dims) return example(input, dims, "int8", 0.1, 5) end

local function is_matrix_source(value) return value.rank == 2 and integer.source(value) end

rule "integer_conv" {
  doc = "A convolution of 8-bit tensors sums in integers.",
  match = Conv { where("x", is_uniform_source), where("w", integer.source), optional "b", as = "conv" },
  rewrite = function(m)
    local x, w, scale = integer.source(m.x), weights_of(m.w, 0)
    local y = integer.convolve(x.x, x.zero, w, "float32", { like = m.conv }) * (x.scale * scale)
    return spatial.channels_first(m.b and y + m.b or y)
  end,
  examples = function()
    local x, w = example(input, { 1, 4, 5, "n" }, "uint8", 0.02, 9), example(random, { 6, 2, 3, 1 }, "uint8", 0.01, 99)
    return Conv { x, w, random { 6 }, group = 2, pads = { 1, 0, 2, 1 } }
  end,
  misses = function() return Conv { bytes { 1, 2, 5 }, bytes { 1, 2, 3 } } end,
}

rule "integer_product" {
  doc = "A product of an 8-bit tensor and 8-bit weights sums in integers.",
  match = MatMul { where("x", is_uniform_source), where("w", is_matrix_source) },
  rewrite = function(m)
    local x, w, scale = integer.source(m.x), weights_of(m.w, 1)
    return integer.multiply(x.x, x.zero, w, "float32") * (x.scale * scale)
  end,
  examples = function() return MatMul { bytes { "n", 5 }, example(random, { 5, 3 }, "int8", 0.01, 0) } end,
  misses = function() return MatMul { input { 2, 5 }, example(random, { 5, 3 }, "int8", 0.01, 0) } end,
}

rule "integer_product_of_tensors" {
  doc = "A product of two computed 8-bit tensors sums in integers.",
  match = MatMul { where("a", is_uniform_source), where("b", is_uniform_source) },
  rewrite = function(m)
    local a, b = integer.source(m.a), integer.source(m.b)
    local sums = integer.multiply_tensors(a.x, a.zero, b.x, b.zero, "float32")
    return sums and sums * (a.scale * b.scale)
  end,
  examples = function() return MatMul { bytes { 2, "n", 5 }, example(input, { 5, 3 }, "uint8", 0.01, 99) } end,
  misses = function() return MatMul { bytes { 2, 5 }, input { 5, 3 } }, MatMul { bytes { 5 }, bytes { 5, 3 } } end,
}

-- A dequantised tensor of 16 bits, as DequantizeLinear spells it, perhaps reshaped or transposed: its integers, its
-- zero point, and its scale.
local function wide_source(value)
  if origin.is(value, Reshape) or origin.is(value, Transpose) then
    local inputs = value.producer.inputs
    local x, zero, scale = wide_source(inputs[1])
    return x and value.producer { x, inputs[2] }, zero, scale
  end
  local function less(operator, x)
    local inner, k = table.unpack(origin.is(x, operator) and x.producer.inputs or {})
    if inner and k.is_constant and k.count == 1 and k.rank <= inner.rank then return inner, k.number end
    return x
  end
  local centred, scale = less(Mul, value)
  local subtracted, zero = less(Sub, centred)
  local cast, added = less(Add, subtracted)
  local x = scale and origin.is(cast, Cast) and cast.producer.inputs[1]
  zero = math.tointeger((zero or 0) - (added or 0))
  local least = x and ({ int16 = -32768, uint16 = 0 })[x.dtype]
  if least and zero and zero >= least and zero < least + 65536 then return x, zero, scale end
end

-- 256 times the sums of the high bytes, and those of the low ones.
local function by_bytes(value, sums_of)
  local x, zero, scale = wide_source(value)
  if not x then decline "the input is not a dequantised tensor of 16 bits" end
  local high_type = x.dtype == "int16" and "int8" or "uint8"
  local highs = BitShift { x:cast "uint16", constant(8, "uint16"), direction = "RIGHT" }:cast(high_type)
  local upper = sums_of(highs, constant(zero // 256, high_type))
  return sums_of(x:cast "uint8", constant(zero % 256, "uint8")) + upper * 256, scale
end

local function shorts(dims, dtype, zero)
  return DequantizeLinear { input(dims, dtype, zero - 999, zero + 999), constant(0.001), constant(zero, dtype) }
end

rule "integer_layer_of_16_bits" {
  doc = "A convolution or product of a 16-bit tensor and 8-bit weights sums each of its two bytes in integers.",
  match = either(
    Conv { "x", where("w", integer.source), optional "b", as = "conv" },
    MatMul { "x", where("w", is_matrix_source) }
  ),
  rewrite = function(m)
    local w, w_scale
    local sums, scale = by_bytes(m.x, function(x, zero)
      if not w then w, w_scale = weights_of(m.w, m.conv and 0 or 1) end
      if not m.conv then return integer.multiply(x, zero, w, "float32") end
      return integer.convolve(x, zero, w, "float32", { like = m.conv })
    end)
    local y = sums * (w_scale * scale)
    return m.conv and spatial.channels_first(m.b and y + m.b or y) or y
  end,
  examples = function()
    local w = example(random, { 3, 2, 3 }, "int8", 0.01, 0)
    return Conv { shorts({ 1, 2, 7 }, "uint16", 31000), w, random { 3 }, pads = { 1, 1 } },
      MatMul { shorts({ 5, 3 }, "int16", -7):transpose { 1, 0 }, example(random, { 5, 4 }, "int8", 0.01, 0) }
  end,
  misses = function() return MatMul { shorts({ 3, 5 }, "int16", 0), random { 5, 4 } } end,
}

-- With more rows than this, a product waits for its arithmetic, and widening the weights would add to that.
local FEW_ROWS = 2

local function by_columns(x, columns)
  local codes = random({ 40, columns }, "int8", -99, 99)
  return MatMul { x, aotc.Dequantize { codes, random { columns }, constant(0, "int8") } }
end

rule "product_with_bytes" {
  doc = "A product of a row of floats waits for its weights, so 8-bit ones stay as they are, and it widens them.",
  inexact = true,
  match = MatMul { where("x", { dtype = "float32" }), where("w", is_matrix_source) },
  when = function(m) return m.x.rank >= 2 and m.x.count <= FEW_ROWS * m.x:dim(-1) end,
  rewrite = function(m) return integer.block_product(m.x, m.w) end,
  examples = function() return by_columns(input { 1, 40 }, 20) end,
  misses = function() return by_columns(input { 9, 40 }, 20), by_columns(input { 1, 40 }, 3) end,
}
