-- MaxPool's second output: where in x each maximum lies, which is at the first tap of its window that equals it.
local define = import "define"
local window = import "window"

local MOST_SLICES, EXACT_IN_FLOAT32 = 9, 1 << 24

local function reversed(list)
  return map(list, function(_, i) return list[#list + 1 - i] end)
end

local function is_maximum(tap, y) return Not { Less { tap, y } } end

-- For any window. Like by_slicing, it gives the offset within a plane.
local function by_gathering(x, y, w, column_major)
  local sizes, coordinates = sublist(x.dims, 3), window.coordinates(w)
  local planes, offsets, inside = y:dim(0) * y:dim(1), window.offsets(coordinates, sizes)
  local taps = Gather { x:reshape { planes, product(sizes) }, Where { inside, offsets, 0 }, axis = 1 }
  local hits = And { inside, is_maximum(taps, y:reshape { planes, 1, product(w.places) }) }
  local first = ArgMax { hits:cast "uint8", axis = 1, keepdims = 0 }
  if column_major then offsets = window.offsets(reversed(coordinates), reversed(sizes)) end
  return GatherElements { offsets, first }:reshape(y.dims)
end

-- The coordinate on a spatial axis of the element that lies so far into each window.
local function coordinate(w, i, at)
  return define.iota(w.places[i], i + 1, #w.places + 2) * w.strides[i] + (at - w.pads[i])
end

-- Whether each window has its maximum at these coordinates within it.
local function has_maximum_at(x, y, w, place)
  local inside = {}
  for i, at in ipairs(place) do
    local before, after, size = w.pads[i], w.pads[#place + i], x:dim(i + 1)
    x = define.pad(x, i + 1, before, after):slice(i + 1, at, at + (w.places[i] - 1) * w.strides[i] + 1, w.strides[i])
    if before ~= 0 then table.insert(inside, GreaterOrEqual { coordinate(w, i, at), 0 }) end
    if after ~= 0 then table.insert(inside, Less { coordinate(w, i, at), size }) end
  end
  local hit = is_maximum(x, y)
  for _, test in ipairs(inside) do hit = And { hit, test } end
  return hit
end

-- For a few taps, which are slices of x. The choice among them is made in floats, so that it runs in vectors.
local function by_slicing(x, y, w, column_major)
  local sizes, chosen, corner = sublist(x.dims, 3), nil, 0
  local steps = map(sizes, function(_, i)
    return product(column_major and sublist(sizes, 1, i - 1) or sublist(sizes, i + 1))
  end)
  for tap = product(w.kernel) - 1, 0, -1 do
    local place, offset = {}, 0
    for i, count in ipairs(w.kernel) do
      place[i] = tap // product(sublist(w.kernel, i + 1)) % count * w.dilations[i]
      offset = offset + place[i] * steps[i]
    end
    if high(offset) >= EXACT_IN_FLOAT32 then return by_gathering(x, y, w, column_major) end
    offset = constant(offset, "int64"):cast "float32"
    chosen = chosen and Where { has_maximum_at(x, y, w, place), offset, chosen } or offset
  end
  for i, step in ipairs(steps) do corner = coordinate(w, i, 0) * step + corner end
  return chosen:cast "int64" + corner
end

upgrade "MaxPool" {
  rewrite = function(n, node)
    local column_major = n.storage_order == 1
    n.storage_order, n.outputs = nil, 1
    local y = MaxPool(n)
    if not node.used[2] then return y end
    local sizes = sublist(n[1].dims, 3)
    local w, planes = window.over(sizes, n), define.iota(y:dim(0) * y:dim(1)) * product(sizes)
    local find_offsets = product(w.kernel) <= MOST_SLICES and by_slicing or by_gathering
    return y, find_offsets(n[1], y, w, column_major) + planes:reshape(join(sublist(y.dims, 1, 2), repeated(1, #sizes)))
  end,
}
