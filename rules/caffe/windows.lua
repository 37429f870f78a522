-- Caffe's layers that slide a window, multiply by weights or resize.
language(1)

local caffe = import "caffe"
local define = import "define"
local layer = caffe.layer

-- A setting for each spatial axis, from `field` (given once or for each) or from `STEM_h` and `STEM_w`.
local function per_axis(n, field, stem, default)
  local rank, given = n.x.rank - 2, n[field] or {}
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
    attributes[field] = optional "ints"
    attributes[stem .. "_h"], attributes[stem .. "_w"] = optional "int", optional "int"
  end
  return attributes
end

local function convolution(name, doc, transposed)
  local attributes = { axis = 1, bias_term = 1, dilation = optional "ints", group = 1, num_output = required "int" }
  layer(name, doc, "x weights bias?", window_attributes(attributes), function(n)
    define.check_rank(n.x, "bottom", 3, 5)
    check(n.x:axis(n.axis) == 1, "the channels must be on axis 1")
    local outer, inner, pads = n.num_output, n.x:dim(1), per_axis(n, "pad", "pad", 0)
    if transposed then outer, inner = inner, outer end
    local dims = join({ outer, define.quotient(inner, n.group, "the channels") }, per_axis(n, "kernel_size", "kernel"))
    return (transposed and ConvTranspose or Conv) {
      n.x, caffe.shaped(n.weights, dims), caffe.bias(n) or false,
      group = n.group, pads = join(pads, pads), strides = per_axis(n, "stride", "stride", 1),
      dilations = per_axis(n, "dilation", nil, 1),
    }
  end)
end

convolution("Convolution", "Conv.")
convolution("ConvolutionDepthwise", "Convolution, under a fork's name.")
convolution("DepthwiseConvolution", "Convolution, under a fork's name.")
convolution("Deconvolution", "ConvTranspose.", true)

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

local pooling = { ceil_mode = 1, global_pooling = 0, pool = "MAX", round_mode = "CEIL" }
layer("Pooling", "MaxPool or AveragePool, with Caffe's rounding.", "x", window_attributes(pooling), function(n)
  define.check_rank(n.x, "bottom", 3, 5)
  if n.global_pooling ~= 0 then
    return (caffe.choice(n, "pool", { "MAX", "AVE" }) == "MAX" and GlobalMaxPool or GlobalAveragePool) { n.x }
  end
  local rounds_up = n.ceil_mode ~= 0 and caffe.choice(n, "round_mode", { "CEIL", "FLOOR" }) == "CEIL"
  local kernel, strides = per_axis(n, "kernel_size", "kernel"), per_axis(n, "stride", "stride", 1)
  return pool(n, kernel, strides, per_axis(n, "pad", "pad", 0), rounds_up)
end)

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

local response = { alpha = 1.0, beta = 0.75, k = 1.0, local_size = 5, norm_region = "ACROSS_CHANNELS" }
layer("LRN", "LRN, or the same over a square within each channel.", "x", response, function(n)
  if caffe.choice(n, "norm_region", { "ACROSS_CHANNELS", "WITHIN_CHANNEL" }) == "ACROSS_CHANNELS" then
    return LRN { n.x, alpha = n.alpha, beta = n.beta, bias = n.k, size = n.local_size }
  end
  local side, pad = n.local_size, (n.local_size - 1) // 2
  local mean = AveragePool { n.x * n.x, kernel_shape = { side, side }, pads = repeated(pad, 4), count_include_pad = 1 }
  return n.x * (mean * n.alpha + 1) ^ -n.beta
end)

local inner_product = { axis = 1, bias_term = 1, num_output = required "int", transpose = 0 }
layer("InnerProduct", "Gemm.", "x weights bias?", inner_product, function(n)
  local rows, turned = Flatten { n.x, axis = n.axis }, n.transpose ~= 0
  local weights = caffe.shaped(n.weights, turned and { rows:dim(1), n.num_output } or { n.num_output, rows:dim(1) })
  local y = Gemm { rows, weights, caffe.bias(n) or false, transB = turned and 0 or 1 }
  return y:reshape(join(sublist(n.x.dims, 1, n.x:axis(n.axis)), { n.num_output }))
end)

local embed = { bias_term = 1, input_dim = required "int", num_output = required "int" }
layer("Embed", "Gather.", "x weights bias?", embed, function(n)
  local y, bias = Gather { caffe.shaped(n.weights, { n.input_dim, n.num_output }), n.x:cast "int64" }, caffe.bias(n)
  return bias and y + bias or y
end)

local interpolation = {
  height = optional "int", width = optional "int", pad_beg = 0, pad_end = 0, shrink_factor = 1, zoom_factor = 1,
}
layer("Interp", "A bilinear Resize with aligned corners.", "x like?", interpolation, function(n)
  define.check_rank(n.x, "bottom", 4)
  check(n.pad_beg <= 0 and n.pad_end <= 0, "pad_beg and pad_end can only crop")
  check(n.shrink_factor >= 1 and n.zoom_factor >= 1, "shrink_factor and zoom_factor must be at least 1")
  local x, sizes = n.x, n.x.dims
  for axis, field in pairs { [2] = "height", [3] = "width" } do
    x = x:slice(axis, -n.pad_beg, x:dim(axis) + n.pad_end)
    local scaled = (x:dim(axis) - 1) // n.shrink_factor * n.zoom_factor + 1
    sizes[axis + 1] = n.like and n.like:dim(axis) or n[field] or scaled
  end
  return Resize { x, false, false, sizes, mode = "linear", coordinate_transformation_mode = "align_corners" }
end)

layer("Upsample", "Repeats each element, as in YOLOv3.", "x", { scale = 2.0 }, function(n)
  local scales = { 1.0, 1.0, n.scale, n.scale }
  return Resize { n.x, false, scales, coordinate_transformation_mode = "asymmetric", nearest_mode = "floor" }
end)
