-- Reductions, normalisations and losses, over ReduceSum, ReduceMean and ReduceMax.
language(1)

local define = import "define"

-- `formula` gets the input, and a function that applies a reduction with the node's axes.
local function reduction(name, doc, formula)
  operator(name) {
    doc = doc,
    inputs = "x axes?",
    attributes = { keepdims = 1, noop_with_empty_axes = 0 },
    expand = define.in_float32("x", function(n)
      return formula(n.x, function(operator, x, keepdims)
        return operator { x, n.axes, keepdims = keepdims or n.keepdims, noop_with_empty_axes = n.noop_with_empty_axes }
      end)
    end),
  }
end

local function real(x) return x.is_float and x or x:cast "float64" end

reduction("ReduceL1", "ReduceSum of Abs.", function(x, reduce) return reduce(ReduceSum, Abs { x }) end)
reduction("ReduceSumSquare", "ReduceSum of squares.", function(x, reduce) return reduce(ReduceSum, x * x) end)
reduction("ReduceLogSum", "Log of ReduceSum.", function(x, reduce) return Log { reduce(ReduceSum, real(x)) } end)

reduction("ReduceL2", "Sqrt of ReduceSum of squares.", function(x, reduce)
  x = real(x)
  return Sqrt { reduce(ReduceSum, x * x) }
end)

reduction("ReduceLogSumExp", "Log of ReduceSum of Exp, taken relative to the maximum.", function(x, reduce)
  x = real(x)
  local limit = x.dtype == "float64" and 1.7e308 or 3.4e38 -- an infinite maximum would give infinity less infinity
  local peak = Clip { reduce(ReduceMax, x, 1), -limit, limit }
  local sum = reduce(ReduceSum, Exp { x - peak })
  return Log { sum } + peak:reshape(sum.dims)
end)

operator "LogCumSumExp" {
  doc = "A scan by doubling: each step takes in the results at twice the last distance.",
  inputs = "x",
  attributes = { axis = 0 },
  expand = define.in_float32("x", function(n)
    local y, length, distance = n.x, n.x:dim(n.axis), 1
    while distance < high(length) do
      local earlier = define.pad(y, n.axis, distance, 0, constant(-math.huge, y.dtype)):slice(n.axis, 0, length)
      local gap = Where { Equal { y, earlier }, 0, Abs { y - earlier } }
      y, distance = Max { y, earlier } + Log1p { Exp { -gap } }, 2 * distance
    end
    return y
  end),
}

local function spatial_axes(x)
  define.check_rank(x, "X", 3, 10)
  return range(2, x.rank)
end

operator "GlobalAveragePool" {
  doc = "ReduceMean over the spatial axes.",
  inputs = "x",
  expand = function(n) return ReduceMean { n.x, spatial_axes(n.x) } end,
}

operator "GlobalMaxPool" {
  doc = "ReduceMax over the spatial axes.",
  inputs = "x",
  expand = function(n) return ReduceMax { n.x, spatial_axes(n.x) } end,
}

local function norm(x, axes, p)
  check(p >= 1, "p cannot be %s", p)
  if p <= 2 then return (p == 1 and ReduceL1 or ReduceL2) { x, axes } end
  return ReduceSum { Abs { x } ^ p, axes } ^ (1 / p)
end

operator "GlobalLpPool" {
  doc = "The p-norm over the spatial axes.",
  inputs = "x",
  attributes = { p = 2 },
  expand = define.in_float32("x", function(n) return norm(n.x, spatial_axes(n.x), n.p) end),
}

operator "LpNormalization" {
  doc = "x over its p-norm along an axis; 0 where that is 0.",
  inputs = "x",
  attributes = { axis = -1, p = 2 },
  expand = define.in_float32("x", function(n)
    local length = norm(n.x, { n.axis }, n.p)
    return n.x / Where { Equal { length, 0 }, 1, length }
  end),
}

-- x less its mean, and its variance.
local function centre(x, axes)
  local centred = x - ReduceMean { x, axes }
  return centred, ReduceMean { centred * centred, axes }
end

local function per_channel(vector, x)
  require_equal(vector.count, x:dim(1), "%s parameters do not fit the channels of %s", vector.count, x.dims)
  return vector:reshape { vector.count }:along(1, x.rank)
end

operator "InstanceNormalization" {
  doc = "Mean and variance over the spatial axes.",
  inputs = "x scale bias",
  attributes = { epsilon = 1e-5 },
  expand = define.in_float32("x scale bias", function(n)
    local centred, variance = centre(n.x, spatial_axes(n.x))
    return centred * (per_channel(n.scale, n.x) / Sqrt { variance + n.epsilon }) + per_channel(n.bias, n.x)
  end),
}

operator "GroupNormalization" {
  doc = "Mean and variance over each group of channels.",
  inputs = "x scale bias",
  attributes = { epsilon = 1e-5, num_groups = required "int" },
  expand = define.in_float32("x scale bias", function(n)
    local size = define.quotient(n.x:dim(1), n.num_groups, "the channels") * product(sublist(n.x.dims, 3))
    local centred, variance = centre(n.x:reshape { n.x:dim(0), n.num_groups, size }, { 2 })
    local normal = (centred / Sqrt { variance + n.epsilon }):reshape(n.x.dims)
    return normal * per_channel(n.scale, n.x) + per_channel(n.bias, n.x)
  end),
}

operator "MeanVarianceNormalization" {
  doc = "x less its mean, over its standard deviation.",
  inputs = "x",
  attributes = { axes = { 0, 2, 3 }, epsilon = 1e-9 },
  expand = define.in_float32("x", function(n)
    local centred, variance = centre(n.x, n.axes)
    return centred / (Sqrt { variance } + n.epsilon)
  end),
}

operator "LRN" {
  doc = "A sum of shifted slices of the squares, along the channels.",
  inputs = "x",
  attributes = { alpha = 1e-4, beta = 0.75, bias = 1.0, size = required "int" },
  expand = define.in_float32("x", function(n)
    check(n.size > 0, "size cannot be %s", n.size)
    local channels = n.x:dim(1)
    local before, after = min((n.size - 1) // 2, high(channels)), min(n.size // 2, high(channels))
    local squares = define.pad(n.x * n.x, 1, before, after)
    local sum = Sum(map(range(before + after + 1), function(i) return squares:slice(1, i, i + channels) end))
    return n.x * (sum * (n.alpha / n.size) + n.bias) ^ -n.beta
  end),
}

operator "Hardmax" {
  doc = "1 at the ArgMax, else 0.",
  inputs = "x",
  attributes = { axis = -1 },
  expand = function(n)
    local axis = n.x:axis(n.axis)
    return Equal { define.iota(n.x:dim(axis), axis, n.x.rank), ArgMax { n.x, axis = axis } }:cast(n.x.dtype)
  end,
}

local loss_attributes = { ignore_index = optional "int", reduction = "mean" }

local function loss(n, log_probabilities)
  define.check_choice("reduction", n.reduction, { "none", "sum", "mean" })
  local counted = n.ignore_index and Not { Equal { n.target:cast "int64", n.ignore_index } }
  local function masked(x) return counted and Where { counted, x, 0 } or x end
  local classes = masked(n.target)
  local picked = GatherElements { log_probabilities, Unsqueeze { classes, { 1 } }, axis = 1 }:reshape(classes.dims)
  local weights = masked(n.weight and Gather { n.weight, classes } or define.filled(1, picked.dtype, classes.dims))
  local losses = masked(-picked) * weights
  if n.reduction == "none" then return losses end
  local total = ReduceSum { losses, keepdims = 0 }
  return n.reduction == "sum" and total or total / ReduceSum { weights, keepdims = 0 }
end

operator "NegativeLogLikelihoodLoss" {
  doc = "GatherElements of the target classes, weighted and reduced.",
  inputs = "x target weight?",
  attributes = loss_attributes,
  expand = define.in_float32("x weight", function(n) return loss(n, n.x) end),
}

operator "SoftmaxCrossEntropyLoss" {
  doc = "NegativeLogLikelihoodLoss of LogSoftmax.",
  inputs = "x target weight?",
  attributes = loss_attributes,
  expand = define.in_float32("x weight", function(n)
    local log_probabilities = LogSoftmax { n.x, axis = 1 }
    return loss(n, log_probabilities), log_probabilities
  end),
}
