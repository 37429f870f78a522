-- Layers of speech recognisers that ONNX has no operator for. Frames are [batch, time, features].
language(1)

local define = import "define"
local views = import "views"

local function context_attributes() return { offsets = required "ints", padding = "edge", stride = 1 } end

-- The frames with the context that the first and last of them need, and how far the offsets reach.
local function with_context(n)
  define.check_rank(n.x, "x", 3)
  define.check_choice("padding", n.padding, { "edge", "valid" })
  check(#n.offsets > 0 and n.stride > 0, "needs some offsets, and a positive stride")
  local first, last = min(0, table.unpack(n.offsets)), max(0, table.unpack(n.offsets))
  local x = n.padding == "edge" and Pad { n.x, { -first, last }, false, { 1 }, mode = "edge" } or n.x
  require_at_least(x:dim(1), last - first + 1, "%s frames are too few for the offsets %s", n.x:dim(1), n.offsets)
  return x, first, last
end

local function spliced(n)
  local x, first, last = with_context(n)
  return views.concat(map(n.offsets, function(offset)
    return x:slice(1, offset - first, x:dim(1) + offset - last, n.stride)
  end), 2)
end

operator "ai.aotc.Splice" {
  doc = "Each frame's neighbours at some offsets, side by side, as in Kaldi.",
  inputs = "x",
  attributes = context_attributes(),
  expand = spliced,
}

operator "ai.aotc.TimeDelay" {
  doc = "Splice and an affine layer; Conv, if the offsets rise evenly.",
  inputs = "x w bias?",
  attributes = context_attributes(),
  expand = function(n)
    define.check_rank(n.w, "w", 2)
    local offsets, gap = n.offsets, #n.offsets > 1 and n.offsets[2] - n.offsets[1] or 1
    if gap < 1 or not all(offsets, function(offset, i) return offset == offsets[1] + (i - 1) * gap end) then
      local y = MatMul { spliced(n), n.w:transpose { 1, 0 } }
      return n.bias and y + n.bias or y
    end
    local x, first, last = with_context(n)
    x = x:slice(1, offsets[1] - first, x:dim(1) + offsets[#offsets] - last):transpose { 0, 2, 1 }
    local w = n.w:reshape({ n.w:dim(0), #offsets, x:dim(1) }):transpose { 0, 2, 1 }
    return Conv({ x, w, n.bias, dilations = { gap }, strides = { n.stride } }):transpose { 0, 2, 1 }
  end,
}

-- Row i moves left by the number of rows below it. What comes in at its end belongs to no position.
local function shifted(x, keys)
  define.check_rank(x, "x", 2, views.MAX_RANK)
  local outer, rows, columns = sublist(x.dims, 1, -3), x:dim(-2), x:dim(-1)
  require_at_least(columns, keys, "has %s positions for %s keys", columns, keys)
  local flat = define.pad(x, -1, 1, 0):reshape(join(outer, { rows * (columns + 1) }))
  return flat:slice(-1, rows, rows * (columns + 1)):reshape(x.dims):slice(-1, 0, keys)
end

operator "ai.aotc.RelativeShift" {
  doc = "Turns scores by relative position into scores by key, as in Transformer-XL and the Conformer.",
  inputs = "x",
  attributes = { two_sided = 0 },
  expand = function(n) return shifted(n.x, n.two_sided ~= 0 and n.x:dim(-1) - n.x:dim(-2) + 1 or n.x:dim(-1)) end,
}

operator "ai.aotc.RelativeAttention" {
  doc = "Attention whose scores gain a term for each relative position.",
  inputs = "q k v positions content_bias? position_bias? mask?",
  attributes = { scale = optional "float" },
  expand = define.in_float32("q k v positions content_bias position_bias", function(n)
    for _, name in ipairs { "q", "k", "v", "positions" } do define.check_rank(n[name], name, 4) end
    check(n.scale or is_fixed(n.q:dim(3)), "needs a scale, or a fixed depth")
    local scale = n.scale or n.q:dim(3) ^ -0.5
    local function scores(bias, keys)
      return MatMul { bias and n.q + Unsqueeze { bias, { 1 } } or n.q, keys:transpose { 0, 1, 3, 2 } } * scale
    end
    local extra = shifted(scores(n.position_bias, n.positions), n.k:dim(2))
    if n.mask then
      extra = n.mask.dtype == "bool" and Where { n.mask, extra, -math.huge } or extra + n.mask:cast(extra.dtype)
    end
    return MatMul { Softmax { scores(n.content_bias, n.k) + extra }, n.v }
  end),
}
