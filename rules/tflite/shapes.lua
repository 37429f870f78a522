-- TensorFlow Lite's operators that move elements, or make tensors from shapes.
language(1)

local define = import "define"
local origin = import "origin"
local tflite = import "tflite"
local views = import "views"

local mover, wide = tflite.mover, tflite.wide

mover("RESHAPE", "Reshape.", "x shape?", function(n)
  local shape = n.shape and n.shape.rank == 1 and define.values(n.shape, "shape") or n.new_shape or {}
  return Reshape { n.x, constant(shape, "int64", { #shape }), allowzero = 1 }
end, { new_shape = optional "ints" })

mover("SQUEEZE", "Squeeze.", "x", function(n)
  return Squeeze { n.x, n.axes and #n.axes > 0 and n.axes or nil }
end, { axes = optional "ints" })

mover("EXPAND_DIMS", "Unsqueeze.", "x axis", function(n)
  return Unsqueeze { n.x, { define.number(n.axis, "axis") } }
end)

mover("TRANSPOSE", "Transpose.", "x perm", function(n)
  return n.x:transpose(define.axes(define.values(n.perm, "perm"), n.x.rank))
end)

mover("TILE", "Tile.", "x multiples", function(n) return Tile { n.x, wide(n.multiples) } end)
mover("BROADCAST_TO", "Expand.", "x shape", function(n) return Expand { n.x, wide(n.shape) } end)
mover("FILL", "Expand.", "shape x", function(n) return Expand { n.x, wide(n.shape) } end)
mover("ZEROS_LIKE", "Zeros.", "x", function(n, zero) return define.filled(zero, n.x.dtype, n.x.dims) end)
mover("SHAPE", "Shape.", "x", function(n) return Shape { n.x } end)
mover("RANK", "A constant.", "x", function(n) return constant(n.x.rank) end)
mover("RANGE", "Range.", "start limit delta", function(n) return Range { n.start, n.limit, n.delta } end)

mover("BROADCAST_ARGS", "The shape that two broadcast to.", "a b", function(n)
  local count = max(n.a.count, n.b.count)
  local function padded(shape) return join(repeated(1, count - shape.count), define.values(shape, "shape")) end
  local a, b = padded(n.a), padded(n.b)
  return constant(map(a, function(size, i) return size == 1 and b[i] or b[i] == 1 and size or max(size, b[i]) end))
end)

local function concatenated(parts, axis)
  parts.axis = axis
  return Concat(parts)
end

tflite.operator "CONCATENATION" {
  doc = "Concat and an activation.",
  inputs = "parts...",
  attributes = { axis = 0 },
  moves = true,
  rescales = true,
  fuses = true,
  expand = function(n) return concatenated(n.parts, n.axis) end,
}

mover("PACK", "Unsqueeze and Concat.", "parts...", function(n)
  return concatenated(map(n.parts, function(part) return Unsqueeze { part, { n.axis } } end), n.axis)
end, { axis = 0 })

mover("UNPACK", "Slice and Squeeze.", "x", function(n)
  require_equal(n.x:dim(n.axis), n.outputs, "cannot unpack %s along axis %s into %s", n.x.dims, n.axis, n.outputs)
  return map(range(n.outputs), function(i) return Squeeze { n.x:slice(n.axis, i, i + 1), { n.axis } } end)
end, { axis = 0 })

mover("SPLIT", "Split.", "axis x", function(n)
  return Split { n.x, axis = define.number(n.axis, "axis"), num_outputs = n.outputs, outputs = n.outputs }
end)

mover("SPLIT_V", "Split. A size of -1 takes the rest.", "x sizes axis", function(n)
  local axis, sizes = define.number(n.axis, "axis"), define.values(n.sizes, "size_splits")
  local rest = n.x:dim(axis)
  for _, size in ipairs(sizes) do rest = rest - (size == -1 and 0 or size) end
  sizes = map(sizes, function(size) return size == -1 and rest or size end)
  return Split { n.x, sizes, axis = axis, outputs = n.outputs }
end)

-- A vector's elements: a size for each that is known, even where the others are not, and else a scalar value.
local function elements(vector)
  if vector.is_known then return vector.values end
  check(vector.rank == 1 and is_fixed(vector.count), "needs a vector of positions, not %s", vector)
  if origin.is(vector, Concat) then return join(table.unpack(map(vector.producer.inputs, elements))) end
  return map(range(vector.count), function(i) return wide(vector:slice(0, i, i + 1):reshape {}) end)
end

local function is_computed(position) return getmetatable(position) == "value" end

local function sliced(x, axis, start, stop, step)
  if not (is_computed(start) or is_computed(stop)) then return x:slice(axis, start, stop, step) end
  local function vector(position) return is_computed(position) and position:reshape { 1 } or { position } end
  return Slice { x, vector(start), vector(stop), { axis }, { step } }
end

mover("SLICE", "Slice, or Gather from a computed start. A size of -1 takes the rest.", "x begin size", function(n)
  local x, starts, sizes = n.x, elements(n.begin), elements(n.size)
  check(#starts == x.rank and #sizes == x.rank, "needs a start and a size for each of %s axes", x.rank)
  for i, start in ipairs(starts) do
    local size, rest = sizes[i], x:dim(i - 1)
    if is_computed(size) then
      x = sliced(x, i - 1, start, Where { Less { size, 0 }, rest, size + start }, 1)
    elseif is_computed(start) and size ~= -1 then
      x = Gather { x, define.iota(size) + start, axis = i - 1 }
    else
      x = sliced(x, i - 1, start, size == -1 and rest or start + size, 1)
    end
  end
  return x
end)

-- Going backwards from before the first element, or to the largest integer, takes nothing. In ONNX it would.
local function backward_stop(start, stop, size)
  if is_computed(start) or is_computed(stop) then
    local function scalar(position) return is_computed(position) and position or constant(position, "int64") end
    return Where { Less { scalar(start), -size }, 0, Min { scalar(stop), size } }
  end
  return min(max(start + size + 1, 0), 1) * min(max(stop, -high(size) - 1), high(size))
end

mover("STRIDED_SLICE", "Slice and Reshape, as the masks say.", "x begin ends strides", function(n)
  local starts, ends, steps = elements(n.begin), elements(n.ends), define.values(n.strides, "strides")
  check(#ends == #starts and #steps == #starts, "begin, end and strides differ in length")
  local function has(mask, i) return n[mask .. "_mask"] >> (i - 1) & 1 == 1 end
  local taken = #filter(starts, function(_, i) return not has("ellipsis", i) and not has("new_axis", i) end)
  local x, axis, dims = n.x, 0, {}
  for i, start in ipairs(starts) do
    if has("ellipsis", i) then
      dims, axis = join(dims, sublist(x.dims, axis + 1, axis + x.rank - taken)), axis + x.rank - taken
    elseif has("new_axis", i) then
      dims[#dims + 1] = 1
    elseif has("shrink", i) then
      x = Gather { x, has("begin", i) and 0 or start, axis = axis }
      x, axis = Unsqueeze { x, { axis } }, axis + 1
    else
      local before, beyond = math.mininteger, math.maxinteger
      if steps[i] < 0 then before, beyond = beyond, before end
      local stop = has("end", i) and beyond or n.offset ~= 0 and start + ends[i] or ends[i]
      if steps[i] < 0 and not has("begin", i) then stop = backward_stop(start, stop, x:dim(axis)) end
      x = sliced(x, axis, has("begin", i) and before or start, stop, steps[i])
      dims[#dims + 1], axis = x:dim(axis), axis + 1
    end
  end
  return x:reshape(join(dims, sublist(x.dims, axis + 1, x.rank)))
end, { begin_mask = 0, ellipsis_mask = 0, end_mask = 0, new_axis_mask = 0, offset = 0, shrink_mask = 0 })

mover("REVERSE_V2", "Slice with a step of -1.", "x axes", function(n)
  local x = n.x
  for _, axis in ipairs(define.values(n.axes, "axis")) do x = views.reverse(x, axis) end
  return x
end)

for _, name in ipairs { "PAD", "PADV2" } do
  mover(name, "Pad.", "x paddings filler?", function(n, zero)
    local filler = n.filler and n.filler:reshape {} or constant(zero, n.x.dtype)
    return Pad { n.x, join(tflite.pairs_of(n.paddings, "paddings", n.x.rank)), filler }
  end)
end

mover("MIRROR_PAD", "Concat of reversed slices.", "x paddings", function(n)
  local x, skip = n.x, n.is_symmetric ~= 0 and 0 or 1
  local before, after = tflite.pairs_of(n.paddings, "paddings", x.rank)
  for i, size in ipairs(x.dims) do
    if before[i] ~= 0 or after[i] ~= 0 then
      require_at_least(size - skip, max(before[i], after[i]), "the padding is too long for an axis of %s", size)
      local head, tail = x:slice(i - 1, skip, skip + before[i]), x:slice(i - 1, size - skip - after[i], size - skip)
      x = Concat { views.reverse(head, i - 1), x, views.reverse(tail, i - 1), axis = i - 1 }
    end
  end
  return x
end, { is_symmetric = 0 })

-- The axes of [batch, size 1, block 1, size 2, block 2, ..., rest] in the order blocks, batch, sizes, rest.
local function blocks_first(count)
  local blocks = map(range(count), function(i) return 2 * i + 2 end)
  return join(blocks, { 0 }, map(blocks, function(axis) return axis - 1 end), { 2 * count + 1 })
end

mover("SPACE_TO_BATCH_ND", "Pad, Reshape and Transpose.", "x block paddings", function(n, zero)
  local block, x = define.values(n.block, "block_shape"), n.x
  local before, after = tflite.pairs_of(n.paddings, "paddings", #block)
  local split, sizes, rest = { x:dim(0) }, {}, sublist(x.dims, #block + 2, x.rank)
  for axis, length in ipairs(block) do
    x = define.pad(x, axis, before[axis], after[axis], constant(zero, x.dtype))
    sizes[axis] = define.quotient(x:dim(axis), length, "a padded size")
    split = join(split, { sizes[axis], length })
  end
  x = x:reshape(join(split, { product(rest) })):transpose(blocks_first(#block))
  return x:reshape(join({ n.x:dim(0) * product(block) }, sizes, rest))
end)

mover("BATCH_TO_SPACE_ND", "Reshape, Transpose and Slice.", "x block crops", function(n)
  local block = define.values(n.block, "block_shape")
  local before, after = tflite.pairs_of(n.crops, "crops", #block)
  local batch, order = define.quotient(n.x:dim(0), product(block), "the batch"), blocks_first(#block)
  local sizes, rest = sublist(n.x.dims, 2, #block + 1), sublist(n.x.dims, #block + 2, n.x.rank)
  local x = n.x:reshape(join(block, { batch }, sizes, { product(rest) }))
  x = x:transpose(views.inverse(order))
  x = x:reshape(join({ batch }, map(sizes, function(size, i) return size * block[i] end), rest))
  for axis = 1, #block do x = x:slice(axis, before[axis], x:dim(axis) - after[axis]) end
  return x
end)

mover("DILATE", "Pad between neighbours.", "x dilations filler", function(n)
  return tflite.dilate(n.x, define.values(n.dilations, "dilations"), n.filler:reshape {})
end)

local function with_diagonal(x, diagonal)
  local rows, columns = x:dim(-2), x:dim(-1)
  local entries = Unsqueeze { define.pad(diagonal, -1, 0, rows - diagonal:dim(-1)), { -1 } }
  return Where { Equal { define.iota(rows, 0, 2), define.iota(columns, 1, 2) }, entries, x }
end

mover("MATRIX_SET_DIAG", "Where the row is the column.", "x diagonal", function(n)
  return with_diagonal(n.x, n.diagonal)
end)

mover("MATRIX_DIAG", "MATRIX_SET_DIAG in zeros.", "diagonal", function(n, zero)
  return with_diagonal(define.filled(zero, n.diagonal.dtype, join(n.diagonal.dims, { n.diagonal:dim(-1) })), n.diagonal)
end)
