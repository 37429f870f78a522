-- ONNX Runtime's attention operators, in the plain spelling that the rules fuse.
language(1)

local define = import "define"

-- [batch, sequence, heads * size] as [batch, heads, sequence, size].
local function by_head(x, heads)
  define.check_rank(x, "query, key or value", 3)
  return x:reshape({ x:dim(0), x:dim(1), heads, define.quotient(x:dim(2), heads, "the hidden size") })
    :transpose { 0, 2, 1, 3 }
end

-- Whether each key is to be seen. A vector holds each entry's end, and then perhaps each one's start.
local function unmasked(mask, batch, keys)
  define.check_rank(mask, "mask", 1, 3)
  if mask.rank > 1 then return Greater { Unsqueeze { mask, mask.rank == 2 and { 1, 2 } or { 1 } }, 0 } end
  local places = define.iota(keys, 3, 4):cast(mask.dtype)
  local before_end = Less { places, mask:slice(0, 0, batch):along(0, 4) }
  if mask:dim(0) ~= 2 * batch then
    require_equal(mask:dim(0), batch, "a mask of %s lengths does not fit a batch of %s", mask:dim(0), batch)
    return before_end
  end
  return And { before_end, GreaterOrEqual { places, mask:slice(0, batch, 2 * batch):along(0, 4) } }
end

-- What is added to the scores, or nil. Hiding later keys takes the place of the mask there.
local function score_bias(n, scores, past_length)
  local batch, _, queries, keys = table.unpack(scores.dims)
  local zero = constant(0.0)
  local bias = n.mask and Where { unmasked(n.mask, batch, keys), zero, n.mask_filter_value }
  if n.unidirectional ~= 0 and queries ~= 1 then
    local is_past = LessOrEqual { define.iota(keys, 3, 4), define.iota(queries, 2, 4) + past_length }
    bias = Where { is_past, bias or zero, -3.4028234e38 }
  end
  if not n.attention_bias then return bias end
  return bias and bias + n.attention_bias or n.attention_bias
end

local function refuse_shared_cache(n)
  check(not n.past_sequence_length, "a cache that past and present share is not supported")
end

-- Takes operands by head. Returns the joined heads, all keys and values, and the scores.
local function attend(n, q, k, v, past_key, past_value)
  check((past_key and past_value) or not (past_key or past_value), "needs both past keys and past values, or neither")
  if past_key then k, v = Concat { past_key, k, axis = 2 }, Concat { past_value, v, axis = 2 } end
  check(is_fixed(q:dim(3)), "needs a fixed head size, not %s", q:dim(3))
  local scores = MatMul { q, k:transpose { 0, 1, 3, 2 } } * (n.scale ~= 0 and n.scale or q:dim(3) ^ -0.5)
  local bias = score_bias(n, scores, past_key and past_key:dim(2) or 0)
  if bias then scores = scores + bias end
  local y = MatMul({ Softmax { scores }, v }):transpose { 0, 2, 1, 3 }
  return y:reshape { y:dim(0), y:dim(1), y:dim(2) * y:dim(3) }, k, v, scores
end

-- Cuts the last axis in three.
local function thirds(x, first, second)
  return x:slice(-1, 0, first), x:slice(-1, first, first + second), x:slice(-1, first + second, x:dim(-1))
end

local function attention_attributes(attributes)
  attributes.mask_filter_value, attributes.scale = -10000.0, 0.0
  attributes.num_heads, attributes.unidirectional = required "int", 0
  return attributes
end

-- Attention on queries, keys and values that lie side by side.
local function attend_joined(n, joined)
  check(n.do_rotary == 0, "do_rotary is not supported")
  local sizes = n.qkv_hidden_sizes or repeated(define.quotient(joined:dim(-1), 3, "the weights' width"), 3)
  check(#sizes == 3, "qkv_hidden_sizes needs three sizes")
  local q, k, v = thirds(n.bias and joined + n.bias or joined, sizes[1], sizes[2])
  local function past(index) return n.past and Gather { n.past, index } end
  local heads = n.num_heads
  local y, keys, values = attend(n, by_head(q, heads), by_head(k, heads), by_head(v, heads), past(0), past(1))
  return y, n.outputs > 1 and Concat { Unsqueeze { keys, { 0 } }, Unsqueeze { values, { 0 } }, axis = 0 } or nil
end

local joined_attributes = attention_attributes {
  do_rotary = 0,
  past_present_share_buffer = 0,
  qkv_hidden_sizes = optional "ints",
  rotary_embedding_dim = 0,
}

operator "com.microsoft.Attention" {
  doc = "One product for queries, keys and values, then attention. No rotary embedding, and no shared cache.",
  inputs = "x weights bias? mask? past? attention_bias? past_sequence_length?",
  attributes = joined_attributes,
  expand = define.in_float32("x weights bias past attention_bias", function(n)
    refuse_shared_cache(n)
    return attend_joined(n, MatMul { n.x, n.weights })
  end),
}

operator "com.microsoft.QAttention" {
  doc = "com.microsoft.Attention, with an 8-bit first product.",
  inputs = "x weights bias x_scale weight_scale mask? x_zero? weight_zero? past? attention_bias?",
  attributes = joined_attributes,
  expand = function(n)
    local sums = MatMulInteger { n.x, n.weights, n.x_zero, n.weight_zero }
    return attend_joined(n, sums:cast "float32" * (n.x_scale * n.weight_scale))
  end,
}

-- One of the tensors packed as [batch, sequence, heads, tensors, size].
local function unpacked(x, index)
  define.check_rank(x, "packed", 5)
  return Gather({ x, index, axis = 3 }):reshape { x:dim(0), x:dim(1), x:dim(2) * x:dim(4) }
end

operator "com.microsoft.MultiHeadAttention" {
  doc = "Attention, on separate or packed queries, keys and values. No shared cache.",
  inputs = "q k? v? bias? mask? attention_bias? past_key? past_value? past_sequence_length? cache_indirection?",
  attributes = attention_attributes {},
  expand = define.in_float32("q k v bias attention_bias past_key past_value", function(n)
    refuse_shared_cache(n)
    local operands = not n.k and { unpacked(n.q, 0), unpacked(n.q, 1), unpacked(n.q, 2) }
      or not n.v and { n.q, unpacked(n.k, 0), unpacked(n.k, 1) }
      or { n.q, n.k, n.v }
    local biases = n.bias and { thirds(n.bias, operands[1]:dim(-1), operands[1]:dim(-1)) } or {}
    local q, k, v = table.unpack(map(operands, function(x, position)
      if x.rank == 4 then return x end -- keys and values that were projected earlier
      return by_head(biases[position] and x + biases[position] or x, n.num_heads)
    end))
    return attend(n, q, k, v, n.past_key, n.past_value)
  end),
}

operator "com.microsoft.RotaryEmbedding" {
  doc = "RotaryEmbedding. A single position is that of the first token.",
  inputs = "x positions cos sin",
  attributes = { interleaved = 0, is_packed_batching = 0, num_heads = 0, rotary_embedding_dim = 0, scale = 1.0 },
  expand = function(n)
    define.check_unused(n, "", { is_packed_batching = 0, scale = 1 })
    define.check_rank(n.x, "input", 3, 4)
    local positions = n.positions
    if positions.rank < 2 then positions = positions:reshape {} + define.iota(n.x:dim(-2), 1, 2) end
    local heads = n.num_heads
    if n.x.rank == 3 and heads == 0 then heads = define.quotient(n.x:dim(2), 2 * n.cos:dim(-1), "the hidden size") end
    return RotaryEmbedding {
      n.x, n.cos, n.sin, positions,
      interleaved = n.interleaved, num_heads = heads, rotary_embedding_dim = n.rotary_embedding_dim,
    }
  end,
}

-- A zero for each sequence that ends at `last`. If one ends anywhere else, the lookup gives a status.
local function zeros_if_ending(last, last_positions)
  local gaps = Abs { last_positions:reshape { last_positions.count, 1, 1 }:cast "int64" - last }
  return Gather { constant { 0.0 }, gaps }
end

-- A sink is one more score for each head, whose value is zero: it takes its share of the weight from all the others.
local function with_sinks(y, scores, sinks)
  local batch, heads, queries = table.unpack(scores.dims)
  local shares = Sigmoid { ReduceLogSumExp { scores, { 3 } } - sinks }:transpose { 0, 2, 1, 3 }
  return (y:reshape { batch, queries, heads, y:dim(2) // heads } * shares):reshape(y.dims)
end

-- Appends to a cache of bytes. Returns all of it, and its scales for each head of queries, as [heads * size].
local function appended_bytes(n, cache, new, scale)
  check(cache and cache.dtype == "int8" and scale, "takes a quantised cache of int8, for both keys and values")
  define.check_rank(cache, "cache", 4)
  local heads, size = n.kv_num_heads, cache:dim(3)
  check(scale.count == 1 or scale.count == heads * size, "needs one scale, or one for each channel of the cache")
  scale = scale:reshape({ scale.count }):expand({ heads * size }):reshape { heads, 1, size }
  local bytes = Clip({ Round { by_head(new, heads) / scale }, -128, 127 }):cast "int8"
  local spread = scale:expand { heads, define.quotient(n.num_heads, heads, "the query heads"), size }
  return Concat { cache, bytes, axis = 2 }, spread:reshape { spread.count }
end

-- The scales go to the queries and to the result, so that attention reads the bytes as they lie.
local function attend_to_bytes(n, node)
  local q, k, v, bias = table.unpack(node, 1, 4)
  local keys, key_scales = appended_bytes(n, n.past_key, k, n.k_scale)
  local values, value_scales = appended_bytes(n, n.past_value, v, n.v_scale)
  local function parts(whole)
    local floats, old = whole:cast "float32", n.past_key:dim(2)
    return floats:slice(2, old, whole:dim(2)), floats:slice(2, 0, old)
  end
  node[1], node[4] = q * key_scales, bias
  node[2], node[5] = parts(keys)
  node[3], node[6] = parts(values)
  local y, _, _, scores = Attention(node)
  return y * value_scales, keys, values, scores
end

operator "com.microsoft.GroupQueryAttention" {
  doc = "Attention, perhaps after RotaryEmbedding. Padded sequences or a cache with spare room give a status.",
  inputs = "q k? v? past_key? past_value? last_positions total_length cos? sin? positions? attention_bias?"
    .. " head_sink? k_scale? v_scale? q_norm_weight? k_norm_weight? query_seqlens?",
  attributes = {
    causal = 1,
    do_rotary = 0,
    k_norm_epsilon = optional "float",
    k_quant_type = "NONE",
    kv_cache_bit_width = 0,
    kv_num_heads = required "int",
    local_window_size = -1,
    num_heads = required "int",
    q_norm_epsilon = optional "float",
    qk_norm_epsilon = 1e-6,
    qk_output = 0,
    rotary_interleaved = 0,
    scale = 0.0,
    sliding_window_cache = 0,
    smooth_softmax = -1,
    softcap = 0.0,
    v_quant_type = "NONE",
  },
  expand = define.in_float32("q k v past_key past_value cos sin attention_bias head_sink", function(n)
    check(n.outputs <= 3, "cannot give its scores")
    define.check_unused(n, "positions q_norm_weight k_norm_weight query_seqlens", { sliding_window_cache = 0 })
    local q, k, v = n.q, n.k, n.v
    if not k then
      local size = define.quotient(q:dim(-1), n.num_heads + 2 * n.kv_num_heads, "the packed size")
      q, k, v = thirds(q, n.num_heads * size, n.kv_num_heads * size)
    end
    local past_length, count = n.past_key and n.past_key:dim(2) or 0, q:dim(1)
    local positions = define.iota(count, 1, 2) + past_length
    local function rotated(x, heads)
      if n.do_rotary == 0 then return x end
      check(n.cos and n.sin, "do_rotary needs cos_cache and sin_cache")
      return RotaryEmbedding {
        x, n.cos, n.sin, positions,
        interleaved = n.rotary_interleaved, num_heads = heads, rotary_embedding_dim = 2 * n.cos:dim(-1),
      }
    end
    local sinks = n.head_sink and n.head_sink:along(1, 4) or n.smooth_softmax == 1 and 0
    local node = {
      rotated(q, n.num_heads), rotated(k, n.kv_num_heads), v, n.attention_bias, n.past_key, n.past_value,
      is_causal = n.causal, left_window_size = max(n.local_window_size, 0) - 1,
      q_num_heads = n.num_heads, kv_num_heads = n.kv_num_heads, scale = n.scale ~= 0 and n.scale or nil,
      softcap = n.softcap, qk_matmul_output_mode = 2, outputs = sinks and 4 or 3,
    }
    local y, keys, values, scores
    if n.k_quant_type == "NONE" and n.v_quant_type == "NONE" then
      y, keys, values, scores = Attention(node)
    else
      y, keys, values, scores = attend_to_bytes(n, node)
    end
    y = sinks and with_sinks(y, scores, sinks) or y
    return y + zeros_if_ending(past_length + count - 1, n.last_positions), keys, values
  end),
}
