-- What ONNX Runtime's optimiser leaves in saved models, taken apart again so that aotc's own fusions apply.
language(1)

local define = import "define"

local function plus(x, addend) return addend and x + addend or x end

operator "com.microsoft.FusedGemm" {
  doc = "Gemm and an activation.",
  inputs = "a b c?",
  attributes = {
    activation = optional "string",
    activation_alpha = optional "float",
    activation_beta = optional "float",
    activation_gamma = optional "float",
    alpha = 1.0,
    beta = 1.0,
    transA = 0,
    transB = 0,
  },
  expand = function(n)
    local y = Gemm { n.a, n.b, n.c, alpha = n.alpha, beta = n.beta, transA = n.transA, transB = n.transB }
    if not n.activation then return y end
    define.check_choice("activation", n.activation, {
      "Elu", "HardSigmoid", "LeakyRelu", "Relu", "Selu", "Sigmoid", "Softplus", "Softsign", "Tanh", "ThresholdedRelu",
    })
    return op(n.activation) { y, alpha = n.activation_alpha, beta = n.activation_beta, gamma = n.activation_gamma }
  end,
}

-- With `moves_batch`, the first axis is the matrices' rows.
local function operand(x, is_transposed, moves_batch)
  if x.rank < 2 then return x end
  if moves_batch ~= 0 then x = define.move_axis(x, 0, x.rank - 2) end
  return is_transposed ~= 0 and define.move_axis(x, x.rank - 1, x.rank - 2) or x
end

for _, name in ipairs { "FusedMatMul", "TransposeMatMul" } do
  operator("com.microsoft." .. name) {
    doc = "MatMul of transposed operands, scaled.",
    inputs = "a b",
    attributes = { alpha = 1.0, transA = 0, transB = 0, transBatchA = 0, transBatchB = 0 },
    expand = define.in_float32("a b", function(n)
      local y = MatMul { operand(n.a, n.transA, n.transBatchA), operand(n.b, n.transB, n.transBatchB) }
      return n.alpha == 1 and y or y * n.alpha
    end),
  }
end

operator "com.microsoft.Gelu" { doc = "Gelu.", inputs = "x", expand = function(n) return Gelu { n.x } end }

operator "com.microsoft.BiasGelu" {
  doc = "Add and Gelu.",
  inputs = "x bias",
  expand = function(n) return Gelu { n.x + n.bias } end,
}

operator "com.microsoft.FastGelu" {
  doc = "An optional Add, and Gelu by tanh.",
  inputs = "x bias?",
  expand = function(n) return Gelu { plus(n.x, n.bias), approximate = "tanh" } end,
}

operator "com.microsoft.QuickGelu" {
  doc = "Swish.",
  inputs = "x",
  attributes = { alpha = 1.702 },
  expand = function(n) return Swish { n.x, alpha = n.alpha } end,
}

operator "com.microsoft.BiasSoftmax" {
  doc = "Add, and Softmax over all axes from `axis` on.",
  inputs = "x bias",
  attributes = { axis = 1, is_inner_broadcast = required "int" },
  expand = function(n) return Softmax({ Flatten { n.x + n.bias, axis = n.axis } }):reshape(n.x.dims) end,
}

local function inverse_root_mean_square(x, axes, epsilon) return 1 / Sqrt { ReduceMean { x * x, axes } + epsilon } end

-- ONNX Runtime puts this one in the default domain.
operator "SimplifiedLayerNormalization" {
  doc = "RMSNormalization.",
  inputs = "x scale",
  attributes = { axis = -1, epsilon = 1e-5, stash_type = 1 },
  expand = function(n)
    local axes = range(n.x:axis(n.axis), n.x.rank)
    return RMSNormalization { n.x, n.scale, axis = n.axis, epsilon = n.epsilon },
      n.outputs > 1 and inverse_root_mean_square(n.x:cast "float32", axes, n.epsilon) or nil
  end,
}

-- The results after the first: the mean, the inverse deviation, and the sum that was normalised.
local function skip_results(n, y, sum, is_centred)
  if n.outputs == 1 then return y end
  local wide = sum:cast "float32"
  local mean = ReduceMean { wide, { -1 } }
  return y, mean, inverse_root_mean_square(is_centred and wide - mean or wide, { -1 }, n.epsilon), sum
end

operator "com.microsoft.SkipLayerNormalization" {
  doc = "Add and LayerNormalization.",
  inputs = "x skip gamma beta? bias?",
  attributes = { epsilon = 1e-12 },
  expand = function(n)
    local sum = plus(n.x, n.bias) + n.skip
    return skip_results(n, LayerNormalization { sum, n.gamma, n.beta, epsilon = n.epsilon }, sum, true)
  end,
}

operator "com.microsoft.SkipSimplifiedLayerNormalization" {
  doc = "Add and RMSNormalization.",
  inputs = "x skip gamma bias?",
  attributes = { epsilon = 1e-12 },
  expand = function(n)
    local sum = plus(n.x, n.bias) + n.skip
    return skip_results(n, RMSNormalization { sum, n.gamma, epsilon = n.epsilon }, sum, false)
  end,
}

operator "com.microsoft.EmbedLayerNormalization" {
  doc = "Gather of words, positions and segments, Add and LayerNormalization.",
  inputs = "ids segment_ids? words positions segments? gamma beta mask? position_ids?",
  attributes = { epsilon = 1e-12, mask_index_type = 1 },
  expand = function(n)
    define.check_rank(n.ids, "input_ids", 2)
    local batch, length = table.unpack(n.ids.dims)
    if not n.position_ids then
      require_at_least(n.positions:dim(0), length, "has %s positions for %s tokens", n.positions:dim(0), length)
    end
    local sum = Gather { n.words, n.ids }
      + (n.position_ids and Gather { n.positions, n.position_ids } or n.positions:slice(0, 0, length))
    if n.segment_ids and n.segments then sum = sum + Gather { n.segments, n.segment_ids } end
    local lengths = n.mask and ReduceSum { Equal({ n.mask, 1 }):cast "int32", { 1 }, keepdims = 0 }
    return LayerNormalization { sum, n.gamma, n.beta, epsilon = n.epsilon },
      lengths or define.filled(0, "int32", { batch }),
      sum
  end,
}

operator "com.microsoft.CDist" {
  doc = "The distances between the rows of two matrices, from their differences.",
  inputs = "a b",
  attributes = { metric = "sqeuclidean" },
  expand = function(n)
    define.check_choice("metric", n.metric, { "euclidean", "sqeuclidean" })
    define.check_rank(n.a, "A", 2)
    define.check_rank(n.b, "B", 2)
    require_equal(n.a:dim(1), n.b:dim(1), "the rows of %s and %s differ in length", n.a.dims, n.b.dims)
    local squares = ReduceSumSquare { Unsqueeze { n.a, { 1 } } - n.b, { 2 }, keepdims = 0 }
    return n.metric == "euclidean" and Sqrt { squares } or squares
  end,
}
