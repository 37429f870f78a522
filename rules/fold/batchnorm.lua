local function statistics(x)
  local channels = { x:dim(1) }
  return BatchNormalization { x, random(channels), random(channels), random(channels), random(channels, 0.5, 2) }
end

local function after(conv)
  return BatchNormalization { conv, const "scale", const "shift", const "mean", const "var", epsilon = any "eps" }
end

rule "conv_batchnorm" {
  doc = "Fold batch normalisation into the convolution before it.",
  match = after(Conv { "x", const "w", optional(const "b"), as = "conv" }),
  rewrite = function(m)
    local k = m.scale / Sqrt { m.var + m.eps }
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
  match = after(ConvTranspose { "x", const "w", optional(const "b"), as = "conv" }),
  rewrite = function(m)
    local k, group = m.scale / Sqrt { m.var + m.eps }, m.conv.group
    local w = m.w:reshape { group, m.w:dim(0) // group, m.w:dim(1), product(sublist(m.w.dims, 3)) }
    w = w * k:reshape { group, 1, m.w:dim(1), 1 }
    return m.conv { m.x, w:reshape(m.w.dims), ((m.b or 0) - m.mean) * k + m.shift }
  end,
  examples = function()
    return statistics(ConvTranspose { input { 1, 4, 5 }, random { 4, 3, 3 }, group = 2, strides = { 2 } })
  end,
  misses = function() return statistics(ConvTranspose { input { 1, 4, 5 }, input { 4, 3, 3 } }) end,
}
