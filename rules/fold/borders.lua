-- Pads and crops next to a convolution or a pool become its own padding.
local origin = import "origin"
local spatial = import "spatial"
local views = import "views"

local zero = where(const "_", function(value) return value:all(0) end)
local zero_pad = Pad { "x", known "pads", optional(zero), mode = "constant", as = "pad", shared = true }

-- Adds to a window's `pads` margins that lie on its spatial axes, which start at `first_axis`.
local function widened(pads, first_axis, before, after)
  local count = #pads // 2
  pads = join(pads)
  for i = 1, #before do
    local axis = i - first_axis
    if low(before[i]) < 0 or low(after[i]) < 0 then decline "the Pad crops" end
    if axis >= 1 and axis <= count then
      pads[axis], pads[count + axis] = pads[axis] + before[i], pads[count + axis] + after[i]
    elseif before[i] ~= 0 or after[i] ~= 0 then
      decline "the Pad is not on a spatial axis"
    end
  end
  return pads
end

rule "pad_into_conv" {
  doc = "Zeros around a convolution's input are its own padding.",
  phase = "arrange",
  match = aotc.Conv {
    maybe(Transpose { named("shaped", maybe(Reshape { zero_pad, "_", allowzero = any })), perm = any "perm" }),
    "w",
    as = "conv",
  },
  rewrite = function(m)
    local dims, padded = m.shaped.dims, m.pad.output
    local before, after, bare = repeated(0, #dims), repeated(0, #dims), m.shaped.dims
    local pad_before, pad_after = spatial.margins(m.pad)
    for i = 1, padded.rank do
      if pad_before[i] ~= 0 or pad_after[i] ~= 0 then
        local to = views.source_axis(dims, padded.dims, i - 1) + 1
        before[to], after[to], bare[to] = pad_before[i], pad_after[i], m.x:dim(i - 1)
      end
    end
    local perm = m.perm or range(#dims)
    local pads = widened(m.conv.pads, 1, views.pick(before, perm), views.pick(after, perm))
    return m.conv { m.x:reshape(bare):transpose(perm), m.w, pads = pads }
  end,
  examples = {
    function()
      return aotc.Conv { Pad { input { 1, "n", 2 }, { 0, 1, 0, 0, 2, 0 } }, random { 3, 2, 4 }, pads = { 1, 0 } }
    end,
    function()
      local x = Pad { input { 2, 5 }, { 0, 1, 0, 2 } }:reshape { 1, 2, 1, 8 }
      return aotc.Conv { spatial.channels_last(x), random { 1, 3, 2, 4 } }
    end,
  },
  misses = {
    function() return aotc.Conv { Pad { input { 1, 5, 2 }, { 0, 1, 0, 0, 1, 0 }, 1.0 }, random { 3, 2, 4 } } end,
    function()
      return aotc.Conv { Pad { input { 1, 5, 2 }, { 0, 1, 0, 0, 1, 0 }, mode = "edge" }, random { 3, 2, 4 } }
    end,
    function() return aotc.Conv { Pad { input { 1, 5, 2 }, { 0, 1, 1, 0, 1, 0 } }, random { 3, 3, 4 } } end,
  },
}

local function padded_bytes(filler)
  local x = Pad { input({ 1, 5, 2 }, "int8", -99, 99), { 0, 1, 0, 0, 2, 0 }, constant(filler, "int8") }
  local w = random({ 3, 2, 4 }, "int16", -99, 99)
  return aotc.IntegerConv { x, w, constant(7, "int8"), pads = { 1, 0 }, to = dtype_number "int32" }
end

rule "pad_into_integer_conv" {
  doc = "Zero points around an integer convolution's input are its own padding.",
  phase = "arrange",
  match = aotc.IntegerConv {
    Pad { "x", known "pads", optional(const "filler"), mode = "constant", as = "pad", shared = true },
    "w", const "zero", optional "bias", optional "multipliers", as = "conv",
  },
  when = function(m) return (m.filler and m.filler.number or 0) == m.zero.number and low(m.x.count) > 0 end,
  rewrite = function(m)
    return m.conv { m.x, m.w, m.zero, m.bias, m.multipliers, pads = widened(m.conv.pads, 1, spatial.margins(m.pad)) }
  end,
  examples = function() return padded_bytes(7) end,
  misses = function() return padded_bytes(0) end,
}

rule "pad_into_max_pool" {
  doc = "After a Relu, zeros around a MaxPool's input change no maximum, as long as every window holds an element.",
  phase = "arrange",
  match = aotc.MaxPool { zero_pad, ceil_mode = 0, as = "pool" },
  when = function(m) return origin.is(m.x, Relu) and product(m.pool.dilations) == 1 and low(m.x.count) > 0 end,
  rewrite = function(m)
    local pads, kernel = widened(m.pool.pads, 1, spatial.margins(m.pad)), m.pool.kernel_shape
    local fits = all(join(kernel, kernel), function(size, i) return pads[i] < size end)
    return fits and m.pool { m.x, pads = pads } or nil
  end,
  examples = function()
    return aotc.MaxPool { Pad { Relu { input { 1, 6, 2 } }, { 0, 1, 0, 0, 1, 0 } }, kernel_shape = { 3 } }
  end,
  misses = {
    function() return aotc.MaxPool { Pad { input { 1, 6, 2 }, { 0, 1, 0, 0, 1, 0 } }, kernel_shape = { 3 } } end,
    function()
      return aotc.MaxPool { Pad { Relu { input { 1, 6, 2 } }, { 0, 2, 0, 0, 0, 0 } }, kernel_shape = { 2 } }
    end,
  },
}

-- How much a Slice takes off either end of each spatial axis of y, in the order of `pads`.
local function crop_of(slice, y, first_axis)
  local before, after = {}, {}
  for i, span in ipairs(views.ranges(slice)) do
    if span.step ~= 1 or low(span.count) == 0 then decline "the Slice is not a crop" end
    before[i], after[i] = span.first, y:dim(i - 1) - span.first - span.count
  end
  local crop = widened(repeated(0, 2 * (y.rank - 2)), first_axis, before, after)
  return all(crop, is_fixed) and crop or decline "the crop depends on a size"
end

rule "crop_into_conv" {
  doc = "A convolution whose result is cropped pads less, or reads less.",
  phase = "arrange",
  match = views.slice_of(maybe(Add { aotc.Conv { "x", "w", as = "conv" }, where(const "b", { rank = 1 }) }), "slice"),
  rewrite = function(m)
    local strides, crop = join(m.conv.strides, m.conv.strides), crop_of(m.slice, m.conv.output, 1)
    local x, pads = spatial.crop_all(m.x, 1, map(m.conv.pads, function(pad, i) return pad - crop[i] * strides[i] end))
    if x.count == 0 then decline "only padding is left" end
    local y = m.conv { x, m.w, pads = pads }
    y = m.b and y + m.b or y
    return same(y.dims, m.slice.output.dims) and y or nil
  end,
  examples = {
    function() return aotc.Conv { input { 1, 6, 2 }, random { 3, 2, 4 }, pads = { 2, 2 } }:slice(1, 0, 6) end,
    function()
      local y = aotc.Conv { input { 1, 14, 2 }, random { 3, 2, 4 }, pads = { 1, 1 }, strides = { 2 } }
      return (y + random { 4 }):slice(1, 2, 6)
    end,
  },
  misses = {
    function() return aotc.Conv { input { 1, 6, 2 }, random { 3, 2, 4 } }:slice(2, 0, 3) end,
    function() return aotc.Conv { input { 1, 6, 2 }, random { 3, 2, 4 } }:slice(1, 0, 4, 2) end,
  },
}

rule "crop_into_conv_transpose" {
  doc = "A transposed convolution's padding is a crop of its result.",
  match = views.slice_of(ConvTranspose { "x", "w", optional "b", as = "conv" }, "slice"),
  rewrite = function(m)
    local crop = crop_of(m.slice, m.conv.output, 2)
    return m.conv { m.x, m.w, m.b, pads = map(m.conv.pads, function(pad, i) return pad + crop[i] end) }
  end,
  examples = function()
    return ConvTranspose { input { 1, 2, 5 }, random { 2, 3, 4 }, strides = { 2 } }:slice(2, 1, 10)
  end,
  misses = function() return ConvTranspose { input { 1, 2, 5 }, random { 2, 3, 4 } }:slice(1, 0, 2) end,
}

local function streaming_conv(past)
  local frames = Concat { input { 1, past, 2 }, input { 1, 1, 2 }, axis = 1 }
  return aotc.Conv { frames, random { 3, 2, 4 }, dilations = { 3 } }
end

rule "dilation_as_slice" {
  doc = "Along an axis with one output, as in a streaming model, a dilated convolution reads a strided Slice.",
  phase = "arrange",
  match = aotc.Conv { "x", "w", as = "conv" },
  when = function(m) return origin.is(m.x, Concat) end,
  rewrite = function(m)
    local ranges, dilations, pads = views.whole(m.x), m.conv.dilations, m.conv.pads
    for i, dilation in ipairs(dilations) do
      if dilation > 1 and m.conv.output:dim(i) == 1 and pads[i] == 0 and pads[#dilations + i] == 0 then
        ranges[i + 1], dilations[i] = { first = 0, count = m.w:dim(i - 1), step = dilation }, 1
      end
    end
    if same(dilations, m.conv.dilations) then return nil end
    return m.conv { views.take(m.x, ranges), m.w, dilations = dilations }
  end,
  examples = function() return streaming_conv(6) end,
  misses = function() return streaming_conv(7) end,
}
