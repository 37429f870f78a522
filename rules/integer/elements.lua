-- Elementwise operators and Softmax between a dequantisation and a quantisation.
local integer = import "integer"
local origin = import "origin"

local example, quantised = integer.example, integer.quantised

local function quantize(operand) return aotc.Quantize { operand, const "scale", const "zero", as = "quantize" } end

local function is_simple(m) return integer.parts(m.quantize).is_simple end

-- The one dequantised tensor of which a value is an elementwise function, with no other operands but constant scalars.
local function only_source(root)
  local MOST_STEPS, pending, found = 32, { root }, nil
  for _, value in ipairs(pending) do
    local source = integer.source(value)
    if source and source.is_simple and source.x == (found or source.x) then
      found = source.x
    elseif origin.is(value, Elementwise) and #pending < MOST_STEPS then
      for _, input in ipairs(value.producer.inputs) do pending[#pending + 1] = input or nil end
    elseif not (value.is_constant and value.count == 1) then
      return nil
    end
  end
  return found
end

-- That function, of other bytes.
local function applied(value, bytes)
  if not value or value.is_constant then return value and value:reshape {} end
  local source = integer.source(value)
  if source then return integer.as_floats(bytes, source.scale, source.zero) end
  return value.producer(map(value.producer.inputs, function(input) return applied(input, bytes) end))
end

rule "function_as_table" {
  doc = "Any elementwise function from one 8-bit tensor to another is a table of 256 entries, or nothing at all.",
  phase = "simplify arrange",
  match = quantize(where("y", only_source)),
  when = is_simple,
  rewrite = function(m)
    local x = only_source(m.y)
    local bytes = constant(range(256), "int32"):cast(x.dtype)
    local entries = aotc.Quantize { applied(m.y, bytes), m.scale, m.zero }
    local changes_nothing = entries.dtype == x.dtype and same(entries.values, bytes.values)
    return (changes_nothing and x or aotc.Lookup { x, entries }):reshape(m.y.dims)
  end,
  examples = {
    function()
      local x = example(input, { 5, 9 }, "int8", 0.05, -7)
      return quantised(x * Sigmoid { x * 1.7 }, "uint8", 0.03, 11)
    end,
    function() return quantised(example(input, { 9 }, "int8", 0.05, -7), "int8", 0.05, -7) end,
  },
  misses = function() return quantised(example(input, { 9 }, "int8", 0.05, -7) * random { 9 }, "int8", 0.05, 0) end,
}

-- Returns the multipliers of a, b and a * b, in steps of the result.
local forms = {
  Add = function(a, b) return a, b, 0 end,
  Sub = function(a, b) return a, -b, 0 end,
  Mul = function(a, b, scale) return 0, 0, a * b * scale end,
}

local function is_arithmetic(value)
  local node = value.producer
  return node and forms[node.op] and value.uses == 1 and all(node.inputs, integer.is_simple_source)
end

rule "integer_arithmetic" {
  doc = "A sum, difference or product of two 8-bit tensors runs in fixed point.",
  match = quantize "_",
  when = is_simple,
  rewrite = function(m)
    local value, least, most = integer.unclamped(integer.parts(m.quantize))
    if not is_arithmetic(value) then decline "it follows no arithmetic on two 8-bit tensors" end
    local a, b = table.unpack(map(value.producer.inputs, integer.source))
    local scale = m.scale.number
    local of_a, of_b, of_both = forms[value.producer.op](a.scale.number / scale, b.scale.number / scale, scale)
    local largest = 255 * (math.abs(of_a) + math.abs(of_b) + 255 * of_both) + 257
    if largest > 2 ^ 14 then decline "the result's steps are too fine" end
    local shift = 30 - math.floor(math.log(largest, 2))
    local function fixed(k) return integer.round(k * 2.0 ^ shift) end
    local ka, kb, kab = fixed(of_a), fixed(of_b), fixed(of_both)
    local za, zb = a.zero.number, b.zero.number
    local start = (m.zero.number << shift) + (1 << shift - 1) - ka * za - kb * zb + kab * za * zb
    return aotc.IntegerArithmetic {
      a.x, b.x, terms = { start, ka - kab * zb, kb - kab * za, kab },
      to = dtype_number(m.zero.dtype), shift = shift, low = least, high = most,
    }
  end,
  examples = function()
    local a, b = example(input, { 2, 5 }, "int8", 0.0513, -7), example(input, { 5 }, "uint8", 0.0217, 99)
    return quantised(Relu { a + b }, "int8", 0.0731, -20), quantised(a - b, "uint8", 0.0731, 128),
      quantised(a * b, "int8", 0.191, 3)
  end,
  misses = function() return quantised(example(input, { 5 }, "int8", 0.05, -7) + input { 5 }, "int8", 0.05, 0) end,
}

local function looked_up(value) return origin.is(value, aotc.Lookup) and value.producer.inputs[1] or nil end

local function swish(x, gated)
  local gate = aotc.Lookup { x, random({ 256 }, "int8", -128, 127) }
  return aotc.IntegerArithmetic {
    gated, gate, terms = { 900, 0, 0, 9 }, to = dtype_number "int8", shift = 10, low = -128, high = 127,
  }
end

rule "tables_as_one" {
  doc = "A table, and a table or arithmetic after it that needs no other tensor, are one table, as in a Swish.",
  phase = "simplify arrange",
  match = any_of(aotc.Lookup, aotc.IntegerArithmetic) { some(named("before", aotc.Lookup { "x", "_" })), as = "node" },
  rewrite = function(m)
    local bytes = constant(range(256), "int32"):cast(m.x.dtype)
    local function on_bytes(value, position)
      if value == m.x then return bytes end
      if looked_up(value) == m.x then return aotc.Lookup { bytes, value.producer.inputs[2] } end
      if m.node:is(aotc.Lookup) and position == 2 then return value end
      return value.is_constant and value.count == 1 and value:reshape {} or decline "it depends on another tensor"
    end
    return aotc.Lookup { m.x, m.node(map(m.node.inputs, on_bytes)) }:reshape(m.node.output.dims)
  end,
  examples = function()
    local x = input({ 5, 9 }, "int8", -128, 127)
    return aotc.Lookup { swish(x, x), random({ 256 }, "uint8", 0, 255) }
  end,
  misses = function() return swish(input({ 9 }, "int8"), input({ 9 }, "int8")) end,
}

local by_element = any_of(aotc.Quantize, aotc.Dequantize, aotc.Lookup, aotc.IntegerArithmetic)

-- Attention's scores do. Such a model needs floats in any case, and their softmax has vector kernels.
local function follows_float_product(value)
  for _ = 1, 12 do
    if not (origin.is(value, by_element) or origin.is(value, Elementwise) or origin.is(value, View)) then break end
    value = value.producer.inputs[1]
  end
  return origin.is(value, MatMul)
end

local function probabilities(x, axis)
  local scores = aotc.Dequantize { x, constant(0.02), constant(9, "int8") }
  return quantised(Softmax { scores, axis = axis }, "int8", 1 / 256, -128)
end

rule "integer_softmax" {
  doc = "A Softmax from one 8-bit tensor to another looks its exponentials up.",
  match = quantize(Softmax { where("x", integer.is_simple_source), axis = any "axis" }),
  when = function(m)
    return is_simple(m) and m.axis == m.x.rank - 1 and m.scale.number >= 1 / 1024 and high(m.x:dim(-1)) <= 4096
      and not follows_float_product(m.x)
  end,
  rewrite = function(m)
    local x = integer.source(m.x)
    local exponentials = Round { Exp { constant(range(256), "float64") * -x.scale.number } * 2.0 ^ 20 }:cast "int32"
    return aotc.IntegerSoftmax {
      x.x, exponentials,
      one = integer.round(65536 / m.scale.number), zero = m.zero.number, to = dtype_number(m.zero.dtype),
    }
  end,
  examples = function() return probabilities(input({ 3, 7 }, "int8", -128, 127), 1) end,
  misses = function()
    local scores = quantised(MatMul { input { 3, 4 }, input { 4, 7 } }, "int8", 0.02, 9)
    return probabilities(input({ 3, 7 }, "int8"), 0), probabilities(scores, 1)
  end,
}
