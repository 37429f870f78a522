-- The arithmetic of a window that slides over the spatial axes of an image, for operators that are defined by it.
language(1)

local define = import "define"

local window = {}

-- Conv's attributes, added to those of an operator that takes them too.
function window.with_conv_attributes(attributes)
  attributes.auto_pad, attributes.group = "NOTSET", 1
  for name in ("dilations kernel_shape pads strides"):gmatch "%S+" do attributes[name] = optional "ints" end
  return attributes
end

-- Those attributes of a node, as a table to build with.
function window.conv_attributes(n)
  local conv = {}
  for name in pairs(window.with_conv_attributes {}) do conv[name] = n[name] end
  return conv
end

local function list_of(list, name, length, default, least)
  list = list and #list > 0 and list or repeated(default, length)
  check(#list == length, '"%s" has %s numbers, but needs %s', name, #list, length)
  for _, number in ipairs(list) do check(number >= least, '"%s" is %s, but none may be below %s', name, list, least) end
  return join(list)
end

-- Checks a window's `kernel_shape`, `strides`, `dilations` and `pads`, and fills in their defaults.
function window.read(n, rank)
  return {
    kernel = list_of(n.kernel_shape, "kernel_shape", rank, 0, 1),
    strides = list_of(n.strides, "strides", rank, 1, 1),
    dilations = list_of(n.dilations, "dilations", rank, 1, 1),
    pads = list_of(n.pads, "pads", 2 * rank, 0, 0),
  }
end

-- The same over an image of these sizes, with the window's number of places on each axis in `places`. The pads take in
-- `auto_pad`, and the overhang of `ceil_mode`.
function window.over(sizes, n)
  local rank = #sizes
  local w, auto_pad = window.read(n, rank), n.auto_pad or "NOTSET"
  define.check_choice("auto_pad", auto_pad, { "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER" })
  w.places = map(sizes, function(size, i)
    local stride, extent = w.strides[i], (w.kernel[i] - 1) * w.dilations[i] + 1
    if auto_pad:find "SAME" then
      local total = max(0, (size - 1) // stride * stride + extent - size)
      w.pads[i] = auto_pad == "SAME_UPPER" and total // 2 or total - total // 2
      w.pads[rank + i] = total - w.pads[i]
    end
    local room = size + w.pads[i] + w.pads[rank + i] - extent
    local last = room // stride
    if n.ceil_mode == 1 then last = min(-(-room // stride), (size + w.pads[i] - 1) // stride) end
    require_at_least(last, 0, "a window of %s does not fit a size of %s", extent, size)
    w.pads[rank + i] = w.pads[rank + i] + max(0, last * stride - room)
    return last + 1
  end)
  return w
end

-- The coordinate on one axis of each position in a flattened block of these sizes.
local function unflatten(sizes, i)
  return Mod { define.iota(product(sizes)) / product(sublist(sizes, i + 1)), sizes[i] }
end

-- For each axis, an int64 [taps, places] matrix of the image coordinates that the window reads.
function window.coordinates(w)
  return map(w.places, function(_, i)
    local taps = unflatten(w.kernel, i) * w.dilations[i] - w.pads[i]
    return taps:along(0, 2) + (unflatten(w.places, i) * w.strides[i]):along(1, 2)
  end)
end

-- Row-major offsets of such coordinates in an image of these sizes, and whether they lie inside it.
function window.offsets(coordinates, sizes)
  local offsets, inside
  for i, coordinate in ipairs(coordinates) do
    local here = And { GreaterOrEqual { coordinate, 0 }, Less { coordinate, sizes[i] } }
    offsets = offsets and offsets * sizes[i] + coordinate or coordinate
    inside = inside and And { inside, here } or here
  end
  return offsets, inside
end

return window
