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

-- The spatial axes, counted from 1, along which a pool's window is one element that stays where it is.
local function idle_axes(pool)
  local count = #pool.kernel_shape
  return filter(range(1, count + 1), function(i)
    return pool.kernel_shape[i] == 1 and pool.strides[i] == 1 and pool.pads[i] == 0 and pool.pads[count + i] == 0
  end)
end

rule "idle_axis_as_channels" {
  doc = "A pool of a few channels, which would leave lanes empty, swaps them for an axis that it does not move along.",
  phase = "layout",
  match = any_of(MaxPool, AveragePool) { "x", as = "pool" },
  when = function(m) return high(m.x:dim(1)) <= 4 end,
  rewrite = function(m)
    local long = filter(idle_axes(m.pool), function(i) return high(m.x:dim(i + 1)) >= 8 end)
    if #long == 0 then return nil end
    local perm = range(m.x.rank)
    perm[2], perm[long[#long] + 2] = long[#long] + 1, 1
    return m.pool({ m.x:transpose(perm) }):transpose(perm)
  end,
  examples = function() return AveragePool { input { 2, 1, 7, 3, 9 }, kernel_shape = { 5, 1, 1 } } end,
  misses = function() return MaxPool { input { 1, 1, 7, 9 }, kernel_shape = { 5, 1 }, strides = { 1, 2 } } end,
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

local function sampled(channels, mode)
  return GridSample { input { 2, channels, 5, "n" }, random({ 2, 3, 4, 2 }, -1.3, 1.3), mode = mode }
end

rule "grid_sample_layout" {
  doc = "Sample many channels channels-last, so that a point's weights serve a whole pixel.",
  phase = "layout",
  inexact = true,
  match = GridSample { where("x", { dtype = "float32" }), "grid", as = "sample" },
  when = function(m) return low(m.x:dim(1)) >= 8 end,
  rewrite = function(m)
    return spatial.channels_first(aotc.GridSample { spatial.channels_last(m.x), m.grid, like = m.sample })
  end,
  examples = function() return sampled(11, "linear"), sampled(8, "nearest"), sampled(17, "cubic") end,
  misses = function() return sampled(3, "linear") end,
}

local function aligned(mode)
  return function()
    local x, regions = input { 2, 11, 5, "n" }, random({ 3, 4 }, -1, 6)
    return RoiAlign { x, regions, { 1, 0, 1 }, mode = mode, output_height = 2, output_width = 3 }
  end
end

rule "roi_align_layout" {
  doc = "Average regions channels-last, so that a sample's weights serve a whole pixel.",
  phase = "layout",
  inexact = true,
  match = RoiAlign { where("x", { dtype = "float32" }), "regions", "images", as = "align" },
  when = function(m) return m.align.mode == "avg" end,
  rewrite = function(m) return aotc.RoiAlign { spatial.channels_last(m.x), m.regions, m.images, like = m.align } end,
  examples = aligned "avg",
  misses = aligned "max",
}

-- `combine` takes x, and the mean, the gain and the shift of its channels.
local function batchnorm_rule(name, fields, combine)
  fields.phase = "layout"
  fields.match = BatchNormalization { "x", "scale", "shift", "mean", "var", epsilon = any "epsilon" }
  function fields.rewrite(m)
    local function channels(k) return k:cast(m.x.dtype):along(math.min(1, m.x.rank - 1), m.x.rank) end
    return combine(m.x, channels(m.mean), channels(m.scale) / Sqrt { channels(m.var) + m.epsilon }, channels(m.shift))
  end
  function fields.examples()
    return BatchNormalization { input { 2, 3, 4 }, random { 3 }, random { 3 }, input { 3 }, random({ 3 }, 0.5, 2) }
  end
  function fields.misses() return input { 2, 3 } * random { 3 } end
  rule(name)(fields)
end

batchnorm_rule(
  "batchnorm_as_scale_and_shift",
  { doc = "Batch normalisation is a scale and a shift for each channel.", inexact = true },
  function(x, mean, gain, shift) return x * gain + (shift - mean * gain) end
)

batchnorm_rule(
  "batchnorm_as_arithmetic",
  { doc = "Or else it subtracts the mean first, as its definition does.", required = true },
  function(x, mean, gain, shift) return (x - mean) * gain + shift end
)
