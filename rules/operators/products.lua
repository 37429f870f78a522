-- Operators that come down to MatMul.
language(1)

local define = import "define"

local function scaled(x, factor)
  if factor == 1 then return x end
  return x.is_float and x * factor or (x:cast "float64" * factor):cast(x.dtype)
end

local function transposed(x, flag)
  return flag ~= 0 and x.rank > 1 and define.move_axis(x, x.rank - 1, x.rank - 2) or x
end

operator "Gemm" {
  doc = "alpha * MatMul(a, b) + beta * c.",
  inputs = "a b c?",
  attributes = { alpha = 1.0, beta = 1.0, transA = 0, transB = 0 },
  expand = function(n)
    define.check_rank(n.b, "B", 2)
    local y = scaled(MatMul { transposed(n.a, n.transA), transposed(n.b, n.transB) }, n.alpha)
    if not n.c or n.beta == 0 then return y end
    local sum = y + scaled(n.c, n.beta)
    require_equal(sum.count, y.count, "C, %s, does not broadcast to the product, %s", n.c.dims, y.dims)
    return sum:reshape(y.dims)
  end,
}

operator "GroupedMatMul" {
  doc = "MatMul of each row with the matrices that a Gather picks for it.",
  inputs = "x weights groups bias?",
  attributes = { transB = 0 },
  expand = function(n)
    define.check_rank(n.x, "input", 2)
    define.check_rank(n.weights, "weights", 3)
    define.check_rank(n.groups, "group_indices", 2)
    local picked = Gather { transposed(n.weights, n.transB), n.groups }
    local y = Squeeze { MatMul { Unsqueeze { n.x, { 1, 2 } }, picked }, { 2 } }
    return n.bias and y + Gather { n.bias, n.groups } or y
  end,
}

-- A term of an Einsum is a value with a list of labels, one for each axis. Letters label themselves, and the axes under
-- an ellipsis have the labels "1", "2", ... counted from its end.

local function parse_labels(text, rank)
  local before, dots, after = text:match "^(%a*)(%.*)(%a*)$"
  check(dots == "" or dots == "...", 'cannot read "%s" in the equation', text)
  local hidden = rank - #before - #after
  check(hidden == 0 or hidden > 0 and dots ~= "", '"%s" does not fit a rank of %s', text, rank)
  local labels = {}
  for letter in before:gmatch "." do labels[#labels + 1] = letter end
  for i = hidden, 1, -1 do labels[#labels + 1] = tostring(i) end
  for letter in after:gmatch "." do labels[#labels + 1] = letter end
  return labels, hidden
end

-- The labels of the result. By default they are the ellipsis and then each letter that occurs once.
local function result_labels(left, right, hidden)
  if not right then
    local once = {}
    for letter in left:gmatch "%a" do
      if select(2, left:gsub(letter, "")) == 1 then once[#once + 1] = letter:byte() end
    end
    table.sort(once)
    right = "..." .. string.char(table.unpack(once))
  end
  local letters = select(2, right:gsub("%a", ""))
  return (parse_labels(right, letters + (right:find "%." and hidden or 0)))
end

local function arranged(term, labels)
  return term.value:transpose(map(labels, function(label) return find(term.labels, label) - 1 end))
end

local function without_repeats(term)
  for i, label in ipairs(term.labels) do
    local first = find(term.labels, label)
    if first < i then
      local size, others = term.value:dim(i - 1), filter(range(#term.labels), function(axis)
        return axis ~= first - 1 and axis ~= i - 1
      end)
      require_equal(term.value:dim(first - 1), size, 'the axes labelled "%s" differ in %s', label, term.value.dims)
      local square = term.value:transpose(join(others, { first - 1, i - 1 }))
      local flat = square:reshape(join(sublist(square.dims, 1, #others), { size * size }))
      return without_repeats {
        value = Gather { flat, define.iota(size) * (size + 1), axis = -1 },
        labels = join(map(others, function(axis) return term.labels[axis + 1] end), { label }),
      }
    end
  end
  return term
end

-- Sums over the axes whose labels `keep` turns down.
local function summed(term, keep)
  local axes = filter(range(#term.labels), function(axis) return not keep(term.labels[axis + 1], axis) end)
  if #axes == 0 then return term end
  return {
    value = ReduceSum { term.value, axes, keepdims = 0 },
    labels = filter(term.labels, function(_, i) return not find(axes, i - 1) end),
  }
end

-- One batched product of two terms, summed over the labels that are not in `needed`.
local function contract(a, b, needed, sizes)
  a = summed(a, function(label) return find(needed, label) or find(b.labels, label) end)
  b = summed(b, function(label) return find(needed, label) or find(a.labels, label) end)
  local batch = filter(a.labels, function(label) return find(b.labels, label) and find(needed, label) end)
  local inner = filter(a.labels, function(label) return not find(needed, label) end)
  local rows = filter(a.labels, function(label) return not find(b.labels, label) end)
  local columns = filter(b.labels, function(label) return not find(a.labels, label) end)
  local function dims(labels) return map(labels, function(label) return sizes[label] end) end
  local function matrices(term, down, across)
    local sides = { product(dims(down)), product(dims(across)) }
    return arranged(term, join(batch, down, across)):reshape(join(dims(batch), sides))
  end
  local multiply, labels = #inner > 0 and MatMul or Mul, join(batch, rows, columns)
  local value = multiply { matrices(a, rows, inner), matrices(b, inner, columns) }
  return { value = value:reshape(dims(labels)), labels = labels }
end

local function broadcast(a, b, label)
  if a == 1 or b == 1 or a == b then return a == 1 and b or a end
  check(not (is_fixed(a) and is_fixed(b)), 'the label "%s" has the sizes %s and %s', label, a, b)
  return define.filled(0, "bool", { a }):expand { b }.count
end

-- The size of each label. An axis of 1 broadcasts against any other, and is dropped from its term.
local function unify(terms)
  local sizes = {}
  for _, term in ipairs(terms) do
    for i, label in ipairs(term.labels) do
      local size = term.value:dim(i - 1)
      sizes[label] = broadcast(sizes[label] or 1, size, label)
    end
  end
  for _, term in ipairs(terms) do
    local dims = map(term.value.dims, function(size, i) return size == 1 and 1 or sizes[term.labels[i]] end)
    local function is_kept(_, i) return dims[i] ~= 1 or sizes[term.labels[i]] == 1 end
    term.value, term.labels = term.value:expand(dims):reshape(filter(dims, is_kept)), filter(term.labels, is_kept)
  end
  return sizes
end

operator "Einsum" {
  doc = "Transposes and a batched MatMul for each operand after the first, from left to right.",
  inputs = "parts...",
  attributes = { equation = required "string" },
  expand = function(n)
    local equation = n.equation:gsub("%s", "")
    local left, right = equation:match "^(.*)%->(.*)$"
    left = left or equation
    local terms, hidden = {}, 0
    check(select(2, left:gsub(",", "")) == #n.parts - 1, '"%s" does not have %s operands', equation, #n.parts)
    for text in (left .. ","):gmatch "([^,]*)," do
      local value = n.parts[#terms + 1]
      local labels, count = parse_labels(text, value.rank)
      terms[#terms + 1], hidden = without_repeats { value = value, labels = labels }, max(hidden, count)
    end
    local labels, sizes, term = result_labels(left, right, hidden), unify(terms), terms[1]
    for i, label in ipairs(labels) do
      check(sizes[label] and find(labels, label) == i, 'the result of "%s" cannot have "%s" there', equation, label)
    end
    for i = 2, #terms do
      local later = map(sublist(terms, i + 1), function(other) return other.labels end)
      term = contract(term, terms[i], join(labels, table.unpack(later)), sizes)
    end
    return arranged(summed(term, function(label) return find(labels, label) end), labels)
  end,
}
