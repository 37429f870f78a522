-- What the definitions of operators share.
language(1)

local define = {}

local left_out = {
  [8] = "string", [14] = "complex64", [15] = "complex128", [17] = "float8e4m3fn", [18] = "float8e4m3fnuz",
  [19] = "float8e5m2", [20] = "float8e5m2fnuz", [21] = "uint4", [22] = "int4", [23] = "float4e2m1", [24] = "float8e8m0",
  [25] = "uint2", [26] = "int2",
}

-- The element type that has this number in ONNX.
function define.dtype(number)
  return dtype_name(number) or fail("the type %s is not supported", left_out[number] or number)
end

-- The elements of an input that decides a shape.
function define.values(value, name)
  check(value.is_known, 'input "%s" decides a shape, but is not a constant\n  fix its source with --const', name)
  return value.values
end

-- The same for an input of one element.
function define.number(value, name)
  check(value.count == 1, 'input "%s" must hold one number, but has the shape %s', name, value.dims)
  return define.values(value, name)[1]
end

function define.check_rank(value, name, least, most)
  check(value.rank >= least and value.rank <= (most or least), 'input "%s" cannot have the shape %s', name, value.dims)
end

function define.check_choice(name, choice, choices)
  check(find(choices, choice), 'attribute "%s" is "%s", but must be one of %s', name, choice, choices)
end

-- Refuses a node that has one of these inputs, or one of these attributes at another value than the one given.
function define.check_unused(n, inputs, attributes)
  for name in inputs:gmatch "%S+" do check(not n[name], 'input "%s" is not supported', name) end
  for name, plain in pairs(attributes or {}) do
    check(n[name] == plain, 'attribute "%s" is "%s", and only "%s" is supported', name, n[name], plain)
  end
end

-- Axes of a tensor of this rank, checked and made non-negative.
function define.axes(axes, rank)
  local result = {}
  for i, axis in ipairs(axes) do
    check(math.type(axis) == "integer" and axis >= -rank and axis < rank, "axis %s is outside rank %s", axis, rank)
    check(not find(result, axis % rank), "axis %s is given twice", axis)
    result[i] = axis % rank
  end
  return result
end

-- The quotient of two sizes, which must leave no remainder.
function define.quotient(size, divisor, what)
  check(low(divisor) > 0, "cannot divide %s by %s", what, divisor)
  require_equal(size % divisor, 0, "%s, %s, must be a multiple of %s", what, size, divisor)
  return size // divisor
end

-- The int64 numbers 0, ..., count - 1; with `axis` and `rank`, shaped to broadcast along that axis.
function define.iota(count, axis, rank)
  local numbers = Range { 0, count, 1 }
  return axis and numbers:along(axis, rank) or numbers
end

function define.filled(number, dtype, dims) return constant(number, dtype):expand(dims) end

-- Moves one axis, and keeps the order of the others.
function define.move_axis(value, from, to)
  local perm = range(value.rank)
  table.insert(perm, to + 1, table.remove(perm, from + 1))
  return value:transpose(perm)
end

-- Pads one axis at its two ends with a scalar value, or with zeros.
function define.pad(value, axis, before, after, filler)
  if before == 0 and after == 0 then return value end
  return Pad { value, { before, after }, filler, { axis } }
end

-- Wraps an `expand` function so that the named inputs reach it as float32 if they have half precision, and its
-- floating results come back in the type of the first. Its constants then keep their precision.
function define.in_float32(names, expand)
  return function(n)
    local dtype
    for name in names:gmatch "%S+" do
      local value = n[name]
      dtype = dtype or value.dtype
      if value and (value.dtype == "float16" or value.dtype == "bfloat16") then n[name] = value:cast "float32" end
    end
    return map({ expand(n) }, function(result) return result.is_float and result:cast(dtype) or result end)
  end
end

return define
