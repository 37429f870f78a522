-- Caffe's layers that slide a window.
language(1)

local caffe = import "caffe"
local define = import "define"
local layer = caffe.layer

-- A setting for each spatial axis: from `field` or `STEM_shape`, given once or for each, or from `STEM_h` and `STEM_w`.
local function per_axis(n, field, stem, default)
  local rank, given = n.x.rank - 2, n[field] or stem and n[stem .. "_shape"] or {}
  if stem and (n[stem .. "_h"] or n[stem .. "_w"]) then
    check(#given == 0, "has both %s and %s_h or %s_w", field, stem, stem)
    given = { n[stem .. "_h"] or default, n[stem .. "_w"] or default }
    check(given[1] and given[2], "needs both %s_h and %s_w", stem, stem)
  end
  if #given <= 1 then return repeated(given[1] or default or fail("needs %s", field), rank) end
  check(#given == rank, "has %s values of %s for %s spatial axes", #given, field, rank)
  return given
end

local function window_attributes(attributes)
  for field, stem in pairs { kernel_size = "kernel", stride = "stride", pad = "pad" } do
    attributes[field], attributes[stem .. "_shape"] = optional "ints", optional "ints"
    attributes[stem .. "_h"], attributes[stem .. "_w"] = optional "int", optional "int"
  end
  return attributes
end

-- Gives a Conv or a ConvTranspose the layer's pads, strides and dilations.
local function sliding(n, node)
  local pads = per_axis(n, "pad", "pad", 0)
  node.pads, node.strides = join(pads, pads), per_axis(n, "stride", "stride", 1)
  node.dilations = per_axis(n, n.hole and "hole" or "dilation", nil, 1)
  return node
end

local function convolve(operator, n, groups)
  define.check_rank(n.x, "bottom", 3, 5)
  check(n.x:axis(n.axis) == 1, "the channels must be on axis 1")
  local outer, inner = n.num_output, n.x:dim(1)
  if operator == "ConvTranspose" then outer, inner = inner, outer end
  local dims = join({ outer, define.quotient(inner, groups, "the channels") }, per_axis(n, "kernel_size", "kernel"))
  return op(operator)(sliding(n, { n.x, caffe.shaped(n.weights, dims), caffe.bias(n) or false, group = groups }))
end

-- `hole` is DeepLab's name for the dilation.
local convolution = window_attributes {
  axis = 1, bias_term = 1, dilation = optional "ints", hole = optional "ints", group = 1, num_output = required "int",
}
local function forward(n) return convolve("Conv", n, n.group) end

layer("Convolution", "Conv.", "x weights bias?", convolution, forward)
layer("NdConvolution", "Convolution, under a fork's name.", "x weights bias?", convolution, forward)
layer("DepthwiseConvolution", "Convolution, under a fork's name.", "x weights bias?", convolution, forward)

layer("ConvolutionDepthwise", "Conv with a group for each channel.", "x weights bias?", convolution, function(n)
  return convolve("Conv", n, n.group == 1 and n.x:dim(1) or n.group)
end)

layer("Deconvolution", "ConvTranspose.", "x weights bias?", convolution, function(n)
  return convolve("ConvTranspose", n, n.group)
end)

local columns = window_attributes { dilation = optional "ints", hole = optional "ints" }
layer("Im2col", "Each window as channels.", "x", columns, function(n)
  define.check_rank(n.x, "bottom", 3, 5)
  local kernel, channels = per_axis(n, "kernel_size", "kernel"), n.x:dim(1)
  local taps = define.iota(product(kernel))
  local picks = Equal { taps:along(0, 2), taps }:cast "float32":expand { channels, taps.count, taps.count }
  return Conv(sliding(n, { n.x, picks:reshape(join({ channels * taps.count, 1 }, kernel)), group = channels }))
end)

-- The mask of y, a maximum over windows of x: the place in its plane of the first element that equals each result.
local function mask_of(x, y, kernel, strides, pads)
  define.check_rank(x, "bottom", 4)
  check(product(kernel) <= 256, "a mask needs a window of at most 256 elements, not %s", kernel)
  local width, reaches, starts = x:dim(3), {}, {}
  for i, stride in ipairs(strides) do
    reaches[i] = (y:dim(i + 1) - 1) * stride + 1
    starts[i] = define.iota(y:dim(i + 1), i - 1, 2) * stride - pads[i]
    x = define.pad(x, i + 1, pads[i], max(0, reaches[i] + kernel[i] - 1 - pads[i] - x:dim(i + 1)), -math.huge)
  end
  local corners = (starts[1] * width + starts[2]):cast "float32"
  local found = -1 - corners -- a window outside the image has the mask -1
  for tap = product(kernel) - 1, 0, -1 do
    local row, column = tap // kernel[2], tap % kernel[2]
    local taps = x:slice(2, row, row + reaches[1], strides[1]):slice(3, column, column + reaches[2], strides[2])
    found = Where { Equal { taps, y }, constant({ row * width + column }):cast "float32", found }
  end
  return corners + found
end

-- Caffe rounds the number of windows up. With no padding, it keeps even a last one that lies wholly outside the image.
local function pool(n, kernel, strides, pads, rounds_up)
  local method = caffe.choice(n, "pool", { "MAX", "AVE" })
  local y = (method == "MAX" and MaxPool or AveragePool) {
    n.x,
    kernel_shape = kernel, strides = strides, pads = join(pads, pads), ceil_mode = rounds_up and 1 or 0,
    count_include_pad = method == "AVE" and 1 or nil,
  }
  if not rounds_up or not all(pads, function(pad) return pad == 0 end) then return y end
  for i, stride in ipairs(strides) do
    if stride > kernel[i] then
      local missing = (n.x:dim(i + 1) - kernel[i] + stride - 1) // stride + 1 - y:dim(i + 1)
      y = define.pad(y, i + 1, 0, missing, method == "MAX" and -3.4028234663852886e38 or 0.0)
    end
  end
  return y
end

local function pooling(n)
  define.check_rank(n.x, "bottom", 3, 5)
  if n.global_pooling ~= 0 then
    return (caffe.choice(n, "pool", { "MAX", "AVE" }) == "MAX" and GlobalMaxPool or GlobalAveragePool) { n.x }
  end
  local rounds_up = n.ceil_mode ~= 0 and caffe.choice(n, "round_mode", { "CEIL", "FLOOR" }) == "CEIL"
  local kernel, strides = per_axis(n, "kernel_size", "kernel"), per_axis(n, "stride", "stride", 1)
  local pads = per_axis(n, "pad", "pad", 0)
  local y = pool(n, kernel, strides, pads, rounds_up)
  if n.outputs == 1 then return y end
  check(caffe.choice(n, "pool", { "MAX", "AVE" }) == "MAX", "only a maximum has a mask for a second top")
  return y, mask_of(n.x, y, kernel, strides, pads)
end

local function pooling_attributes(rounding)
  return window_attributes { ceil_mode = 1, global_pooling = 0, pool = "MAX", round_mode = rounding }
end

layer("Pooling", "MaxPool or AveragePool, with Caffe's rounding.", "x", pooling_attributes "CEIL", pooling)
layer("NdPooling", "Pooling that rounds down, as in C3D.", "x", pooling_attributes "FLOOR", pooling)

layer("SPP", "A pyramid of pools, flattened.", "x", { pool = "MAX", pyramid_height = required "int" }, function(n)
  local sizes, levels = sublist(n.x.dims, 3), { axis = 1 }
  check(n.pyramid_height >= 1 and n.pyramid_height <= 16, "pyramid_height cannot be %s", n.pyramid_height)
  check(all(sizes, is_fixed), "needs an image of a fixed size")
  for level = 1, n.pyramid_height do
    local bins = 1 << (level - 1)
    local kernel = map(sizes, function(size) return (size + bins - 1) // bins end)
    local pads = map(sizes, function(size, i) return (kernel[i] * bins - size + 1) // 2 end)
    levels[level] = Flatten { pool(n, kernel, kernel, pads, true) }
  end
  return n.pyramid_height == 1 and levels[1]:reshape(join(sublist(n.x.dims, 1, 2), { 1, 1 })) or Concat(levels)
end)
