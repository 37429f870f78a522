-- Slices and Concats: each element should be copied once at most.
local origin = import "origin"
local views = import "views"

local EVERY_PHASE = "simplify arrange lower"

rule "needless_slice" {
  doc = "A Slice that takes everything does nothing.",
  phase = EVERY_PHASE,
  match = views.slice_of("x", "slice"),
  rewrite = function(m) return #views.cut_axes(m.x, views.ranges(m.slice)) == 0 and m.x or nil end,
  examples = function() return Slice { input { 3, "n" }, { 0, 0 }, { 3, 1000 } } end,
  misses = function() return views.reverse(input { 3 }, 0) end,
}

rule "compose_slices" {
  doc = "Two Slices in a row are one.",
  phase = EVERY_PHASE,
  match = views.slice_of(views.slice_of("x", "inner"), "outer"),
  rewrite = function(m)
    local inner = views.ranges(m.inner)
    return views.take(
      m.x,
      map(
        views.ranges(m.outer),
        function(span, i)
          return {
            first = inner[i].first + span.first * inner[i].step,
            count = span.count,
            step = span.step * inner[i].step,
          }
        end
      )
    )
  end,
  examples = {
    function() return input { 9, 4 }:slice(0, 1, 9, 2):slice(0, 3, -9, -1):slice(1, 1, 3) end,
    function() return input { "n", 4 }:slice(0, 1, 1000):slice(1, 1, 3) end,
  },
  misses = function() return input { 9, 4 }:slice(0, 1, 9):reshape { 32 }:slice(0, 1, 5) end,
}

rule "slice_above_reshape" {
  doc = "A Slice of axes that a Reshape leaves alone goes before it.",
  phase = "simplify arrange",
  match = views.slice_of(named("shaped", Reshape { "x", "_", allowzero = any }), "slice"),
  when = function(m) return origin.is(m.x, Concat) or origin.is(m.x, Slice) end,
  rewrite = function(m)
    local ranges, moved = views.ranges(m.slice), views.whole(m.x)
    if m.slice.output.count == 0 then return nil end
    for _, axis in ipairs(views.cut_axes(m.shaped, ranges)) do
      moved[views.source_axis(m.x.dims, m.shaped.dims, axis) + 1] = ranges[axis + 1]
    end
    return views.take(m.x, moved):reshape(m.slice.output.dims)
  end,
  examples = function() return input { 3, 4, 5 }:slice(0, 1, 3):reshape { 8, 1, 5 }:slice(2, 1, 4) end,
  misses = function() return input { 3, 4, 5 }:slice(0, 1, 3):reshape { 8, 1, 5 }:slice(0, 1, 4) end,
}

-- How many of a node's first inputs have its result's rows, if it works on each row alone.
local function inputs_by_rows(node)
  local x, w = node.inputs[1], node.inputs[2]
  if node:is(Elementwise) then return #node.inputs end
  if node:is(any_of(LayerNormalization, RMSNormalization)) then
    local is_plain = node.axis == x.rank - 1 and w.rank <= 1 and (node.inputs[3] or w).rank <= 1
    return is_plain and all(sublist(node.outputs, 2), function(extra) return extra.uses == 0 end) and 1
  end
  if node:is(aotc.IntegerConv) then
    return w.count == w:dim(-2) * w:dim(-1) and product(node.strides) == 1 and same(node.pads, repeated(0, #node.pads))
      and 1
  end
  return (node:is(aotc.BlockMatMul) or node:is(MatMul) and w.rank == 2) and 1
end

local function scored(x)
  return Tanh { MatMul { RMSNormalization { x, random { 4 } }, random { 4, 5 } } + random { 5 } }
end

rule "one_position_first" {
  doc = "Where only one position is kept, the products, norms and elementwise operators before that make no others.",
  match = views.slice_of("y", "slice"),
  when = function(m) return m.y.producer and m.y.producer.output == m.y and origin.only_reader(m.y) end,
  rewrite = function(m)
    local node, ranges = m.y.producer, views.ranges(m.slice)
    local count, axes = inputs_by_rows(node), views.cut_axes(m.y, ranges)
    if not count or not same(axes, { m.y.rank - 2 }) or m.slice.output:dim(-2) ~= 1 then return nil end
    local inputs, row = node.inputs, ranges[m.y.rank - 1]
    for i = 1, count do
      local x = inputs[i]
      if x and x.rank >= 2 and x:dim(-2) ~= 1 then
        if x:dim(-2) ~= m.y:dim(-2) then decline "an operand may be broadcast" end
        inputs[i] = x:slice(-2, row.first, row.first + 1)
      end
    end
    return node(inputs)
  end,
  examples = function()
    local x = input { 2, "n", 4 }
    return scored(x):slice(1, x:dim(1) - 1, x:dim(1))
  end,
  misses = function() return scored(input { 2, 3, 4 }):slice(1, 0, 2), scored(input { 2, 3, 4 }):slice(2, 0, 1) end,
}

local function three_parts() return Concat { input { 2, 3 }, input { 4, 3 }, input { "n", 3 }, axis = 0 } end

local function is_copied_anyway(value)
  local reader = origin.only_reader(value)
  if reader and reader:is(Reshape) then value, reader = reader.output, origin.only_reader(reader.output) end
  return value.is_output or reader and reader:is(Concat)
end

rule "slice_of_concat" {
  doc = "A Slice of a Concat reads the parts themselves, where that adds no copy.",
  phase = EVERY_PHASE,
  match = views.slice_of(Concat { each "_", as = "concat", shared = true }, "slice"),
  rewrite = function(m)
    local pieces = views.pieces(m.concat, views.ranges(m.slice))
    if not (#pieces == 1 or origin.only_reader(m.concat.output) or is_copied_anyway(m.slice.output)) then
      decline "the Concat has other readers"
    end
    return #pieces > 0 and views.concat(pieces, m.concat.axis) or nil
  end,
  examples = {
    function() return three_parts():slice(0, 1, 6, 2) end,
    function() return three_parts():slice(1, 0, 3, 2) end,
    function()
      local whole = three_parts()
      return whole, whole:slice(0, 6, 1000)
    end,
  },
  misses = {
    function() return three_parts():slice(0, 5, 0, -1) end,
    function()
      local whole = three_parts()
      return whole, Relu { whole:slice(0, 1, 5) }
    end,
  },
}

rule "reshape_above_concat" {
  doc = "A Reshape that only joins a Concat's axis with those after it, or adds axes of size 1, goes before it.",
  phase = EVERY_PHASE,
  match = Reshape { Concat { each "parts", as = "concat" }, "_", as = "view" },
  rewrite = function(m)
    local from, dims, axis, inner = m.concat.output.dims, m.view.output.dims, nil, nil
    for _, stretch in ipairs(views.stretches(from, dims)) do
      if #stretch.to > 1 or #stretch.from > 1 and stretch.from[1] ~= m.concat.axis then return nil end
      if stretch.from[1] == m.concat.axis then axis, inner = stretch.to[1], sublist(stretch.from, 2) end
    end
    return axis
      and views.concat(
        map(
          m.parts,
          function(part)
            return part:reshape(
              views.resized(m.view.output, axis, part:dim(m.concat.axis) * product(views.pick(from, inner)))
            )
          end
        ),
        axis
      )
  end,
  examples = function() return Concat { input { 4, 1, 3 }, input { 4, 2, 3 }, axis = 1 }:reshape { 1, 4, 9 } end,
  misses = function() return Concat { input { 4, 1, 3 }, input { 4, 2, 3 }, axis = 1 }:reshape { 12, 3 } end,
}

rule "flatten_concat" {
  doc = "A Concat drops its empty parts, and takes in those of a Concat along the same axis.",
  phase = EVERY_PHASE,
  match = Concat { each "parts", axis = any "axis" },
  rewrite = function(m)
    local parts = {}
    for _, part in ipairs(m.parts) do
      local nested = origin.is(part, Concat) and part.producer.axis == m.axis and origin.only_reader(part)
      for _, piece in ipairs(nested and part.producer.inputs or { part }) do
        if piece:dim(m.axis) ~= 0 then parts[#parts + 1] = piece end
      end
    end
    if #parts == 0 or #parts > 1 and same(parts, m.parts) or #parts > max(#m.parts, views.MOST_PARTS) then
      return nil
    end
    return views.concat(parts, m.axis)
  end,
  examples = {
    function() return Concat { input { 1, 3 }, three_parts(), axis = 0 } end,
    function() return Concat { input { 0, 3 }, input { 2, 3 }, axis = 0 } end,
  },
  misses = function()
    local whole = three_parts()
    return Concat { whole, whole, axis = 1 }
  end,
}

-- One Slice for two that continue each other along the axis, or nil.
local function joined(a, b, axis)
  if not (origin.is(a, Slice) and origin.is(b, Slice) and a.producer.inputs[1] == b.producer.inputs[1]) then
    return nil
  end
  local ranges, next_ranges = views.ranges(a.producer), views.ranges(b.producer)
  for i, span in ipairs(ranges) do
    local first = i == axis + 1 and span.first + span.count * span.step or span.first
    if next_ranges[i].first ~= first or next_ranges[i].step ~= span.step then return nil end
  end
  ranges[axis + 1].count = a:dim(axis) + b:dim(axis)
  return views.take(a.producer.inputs[1], ranges)
end

rule "concat_of_slices" {
  doc = "Neighbouring Slices of one tensor are one Slice.",
  phase = "simplify arrange",
  match = Concat { each "parts", axis = any "axis" },
  rewrite = function(m)
    local parts = {}
    for _, part in ipairs(m.parts) do
      local both = #parts > 0 and joined(parts[#parts], part, m.axis)
      parts[both and #parts or #parts + 1] = both or part
    end
    return #parts < #m.parts and views.concat(parts, m.axis) or nil
  end,
  examples = function()
    local x = input { 2, 9 }
    return Concat { x:slice(1, 1, 3), x:slice(1, 3, 7), x, axis = 1 }
  end,
  misses = function()
    local x = input { 2, 9 }
    return Concat { x:slice(1, 3, 7), x:slice(1, 1, 3), axis = 1 },
      Concat { x:slice(1, 0, 3), x:slice(1, 3, 6), axis = 0 }
  end,
}

-- Where a part of a space-to-depth starts in its block, if it is one.
local function block_offset(part, x, blocks)
  local ranges = views.ranges(part)
  local function fits(span, i) return span.step == blocks[i] and span.count * span.step == x:dim(i - 1) end
  return all(ranges, fits) and map(ranges, function(span) return span.first end) or decline "the slices do not tile"
end

local function focus(x, offsets)
  return views.concat(map(offsets, function(at) return Slice { x, at, { 99, 99 }, { 2, 3 }, { 2, 2 } } end), 1)
end

rule "space_to_depth_slices" {
  doc = "Strided Slices that tile an image, joined along the channels, are a Transpose between Reshapes.",
  match = Concat { each(views.slice_of("sources", "slices")), axis = 1 },
  when = function(m) return m.sources[1].rank == 4 and same(m.sources, repeated(m.sources[1], #m.sources)) end,
  rewrite = function(m)
    local x, blocks = m.sources[1], map(views.ranges(m.slices[1]), function(span) return span.step end)
    local down, across, dims = blocks[3], blocks[4], m.slices[1].output.dims
    local offsets = map(m.slices, function(slice) return block_offset(slice, x, blocks) end)
    if #offsets ~= down * across or product(blocks) ~= #offsets or #offsets == 1 then return nil end
    local by_rows = all(offsets, function(at, i) return at[3] * across + at[4] == i - 1 end)
    if not by_rows and not all(offsets, function(at, i) return at[4] * down + at[3] == i - 1 end) then return nil end
    local sizes = { dims[1], dims[2], dims[3], down, dims[4], across }
    return views.assemble(x, sizes, { { 0 }, by_rows and { 3, 5, 1 } or { 5, 3, 1 }, { 2 }, { 4 } })
  end,
  examples = {
    function() return focus(input { 1, 3, 4, 6 }, { { 0, 0 }, { 1, 0 }, { 0, 1 }, { 1, 1 } }) end,
    function() return focus(input { 2, 3, 4, 6 }, { { 0, 0 }, { 0, 1 }, { 1, 0 }, { 1, 1 } }) end,
  },
  misses = function() return focus(input { 1, 3, 4, 6 }, { { 0, 0 }, { 1, 1 }, { 0, 1 }, { 1, 0 } }) end,
}
