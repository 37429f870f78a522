-- Resize has no kernel: it is taken one axis at a time, as a view, a Gather or an aotc.Interpolate.
local views = import "views"

-- The indices and the weights of each element's taps, and whether it lies inside the input.
local function tables(resize, step, from, to)
  return aotc.ResizeTaps {
    step.region, step.computed_scale,
    lengths = { from, to }, scale = step.scale, like = resize, outputs = 3,
  }
end

-- How often nearest neighbours repeat each element of the axis, if that is all they do.
local function repeats(resize, step)
  if step.computed_scale then return nil end
  local times = step.to // step.from
  if resize.mode ~= "nearest" or step.region or not is_fixed(times) or times * step.from ~= step.to then return nil end
  local coordinates, length = resize.coordinate_transformation_mode, step.from
  if not is_fixed(length) then
    if coordinates == "align_corners" or (step.scale ~= 0 and step.scale ~= times) then return nil end
    length = 3 -- The other modes treat all lengths alike.
  end
  local indices = tables(resize, step, length, length * times).values
  return indices and all(indices, function(index, i) return index == (i - 1) // times end) and times or nil
end

local function repeated_along(x, counts)
  local single, several, joined = {}, {}, x.dims
  for i, size in ipairs(x.dims) do
    single = join(single, { size }, counts[i] and { 1 } or {})
    several = join(several, { size }, { counts[i] })
    joined[i] = size * (counts[i] or 1)
  end
  return x:reshape(single):expand(several):reshape(joined)
end

-- The axes that change, in the order of least work: those that shrink come first and those that grow last, except that
-- an axis with few elements after it is slow to resize, and is best done while the tensor is small.
local function steps_of(m)
  local x, y, steps, inner = m.x, m.resize.output, {}, 1
  for axis = x.rank - 1, 0, -1 do
    local step = { axis = axis, from = x:dim(axis), to = y:dim(axis) }
    local scale = m.scales and views.element(m.scales, axis)
    step.scale, step.computed_scale = scale and scale.number or 0, scale and not scale.is_constant and scale or nil
    step.region = m.roi and Gather { m.roi, { axis, x.rank + axis } }
    if step.region and step.from == step.to and same(step.region.values or {}, { 0, 1 }) then step.region = nil end
    step.order = (1 - high(step.from) / high(step.to)) / (1 / 8 + 1 / inner)
    inner = inner * math.min(high(step.from), high(step.to))
    local is_scaled = step.computed_scale or (step.scale ~= 0 and step.scale ~= 1)
    if step.region or step.from ~= step.to or is_scaled then steps[#steps + 1] = step end
  end
  return views.sorted(steps, function(a, b) return a.order < b.order or (a.order == b.order and a.axis > b.axis) end)
end

local function rounded(x, dtype)
  local bits, is_signed = tonumber(dtype:match "%d+"), dtype:sub(1, 1) ~= "u"
  local above = 2.0 ^ (is_signed and bits - 1 or bits)
  return Clip { Round { x }, is_signed and -above or 0, math.min(above - 1, above * (1 - 2 ^ -53)) }:cast(dtype)
end

local function lower(m)
  local resize, dtype = m.resize, m.x.dtype
  if resize.output.count == 0 then return constant(0, dtype):expand(resize.output.dims) end
  local blends_integers = resize.mode ~= "nearest" and not m.x.is_float
  local y = blends_integers and m.x:cast(dtype:find "[34]" and "float64" or "float32") or m.x
  local counts, view_rank, masks = {}, y.rank, {}
  for _, step in ipairs(steps_of(m)) do
    local times = view_rank < views.MAX_RANK and repeats(resize, step)
    if times then
      counts[step.axis + 1], view_rank = times, view_rank + 1
    else
      local indices, weights, inside = tables(resize, step, step.from, step.to)
      y = resize.mode == "nearest" and Gather { y, indices:reshape { step.to }, axis = step.axis }
        or aotc.Interpolate { y, indices, weights, axis = step.axis }
      masks[#masks + 1] = step.region and not inside:all(1) and inside:along(step.axis, y.rank) or nil
    end
  end
  y = repeated_along(blends_integers and rounded(y, dtype) or y, counts)
  for _, inside in ipairs(masks) do
    y = Where { inside, y, constant(resize.extrapolation_value, "float32"):cast(dtype) }
  end
  return y
end

rule "resize_by_axes" {
  doc = "Resize one axis at a time, with tables of taps; repeating elements is only a view.",
  phase = "lower",
  required = true,
  match = Resize { "x", optional "roi", optional "scales", optional(known "sizes"), as = "resize" },
  rewrite = lower,
  examples = {
    function() return Resize { input { 1, 2, 3, "n" }, nil, constant({ 1, 1, 2, 3 }, "float32") } end,
    function() return Resize { input({ 5, 4 }, "int64"), nil, nil, { 3, 8 }, nearest_mode = "ceil" } end,
    function() return Resize { input { 2, "n", 7 }, nil, nil, { 2, 5, 3 }, mode = "cubic", antialias = 1 } end,
    function() return Resize { input({ 3, 4 }, "uint8"), nil, constant({ 2, 2 }, "float32"), mode = "linear" } end,
    function()
      local x, region, mode = input { 4, 5 }, input({ 4 }, -0.5, 1.5), "tf_crop_and_resize"
      return Resize { x, region, nil, { 6, 3 }, coordinate_transformation_mode = mode, extrapolation_value = 9 }
    end,
  },
  misses = function() return input({ 2, 1 }):expand { 2, 3 } end,
}

local function stretched(axis, length)
  local dims = { 1, 6, 40, 3 }
  local indices, weights = aotc.ResizeTaps { lengths = { dims[axis + 1], length }, mode = "linear", outputs = 3 }
  return aotc.Interpolate { input(dims), indices, weights, axis = axis }:transpose { 0, 3, 1, 2 }
end

rule "transpose_before_growing" {
  doc = "A Transpose that could not be cancelled comes before a resize, while the tensor is small.",
  phase = "lower",
  match = Transpose { aotc.Interpolate { "x", "indices", "weights", as = "resize" }, perm = any "perm" },
  rewrite = function(m)
    local axis = find(m.perm, m.resize.axis) - 1
    if axis == m.x.rank - 1 or m.perm[m.x.rank] == m.x.rank - 1 then decline "it is quicker as it is" end
    if high(m.resize.output.count) < 2 * high(m.x.count) then decline "the tensor does not grow enough" end
    return m.resize { m.x:transpose(m.perm), m.indices, m.weights, axis = axis }
  end,
  examples = function() return stretched(1, 24) end,
  misses = function() return stretched(1, 7), stretched(2, 160) end,
}
