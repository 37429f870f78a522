-- The StableHLO operators that PyTorch's converter leaves in TensorFlow Lite models, in the forms that it gives them.
language(1)

local tflite = import "tflite"

local ints = optional "ints"

local reductions = { ADD = "add", MAXIMUM = "max", MINIMUM = "min", MUL = "mul", MULTIPLY = "mul", REPLACE = "none" }

local function reduction_of(n)
  return reductions[n.combiner:gsub("^STABLEHLO_", "")] or fail("cannot combine elements by %s", n.combiner)
end

local function or_ones(list, rank) return list and #list > 0 and list or repeated(1, rank) end

tflite.mover("STABLEHLO_PAD", "Pad, between the elements too.", "x filler", function(n)
  local filler, steps = n.filler:reshape {}, map(n.between or {}, function(gap) return gap + 1 end)
  return Pad { tflite.dilate(n.x, steps, filler), join(n.before or {}, n.after or {}), filler }
end, { after = ints, before = ints, between = ints })

local pools = {
  add = function(pool, start) return AveragePool(pool) * product(pool.kernel_shape) + start end,
  max = function(pool, start) return Max { MaxPool(pool), start } end,
  min = function(pool, start)
    pool[1] = -pool[1]
    return Min { -MaxPool(pool), start }
  end,
}

tflite.operator "STABLEHLO_REDUCE_WINDOW" {
  doc = "MaxPool or AveragePool, for the largest, the least or the sum of floats.",
  inputs = "x start",
  attributes = {
    base_dilations = ints, combiner = required "string", dilations = ints, padding = ints, strides = ints,
    window = required "ints",
  },
  expand = function(n)
    local rank, start, pool = n.x.rank, n.start:reshape {}, pools[reduction_of(n)]
    check(pool and n.x.is_float, "cannot combine %s elements by %s", n.x.dtype, n.combiner)
    local x, strides = tflite.dilate(n.x, or_ones(n.base_dilations, rank), start), or_ones(n.strides, rank)
    if n.padding and #n.padding > 0 then
      x = Pad { x, join(tflite.pairs_of(constant(n.padding), "padding", rank)), start }
    end
    local planes = 0 -- the leading axes that no window moves along
    while planes < rank - 1 and n.window[planes + 1] == 1 and strides[planes + 1] == 1 do planes = planes + 1 end
    local function rest(list) return sublist(list, planes + 1) end
    local leading = sublist(x.dims, 1, planes)
    local y = pool({
      x:reshape(join({ 1, product(leading) }, rest(x.dims))),
      kernel_shape = rest(n.window), strides = rest(strides), dilations = rest(or_ones(n.dilations, rank)),
    }, start)
    return y:reshape(join(leading, sublist(y.dims, 3)))
  end,
}

-- The indices as GatherND and ScatterND take them, and how many leading axes of x they choose among.
local function leading_indices(n)
  local indices, count = tflite.wide(n.indices), #(n.indexed_axes or {})
  if n.vector_axis == indices.rank then indices = Unsqueeze { indices, { -1 } } end
  local batch = indices.rank - 1
  local fits = n.vector_axis == batch and same(n.indexed_axes, range(count)) and same(n.dropped_axes, range(count))
    and same(n.window_axes or {}, range(batch, batch + n.x.rank - count))
  check(fits, "is only supported where the indices choose among the leading axes, and take the others whole")
  return indices, count
end

local function index_attributes(attributes)
  attributes.dropped_axes, attributes.indexed_axes, attributes.window_axes, attributes.vector_axis = ints, ints, ints, 0
  return attributes
end

tflite.mover("STABLEHLO_GATHER", "GatherND, with the indices clamped.", "x indices", function(n)
  local indices, count = leading_indices(n)
  check(same(sublist(n.slice_sizes or {}, count + 1), sublist(n.x.dims, count + 1)), "can only take whole slices")
  local last = map(sublist(n.x.dims, 1, count), function(size) return size - 1 end)
  return GatherND { n.x, Min { Max { indices, 0 }, constant(last) } }
end, index_attributes { slice_sizes = ints })

tflite.operator "STABLEHLO_SCATTER" {
  doc = "ScatterND.",
  inputs = "x indices updates",
  attributes = index_attributes { combiner = required "string" },
  expand = function(n) return ScatterND { n.x, (leading_indices(n)), n.updates, reduction = reduction_of(n) } end,
}
