-- Operators that select or place elements, over Gather, the scatters and comparisons with a Range.
language(1)

local define = import "define"
local views = import "views"

-- Without an axis, an operator works on the flattened input.
local function along_axis(n) return n.axis and n.x or n.x:reshape { n.x.count } end

operator "Compress" {
  doc = "Gather at the NonZero places of the condition.",
  inputs = "x condition",
  attributes = { axis = optional "int" },
  expand = function(n)
    define.check_rank(n.condition, "condition", 1)
    local places = NonZero { n.condition }
    return Gather { along_axis(n), places:reshape { places:dim(1) }, axis = n.axis or 0 }
  end,
}

operator "Unique" {
  doc = "aotc.Unique, on the flattened input if there is no axis.",
  inputs = "x",
  attributes = { axis = optional "int", sorted = 1 },
  expand = function(n)
    return aotc.Unique { along_axis(n), axis = n.axis or 0, sorted = n.sorted, outputs = 4 }
  end,
}

operator "OneHot" {
  doc = "Where the index equals a Range.",
  inputs = "indices depth values",
  attributes = { axis = -1 },
  expand = function(n)
    check(n.values.count == 2, "needs two values, not the shape %s", n.values.dims)
    local depth, values = define.number(n.depth:cast "int64", "depth"), n.values:reshape { 2 }
    local indices = Unsqueeze { n.indices:cast "int64", { n.axis } }
    local classes = define.iota(depth, indices:axis(n.axis), indices.rank)
    local hot = Equal { Where { Less { indices, 0 }, indices + depth, indices }, classes }
    return Where { hot, values:slice(0, 1, 2):reshape {}, values:slice(0, 0, 1):reshape {} }
  end,
}

-- The column less the row, for each element of a matrix of x's last two dimensions.
local function diagonals(x) return define.iota(x:dim(-1), 1, 2) - define.iota(x:dim(-2), 0, 2) end

operator "Trilu" {
  doc = "Where the element lies on the chosen side of a diagonal.",
  inputs = "x k?",
  attributes = { upper = 1 },
  expand = function(n)
    local compare = n.upper ~= 0 and GreaterOrEqual or LessOrEqual
    return Where { compare { diagonals(n.x), n.k and n.k:reshape {} or 0 }, n.x, constant(0, n.x.dtype) }
  end,
}

operator "EyeLike" {
  doc = "1 on a diagonal, else 0.",
  inputs = "x",
  attributes = { dtype = optional "int", k = 0 },
  expand = function(n)
    define.check_rank(n.x, "input", 2)
    return Equal { diagonals(n.x), n.k }:cast(n.dtype and define.dtype(n.dtype) or n.x.dtype)
  end,
}

operator "ReverseSequence" {
  doc = "GatherElements along the time axis.",
  inputs = "x lengths",
  attributes = { batch_axis = 1, time_axis = 0 },
  expand = function(n)
    local batch, time = table.unpack(define.axes({ n.batch_axis, n.time_axis }, n.x.rank))
    local steps, lengths = define.iota(n.x:dim(time), time, n.x.rank), n.lengths:along(batch, n.x.rank)
    local sources = Where { Less { steps, lengths }, lengths - 1 - steps, steps }
    return GatherElements { n.x, sources:expand(n.x.dims), axis = time }
  end,
}

operator "TensorScatter" {
  doc = "ScatterElements along the sequence axis.",
  inputs = "cache update starts?",
  attributes = { axis = -2, mode = "linear" },
  expand = function(n)
    define.check_choice("mode", n.mode, { "linear", "circular" })
    local axis, rank = n.cache:axis(n.axis), n.cache.rank
    local places = define.iota(n.update:dim(axis), axis, rank)
    if n.starts then places = places + n.starts:along(0, rank) end
    if n.mode == "circular" then places = Mod { places, n.cache:dim(axis) } end
    return ScatterElements { n.cache, places:expand(n.update.dims), n.update, axis = axis }
  end,
}

-- How often each of `grams`, an int64 [count, length] matrix, occurs in each row of x with `gap` between its elements.
local function count_grams(x, grams, gap)
  local places, hits = max(0, x:dim(1) - (grams:dim(1) - 1) * gap), nil
  for i = 0, grams:dim(1) - 1 do
    local hit = Equal { Unsqueeze { x:slice(1, i * gap, i * gap + places), { 1 } }, grams:slice(1, i, i + 1) }
    hits = hits and And { hits, hit } or hit
  end
  return ReduceSum { hits:cast "float32", { 2 }, keepdims = 0 }
end

operator "TfIdfVectorizer" {
  doc = "Compares each n-gram of the pool with each place.",
  inputs = "x",
  attributes = {
    max_gram_length = required "int",
    max_skip_count = required "int",
    min_gram_length = required "int",
    mode = required "string",
    ngram_counts = required "ints",
    ngram_indexes = required "ints",
    pool_int64s = required "ints",
    weights = optional "floats",
  },
  expand = function(n)
    define.check_choice("mode", n.mode, { "TF", "IDF", "TFIDF" })
    define.check_rank(n.x, "X", 1, 2)
    local x, pool = Flatten { n.x, axis = -1 }:cast "int64", constant(n.pool_int64s, "int64")
    local counts = map(n.ngram_counts, function(first, length)
      local grams = pool:slice(0, first, n.ngram_counts[length + 1] or pool.count)
      grams = grams:reshape { define.quotient(grams.count, length, "the pool's n-grams"), length }
      local count = define.filled(0, "float32", { x:dim(0), grams:dim(0) })
      if length < n.min_gram_length or length > n.max_gram_length then return count end
      for skip = 0, length == 1 and 0 or min(n.max_skip_count, high(x:dim(1))) do
        count = count + count_grams(x, grams, skip + 1)
      end
      return count
    end)
    counts.axis = 1
    local found, columns = Concat(counts), constant(n.ngram_indexes)
    local width = ReduceMax { columns }.number + 1
    local y = ScatterElements {
      define.filled(0, "float32", { x:dim(0), width }), columns:expand(found.dims), found, axis = 1, reduction = "add",
    }
    if n.mode ~= "TF" then y = (n.mode == "IDF" and Min { y, 1 } or y) * constant(n.weights or 1, "float32") end
    return y:reshape(views.resized(n.x, n.x.rank - 1, width))
  end,
}
