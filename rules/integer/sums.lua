-- What follows integer sums moves into their operator. Where the result is quantised again, the scale, the bias and the
-- limits become fixed-point numbers.
local integer = import "integer"
local origin = import "origin"

local SUMS = any_of(aotc.IntegerConv, aotc.IntegerMatMul)

local function example_sums(dtype)
  local x, w = input({ 4, 5 }, "int8", -99, 99), random({ 5, 3 }, "int16", -99, 99)
  return integer.multiply(x, constant(3, "int8"), w, dtype)
end

rule "integer_sums_as_floats" {
  doc = "An integer convolution converts its own sums to floats.",
  phase = "simplify arrange",
  match = Cast { SUMS { "x", "w", "zero", optional "last", as = "sums" }, to = dtype_number "float32" },
  rewrite = function(m) return m.sums { m.x, m.w, m.zero, m.last, to = dtype_number "float32" } end,
  examples = function() return example_sums("int32"):cast "float32" end,
  misses = function() return example_sums("int32"):cast "int64" end,
}

-- Follows a value back through products and sums with a constant for each of so many channels, to integer sums that
-- nothing else reads. Returns the factors and the terms that take them to the value.
local function affine_of(value, channels)
  local factors, terms = repeated(1.0, channels), repeated(0.0, channels)
  while value.uses == 1 and (origin.is(value, Mul) or origin.is(value, Add)) do
    local node, inner, k = value.producer, table.unpack(value.producer.inputs)
    if inner.is_constant then inner, k = k, inner end
    local fits = k.is_constant and k.count <= channels and same(inner.dims, value.dims)
      and integer.varies_only_along(k, value.rank - 1, value.rank)
    if not fits then decline "an operand is not a constant for each channel" end
    local numbers, scales = k.values, node:is(Mul)
    for i = 1, channels do
      local term = factors[i] * (numbers[i] or numbers[1])
      if scales then factors[i] = term else terms[i] = terms[i] + term end
    end
    value = inner
  end
  if value.uses > 1 or not origin.is(value, SUMS) then decline "no integer sums lead only here" end
  return factors, terms
end

-- The node whose sums a value is an elementwise function of, or nil.
local function sums_behind(value)
  for _ = 1, 8 do
    if origin.is(value, SUMS) then return value.producer end
    if not origin.is(value, Elementwise) then return nil end
    value = filter(value.producer.inputs, function(input) return input and not input.is_constant end)[1]
    if not value then return nil end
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

local function product_of_tensors()
  local a, b = input({ 4, 5 }, "int8", -99, 99), input({ 5, "n" }, "uint8", 0, 255)
  return integer.multiply_tensors(a, constant(3, "int8"), b, constant(120, "uint8"), "float32")
end

-- A product of two tensors has one multiplier, and no bias.
rule "requantise_in_epilogue" {
  doc = "An integer convolution or product scales, shifts, limits and rounds its own sums, in fixed point.",
  phase = "arrange",
  match = aotc.Quantize { where("y", sums_behind), const "scale", const "zero", as = "quantize" },
  rewrite = function(m)
    local quantize, sums = integer.parts(m.quantize), sums_behind(m.y)
    if not quantize.is_simple then decline "the result has several scales" end
    local value, least, most = integer.unclamped(quantize)
    local node, is_conv = sums.inputs, sums:is(aotc.IntegerConv)
    local factors, terms = affine_of(value, is_conv and value:dim(-1) or 1)
    if not is_conv and terms[1] ~= 0 then decline "a product of two tensors takes no bias" end
    local ratios = map(factors, function(factor) return factor / m.scale.number end)
    local shift, olds = shift_for(ratios), is_conv and node[4] and node[4].values or {}
    local depth = is_conv and node[2].count // node[2]:dim(-1) or high(node[1]:dim(-1))
    local room = 2.0 ^ (31 - math.max(33 - shift, 0)) - 255 * 255 * depth
    local bias = map(terms, function(term, i)
      local exact = (olds[i] or 0) + (term == 0 and 0 or term / factors[i])
      if exact ~= exact or math.abs(exact) >= room then decline "the sums could overflow" end
      if math.abs((integer.round(exact) - exact) * ratios[i]) > 0.25 then decline "the bias lies between two sums" end
      return integer.round(exact)
    end)
    local multipliers = map(ratios, function(ratio) return integer.round(ratio * 2.0 ^ shift) end)
    return sums {
      node[1], node[2], node[3], is_conv and constant(bias, "int32") or node[4], constant(multipliers, "int32"),
      to = dtype_number(m.zero.dtype), shift = shift, zero = m.zero.number, low = least, high = most,
    }
  end,
  examples = {
    function()
      local sums = example_sums "float32" + constant({ 70, -9, 0 }, "float32")
      return integer.quantised(Relu { sums * random({ 3 }, -0.001, 0.001) }, "uint8", 0.1, 7)
    end,
    function() return integer.quantised(Relu { product_of_tensors() * 0.00071 }, "uint8", 0.1, 7) end,
  },
  misses = {
    function() return integer.quantised(example_sums "float32" * random { 4, 1 }, "uint8", 0.1, 7) end,
    function() return integer.quantised(product_of_tensors() * 0.00071 + 0.5, "uint8", 0.1, 7) end,
  },
}
