-- Elementwise operators rise above views, to the kernel whose epilogue they can be.
local origin = import "origin"
local views = import "views"

local LARGEST_REPEATED_CONSTANT = 1 << 14
local MOST_READERS = 8
local DEEPEST_CONCAT = 3

-- The node again, on the value that `leader` is a view of, and with `adapt` applied to the other operands.
local function rebuilt(node, leader, adapt)
  return node(map(node.inputs, function(value)
    if value == leader then return leader.producer.inputs[1] end
    return value and (value.count == 1 and value:reshape {} or adapt(value))
  end))
end

rule "elementwise_above_transpose" {
  doc = "An elementwise operator takes on the layout of its leading operand.",
  phase = "arrange",
  match = Elementwise { some(Transpose { "_", perm = any }), as = "node" },
  rewrite = function(m)
    local leader = origin.leader_of(m.node, Transpose)
    local perm = leader.producer.perm
    local function adapt(value) return value:reshape(views.aligned(value, #perm)):transpose(views.inverse(perm)) end
    return rebuilt(m.node, leader, adapt):transpose(perm)
  end,
  examples = {
    function() return Clip { input { 2, 3, 4 }:transpose { 2, 0, 1 }, false, 0.5 } end,
    function() return input { 3 } - input { 2, 3, "n" }:transpose { 2, 0, 1 } end,
    function() return input { 3, 2 } / Exp { input { 2, 3 } }:transpose { 1, 0 } end,
  },
  misses = {
    function() return Relu { input { 3, 2 } } + input { 2, 3 }:transpose { 1, 0 } end,
    function() return random { 4, 3, 2 } + input { 2, 3 }:transpose { 1, 0 } end,
  },
}

-- An operand that broadcasts to the shape `from`, made to broadcast to `to` in the same way.
local function reshaped_operand(value, from, to)
  local have = views.aligned(value, #from)
  local repeats, dims = join(have), repeated(1, #to)
  for _, stretch in ipairs(views.stretches(from, to)) do
    if product(views.pick(have, stretch.from)) ~= 1 then
      for _, axis in ipairs(stretch.from) do repeats[axis + 1] = from[axis + 1] end
      for _, axis in ipairs(stretch.to) do dims[axis + 1] = to[axis + 1] end
      if #stretch.from > 1 and (origin.is(value, Transpose) or origin.is(value, Slice)) then
        decline "joining the axes of a strided operand would copy it"
      end
    end
  end
  local count = product(repeats)
  if not (same(repeats, have) or value.is_constant and is_fixed(count) and count <= LARGEST_REPEATED_CONSTANT) then
    decline "an operand broadcasts along an axis that the Reshape makes"
  end
  return value:expand(repeats):reshape(dims)
end

local function is_read_elementwise(value)
  if value.is_output or value.uses > MOST_READERS then return false end
  return all(value.readers, function(reader) return reader:is(Elementwise) end)
end

rule "elementwise_above_reshape" {
  doc = "An elementwise operator takes on the shape of its leading operand.",
  phase = "arrange",
  match = Elementwise { some(Reshape { "_", "_", allowzero = any }), as = "node" },
  rewrite = function(m)
    local leader, dims = origin.leader_of(m.node, Reshape), m.node.output.dims
    local source = leader.producer.inputs[1]
    if not is_read_elementwise(leader) then decline "the Reshape would stay for another reader" end
    return rebuilt(m.node, leader, function(value) return reshaped_operand(value, dims, source.dims) end):reshape(dims)
  end,
  examples = {
    function() return Relu { input { 2, 6 }:reshape { 3, 4 } } end,
    function() return input { 2, 1, 6 }:reshape { 2, 3, 2 } - random { 2 } end,
    function() return input { 2, 3, 4 }:reshape { 6, 4 } / input({ 4 }, 1, 2) end,
  },
  misses = function() return input { 2, 6 }:reshape { 2, 3, 2 } - input { 2 } end,
}

-- Whether the value is an Expand that repeats no dimension but those that are always 1.
local function is_plain_expand(value)
  return origin.is(value, Expand) and all(views.aligned(value.producer.inputs[1], value.rank), function(size, i)
    return size == 1 or size == value:dim(i - 1)
  end)
end

rule "broadcast_without_expand" {
  doc = "An elementwise operator broadcasts by itself, and before an Expand it has less to do.",
  phase = "simplify arrange",
  match = Elementwise { some(where(Expand { "_", "_" }, is_plain_expand)), as = "node" },
  when = function(m) return not m.node:is(PRelu) and not m.node:is(Clip) end, -- These broadcast one way only.
  rewrite = function(m)
    local function bare(value) return value and (is_plain_expand(value) and value.producer.inputs[1] or value) end
    return m.node(map(m.node.inputs, bare)):expand(m.node.output.dims)
  end,
  examples = function() return input { 3 }:expand { 2, 3 } - input { 2, 1 }, Exp { input { 3 }:expand { 2, 3 } } end,
  misses = function() return PRelu { input { 3 }:expand { 2, 3 }, random { 2, 1 } }, input { "n" } + input { "m" } end,
}

-- Whether an elementwise operator on this value, and on nothing else of its size, would join a product's epilogue.
local function reaches_product(value, depth)
  if origin.only_reader(value) and origin.is(value, Reshape) then value = value.producer.inputs[1] end
  if not origin.only_reader(value) then return value.is_constant end
  if depth == 0 or not origin.is(value, Concat) then return origin.follows_product(value) end
  return all(value.producer.inputs, function(part) return reaches_product(part, depth - 1) end)
end

-- Whether the other operands are constants that do not vary along these axes.
local function is_uniform(node, value, axes)
  local function fits(other)
    if not other or other == value then return true end
    return other.is_constant and product(views.pick(views.aligned(other, value.rank), axes)) == 1
  end
  return same(value.dims, node.output.dims) and all(node.inputs, fits)
end

local function applied(node, old, new)
  return node(map(node.inputs, function(value) return value == old and new or value end))
end

local function layer(columns) return MatMul { input { 4, 3 }, random { 3, columns } } end

rule "elementwise_above_concat" {
  doc = "An activation after a Concat of products goes into the epilogue of each.",
  phase = "arrange",
  match = Elementwise { some(Concat { each "parts", as = "concat" }), as = "node" },
  rewrite = function(m)
    local whole, axis, first = m.concat.output, m.concat.axis, 0
    if not (is_uniform(m.node, whole, {}) and reaches_product(whole, DEEPEST_CONCAT)) then return nil end
    local function on_part(part)
      first = first + part:dim(axis)
      return m.node(map(m.node.inputs, function(value)
        if value == whole then return part end
        if not value or views.aligned(value, whole.rank)[axis + 1] == 1 then return value end
        return value:slice(axis - whole.rank + value.rank, first - part:dim(axis), first)
      end))
    end
    return views.concat(map(m.parts, on_part), axis)
  end,
  examples = function() return PRelu { Concat { layer(2), Tanh { layer(5) }, axis = 1 }, random { 7 } } end,
  misses = function() return Relu { Concat { layer(2), input { 4, 5 }, axis = 1 } } end,
}

rule "elementwise_above_crop" {
  doc = "An activation after a small crop of a product goes into its epilogue.",
  phase = "arrange",
  match = Elementwise { some(Slice { "x", "_", "_", "_", "_", as = "slice" }), as = "node" },
  when = function(m)
    local crop = m.slice.output
    local is_small = 4 * high(crop.count) >= 3 * high(m.x.count)
    return crop.is_float and is_small and origin.only_reader(crop) and reaches_product(m.x, DEEPEST_CONCAT)
  end,
  rewrite = function(m)
    local ranges = views.ranges(m.slice)
    if not is_uniform(m.node, m.slice.output, views.cut_axes(m.x, ranges)) then return nil end
    return views.take(applied(m.node, m.slice.output, m.x), ranges)
  end,
  examples = function() return layer(5):slice(0, 1, 4) - random { 5 } end,
  misses = function() return Relu { layer(5):slice(0, 1, 2) }, layer(5):slice(1, 1, 5) - random { 4 } end,
}

rule "elementwise_into_table" {
  doc = "A function of the rows looked up in a constant table is applied to the table, if that is no larger.",
  phase = "arrange",
  match = Elementwise { some(named("rows", Gather { const "table", "indices" })), as = "node" },
  when = function(m)
    return m.rows.is_float and m.table.count <= high(m.rows.count) and is_uniform(m.node, m.rows, range(m.indices.rank))
  end,
  rewrite = function(m)
    return Gather { applied(m.node, m.rows, m.table):reshape(m.table.dims), m.indices }
  end,
  examples = function() return Gather { random { 4, 3 }, input({ 2, 5 }, "int64") } - random { 1, 1, 3 } end,
  misses = {
    function() return Gather { random { 4, 3 }, input({ 5 }, "int64") } - random { 5, 3 } end,
    function() return Tanh { Gather { random { 4, 3 }, input({ 2 }, "int64") } } end,
  },
}
