-- Patterns for pieces that exporters spell in several ways.
local spelled = {}

function spelled.times(p, factor) return either(Mul { p, factor }, Div { p, 1 / factor }) end

-- The product of a, b and a number, in any order.
function spelled.product(a, b, factor)
  return either(
    spelled.times(Mul { a, b }, factor),
    Mul { spelled.times(a, factor), b },
    Mul { a, spelled.times(b, factor) }
  )
end

function spelled.inverse(p) return either(Reciprocal { p }, Div { 1, p }) end

function spelled.quotient(a, b) return either(Div { a, b }, Mul { a, spelled.inverse(b) }) end

-- A reduction that keeps its axes, which it captures as `name`.
function spelled.reduced(operator, p, name) return operator { p, const(name), noop_with_empty_axes = any } end

local function divides_by_count(value)
  local node = value.producer
  local sum, k = table.unpack(node.inputs)
  if sum.is_constant then sum, k = k, sum end
  local x, axes = table.unpack(sum.producer.inputs)
  local count = product(map(axes.values, function(axis) return x:dim(axis) end))
  return k.is_float and is_fixed(count) and math.abs(count * (node:is(Mul) and k.number or 1 / k.number) - 1) < 1e-6
end

-- The ReduceSum `sum`, divided by its count or multiplied by the inverse of that.
function spelled.sum_over_count(sum) return where(any_of(Mul, Div) { sum, scalar "_" }, divides_by_count) end

-- The axes of several reductions, which must be the same ones. Nil stands for one that did not match.
function spelled.common_axes(first, ...)
  for i = 1, select("#", ...) do
    local other = select(i, ...)
    if other and not same(other.values, first.values) then decline "the reductions are over different axes" end
  end
  return first.count > 0 and first.values or decline "nothing is reduced"
end

return spelled
