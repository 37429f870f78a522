-- What the tiles of a direct convolution read: x itself, or a padded copy of a few of its rows in scratch, which has
-- the channels last, or first if that is how x has them. The rows are cut `across` one axis, and `tiled` along another.
local x, y, w, columns, packing, is_staged, staged_rows = takes "x y w columns packing is_staged staged_rows"
local block_rows = takes "block_rows"
local window = include "lib/window"
local tiled, others, channels = window.tiled, window.others, x.dims[x.rank]
local across, group_channels = table.remove(others, 1) or window.unit(), channels // attributes.group
local is_planar = x.strides[x.rank] ~= 1 and x.strides[tiled.axis] == 1
local other_outputs, source = window.each(others, "output"), is_staged == 1 and {} or x.strides

local self = { tiled = tiled, across = across, width = is_planar and 1 or channels, length = tiled:reach(tiled.output) }
self.extents = { is_planar and channels or 1, across:reach(staged_rows) }
for i, axis in ipairs(others) do self.extents[i + 2] = axis:reach(axis.output) end
self.blocks = staged_rows == 1 and product_of(other_outputs) == 1 and divide_up(tiled.output, block_rows) or 1
self.lines = product_of(other_outputs)

if is_staged == 1 then
  local stride = self.width * self.length
  for i = #others, 0, -1 do source[(others[i] or across).axis or 0], stride = stride, stride * self.extents[i + 2] end
  source[1], source[tiled.axis], source[x.rank] = 0, self.width, is_planar and stride or 1
end

-- For indices below the `extents`: a line's offset in the copy, its position in x, and whether it is there, in C.
function self.locate(image, first_row, indices)
  local to, from, is_inside = { [x.rank] = indices[1] }, { image, [x.rank] = indices[1] }, nil
  for i, axis in ipairs { across, table.unpack(others) } do
    local input = plus(indices[i + 1], axis:start(i == 1 and first_row or 0))
    to, from = moved(to, axis.axis, indices[i + 1]), moved(from, axis.axis, input)
    is_inside = window.both(is_inside, axis:has(input))
  end
  return offset_of(to, source), from, is_inside
end

-- For one line of the results: the offset of what it reads, and its position in y.
function self.line(image, first_row, group, number)
  local indices = unflatten(number, { staged_rows, table.unpack(other_outputs) })
  local row = plus(first_row, indices[1])
  local to = moved({ image, [y.rank] = times(group, columns) }, across.axis, row)
  local from = { image, [x.rank] = times(group, group_channels) }
  from = moved(from, across.axis, is_staged == 1 and times(indices[1], across.stride) or across:start(row))
  if is_staged == 0 then from[tiled.axis] = tiled:start(0) end
  table.remove(indices, 1)
  for i, axis in ipairs(others) do from[axis.axis] = times(indices[i], axis.stride) end
  return offset_of(from, source), placed(to, others, indices)
end

-- The depth runs over the taps and then the channels, as the weights do; planes of channels are walked one by one.
local loops = { { extent = group_channels, x = source[x.rank], k = 1 } }
for i = #window.axes, 1, -1 do
  local axis = window.axes[i]
  table.insert(loops, 1, { extent = axis.taps, x = source[i + 1] * axis.dilation, k = loops[1].k * loops[1].extent })
end
if is_planar and group_channels < 8 then table.insert(loops, 1, table.remove(loops)) end

-- What sweep.c.in needs for one block of a group's lines.
function self.problem(group, block, column_group, lines)
  return {
    rows = tiled.output, row_axis = tiled.axis, x_row = source[tiled.axis] * tiled.stride, loops = loops, block = block,
    blocks = self.blocks, group = column_group, lines = lines, line_count = staged_rows * high(self.lines),
    w = plus("w", times(group, packing == "none" and columns or w.dims[2])), w_row = y.dims[y.rank],
  }
end

return self
