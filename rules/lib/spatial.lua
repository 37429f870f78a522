-- What convolutions and pools share: their two layouts, and padding.
local views = import "views"
local spatial = {}

function spatial.channels_last(x) return x:transpose(join({ 0 }, range(2, x.rank), { 1 })) end

function spatial.channels_first(x) return x:transpose(join({ 0, x.rank - 1 }, range(1, x.rank - 1))) end

-- Turns padding that may be negative into a crop. Returns x, cropped, and the padding that is left on either side.
function spatial.crop(x, axis, before, after)
  local size = x:dim(axis)
  if low(before) >= 0 and low(after) >= 0 then return x, before, after end
  local first = min(max(-before, 0), size)
  local kept = x:slice(axis, first, max(size - max(-after, 0), first))
  local total = size + before + after
  before = min(max(before, 0), total)
  return kept, before, total - before - kept:dim(axis)
end

-- The same for a convolution's `pads`, where the spatial axes of x start at `first_axis`.
function spatial.crop_all(x, first_axis, pads)
  local count, left = #pads // 2, {}
  for i = 1, count do
    x, left[i], left[count + i] = spatial.crop(x, first_axis + i - 1, pads[i], pads[count + i])
  end
  return x, left
end

-- What a Pad node adds before and after each axis of its input: two lists.
function spatial.margins(pad)
  local x, pads, _, axes = table.unpack(pad.inputs)
  local before, after, amounts = repeated(0, x.rank), repeated(0, x.rank), pads.values
  for i, axis in ipairs(axes and axes.values or range(x.rank)) do
    before[x:axis(axis) + 1], after[x:axis(axis) + 1] = amounts[i], amounts[#amounts // 2 + i]
  end
  return before, after
end

-- The channels of a convolution that makes every phase of a transposed one are [group, phases..., outputs]. This gives
-- each the number of its output, from a vector that has those of one group or of all.
function spatial.for_each_phase(k, conv)
  local outputs = conv.inputs[2]:dim(1)
  local spread = k:reshape({ k.count // outputs, 1, outputs }):expand { conv.group, product(conv.strides), outputs }
  return spread:reshape { spread.count }
end

-- Moves the phases of such a result, which is channels-last, into its spatial axes.
function spatial.phases_to_space(y, conv)
  local count = #conv.strides
  local grid = map(conv.strides, function(_, i) return { i, count + 1 + i } end)
  local dims = join(sublist(y.dims, 1, count + 1), { conv.group }, conv.strides, { conv.inputs[2]:dim(1) })
  return views.assemble(y, dims, join({ { 0 } }, grid, { { count + 1, 2 * count + 2 } }))
end

-- Pads one axis with copies of a scalar.
function spatial.fill(x, axis, before, after, value)
  local parts = { x }
  if before ~= 0 then table.insert(parts, 1, value:expand(views.resized(x, axis, before))) end
  if after ~= 0 then table.insert(parts, value:expand(views.resized(x, axis, after))) end
  return views.concat(parts, axis)
end

return spatial
