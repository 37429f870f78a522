local PANEL = 16 -- With this many results from each channel, the dense kernel fills its vectors.

local function multiplied(filters) return aotc.Conv { input { 1, 5, 3 }, random { 2, 1, filters }, group = 3 } end

rule "channel_multiplier" {
  doc = "A depthwise convolution with a few results from each channel is a plain one of repeated channels.",
  phase = "lower",
  match = aotc.Conv { "x", "w", as = "conv" },
  when = function(m)
    local channels, filters = m.x:dim(-1), m.w:dim(-1)
    return m.x.is_float
      and channels == m.conv.group
      and 1 < channels
      and channels < filters
      and filters < PANEL * channels
  end,
  rewrite = function(m)
    local dims, filters = m.x.dims, m.w:dim(-1)
    local x = m.x:reshape(join(dims, { 1 })):expand(join(dims, { filters // m.conv.group }))
    return m.conv { x:reshape(join(sublist(dims, 1, -2), { filters })), m.w, group = filters }
  end,
  examples = function() return multiplied(6) end,
  misses = function() return multiplied(3), multiplied(48) end,
}
