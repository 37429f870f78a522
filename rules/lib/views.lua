-- Arithmetic on permutations, slices and reshapes.
local views = {}

views.MAX_RANK = 10
-- No rule makes a Concat grow beyond this, which keeps a chain of them from taking quadratic time.
views.MOST_PARTS = 64

function views.inverse(perm)
  local inverse = {}
  for position, axis in ipairs(perm) do inverse[axis + 1] = position - 1 end
  return inverse
end

-- The elements of `list` at these axes.
function views.pick(list, axes)
  return map(axes, function(axis) return list[axis + 1] end)
end

function views.sorted(list, before)
  local copy = join(list)
  table.sort(copy, before)
  return copy
end

function views.is_ascending(list) return same(list, views.sorted(list)) end

-- The dimensions of x, with ones in front as broadcasting to this rank puts them.
function views.aligned(x, rank) return join(repeated(1, rank - x.rank), x.dims) end

-- The dimensions of x, with another size on one axis.
function views.resized(x, axis, size)
  local dims = x.dims
  dims[axis + 1] = size
  return dims
end

function views.concat(parts, axis)
  if #parts == 1 then return parts[1] end
  local node = join(parts)
  node.axis = axis
  return Concat(node)
end

-- One element of a vector, as a vector. It is taken from the part that it came from, which may be a constant.
function views.element(list, index)
  if list.producer and list.producer:is(Concat) then
    for _, part in ipairs(list.producer.inputs) do
      if index < part.count then return views.element(part, index) end
      index = index - part.count
    end
  end
  return list:slice(0, index, index + 1)
end

-- A range is { first, count, step } along one axis.
function views.whole(x)
  return map(x.dims, function(size) return { first = 0, count = size, step = 1 } end)
end

function views.is_whole(span, size) return span.first == 0 and span.count == size and span.step == 1 end

-- The range that a Slice node takes on each axis.
function views.ranges(slice)
  local x, starts, _, axes, steps = table.unpack(slice.inputs)
  if not (starts.is_known and (not steps or steps.is_constant)) then decline "the slice depends on data" end
  local ranges = views.whole(x)
  for i, first in ipairs(starts.values) do
    local axis, step = x:axis(axes and axes.values[i] or i - 1), steps and steps.values[i] or 1
    local size, count = x:dim(axis), slice.output:dim(axis)
    if low(first) < 0 and high(first) >= 0 then decline "the slice may start from either end" end
    if high(first) < 0 then first = max(max(first, -high(size)) + size, 0) end
    first = min(min(first, high(size)), step > 0 and size or size - 1)
    ranges[axis + 1] = { first = first, count = count, step = count == 1 and 1 or step }
  end
  return ranges
end

-- The axes on which ranges leave something out of x.
function views.cut_axes(x, ranges)
  return filter(range(x.rank), function(axis) return not views.is_whole(ranges[axis + 1], x:dim(axis)) end)
end

-- The inverse of views.ranges.
function views.take(x, ranges)
  local axes, starts, ends, steps = views.cut_axes(x, ranges), {}, {}, {}
  for i, axis in ipairs(axes) do
    local span = ranges[axis + 1]
    starts[i], ends[i], steps[i] = span.first, span.first + span.count * span.step, span.step
    if span.step < 0 then ends[i] = ends[i] - x:dim(axis) end -- From the back, so that it can lie before element 0.
  end
  local taken = #axes == 0 and x or Slice { x, starts, ends, axes, steps }
  local exact = all(ranges, function(span, i) return span.count == taken:dim(i - 1) end)
  return exact and taken or decline "the slice's size cannot be proved"
end

-- The pattern of any Slice of `source`, captured as a node.
function views.slice_of(source, name) return Slice { source, "_", "_", "_", "_", as = name } end

-- What these ranges of a Concat node's result take from each of its parts, in order.
function views.pieces(concat, ranges)
  local axis, pieces, start = concat.axis, {}, 0
  local first, count, step = ranges[axis + 1].first, ranges[axis + 1].count, ranges[axis + 1].step
  if step < 0 then decline "the slice runs backwards" end
  local function taken_before(place) return min(max((place - first + step - 1) // step, 0), count) end
  for _, part in ipairs(concat.inputs) do
    local from, to = taken_before(start), taken_before(start + part:dim(axis))
    if high(to - from) > 0 then
      local cut = join(ranges)
      cut[axis + 1] = { first = first + from * step - start, count = to - from, step = step }
      if low(cut[axis + 1].first) < 0 then decline "which parts it takes depends on a size" end
      pieces[#pieces + 1] = views.take(part, cut)
    end
    start = start + part:dim(axis)
  end
  return pieces
end

function views.reverse(x, axis) return x:slice(axis, -1, math.mininteger, -1) end

local function divides(a, b) return b // a * a == b end

-- The axes of a transposed tensor that are longer than 1, with those joined that were neighbours before as well.
local function runs_of(dims, perm)
  local long = filter(range(#dims), function(axis) return dims[axis + 1] ~= 1 end)
  local runs = {}
  for _, axis in ipairs(perm) do
    local place, run = find(long, axis), runs[#runs]
    if place and run and run.place + 1 == place then
      run.place, run.size = place, run.size * dims[axis + 1]
    elseif place then
      runs[#runs + 1] = { place = place, size = dims[axis + 1] }
    end
  end
  return runs
end

-- Describes x:transpose(perm):reshape(dims) by factors: x, reshaped to `sizes`, has one axis for each, and `groups`
-- lists for each axis of the result the factors that it is made of. Declines if the reshape cuts across factors.
function views.factor(x, perm, dims)
  if x.count == 0 then decline "the tensor is empty" end
  local runs, current, factors, groups = runs_of(x.dims, perm), 1, {}, {}
  for axis, size in ipairs(dims) do
    groups[axis] = {}
    while size ~= 1 do
      local run = runs[current] or decline "the sizes cannot be matched"
      local part = divides(run.size, size) and run.size or size
      if not divides(part, run.size) then decline "the reshape cuts across the transposed axes" end
      factors[#factors + 1] = { size = part, order = run.place * 64 + #factors }
      table.insert(groups[axis], factors[#factors])
      size, run.size = size // part, run.size // part
      if run.size == 1 then current = current + 1 end
    end
  end
  if #factors > views.MAX_RANK or runs[current] then decline "the sizes cannot be matched" end
  table.sort(factors, function(a, b) return a.order < b.order end)
  local function number(factor) return find(factors, factor) - 1 end
  return map(factors, function(factor) return factor.size end),
    map(groups, function(group) return map(group, number) end)
end

-- Whether every axis is one factor at most, so that a reshape and then a transpose make the tensor.
function views.is_plain(groups)
  return all(groups, function(group) return #group <= 1 end)
end

-- The inverse of views.factor.
function views.assemble(x, sizes, groups)
  local order = join(table.unpack(groups))
  local dims = map(groups, function(group) return product(views.pick(sizes, group)) end)
  if views.is_ascending(order) then return x:reshape(dims) end
  if not views.is_plain(groups) then return x:reshape(sizes):transpose(order):reshape(dims) end
  local long, perm = filter(range(#dims), function(axis) return #groups[axis + 1] == 1 end), range(#dims)
  for i, axis in ipairs(long) do perm[axis + 1] = long[order[i] + 1] end
  return x:reshape(views.pick(dims, views.inverse(perm))):transpose(perm)
end

-- Cuts two shapes of one count into the shortest stretches of equal count: a list of { from = axes, to = axes }.
-- Axes of size 1 belong to none.
function views.stretches(from, to)
  local function long(dims)
    return filter(range(#dims), function(axis) return dims[axis + 1] ~= 1 end)
  end
  local stretches, sources, targets = {}, long(from), long(to)
  local function shortest()
    for i = 1, #sources do
      for j = 1, #targets do
        local stretch = { from = sublist(sources, 1, i), to = sublist(targets, 1, j) }
        if product(views.pick(from, stretch.from)) == product(views.pick(to, stretch.to)) then return stretch end
      end
    end
    decline "the sizes cannot be matched"
  end
  if product(from) == 0 then decline "the tensor is empty" end
  while #sources + #targets > 0 do
    local stretch = shortest()
    stretches[#stretches + 1] = stretch
    sources, targets = sublist(sources, #stretch.from + 1, #sources), sublist(targets, #stretch.to + 1, #targets)
  end
  return stretches
end

-- The axis of the shape `from` that a reshape turns into this axis of `to`, whole and alone.
function views.source_axis(from, to, axis)
  for _, stretch in ipairs(views.stretches(from, to)) do
    if #stretch.from == 1 and same(stretch.to, { axis }) then return stretch.from[1] end
  end
  decline "the Reshape changes that axis"
end

return views
