-- TensorFlow Lite's elementwise operators and reductions.
language(1)

local define = import "define"
local fixed = import "fixed"
local tflite = import "tflite"

-- LiteRT runs these on the stored integers, whatever the file says that they stand for.
local raw = {}
for name in ("BITCAST BITWISE_XOR FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM NEG RIGHT_SHIFT"):gmatch "%S+" do
  raw[name] = true
end

local integers = { QUANTIZE = fixed.quantize, SOFTMAX = fixed.softmax }

local unary = {
  ABS = "Abs", CEIL = "Ceil", COS = "Cos", ELU = "Elu", EXP = "Exp", FLOOR = "Floor", HARD_SWISH = "HardSwish",
  LOG = "Log", LOGICAL_NOT = "Not", LOGISTIC = "Sigmoid", LOG_SOFTMAX = "LogSoftmax", NEG = "Neg", RELU = "Relu",
  ROUND = "Round", SIGN = "Sign", SIN = "Sin", SQRT = "Sqrt", TANH = "Tanh",
}
for name, onnx in pairs(unary) do
  tflite.operator(name) {
    doc = onnx .. ".",
    inputs = "x",
    raw = raw[name],
    expand = function(n) return op(onnx) { n.x } end,
  }
end

local function define_binary(name, doc, build, fuses)
  tflite.operator(name) {
    doc = doc,
    inputs = "a b",
    fuses = fuses,
    raw = raw[name],
    expand = function(n) return build { n.a, n.b } end,
  }
end

local binary = {
  BITWISE_XOR = "BitwiseXor", EQUAL = "Equal", GREATER = "Greater", GREATER_EQUAL = "GreaterOrEqual", LESS = "Less",
  LESS_EQUAL = "LessOrEqual", LOGICAL_AND = "And", LOGICAL_OR = "Or", MAXIMUM = "Max", MINIMUM = "Min", POW = "Pow",
  PRELU = "PRelu",
}
for name, onnx in pairs(binary) do define_binary(name, onnx .. ".", op(onnx)) end
for name, onnx in pairs { ADD = "Add", DIV = "Div", MUL = "Mul", SUB = "Sub" } do
  define_binary(name, onnx .. " and an activation.", op(onnx), true)
end

define_binary("NOT_EQUAL", "Equal and Not.", function(pair) return Not { Equal(pair) } end)
define_binary("FLOOR_DIV", "Div, rounded down.", function(pair)
  local a, b = table.unpack(pair)
  if a.is_float then return Floor { a:cast "float64" / b:cast "float64" } end
  return a / b - Not({ Equal { Mod { a, b }, Mod { a, b, fmod = 1 } } }):cast(a.dtype)
end)
define_binary("FLOOR_MOD", "Mod, with the divisor's sign.", function(pair)
  local a, b = table.unpack(pair)
  if not a.is_float then return Mod { a, b } end
  local rest = Mod { a, b, fmod = 1 }
  return Where { Where { Less { b, 0 }, Greater { rest, 0 }, Less { rest, 0 } }, rest + b, rest }
end)
define_binary("RIGHT_SHIFT", "BitShift.", function(pair)
  local a, places = table.unpack(pair)
  local most = tonumber(a.dtype:match "%d+") - 1
  return BitShift { a, Min { Max { places, 0 }, most }, direction = "RIGHT" }
end)
define_binary("ATAN2", "Atan in the first octant, then mirrored.", function(pair)
  local y, x = table.unpack(pair)
  local up, across = Abs { y }, Abs { x }
  local function is_negative(z) return Less { BitCast { z, to = dtype_number((z.dtype:gsub("%a+", "int"))) }, 0 } end
  local ratio = Where { Equal { up, across }, Sign { up }, Min { up, across } / Max { up, across } }
  local angle = Atan { ratio }
  angle = Where { Greater { up, across }, math.pi / 2 - angle, angle }
  angle = Where { is_negative(x), math.pi - angle, angle }
  return Where { is_negative(y), -angle, angle }
end)
define_binary("SQUARED_DIFFERENCE", "Sub and Mul.", function(pair)
  local difference = Sub(pair)
  return difference * difference
end)

local function define_unary(name, doc, build, attributes)
  tflite.operator(name) {
    doc = doc,
    inputs = "x",
    attributes = attributes,
    raw = raw[name],
    integers = integers[name],
    expand = function(n) return build(n.x, n) end,
  }
end

for _, name in ipairs { "DENSIFY", "DEQUANTIZE", "QUANTIZE" } do
  define_unary(name, "The same numbers in the result's type.", function(x) return x end)
end
for name, limits in pairs { RELU6 = { 0, 6 }, RELU_0_TO_1 = { 0, 1 }, RELU_N1_TO_1 = { -1, 1 } } do
  define_unary(name, "Clip.", function(x)
    return Clip { x, constant(limits[1], x.dtype), constant(limits[2], x.dtype) }
  end)
end
define_unary("SQUARE", "Mul.", function(x) return x * x end)
define_unary("RSQRT", "Sqrt and Div.", function(x) return 1 / Sqrt { x } end)
define_unary("LEAKY_RELU", "LeakyRelu.", function(x, n) return LeakyRelu { x, alpha = n.alpha } end, { alpha = 0.0 })
define_unary("GELU", "Gelu.", function(x, n)
  return Gelu { x, approximate = n.approximate ~= 0 and "tanh" or "none" }
end, { approximate = 0 })
define_unary("SOFTMAX", "Softmax of beta * x.", function(x, n)
  return Softmax { n.beta == 1 and x or x * n.beta }
end, { beta = 0.0 })
define_unary("L2_NORMALIZATION", "Div by the norm along the last axis.", function(x, n)
  return tflite.activate(x / Max { Sqrt { ReduceSum { x * x, { -1 } } }, 1e-6 }, n.activation)
end, { activation = 0 })

define_unary("BITCAST", "BitCast between types of one width.", function(x, n)
  return BitCast { x, to = dtype_number(n.result_types[1]) }
end)
define_unary("BUCKETIZE", "Counts the boundaries that are not above x.", function(x, n)
  local reached = GreaterOrEqual { Unsqueeze { x:cast "float64", { -1 } }, constant(n.boundaries or {}, "float64") }
  return ReduceSum { reached:cast "int32", { -1 }, keepdims = 0 }
end, { boundaries = optional "floats" })
define_unary("FAKE_QUANT", "Clip, and rounding to a grid that has 0 on it.", function(x, n)
  check(n.min < n.max and n.bits >= 2 and n.bits <= 16, "cannot have %s bits for %s to %s", n.bits, n.min, n.max)
  local steps = (1 << n.bits) - 1 - (n.is_narrow ~= 0 and 1 or 0)
  local scale = constant(n.max - n.min, "float32") / steps
  local zero = Clip { Floor { 0.5 - n.min / scale }, 0.0, steps + 0.0 }
  return (Clip { Floor { (x + zero * scale) / scale + 0.5 }, 0.0, steps + 0.0 } - zero) * scale
end, { bits = 0, is_narrow = 0, max = 0.0, min = 0.0 })

tflite.operator "CAST" {
  doc = "Cast of the stored numbers, saturating from floats; of complex ones, the real part.",
  inputs = "x",
  complex = true,
  raw = true,
  expand = function(n)
    check(n.result_types[1] ~= "complex64", "cannot make complex numbers")
    local x, dtype = n.complex_inputs and tflite.parts(n.x) or n.x, n.result_types[1]
    if not (x.is_float and dtype:find "^u?int[1368]") then return x end
    local plain = x:cast(dtype)
    return plain.is_known and not plain.is_constant and plain or tflite.saturate(x, dtype) -- Sizes stay sizes.
  end,
}

operator "tflite.blocks" {
  doc = "DequantizeLinear, for weights with a scale for each block along their last axis.",
  inputs = "x scales zeros?",
  attributes = { block_size = required "int" },
  expand = function(n)
    local dims = join(sublist(n.x.dims, 1, -2), { define.quotient(n.x:dim(-1), n.block_size, "the last axis") })
    local zeros = n.zeros and n.zeros:reshape(dims):cast(n.x.dtype)
    return DequantizeLinear { n.x, n.scales:reshape(dims):cast "float32", zeros, axis = -1, block_size = n.block_size }
  end,
}

tflite.operator "ADD_N" { doc = "Sum.", inputs = "parts...", expand = function(n) return Sum(n.parts) end }

tflite.operator "SELECT_V2" {
  doc = "Where.",
  inputs = "condition a b",
  moves = true,
  expand = function(n) return Where { n.condition, n.a, n.b } end,
}

tflite.operator "SELECT" {
  doc = "Where. A vector of conditions chooses along the first axis.",
  inputs = "condition a b",
  moves = true,
  expand = function(n)
    return Where { n.condition.rank == 1 and n.a.rank > 1 and n.condition:along(0, n.a.rank) or n.condition, n.a, n.b }
  end,
}

local reductions = {
  MEAN = "ReduceMean", REDUCE_ALL = "ReduceMin", REDUCE_ANY = "ReduceMax", REDUCE_MAX = "ReduceMax",
  REDUCE_MIN = "ReduceMin", REDUCE_PROD = "ReduceProd", SUM = "ReduceSum",
}
for name, onnx in pairs(reductions) do
  tflite.operator(name) {
    doc = onnx .. ".",
    inputs = "x axes",
    attributes = { keep_dims = 0 },
    expand = function(n)
      local given = map(define.values(n.axes, "axes"), function(axis) return n.x:axis(axis) end)
      local axes = filter(range(n.x.rank), function(axis) return find(given, axis) end)
      local x = name == "MEAN" and not n.x.is_float and n.x:cast "int64" or n.x
      return #axes == 0 and x or op(onnx) { x, axes, keepdims = n.keep_dims }
    end,
  }
end

for name, onnx in pairs { ARG_MAX = "ArgMax", ARG_MIN = "ArgMin" } do
  tflite.operator(name) {
    doc = onnx .. ".",
    inputs = "x axis",
    moves = true,
    expand = function(n) return op(onnx) { n.x, axis = define.number(n.axis, "axis"), keepdims = 0 } end,
  }
end

tflite.operator "CUMSUM" {
  doc = "CumSum.",
  inputs = "x axis",
  attributes = { exclusive = 0, reverse = 0 },
  expand = function(n) return CumSum { n.x, n.axis, exclusive = n.exclusive, reverse = n.reverse } end,
}

tflite.operator "TOPK_V2" {
  doc = "TopK.",
  inputs = "x k",
  moves = true,
  expand = function(n) return TopK { n.x, { define.number(n.k, "k") }, outputs = 2 } end,
}

for name, onnx in pairs { RANDOM_STANDARD_NORMAL = "RandomNormal", RANDOM_UNIFORM = "RandomUniform" } do
  tflite.operator(name) {
    doc = onnx .. ".",
    inputs = "shape",
    expand = function(n) return op(onnx) { shape = define.values(n.shape, "shape") } end,
  }
end

tflite.operator "MULTINOMIAL" {
  doc = "Multinomial.",
  inputs = "x count",
  expand = function(n) return Multinomial { n.x, sample_size = define.number(n.count, "num_samples") } end,
}
