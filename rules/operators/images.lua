-- Operators on images that come down to pools, gathers, scatters and GridSample.
language(1)

local define = import "define"
local window = import "window"

operator "LpPool" {
  doc = "AveragePool of Abs(x) ^ p, scaled to a sum, to the power 1 / p.",
  inputs = "x",
  attributes = {
    auto_pad = "NOTSET",
    ceil_mode = 0,
    dilations = optional "ints",
    kernel_shape = required "ints",
    p = 2,
    pads = optional "ints",
    strides = optional "ints",
  },
  expand = define.in_float32("x", function(n)
    check(n.p >= 1, "p cannot be %s", n.p)
    local w = window.over(sublist(n.x.dims, 3), n)
    local mean = AveragePool {
      Abs { n.x } ^ n.p,
      kernel_shape = w.kernel, strides = w.strides, dilations = w.dilations, pads = w.pads, count_include_pad = 1,
    }
    return (mean * product(w.kernel)) ^ (1 / n.p)
  end),
}

operator "MaxUnpool" {
  doc = "ScatterElements into zeros. The indices count in the whole result.",
  inputs = "x indices shape?",
  attributes = { kernel_shape = required "ints", pads = optional "ints", strides = optional "ints" },
  expand = function(n)
    define.check_rank(n.x, "X", 3, 10)
    local rank = n.x.rank - 2
    local w = window.read({ kernel_shape = n.kernel_shape, strides = n.strides, pads = n.pads }, rank)
    local dims = n.shape and define.values(n.shape, "output_shape")
      or join(sublist(n.x.dims, 1, 2), map(sublist(n.x.dims, 3), function(size, i)
        return (size - 1) * w.strides[i] + w.kernel[i] - w.pads[i] - w.pads[rank + i]
      end))
    local zeros = define.filled(0, n.x.dtype, { product(dims) })
    return ScatterElements { zeros, n.indices:reshape { n.x.count }, n.x:reshape { n.x.count } }:reshape(dims)
  end,
}

local function plain_window(sizes, n, kernel)
  return window.over(sizes, { kernel_shape = kernel, strides = n.strides, dilations = n.dilations, pads = n.pads })
end

operator "Col2Im" {
  doc = "ScatterElements that adds the blocks into zeros.",
  inputs = "x image_shape block_shape",
  attributes = { dilations = optional "ints", pads = optional "ints", strides = optional "ints" },
  expand = function(n)
    define.check_rank(n.x, "input", 3)
    local sizes = define.values(n.image_shape, "image_shape")
    local w = plain_window(sizes, n, define.values(n.block_shape, "block_shape"))
    local offsets, inside = window.offsets(window.coordinates(w), sizes)
    local batch, channels, area = n.x:dim(0), define.quotient(n.x:dim(1), offsets:dim(0), "the rows"), product(sizes)
    require_equal(n.x:dim(2), offsets:dim(1), "has %s blocks, but the image takes %s", n.x:dim(2), offsets:dim(1))
    -- What falls on the padding goes to one more element, which is then cut off.
    local blocks = n.x:reshape { batch, channels, offsets.count }
    local places = Where { inside, offsets, area }:reshape { offsets.count }:expand(blocks.dims)
    local zeros = define.filled(0, n.x.dtype, { batch, channels, area + 1 })
    local sums = ScatterElements { zeros, places, blocks, axis = 2, reduction = "add" }
    return sums:slice(2, 0, area):reshape(join({ batch, channels }, sizes))
  end,
}

-- The coordinates of elements on an axis of this size, scaled as GridSample takes them.
local function normalised(coordinates, size, align_corners)
  if align_corners then return coordinates * 2 / max(size - 1, 1) - 1 end
  return (coordinates * 2 + 1) / size - 1
end

operator "AffineGrid" {
  doc = "MatMul of a regular grid with the transforms.",
  inputs = "theta size",
  attributes = { align_corners = 0 },
  expand = define.in_float32("theta", function(n)
    local sizes, dtype = sublist(define.values(n.size, "size"), 3), n.theta.dtype
    local columns = { axis = 1, define.filled(1, dtype, { product(sizes), 1 }) }
    for i, size in ipairs(sizes) do
      local line = normalised(define.iota(size, i - 1, #sizes):cast(dtype), size, n.align_corners ~= 0)
      table.insert(columns, 1, line:expand(sizes):reshape { product(sizes), 1 })
    end
    local points = MatMul { Concat(columns), n.theta:transpose { 0, 2, 1 } }
    return points:reshape(join({ n.theta:dim(0) }, sizes, { #sizes }))
  end),
}

operator "DeformConv" {
  doc = "GridSample at the shifted taps, then MatMul.",
  inputs = "x w offset bias? mask?",
  attributes = {
    dilations = optional "ints",
    group = 1,
    kernel_shape = optional "ints",
    offset_group = 1,
    pads = optional "ints",
    strides = optional "ints",
  },
  expand = define.in_float32("x w offset bias mask", function(n)
    define.check_rank(n.x, "X", 3, 10)
    local batch, channels, sizes = n.x:dim(0), n.x:dim(1), sublist(n.x.dims, 3)
    local w = plain_window(sizes, n, sublist(n.w.dims, 3))
    local images, taps, places = batch * n.offset_group, product(w.kernel), product(w.places)
    local shifts, grid = n.offset:reshape { images, taps, #sizes, places }:transpose { 0, 1, 3, 2 }, { axis = 3 }
    shifts = shifts:cast "float64" -- in float32, scaling to -1..1 and back would move the taps
    for i, coordinates in ipairs(window.coordinates(w)) do
      local shifted = shifts:slice(3, i - 1, i) + coordinates:cast("float64"):reshape { taps, places, 1 }
      table.insert(grid, 1, normalised(shifted, sizes[i]))
    end
    local depth = define.quotient(channels, n.offset_group, "the channels")
    local samples = GridSample {
      n.x:reshape(join({ images, depth }, sizes)),
      Concat(grid):reshape(join({ images, taps * places }, repeated(1, #sizes - 1), { #sizes })),
    }:reshape { images, depth, taps * places }
    if n.mask then samples = samples * n.mask:reshape { images, 1, taps * places } end
    local inner = define.quotient(channels, n.group, "the channels") * taps
    local filters = n.w:reshape { n.group, define.quotient(n.w:dim(0), n.group, "the filters"), inner }
    local y = MatMul { filters, samples:reshape { batch, n.group, inner, places } }
    y = y:reshape(join({ batch, n.w:dim(0) }, w.places))
    return n.bias and y + n.bias:along(1, y.rank) or y
  end),
}
