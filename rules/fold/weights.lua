-- Constant scales, shifts and whole layers move into the weights of a neighbouring product.
local layers = import "layers"
local origin = import "origin"
local views = import "views"

-- A shift before a product cancels only after it, so it must be small beside float32's precision.
local LARGEST_MOVED_SHIFT = 64
local LARGEST_FOLDED_PRODUCT = 1 << 27

local function scaled(p) return either(Mul { p, const "k" }, Div { p, const "divisor" }) end

local function factor(m)
  local k = m.k or 1 / m.divisor
  return layers.is_modest(k) and k or decline "the factor is too large or too small"
end

local function dense(x) return MatMul { x, random { x:dim(-1), 5 } } end

local function grouped(x, pad) return aotc.Conv { x, random { 3, 2, 6 }, group = 2, pads = { pad, 0 } } end

rule "scale_after_product" {
  doc = "A scale for each output channel goes into the weights and the bias.",
  phase = "arrange",
  inexact = true,
  match = scaled(maybe(Add { layers.product("x", "product", "w"), const "b" })),
  when = function(m) return layers.is_per_channel(factor(m), m.product.output) end,
  rewrite = function(m)
    local k = layers.vector(factor(m))
    local y = m.product { m.x, m.w * k }
    return m.b and y + m.b * k or y
  end,
  examples = {
    function() return random { 1, 5 } * dense(input { 2, 3 }) end,
    function() return (grouped(input { 1, 7, 4 }, 1) + random { 6 }) / random({ 6 }, 1, 2) end,
  },
  misses = {
    function() return dense(input { 5, 3 }) * random { 5, 1 } end,
    function() return random { 5 } / (dense(input { 5, 3 }) + 9) end,
  },
}

rule "negation_after_product" {
  doc = "A negation goes into the weights and the bias.",
  phase = "arrange",
  match = Neg { maybe(Add { layers.product("x", "product", "w"), const "b" }) },
  rewrite = function(m)
    local y = m.product { m.x, -m.w }
    return m.b and y + -m.b or y
  end,
  examples = function() return -(dense(input { 2, 3 }) + random { 5 }) end,
  misses = function() return -MatMul { input { 2, 3 }, input { 3, 5 } } end,
}

rule "bias_after_bias" {
  doc = "Two constants added to a product are one.",
  phase = "arrange",
  inexact = true,
  match = Add { Add { where("y", origin.is_product), const "a" }, const "b" },
  when = function(m) return layers.is_per_channel(m.a, m.y) and layers.is_per_channel(m.b, m.y) end,
  rewrite = function(m) return m.y + layers.joined(m.a, m.b) end,
  examples = function() return dense(input { 2, 3 }) + random { 5 } + 2 end,
  misses = function() return dense(input { 2, 3 }) + random { 5 } + random { 2, 1 } end,
}

-- A value for each input channel, shaped to multiply the weights.
local function along_inputs(k, m)
  local groups, rows, columns = layers.groups(m.product), m.w:dim(-2), m.w:dim(-1)
  k = layers.vector(k):expand { groups * rows }:reshape { groups, rows, 1 }:transpose { 1, 0, 2 }
  return groups == 1 and k:reshape { rows, 1 } or k:expand { rows, groups, columns // groups }:reshape { rows, columns }
end

local function perhaps_transposed(p) return maybe(Transpose { p, perm = any "perm" }) end

-- The input and the constant, as the product sees them.
local function operands(m, k)
  if k.rank > m.x.rank then decline "the constant has more axes than the input" end
  local perm = m.perm or range(m.x.rank)
  local x = m.x:transpose(perm)
  k = k:reshape(views.aligned(k, x.rank)):transpose(perm)
  if not layers.is_per_channel(k, x) then decline "the constant varies along another axis than the channels" end
  return x, k
end

rule "scale_before_product" {
  doc = "A scale for each input channel goes into the weights.",
  phase = "arrange",
  inexact = true,
  match = layers.product(perhaps_transposed(scaled "x"), "product", "w"),
  rewrite = function(m)
    local x, k = operands(m, factor(m))
    return m.product { x, m.w * along_inputs(k, m) }
  end,
  examples = {
    function() return dense(input { 2, 3 } / 3) end,
    function() return grouped((input { 1, 4, 7 } * random { 4, 1 }):transpose { 0, 2, 1 }, 1) end,
  },
  misses = function() return dense(input { 3, 3 } * random { 3, 1 }), dense(input { 2, 1 } * random { 3 }) end,
}

rule "shift_before_product" {
  doc = "A shift for each input channel becomes a bias, unless the border is padded.",
  phase = "arrange",
  inexact = true,
  match = layers.product(perhaps_transposed(Add { "x", const "k" }), "product", "w"),
  when = function(m) return not layers.is_padded(m.product) and not origin.follows_product(m.x) end,
  rewrite = function(m)
    local x, k = operands(m, m.k)
    local terms, axes = m.w * along_inputs(k, m), range(m.w.rank - 1)
    local is_small = layers.magnitude(ReduceSum { Abs { terms }, axes }) <= LARGEST_MOVED_SHIFT
    if not is_small then decline "the shift is too large" end
    return m.product { x, m.w } + ReduceSum { terms, axes, keepdims = 0 }
  end,
  examples = {
    function() return dense(input { 2, 3 } + 2) end,
    function() return grouped(input { 1, 7, 4 } + random { 4 }, 0) end,
  },
  misses = function() return grouped(input { 1, 7, 4 } + random { 4 }, 1), dense(input { 2, 3 } + 1e6) end,
}

rule "product_after_product" {
  doc = "Two linear layers in a row are one, if that is less work.",
  phase = "arrange",
  inexact = true,
  match = layers.product(maybe(Add { layers.product("x", "first", "a"), const "bias" }), "second", "b"),
  when = function(m)
    local middle, outputs = m.b:dim(-2), m.b:dim(-1)
    return layers.groups(m.first) == 1 and layers.is_pointwise(m.second) and middle > 0
      and (not m.bias or layers.is_per_channel(m.bias, m.first.output))
      and m.a.count // middle * outputs <= m.a.count + m.b.count and m.a.count * outputs <= LARGEST_FOLDED_PRODUCT
  end,
  rewrite = function(m)
    local b = m.b:reshape(sublist(m.b.dims, -2))
    local y = m.first { m.x, MatMul { m.a, b } }
    return m.bias and y + MatMul { layers.vector(m.bias):expand { b:dim(0) }, b } or y
  end,
  examples = {
    function() return dense(dense(input { 2, 3 }) + random { 5 }) end,
    function()
      local y = aotc.Conv { input { 1, 7, 2 }, random { 3, 2, 6 }, pads = { 1, 1 }, strides = { 2 } }
      return aotc.Conv { y, random { 1, 6, 4 } }
    end,
  },
  misses = {
    function() return dense(MatMul { input { 2, 9 }, random { 9, 2 } }) end,
    function() return aotc.Conv { dense(input { 1, 7, 3 }) + random { 5 }, random { 1, 5, 4 }, pads = { 1, 0 } } end,
  },
}

local function is_permutation(indices) return same(views.sorted(indices.values), range(indices.count)) end

local shuffle = Gather { "x", where(where(const "indices", { rank = 1 }), is_permutation), axis = 1, shared = true }

local function shuffled() return Gather { input { 1, 4, 6 }, { 2, 0, 3, 1 }, axis = 1 } end

local function unshuffled(w, axis, m) return Gather { w, views.inverse(m.indices.values), axis = axis } end

rule "shuffle_into_conv" {
  doc = "A permutation of a convolution's input channels permutes its weights instead.",
  match = Conv { shuffle, const "w", optional "b", group = 1, as = "conv" },
  when = function(m) return m.indices.count == m.x:dim(1) end,
  rewrite = function(m) return m.conv { m.x, unshuffled(m.w, 1, m), m.b } end,
  examples = function() return Conv { shuffled(), random { 3, 4, 2 }, random { 3 } } end,
  misses = function() return Conv { shuffled(), random { 2, 2, 2 }, group = 2 } end,
}

rule "shuffle_into_separable_conv" {
  doc = "The same through a depthwise convolution.",
  match = Conv {
    maybe(Relu { Conv { shuffle, const "taps", optional(const "bias"), as = "depthwise" }, as = "relu" }),
    const "w",
    optional "b",
    group = 1,
    as = "conv",
  },
  when = function(m) return same({ m.depthwise.group, m.taps:dim(0), m.indices.count }, repeated(m.x:dim(1), 3)) end,
  rewrite = function(m)
    local y = m.depthwise { m.x, unshuffled(m.taps, 0, m), m.bias and unshuffled(m.bias, 0, m) }
    return m.conv { m.relu and Relu { y } or y, unshuffled(m.w, 1, m), m.b }
  end,
  examples = function()
    return Conv { Conv { shuffled(), random { 4, 1, 3 }, random { 4 }, group = 4 }, random { 3, 4, 1 } }
  end,
  misses = function() return Conv { Conv { shuffled(), random { 8, 1, 3 }, group = 4 }, random { 3, 8, 1 } } end,
}
