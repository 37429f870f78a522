-- TensorFlow Lite's operators for sparse features: tables by key, bags of rows, and hashes.
language(1)

local define = import "define"
local tflite = import "tflite"

-- For each number, the place of the last of the rising keys that is not above it, or 0: a binary search.
local function place_among(keys, numbers)
  local places, step = define.filled(0, "int64", numbers.dims), 1
  while 2 * step < high(keys.count) do step = 2 * step end
  while step > 0 do
    local further = Min { places + step, keys.count - 1 }
    places, step = Where { LessOrEqual { Gather { keys, further }, numbers }, further, places }, step // 2
  end
  return places
end

tflite.operator "HASHTABLE_LOOKUP" {
  doc = "A binary search and Gather. A key that is missing gives zeros.",
  inputs = "wanted keys rows",
  raw = true,
  expand = function(n)
    define.check_rank(n.wanted, "lookup", 1)
    define.check_rank(n.keys, "keys", 1)
    require_equal(n.keys.count, n.rows:dim(0), "has %s keys for %s rows", n.keys.count, n.rows:dim(0))
    local places = place_among(n.keys, n.wanted)
    local hits = Equal { Gather { n.keys, places }, n.wanted }
    return Where { hits:along(0, n.rows.rank), Gather { n.rows, places }, 0 }, hits
  end,
}

tflite.operator "EMBEDDING_LOOKUP_SPARSE" {
  doc = "Gather and ScatterND: weighted sums of rows, perhaps over the weights' sum or norm.",
  inputs = "ids indices shape weights rows",
  attributes = { combiner = 0 },
  expand = function(n)
    local SUM, MEAN, BY_NORM = 0, 1, 2
    define.check_choice("combiner", n.combiner, { SUM, MEAN, BY_NORM })
    local bags = sublist(define.values(n.shape, "dense_shape"), 1, -2)
    local places = tflite.wide(n.indices):slice(1, 0, #bags)
    local function summed(x)
      if #bags == 0 then return ReduceSum { x, { 0 }, keepdims = 0 } end
      return ScatterND { define.filled(0, x.dtype, join(bags, sublist(x.dims, 2))), places, x, reduction = "add" }
    end
    local weights = n.weights:along(0, n.rows.rank)
    local sums = summed(Gather { n.rows, n.ids } * weights)
    if n.combiner == SUM then return sums end
    local divisors = n.combiner == MEAN and summed(weights) or Sqrt { summed(weights * weights) }
    return sums / Where { Equal { summed(define.filled(1, weights.dtype, weights.dims)), 0 }, 1, divisors }
  end,
}

tflite.operator "LSH_PROJECTION" {
  doc = "The sign of a weighted sum of the rows' hashes, for each seed; as bits, or joined into bucket numbers.",
  inputs = "seeds x weights?",
  attributes = { kind = 0 },
  raw = true,
  expand = function(n)
    local SPARSE, DENSE = 1, 2
    define.check_choice("type", n.kind, { SPARSE, DENSE })
    define.check_rank(n.seeds, "hash", 2)
    local functions, width = table.unpack(n.seeds.dims)
    check(is_fixed(width) and width <= 32, "a hash cannot have %s bits", width)
    local hashes = aotc.Fingerprint({ n.seeds:reshape { n.seeds.count }, n.x }):cast "float64"
    local bits = Greater { ReduceSum { n.weights and hashes * n.weights:cast "float64" or hashes, { 1 } }, 0 }
    if n.kind == DENSE then return bits:reshape { n.seeds.count } end
    local worths = constant(function(bit) return 1 << (width - 1 - bit) end, "int64", { width })
    local buckets = ReduceSum { bits:cast("int64"):reshape { functions, width } * worths, { 1 }, keepdims = 0 }
    return buckets + define.iota(functions) * (1 << width)
  end,
}
