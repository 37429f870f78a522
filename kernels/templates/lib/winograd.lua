-- Winograd's transforms along one axis, as C expressions. The axis's points are 0, then pairs p and -p.
local transforms = {}

-- The sum of values[i] * factors[i], from the last term down.
local function combine(values, factors)
  local sum
  for i = #values, 1, -1 do
    local factor = factors[i] or 0
    if factor ~= 0 and not sum then
      sum = factor == 1 and values[i] or string.format("vec_mul(%s, %s)", values[i], splat(factor))
    elseif factor == 1 or factor == -1 then
      sum = string.format("%s(%s, %s)", factor == 1 and "vec_add" or "vec_sub", sum, values[i])
    elseif factor ~= 0 then
      local form = factor > 0 and "vec_fma(%s, %s, %s)" or "vec_fnma(%s, %s, %s)"
      sum = form:format(values[i], splat(math.abs(factor)), sum)
    end
  end
  return sum
end

-- The coefficients, lowest first, of the polynomial whose roots are the points but those from `first` to `last`.
local function polynomial_without(points, first, last)
  local coefficients = { 1 }
  for i = 1, #points do
    if i < first or i > last then
      for power = #coefficients + 1, 1, -1 do
        coefficients[power] = (coefficients[power - 1] or 0) - points[i] * (coefficients[power] or 0)
      end
    end
  end
  return coefficients
end

function transforms.input(values, entry)
  local span, points = #values, entry.points
  local results = { combine(values, polynomial_without(points, 1, 1)) }
  for i = 2, span - 1, 2 do
    local shared = polynomial_without(points, i, i + 1)
    local odd, even = held(combine(values, shared)), held(combine({ table.unpack(values, 2) }, shared))
    results[i], results[i + 1] = combine({ odd, even }, { points[i], 1 }), combine({ odd, even }, { -points[i], 1 })
  end
  results[span] = combine(values, polynomial_without(points, 0, 0))
  return results
end

function transforms.output(values, entry)
  local span, sums, differences, results = #values, {}, {}, {}
  if span == 1 then return values end
  for i = 2, span - 1, 2 do
    sums[i] = held(combine({ values[i + 1], values[i] }, { 1, 1 }))
    differences[i] = held(combine({ values[i + 1], values[i] }, { -1, 1 }))
  end
  for power = 0, entry.outputs - 1 do
    local terms = { values[1], values[span] }
    local factors = { power == 0 and 1 or 0, power == entry.outputs - 1 and 1 or 0 }
    for i = span - 2, 2, -2 do
      terms[#terms + 1], factors[#factors + 1] = (power % 2 == 0 and sums or differences)[i], entry.points[i] ^ power
    end
    results[power + 1] = combine(terms, factors)
  end
  return results
end

return transforms
