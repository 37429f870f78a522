-- TensorFlow Lite's LSTM over a whole sequence, in the variants that aotc.Recurrent has. The frontend scans the others,
-- a step of cells.lua at a time.
language(1)

local define = import "define"
local tflite = import "tflite"

-- The listed gates' tensors, one after another. A coupled input gate is 1 - sigmoid(f), which is sigmoid(-f).
local function stacked(n, prefix, gates)
  local function part(gate) return n[prefix .. gate] or fail("%s%s is missing", prefix, gate) end
  local parts = map(gates, function(gate) return gate == "i" and not n.w_i and Neg { part "f" } or part(gate) end)
  parts.axis = 0
  return Concat(parts)
end

local function turned(weights)
  define.check_rank(weights, "weights", 2)
  return weights:transpose { 1, 0 }
end

tflite.operator "SEQUENCE_LSTM" {
  doc = "One direction in float32, with coupled gates, peepholes, projection and clipping, as aotc.Recurrent.",
  inputs = "x w_i? w_f w_c w_o r_i? r_f r_c r_o peephole_i? peephole_f? peephole_o? bias_i? bias_f bias_c bias_o "
    .. "projection? projection_bias? h c",
  attributes = { activation = 0, cell_clip = 0.0, is_diagonal = 0, projection_clip = 0.0, reverse = 0, time_major = 0 },
  hybrid = true,
  expand = function(n)
    define.check_rank(n.x, "input", 3)
    local function time_first(value) return n.time_major ~= 0 and value or value:transpose { 1, 0, 2 } end
    local gates = { "i", "o", "f", "c" }
    local x = time_first(MatMul { n.x, turned(stacked(n, "w_", gates)) } + stacked(n, "bias_", gates))
    local y, h, c = aotc.Recurrent {
      x, turned(stacked(n, "r_", gates)), n.h, n.c, false,
      n.peephole_o and stacked(n, "peephole_", { "i", "o", "f" }) or false, false,
      n.projection and turned(n.projection) or false, n.projection and n.projection_bias or false,
      cell = "lstm", cell_clip = n.cell_clip, projection_clip = n.projection_clip, reverse = n.reverse, outputs = 3,
    }
    return time_first(y), h, c
  end,
}
