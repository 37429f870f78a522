-- Pad has no kernel: it is a Concat of views, into which the producer of its input can write.
local views = import "views"
local spatial = import "spatial"

-- For margins that are longer than the axis, or may be: element i comes from source(i, size).
local function gathered(x, axis, before, after, source)
  local size = x:dim(axis)
  return Gather { x, source(Range { -before, size + after, 1 }, size), axis = axis }
end

local function surround(x, axis, before, after, head, tail)
  return views.concat(join(before ~= 0 and { head } or {}, { x }, after ~= 0 and { tail } or {}), axis)
end

local modes = { constant = spatial.fill }

function modes.edge(x, axis, before, after)
  local size = x:dim(axis)
  local head = x:slice(axis, 0, 1):expand(views.resized(x, axis, before))
  local tail = x:slice(axis, size - 1, size):expand(views.resized(x, axis, after))
  return surround(x, axis, before, after, head, tail)
end

function modes.wrap(x, axis, before, after)
  local size = x:dim(axis)
  if before <= size and after <= size then
    return surround(x, axis, before, after, x:slice(axis, size - before, size), x:slice(axis, 0, after))
  end
  return gathered(x, axis, before, after, function(index) return Mod { index, max(size, 1) } end)
end

function modes.reflect(x, axis, before, after)
  local size = x:dim(axis)
  if before < size and after < size then
    local head, tail = x:slice(axis, 1, before + 1), x:slice(axis, size - 1 - after, size - 1)
    return surround(x, axis, before, after, views.reverse(head, axis), views.reverse(tail, axis))
  end
  return gathered(x, axis, before, after, function(index)
    local period = max(2 * size - 2, 1)
    return Min { Mod { index, period }, Mod { -index, period } }
  end)
end

rule "pad_as_concat" {
  doc = "Padding is a Concat of the tensor and its margins.",
  phase = "lower",
  required = true,
  match = Pad { "x", known "pads", optional "value", optional "axes", as = "pad" },
  rewrite = function(m)
    local y, befores, afters = m.x, spatial.margins(m.pad)
    local value = m.value and m.value:reshape {} or constant(0, y.dtype)
    for axis = y.rank - 1, 0, -1 do
      local before, after
      y, before, after = spatial.crop(y, axis, befores[axis + 1], afters[axis + 1])
      if before ~= 0 or after ~= 0 then y = modes[m.pad.mode](y, axis, before, after, value) end
    end
    return y:reshape(m.pad.output.dims)
  end,
  examples = join(
    map({ "constant", "edge", "reflect", "wrap" }, function(mode)
      return function()
        local function pad(dims, pads) return Pad { input(dims), pads, mode = mode } end
        return pad({ 3, 4 }, { 1, 3, 2, 0 }), pad({ 5, 3 }, { -1, 7, 2, 4 }), pad({ 2, "n" }, { 0, 2, 1, 3 })
      end
    end),
    { function() return Pad { input { 2, 3, 4 }, { 1, -2 }, input {}, { -1 } } end }
  ),
  misses = function() return Concat { input { 2 }, random { 1 }, axis = 0 } end,
}
