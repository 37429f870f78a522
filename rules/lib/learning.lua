-- What the definitions of ai.onnx.ml's models share.
language(1)

local define = import "define"

local learning = {}

-- The input as a matrix with a row for each sample.
function learning.samples(x, dtype)
  define.check_rank(x, "X", 1, 2)
  return x:reshape({ x.rank == 2 and x:dim(0) or 1, x:dim(-1) }):cast(dtype)
end

-- A list attribute as a float32 constant, whose shape it must fill.
function learning.parameters(n, name, dims)
  local list = n[name] or {}
  check(#list == product(dims), 'attribute "%s" has %s numbers, but needs the shape %s', name, #list, dims)
  return constant(list, "float32", dims)
end

-- The inverse of the normal distribution, by Winitzki's approximation, which ONNX Runtime uses too.
local function probit(p)
  local x = 2 * p - 1
  local logarithm = Log { (1 - x) * (1 + x) }
  local middle = 2 / (math.pi * 0.147) + 0.5 * logarithm
  return math.sqrt(2) * Sign { x } * Sqrt { Max { Sqrt { middle * middle - logarithm / 0.147 } - middle, 0 } }
end

-- A softmax in which scores of zero stay zero.
local function softmax_zero(scores)
  local powers = Exp { scores - ReduceMax { scores, { 1 } } }
  powers = Where { Greater { Abs { scores }, 1e-7 }, powers, 0 }
  return powers / ReduceSum { powers, { 1 } }
end

local transforms = {
  NONE = function(scores) return scores end,
  SOFTMAX = function(scores) return Softmax { scores, axis = 1 } end,
  LOGISTIC = function(scores) return Sigmoid { scores } end,
  SOFTMAX_ZERO = softmax_zero,
  PROBIT = probit,
}

-- In the order of TreeEnsemble's numbers.
learning.transform_names = { "NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT" }

function learning.transform(scores, name)
  define.check_choice("post_transform", name, learning.transform_names)
  return transforms[name](scores)
end

-- A classifier's labels as numbers. Classes that have names are known by their indices.
function learning.classes(numbers, names)
  local classes = names and #names > 0 and range(#names) or numbers
  check(classes and #classes > 0, "needs the labels of its classes")
  return classes
end

-- The label of each row's highest score; of the first, if several are.
function learning.best_label(scores, classes)
  check(scores:dim(1) == #classes, "has %s scores for %s classes", scores:dim(1), #classes)
  local best = ArgMax { scores, axis = 1, keepdims = 0 }
  return same(classes, range(#classes)) and best or Gather { constant(classes), best }
end

-- The scores of two classes from that of the second, which is a probability or else a margin.
function learning.both_classes(score, is_probability)
  return Concat { is_probability and 1 - score or -score, score, axis = 1 }
end

return learning
