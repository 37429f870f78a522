-- Attention as one operator, which never stores the scores of more than a few queries.
local views = import "views"

local SWAP_HEADS = { 0, 2, 1, 3 }

-- A fill this low swallows any score, so one mask can hold both what is selected and what is added.
local lowest = where(scalar "fill", function(fill) return fill.number <= -1e30 end)

local function scaled(p, name)
  return either(Mul { p, scalar(name .. "_factor") }, Div { p, scalar(name .. "_divisor") }, p)
end

local function scale_of(m)
  local scale = 1.0
  for _, name in ipairs { "q", "k", "scores" } do
    local factor, divisor = m[name .. "_factor"], m[name .. "_divisor"]
    scale = scale * (factor and factor.number or 1) / (divisor and divisor.number or 1)
  end
  return scale > 1e-30 and scale < 1e30 and scale or decline "the scale is not a modest positive number"
end

local scores = scaled(named("product", MatMul { scaled("q", "q"), scaled("k", "k") }), "scores")
local biased = maybe(Add { scores, "bias" })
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
    local key_heads = k:dim(1) == 1 and v:dim(1) == 1 and 1 or heads
    local function spread(value, count) return value:expand { batch, count, value:dim(2), value:dim(3) } end
    local y = aotc.Attention {
      spread(q, heads):transpose(SWAP_HEADS),
      spread(k, key_heads):transpose { 0, 3, 1, 2 },
      spread(v, key_heads):transpose(SWAP_HEADS),
      mask and four_axes(mask),
      scale = scale_of(m),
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
  match = aotc.Attention { "q", repeated_heads "k", repeated_heads "v", optional "mask", as = "attention" },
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
    return m.attention { m.q, once(m.k, m.k_expand, inputs[2]), once(m.v, m.v_expand, inputs[3]), m.mask }
  end,
  examples = function() return grouped(2) end,
  misses = function() return grouped(1) end,
}
