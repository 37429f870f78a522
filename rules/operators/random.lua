-- The random operators, over aotc.Random.
language(1)

local define = import "define"

local function uniform(n, dims, stream)
  return aotc.Random { constant(dims, "int64"), seed = n.seed, stream = stream }
end

local function wide(dtype) return dtype == "float64" and dtype or "float32" end

-- Declares the operator that takes a `shape`, and the one that takes its input's.
local function distribution(name, doc, parameters, draw)
  local function expand(n, dims)
    local dtype = n.dtype and define.dtype(n.dtype) or n.x.dtype
    local function source(stream) return uniform(n, dims, stream):cast(wide(dtype)) end
    return draw(n, source):cast(dtype)
  end
  local function declare(full_name, inputs, attributes, dims_of)
    attributes.seed = optional "float"
    for key, default in pairs(parameters) do attributes[key] = default end
    operator(full_name) {
      doc = doc,
      inputs = inputs,
      attributes = attributes,
      expand = function(n) return expand(n, dims_of(n)) end,
    }
  end
  declare(name, "", { dtype = 1, shape = required "ints" }, function(n) return n.shape end)
  declare(name .. "Like", "x", { dtype = optional "int" }, function(n) return n.x.dims end)
end

distribution("RandomUniform", "aotc.Random, scaled.", { high = 1.0, low = 0.0 }, function(n, source)
  return source(0) * (n.high - n.low) + n.low
end)

distribution("RandomNormal", "aotc.Random, by Box and Muller.", { mean = 0.0, scale = 1.0 }, function(n, source)
  return Sqrt { Log { source(0) } * -2 } * Cos { source(1) * (2 * math.pi) } * n.scale + n.mean
end)

operator "Bernoulli" {
  doc = "Whether aotc.Random falls below the probability.",
  inputs = "x",
  attributes = { dtype = optional "int", seed = optional "float" },
  expand = function(n)
    return Less { uniform(n, n.x.dims), n.x:cast "float32" }:cast(n.dtype and define.dtype(n.dtype) or n.x.dtype)
  end,
}

operator "Multinomial" {
  doc = "Counts the cumulative probabilities that lie below aotc.Random.",
  inputs = "x",
  attributes = { dtype = 6, sample_size = 1, seed = optional "float" },
  expand = function(n)
    define.check_rank(n.x, "input", 2)
    local totals = Unsqueeze { CumSum { Softmax { n.x:cast "float32" }, 1 }, { 1 } }
    local draws = uniform(n, { n.x:dim(0), n.sample_size, 1 }) * totals:slice(2, -1, n.x:dim(1))
    return ReduceSum { Less { totals, draws }:cast(define.dtype(n.dtype)), { 2 }, keepdims = 0 }
  end,
}
