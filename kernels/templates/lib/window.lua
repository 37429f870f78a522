-- The spatial axes of a convolution or a pool: `axes` in their order, the one that is `tiled`, and the `others`.
--
-- Each has its place in the tensors (axis), its input and output extents, taps, stride, dilation and pads (before,
-- after). `span` is what one window covers, and `overhang` how far the last one reaches past the input. In a band, the
-- outputs of the first axis start at `first`.
local x, y, taps, strides, dilations, along = takes "x y taps strides dilations along?"
local pads_before, pads_after, outputs, first_row = takes "pads_before pads_after outputs first_row?"

local Axis = {}
Axis.__index = Axis

-- The input elements that some outputs read.
function Axis:reach(count) return (count - 1) * self.stride + self.span end

-- The input index of an output's tap, by default its first.
function Axis:start(output, tap)
  return plus(times(plus(self.first, output), self.stride), times(tap or 0, self.dilation), -self.before)
end

-- The C condition that the inputs from `first` to `first + further` are not padding, or nil if none can be.
function Axis:holds(first, further)
  local tests = { self.before ~= 0 and code(first) .. " >= 0" or nil }
  if high(self.overhang) > 0 then tests[#tests + 1] = code(plus(first, further or 0)) .. " < " .. code(self.input) end
  return #tests > 0 and table.concat(tests, " && ") or nil
end

-- The same for one input, anywhere. A tile that `strays` beyond its band's inputs would find others in a ring.
function Axis:has(index)
  local limit = code(self.input)
  if self.strays and self.first ~= 0 then
    limit = "rt_max(" .. at_most(plus(self:start(self.output - 1), self.span), limit) .. ", 0)"
  end
  return self.axis and ("(size_t)(%s) < (size_t)%s"):format(code(index), limit)
end

-- The taps of an output that are not padding: a first, and an end.
function Axis:taps_inside(output)
  local start = code(self:start(output))
  local function before(limit) return ("rt_taps_before(%s, %s, %d)"):format(start, code(limit), self.dilation) end
  local last = high(self.overhang) <= 0 and self.taps or at_most(before(self.input), self.taps)
  return self.before == 0 and 0 or before(0), last
end

-- For a few neighbouring outputs and taps: readers[offset][output] is the tap through which an output reads that input.
function Axis:readers(count, tap_count)
  local readers = {}
  for output, tap in grid(count, tap_count or self.taps) do
    local offset = output * self.stride + tap * self.dilation
    readers[offset] = readers[offset] or {}
    readers[offset][output] = tap
  end
  return readers
end

local function new_axis(fields)
  fields.span = (fields.taps - 1) * fields.dilation + 1
  fields.overhang = Axis.reach(fields, fields.whole) - fields.before - fields.input
  return setmetatable(fields, Axis)
end

local window = { axes = {}, others = {} }
-- Stands in for an axis that the tensors do not have.
function window.unit()
  return new_axis { input = 1, output = 1, whole = 1, first = 0, taps = 1, stride = 1, dilation = 1, before = 0 }
end

for i = 1, #taps do
  window.axes[i] = new_axis {
    axis = i + 1, input = x.dims[i + 1], output = y.dims[i + 1], whole = outputs[i], first = i == 1 and first_row or 0,
    taps = taps[i], stride = strides[i], dilation = dilations[i], before = pads_before[i], after = pads_after[i],
  }
  if i == along then window.tiled = window.axes[i] else table.insert(window.others, window.axes[i]) end
end

-- Both C conditions; either may be nil.
function window.both(a, b) return a and b and a .. " && " .. b or a or b end

-- The taps of the axes after one, which is counted from 1.
function window.taps_after(level) return product_of { table.unpack(taps, level + 1) } end

-- A position in x, moved to a window's tap. The taps are numbered as the weights are, and `corner` is the first.
function window.tap_position(position, corner, number)
  for i, axis in ipairs(window.axes) do
    position = moved(position, axis.axis, plus(corner[i], number // window.taps_after(i) % axis.taps * axis.dilation))
  end
  return position
end

-- A field of each of some axes.
function window.each(axes, field)
  local list = {}
  for i, axis in ipairs(axes) do list[i] = axis[field] end
  return list
end

return window
