-- Chains of Reshape and Transpose come down to one Transpose at most, which stands last wherever it can.
local origin = import "origin"
local views = import "views"

local EVERY_PHASE = "simplify arrange lower"

rule "needless_view" {
  doc = "A Reshape or an Expand to the same shape does nothing.",
  phase = EVERY_PHASE,
  match = any_of(Reshape, Expand) { "x", "_", as = "view" },
  rewrite = function(m) return same(m.x.dims, m.view.output.dims) and m.x or nil end,
  examples = function() return Reshape { input { 2, "n" }, { 2, -1 } }, Expand { input { 2, 3 }, { 1, 3 } } end,
  misses = function() return Reshape { input { 2, 3 }, { 3, 2 } }, Expand { input { 2, 1 }, { 1, 3 } } end,
}

rule "compose_reshapes" {
  doc = "Of two Reshapes in a row, only the second counts.",
  phase = EVERY_PHASE,
  match = Reshape { Reshape { "x", "_", allowzero = any }, "_", as = "view" },
  rewrite = function(m) return m.x:reshape(m.view.output.dims) end,
  examples = function() return input { 2, 6 }:reshape { 3, 4 }:reshape { 12, 1 } end,
  misses = function() return Relu { input { 2, 6 }:reshape { 3, 4 } }:reshape { 12, 1 } end,
}

rule "compose_transposes" {
  doc = "Two permutations in a row are one, or none.",
  phase = EVERY_PHASE,
  match = Transpose { Transpose { "x", perm = any "inner" }, perm = any "outer" },
  rewrite = function(m) return m.x:transpose(views.pick(m.inner, m.outer)) end,
  examples = function() return input { 2, 3, 4 }:transpose { 1, 0, 2 }:transpose { 0, 2, 1 } end,
  misses = function() return input { 2, 3 }:transpose { 1, 0 } end,
}

rule "transpose_as_reshape" {
  doc = "A permutation that moves only axes of size 1 is a Reshape.",
  phase = EVERY_PHASE,
  match = Transpose { "x", as = "view" },
  when = function(m)
    return views.is_ascending(filter(m.view.perm, function(axis) return m.x:dim(axis) ~= 1 end))
  end,
  rewrite = function(m) return m.x:reshape(m.view.output.dims) end,
  examples = function()
    return input { 2, 1, "n" }:transpose { 1, 0, 2 }, Transpose { input { 2, 2 }, perm = { 0, 1 } }
  end,
  misses = function() return input { 2, 1, 2 }:transpose { 2, 1, 0 } end,
}

rule "expand_as_reshape" {
  doc = "An Expand that repeats nothing is a Reshape.",
  phase = EVERY_PHASE,
  match = Expand { "x", "_", as = "view" },
  rewrite = function(m) return m.x.count == m.view.output.count and m.x:reshape(m.view.output.dims) or nil end,
  examples = function() return input { 3 }:expand { 1, 1, 3 } end,
  misses = function() return input { 3 }:expand { 2, 3 } end,
}

local reshaped_transpose = Reshape { Transpose { "x", perm = any "perm" }, "_", as = "view" }

rule "transpose_below_reshape" {
  doc = "A Reshape that splits axes, or joins those that were neighbours all along, can go before the Transpose.",
  phase = EVERY_PHASE,
  match = reshaped_transpose,
  rewrite = function(m)
    local sizes, groups = views.factor(m.x, m.perm, m.view.output.dims)
    return views.is_plain(groups) and views.assemble(m.x, sizes, groups) or nil
  end,
  examples = {
    function() return input { 1, 4, 5, 6 }:transpose { 0, 3, 1, 2 }:reshape { 2, 3, 1, 20 } end,
    function() return Reshape { input { 2, "n", 3, 4 }:transpose { 0, 3, 1, 2 }, { 2, 4, -1 } } end,
  },
  misses = {
    function() return input { 4, 6 }:transpose { 1, 0 }:reshape { 24 } end,
    function() return input { 4, 6 }:transpose { 1, 0 }:reshape { 4, 6 } end,
  },
}

local two_transposes = Transpose { reshaped_transpose, perm = any "outer" }

local function shuffled_twice() return input { 3, 4 }:transpose { 1, 0 }:reshape { 2, 6 }:transpose { 1, 0 } end

rule "compose_across_reshape" {
  doc = "Two Transposes with a Reshape between them are one, on a finer shape.",
  phase = "simplify lower",
  match = two_transposes,
  rewrite = function(m)
    local sizes, groups = views.factor(m.x, m.perm, m.view.output.dims)
    return views.assemble(m.x, sizes, views.pick(groups, m.outer))
  end,
  examples = shuffled_twice,
  misses = function() return input { 3, 4 }:transpose { 1, 0 }:reshape { 3, 4 }:transpose { 1, 0 } end,
}

rule "cancel_across_reshape" {
  doc = "The same before a last Reshape, where it cannot undo what shuffle_channels_last did.",
  phase = "arrange",
  match = Reshape { two_transposes, "_", as = "last" },
  rewrite = function(m)
    local sizes, groups = views.factor(m.x, m.perm, m.view.output.dims)
    local order = join(table.unpack(views.pick(groups, m.outer)))
    return m.x:reshape(sizes):transpose(order):reshape(m.last.output.dims)
  end,
  examples = function() return shuffled_twice():reshape { 12 } end,
  misses = shuffled_twice,
}

rule "shuffle_channels_last" {
  doc = "A shuffle of a convolution's result stays channels-last, with a Transpose after it that can sink and cancel.",
  phase = "arrange",
  match = reshaped_transpose,
  when = function(m) return m.view.output.rank > 2 and origin.is_channels_last(m.x) end,
  rewrite = function(m)
    local sizes, groups = views.factor(m.x, m.perm, m.view.output.dims)
    local long, perm = filter(range(#groups), function(axis) return #groups[axis + 1] > 0 end), range(#groups)
    local function outermost(axis) return min(math.maxinteger, table.unpack(groups[axis + 1])) end
    local in_memory = views.sorted(long, function(a, b) return outermost(a) < outermost(b) end)
    if same(in_memory, long) then return nil end
    for i, axis in ipairs(long) do perm[axis + 1] = in_memory[i] end
    return views.assemble(m.x, sizes, views.pick(groups, perm)):transpose(views.inverse(perm))
  end,
  examples = function()
    local y = aotc.Conv { input { 1, 3, 5, 2 }, random { 1, 1, 2, 8 } }
    return y:reshape { 1, 3, 5, 2, 2, 2 }:transpose { 0, 3, 1, 4, 2, 5 }:reshape { 1, 2, 6, 10 }
  end,
  misses = function()
    local y = aotc.Conv { input { 1, 3, 5, 2 }, random { 1, 1, 2, 8 } }
    return y:reshape { 1, 3, 5, 2, 2, 2 }:transpose { 0, 1, 4, 2, 5, 3 }:reshape { 1, 6, 10, 2 }
  end,
}
