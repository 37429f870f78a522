-- Convolutions, products and averages of dequantised tensors become sums of integers and a scale. Where the result is
-- quantised again, the scale, the bias and the limits then become fixed-point numbers.
local integer = import "integer"
local origin = import "origin"
local spatial = import "spatial"

local MOST_DEPTH = (1 << 31) // (255 * 255) -- Deeper sums could overflow.

local example = integer.example

local function bytes(dims) return example(input, dims, "int8", 0.1, 5) end

local function is_matrix_source(value) return value.rank == 2 and integer.source(value) end

local function is_uniform_source(value) return (integer.source(value) or {}).is_uniform end

-- The centred weights, and a scale for all of them or for each channel of the result.
local function weights_of(value, axis)
  if value.count > MOST_DEPTH * value:dim(axis) then decline "the sums could overflow" end
  local w = integer.source(value)
  local centred = integer.varies_only_along(w.scale, axis, value.rank) and integer.centred(w.x, w.zero, axis)
  if not centred then decline "the weights are not constant, or not quantised for each channel of the result" end
  return centred, w.scale:reshape(w.scale.count == 1 and {} or { w.scale.count })
end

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

-- The mean of each window of channels-last integers.
local function mean(x, source, window, node)
  local channels = x:dim(-1)
  if not is_fixed(channels) or not all(window, is_fixed) or x.count == 0 then decline "the sizes are not fixed" end
  if channels * product(window) > 1 << 18 then decline "the window is too large" end
  node[1], node[2], node[3] = x, constant(1, "int16", join(window, { 1, channels })), source.zero
  node.group, node.to = channels, dtype_number "float32"
  return aotc.IntegerConv(node) * (source.scale / product(window))
end

rule "integer_average_pool" {
  doc = "An average of 8-bit elements that always counts the same number is a sum of integers.",
  match = AveragePool { where("x", is_uniform_source), as = "pool" },
  when = function(m)
    local is_unpadded = all(m.pool.pads, function(pad) return pad == 0 end)
    return m.pool.ceil_mode == 0 and (m.pool.count_include_pad == 1 or is_unpadded)
  end,
  rewrite = function(m)
    local x = integer.source(m.x)
    return spatial.channels_first(mean(spatial.channels_last(x.x), x, m.pool.kernel_shape, { like = m.pool }))
  end,
  examples = function()
    return AveragePool { bytes { 1, 3, 6 }, kernel_shape = { 3 }, pads = { 1, 0 }, count_include_pad = 1 }
  end,
  misses = function() return AveragePool { bytes { 1, 3, 6 }, kernel_shape = { 3 }, pads = { 1, 0 } } end,
}

local function is_quantised_next(value)
  local reader = value.uses == 1 and not value.is_output and value.readers[1]
  return reader and (reader:is(aotc.Quantize) or reader:is(Reshape) and is_quantised_next(reader.output))
end

rule "integer_mean" {
  doc = "A mean of 8-bit elements that is quantised again is a sum of integers.",
  match = ReduceMean { where("x", is_uniform_source), const "axes", as = "mean" },
  when = function(m) return is_quantised_next(m.mean.output) and m.x.rank < 9 end,
  rewrite = function(m)
    local x, axes = integer.source(m.x), m.axes.values
    local kept = filter(range(m.x.rank), function(axis) return not find(axes, axis) end)
    local first = kept[1] == 0 and { table.remove(kept, 1) } or {}
    local function dims(list) return map(list, function(axis) return m.x:dim(axis) end) end
    local moved = x.x:transpose(join(first, axes, kept))
    moved = moved:reshape(join({ product(dims(first)) }, dims(axes), { product(dims(kept)) }))
    return mean(moved, x, dims(axes), {}):reshape(m.mean.output.dims)
  end,
  examples = function() return integer.quantised(ReduceMean { bytes { 2, 3, 3, 5 }, { 2, 3 } }, "int8", 0.0371, 0) end,
  misses = function() return ReduceMean { example(input, { 2, 3 }, "int8", 0.1, 5), { 1 } } end,
}

local function example_sums(dtype)
  local x, w = input({ 4, 5 }, "int8", -99, 99), random({ 5, 3 }, "int16", -99, 99)
  return integer.multiply(x, constant(3, "int8"), w, dtype)
end

rule "integer_sums_as_floats" {
  doc = "An integer convolution converts its own sums to floats.",
  phase = "simplify arrange",
  match = Cast { aotc.IntegerConv { "x", "w", "zero", optional "bias", as = "conv" }, to = dtype_number "float32" },
  rewrite = function(m) return m.conv { m.x, m.w, m.zero, m.bias, to = dtype_number "float32" } end,
  examples = function() return example_sums("int32"):cast "float32" end,
  misses = function() return example_sums("int32"):cast "int64" end,
}

-- Follows a value back through products and sums with a constant for each channel, to integer sums that nothing
-- else reads. Returns their node, and the factors and the terms that take them to the value.
local function affine_source(value)
  local channels = value:dim(-1)
  local factors, terms = repeated(1.0, channels), repeated(0.0, channels)
  while value.uses == 1 and (origin.is(value, Mul) or origin.is(value, Add)) do
    local node, inner, k = value.producer, table.unpack(value.producer.inputs)
    if inner.is_constant then inner, k = k, inner end
    local fits = k.is_constant and same(inner.dims, value.dims)
      and integer.varies_only_along(k, value.rank - 1, value.rank)
    if not fits then decline "an operand is not a constant for each channel" end
    local numbers, scales = k.values, node:is(Mul)
    for i = 1, channels do
      local term = factors[i] * (numbers[i] or numbers[1])
      if scales then factors[i] = term else terms[i] = terms[i] + term end
    end
    value = inner
  end
  if value.uses > 1 or not origin.is(value, aotc.IntegerConv) then decline "no integer convolution leads only here" end
  return value.producer, factors, terms
end

local function follows_sums(value)
  for _ = 1, 8 do
    if origin.is(value, aotc.IntegerConv) then return true end
    if not origin.is(value, Elementwise) then return false end
    value = filter(value.producer.inputs, function(input) return input and not input.is_constant end)[1]
    if not value then return false end
  end
end

-- The shift that gives the largest ratio a multiplier just under 2^31.
local function shift_for(ratios)
  local shift = 54
  for _, ratio in ipairs(ratios) do
    if ratio ~= ratio or math.abs(ratio) >= 64 then decline "a step of the sums is many steps of the result" end
    while math.abs(ratio) * 2.0 ^ shift > 2 ^ 31 - 1 do shift = shift - 1 end
  end
  return shift
end

rule "requantise_in_epilogue" {
  doc = "An integer convolution scales, shifts, limits and rounds its own sums, in fixed point.",
  phase = "arrange",
  match = aotc.Quantize { where("_", follows_sums), const "scale", const "zero", as = "quantize" },
  rewrite = function(m)
    local quantize = integer.parts(m.quantize)
    if not quantize.is_simple then decline "the result has several scales" end
    local value, least, most = integer.unclamped(quantize)
    local conv, factors, terms = affine_source(value)
    local x, w, zero, old_bias = table.unpack(conv.inputs)
    local ratios = map(factors, function(factor) return factor / m.scale.number end)
    local shift, olds = shift_for(ratios), old_bias and old_bias.values or {}
    local room = 2.0 ^ (31 - math.max(33 - shift, 0)) - 255 * 255 * (w.count // w:dim(-1))
    local bias = map(terms, function(term, i)
      local exact = (olds[i] or 0) + (term == 0 and 0 or term / factors[i])
      if exact ~= exact or math.abs(exact) >= room then decline "the sums could overflow" end
      if math.abs((integer.round(exact) - exact) * ratios[i]) > 0.25 then decline "the bias lies between two sums" end
      return integer.round(exact)
    end)
    local multipliers = map(ratios, function(ratio) return integer.round(ratio * 2.0 ^ shift) end)
    return conv {
      x, w, zero, constant(bias, "int32"), constant(multipliers, "int32"),
      to = dtype_number(m.zero.dtype), shift = shift, zero = m.zero.number, low = least, high = most,
    }
  end,
  examples = function()
    local sums = example_sums "float32" + constant({ 70, -9, 0 }, "float32")
    return integer.quantised(Relu { sums * random({ 3 }, -0.001, 0.001) }, "uint8", 0.1, 7)
  end,
  misses = function() return integer.quantised(example_sums "float32" * random { 4, 1 }, "uint8", 0.1, 7) end,
}
