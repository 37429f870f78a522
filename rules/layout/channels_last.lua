-- Convolutions and pools run channels-last. These rules wrap them in Transposes for the next phase to cancel.
local spatial = import "spatial"

rule "conv_layout" {
  doc = "Run a convolution channels-last, with its bias as an Add.",
  phase = "layout",
  required = true,
  match = Conv { "x", "w", optional "b", as = "conv" },
  rewrite = function(m)
    local w = m.w:transpose(join(range(2, m.w.rank), { 1, 0 }))
    local y = aotc.Conv { spatial.channels_last(m.x), w, like = m.conv }
    return spatial.channels_first(m.b and y + m.b or y)
  end,
  examples = {
    function()
      return Conv { input { 2, 4, 5, "n" }, random { 6, 2, 3, 1 }, random { 6 }, group = 2, pads = { 1, 0, 2, 1 } }
    end,
    function() return Conv { input { 1, 3, 9 }, input { 2, 3, 2 }, strides = { 2 }, dilations = { 3 } } end,
  },
  misses = function() return aotc.Conv { input { 1, 5, 3 }, random { 2, 3, 4 } } end,
}

rule "pool_layout" {
  doc = "Run a pool channels-last.",
  phase = "layout",
  required = true,
  match = any_of(MaxPool, AveragePool) { "x", as = "pool" },
  rewrite = function(m)
    local pool = m.pool:is(MaxPool) and aotc.MaxPool or aotc.AveragePool
    return spatial.channels_first(pool { spatial.channels_last(m.x), like = m.pool })
  end,
  examples = {
    function() return MaxPool { input { 1, 3, 6, 5 }, kernel_shape = { 3, 2 }, strides = { 2, 2 }, ceil_mode = 1 } end,
    function()
      return AveragePool { input { 2, 3, 6 }, kernel_shape = { 3 }, pads = { 1, 1 }, count_include_pad = 1 }
    end,
  },
  misses = function() return aotc.MaxPool { input { 1, 6, 3 }, kernel_shape = { 2 } } end,
}

rule "batchnorm_as_arithmetic" {
  doc = "Batch normalisation is a scale and a shift for each channel.",
  phase = "layout",
  required = true,
  match = BatchNormalization { "x", "scale", "shift", "mean", "var", epsilon = any "epsilon" },
  rewrite = function(m)
    local function channels(k) return k:cast(m.x.dtype):along(math.min(1, m.x.rank - 1), m.x.rank) end
    local k = channels(m.scale) / Sqrt { channels(m.var) + m.epsilon }
    return m.x * k + (channels(m.shift) - channels(m.mean) * k)
  end,
  examples = function()
    return BatchNormalization { input { 2, 3, 4 }, random { 3 }, random { 3 }, input { 3 }, random({ 3 }, 0.5, 2) }
  end,
  misses = function() return input { 2, 3 } * random { 3 } end,
}
