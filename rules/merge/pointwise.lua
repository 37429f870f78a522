-- A pointwise product treats all positions alike, so it can run before whatever only moves, repeats or blends them.
local layers = import "layers"
local origin = import "origin"
local views = import "views"

local function pointwise(source)
  return where(layers.product(source, "product", "w"), function(y) return layers.is_pointwise(y.producer) end)
end

local function matrix(m) return m.w:reshape(sublist(m.w.dims, -2)) end

local function project(x, columns) return aotc.Conv { x, random { 1, 1, x:dim(-1), columns } } end

rule "product_before_shuffle" {
  doc = "A pointwise convolution runs before a shuffle of the positions, if that leaves no more to shuffle.",
  phase = "arrange",
  match = pointwise(Reshape { Transpose { "x", perm = any "perm" }, "_", as = "view" }),
  when = function(m) return m.product:is(aotc.Conv) and m.w:dim(-1) <= m.w:dim(-2) end,
  rewrite = function(m)
    local sizes, groups = views.factor(m.x, m.perm, m.view.output.dims)
    if not same(groups[#groups], { #sizes - 1 }) then decline "the channels move" end
    local y = MatMul { m.x:reshape { product(sublist(sizes, 1, -2)), sizes[#sizes] }, matrix(m) }
    sizes[#sizes] = y:dim(1)
    return views.assemble(y, sizes, groups)
  end,
  examples = function()
    return project(input { 2, 3, 2, 2, 5 }:transpose { 0, 2, 1, 3, 4 }:reshape { 1, 4, 6, 5 }, 3)
  end,
  misses = function() return project(input { 2, 3, 5, 2, 2 }:transpose { 0, 3, 1, 4, 2 }:reshape { 1, 4, 6, 5 }, 3) end,
}

local function over_time(channels, columns)
  local wide = aotc.Conv { input { 1, 5, channels }, random { 1, channels, columns } }
  return aotc.Conv { aotc.History { wide, axis = 1, length = 4 }, random { 3, columns, 4 }, dilations = { 2 } }
end

rule "history_before_widening" {
  doc = "A stream's history is kept of the few channels that a pointwise convolution widens, and the weights merge.",
  phase = "lower",
  inexact = true,
  match = aotc.Conv {
    aotc.History { aotc.Conv { "x", const "w", as = "product", shared = true }, axis = 1, as = "history" },
    where(const "filters", { rank = 3 }),
    group = 1,
    as = "conv",
  },
  when = function(m)
    return layers.is_pointwise(m.product) and 2 * m.w:dim(-2) <= m.w:dim(-1) and layers.is_modest(m.w)
  end,
  rewrite = function(m) return m.conv { m.history { m.x }, MatMul { matrix(m), m.filters } } end,
  examples = function() return over_time(2, 8) end,
  misses = function() return over_time(3, 4) end,
}

local function blends_positions(resize) return resize.coordinate_transformation_mode ~= "tf_crop_and_resize" end

local function keeps_axis(m, axis)
  return m.x:dim(axis) == m.resize.output:dim(axis) and (not m.scales or m.scales.values[axis + 1] == 1)
end

local resize = Resize { "x", optional "_", optional(const "scales"), optional(known "sizes"), as = "resize" }

local function upsampled(scales) return Resize { input { 1, 3, 4, 5 }, false, scales, mode = "linear" } end

rule "product_before_resize" {
  doc = "A pointwise product runs before an upsampling, if that leaves no more to upsample.",
  phase = "arrange",
  inexact = true,
  match = pointwise(resize),
  when = function(m)
    return blends_positions(m.resize) and keeps_axis(m, m.x.rank - 1) and m.w:dim(-1) <= m.w:dim(-2)
      and high(m.x.count) < high(m.resize.output.count)
  end,
  rewrite = function(m)
    return m.resize { m.product { m.x, m.w }, false, m.scales or false, m.sizes and m.product.output.dims }
  end,
  examples = function() return project(upsampled { 1.0, 2.0, 1.5, 1.0 }, 2) end,
  misses = function()
    return project(upsampled { 1.0, 2.0, 2.0, 2.0 }, 2), project(upsampled { 1.0, 0.5, 1.0, 1.0 }, 2)
  end,
}

rule "resize_as_expand" {
  doc = "A Resize of axes that hold one element repeats it.",
  match = resize,
  when = function(m)
    return blends_positions(m.resize) and (m.x.is_float and m.resize.mode == "linear" or m.resize.mode == "nearest")
      and all(m.x.dims, function(size, i) return size == 1 or keeps_axis(m, i - 1) end)
      and m.resize.coordinate_transformation_mode ~= "tf_half_pixel_for_nn"
  end,
  rewrite = function(m) return m.x:expand(m.resize.output.dims) end,
  examples = function() return Resize { input { 1, 3, 1, 1 }, false, false, { 1, 3, 4, 5 }, mode = "linear" } end,
  misses = function() return Resize { input { 1, 3, 1, 2 }, false, false, { 1, 3, 4, 5 }, mode = "linear" } end,
}

-- Whether a part of a Concat is the same at several positions.
local function is_repeated(part)
  return origin.is(part, Expand) and same(sublist(part.producer.inputs[1].dims, -1), { part:dim(-1) })
end

rule "product_before_expand" {
  doc = "Channels that are the same everywhere, as after global pooling, go through a pointwise product once.",
  phase = "arrange",
  inexact = true,
  match = pointwise(Concat { some(where("part", is_repeated)), as = "concat" }),
  when = function(m) return m.concat.axis == m.part.rank - 1 and #m.concat.inputs > 1 end,
  rewrite = function(m)
    local parts, w, first = m.concat.inputs, matrix(m), 0
    local place = find(parts, m.part)
    for i = 1, place - 1 do first = first + parts[i]:dim(-1) end
    local last = first + table.remove(parts, place):dim(-1)
    local others = Concat { w:slice(0, 0, first), w:slice(0, last, w:dim(0)), axis = 0 }
    others = others:reshape(join(sublist(m.w.dims, 1, -3), others.dims))
    local y = m.product { views.concat(parts, m.concat.axis), others }
    return y + MatMul { m.part.producer.inputs[1], w:slice(0, first, last) }
  end,
  examples = function()
    return project(
      Concat { input { 2, 3, 4, 1 }, input { 2, 1, 1, 2 }:expand { 2, 3, 4, 2 }, input { 2, 3, 4, 3 }, axis = 3 },
      5
    )
  end,
  misses = function()
    return project(Concat { input { 2, 3, 4, 2 }, input { 2, 1, 1, 2 }:expand { 2, 3, 4, 2 }, axis = 2 }, 5)
  end,
}

local function gated(positions, gates) return project(input { 1, positions, 3, 4 } * input { 1, gates, 1, 4 }, 5) end

rule "gate_into_weights" {
  doc = "A gate for each channel, as in squeeze-and-excite, scales the next layer's weights if they are fewer.",
  phase = "lower",
  inexact = true,
  match = pointwise(Mul { "x", "gate" }),
  when = function(m)
    return layers.is_per_channel(m.gate, m.x) and m.gate.count > 1 and 2 * m.w.count <= low(m.x.count)
  end,
  rewrite = function(m) return m.product { m.x, m.w * m.gate:reshape { m.gate.count, 1 } } end,
  examples = function() return gated(4, 1) end,
  misses = function() return gated(2, 1), gated(4, 4) end,
}
