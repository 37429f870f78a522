-- Normalisations and softmax that exporters spell out, as one operator that makes few passes over a row.
local layers = import "layers"
local spelled = import "spelled"
local views = import "views"

local PHASES = "simplify arrange"

local x = where("x", { is_float = true })

local function mean(p, name)
  return either(spelled.reduced(ReduceMean, p, name), spelled.sum_over_count(spelled.reduced(ReduceSum, p, name)))
end

-- Applies `normalise(x, axis)` over these axes, which it moves to the end. Moving them pays only if the last is among
-- them, as in a group normalisation with its channels last.
local function over(value, axes, normalise)
  if axes[#axes] ~= value.rank - 1 then decline "the last axis is not normalised" end
  local perm = join(filter(range(value.rank), function(axis) return not find(axes, axis) end), axes)
  return normalise(value:transpose(perm), value.rank - #axes):transpose(views.inverse(perm))
end

local function row_norm(operator, m, axes)
  return over(m.x, axes, function(rows, axis)
    return operator { rows, constant(1, rows.dtype), axis = axis, epsilon = m.epsilon.number }
  end)
end

local function with_scale(y, m) return m.scale and y * m.scale or y end

-- p over a deviation, perhaps times a scale.
local function standardised(p, deviation)
  local scaled_inverse = either(Mul { spelled.inverse(deviation), "scale" }, Div { "scale", deviation })
  return either(spelled.quotient(p, deviation), Mul { p, scaled_inverse }, Div { Mul { p, "scale" }, deviation })
end

local average = mean(x, "axes")
local centred = Sub { "x", average }
local variance = either(
  mean(Mul { centred, centred }, "variance_axes"),
  maybe(Max { Sub { mean(Mul { "x", "x" }, "variance_axes"), Mul { average, average } }, 0 })
)
local deviation = Sqrt { Add { variance, scalar "epsilon" } }

local function moments(value, axes)
  local middle = ReduceMean { value, axes }
  local rest = value - middle
  return middle, rest, ReduceMean { rest * rest, axes }
end

rule "layer_norm" {
  doc = "(x - mean) / Sqrt(variance + epsilon) is LayerNormalization; so is a group or instance normalisation.",
  phase = PHASES,
  inexact = true,
  match = standardised(centred, deviation),
  rewrite = function(m)
    return with_scale(row_norm(LayerNormalization, m, spelled.common_axes(m.axes, m.variance_axes)), m)
  end,
  examples = {
    function()
      local _, rest, spread = moments(input { 2, "n", 5 }, { 2 })
      return rest / Sqrt { spread + 1e-3 }
    end,
    function()
      local _, rest, spread = moments(input { 2, 3, 4, 5 }, { 1, 3 })
      return rest * (random { 4, 5 } / Sqrt { spread + 1e-5 })
    end,
    function()
      local value = input { 2, 9 }
      local middle = ReduceMean { value, { 1 } }
      local spread = Max { 0, ReduceMean { value * value, { 1 } } - middle * middle }
      return (value - middle) * (Reciprocal { Sqrt { spread + 1e-6 } } * random { 9 })
    end,
  },
  misses = {
    function()
      local _, rest, spread = moments(input { 2, 5 }, { 1 })
      return rest / (Sqrt { spread } + 1e-3)
    end,
    function()
      local _, rest = moments(input { 4, 5 }, { 1 })
      return rest / Sqrt { ReduceMean { rest * rest, { 0, 1 } } + 1e-3 }
    end,
  },
}

local gain = named("gain", maybe(Mul { spelled.inverse(deviation), "scale" }))

local function keras_form(axes)
  local value = input { 3, 5 }
  local middle, _, spread = moments(value, axes)
  local factor = Reciprocal { Sqrt { spread + 1e-3 } } * random { 5 }
  return value * factor + (random { 5 } - middle * factor)
end

rule "layer_norm_by_gain" {
  doc = "x * gain + (bias - mean * gain), with gain = scale / Sqrt(variance + epsilon), is LayerNormalization too.",
  phase = PHASES,
  inexact = true,
  match = Add { Mul { "x", gain }, Sub { "bias", Mul { average, "gain" } } },
  rewrite = function(m)
    return with_scale(row_norm(LayerNormalization, m, spelled.common_axes(m.axes, m.variance_axes)), m) + m.bias
  end,
  examples = function() return keras_form { 1 } end,
  misses = function() return keras_form { 0 } end,
}

rule "rms_norm" {
  doc = "x / Sqrt(mean of squares + epsilon) is RMSNormalization.",
  phase = PHASES,
  inexact = true,
  match = standardised(x, Sqrt { Add { mean(Mul { "x", "x" }, "axes"), scalar "epsilon" } }),
  rewrite = function(m) return with_scale(row_norm(RMSNormalization, m, spelled.common_axes(m.axes)), m) end,
  examples = function()
    local value = input { 3, 5 }
    return value * (1 / Sqrt { ReduceMean { value * value, { 1 } } + 1e-6 })
  end,
  misses = function()
    local value = input { 3, 5 }
    return value / Sqrt { ReduceSum { value * value, { 1 } } + 1e-6 }
  end,
}

local function norm(value, bias) return LayerNormalization { value, random { 5 }, bias } end

-- Whether k is the same for every row that the node normalises.
local function is_per_element(k, node)
  local dims = node.output.dims
  local function fits(size, i) return size == 1 or i > node.axis and size == dims[i] end
  return k.rank <= #dims and all(views.aligned(k, #dims), fits)
end

rule "scale_into_norm" {
  doc = "A constant scale after a normalisation joins its own.",
  phase = PHASES,
  inexact = true,
  match = Mul {
    any_of(LayerNormalization, RMSNormalization) { "x", const "scale", optional(const "bias"), as = "norm" },
    const "k",
  },
  when = function(m) return is_per_element(m.k, m.norm) and layers.is_modest(m.k) end,
  rewrite = function(m) return m.norm { m.x, m.scale * m.k, m.bias and m.bias * m.k } end,
  examples = function() return norm(input { 3, 5 }, random { 5 }) * random { 1, 5 } end,
  misses = function() return norm(input { 3, 5 }) * random { 3, 1 } end,
}

rule "bias_into_norm" {
  doc = "A constant bias after LayerNormalization joins its own.",
  phase = PHASES,
  inexact = true,
  match = Add { LayerNormalization { "x", "scale", optional(const "bias"), as = "norm" }, const "k" },
  when = function(m) return is_per_element(m.k, m.norm) end,
  rewrite = function(m) return m.norm { m.x, m.scale, layers.joined(m.bias, m.k) } end,
  examples = function() return norm(input { 3, 5 }) + random { 5 }, norm(input { 3, 5 }, random { 5 }) + 2 end,
  misses = function() return norm(input { 3, 5 }) + random { 3, 5 } end,
}

local function at_least(p, name) return either(Max { p, scalar(name) }, Clip { p, scalar(name) }) end

local squares = spelled.reduced(ReduceSum, Mul { "x", "x" }, "axes")

local function length(value) return Sqrt { ReduceSum { value * value, { 1 } } } end

rule "l2_norm" {
  doc = "x over its length, which may have a floor, is aotc.L2Normalization.",
  phase = PHASES,
  inexact = true,
  match = spelled.quotient(
    x,
    either(at_least(Sqrt { squares }, "floor"), Sqrt { at_least(squares, "epsilon") }, Sqrt { squares })
  ),
  when = function(m) return not m.floor or m.floor.number >= 1e-18 and m.floor.number <= 1e18 end,
  rewrite = function(m)
    local epsilon = m.floor and m.floor.number ^ 2 or m.epsilon and m.epsilon.number or 0.0
    return over(m.x, spelled.common_axes(m.axes), function(rows, axis)
      return aotc.L2Normalization { rows, axis = axis, epsilon = epsilon }
    end)
  end,
  examples = {
    function()
      local value = input { 9, 3 }
      return value / Clip { length(value), 0.9 }
    end,
    function()
      local value = input { 9, 3 }
      return value * Reciprocal { Sqrt { Max { ReduceSum { value * value, { 1 } }, 0.9 } } }
    end,
  },
  misses = function()
    local value = input { 9, 3 }
    return value / (length(value) + 0.1)
  end,
}

local below_peak = Sub { x, spelled.reduced(ReduceMax, "x", "peak_axes") }
local exponential = Exp { maybe(below_peak) }

local function softmax_form(peak_axes, axes)
  local value = input { 3, 4, 5 }
  local powers = Exp { peak_axes and value - ReduceMax { value, peak_axes } or value }
  return powers / ReduceSum { powers, axes }
end

rule "softmax" {
  doc = "Exp(x - maximum) over its sum is Softmax.",
  phase = PHASES,
  inexact = true,
  match = spelled.quotient(exponential, spelled.reduced(ReduceSum, exponential, "axes")),
  rewrite = function(m)
    local axes = spelled.common_axes(m.axes, m.peak_axes)
    return #axes == 1 and Softmax { m.x, axis = axes[1] } or nil
  end,
  examples = function() return softmax_form({ 1 }, { 1 }), softmax_form(nil, { 2 }) end,
  misses = function() return softmax_form({ 1, 2 }, { 1, 2 }) end,
}

local function log_softmax_form(peak_axes, axes)
  local value = input { 3, 4, 5 }
  local shifted = value - ReduceMax { value, peak_axes }
  return shifted - Log { ReduceSum { Exp { shifted }, axes } }
end

rule "log_softmax" {
  doc = "x - maximum, less the logarithm of the sum of its exponentials, is LogSoftmax.",
  phase = PHASES,
  inexact = true,
  match = Sub { below_peak, Log { spelled.reduced(ReduceSum, Exp { below_peak }, "axes") } },
  rewrite = function(m)
    local axes = spelled.common_axes(m.axes, m.peak_axes)
    return #axes == 1 and LogSoftmax { m.x, axis = axes[1] } or nil
  end,
  examples = function() return log_softmax_form({ 1 }, { 1 }) end,
  misses = function() return log_softmax_form({ 1 }, { 2 }) end,
}
