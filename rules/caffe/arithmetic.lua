-- Caffe's activations, products, reductions and other arithmetic.
language(1)

local caffe = import "caffe"
local views = import "views"
local layer = caffe.layer

for name, operator in pairs { AbsVal = "Abs", BNLL = "Softplus", Mish = "Mish", Sigmoid = "Sigmoid", TanH = "Tanh" } do
  layer(name, operator .. ".", "x", {}, function(n) return op(operator) { n.x } end)
end

local function rectified(n)
  return n.negative_slope == 0 and Relu { n.x } or LeakyRelu { n.x, alpha = n.negative_slope }
end

layer("ReLU", "Relu or LeakyRelu.", "x", { negative_slope = 0.0 }, rectified)
layer("ReLU6", "ReLU up to 6.", "x", { negative_slope = 0.0 }, function(n) return Clip { rectified(n), false, 6.0 } end)
layer("ELU", "Elu.", "x", { alpha = 1.0 }, function(n) return Elu { n.x, alpha = n.alpha } end)
layer("Swish", "Swish.", "x", { beta = 1.0 }, function(n) return Swish { n.x, alpha = n.beta } end)
layer("Softmax", "Softmax.", "x", { axis = 1 }, function(n) return Softmax { n.x, axis = n.axis } end)
layer("Axpy", "a * x + y.", "a x y", {}, function(n)
  return n.a:reshape(join(sublist(n.a.dims, 1, 2), repeated(1, n.x.rank - 2))) * n.x + n.y
end)

layer("Clip", "Clip.", "x", { min = required "float", max = required "float" }, function(n)
  return Clip { n.x, n.min, n.max }
end)

layer("Threshold", "1 above the threshold, else 0.", "x", { threshold = 0.0 }, function(n)
  return Greater { n.x, n.threshold }:cast(n.x.dtype)
end)

layer("PReLU", "PRelu.", "x slope", { channel_shared = 0 }, function(n)
  return PRelu { n.x, caffe.per_channel(n.slope, n.x, n.channel_shared ~= 0) }
end)

layer("Dropout", "Its input.", "x", { dropout_ratio = 0.5, sample_weights_test = 0, scale_train = 1 }, function(n)
  check(n.sample_weights_test == 0, "cannot drop at random\n  for the mean answer, set sample_weights_test to false")
  return n.scale_train ~= 0 and n.x or n.x * (1 - n.dropout_ratio)
end)

local function affine(n) return n.x * n.scale + n.shift end

-- A base of -1 stands for e.
local function log_of_base(n) return n.base == -1 and 1 or math.log(n.base) end

layer("Power", "(scale * x + shift) ^ power.", "x", { power = 1.0, scale = 1.0, shift = 0.0 }, function(n)
  return n.power == 1 and affine(n) or affine(n) ^ n.power
end)

layer("Exp", "base ^ (scale * x + shift).", "x", { base = -1.0, scale = 1.0, shift = 0.0 }, function(n)
  return Exp { affine(n) * log_of_base(n) }
end)

layer("Log", "The logarithm of scale * x + shift.", "x", { base = -1.0, scale = 1.0, shift = 0.0 }, function(n)
  return Log { affine(n) } / log_of_base(n)
end)

-- Eltwise never broadcasts, but old networks may add [N, C] to [N, C, 1, 1].
local function shaped_like(part, first)
  for axis = 1, max(part.rank, first.rank) do
    require_equal(part.dims[axis] or 1, first.dims[axis] or 1, "the bottoms %s and %s differ", first.dims, part.dims)
  end
  return part:reshape(first.dims)
end

local eltwise = { coeff = optional "floats", operation = "SUM", stable_prod_grad = 1 }
layer("Eltwise", "A product, a weighted sum or a maximum.", "parts...", eltwise, function(n)
  local operation, y = caffe.choice(n, "operation", { "PROD", "SUM", "MAX" }), nil
  check(not n.coeff or #n.coeff == #n.parts and operation == "SUM", "coeff needs SUM, and a number for each bottom")
  for i, part in ipairs(n.parts) do
    part = shaped_like(part, n.parts[1])
    if n.coeff and n.coeff[i] ~= 1 then part = part * n.coeff[i] end
    y = y and ({ PROD = Mul, SUM = Add, MAX = Max })[operation] { y, part } or part
  end
  return y
end)

-- The operand of Scale or Bias, shaped to line up with x from `axis` on. Weights take `num_axes` of x's dimensions.
local function aligned(n, operand)
  if operand.count == 1 then return operand:reshape {} end
  local first = n.x:axis(n.axis)
  local last = n.num_axes == -1 and n.x.rank or first + n.num_axes
  local dims = sublist(n.x.dims, first + 1, last)
  local rank = operand.rank
  while operand.dims[rank] == 1 do rank = rank - 1 end
  if product(dims) ~= operand.count then dims = sublist(n.x.dims, first + 1, first + rank) end
  return caffe.shaped(operand, dims):reshape(join(dims, repeated(1, n.x.rank - first - #dims)))
end

layer("Bias", "Add.", "x bias", { axis = 1, num_axes = 1 }, function(n) return n.x + aligned(n, n.bias) end)

layer("Scale", "Mul, and Add.", "x scale bias?", { axis = 1, bias_term = 0, num_axes = 1 }, function(n)
  check((n.bias_term ~= 0) == (n.bias ~= nil), "bias_term does not agree with the weights")
  local y = n.x * aligned(n, n.scale)
  return n.bias and y + aligned(n, n.bias) or y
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

layer("Parameter", "Its weights.", "weights", { shape = optional "ints" }, function(n)
  return caffe.shaped(n.weights, n.shape or {})
end)

layer("Reduction", "Reduces the axes from `axis` on.", "x", { axis = 0, coeff = 1.0, operation = "SUM" }, function(n)
  local operators = { SUM = ReduceSum, ASUM = ReduceL1, SUMSQ = ReduceSumSquare, MEAN = ReduceMean }
  local reduce = operators[caffe.choice(n, "operation", { "SUM", "ASUM", "SUMSQ", "MEAN" }, 1)]
  return reduce { n.x, range(n.x:axis(n.axis), n.x.rank), keepdims = 0 } * n.coeff
end)

layer("ArgMax", "TopK.", "x", { axis = optional "int", out_max_val = 0, top_k = 1 }, function(n)
  local x = n.axis and n.x or Unsqueeze { Flatten { n.x }, { 1 } }
  local axis = x:axis(n.axis or 2)
  -- Of equal values, Caffe takes the last first.
  local values, places = TopK { views.reverse(x, axis), { n.top_k }, axis = axis, outputs = 2 }
  places = (x:dim(axis) - 1 - places):cast(x.dtype)
  if n.axis then return n.out_max_val ~= 0 and values or places end
  local y = n.out_max_val ~= 0 and Concat { places, values, axis = 1 } or places
  return y:reshape(join(y.dims, repeated(1, max(0, n.x.rank - 3))))
end)
