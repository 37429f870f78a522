local layers = import "layers"
local views = import "views"

local function statistics(x)
  local channels = { x:dim(1) }
  return BatchNormalization { x, random(channels), random(channels), random(channels), random(channels, 0.5, 2) }
end

local function after(conv)
  return BatchNormalization { conv, const "scale", const "shift", const "mean", const "var", epsilon = any "eps" }
end

local function gain(m)
  local k = m.scale / Sqrt { m.var + m.eps }
  return layers.is_modest(k) and k or decline "the factor is too large or too small"
end

rule "conv_batchnorm" {
  doc = "Fold batch normalisation into the convolution before it.",
  inexact = true,
  match = after(Conv { "x", const "w", optional(const "b"), as = "conv" }),
  rewrite = function(m)
    local k = gain(m)
    return m.conv { m.x, m.w * k:along(0, m.w.rank), ((m.b or 0) - m.mean) * k + m.shift }
  end,
  examples = function() return statistics(Conv { input { 1, 4, 5 }, random { 6, 2, 3 }, random { 6 }, group = 2 }) end,
  misses = function()
    local y = Conv { input { 1, 4, 5 }, random { 6, 4, 3 } }
    return y, statistics(y)
  end,
}

rule "conv_transpose_batchnorm" {
  doc = "Fold batch normalisation into the transposed convolution before it.",
  inexact = true,
  match = after(ConvTranspose { "x", const "w", optional(const "b"), as = "conv" }),
  rewrite = function(m)
    local k, group = gain(m), m.conv.group
    local w = m.w:reshape { group, m.w:dim(0) // group, m.w:dim(1), product(sublist(m.w.dims, 3)) }
    w = w * k:reshape { group, 1, m.w:dim(1), 1 }
    return m.conv { m.x, w:reshape(m.w.dims), ((m.b or 0) - m.mean) * k + m.shift }
  end,
  examples = function()
    return statistics(ConvTranspose { input { 1, 4, 5 }, random { 4, 3, 3 }, group = 2, strides = { 2 } })
  end,
  misses = function() return statistics(ConvTranspose { input { 1, 4, 5 }, input { 4, 3, 3 } }) end,
}

local function conv() return Conv { input { 1, 4, 5 }, random { 3, 4, 3 } } end

rule "conv_affine" {
  doc = "Fold a scale or a shift for each channel, as in a frozen batch normalisation, into the convolution before it.",
  inexact = true,
  match = any_of(Mul, Add) { Conv { "x", const "w", optional(const "b"), as = "conv" }, const "k", as = "node" },
  when = function(m)
    local channels = join({ 1, m.w:dim(0) }, repeated(1, m.w.rank - 2))
    return m.k.rank <= m.w.rank and same(views.aligned(m.k, m.w.rank), channels) and layers.is_modest(m.k)
  end,
  rewrite = function(m)
    local k = layers.vector(m.k)
    if m.node:is(Add) then return m.conv { m.x, m.w, layers.joined(m.b, k) } end
    return m.conv { m.x, m.w * k:along(0, m.w.rank), m.b and m.b * k }
  end,
  examples = function() return (random { 3, 1 } + conv()) * random { 1, 3, 1 } + random { 3, 1 } end,
  misses = function() return conv() * random { 3 } end,
}
