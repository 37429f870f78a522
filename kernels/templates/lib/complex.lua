-- Complex arithmetic in the vector vocabulary. A number is { real, imaginary }, in C text.
local complex = {}

local function call(word, ...) return word .. "(" .. table.concat({ ... }, ", ") .. ")" end

function complex.held(z) return { held(z[1]), held(z[2]) } end

local function both(word, a, b) return complex.held { call(word, a[1], b[1]), call(word, a[2], b[2]) } end

local function sum_and_difference(a, b) return both("vec_add", a, b), both("vec_sub", a, b) end

-- a - i b and a + i b
local function turned_sums(a, b)
  return { call("vec_add", a[1], b[2]), call("vec_sub", a[2], b[1]) },
    { call("vec_sub", a[1], b[2]), call("vec_add", a[2], b[1]) }
end

-- With a real factor, and perhaps an addend.
function complex.scaled(z, factor, addend)
  local function part(i)
    return addend and call("vec_fma", z[i], splat(factor), addend[i]) or call("vec_mul", z[i], splat(factor))
  end
  return { part(1), part(2) }
end

function complex.times(a, b)
  a, b = complex.held(a), complex.held(b)
  return { call("vec_fnma", a[2], b[2], call("vec_mul", a[1], b[1])),
    call("vec_fma", a[2], b[1], call("vec_mul", a[1], b[2])) }
end

-- Results k and radix - k share their products.
local function odd_butterfly(x, radix)
  local y, sums, differences = { [0] = x[0] }, {}, {}
  for j = 1, radix // 2 do
    sums[j], differences[j] = sum_and_difference(x[j], x[radix - j])
    y[0] = both("vec_add", y[0], sums[j])
  end
  for k = 1, radix // 2 do
    local even, odd = x[0], nil
    for j = 1, radix // 2 do
      local angle = 2 * math.pi * j * k / radix
      even, odd = complex.scaled(sums[j], math.cos(angle), even), complex.scaled(differences[j], math.sin(angle), odd)
    end
    y[k], y[radix - k] = turned_sums(complex.held(even), complex.held(odd))
  end
  return y
end

-- The transform of x[0] to x[radix - 1], for a radix of 2, 4 or an odd one.
function complex.butterfly(x, radix)
  if radix % 2 == 1 then return odd_butterfly(x, radix) end
  local even, rest = sum_and_difference(x[0], x[radix // 2])
  if radix == 2 then return { [0] = even, rest } end
  local y, odd, turned = {}, sum_and_difference(x[1], x[3])
  y[0], y[2] = sum_and_difference(even, odd)
  y[1], y[3] = turned_sums(rest, turned)
  return y
end

return complex
