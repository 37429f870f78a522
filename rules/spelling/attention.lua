-- Attention as one operator, which never stores the scores of more than a few queries.
local define = import "define"
local origin = import "origin"
local sight = import "sight"
local views = import "views"

local SWAP_HEADS = { 0, 2, 1, 3 }

-- A fill this low swallows any score, so one mask can hold both what is selected and what is added.
local lowest = where(scalar "fill", function(fill) return fill.number <= -1e30 end)

local function scaled(p, name)
  return either(Mul { p, scalar(name .. "_factor") }, Div { p, scalar(name .. "_divisor") }, p)
end

local function scale_of(m)
  local scale = m.cap and m.cap.number or 1.0
  for _, name in ipairs { "q", "k", "scores", "capped" } do
    local factor, divisor = m[name .. "_factor"], m[name .. "_divisor"]
    scale = scale * (factor and factor.number or 1) / (divisor and divisor.number or 1)
  end
  return scale > 1e-30 and scale < 1e30 and scale or decline "the scale is not a modest positive number"
end

local scores = scaled(scaled(named("product", MatMul { scaled("q", "q"), scaled("k", "k") }), "scores"), "capped")
local capped = either(Mul { Tanh { scores }, scalar "cap" }, scores)
local biased = maybe(Add { capped, "bias" })
local masked = either(Where { "keep", biased, lowest }, Where { "drop", lowest, biased }, biased)
local softmax = Softmax { masked, as = "softmax" }
local weights = either(Where { IsNaN { softmax }, 0, softmax, as = "guard" }, softmax)

local function mask_of(m)
  local filled = m.keep and Where { m.keep, 0, m.fill } or m.drop and Where { m.drop, m.fill, 0 }
  if not m.bias then return filled end
  return m.keep and Where { m.keep, m.bias, m.fill } or m.drop and Where { m.drop, m.fill, m.bias } or m.bias
end

local function four_axes(value) return value:reshape(views.aligned(value, 4)) end

local function attention(build)
  return function()
    local q, k, v = input { 2, 3, "n", 4 }, input { 2, 3, 4, 5 }, input { 2, 3, 5, 6 }
    return MatMul { build(q, k), v }
  end
end

rule "attention" {
  doc = "Softmax(scale * q k + mask) v is aotc.Attention.",
  inexact = true,
  match = MatMul { weights, where("v", { dtype = "float32" }), as = "root" },
  when = function(m)
    local dims = m.product.dims
    return m.q.rank >= 2 and m.k.rank >= 2 and m.v.rank >= 2 and #dims <= 4 and m.softmax.axis == #dims - 1
      and same(m.softmax.output.dims, dims) and same(sublist(m.root.output.dims, 1, -2), sublist(dims, 1, -2))
  end,
  rewrite = function(m)
    local batch, heads = table.unpack(views.aligned(m.product, 4))
    local q, k, v, mask = four_axes(m.q), four_axes(m.k), four_axes(m.v), mask_of(m)
    if not is_fixed(heads) or heads == 0 then decline "the number of heads is not fixed" end
    if m.cap and m.cap.number <= 0 then decline "the cap is not positive" end
    local key_heads = k:dim(1) == 1 and v:dim(1) == 1 and 1 or heads
    local function spread(value, count) return value:expand { batch, count, value:dim(2), value:dim(3) } end
    local y = aotc.Attention {
      spread(q, heads):transpose(SWAP_HEADS),
      spread(k, key_heads):transpose { 0, 3, 1, 2 },
      spread(v, key_heads):transpose(SWAP_HEADS),
      mask and four_axes(mask),
      scale = scale_of(m),
      softcap = m.cap and m.cap.number,
      nan_to_zero = m.guard and 1 or 0,
      mask_selects = m.fill and 1 or 0,
    }
    return y:transpose(SWAP_HEADS):reshape(m.root.output.dims)
  end,
  examples = {
    attention(function(q, k) return Softmax { MatMul { q, k } / 2 + input { 2, 1, 1, 5 } } end),
    attention(function(q, k)
      local p = Softmax { Where { input({ 3, 1, 1 }, "bool"), MatMul { q * 0.7, k * 0.6 }, -math.huge } }
      return Where { IsNaN { p }, 0, p }
    end),
    attention(function(q, k) return Softmax { Tanh { MatMul { q, k } * 0.5 / 3 } * 3 } end),
    function() return MatMul { Softmax { MatMul { input { 3, 2, 4 }, input { 4, 5 } } }, input { 5, 6 } } end,
  },
  misses = {
    attention(function(q, k) return Softmax { MatMul { q, k }, axis = 1 } end),
    attention(function(q, k) return Softmax { Where { input({ 5 }, "bool"), MatMul { q, k }, -10 } } end),
  },
}

-- Keys or values whose heads are each repeated: an Expand to [batch, key heads, repeats, keys, depth], joined.
local function repeated_heads(name)
  local repeats = Expand { where(name, { rank = 5 }), "_", as = name .. "_expand" }
  return Transpose { Reshape { repeats, "_", allowzero = any }, perm = SWAP_HEADS }
end

local function grouped(key_heads)
  local function heads(depth)
    local repeats = input { 1, key_heads, 3 - key_heads, 5, depth }:expand { 1, 2, 2, 5, depth }
    return repeats:reshape { 1, 4, 5, depth }:transpose(SWAP_HEADS)
  end
  return aotc.Attention { input { 1, 3, 4, 6 }, heads(6), heads(7) }
end

rule "grouped_query_attention" {
  doc = "Attention shares key heads among its heads by itself, with no copies of them.",
  phase = "simplify arrange",
  match = aotc.Attention {
    "q", repeated_heads "k", repeated_heads "v", optional "mask", optional "starts", optional "ends", as = "attention",
  },
  rewrite = function(m)
    local key_heads = m.k:dim(1)
    local function once(value, expand, whole)
      local batch, keys, heads, depth = table.unpack(whole.dims)
      local fits = same(value.dims, { batch, key_heads, 1, keys, depth })
        and same(expand.output.dims, { batch, key_heads, heads // key_heads, keys, depth })
      if not fits then decline "another axis repeats" end
      return value:reshape { batch, key_heads, keys, depth }:transpose(SWAP_HEADS)
    end
    local inputs = m.attention.inputs
    local k, v = once(m.k, m.k_expand, inputs[2]), once(m.v, m.v_expand, inputs[3])
    return m.attention { m.q, k, v, m.mask, m.starts, m.ends }
  end,
  examples = function() return grouped(2) end,
  misses = function() return grouped(1) end,
}

local function masked_by(mask)
  return function()
    local q, k = input { 2, "n", 2, 4 }, input { 2, "m", 1, 4 }
    local queries, keys = Range({ 0, q:dim(1), 1 }):along(2, 4), Range({ 0, k:dim(1), 1 }):along(3, 4)
    return aotc.Attention { q, k, k, mask(queries, keys) }
  end
end

local function hiding(seen, fill) return Where { seen, constant(0.0), fill } end

rule "attention_limits" {
  doc = "What a causal, windowed or length mask hides becomes each query's first and last key, and the mask goes.",
  phase = "simplify arrange",
  match = aotc.Attention { "q", "k", "v", "mask", as = "attention" },
  when = function(m) return high(m.k:dim(1)) <= 1 << 24 end, -- The kernel counts keys in floats.
  rewrite = function(m)
    local seen = sight.of_mask(m.mask) or decline "nothing in the mask is low enough to hide a key"
    if not (seen.starts or seen.ends) then decline "the mask shows no first or last key" end
    local function limit(value)
      local batch, heads, queries = table.unpack(views.aligned(value, 4))
      local fits = heads == 1 and (batch == 1 or batch == m.q:dim(0)) and (queries == 1 or queries == m.q:dim(1))
      return fits and value:reshape { batch, queries } or decline "the limits differ from head to head"
    end
    local mask = seen.rest and Where { seen.rest, seen.bias or constant(0.0), seen.fill } or seen.bias
    return m.attention {
      m.q, m.k, m.v, mask and four_axes(mask):expand(mask:dim(-1) == 1 and { 1 } or { m.k:dim(1) }),
      seen.starts and limit(seen.starts), seen.ends and limit(seen.ends), fill = seen.fill,
    }
  end,
  examples = {
    masked_by(function(queries, keys) return hiding(LessOrEqual { keys, queries }, -math.huge) end),
    masked_by(function(queries, keys)
      local is_near = And { Greater { queries - keys, -2 }, Not { Greater { queries, keys + 1 } } }
      return hiding(And { is_near, input({ 2, 1, 1, "m" }, "bool") }, -3e38)
    end),
    masked_by(function(queries, keys)
      local is_late = Greater { keys, input({ 2, 1, 1, 1 }, "int64") }
      return Where { Less { queries, keys }, constant(-3e38), 0 } * is_late:cast "float32"
    end),
    masked_by(function(queries, keys)
      local triangle = constant(function(row, column) return column <= row and 1 or 0 end, "bool", { 20, 20 })
      local seen = triangle:slice(0, 3, 3 + queries.count):slice(1, 1, 1 + keys.count)
      return hiding(seen, -math.huge) + input { 2, 2, 1, "m" }
    end),
  },
  misses = {
    masked_by(function(queries, keys) return hiding(LessOrEqual { keys, queries }, -10) end),
    masked_by(function(queries, keys) return hiding(LessOrEqual { keys * 2, queries }, -math.huge) end),
  },
}

local function peak_of(mask)
  return function()
    local queries, keys = Range({ 0, input({ "n" }):dim(0), 1 }):along(0, 2), Range({ 0, input({ "m" }):dim(0), 1 })
    return Greater { ReduceMax { mask(queries, keys), { -1 } }, -1e30 }
  end
end

rule "peak_of_mask" {
  doc = "Whether a query sees any key follows from its first and last, with no pass over the mask.",
  match = ReduceMax { named("mask", Where { "_", "_", "_", shared = true }), const "axes" },
  when = function(m) return m.mask.is_float and same(m.axes.values, { m.mask.rank - 1 }) and 1 <= m.mask:dim(-1) end,
  rewrite = function(m)
    local seen, keys = sight.of_mask(m.mask), m.mask:dim(-1)
    if not (seen and (seen.starts or seen.ends)) or seen.bias then decline "the mask shows no first or last key" end
    local first = seen.starts and Max { seen.starts, 0 } or constant(0)
    if seen.rest then
      if seen.starts or seen.rest.rank == 0 or seen.rest:dim(-1) ~= keys then decline "the mask must be read" end
      first = ReduceMin { Where { seen.rest, define.iota(keys, 0, 1), keys }, { -1 } }
    end
    local sees = Less { first, seen.ends and Min { seen.ends, keys } or keys }
    return Where({ sees, constant(0, m.mask.dtype), seen.fill }):expand(views.resized(m.mask, m.mask.rank - 1, 1))
  end,
  examples = {
    peak_of(function(queries, keys) return hiding(Greater { keys, queries + 2 }, -math.huge) end),
    peak_of(function(queries, keys)
      return hiding(And { Less { keys, queries }, input({ 3, 1, "m" }, "bool") }, -3e38)
    end),
  },
  misses = peak_of(function(queries, keys) return hiding(Less { keys * 2, queries }, -math.huge) end),
}

-- The same view of the float16 or int8 tensor that a value was widened from, or nil.
local function unwidened(value)
  local source = origin.is(value, Cast) and value.producer.inputs[1]
  if source then return (source.dtype == "float16" or source.dtype == "int8") and source end
  local inputs = origin.is(value, View) and value.producer.inputs
  if not inputs then return nil end
  inputs[1] = unwidened(inputs[1])
  return inputs[1] and value.producer(inputs)
end

rule "attention_to_halves" {
  doc = "Attention reads float16 and int8 keys and values as they are.",
  phase = "lower",
  match = aotc.Attention { "q", "k", "v", optional "mask", optional "starts", optional "ends", as = "attention" },
  rewrite = function(m)
    local k, v = unwidened(m.k), unwidened(m.v)
    return (k or v) and m.attention { m.q, k or m.k, v or m.v, m.mask, m.starts, m.ends }
  end,
  examples = function()
    local k = input({ 1, 2, 5, 4 }, "float16"):cast "float32":transpose(SWAP_HEADS)
    return aotc.Attention { input { 1, 3, 2, 4 }, k, k }
  end,
  misses = function() return grouped(2) end,
}

local function is_narrowed(value)
  return #filter(value.readers, function(node) return node:is(Cast) and node.output.dtype == "float16" end) > 0
end

rule "append_in_halves" {
  doc = "A float16 cache takes its new entries as float16, so that the old ones are never converted.",
  inexact = true,
  match = Concat { Cast { where("old", { dtype = "float16" }), to = dtype_number "float32" }, "new", as = "concat" },
  when = function(m) return is_narrowed(m.concat.output) end,
  rewrite = function(m) return m.concat({ m.old, m.new:cast "float16" }):cast "float32" end,
  examples = function()
    return Concat({ input({ 2, 3 }, "float16"):cast "float32", input { 1, 3 }, axis = 0 }):cast "float16"
  end,
  misses = function() return Concat { input({ 2, 3 }, "float16"):cast "float32", input { 1, 3 }, axis = 0 } end,
}
