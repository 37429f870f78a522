-- TensorFlow Lite's convolutions, pools, products and recurrent cells.
language(1)

local define = import "define"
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
    expand = function(n)
      local group = define.quotient(n.x:dim(1), n.w:dim(1), "the channel count")
      return Conv(windowed(n, { n.x, n.w, n.bias, group = group, dilations = { n.dilation_h, n.dilation_w } }))
    end,
  }
end

tflite.operator "CONV_3D" {
  doc = "Conv and an activation.",
  inputs = "x w bias?",
  attributes = window_attributes { dilation_d = 1, dilation_h = 1, dilation_w = 1, stride_d = 0 },
  perms = { x = { 0, 4, 1, 2, 3 }, w = { 4, 3, 0, 1, 2 }, result = { 0, 2, 3, 4, 1 } },
  fuses = true,
  expand = function(n)
    local strides, dilations = { n.stride_d, n.stride_h, n.stride_w }, { n.dilation_d, n.dilation_h, n.dilation_w }
    return Conv(windowed(n, { n.x, n.w, n.bias, strides = strides, dilations = dilations }))
  end,
}

tflite.operator "TRANSPOSE_CONV" {
  doc = "ConvTranspose and an activation.",
  inputs = "shape w x bias?",
  attributes = window_attributes {},
  perms = { x = first, w = { 3, 0, 1, 2 }, result = last },
  fuses = true,
  expand = function(n)
    local shape, strides, pads, extra = define.values(n.shape, "output_shape"), { n.stride_h, n.stride_w }, {}, {}
    check(#shape == 4, "output_shape needs four sizes")
    for i, stride in ipairs(strides) do
      local excess = (n.x:dim(i + 1) - 1) * stride + n.w:dim(i + 1) - shape[i + 1]
      pads[i] = max(excess, 0) // 2
      pads[i + 2], extra[i] = max(excess, 0) - pads[i], max(-excess, 0)
    end
    return ConvTranspose { n.x, n.w, n.bias, strides = strides, pads = pads, output_padding = extra }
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

for name, mode in pairs { RESIZE_BILINEAR = "linear", RESIZE_NEAREST_NEIGHBOR = "nearest" } do
  tflite.operator(name) {
    doc = "Resize.",
    inputs = "x size",
    attributes = { align_corners = 0, half_pixel_centers = 0 },
    perms = image_perms,
    moves = mode == "nearest",
    expand = function(n)
      local coordinates = n.align_corners ~= 0 and "align_corners" or n.half_pixel_centers ~= 0 and "half_pixel"
      return Resize {
        n.x, false, false, join(sublist(n.x.dims, 1, 2), define.values(n.size, "size")),
        mode = mode,
        coordinate_transformation_mode = coordinates or "asymmetric",
        nearest_mode = mode == "nearest" and (coordinates and "round_prefer_ceil" or "floor") or nil,
      }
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

local function plus(x, addend) return addend and x + addend or x end

tflite.operator "FULLY_CONNECTED" {
  doc = "MatMul, Add and an activation.",
  inputs = "x w bias?",
  attributes = { keep_dims = 0, weights_format = 0 },
  perms = { w = { 1, 0 } },
  fuses = true,
  expand = function(n)
    check(n.weights_format == 0, "shuffled weights are not supported")
    local depth = n.w:dim(0)
    local x = n.keep_dims ~= 0 and n.x or n.x:reshape { define.quotient(n.x.count, depth, "the input's size"), depth }
    return plus(MatMul { x, n.w }, n.bias)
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

-- The cells below make one step, and give their new states after their output. The frontend scans them over sequences.

local function times(x, weights)
  define.check_rank(weights, "weights", 2)
  return MatMul { x, weights:transpose { 1, 0 } }
end

tflite.operator "RNN" {
  doc = "One step of a simple recurrent layer.",
  inputs = "x w r bias h",
  fuses = true,
  expand = function(n)
    local h = times(n.x, n.w) + n.bias + times(n.h, n.r)
    return h, h
  end,
}

local function clipped(x, limit) return limit > 0 and Clip { x, -limit, limit } or x end

-- Each gate's sum of products, from one product for x and one for h.
local function gate_sums(n, gates)
  local function stacked(prefix)
    local parts = map(gates, function(gate) return n[prefix .. gate] or fail("%s%s is missing", prefix, gate) end)
    parts.axis = 0
    return Concat(parts)
  end
  local sums, size = times(n.x, stacked "w_"), n.c:dim(-1)
  if not n.norm_f then sums = sums + stacked "bias_" end
  sums = sums + (n.is_diagonal ~= 0 and Tile { n.h, { 1, #gates } } * stacked "r_" or times(n.h, stacked "r_"))
  local by_gate = {}
  for i, gate in ipairs(gates) do by_gate[gate] = sums:slice(-1, (i - 1) * size, i * size) end
  return by_gate
end

tflite.operator "LSTM" {
  doc = "One step, with coupled gates, peepholes, layer normalisation, projection and clipping.",
  inputs = "x w_i? w_f w_c w_o r_i? r_f r_c r_o peephole_i? peephole_f? peephole_o? bias_i? bias_f bias_c bias_o "
    .. "projection? projection_bias? h c norm_i? norm_f? norm_c? norm_o?",
  attributes = { activation = 0, cell_clip = 0.0, is_diagonal = 0, kernel_type = 0, projection_clip = 0.0 },
  expand = function(n)
    local sums = gate_sums(n, n.w_i and { "i", "f", "c", "o" } or { "f", "c", "o" })
    local function gate(name, memory)
      local peephole, norm = memory and n["peephole_" .. name], n["norm_" .. name]
      local sum = plus(sums[name], peephole and peephole * memory)
      return norm and LayerNormalization { sum, norm, n["bias_" .. name], epsilon = 1e-8 } or sum
    end
    local forget = Sigmoid { gate("f", n.c) }
    local input = n.w_i and Sigmoid { gate("i", n.c) } or 1 - forget
    local c = clipped(forget * n.c + input * tflite.activate(gate "c", n.activation), n.cell_clip)
    local h = Sigmoid { gate("o", c) } * tflite.activate(c, n.activation)
    if n.projection then h = clipped(plus(times(h, n.projection), n.projection_bias), n.projection_clip) end
    return h, h, c
  end,
}

tflite.operator "SVDF" {
  doc = "One step of a low-rank filter over time.",
  inputs = "x w time bias? memory",
  attributes = { activation = 0, rank = 0 },
  expand = function(n)
    define.check_rank(n.time, "weights_time", 2)
    local batch, filters, length = n.x:dim(0), table.unpack(n.time.dims)
    local older = n.memory:reshape({ batch, filters, length }):slice(2, 1, length)
    local memory = Concat { older, Unsqueeze { times(n.x, n.w), { 2 } }, axis = 2 }
    local terms = (memory * n.time):reshape { batch, define.quotient(filters, n.rank, "the filters"), n.rank * length }
    return tflite.activate(plus(ReduceSum { terms, { 2 }, keepdims = 0 }, n.bias), n.activation),
      memory:reshape(n.memory.dims)
  end,
}
