-- The operators of ai.onnx.ml that prepare features, and ZipMap.
language(1)

local define = import "define"
local learning = import "learning"

-- One number for all features, or one for each.
local function per_feature(x, list, name, dtype)
  check(#list == 1 or (x.rank > 0 and #list == x:dim(-1)), '"%s" has %s numbers for the shape %s', name, #list, x.dims)
  return constant(#list == 1 and list[1] or list, dtype)
end

operator "ai.onnx.ml.Scaler" {
  doc = "(x - offset) * scale.",
  inputs = "x",
  attributes = { offset = { 0.0 }, scale = { 1.0 } },
  expand = function(n)
    local x = n.x.dtype == "float64" and n.x or n.x:cast "float32"
    local offset, scale = per_feature(x, n.offset, "offset", x.dtype), per_feature(x, n.scale, "scale", x.dtype)
    return ((x - offset) * scale):cast "float32"
  end,
}

local norms = {
  MAX = function(x) return ReduceMax { x, { -1 } } end,
  L1 = function(x) return ReduceSum { Abs { x }, { -1 } } end,
  L2 = function(x) return Sqrt { ReduceSum { x * x, { -1 } } } end,
}

operator "ai.onnx.ml.Normalizer" {
  doc = "Divides each row by its norm, unless that is zero.",
  inputs = "x",
  attributes = { norm = "MAX" },
  expand = function(n)
    define.check_choice("norm", n.norm, { "MAX", "L1", "L2" })
    local x = n.x:cast "float32"
    local norm = norms[n.norm](x)
    return x / Where { Equal { norm, 0 }, 1, norm }
  end,
}

-- Equal, except that NaN matches NaN.
local function matches(x, number) return number ~= number and IsNaN { x } or Equal { x, number } end

operator "ai.onnx.ml.Imputer" {
  doc = "Where, on the elements that equal the replaced value.",
  inputs = "x",
  attributes = {
    imputed_value_floats = optional "floats",
    imputed_value_int64s = optional "ints",
    replaced_value_float = 0.0,
    replaced_value_int64 = 0,
  },
  expand = function(n)
    local kind = n.x.is_float and "float" or "int64"
    local name = "imputed_value_" .. kind .. "s"
    return Where { matches(n.x, n["replaced_value_" .. kind]), per_feature(n.x, n[name] or {}, name, n.x.dtype), n.x }
  end,
}

operator "ai.onnx.ml.Binarizer" {
  doc = "1 above the threshold, and else 0.",
  inputs = "x",
  attributes = { threshold = 0.0 },
  expand = function(n) return Greater({ n.x.is_float and n.x or n.x:cast "float64", n.threshold }):cast(n.x.dtype) end,
}

operator "ai.onnx.ml.ArrayFeatureExtractor" {
  doc = "Gather along the last axis.",
  inputs = "x indices",
  expand = function(n)
    local x = n.x.rank == 1 and Unsqueeze { n.x, { 0 } } or n.x
    return Gather { x, n.indices:reshape { n.indices.count }, axis = -1 }
  end,
}

operator "ai.onnx.ml.FeatureVectorizer" {
  doc = "Concat, of inputs cut or padded to their stated widths.",
  inputs = "parts...",
  attributes = { inputdimensions = required "ints" },
  expand = function(n)
    check(#n.inputdimensions == #n.parts, "needs a width for each of its %s inputs", #n.parts)
    local parts = map(n.parts, function(part, position)
      local width = n.inputdimensions[position]
      local x = learning.samples(part.rank > 2 and Flatten { part } or part, "float32"):slice(1, 0, width)
      return define.pad(x, 1, 0, width - x:dim(1))
    end)
    parts.axis = 1
    return Concat(parts)
  end,
}

-- Whether each element, along a new last axis, is each of the keys.
local function hits(x, keys)
  local column = Unsqueeze { x, { -1 } }
  local equal = Equal { column, keys }
  if not x.is_float or all(keys.values, function(key) return key == key end) then return equal end
  return Or { equal, And { IsNaN { column }, IsNaN { keys } } }
end

-- For each element, the place of the last key that it equals, counted from 1; or 0.
local function place_among(x, keys)
  local places = Where { hits(x, keys), constant(range(1, keys.count + 1), "int32"), 0 }
  return ReduceMax { places, { -1 }, keepdims = 0 }
end

operator "ai.onnx.ml.OneHotEncoder" {
  doc = "Equal.",
  inputs = "x",
  attributes = { cats_int64s = required "ints", zeros = 1 },
  expand = function(n)
    local x, categories = n.x:cast "int64", constant(n.cats_int64s)
    if n.zeros ~= 0 then return hits(x, categories):cast "float32" end
    -- An unknown category becomes an index outside the table, which gives a status.
    local places = place_among(x, categories)
    x = Gather { categories, Where { Equal { places, 0 }, categories.count, places - 1 } }
    return hits(x, categories):cast "float32"
  end,
}

operator "ai.onnx.ml.DictVectorizer" {
  doc = "Equal, Where and ReduceSum, on the keys and the values of a map.",
  inputs = "keys values",
  attributes = { keys_int64s = required "ints" },
  expand = function(n)
    local found = hits(n.keys:cast "int64", constant(n.keys_int64s, "int64"))
    return ReduceSum { Where { found, Unsqueeze { n.values, { 1 } }, 0 }, { 0 } }
  end,
}

-- The keys or the values of a LabelEncoder, and the default that goes with that kind of value.
local function encoder_list(n, name)
  local tensor, integers, floats = n[name .. "_tensor"], n[name .. "_int64s"], n[name .. "_floats"]
  check(tensor or integers or floats, "has no %s", name)
  local list = tensor and tensor:reshape { tensor.count }
    or constant(integers or floats, integers and "int64" or "float32")
  local default = n.default_tensor or constant(list.is_float and n.default_float or n.default_int64, list.dtype)
  return list, default:reshape { 1 }
end

operator "ai.onnx.ml.LabelEncoder" {
  doc = "Equal and Gather. CategoryMapper is read as this too.",
  inputs = "x",
  attributes = {
    default_float = -0.0,
    default_int64 = -1,
    default_string = "_Unused",
    default_tensor = optional "tensor",
    keys_floats = optional "floats",
    keys_int64s = optional "ints",
    keys_tensor = optional "tensor",
    values_floats = optional "floats",
    values_int64s = optional "ints",
    values_tensor = optional "tensor",
  },
  expand = function(n)
    local keys, values, default = encoder_list(n, "keys"), encoder_list(n, "values")
    check(keys.count == values.count, "has %s keys for %s values", keys.count, values.count)
    return Gather { Concat { default, values, axis = 0 }, place_among(n.x, keys:cast(n.x.dtype)) }
  end,
}

operator "ai.onnx.ml.ZipMap" {
  doc = "The matrix of scores itself. The header lists the labels.",
  inputs = "x",
  attributes = { classlabels_int64s = optional "ints", classlabels_strings = optional "strings" },
  expand = function(n)
    local scores = learning.samples(n.x, "float32")
    local classes = learning.classes(n.classlabels_int64s, n.classlabels_strings)
    check(scores:dim(1) == #classes, "has %s labels for %s scores", #classes, scores:dim(1))
    return scores
  end,
}
