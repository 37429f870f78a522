-- A transposed convolution becomes ordinary ones, with no zeros put between the input's elements.
--
-- Along one axis, input i and tap k meet at output i * stride + k * dilation - pad. The outputs that leave the same
-- remainder by the stride are a phase: they all use the same taps, so each phase is a convolution of stride 1.
local views = import "views"
local spatial = import "spatial"

local MOST_SEPARATE_PHASES = 16

local deconvolution = ConvTranspose { "x", "w", optional "b", as = "conv" }

-- From [C, M / group, kernel...] to aotc.Conv's [kernel..., C / group, M], with the taps in reverse order.
local function conv_weights(w, group)
  local kernel, inputs, outputs = sublist(w.dims, 3, w.rank), w:dim(0) // group, w:dim(1)
  w = w:reshape(join({ group, inputs, outputs }, kernel)):transpose(join(range(3, w.rank + 1), { 1, 0, 2 }))
  w = w:reshape(join(kernel, { inputs, group * outputs }))
  for axis = 0, #kernel - 1 do w = views.reverse(w, axis) end
  return w
end

local function finish(y, m) return spatial.channels_first(m.b and y + m.b or y) end

rule "conv_transpose_as_conv" {
  doc = "A transposed convolution of stride 1 is a convolution, which more rules know.",
  match = deconvolution,
  when = function(m) return product(m.conv.strides) == 1 end,
  rewrite = function(m)
    local count, pads = m.x.rank - 2, {}
    for i = 1, count do
      local reach = (m.w:dim(i + 1) - 1) * m.conv.dilations[i]
      pads[i] = reach - m.conv.pads[i]
      pads[count + i] = m.conv.output:dim(i + 1) + m.conv.pads[i] - m.x:dim(i + 1)
    end
    local x, w = m.x, conv_weights(m.w, m.conv.group):transpose(join({ count + 1, count }, range(count)))
    x, pads = spatial.crop_all(x, 2, pads)
    return x.count ~= 0 and Conv { x, w, m.b, group = m.conv.group, dilations = m.conv.dilations, pads = pads } or nil
  end,
  examples = function()
    return ConvTranspose {
      input { 1, 4, 5, 6 },
      random { 4, 3, 3, 2 },
      group = 2,
      pads = { 1, 3, 0, 0 },
      dilations = { 1, 2 },
    }
  end,
  misses = function() return ConvTranspose { input { 1, 3, 4 }, random { 3, 2, 3 }, strides = { 2 } } end,
}

rule "conv_transpose_as_depth_to_space" {
  doc = "When every phase of a transposed convolution has the same taps, one convolution computes them all.",
  phase = "layout",
  match = deconvolution,
  when = function(m)
    local strides, kernel = m.conv.strides, sublist(m.w.dims, 3, m.w.rank)
    local is_view = #strides == 1 and m.conv.group == 1 -- A signal's phases lie just as its samples do.
    return product(strides) > ((is_view or same(kernel, strides)) and 1 or MOST_SEPARATE_PHASES)
      and all(strides, function(stride, i) return kernel[i] % stride == 0 and m.conv.dilations[i] == 1 end)
  end,
  rewrite = function(m)
    local strides, group, count, out = m.conv.strides, m.conv.group, m.x.rank - 2, m.conv.output
    local w, sizes, taps, phases = conv_weights(m.w, group), {}, {}, {}
    for i, stride in ipairs(strides) do
      sizes[2 * i - 1], sizes[2 * i], taps[i], phases[i] = w:dim(i - 1) // stride, stride, { 2 * i - 2 }, 2 * i - 1
    end
    w = w:reshape(join(sizes, { w:dim(-2), group, m.w:dim(1) }))
    for _, axis in ipairs(phases) do w = views.reverse(w, axis) end
    w = views.assemble(w, w.dims, join(taps, { { 2 * count }, join({ 2 * count + 1 }, phases, { 2 * count + 2 }) }))
    local pads = map(taps, function(_, i) return w:dim(i - 1) - 1 end)
    local y = aotc.Conv { spatial.channels_last(m.x), w, group = group, pads = join(pads, pads) }
    local covers = all(strides, function(stride, i) return out:dim(i + 1) + m.conv.pads[i] <= y:dim(i) * stride end)
    if m.b and covers then y = y + spatial.for_each_phase(m.b, m.conv) end
    y = spatial.phases_to_space(y, m.conv)
    for i = 1, count do
      local before, after = -m.conv.pads[i], out:dim(i + 1) + m.conv.pads[i] - y:dim(i)
      y, before, after = spatial.crop(y, i, before, after)
      y = spatial.fill(y, i, before, after, constant(0, y.dtype))
    end
    return covers and spatial.channels_first(y) or finish(y, m)
  end,
  examples = {
    function()
      return ConvTranspose { input { 2, 3, "n" }, random { 3, 2, 8 }, random { 2 }, strides = { 4 }, pads = { 2, 2 } }
    end,
    function()
      return ConvTranspose { input { 2, 3, 4, "n" }, random { 3, 2, 2, 3 }, random { 2 }, strides = { 2, 3 } }
    end,
    function()
      local x, w = input { 1, 4, 3, 2 }, random { 4, 3, 8, 10 }
      return ConvTranspose { x, w, strides = { 4, 5 }, pads = { 2, 1, 3, 0 }, output_padding = { 0, 2 }, group = 2 }
    end,
  },
  misses = function() return ConvTranspose { input { 1, 3, 4 }, random { 3, 2, 3 }, strides = { 2 } } end,
}

-- One phase of spatial axis i: its reversed taps, how far apart they read, and the padding for `length` outputs.
local function phase_of(m, i, phase, length)
  local stride, dilation, size = m.conv.strides[i], m.conv.dilations[i], m.w:dim(i + 1)
  local function reach(tap) return phase + m.conv.pads[i] - (size - 1 - tap) * dilation end
  local taps = filter(range(size), function(tap) return reach(tap) % stride == 0 end)
  if #taps == 0 then return false end
  local step = taps[2] and taps[2] - taps[1] or 1
  return {
    taps = { first = taps[1], count = #taps, step = step },
    dilation = taps[2] and step * dilation // stride or 1,
    before = -(reach(taps[1]) // stride),
    after = reach(taps[#taps]) // stride + length - m.x:dim(i + 1),
  }
end

-- The outputs of one phase on every axis.
local function convolve(m, x, w, phases, dims)
  local zeros, count, taps, pads, dilations = constant(0, x.dtype), #phases, views.whole(w), {}, {}
  for i, phase in ipairs(phases) do
    if not phase then return zeros:expand(dims) end
    taps[i], dilations[i], pads[i], pads[count + i] = phase.taps, phase.dilation, phase.before, phase.after
  end
  x, pads = spatial.crop_all(x, 1, pads)
  if x.count == 0 then return zeros:expand(dims) end
  return aotc.Conv { x, views.take(w, taps), group = m.conv.group, dilations = dilations, pads = pads }:reshape(dims)
end

local function interleave(parts, axis)
  if #parts == 1 then return parts[1] end
  local dims = parts[1].dims
  table.insert(dims, axis + 2, 1)
  local stacked = views.concat(map(parts, function(part) return part:reshape(dims) end), axis + 1)
  return stacked:reshape(views.resized(parts[1], axis, dims[axis + 1] * #parts))
end

rule "conv_transpose_by_phases" {
  doc = "A transposed convolution is one convolution for each phase of its output, interleaved.",
  phase = "layout",
  required = true,
  match = deconvolution,
  rewrite = function(m)
    local strides, out = m.conv.strides, m.conv.output
    check(all(sublist(m.conv.pads, 1, #strides), is_fixed), "its padding must not depend on a size chosen at run time")
    local x, w = spatial.channels_last(m.x), conv_weights(m.w, m.conv.group)
    local lengths = map(strides, function(stride, i) return (out:dim(i + 1) + stride - 1) // stride end)
    local function outputs(chosen)
      local i = #chosen + 1
      if i > #strides then return convolve(m, x, w, chosen, join({ out:dim(0) }, lengths, { out:dim(1) })) end
      local function part(phase) return outputs(join(chosen, { phase_of(m, i, phase, lengths[i]) })) end
      return interleave(map(range(strides[i]), part), i)
    end
    local y = outputs {}
    for i = 1, #strides do y = y:slice(i, 0, out:dim(i + 1)) end
    return finish(y:reshape(join({ out:dim(0) }, sublist(out.dims, 3, out.rank), { out:dim(1) })), m)
  end,
  examples = {
    function()
      local x, w = input { 2, 4, 3, 4 }, random { 4, 3, 3, 4 }
      return ConvTranspose { x, w, random { 6 }, strides = { 2, 3 }, pads = { 1, 0, 1, 4 }, group = 2 }
    end,
    function()
      return ConvTranspose { input { 1, 2, "n" }, input { 2, 3, 3 }, strides = { 4 }, dilations = { 2 } }
    end,
    function()
      local x, w = input { 1, 2, 6 }, random { 2, 1, 2 }
      return ConvTranspose { x, w, strides = { 3 }, pads = { 7, 2 }, output_padding = { 2 } }
    end,
  },
  misses = function() return Conv { input { 1, 3, 4 }, random { 2, 3, 3 } } end,
}
