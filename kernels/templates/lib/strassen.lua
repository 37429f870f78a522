-- Strassen's transforms, as C expressions. A grid is a function of a row and a column, counted from 0, whose side is
-- 2 ^ levels. Positions count from 0, and the innermost level is their lowest digit in base 7.
local transforms = {}

local function add(a, b) return ("vec_add(%s, %s)"):format(a, b) end
local function subtract(a, b) return ("vec_sub(%s, %s)"):format(a, b) end

-- Each position's quarters, by 2 * row + column, and how they are combined.
local INPUTS = {
  [0] = { 0, 3, add }, { 2, 3, add }, { 0 }, { 3 }, { 0, 1, add }, { 2, 0, subtract }, { 1, 3, subtract },
}

-- Calls put(position, value) for each position.
function transforms.input(levels, at, put, digits)
  if levels == 0 then return put(digits, at(0, 0)) end
  local half = 1 << levels - 1
  for digit = 0, 6 do
    local first, second, combine = table.unpack(INPUTS[digit])
    local sums = {}
    for i, j in grid(half, half) do
      local function quarter(which) return at(which // 2 * half + i, which % 2 * half + j) end
      sums[i * half + j] = second and held(combine(quarter(first), quarter(second))) or quarter(first)
    end
    transforms.input(levels - 1, function(i, j) return sums[i * half + j] end, put, (digits or 0) * 7 + digit)
  end
end

-- Returns the results, by side * row + column, of the products that load(position) gives.
function transforms.output(levels, load, digits)
  if levels == 0 then return { [0] = held(load(digits)) } end
  local half, m, results = 1 << levels - 1, {}, {}
  for digit = 0, 6 do m[digit + 1] = transforms.output(levels - 1, load, (digits or 0) * 7 + digit) end
  for i, j in grid(half, half) do
    local n, top, bottom = i * half + j, 2 * half * i + j, 2 * half * (half + i) + j
    results[top] = held(add(subtract(add(m[1][n], m[4][n]), m[5][n]), m[7][n]))
    results[top + half], results[bottom] = held(add(m[3][n], m[5][n])), held(add(m[2][n], m[4][n]))
    results[bottom + half] = held(add(add(subtract(m[1][n], m[2][n]), m[3][n]), m[6][n]))
  end
  return results
end

return transforms
