-- TensorFlow Lite's convolutions, pools and products.
language(1)

local define = import "define"
local integer = import "integer"
local tflite = import "tflite"

local first, last = tflite.channels_first, tflite.channels_last
local image_perms = { x = first, result = last }

local function window_attributes(attributes)
  attributes.padding, attributes.stride_h, attributes.stride_w = 0, 0, 0
  return attributes
end

-- Completes an ONNX node with the window's strides and padding.
local function windowed(n, node)
  define.check_choice("padding", n.padding, { 0, 1 })
  node.auto_pad, node.strides = n.padding == 0 and "SAME_UPPER" or "VALID", node.strides or { n.stride_h, n.stride_w }
  return node
end

for name, filter_perm in pairs { CONV_2D = first, DEPTHWISE_CONV_2D = { 3, 0, 1, 2 } } do
  tflite.operator(name) {
    doc = "Conv and an activation.",
    inputs = "x w bias?",
    attributes = window_attributes { dilation_h = 1, dilation_w = 1 },
    perms = { x = first, w = filter_perm, result = last },
    fuses = true,
    hybrid = true,
    expand = function(n)
      local group = define.quotient(n.x:dim(1), n.w:dim(1), "the channel count")
      return Conv(windowed(n, { n.x, n.w, n.bias, group = group, dilations = { n.dilation_h, n.dilation_w } }))
    end,
  }
end

-- `build` gets the strides and the dilations.
local function over_volume(name, doc, inputs, build)
  tflite.operator(name) {
    doc = doc,
    inputs = inputs,
    attributes = window_attributes { dilation_d = 1, dilation_h = 1, dilation_w = 1, stride_d = 0 },
    perms = { x = { 0, 4, 1, 2, 3 }, w = { 4, 3, 0, 1, 2 }, result = { 0, 2, 3, 4, 1 } },
    fuses = true,
    expand = function(n)
      return build(n, { n.stride_d, n.stride_h, n.stride_w }, { n.dilation_d, n.dilation_h, n.dilation_w })
    end,
  }
end

over_volume("CONV_3D", "Conv and an activation.", "x w bias?", function(n, strides, dilations)
  return Conv(windowed(n, { n.x, n.w, n.bias, strides = strides, dilations = dilations }))
end)

-- `shape` is the result's, channels last.
local function transposed_conv(n, shape, strides, dilations)
  local count, pads, extra = #strides, {}, {}
  check(#shape == count + 2, "output_shape needs %s sizes", count + 2)
  for i, stride in ipairs(strides) do
    local excess = (n.x:dim(i + 1) - 1) * stride + (n.w:dim(i + 1) - 1) * dilations[i] + 1 - shape[i + 1]
    pads[i] = max(excess, 0) // 2
    pads[i + count], extra[i] = max(excess, 0) - pads[i], max(-excess, 0)
  end
  return ConvTranspose {
    n.x, n.w, n.bias, strides = strides, dilations = dilations, pads = pads, output_padding = extra,
  }
end

local transposed_perms = { x = first, w = { 3, 0, 1, 2 }, result = last }

tflite.operator "TRANSPOSE_CONV" {
  doc = "ConvTranspose and an activation.",
  inputs = "shape w x bias?",
  attributes = window_attributes {},
  perms = transposed_perms,
  fuses = true,
  expand = function(n)
    return transposed_conv(n, define.values(n.shape, "output_shape"), { n.stride_h, n.stride_w }, { 1, 1 })
  end,
}

over_volume("CONV_3D_TRANSPOSE", "ConvTranspose and an activation.", "shape w x bias?", function(n, strides, dilations)
  return transposed_conv(n, define.values(n.shape, "output_shape"), strides, dilations)
end)

tflite.operator "custom.Convolution2DTransposeBias" {
  doc = "MediaPipe's ConvTranspose.",
  inputs = "x w bias",
  perms = transposed_perms,
  expand = function(n)
    check(n.words and #n.words == 3, "its options must be a padding and two strides")
    local is_same, strides, shape = n.words[1] == 1, { n.words[3], n.words[2] }, { 0, 0, 0, 0 }
    for i, stride in ipairs(strides) do
      check(stride > 0, "a stride cannot be %s", stride)
      local size, taps = n.x:dim(i + 1), n.w:dim(i + 1)
      shape[i + 1] = (size - 1) * stride + taps - (is_same and max(0, taps - (size - 1) % stride - 1) or 0)
    end
    return transposed_conv(n, shape, strides, { 1, 1 })
  end,
}

local function pool(n, operator, x) return operator(windowed(n, { x, kernel_shape = { n.filter_h, n.filter_w } })) end

local pools = {
  AVERAGE_POOL_2D = { "AveragePool", function(n) return pool(n, AveragePool, n.x) end },
  MAX_POOL_2D = { "MaxPool", function(n) return pool(n, MaxPool, n.x) end },
  L2_POOL_2D = { "AveragePool of squares, Sqrt", function(n) return Sqrt { pool(n, AveragePool, n.x * n.x) } end },
}
for name, kind in pairs(pools) do
  tflite.operator(name) {
    doc = kind[1] .. " and an activation.",
    inputs = "x",
    attributes = window_attributes { filter_h = 0, filter_w = 0 },
    perms = image_perms,
    fuses = true,
    expand = kind[2],
  }
end

local function resized(n, x, sizes, mode)
  local coordinates = n.align_corners ~= 0 and "align_corners" or n.half_pixel_centers ~= 0 and "half_pixel"
  return Resize {
    x, false, false, join(sublist(x.dims, 1, 2), sizes),
    mode = mode,
    coordinate_transformation_mode = coordinates or "asymmetric",
    nearest_mode = mode == "nearest" and (coordinates and "round_prefer_ceil" or "floor") or nil,
  }
end

-- LiteRT multiplies by a float32 ratio where ONNX divides by its inverse, and on a boundary the two pick differently.
-- For bytes, in its plainest mode, the ratio is a fixed-point number.
local function nearest_places(n, from, to)
  if n.x.dtype:find "int8" and n.align_corners == 0 and n.half_pixel_centers == 0 then
    return Min { define.iota(to) * (from * 65536 // to + 1) / 65536, from - 1 }
  end
  local ends = n.align_corners ~= 0 and to > 1 and 1 or 0
  local ratio = constant(from - ends, "float32") / (to - ends)
  local places = (define.iota(to):cast "float32" + (n.half_pixel_centers ~= 0 and 0.5 or 0)) * ratio
  return Min { Floor { places + (n.align_corners ~= 0 and 0.5 or 0) }:cast "int64", from - 1 }
end

-- Whole repeats are left to Resize, which makes a view of them.
local function nearest(n, sizes)
  local x = n.x
  for i, to in ipairs(sizes) do
    local from = x:dim(i + 1)
    local places = is_fixed(from) and is_fixed(to) and from > 0 and to > 0 and nearest_places(n, from, to)
    local repeats = places and to % from == 0 and Equal({ places, define.iota(to) / (to // from) }):all(1)
    if places and not repeats then x = Gather { x, places, axis = i + 1 } end
  end
  return resized(n, x, sizes, "nearest")
end

local resizes = {
  RESIZE_BILINEAR = function(n, sizes) return resized(n, n.x, sizes, "linear") end,
  RESIZE_NEAREST_NEIGHBOR = nearest,
}
for name, resize in pairs(resizes) do
  tflite.operator(name) {
    doc = resize == nearest and "Resize, or Gather." or "Resize.",
    inputs = "x size",
    attributes = { align_corners = 0, half_pixel_centers = 0 },
    perms = image_perms,
    moves = resize == nearest,
    expand = function(n)
      check(n.size.count == 2, "needs a height and a width")
      return resize(n, define.values(n.size, "size"))
    end,
  }
end

for name, onnx in pairs { DEPTH_TO_SPACE = "DepthToSpace", SPACE_TO_DEPTH = "SpaceToDepth" } do
  tflite.operator(name) {
    doc = onnx .. ".",
    inputs = "x",
    attributes = { block_size = 0 },
    perms = image_perms,
    moves = true,
    expand = function(n) return op(onnx) { n.x, blocksize = n.block_size } end,
  }
end

tflite.operator "LOCAL_RESPONSE_NORMALIZATION" {
  doc = "LRN.",
  inputs = "x",
  attributes = { alpha = 0.0, beta = 0.0, bias = 0.0, radius = 0 },
  perms = image_perms,
  expand = function(n)
    local size = 2 * n.radius + 1
    return LRN { n.x, size = size, alpha = n.alpha * size, beta = n.beta, bias = n.bias }
  end,
}

tflite.operator "FULLY_CONNECTED" {
  doc = "MatMul, Add and an activation. Floats that meet 8-bit weights are rounded to bytes.",
  inputs = "x w bias?",
  attributes = { keep_dims = 0, quant_spec_bytes = 0, weights_format = 0 },
  perms = { w = { 1, 0 } },
  hybrid = true,
  fuses = true,
  expand = function(n)
    check(n.weights_format == 0, "shuffled weights are not supported")
    check(n.quant_spec_bytes == 0, "a quant_spec is not supported\n  quantise by tensor, by channel or in blocks")
    local depth = n.w:dim(0)
    local x = n.keep_dims ~= 0 and n.x or n.x:reshape { define.quotient(n.x.count, depth, "the input's size"), depth }
    local is_dynamic = n.result_types[1] == "float32" and not integer.source(n.x)
    return tflite.plus(is_dynamic and integer.block_product(x, n.w, true) or MatMul { x, n.w }, n.bias)
  end,
}

tflite.operator "BATCH_MATMUL" {
  doc = "MatMul.",
  inputs = "a b",
  attributes = { transposes_a = 0, transposes_b = 0 },
  expand = function(n)
    local function operand(x, flag) return flag ~= 0 and define.move_axis(x, x:axis(-1), x:axis(-2)) or x end
    return MatMul { operand(n.a, n.transposes_a), operand(n.b, n.transposes_b) }
  end,
}
