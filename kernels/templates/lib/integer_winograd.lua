-- Winograd's transforms for three taps, in whole numbers and by additions alone. The argument is the outputs of a tile
-- along one axis. The fractions are left out of the weights, so a sum comes out an odd factor times 2^`shift` too
-- large, and `inverse` undoes that factor modulo 2^32. No transform of bytes passes 16 bits.
local outputs = ...

local FORMS = {
  [2] = {
    shift = 2, inverse = 1,
    input = function(d, add, sub) return { sub(d[1], d[3]), add(d[2], d[3]), sub(d[3], d[2]), sub(d[2], d[4]) } end,
    weights = function(g, add, sub, twice)
      local ends = add(g[1], g[3])
      return { twice(g[1]), add(ends, g[2]), sub(ends, g[2]), twice(g[3]) }
    end,
    output = function(m, add, sub) return { add(add(m[1], m[2]), m[3]), sub(sub(m[2], m[3]), m[4]) } end,
  },
  [4] = {
    shift = 6, inverse = 954437177,
    input = function(d, add, sub, twice)
      local a, b = sub(d[5], twice(d[3], 2)), sub(d[4], twice(d[2], 2))
      local c, e = sub(d[5], d[3]), twice(sub(d[4], d[2]))
      local first, last = add(twice(sub(d[1], d[3]), 2), c), sub(sub(d[6], d[4]), twice(e))
      return { first, add(a, b), sub(a, b), add(c, e), sub(c, e), last }
    end,
    weights = function(g, add, sub, twice)
      local first, middle, last = twice(g[1], 2), twice(g[2], 2), twice(g[3], 2)
      local ends, even, odd = add(first, last), add(g[1], last), twice(g[2])
      return {
        add(first, twice(g[1])), add(ends, middle), sub(ends, middle), add(even, odd), sub(even, odd),
        add(last, twice(last)),
      }
    end,
    output = function(m, add, sub, twice)
      local a, b, c, e = add(m[2], m[3]), sub(m[2], m[3]), add(m[4], m[5]), twice(sub(m[4], m[5]))
      return { add(sub(m[1], a), c), sub(e, b), sub(twice(c, 2), a), sub(twice(add(twice(e), m[6])), b) }
    end,
  },
}
local form = FORMS[outputs]

-- One axis of a transform: from load(i) for `count` indices, to store(i, value).
local function along(ctype, transform, count, load, store)
  local function named(text)
    local name = fresh "t"
    line("const ", ctype, " ", name, " = ", text, ";")
    return name
  end
  local function word(name) return function(a, b) return named(("%s_%s(%s, %s)"):format(ctype, name, a, b)) end end
  local add, values = word "add", {}
  local function twice(value, times) return times == 2 and twice(twice(value)) or add(value, value) end
  for i = 1, count do values[i] = named(load(i - 1)) end
  for i, value in ipairs(transform(values, add, word "sub", twice)) do store(i - 1, value) end
end

local function on_both_axes(ctype, transform, count, results)
  return function(load, store)
    local half = fresh "half"
    line(ctype, " ", half, "[", results, "][", count, "];")
    local function at(row, column) return ("%s[%s][%s]"):format(half, row, column) end
    loop("column", count, function(column)
      local function keep(row, value) line(at(row, column), " = ", value, ";") end
      along(ctype, transform, count, function(row) return load(row, column) end, keep)
    end)
    loop("row", results, function(row)
      along(ctype, transform, count, function(column) return at(row, column) end, function(...) store(row, ...) end)
    end)
  end
end

-- Each takes load(row, column) and store(row, column, value).
return {
  shift = form.shift, inverse = form.inverse,
  input = on_both_axes("vec_short", form.input, outputs + 2, outputs + 2),
  weights = on_both_axes("vec_short", form.weights, 3, outputs + 2),
  output = on_both_axes("vec_int", form.output, outputs + 2, outputs),
}
