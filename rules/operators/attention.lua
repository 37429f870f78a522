-- Attention and its companions. Attention expands to the plain spelling, which the rules then fuse.
language(1)

local define = import "define"
local views = import "views"

-- [batch, sequence, heads * size] as [batch, heads, sequence, size].
local function split_heads(x, heads)
  define.check_rank(x, "X", 3, 4)
  if x.rank == 4 then return x end
  check(heads, "needs the number of heads for an input of rank 3")
  local size = define.quotient(x:dim(2), heads, "the hidden size")
  return x:reshape { x:dim(0), x:dim(1), heads, size }:transpose { 0, 2, 1, 3 }
end

local function join_heads(x, rank)
  return rank == 4 and x or x:transpose { 0, 2, 1, 3 }:reshape { x:dim(0), x:dim(2), x:dim(1) * x:dim(3) }
end

-- Repeats each head of keys or values for the heads of queries that share it.
local function repeat_heads(x, heads)
  local batch, own, length, size = table.unpack(x.dims)
  if own == heads then return x end
  local copies = define.quotient(heads, own, "the query heads")
  return Unsqueeze { x, { 2 } }:expand { batch, own, copies, length, size }:reshape { batch, heads, length, size }
end

-- A boolean tensor of the keys that each query may see, or nil for all.
local function visible_keys(n, queries, keys)
  local places, visible = define.iota(keys, 3, 4), nil
  local function limit(condition) visible = visible and And { visible, condition } or condition end
  local own = define.iota(queries, 2, 4) + (n.past_key and n.past_key:dim(2) or 0)
  if n.lengths then
    limit(Less { places, n.lengths:along(0, 4) })
    own = own + (n.lengths:along(0, 4) - queries)
  end
  if n.is_causal ~= 0 then limit(LessOrEqual { places, own }) end
  if n.left_window_size >= 0 then limit(LessOrEqual { own - places, n.left_window_size }) end
  if n.right_window_size >= 0 then limit(LessOrEqual { places - own, n.right_window_size }) end
  return visible
end

-- What is added to the scores, and which of them are in sight; either may be nil. A short mask hides the later keys.
local function score_masks(n, scores)
  local mask, visible = n.mask, visible_keys(n, scores:dim(2), scores:dim(3))
  if not mask then return nil, visible end
  local missing = max(0, scores:dim(3) - mask:dim(-1))
  if mask.dtype ~= "bool" then
    return define.pad(mask:cast(scores.dtype), -1, 0, missing, constant(-math.huge, scores.dtype)), visible
  end
  mask = define.pad(mask, -1, 0, missing)
  return nil, visible and And { visible, mask } or mask
end

-- Keys out of sight are selected away, not outweighed, since a cache may hold anything there.
local function masked(x, bias, visible)
  x = bias and x + bias or x
  return visible and Where { visible, x, -math.huge } or x
end

-- Whether each query sees no key, or nil if all see one.
local function blind_queries(n, bias, visible, dtype, has_own_keys)
  if not (n.mask or n.lengths or n.left_window_size >= 0 and not has_own_keys) then return nil end
  local blind = Equal { ReduceMax { masked(bias or constant(0, dtype), nil, visible), { -1 } }, -math.huge }
  return not blind:all(0) and blind or nil
end

-- Values past the end of a cache become zeros: a weight of 0 would not rid the sum of a NaN.
local function values_in_use(n, v)
  return n.lengths and Where { Less { define.iota(v:dim(2), 2, 4), n.lengths:along(0, 4) }, v, 0 } or v
end

operator "Attention" {
  doc = "MatMul, mask, Softmax and MatMul, which the rules fuse.",
  inputs = "q k v mask? past_key? past_value? lengths?",
  attributes = {
    is_causal = 0,
    kv_num_heads = optional "int",
    left_window_size = -1,
    q_num_heads = optional "int",
    qk_matmul_output_mode = 0,
    right_window_size = -1,
    scale = optional "float",
    softcap = 0.0,
    softmax_precision = optional "int",
  },
  expand = define.in_float32("q k v past_key past_value", function(n)
    define.check_choice("qk_matmul_output_mode", n.qk_matmul_output_mode, range(4))
    local q, k, v = split_heads(n.q, n.q_num_heads), split_heads(n.k, n.kv_num_heads), split_heads(n.v, n.kv_num_heads)
    if n.past_key then k = Concat { n.past_key, k, axis = 2 } end
    if n.past_value then v = Concat { n.past_value, v, axis = 2 } end
    check(n.scale or is_fixed(q:dim(3)), "needs a fixed head size, not %s", q:dim(3))
    local scores = MatMul { q, repeat_heads(k, q:dim(1)):transpose { 0, 1, 3, 2 } } * (n.scale or q:dim(3) ^ -0.5)
    local capped = n.softcap > 0 and Tanh { scores / n.softcap } * n.softcap or scores
    local bias, visible = score_masks(n, scores)
    local stages = { scores, capped, masked(capped, bias, visible) } -- as `qk_matmul_output_mode` numbers them
    for axis, size in ipairs(scores.dims) do
      require_equal(stages[3]:dim(axis - 5), size, "the mask does not broadcast to the scores, %s", scores.dims)
    end
    local has_own_keys = q:dim(2) + (n.past_key and n.past_key:dim(2) or 0) <= k:dim(2)
    local blind = blind_queries(n, bias, visible, scores.dtype, has_own_keys)
    local function guarded(x) return blind and Where { blind, 0, x } or x end
    local weights = Softmax { stages[3] }
    local y = join_heads(guarded(MatMul { weights, repeat_heads(values_in_use(n, v), q:dim(1)) }), n.q.rank)
    return y, k, v, n.outputs > 3 and (stages[n.qk_matmul_output_mode + 1] or guarded(weights)) or nil
  end),
}

operator "RotaryEmbedding" {
  doc = "Rotates pairs of each head's elements, by slices and products.",
  inputs = "x cos sin positions?",
  attributes = { interleaved = 0, num_heads = optional "int", rotary_embedding_dim = 0 },
  expand = function(n)
    define.check_rank(n.x, "X", 3, 4)
    local x, heads_axis = n.x, n.x.rank == 4 and 1 or 2
    if x.rank == 3 then x = split_heads(x, n.num_heads):transpose { 0, 2, 1, 3 } end
    local size = n.rotary_embedding_dim > 0 and n.rotary_embedding_dim or x:dim(3)
    local half, lead = define.quotient(size, 2, "the rotated size"), sublist(x.dims, 1, 3)
    local pair_axis = n.interleaved ~= 0 and 4 or 3
    local function factors(cache)
      cache = (n.positions and Gather { cache, n.positions } or cache):slice(-1, 0, half)
      return Unsqueeze { cache, { heads_axis, pair_axis } }
    end
    local couples = x:slice(3, 0, size):reshape(join(lead, pair_axis == 4 and { half, 2 } or { 2, half }))
    local a, b = couples:slice(pair_axis, 0, 1), couples:slice(pair_axis, 1, 2)
    local cos, sin = factors(n.cos), factors(n.sin)
    local y = Concat { a * cos - b * sin, a * sin + b * cos, axis = pair_axis }:reshape(join(lead, { size }))
    if size ~= x:dim(3) then y = Concat { y, x:slice(3, size, x:dim(3)), axis = 3 } end
    return y:reshape(n.x.dims)
  end,
}

operator "LinearAttention" {
  doc = "aotc.DeltaRule for each head of values.",
  inputs = "q k v state? decay? beta?",
  attributes = {
    chunk_size = 64,
    kv_num_heads = required "int",
    q_num_heads = required "int",
    scale = 0.0,
    update_rule = "gated_delta",
    v_num_heads = 0,
  },
  expand = function(n)
    local rule = n.decay and (n.beta and "gated_delta" or "gated") or n.beta and "delta" or "linear"
    check(n.update_rule == rule, 'update_rule is "%s", but the inputs are those of "%s"', n.update_rule, rule)
    local heads = n.v_num_heads > 0 and n.v_num_heads or n.kv_num_heads
    local function by_head(x, own) return split_heads(x:cast "float32", own) end
    local k, v = repeat_heads(by_head(n.k, n.kv_num_heads), heads), by_head(n.v, heads)
    local batch, _, steps, size = table.unpack(k.dims)
    local q = repeat_heads(by_head(n.q, n.q_num_heads), max(heads, n.q_num_heads))
    local y, state, states = aotc.DeltaRule {
      q:reshape { batch, heads, define.quotient(q:dim(1), heads, "the query heads"), steps, size }, k, v,
      n.state and n.state:cast "float32" or define.filled(0, "float32", { batch, heads, size, v:dim(3) }),
      n.decay and Exp { by_head(n.decay, heads) }:expand(k.dims),
      n.beta and by_head(n.beta, n.beta:dim(-1)):expand { batch, heads, steps, 1 },
      outputs = max(2, n.outputs),
    }
    y = y:reshape { batch, q:dim(1), steps, v:dim(3) } * (n.scale ~= 0 and n.scale or high(size) ^ -0.5)
    local dtype = (n.state or n.q).dtype
    return join_heads(y, 3):cast(n.q.dtype), state:cast(dtype), states and define.move_axis(states, 1, 2):cast(dtype)
  end,
}

operator "CausalConvWithState" {
  doc = "A depthwise Conv over the state followed by the input.",
  inputs = "x w bias? state?",
  attributes = { activation = "none", dilation = 1 },
  expand = function(n)
    define.check_choice("activation", n.activation, { "none", "silu", "swish" })
    local history, length = (n.w:dim(2) - 1) * n.dilation, n.x:dim(2)
    local state = n.state or define.filled(0, n.x.dtype, views.resized(n.x, 2, history))
    local whole = Concat { state, n.x, axis = 2 }
    local y = length == 0 and n.x or Conv { whole, n.w, n.bias, group = n.w:dim(0), dilations = { n.dilation } }
    return n.activation == "none" and y or Swish { y }, whole:slice(2, length, length + history)
  end,
}
