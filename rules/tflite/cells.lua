-- TensorFlow Lite's recurrent cells. Each makes one step, and gives its new states after its output. The frontend scans
-- them over sequences.
language(1)

local define = import "define"
local fixed = import "fixed"
local tflite = import "tflite"

local plus = tflite.plus

local function times(x, weights)
  define.check_rank(weights, "weights", 2)
  return MatMul { x, weights:transpose { 1, 0 } }
end

tflite.operator "RNN" {
  doc = "One step of a simple recurrent layer.",
  inputs = "x w r bias h",
  fuses = true,
  hybrid = true,
  expand = function(n)
    local h = times(n.x, n.w) + n.bias + times(n.h, n.r)
    return h, h
  end,
}

local function clipped(x, limit) return limit > 0 and Clip { x, -limit, limit } or x end

-- Each gate's sum of products, from one product for x and one for h.
local function gate_sums(n, gates)
  local function stacked(prefix)
    local parts = map(gates, function(gate) return n[prefix .. gate] or fail("%s%s is missing", prefix, gate) end)
    parts.axis = 0
    return Concat(parts)
  end
  local sums, size = times(n.x, stacked "w_"), n.c:dim(-1)
  if not n.norm_f then
    -- LiteRT's integer kernel holds this much in 16 bits, of which 12 are a fraction, before it adds the rest.
    sums = clipped(sums + stacked "bias_", n.result_types[1] == "int8" and 8.0 or 0)
  end
  sums = sums + (n.is_diagonal ~= 0 and Tile { n.h, { 1, #gates } } * stacked "r_" or times(n.h, stacked "r_"))
  local by_gate = {}
  for i, gate in ipairs(gates) do by_gate[gate] = sums:slice(-1, (i - 1) * size, i * size) end
  return by_gate
end

tflite.operator "LSTM" {
  doc = "One step, with coupled gates, peepholes, layer normalisation, projection and clipping.",
  inputs = "x w_i? w_f w_c w_o r_i? r_f r_c r_o peephole_i? peephole_f? peephole_o? bias_i? bias_f bias_c bias_o "
    .. "projection? projection_bias? h c norm_i? norm_f? norm_c? norm_o?",
  attributes = { activation = 0, cell_clip = 0.0, is_diagonal = 0, kernel_type = 0, projection_clip = 0.0 },
  hybrid = true,
  integers = fixed.lstm,
  expand = function(n)
    local sums = gate_sums(n, n.w_i and { "i", "f", "c", "o" } or { "f", "c", "o" })
    local function gate(name, memory)
      local peephole, norm = memory and n["peephole_" .. name], n["norm_" .. name]
      local sum = plus(sums[name], peephole and peephole * memory)
      return norm and LayerNormalization { sum, norm, n["bias_" .. name], epsilon = 1e-8 } or sum
    end
    local forget = Sigmoid { gate("f", n.c) }
    local input = n.w_i and Sigmoid { gate("i", n.c) } or 1 - forget
    local c = clipped(forget * n.c + input * tflite.activate(gate "c", n.activation), n.cell_clip)
    local h = Sigmoid { gate("o", c) } * tflite.activate(c, n.activation)
    if n.projection then h = clipped(plus(times(h, n.projection), n.projection_bias), n.projection_clip) end
    return h, h, c
  end,
}

-- The two halves of an SVDF's step: each filter's memory moves on by one, and the filters' terms are summed by unit.
local function svdf_parts(n)
  define.check_rank(n.time, "weights_time", 2)
  local batch, filters, length = n.x:dim(0), table.unpack(n.time.dims)
  local function advanced(newest)
    local older = n.memory:reshape({ batch, filters, length }):slice(2, 1, length)
    return Concat { older, Unsqueeze { newest, { 2 } }, axis = 2 }
  end
  local function by_unit(terms)
    local units = define.quotient(filters, n.rank, "the filters")
    return ReduceSum { terms:reshape { batch, units, n.rank * length }, { 2 }, keepdims = 0 }
  end
  return advanced, by_unit
end

tflite.operator "SVDF" {
  doc = "One step of a low-rank filter over time.",
  inputs = "x w time bias? memory",
  attributes = { activation = 0, rank = 0 },
  hybrid = true,
  integers = function(n, q, result) return fixed.svdf(n, q, result, svdf_parts(n)) end,
  expand = function(n)
    local advanced, by_unit = svdf_parts(n)
    local memory = advanced(times(n.x, n.w))
    return tflite.activate(plus(by_unit(memory * n.time), n.bias), n.activation), memory:reshape(n.memory.dims)
  end,
}
