-- The tree ensembles of ai.onnx.ml. aotc.Trees turns their lists into tables.
language(1)

local define = import "define"
local learning = import "learning"

-- A list of floats, which may also come as a tensor of doubles.
local function numbers(n, name)
  local tensor = n[name .. "_as_tensor"]
  return tensor and tensor.values or n[name]
end

-- Completes an aotc.Trees node and builds it. A minimum is the maximum of the negated weights.
local function aggregated(x, node, aggregate, count_trees)
  define.check_choice("aggregate_function", aggregate, { "SUM", "AVERAGE", "MIN", "MAX" })
  node[1] = learning.samples(x, (x.dtype == "float64" or not x.is_float) and "float64" or "float32")
  node.takes_max = (aggregate == "MIN" or aggregate == "MAX") and 1 or 0
  if aggregate == "MIN" then node.weights = map(node.weights or {}, function(weight) return -weight end) end
  local scores = aotc.Trees(node)
  return aggregate == "MIN" and -scores or aggregate == "AVERAGE" and scores / count_trees() or scores
end

-- The scores of a classifier or a regressor, whose lists of weights start with `prefix`.
local function listed_scores(n, prefix, targets, weight_targets)
  local function count_trees()
    local seen, count = {}, 0
    for _, tree in ipairs(n.nodes_treeids) do
      count, seen[tree] = count + (seen[tree] and 0 or 1), true
    end
    return count
  end
  return aggregated(n.x, {
    targets = targets,
    trees = n.nodes_treeids,
    nodes = n.nodes_nodeids,
    modes = n.nodes_modes,
    features = n.nodes_featureids,
    thresholds = numbers(n, "nodes_values"),
    if_true = n.nodes_truenodeids,
    if_false = n.nodes_falsenodeids,
    true_for_nan = n.nodes_missing_value_tracks_true,
    weight_trees = n[prefix .. "_treeids"],
    weight_nodes = n[prefix .. "_nodeids"],
    weight_targets = weight_targets,
    weights = numbers(n, prefix .. "_weights"),
  }, prefix == "target" and n.aggregate_function or "SUM", count_trees)
end

local function plus_base(scores, base)
  if not base or #base == 0 then return scores end
  check(#base == 1 or #base == scores:dim(1), "has %s base values for %s scores", #base, scores:dim(1))
  return scores + constant(base, scores.dtype)
end

local function listed_attributes(prefix, attributes)
  for name in ("treeids nodeids featureids truenodeids falsenodeids"):gmatch "%S+" do
    attributes["nodes_" .. name] = required "ints"
  end
  for name in ("treeids nodeids ids"):gmatch "%S+" do
    attributes[prefix .. "_" .. name] = required "ints"
  end
  for _, name in ipairs { "nodes_values", "nodes_hitrates", "base_values", prefix .. "_weights" } do
    attributes[name], attributes[name .. "_as_tensor"] = optional "floats", optional "tensor"
  end
  attributes.nodes_modes = required "strings"
  attributes.nodes_missing_value_tracks_true = optional "ints"
  attributes.post_transform = "NONE"
  return attributes
end

operator "ai.onnx.ml.TreeEnsembleRegressor" {
  doc = "Decision trees, without branches, for one sample or many at once.",
  inputs = "x",
  attributes = listed_attributes("target", { aggregate_function = "SUM", n_targets = 1 }),
  expand = function(n)
    local scores = plus_base(listed_scores(n, "target", n.n_targets, n.target_ids), numbers(n, "base_values"))
    return learning.transform(scores, n.post_transform):cast "float32"
  end,
}

-- With two classes, exporters give weights to one only, and these are the second class's whatever their target.
local function class_scores(n, class_count)
  local base = numbers(n, "base_values")
  if class_count ~= 2 or (find(n.class_ids, 0) and find(n.class_ids, 1)) then
    return plus_base(listed_scores(n, "class", class_count, n.class_ids), base)
  end
  local score = plus_base(listed_scores(n, "class", 1, repeated(0, #n.class_ids)), base and { base[#base] })
  local is_probability = n.post_transform == "NONE"
    and all(numbers(n, "class_weights"), function(weight) return weight >= 0 end)
  return learning.both_classes(score, is_probability)
end

operator "ai.onnx.ml.TreeEnsembleClassifier" {
  doc = "As TreeEnsembleRegressor. A label that is a string comes as its class's index.",
  inputs = "x",
  attributes = listed_attributes(
    "class",
    { classlabels_int64s = optional "ints", classlabels_strings = optional "strings" }
  ),
  expand = function(n)
    local classes = learning.classes(n.classlabels_int64s, n.classlabels_strings)
    local scores = class_scores(n, #classes)
    return learning.best_label(scores, classes), learning.transform(scores, n.post_transform):cast "float32"
  end,
}

local modes = { "BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER" }

-- TreeEnsemble's nodes as those of one tree with many roots. Branches keep their numbers, leaves take negative ones,
-- and a test for membership becomes a chain of tests for equality.
local function as_one_tree(n)
  local node =
    { nodes = {}, modes = {}, features = {}, thresholds = {}, if_true = {}, if_false = {}, true_for_nan = {} }
  local function add(name, mode, feature, threshold, if_true, if_false, true_for_nan)
    local i = #node.nodes + 1
    node.nodes[i], node.modes[i], node.features[i], node.thresholds[i] = name, mode, feature, threshold
    node.if_true[i], node.if_false[i], node.true_for_nan[i] = if_true, if_false, true_for_nan
  end
  local branch_modes, splits = n.nodes_modes.values, n.nodes_splits.values
  local members, next_member = n.membership_values and n.membership_values.values or {}, 1
  local function is_member(position) return members[position] and members[position] == members[position] end
  for name in ("featureids truenodeids trueleafs falsenodeids falseleafs"):gmatch "%S+" do
    check(#n["nodes_" .. name] == #branch_modes and #splits == #branch_modes, "the lists of nodes differ in length")
  end

  for i, number in ipairs(branch_modes) do
    local name, mode, feature = i - 1, modes[number + 1], n.nodes_featureids[i]
    local if_true = n.nodes_trueleafs[i] ~= 0 and -1 - n.nodes_truenodeids[i] or n.nodes_truenodeids[i]
    local if_false = n.nodes_falseleafs[i] ~= 0 and -1 - n.nodes_falsenodeids[i] or n.nodes_falsenodeids[i]
    local true_for_nan, threshold = (n.nodes_missing_value_tracks_true or {})[i] or 0, splits[i]
    check(mode, "the node mode %s is not supported", number)
    if mode == "BRANCH_MEMBER" then
      check(is_member(next_member), "a set in membership_values is empty or missing")
      while is_member(next_member + 1) do
        add(name, "BRANCH_EQ", feature, members[next_member], if_true, #splits + next_member, true_for_nan)
        name, next_member = #splits + next_member, next_member + 1
      end
      mode, threshold, next_member = "BRANCH_EQ", members[next_member], next_member + 2
    end
    add(name, mode, feature, threshold, if_true, if_false, true_for_nan)
  end

  node.weight_nodes = map(n.leaf_targetids, function(_, position) return -position end)
  for _, name in ipairs(node.weight_nodes) do
    add(name, "LEAF", 0, 0.0, 0, 0, 0)
  end
  node.trees, node.weight_trees = repeated(0, #node.nodes), repeated(0, #node.weight_nodes)
  node.roots, node.targets = n.tree_roots, n.n_targets
  node.weight_targets, node.weights = n.leaf_targetids, n.leaf_weights.values
  return node
end

operator "ai.onnx.ml.TreeEnsemble" {
  doc = "As TreeEnsembleRegressor.",
  inputs = "x",
  attributes = {
    aggregate_function = 1,
    leaf_targetids = required "ints",
    leaf_weights = required "tensor",
    membership_values = optional "tensor",
    n_targets = 1,
    nodes_falseleafs = required "ints",
    nodes_falsenodeids = required "ints",
    nodes_featureids = required "ints",
    nodes_hitrates = optional "tensor",
    nodes_missing_value_tracks_true = optional "ints",
    nodes_modes = required "tensor",
    nodes_splits = required "tensor",
    nodes_trueleafs = required "ints",
    nodes_truenodeids = required "ints",
    post_transform = 0,
    tree_roots = required "ints",
  },
  expand = function(n)
    define.check_choice("aggregate_function", n.aggregate_function, range(4))
    define.check_choice("post_transform", n.post_transform, range(#learning.transform_names))
    local aggregate = ({ "AVERAGE", "SUM", "MIN", "MAX" })[n.aggregate_function + 1]
    local scores = aggregated(n.x, as_one_tree(n), aggregate, function() return #n.tree_roots end)
    return learning.transform(scores, learning.transform_names[n.post_transform + 1]):cast(n.x.dtype)
  end,
}
