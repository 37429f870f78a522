-- TensorFlow Lite's operators that read or write at computed places.
language(1)

local define = import "define"
local tflite = import "tflite"
local views = import "views"

local mover, wide = tflite.mover, tflite.wide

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

mover("WHERE", "NonZero and Transpose.", "x", function(n) return NonZero({ n.x }):transpose { 1, 0 } end)

mover("GATHER", "Gather, or GatherND over batch axes.", "x indices", function(n)
  local axis, batch = n.x:axis(n.axis), n.batch_dims < 0 and n.batch_dims + n.indices.rank or n.batch_dims
  if batch == 0 then return Gather { n.x, n.indices, axis = axis } end
  check(batch > 0 and batch <= axis, "batch_dims %s does not fit axis %s", n.batch_dims, n.axis)
  local y = GatherND { define.move_axis(n.x, axis, batch), Unsqueeze { wide(n.indices), { -1 } }, batch_dims = batch }
  for i = 0, axis - batch - 1 do y = define.move_axis(y, n.indices.rank + i, batch + i) end
  return y
end, { axis = 0, batch_dims = 0 })

tflite.operator "EMBEDDING_LOOKUP" {
  doc = "Gather.",
  inputs = "indices x",
  moves = true,
  hybrid = true,
  expand = function(n) return Gather { n.x, n.indices } end,
}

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

mover("UNIQUE", "Unique, in the order of first appearance.", "x", function(n)
  local values, _, places = Unique { n.x, sorted = 0, outputs = 3 }
  return values, places
end)

mover("SPARSE_TO_DENSE", "ScatterND.", "indices shape values filler", function(n)
  local dims, count = define.values(n.shape, "output_shape"), n.indices.rank == 0 and 1 or n.indices:dim(0)
  local indices = wide(n.indices):reshape { count, #dims }
  return ScatterND { n.filler:reshape({}):expand(dims), indices, n.values:expand { count } }
end)

local largest = { float32 = 3.4028234663852886e38, int32 = 2147483647 }

-- Rows with a negative segment go to a spare one, which is dropped.
local function by_segment(n, count, reduction)
  local most = check(largest[n.x.dtype], "cannot take %s", n.x.dtype)
  local start = ({ add = 0, mul = 1, min = most, max = n.x.is_float and -most or -most - 1 })[reduction]
  local ids = wide(n.ids)
  local places = Unsqueeze { Where { Less { ids, 0 }, count, ids }, { -1 } }
  local empty = define.filled(start, n.x.dtype, join({ count + 1 }, sublist(n.x.dims, ids.rank + 1)))
  return ScatterND({ empty, places, n.x, reduction = reduction }):slice(0, 0, count)
end

for name, reduction in pairs { MAX = "max", MIN = "min", PROD = "mul", SUM = "add" } do
  tflite.operator("UNSORTED_SEGMENT_" .. name) {
    doc = "ScatterND with a reduction.",
    inputs = "x ids count",
    expand = function(n) return by_segment(n, define.number(n.count, "num_segments"), reduction) end,
  }
end

tflite.operator "SEGMENT_SUM" {
  doc = "ScatterND that adds, for constant segments.",
  inputs = "x ids",
  expand = function(n)
    local ids = define.values(n.ids, "segment_ids")
    return by_segment(n, (ids[#ids] or -1) + 1, "add")
  end,
}
