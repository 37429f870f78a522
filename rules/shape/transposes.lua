-- Transposes sink towards the outputs, until they meet one that cancels them.
local origin = import "origin"
local views = import "views"

local transposed = Transpose { "x", perm = any "perm" }

local function example() return input { 2, 3, 4 }:transpose { 2, 0, 1 } end

-- A list with an element for each transposed axis, in the order of the axes before the Transpose.
local function restored(list, perm) return views.pick(list, views.inverse(perm)) end

-- The same for the starts and then the ends of all axes.
local function restored_pairs(list, perm)
  return join(restored(sublist(list, 1, #perm), perm), restored(sublist(list, #perm + 1), perm))
end

rule "transpose_below_concat" {
  doc = "A Concat takes on the layout of its leading part.",
  phase = "arrange",
  match = Concat { some(Transpose { "_", perm = any }), as = "concat" },
  rewrite = function(m)
    local leader = origin.leader(m.concat.inputs)
    if not (leader and origin.is(leader, Transpose)) then decline "the leading part is not transposed" end
    local perm = leader.producer.perm
    local parts = map(m.concat.inputs, function(part)
      return part == leader and part.producer.inputs[1] or part:transpose(views.inverse(perm))
    end)
    return views.concat(parts, perm[m.concat.axis + 1]):transpose(perm)
  end,
  examples = function() return Concat { random { 1, 2, 3 }, example(), input { 2, 2, 3 }, axis = 0 } end,
  misses = function() return Concat { example(), Relu { input { 1, 2, 3 } }, axis = 0 } end,
}

-- Whether a part of a Concat must be copied into it, so that it can be transposed on the way.
local function is_copied(part)
  return not part.is_constant and (not part.producer or origin.is(part, Transpose) or origin.is(part, Concat))
end

rule "transpose_above_concat" {
  doc = "A Transpose that could not be cancelled joins the copies that fill a Concat before it.",
  phase = "lower",
  match = Transpose { Concat { some(where("_", is_copied)), as = "concat" }, perm = any "perm" },
  rewrite = function(m)
    local parts = map(m.concat.inputs, function(part) return part:transpose(m.perm) end)
    return views.concat(parts, find(m.perm, m.concat.axis) - 1)
  end,
  examples = function() return Concat { example(), Relu { input { 4, 2, 1 } }, axis = 2 }:transpose { 1, 2, 0 } end,
  misses = function() return Concat { Relu { input { 2, 3 } }, random { 2, 3 }, axis = 0 }:transpose { 1, 0 } end,
}

rule "transpose_below_slice" {
  doc = "Slice first, then transpose.",
  phase = "simplify arrange lower",
  match = Slice { transposed, "starts", "ends", const "axes", "steps" },
  rewrite = function(m)
    return Slice { m.x, m.starts, m.ends, constant(views.pick(m.perm, m.axes.values)):cast(m.axes.dtype), m.steps }
      :transpose(m.perm)
  end,
  examples = function() return Slice { example(), { 3, 1 }, { 0, 3 }, { 0, 2 }, { -2, 1 } } end,
  misses = function() return input { 2, 3 }:slice(1, 0, 2):transpose { 1, 0 } end,
}

rule "transpose_above_expand" {
  doc = "Expand in the order that a Transpose after it asks for, since repeating costs the same in any order.",
  phase = "arrange",
  match = Transpose { Expand { "x", "_" }, as = "view" },
  rewrite = function(m)
    local dims = m.view.output.dims
    return m.x:reshape(views.aligned(m.x, #dims)):transpose(m.view.perm):expand(dims)
  end,
  examples = function() return input { 3, 1 }:expand { 2, 3, 4 }:transpose { 0, 2, 1 } end,
  misses = function() return input { 3, 2 }:transpose { 1, 0 }:expand { 4, 2, 3 } end,
}

rule "transpose_below_pad" {
  doc = "Pad first, then transpose.",
  phase = "arrange",
  match = Pad { transposed, known "pads", optional "value", as = "pad" },
  rewrite = function(m) return m.pad { m.x, restored_pairs(m.pads.values, m.perm), m.value }:transpose(m.perm) end,
  examples = function() return Pad { example(), { 1, 0, 2, 3, 1, -1 }, mode = "edge" } end,
  misses = function() return Pad { input { 2, 3 }, { 1, 0, 0, 1 } }:transpose { 1, 0 } end,
}

rule "transpose_below_history" {
  doc = "A stream's history is kept in the order that its block had before a Transpose.",
  phase = "arrange",
  match = aotc.History { transposed, as = "history" },
  rewrite = function(m) return m.history { m.x, axis = m.perm[m.history.axis + 1] }:transpose(m.perm) end,
  examples = function() return aotc.History { example(), axis = 2, length = 5 } end,
  misses = function() return aotc.History { input { 2, 3 }, axis = 1, length = 2 }:transpose { 1, 0 } end,
}

rule "transpose_above_history" {
  doc = "And in the order that its one reader asks for, so that only the block is transposed.",
  phase = "lower",
  match = Transpose { aotc.History { "x", as = "history" }, perm = any "perm" },
  rewrite = function(m) return m.history { m.x:transpose(m.perm), axis = find(m.perm, m.history.axis) - 1 } end,
  examples = function() return aotc.History { input { 2, 3 }, axis = 1, length = 2 }:transpose { 1, 0 } end,
  misses = function() return aotc.History { example(), axis = 2, length = 5 } end,
}

rule "transpose_below_resize" {
  doc = "Resize first, then transpose.",
  phase = "arrange",
  match = Resize { transposed, optional "roi", optional "scales", optional "sizes", as = "resize" },
  rewrite = function(m)
    return m.resize { m.x, m.roi or false, m.scales or false, m.sizes or false, axes = m.perm }:transpose(m.perm)
  end,
  examples = {
    function() return Resize { example(), false, { 1.0, 2.0, 1.5 }, mode = "linear" } end,
    function() return Resize { example(), false, false, { 4, 5, 2 } } end,
  },
  misses = function() return Resize { input { 2, 3 }, false, { 1.0, 2.0 } }:transpose { 1, 0 } end,
}

rule "transpose_below_softmax" {
  doc = "Take the softmax along the axis where it was, then transpose.",
  phase = "arrange",
  match = any_of(Softmax, LogSoftmax) { transposed, as = "softmax" },
  rewrite = function(m) return m.softmax { m.x, axis = m.perm[m.softmax.axis + 1] }:transpose(m.perm) end,
  examples = function() return Softmax { example(), axis = 0 }, LogSoftmax { example() } end,
  misses = function() return Softmax { input { 2, 3 } }:transpose { 1, 0 } end,
}

local function spatial_norm(x, scale) return LayerNormalization { x, scale or constant(1, "float32"), axis = 2 } end

rule "transpose_below_instance_norm" {
  doc = "Normalise each channel while the channels are last, then transpose.",
  phase = "arrange",
  match = LayerNormalization { transposed, 1, axis = 2, epsilon = any "epsilon" },
  when = function(m) return same(m.perm, join({ 0, m.x.rank - 1 }, range(1, m.x.rank - 1))) end,
  rewrite = function(m) return aotc.InstanceNormalization { m.x, epsilon = m.epsilon }:transpose(m.perm) end,
  examples = function()
    return spatial_norm(input { 2, "n", 4, 5 }:transpose { 0, 3, 1, 2 }),
      spatial_norm(input { 2, 7, 3 }:transpose { 0, 2, 1 })
  end,
  misses = function()
    return spatial_norm(example()), spatial_norm(input { 2, 7, 3 }:transpose { 0, 2, 1 }, random { 7 })
  end,
}

rule "transpose_below_gather" {
  doc = "Gather by a vector of indices first, then transpose.",
  phase = "arrange",
  match = Gather { transposed, where("indices", { rank = 1 }), axis = any "axis" },
  rewrite = function(m) return Gather { m.x, m.indices, axis = m.perm[m.axis + 1] }:transpose(m.perm) end,
  examples = function() return Gather { example(), input({ 5 }, "int64") } end,
  misses = function() return Gather { example(), input({ 5, 2 }, "int64") } end,
}

rule "transpose_below_reduction" {
  doc = "Reduce first, then transpose what is left.",
  phase = "arrange",
  match = Reduction { transposed, const "axes", as = "reduce" },
  when = function(m) return m.axes.count > 0 end,
  rewrite = function(m)
    local y = m.reduce { m.x, views.pick(m.perm, m.axes.values), keepdims = 1 }
    return y:transpose(m.perm):reshape(m.reduce.output.dims)
  end,
  examples = function() return ReduceMean { example(), { 1 }, keepdims = 0 }, ReduceMax { example(), { 0, 2 } } end,
  misses = function() return ReduceSum { input { 2, 3, 4 }, { 1 } }:transpose { 2, 1, 0 } end,
}

rule "transpose_below_argmax" {
  doc = "Find the extreme along the axis where it was, then transpose.",
  phase = "arrange",
  match = any_of(ArgMax, ArgMin) { transposed, as = "search" },
  rewrite = function(m)
    local y = m.search { m.x, axis = m.perm[m.search.axis + 1], keepdims = 1 }
    return y:transpose(m.perm):reshape(m.search.output.dims)
  end,
  examples = function() return ArgMax { example(), axis = 1, keepdims = 0 }, ArgMin { example() } end,
  misses = function() return ArgMax { input { 2, 3, 4 } }:transpose { 2, 1, 0 } end,
}

rule "transpose_into_weights" {
  doc = "A permutation of the features before a fully connected layer permutes the rows of its weights instead.",
  phase = "arrange",
  match = MatMul { Reshape { transposed, "_", as = "flat" }, where(const "w", { rank = 2 }) },
  rewrite = function(m)
    local sizes, groups = views.factor(m.x, m.perm, m.flat.output.dims)
    local features = groups[#groups]
    if views.is_ascending(features) then return nil end
    groups[#groups] = views.sorted(features)
    local rows = map(groups[#groups], function(factor) return find(features, factor) - 1 end)
    local w = m.w:reshape(join(views.pick(sizes, features), { m.w:dim(1) })):transpose(join(rows, { #rows }))
    return MatMul { views.assemble(m.x, sizes, groups), w:reshape(m.w.dims) }
  end,
  examples = function()
    return MatMul { input { 2, 3, 4, 5 }:transpose { 0, 3, 1, 2 }:reshape { 2, 60 }, random { 60, 7 } }
  end,
  misses = function() return MatMul { example():reshape { 8, 3 }, random { 3, 7 } } end,
}

local function swapped(rank) return join(range(rank - 2), { rank - 1, rank - 2 }) end

local function swaps_matrices(perm) return #perm > 1 and same(perm, swapped(#perm)) end

-- An operand whose transpose costs nothing.
local function is_reversible(value)
  return value.rank > 1 and (value.is_constant or origin.is(value, Transpose) and swaps_matrices(value.producer.perm))
end

rule "transposes_into_product" {
  doc = "The transpose of a product of transposes is the product in the other order.",
  phase = "arrange",
  match = Transpose { MatMul { where("a", is_reversible), where("b", is_reversible) }, perm = swaps_matrices },
  rewrite = function(m) return MatMul { m.b:transpose(swapped(m.b.rank)), m.a:transpose(swapped(m.a.rank)) } end,
  examples = function()
    return MatMul { input { 2, 3, 4 }:transpose { 0, 2, 1 }, random { 3, 5 } }:transpose { 0, 2, 1 }
  end,
  misses = function() return MatMul { input { 4, 3 }, random { 3, 5 } }:transpose { 1, 0 } end,
}
