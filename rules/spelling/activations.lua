-- Activations that exporters spell out, as the one operator that has a vector routine.
local spelled = import "spelled"

local PHASES = "simplify arrange"
local SIXTH = 1 / 6

local x = where("x", { is_float = true })

-- An example: the formula, on numbers that reach every piece of it.
local function of(formula)
  return function() return formula(input({ 40 }, -5, 5)) end
end

rule "swish" {
  doc = "x * Sigmoid(alpha * x) is Swish, also known as SiLU.",
  phase = PHASES,
  inexact = true,
  match = Mul { x, Sigmoid { maybe(Mul { "x", scalar "alpha" }) } },
  rewrite = function(m) return Swish { m.x, alpha = m.alpha and m.alpha.number or 1.0 } end,
  examples = { of(function(v) return Sigmoid { v } * v end), of(function(v) return v * Sigmoid { 1.702 * v } end) },
  misses = {
    of(function(v) return Sigmoid { v } * input { 40 } end),
    of(function(v)
      local gate = Sigmoid { v }
      return gate * v, gate
    end),
  },
}

rule "mish" {
  doc = "x * Tanh(Softplus(x)) is Mish.",
  phase = PHASES,
  inexact = true,
  match = Mul { x, Tanh { either(Softplus { "x" }, Log { Add { Exp { "x" }, 1 } }) } },
  rewrite = function(m) return Mish { m.x } end,
  examples = {
    of(function(v) return v * Tanh { Softplus { v } } end),
    of(function(v) return Tanh { Log { 1 + Exp { v } } } * v end),
  },
  misses = of(function(v) return v * Tanh { Log { 2 + Exp { v } } } end),
}

local relu6_of_shifted = Clip { Add { x, 3 }, 0, 6 }

rule "hard_sigmoid" {
  doc = "Clip(x + 3, 0, 6) / 6 and Clip(alpha * x + beta, 0, 1) are HardSigmoid.",
  inexact = true,
  match = either(
    spelled.times(relu6_of_shifted, SIXTH),
    Clip { Add { Mul { x, scalar "alpha" }, scalar "beta" }, 0, 1 }
  ),
  rewrite = function(m)
    return HardSigmoid { m.x, alpha = m.alpha and m.alpha.number or SIXTH, beta = m.beta and m.beta.number or 0.5 }
  end,
  examples = {
    of(function(v) return Clip { v + 3, 0, 6 } / 6 end),
    of(function(v) return Clip { v * 0.2 + 0.5, 0, 1 } end),
  },
  misses = of(function(v) return Clip { v + 3, 0, 6 } / 5, Clip { v * 0.2 + 0.5, 0, 2 } end),
}

local function is_sixth(alpha) return math.abs(alpha * 6 - 1) < 1e-4 end

rule "hard_swish" {
  doc = "x * Clip(x + 3, 0, 6) / 6, in any order, is HardSwish.",
  phase = PHASES,
  inexact = true,
  match = either(
    Mul { x, HardSigmoid { "x", alpha = is_sixth, beta = 0.5 } },
    spelled.product("x", relu6_of_shifted, SIXTH)
  ),
  rewrite = function(m) return HardSwish { m.x } end,
  examples = {
    of(function(v) return HardSigmoid { v, alpha = SIXTH } * v end),
    of(function(v) return v * Clip { v + 3, 0, 6 } / 6 end),
    of(function(v) return v * SIXTH * Clip { v + 3, 0, 6 } end),
  },
  misses = of(function(v) return HardSigmoid { v } * v, v * Clip { v + 2, 0, 6 } / 6 end),
}

rule "gelu" {
  doc = "x * (1 + Erf(x / sqrt 2)) / 2, in any order, is Gelu.",
  phase = PHASES,
  inexact = true,
  match = spelled.product(x, Add { Erf { spelled.times("x", math.sqrt(0.5)) }, 1 }, 0.5),
  rewrite = function(m) return Gelu { m.x } end,
  examples = {
    of(function(v) return v * (Erf { v / math.sqrt(2) } + 1) * 0.5 end),
    of(function(v) return 0.5 * v * (1 + Erf { v * math.sqrt(0.5) }) end),
  },
  misses = of(function(v) return v * (Erf { v / 1.4 } + 1) * 0.5 end),
}

local CUBIC, SLOPE = 0.044715, math.sqrt(2 / math.pi)
local square = either(spelled.times(Mul { "x", "x" }, CUBIC), Mul { spelled.times("x", CUBIC), "x" })
local cube = either(spelled.times(Mul { Mul { "x", "x" }, "x" }, CUBIC), Mul { square, "x" })
local cubic = either(spelled.times(Add { "x", cube }, SLOPE), spelled.product("x", Add { square, 1 }, SLOPE))

rule "gelu_tanh" {
  doc = "x * (1 + Tanh(sqrt(2 / pi) * (x + 0.044715 x^3))) / 2, in any order, is Gelu's approximation.",
  phase = PHASES,
  inexact = true,
  match = spelled.product(x, Add { Tanh { cubic }, 1 }, 0.5),
  rewrite = function(m) return Gelu { m.x, approximate = "tanh" } end,
  examples = {
    of(function(v) return 0.5 * v * (1 + Tanh { SLOPE * (v + v * v * v * CUBIC) }) end),
    of(function(v) return v * (0.5 * (1 + Tanh { SLOPE * (v + CUBIC * v * v * v) })) end),
    of(function(v) return 0.5 * v * (1 + Tanh { v * SLOPE * (1 + CUBIC * v * v) }) end),
  },
  misses = of(function(v) return 0.5 * v * (1 + Tanh { SLOPE * (v + v * v * CUBIC) }) end),
}

rule "leaky_relu" {
  doc = "Max(x, alpha * x) is LeakyRelu, for alpha between 0 and 1.",
  phase = PHASES,
  match = Max { x, Mul { "x", scalar "alpha" } },
  when = function(m) return m.alpha.number > 0 and m.alpha.number < 1 end,
  rewrite = function(m) return LeakyRelu { m.x, alpha = m.alpha.number } end,
  examples = of(function(v) return Max { 0.1 * v, v } end),
  misses = of(function(v) return Max { 1.1 * v, v } end),
}
