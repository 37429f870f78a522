-- Gathers and scatters whose indices are constant or repeated.
local origin = import "origin"
local views = import "views"

local MOST_INDICES = 1 << 18
local MOST_CHANNELS = 4096
local MOST_RUNS = 8

local function is_short(indices) return indices.count > 0 and indices.count <= MOST_INDICES end

-- An index counted from the front. One outside the axis is left to give its status at run time.
local function position(index, size)
  if not (index < size and -index <= size) then decline "an index may lie outside its axis" end
  return index < 0 and index + size or index
end

local function positions(indices, size)
  return map(indices.values, function(index) return position(index, size) end)
end

rule "gather_as_slice" {
  doc = "A Gather of evenly spaced constant indices is a view.",
  phase = "simplify arrange",
  match = Gather { "x", where(const "indices", is_short), as = "gather" },
  rewrite = function(m)
    local axis, ranges = m.gather.axis, views.whole(m.x)
    local places = positions(m.indices, m.x:dim(axis))
    local step = places[2] and places[2] - places[1] or 1
    if not (is_fixed(step) and all(places, function(place, i) return place == places[1] + (i - 1) * step end)) then
      decline "the indices are not evenly spaced"
    end
    ranges[axis + 1] = { first = places[1], count = step == 0 and 1 or #places, step = step == 0 and 1 or step }
    return views.take(m.x, ranges):expand(views.resized(m.x, axis, #places)):reshape(m.gather.output.dims)
  end,
  examples = function()
    local x = input { 3, 7 }
    return Gather { input { "n", 2 }, -1 }, Gather { x, { 6, 3, 0 }, axis = 1 }, Gather { x, { 1, -2 } }
  end,
  misses = function() return Gather { input { 7 }, { 0, 1, 3 } } end,
}

-- The ranges that these rows of coordinates cover, if they cover them once and in order.
local function box_of(x, indices)
  local depth, coordinates, ranges = indices:dim(-1), indices.values, views.whole(x)
  local rows, period = #coordinates // depth, 1
  for axis = depth, 1, -1 do
    local function at(row) return position(coordinates[row * depth + axis], x:dim(axis - 1)) end
    local first, count = at(0), at(rows - 1) - at(0) + 1
    if not (is_fixed(count) and count > 0) then decline "the indices do not form a box" end
    for row = 0, rows - 1 do
      if at(row) ~= first + row // period % count then decline "the indices do not form a box" end
    end
    ranges[axis], period = { first = first, count = count, step = 1 }, period * count
  end
  return period == rows and ranges or decline "the indices do not form a box"
end

-- x with `block` in place of the ranges, where both already agree on the axes before `axis`.
local function replaced(x, ranges, block, axis)
  if axis == x.rank then return block end
  local first, last = ranges[axis + 1].first, ranges[axis + 1].first + ranges[axis + 1].count
  local parts = { replaced(x:slice(axis, first, last), ranges, block, axis + 1) }
  if first ~= 0 then table.insert(parts, 1, x:slice(axis, 0, first)) end
  if last ~= x:dim(axis) then table.insert(parts, x:slice(axis, last, x:dim(axis))) end
  return views.concat(parts, axis)
end

local function scatter(rows, reduction)
  local indices = constant(join(table.unpack(rows)), "int64", { #rows, 2 })
  return ScatterND { input { 3, 4, 2 }, indices, input { #rows, 2 }, reduction = reduction }
end

rule "scatter_as_concat" {
  doc = "A ScatterND that overwrites a box is a Concat of the updates and the Slices around them.",
  match = ScatterND { "x", where(const "indices", is_short), "updates" },
  rewrite = function(m)
    local ranges = box_of(m.x, m.indices)
    return replaced(m.x, ranges, m.updates:reshape(map(ranges, function(span) return span.count end)), 0)
  end,
  examples = function() return scatter { { 1, 1 }, { 1, 2 }, { -1, 1 }, { 2, 2 } } end,
  misses = {
    function() return scatter { { 1, 1 }, { 1, 2 }, { 2, 2 } }, scatter { { 1, 2 }, { 1, 1 } } end,
    function() return scatter({ { 1, 1 } }, "add") end,
  },
}

local function scatter_rows(width)
  local rows = ArgMax { input { 2, 4 }, axis = 1 }
  return ScatterElements { input { 4, 3 }, Expand { rows, { 2, width } }, input { 2, width }, reduction = "add" }
end

rule "scatter_of_whole_rows" {
  doc = "A ScatterElements with one index for each row, expanded, is a ScatterND.",
  match = ScatterElements { "x", Expand { "rows", "_" }, "updates", axis = 0, reduction = any "reduction" },
  when = function(m)
    local function is_whole(axis) return axis == 0 or m.rows:dim(axis) == 1 and m.updates:dim(axis) == m.x:dim(axis) end
    return m.rows.rank == m.x.rank and m.rows:dim(0) == m.updates:dim(0) and all(range(m.x.rank), is_whole)
  end,
  rewrite = function(m)
    return ScatterND { m.x, m.rows:reshape({ m.rows:dim(0), 1 }):cast "int64", m.updates, reduction = m.reduction }
  end,
  examples = function() return scatter_rows(3) end,
  misses = function() return scatter_rows(2) end,
}

-- A channel shuffle travels as a Gather, through Slices and Concats, until a convolution's weights absorb it.

local function gather_of(source)
  return Gather { source, where(where(const "indices", { rank = 1 }), is_short), axis = any "axis" }
end

local function shuffled(x) return Gather { x, { 0, 3, 1, 4, 2, 5 }, axis = 1 } end

rule "channel_shuffle_as_gather" {
  doc = "A Transpose that only permutes the channels is a Gather.",
  match = Reshape { Transpose { "x", perm = any "perm" }, "_", as = "view" },
  when = function(m)
    local reader = origin.only_reader(m.view.output)
    return m.view.output.rank > 2 and not (reader and reader:is(Transpose))
  end,
  rewrite = function(m)
    local dims = m.view.output.dims
    local sizes, groups = views.factor(m.x, m.perm, dims)
    local shuffle = groups[2]
    groups[2] = views.sorted(shuffle)
    if #shuffle < 2 or not views.is_ascending(join(table.unpack(groups))) then return nil end
    if not is_fixed(dims[2]) or dims[2] > MOST_CHANNELS then decline "there are too many channels" end
    local order = map(shuffle, function(factor) return factor - groups[2][1] end)
    local indices = constant(range(dims[2])):reshape(views.pick(sizes, groups[2])):transpose(order)
    return Gather { m.x:reshape(dims), indices:reshape { dims[2] }, axis = 1 }
  end,
  examples = function()
    return Relu { input { 2, 6, 2, 5 }:reshape { 2, 2, 3, 2, 5 }:transpose { 0, 2, 1, 3, 4 }:reshape { 2, 6, 2, 5 } }
  end,
  misses = function() return Relu { input { 2, 2, 5, 3 }:transpose { 0, 3, 1, 2 }:reshape { 2, 6, 5 } } end,
}

rule "slice_of_gather" {
  doc = "A Slice along the axis of a Gather slices its indices.",
  match = views.slice_of(Gather { "x", where(const "indices", { rank = 1 }), as = "gather", shared = true }, "slice"),
  when = function(m)
    local whole = m.gather.output
    return not whole.is_output and all(whole.readers, function(reader) return reader:is(Slice) end)
  end,
  rewrite = function(m)
    local axis, ranges = m.gather.axis, views.ranges(m.slice)
    if not same(views.cut_axes(m.gather.output, ranges), { axis }) then return nil end
    positions(m.indices, m.x:dim(axis))
    return m.gather { m.x, views.take(m.indices, { ranges[axis + 1] }) }
  end,
  examples = function()
    local y = shuffled(input { 2, 6 })
    return y:slice(1, 0, 3), y:slice(1, 3, 6)
  end,
  misses = function() return shuffled(input { 2, 6 }):slice(0, 0, 1) end,
}

rule "compose_gathers" {
  doc = "Two Gathers of constant indices along one axis are one.",
  match = Gather { gather_of "x", const "outer", axis = any "axis" },
  rewrite = function(m)
    positions(m.indices, m.x:dim(m.axis))
    return Gather { m.x, Gather { m.indices, m.outer }, axis = m.axis }
  end,
  examples = function() return shuffled(shuffled(input { 2, 6 })) end,
  misses = function() return Gather { shuffled(input { 2, 6 }), { 1, 0, 0 } } end,
}

rule "shuffle_below_concat" {
  doc = "A permuted part of a Concat can stay as it was, if a Gather after the Concat takes over the permutation.",
  match = Gather {
    Concat { some(named("part", gather_of "x")), axis = any "axis", as = "concat" },
    const "outer",
    axis = any "axis",
  },
  when = function(m) return is_fixed(m.concat.output:dim(m.axis)) and m.indices.count == m.x:dim(m.axis) end,
  rewrite = function(m)
    local indices = {}
    local parts = map(m.concat.inputs, function(part)
      local first, size = #indices, part:dim(m.axis)
      local places = part == m.part and positions(m.indices, size) or range(size)
      indices = join(indices, map(places, function(place) return first + place end))
      return part == m.part and m.x or part
    end)
    return Gather { views.concat(parts, m.axis), Gather { constant(indices), m.outer }, axis = m.axis }
  end,
  examples = function() return shuffled(Concat { input { 2, 1 }, shuffled(input { 2, 6 }), axis = 1 }) end,
  misses = function() return shuffled(Concat { input { 1, 6 }, shuffled(input { 2, 6 }), axis = 0 }) end,
}

-- Sorted, distinct positions as ranges.
local function runs_of(places)
  local runs = {}
  for i, place in ipairs(places) do
    if place == places[i - 1] then decline "an index repeats" end
    if place - 1 ~= places[i - 1] then runs[#runs + 1] = { first = place, count = 0, step = 1 } end
    runs[#runs].count = runs[#runs].count + 1
  end
  return #runs <= MOST_RUNS and runs or decline "the indices are scattered"
end

rule "gather_of_concat" {
  doc = "A Gather of a few runs of a Concat is a permutation of a Concat of just those.",
  match = gather_of(Concat { each "_", axis = any "axis", as = "concat", shared = true }),
  when = function(m)
    local size = m.concat.output:dim(m.axis)
    return is_fixed(size) and m.indices.count < size
  end,
  rewrite = function(m)
    local places, pieces, ranks = positions(m.indices, m.concat.output:dim(m.axis)), {}, {}
    local in_order, ranges = views.sorted(places), views.whole(m.concat.output)
    for _, run in ipairs(runs_of(in_order)) do
      ranges[m.axis + 1] = run
      pieces = join(pieces, views.pieces(m.concat, ranges))
    end
    for i, place in ipairs(in_order) do ranks[place] = i - 1 end
    return Gather { views.concat(pieces, m.axis), map(places, function(place) return ranks[place] end), axis = m.axis }
  end,
  examples = function() return shuffled(Concat { input { 2, 4 }, input { 2, 4 }, axis = 1 }) end,
  misses = function() return shuffled(Concat { input { 2, 4 }, input { 2, 2 }, axis = 1 }) end,
}
