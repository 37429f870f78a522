-- ONNX Runtime's quantised operators, each as the float operator between DequantizeLinear and QuantizeLinear. The rules
-- in rules/integer/ then bring them back to integers.
language(1)

local spatial = import "spatial"

local function floats(x, scale, zero, axis) return DequantizeLinear { x, scale, zero, axis = axis } end

local function quantised(y, n, like)
  return QuantizeLinear { y, n.y_scale, n.y_zero or constant(0, like.dtype) }
end

for _, name in ipairs { "QuantizeLinear", "DequantizeLinear" } do
  operator("com.microsoft." .. name) {
    doc = name .. ".",
    inputs = "x scale zero?",
    attributes = { axis = 1 },
    expand = function(n) return op(name) { n.x, n.scale, n.zero, axis = n.axis } end,
  }
end

for _, name in ipairs { "Add", "Mul" } do
  operator("com.microsoft.QLinear" .. name) {
    doc = name .. " of 8-bit tensors.",
    inputs = "a a_scale a_zero? b b_scale b_zero? y_scale y_zero?",
    expand = function(n)
      return quantised(op(name) { floats(n.a, n.a_scale, n.a_zero), floats(n.b, n.b_scale, n.b_zero) }, n, n.a)
    end,
  }
end

local function unary(name, attributes, compute)
  operator("com.microsoft.QLinear" .. name) {
    doc = name .. " of an 8-bit tensor.",
    inputs = "x x_scale x_zero? y_scale y_zero?",
    attributes = attributes,
    expand = function(n)
      local is_last = attributes.channels_last and n.channels_last == 1
      local y = compute(floats(is_last and spatial.channels_first(n.x) or n.x, n.x_scale, n.x_zero), n)
      y = quantised(y, n, n.x)
      return is_last and spatial.channels_last(y) or y
    end,
  }
end

unary("Sigmoid", {}, function(x) return Sigmoid { x } end)
unary("LeakyRelu", { alpha = 0.01 }, function(x, n) return LeakyRelu { x, alpha = n.alpha } end)
unary("GlobalAveragePool", { channels_last = 0 }, function(x) return GlobalAveragePool { x } end)

unary("ReduceMean", { axes = required "ints", keepdims = 1 }, function(x, n)
  return ReduceMean { x, n.axes, keepdims = n.keepdims }
end)

unary("Softmax", { axis = -1, opset = required "int" }, function(x, n)
  if n.opset >= 13 then return Softmax { x, axis = n.axis } end
  return Softmax { Flatten { x, axis = n.axis } }:reshape(x.dims)
end)

local window = {
  auto_pad = "NOTSET",
  ceil_mode = 0,
  channels_last = 0,
  count_include_pad = 0,
  kernel_shape = required "ints",
  pads = optional "ints",
  strides = optional "ints",
}

unary("AveragePool", window, function(x, n)
  local pool = { x }
  for name in pairs(window) do pool[name] = n[name] end
  pool.channels_last = nil
  return AveragePool(pool)
end)

operator "com.microsoft.QLinearConcat" {
  doc = "Concat of 8-bit tensors.",
  inputs = "y_scale y_zero parts...",
  attributes = { axis = required "int" },
  expand = function(n)
    check(#n.parts % 3 == 0, "needs a scale and a zero point with each tensor")
    local concat = map(range(#n.parts // 3), function(i) return floats(table.unpack(n.parts, 3 * i + 1, 3 * i + 3)) end)
    concat.axis = n.axis
    return quantised(Concat(concat), n, n.parts[1])
  end,
}

operator "com.microsoft.QLinearWhere" {
  doc = "Where of 8-bit tensors.",
  inputs = "condition a a_scale a_zero b b_scale b_zero y_scale y_zero",
  expand = function(n)
    local a, b = floats(n.a, n.a_scale, n.a_zero), floats(n.b, n.b_scale, n.b_zero)
    return Where { n.condition, quantised(a, n, n.a), quantised(b, n, n.b) }
  end,
}

operator "com.microsoft.QGemm" {
  doc = "Gemm of 8-bit matrices, with an int32 bias.",
  inputs = "a a_scale a_zero b b_scale b_zero bias? y_scale? y_zero?",
  attributes = { alpha = 1.0, transA = 0, transB = 0 },
  expand = function(n)
    local a, b = n.transA == 0 and n.a or Transpose { n.a }, n.transB == 0 and n.b or Transpose { n.b }
    local y = MatMulInteger { a, b, n.a_zero, n.b_zero }:cast "float32"
    y = (n.bias and y + n.bias:cast "float32" or y) * (n.a_scale * n.b_scale * n.alpha)
    return n.y_scale and quantised(y, n, n.a) or y
  end,
}

local function product_as_floats(n, a, a_scale, a_zero)
  local y = MatMulInteger { a, n.b, a_zero, n.b_zero }:cast "float32" * (a_scale * n.b_scale)
  return n.bias and y + n.bias or y
end

operator "com.microsoft.MatMulIntegerToFloat" {
  doc = "MatMulInteger, scaled.",
  inputs = "a b a_scale b_scale a_zero? b_zero? bias?",
  expand = function(n) return product_as_floats(n, n.a, n.a_scale, n.a_zero) end,
}

operator "com.microsoft.DynamicQuantizeMatMul" {
  doc = "DynamicQuantizeLinear and MatMulInteger, scaled.",
  inputs = "a b b_scale b_zero? bias?",
  expand = function(n) return product_as_floats(n, DynamicQuantizeLinear { n.a, outputs = 3 }) end,
}

-- [directions, inputs, gates], with a scale for each direction or each gate, as the weights of an LSTM.
local function recurrent_weights(w, scale, zero)
  local function by_gate(x) return x:reshape { w:dim(0), 1, x.count // w:dim(0) } end
  return ((w:cast "float32" - by_gate(zero):cast "float32") * by_gate(scale)):transpose { 0, 2, 1 }
end

operator "com.microsoft.DynamicQuantizeLSTM" {
  doc = "LSTM with the weights dequantised. Unlike ONNX Runtime, it does not round the input and the state to 8 bits.",
  inputs = "x w r b? sequence_lens? initial_h? initial_c? p? w_scale w_zero r_scale r_zero",
  attributes = {
    activation_alpha = optional "floats",
    activation_beta = optional "floats",
    activations = optional "strings",
    clip = optional "float",
    direction = "forward",
    hidden_size = optional "int",
    input_forget = 0,
  },
  expand = function(n)
    return LSTM {
      n.x, recurrent_weights(n.w, n.w_scale, n.w_zero), recurrent_weights(n.r, n.r_scale, n.r_zero),
      n.b, n.sequence_lens, n.initial_h, n.initial_c, n.p,
      activation_alpha = n.activation_alpha, activation_beta = n.activation_beta, activations = n.activations,
      clip = n.clip, direction = n.direction, hidden_size = n.hidden_size, input_forget = n.input_forget, outputs = 3,
    }
  end,
}
