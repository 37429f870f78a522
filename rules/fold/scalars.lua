-- Chains of arithmetic with constants, and of bounds.
local layers = import "layers"
local spelled = import "spelled"

local function float(name) return where(scalar(name), { is_float = true }) end

rule "subtraction_as_addition" {
  doc = "Subtracting a constant is adding its negation, so that other rules see one form.",
  phase = "arrange",
  match = Sub { "x", where(const "k", { is_float = true }) },
  rewrite = function(m) return m.x + -m.k end,
  examples = function() return input { 2, 3 } - random { 3 } end,
  misses = function() return random { 3 } - input { 2, 3 } end,
}

local function is_normal(k) return math.abs(k.number) > 1e-30 and math.abs(k.number) < 1e30 end

rule "division_as_product" {
  doc = "Dividing by a power of two is multiplying by its inverse, exactly.",
  phase = "arrange",
  match = Div { "x", where(float "k", is_normal) },
  when = function(m) return math.abs(m.k.number) == 2.0 ^ math.floor(math.log(math.abs(m.k.number), 2) + 0.5) end,
  rewrite = function(m) return m.x * (1 / m.k) end,
  examples = function() return input { 3 } / -8 end,
  misses = function() return input { 3 } / 3, input({ 3 }, "int32") / 2 end,
}

rule "scale_after_scale" {
  doc = "Two factors in a row are one.",
  phase = "arrange",
  inexact = true,
  match = Mul { Mul { "x", float "a" }, float "b" },
  rewrite = function(m) return is_normal(m.a * m.b) and m.x * (m.a * m.b) or nil end,
  examples = function() return 3 * (input { 3 } * 0.7) end,
  misses = function() return input { 3 } * 1e-25 * 1e-25 end,
}

rule "shift_after_shift" {
  doc = "Two small terms in a row are one.",
  phase = "arrange",
  inexact = true,
  match = Add { Add { "x", float "a" }, float "b" },
  rewrite = function(m) return m.x + layers.joined(m.a, m.b) end,
  examples = function() return 3 + (input { 3 } + 0.7) end,
  misses = function()
    return input { 3 } + 12582912 + -12582912, input { 3 } + 1 + 1e-8, Sqrt { input { 3 } + 1 + 2 }
  end,
}

local function power_rule(name, doc, inexact, powers)
  rule(name) {
    doc = doc,
    inexact = inexact,
    match = Pow { where("x", { is_float = true }), scalar "k" },
    rewrite = function(m) return powers[m.k.number] and powers[m.k.number](m.x) end,
    examples = function()
      local results = {}
      for k in pairs(powers) do table.insert(results, input({ 3 }, 0.5, 2) ^ k) end
      return results
    end,
    misses = function() return input({ 3 }, 0.5, 2) ^ 2.0001, 2 ^ input { 3 } end,
  }
end

power_rule("small_power", "Squares, roots and inverses need no Pow.", false, {
  [2] = function(x) return x * x end,
  [0.5] = function(x) return Sqrt { x } end,
  [-1] = function(x) return Reciprocal { x } end,
})

power_rule("power_in_two_steps", "Nor do cubes and inverse roots.", true, {
  [3] = function(x) return x * x * x end,
  [-0.5] = function(x) return Reciprocal { Sqrt { x } } end,
})

-- The pattern of anything that bounds p by constants, which it captures under names that end in `suffix`.
local function bounded(p, suffix)
  local lowest, highest = float("low" .. suffix), float("high" .. suffix)
  return either(
    Clip { p, optional(lowest), optional(highest) },
    Relu { p, as = "relu" .. suffix },
    Max { p, lowest },
    Min { p, highest }
  )
end

local function bounds(m, suffix)
  local lowest, highest = m["low" .. suffix], m["high" .. suffix]
  lowest = lowest and lowest.number or m["relu" .. suffix] and 0.0 or -math.huge
  highest = highest and highest.number or math.huge
  if lowest <= highest then return lowest, highest end
  decline "the bounds cross"
end

rule "clip_after_clip" {
  doc = "Two of Clip, Relu, Max and Min in a row, with constant bounds, are one Clip.",
  phase = "simplify arrange",
  match = bounded(bounded(where("x", { is_float = true }), 1), 2),
  rewrite = function(m)
    local inner_low, inner_high = bounds(m, 1)
    local lowest, highest = bounds(m, 2)
    return Clip { m.x, min(max(inner_low, lowest), highest), min(max(inner_high, lowest), highest) }
  end,
  examples = {
    function() return Min { Relu { input { 9 } }, 0.5 } end,
    function() return Clip { Clip { input { 9 }, -0.5, 0.1 }, 0.2, 0.6 } end,
  },
  misses = function() return Relu { Max { input { 9 }, random { 9 } } }, Relu { Clip { input { 9 }, 0.5, -0.5 } } end,
}

rule "mean_from_sum" {
  doc = "A sum divided by its count is a mean.",
  phase = "simplify arrange",
  inexact = true,
  match = spelled.sum_over_count(ReduceSum { "x", const "axes", as = "sum" }),
  rewrite = function(m) return ReduceMean { m.x, m.axes, like = m.sum } end,
  examples = function() return ReduceSum { input { 2, 3 }, { 1 } } / 3 end,
  misses = function() return ReduceSum { input { 2, 3 }, { 1 } } * 0.5 end,
}
