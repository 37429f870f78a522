-- TensorFlow Lite's operators that move elements, or make tensors from shapes.
language(1)

local define = import "define"
local tflite = import "tflite"
local views = import "views"

local function mover(name, doc, inputs, expand, attributes)
  tflite.operator(name) { doc = doc, inputs = inputs, attributes = attributes, moves = true, expand = expand }
end

local function wide(indices) return indices:cast "int64" end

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
mover("WHERE", "NonZero and Transpose.", "x", function(n) return NonZero({ n.x }):transpose { 1, 0 } end)

local function concatenated(parts, axis)
  parts.axis = axis
  return Concat(parts)
end

tflite.operator "CONCATENATION" {
  doc = "Concat and an activation.",
  inputs = "parts...",
  attributes = { axis = 0 },
  moves = true,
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

mover("SLICE", "Slice. A size of -1 takes the rest.", "x begin size", function(n)
  local x, starts, sizes = n.x, define.values(n.begin, "begin"), define.values(n.size, "size")
  check(#starts == x.rank and #sizes == x.rank, "needs a start and a size for each of %s axes", x.rank)
  for i, start in ipairs(starts) do x = x:slice(i - 1, start, sizes[i] == -1 and x:dim(i - 1) or start + sizes[i]) end
  return x
end)

mover("STRIDED_SLICE", "Slice and Reshape, as the masks say.", "x begin ends strides", function(n)
  local starts, ends = define.values(n.begin, "begin"), define.values(n.ends, "end")
  local steps = define.values(n.strides, "strides")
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
      x, axis = Gather { x, { has("begin", i) and 0 or start }, axis = axis }, axis + 1
    else
      local before, beyond = math.mininteger, math.maxinteger
      if steps[i] < 0 then before, beyond = beyond, before end
      local stop = n.offset ~= 0 and start + ends[i] or ends[i]
      x = x:slice(axis, has("begin", i) and before or start, has("end", i) and beyond or stop, steps[i])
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

mover("DYNAMIC_UPDATE_SLICE", "Gather and Where, with the start clamped.", "x update starts", function(n)
  local update, is_inside = n.update, constant(1, "bool")
  check(update.rank == n.x.rank, "the update has rank %s, not %s", update.rank, n.x.rank)
  for axis = 0, n.x.rank - 1 do
    local size, length = n.x:dim(axis), update:dim(axis)
    if size ~= length then
      local places = define.iota(size) - Min { Max { wide(Gather { n.starts, axis }), 0 }, size - length }
      local nearest = Min { Max { places, 0 }, length - 1 }
      is_inside = And { is_inside, Equal({ places, nearest }):along(axis, n.x.rank) }
      if length ~= 1 then update = Gather { update, nearest, axis = axis } end
    end
  end
  return Where { is_inside, update, n.x }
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

mover("GATHER", "Gather, or GatherND over batch axes.", "x indices", function(n)
  local axis, batch = n.x:axis(n.axis), n.batch_dims < 0 and n.batch_dims + n.indices.rank or n.batch_dims
  if batch == 0 then return Gather { n.x, n.indices, axis = axis } end
  check(batch > 0 and batch <= axis, "batch_dims %s does not fit axis %s", n.batch_dims, n.axis)
  local y = GatherND { define.move_axis(n.x, axis, batch), Unsqueeze { wide(n.indices), { -1 } }, batch_dims = batch }
  for i = 0, axis - batch - 1 do y = define.move_axis(y, n.indices.rank + i, batch + i) end
  return y
end, { axis = 0, batch_dims = 0 })

mover("EMBEDDING_LOOKUP", "Gather.", "indices x", function(n) return Gather { n.x, n.indices } end)
mover("GATHER_ND", "GatherND.", "x indices", function(n) return GatherND { n.x, wide(n.indices) } end)

tflite.operator "SCATTER_ND" {
  doc = "ScatterND that adds to zeros.",
  inputs = "indices updates shape",
  expand = function(n)
    local zeros = define.filled(0, n.updates.dtype, define.values(n.shape, "shape"))
    return ScatterND { zeros, wide(n.indices), n.updates, reduction = "add" }
  end,
}

mover("ONE_HOT", "Equal and Where.", "indices depth on off", function(n)
  local indices = Unsqueeze { wide(n.indices), { n.axis } }
  local classes = define.iota(define.number(n.depth, "depth"), indices:axis(n.axis), indices.rank)
  return Where { Equal { indices, classes }, n.on, n.off }
end, { axis = 0 })

mover("REVERSE_SEQUENCE", "ReverseSequence.", "x lengths", function(n)
  local leading = define.axes({ n.sequence_axis, n.batch_axis }, n.x.rank)
  local perm = join(leading, filter(range(n.x.rank), function(axis) return not find(leading, axis) end))
  return ReverseSequence({ n.x:transpose(perm), wide(n.lengths) }):transpose(views.inverse(perm))
end, { batch_axis = 0, sequence_axis = 0 })
