-- Reads a mask for what it means: the keys that each query sees. Keys are the last axis.
--
-- A sight is { starts, ends, rest }, each a value that broadcasts to the mask, or nil. A key is seen if it is from
-- `starts` up to `ends`, which are int64 and do not vary along the keys, and the boolean `rest` is true there.
language(1)

local origin = import "origin"
local views = import "views"
local sight = {}

local DEEPEST = 12

local function is_common(value) return value.rank == 0 or value:dim(-1) == 1 end

local function without_ones(dims) return filter(dims, function(size) return size ~= 1 end) end

-- A function that takes whatever broadcasts to a view's input through that view, without growing it, and the first key
-- that the view keeps. Nil for a view that moves the keys.
local function carrier(node)
  local x, y = node.inputs[1], node.output
  if x.rank == 0 or y.rank == 0 then return nil end
  if node:is(Expand) then return (x:dim(-1) == y:dim(-1) or is_common(x)) and function(part) return part end, 0 end
  if node:is(Reshape) and x:dim(-1) == y:dim(-1) and same(without_ones(x.dims), without_ones(y.dims)) then
    return function(part)
      local own = filter(views.aligned(part, x.rank), function(_, i) return x:dim(i - 1) ~= 1 end)
      return part:reshape(map(y.dims, function(size) return size == 1 and 1 or table.remove(own, 1) end))
    end, 0
  end
  local ranges = node:is(Slice) and views.ranges(node)
  if not ranges or ranges[x.rank].step ~= 1 then return nil end
  return function(part)
    part = part:reshape(views.aligned(part, x.rank))
    return views.take(part, map(views.whole(part), function(whole, i)
      if whole.count ~= 1 and whole.count ~= x:dim(i - 1) then decline "a part of the mask may be broadcast" end
      return whole.count == 1 and whole or ranges[i]
    end))
  end, ranges[x.rank].first
end

local function constant_line(value)
  local keys, base = value:dim(-1), value:slice(-1, 0, 1):cast "int64"
  local steps = value:slice(-1, 1, keys) - value:slice(-1, 0, keys - 1)
  return steps:all(1) and 1 or steps:all(-1) and -1 or steps:all(0) and 0 or nil, base
end

-- The slope and the int64 base of integers that are slope * key + base. The slope is nil for any others.
local function line_of(value, keys, depth)
  if value.dtype ~= "int64" and value.dtype ~= "int32" or depth > DEEPEST then return nil end
  if is_common(value) then return 0, value:cast "int64" end
  if value:dim(-1) ~= keys then return nil end
  if value.is_constant then return constant_line(value) end
  local node = value.producer
  if not node then return nil end
  if node:is(View) then
    local carry, first = carrier(node)
    if not carry then return nil end
    local slope, base = line_of(node.inputs[1], node.inputs[1]:dim(-1), depth + 1)
    return slope, slope and carry(base) + first * slope
  end
  if not node:is(any_of(Add, Sub, Neg, Cast)) then return nil end
  local slope, base = line_of(node.inputs[1], keys, depth + 1)
  if not slope or node:is(Cast) then return slope, base end
  if node:is(Neg) then return -slope, -base end
  local other_slope, other = line_of(node.inputs[2], keys, depth + 1)
  if not other_slope then return nil end
  if node:is(Add) then return slope + other_slope, base + other end
  return slope - other_slope, base - other
end

local function successor(value) return Min { value, math.maxinteger - 1 } + 1 end

-- The sight of `lower < upper`, or of `lower <= upper`.
local function below(lower, upper, is_strict, keys, depth)
  local low_slope, low_base = line_of(lower, keys, depth)
  local high_slope, high_base = line_of(upper, keys, depth)
  local slope = low_slope and high_slope and low_slope - high_slope
  if slope == 1 then return { ends = is_strict and high_base - low_base or successor(high_base - low_base) } end
  if slope == -1 then return { starts = is_strict and successor(low_base - high_base) or low_base - high_base } end
end

local function joined(operator, a, b) return a and b and operator { a, b } or a or b end

local function both(a, b)
  return {
    starts = joined(Max, a.starts, b.starts), ends = joined(Min, a.ends, b.ends), rest = joined(And, a.rest, b.rest),
  }
end

local function one_or_other(a, b)
  if a.is_empty or b.is_empty then return a.is_empty and b or a end
  if a.rest or b.rest then return nil end
  if not (a.starts or a.ends) or not (b.starts or b.ends) then return {} end
  if not (a.starts or b.starts) then return { ends = Max { a.ends, b.ends } } end
  if not (a.ends or b.ends) then return { starts = Min { a.starts, b.starts } } end
end

local function through(node, inner)
  local carry, first = carrier(node)
  local result = { fill = inner.fill }
  for _, name in ipairs { "starts", "ends" } do result[name] = inner[name] and carry(inner[name]) - first end
  for _, name in ipairs { "rest", "bias" } do result[name] = inner[name] and carry(inner[name]) end
  return result
end

local function constant_sight(seen)
  local ones = seen:cast "int32"
  local count, first = ReduceSum({ ones, { -1 } }):cast "int64", ArgMax { ones, axis = -1 }
  local length = ArgMax { ones, axis = -1, select_last_index = 1 } - first + 1
  if not ((length - count) * count):all(0) then return nil end
  local ends = first + count
  return { starts = not first:all(0) and first or nil, ends = not ends:all(seen:dim(-1)) and ends or nil }
end

local function beneath_views(value)
  for _ = 1, DEEPEST do value = origin.is(value, View) and value.producer.inputs[1] or value end
  return value
end

-- The number that every element is, or nil.
local function uniform(value)
  value = beneath_views(value)
  local least = value.is_constant and value.count > 0 and ReduceMin({ value:cast "float64" }).number
  return least and value:all(least) and least or nil
end

-- The only number but 0 that a tensor can hold: 0 if it holds none, and nil if it may hold several.
local function level(value, depth)
  value = beneath_views(value)
  local node = value.producer
  if value.dtype == "bool" then return 1 end
  if value.is_constant and value.count > 0 then
    local least = ReduceMin({ value }).number
    local other = least < 0 and least or ReduceMax({ value }).number
    return Or({ Equal { value, 0 }, Equal { value, other } }):all(1) and other or nil
  end
  if not node or depth > DEEPEST or not node:is(any_of(Cast, Where, Mul)) then return nil end
  if node:is(Cast) then return level(node.inputs[1], depth + 1) == 1 and 1 or nil end
  local a, b = level(node.inputs[#node.inputs - 1], depth + 1), level(node.inputs[#node.inputs], depth + 1)
  if not (a and b) then return nil end
  if node:is(Mul) then return (a == 1 or b == 1) and math.abs(a * b) < math.huge and a * b or nil end
  return (a == b or b == 0) and a or a == 0 and b or nil
end

local ORDERS = { -- whether the first operand is the lower, and whether it must be strictly so
  Less = { true, true }, LessOrEqual = { true, false }, Greater = { false, true }, GreaterOrEqual = { false, false },
}

local where_set

local function of_node(node, wanted, depth)
  local a, b, c = table.unpack(node.inputs)
  local keys = node.output:dim(-1)
  local function inner(value, same_sense)
    local is_whole = is_common(value) or value:dim(-1) == keys
    return where_set(value, wanted == same_sense, is_whole and depth + 1 or DEEPEST + 1)
  end
  local all_of, any_one = wanted and both or one_or_other, wanted and one_or_other or both
  if node:is(View) then return carrier(node) and through(node, where_set(a, wanted, depth + 1)) end
  if node:is(Not) or node:is(Equal) and uniform(b) == 0 then return inner(a, false) end
  if node:is(Cast) and (node.output.dtype == "bool" or level(a, depth) == 1) then return inner(a, true) end
  if node:is(And) or node:is(Mul) and level(node.output, depth) then return all_of(inner(a, true), inner(b, true)) end
  if node:is(Or) then return any_one(inner(a, true), inner(b, true)) end
  if node:is(Where) and uniform(c) == 0 then return all_of(inner(a, true), inner(b, true)) end
  if node:is(Where) and uniform(b) == 0 then return all_of(inner(a, false), inner(c, true)) end
  if not ORDERS[node.op] then return nil end
  local is_rising, is_strict = table.unpack(ORDERS[node.op])
  if is_rising ~= wanted then a, b = b, a end
  return below(a, b, is_strict == wanted, keys, depth)
end

-- The sight of the keys where a tensor is not zero, or unless that is `wanted`, where it is.
function where_set(value, wanted, depth)
  local number = uniform(value)
  if number then return (number ~= 0) == wanted and {} or { ends = constant(0), is_empty = true } end
  local function seen() return wanted and value:cast "bool" or Not { value:cast "bool" } end
  local can_look = depth <= DEEPEST and not is_common(value) and value.count ~= 0
  local found = can_look and value.is_constant and constant_sight(seen())
    or can_look and value.producer and of_node(value.producer, wanted, depth)
  return found or { rest = seen() }
end

local function is_lowest(number) return number and number <= -1e30 end

-- The sight of a mask that is added to scores. Its `fill` is the mask for keys that are not seen, and its `bias` that
-- for the others. Nil if the mask shows no such fill.
function sight.of_mask(mask, depth)
  depth = depth or 0
  local node, fill = mask.producer, level(mask, depth)
  local function with(found, fields)
    for name, value in pairs(fields) do found[name] = value end
    return found
  end
  if is_lowest(fill) then return with(where_set(mask, false, depth), { fill = fill }) end
  if not node or depth > DEEPEST or is_common(mask) then return nil end
  local a, b, c = table.unpack(node.inputs)
  local function spans(value) return value.rank > 0 and value:dim(-1) == mask:dim(-1) end
  if node:is(View) then
    local inner = carrier(node) and sight.of_mask(a, depth + 1)
    return inner and through(node, inner)
  elseif node:is(Where) and spans(a) then
    if is_lowest(uniform(c)) then return with(where_set(a, true, depth), { fill = uniform(c), bias = b }) end
    if is_lowest(uniform(b)) then return with(where_set(a, false, depth), { fill = uniform(b), bias = c }) end
  elseif node:is(Add) then
    for _, terms in ipairs { { a, b }, { b, a } } do
      local found = spans(terms[1]) and sight.of_mask(terms[1], depth + 4)
      local has_limits = found and found.fill == -math.huge and (found.starts or found.ends)
      if has_limits then return with(found, { bias = joined(Add, found.bias, terms[2]) }) end
    end
  end
end

return sight
