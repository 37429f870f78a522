-- The linear models and support vector machines of ai.onnx.ml, as matrix products.
language(1)

local define = import "define"
local learning = import "learning"

-- Adds the attributes that every model here has, and those of a classifier if it is one.
local function model_attributes(is_classifier, attributes)
  attributes.coefficients, attributes.post_transform = required "floats", "NONE"
  if is_classifier then
    attributes.classlabels_ints, attributes.classlabels_strings = optional "ints", optional "strings"
  end
  return attributes
end

-- The samples, and a list attribute as a matrix with as many columns.
local function samples_and_rows(n, name)
  local x = learning.samples(n.x, "float32")
  check(is_fixed(x:dim(1)), "needs a fixed number of features, not %s", x:dim(1))
  local rows = define.quotient(#(n[name] or {}), x:dim(1), "the length of " .. name)
  return x, learning.parameters(n, name, { rows, x:dim(1) })
end

local function products(x, rows) return MatMul { x, rows:transpose { 1, 0 } } end

local function linear_scores(n)
  local scores = products(samples_and_rows(n, "coefficients"))
  return n.intercepts and scores + learning.parameters(n, "intercepts", { scores:dim(1) }) or scores
end

operator "ai.onnx.ml.LinearRegressor" {
  doc = "MatMul and Add.",
  inputs = "x",
  attributes = model_attributes(false, { intercepts = optional "floats", targets = 1 }),
  expand = function(n)
    local scores = linear_scores(n)
    check(scores:dim(1) == n.targets, "has coefficients for %s targets, not %s", scores:dim(1), n.targets)
    return learning.transform(scores, n.post_transform)
  end,
}

operator "ai.onnx.ml.LinearClassifier" {
  doc = "MatMul, Add and ArgMax. A label that is a string comes as its class's index.",
  inputs = "x",
  attributes = model_attributes(true, { intercepts = optional "floats", multi_class = 0 }),
  expand = function(n)
    local classes, scores = learning.classes(n.classlabels_ints, n.classlabels_strings), linear_scores(n)
    local margins = scores
    if #classes == 2 and scores:dim(1) == 1 then
      margins, scores = learning.both_classes(scores, false), learning.both_classes(scores, n.post_transform == "NONE")
    end
    return learning.best_label(margins, classes), learning.transform(scores, n.post_transform)
  end,
}

-- The kernel between each sample and each support vector.
local function kernel_values(n)
  define.check_choice("kernel_type", n.kernel_type, { "LINEAR", "POLY", "RBF", "SIGMOID" })
  local x, vectors = samples_and_rows(n, "support_vectors")
  local gamma, offset, degree = table.unpack(join(n.kernel_params or {}, { 0.0, 0.0, 0.0 }), 1, 3)
  if n.kernel_type == "RBF" then
    local differences = Unsqueeze { x, { 1 } } - vectors
    return Exp { ReduceSum { differences * differences, { 2 }, keepdims = 0 } * -gamma }
  end
  if n.kernel_type == "LINEAR" then return products(x, vectors) end
  local line = products(x, vectors) * gamma + offset
  return n.kernel_type == "POLY" and line ^ degree or Tanh { line }
end

local function machine_attributes(is_classifier, attributes)
  attributes.kernel_params, attributes.kernel_type = optional "floats", "LINEAR"
  attributes.rho, attributes.support_vectors = required "floats", optional "floats"
  return model_attributes(is_classifier, attributes)
end

-- A machine with no support vectors is a linear model.
local function primal_scores(n)
  check(#n.rho > 0, "rho is empty")
  return products(samples_and_rows(n, "coefficients")) + n.rho[1]
end

operator "ai.onnx.ml.SVMRegressor" {
  doc = "The kernel's values, MatMul and Add.",
  inputs = "x",
  attributes = machine_attributes(false, { n_supports = 0, one_class = 0 }),
  expand = function(n)
    local score = n.n_supports == 0 and primal_scores(n)
      or MatMul { kernel_values(n), learning.parameters(n, "coefficients", { n.n_supports, 1 }) }
        + learning.parameters(n, "rho", { 1 })
    if n.one_class ~= 0 then return Where { Greater { score, 0 }, constant(1.0), -1 } end
    return learning.transform(score, n.post_transform)
  end,
}

-- The pairs of class indices i < j, in the order of rho.
local function class_pairs(count)
  local result = {}
  for i = 0, count - 1 do
    for j = i + 1, count - 1 do
      result[#result + 1] = { i, j }
    end
  end
  return result
end

-- A decision for each pair. A vector has one coefficient for each class but its own.
local function pair_scores(n, contests)
  local kernel, owners = kernel_values(n), {}
  local count = kernel:dim(1)
  for position, owned in ipairs(n.vectors_per_class) do
    check(owned >= 0 and owned <= count - #owners, "vectors_per_class does not fit the %s support vectors", count)
    table.move(repeated(position - 1, owned), 1, owned, #owners + 1, owners)
  end
  check(#n.coefficients == count * (#n.vectors_per_class - 1), "the coefficients do not fit %s support vectors", count)
  local weights = constant(function(vector, pair)
    local owner, i, j = owners[vector + 1], table.unpack(contests[pair + 1])
    return (owner == i or owner == j) and n.coefficients[(owner == i and j - 1 or i) * count + vector + 1] or 0.0
  end, "float32", { count, #contests })
  return MatMul { kernel, weights } + learning.parameters(n, "rho", { #contests })
end

-- Class j starts with a vote from each pair (i, j), and a positive decision moves that vote to i.
local function votes(decisions, contests, class_count)
  local moves = constant(function(pair, class)
    local i, j = table.unpack(contests[pair + 1])
    return class == i and 1.0 or class == j and -1.0 or 0.0
  end, "float32", { #contests, class_count })
  return MatMul { Greater({ decisions, 0 }):cast "float32", moves } + constant(range(class_count), "float32")
end

local function probabilities(n, decisions, class_count)
  local dims = { decisions:dim(1) }
  local slopes, offsets = learning.parameters(n, "prob_a", dims), learning.parameters(n, "prob_b", dims)
  local chances = Sigmoid { -(decisions * slopes + offsets) }
  return aotc.CouplePairs { Clip { chances, 1e-7, 1 - 1e-7 }, classes = class_count }
end

operator "ai.onnx.ml.SVMClassifier" {
  doc = "Votes between pairs of classes. A label that is a string comes as its class's index.",
  inputs = "x",
  attributes = machine_attributes(
    true,
    { prob_a = optional "floats", prob_b = optional "floats", vectors_per_class = optional "ints" }
  ),
  expand = function(n)
    local classes = learning.classes(n.classlabels_ints, n.classlabels_strings)
    if #(n.support_vectors or {}) == 0 then
      local scores = primal_scores(n)
      return learning.best_label(scores, classes), learning.transform(scores, n.post_transform)
    end
    check(#(n.vectors_per_class or {}) == #classes, "vectors_per_class needs a count for each of %s classes", #classes)
    local contests = class_pairs(#classes)
    local decisions = pair_scores(n, contests)
    local scores = #(n.prob_a or {}) > 0 and probabilities(n, decisions, #classes)
      or #classes == 2 and learning.both_classes(decisions, false)
      or decisions
    local label = learning.best_label(votes(decisions, contests, #classes), classes)
    return label, learning.transform(scores, n.post_transform)
  end,
}
