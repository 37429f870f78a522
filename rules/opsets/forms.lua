-- Forms that the operators written in C leave out, in every opset: attributes that cannot affect inference, further
-- results, and rare modes.
language(1)

local define = import "define"

-- They matter only to 8-bit floats, or ask for no more precision than aotc gives anyway.
upgrade "CastLike" { drop = "saturate round_mode" }
upgrade "Cast" { drop = "saturate round_mode", rewrite = function(n) define.dtype(n.to or 1) end }
upgrade "QuantizeLinear" { drop = "saturate" }
upgrade "Range RMSNormalization GroupNormalization" { drop = "stash_type" }
upgrade "Dropout" { drop = "seed" }

-- An empty tensor stands for an omitted input.
upgrade "Resize" {
  rewrite = function(n)
    for i = 2, 4 do
      if n[i] and n[i].count == 0 then n[i] = false end
    end
  end,
}

-- Normalises by the batch's own statistics, which is how networks such as BiT and NFNet standardise their weights.
local function normalised_by_batch(n)
  define.check_rank(n[1], "X", 2, math.huge)
  local x, axes = n[1]:cast(n[1].dtype == "float64" and "float64" or "float32"), join({ 0 }, range(2, n[1].rank))
  local function by_channel(vector) return vector:cast(x.dtype):along(1, x.rank) end
  local function running(old, new)
    return (by_channel(old) * n.momentum + new * (1 - n.momentum)):reshape(old.dims):cast(old.dtype)
  end
  local mean = ReduceMean { x, axes }
  local centred = x - mean
  local variance = ReduceMean { centred * centred, axes }
  local y = centred * (by_channel(n[2]) / Sqrt { variance + n.epsilon }) + by_channel(n[3])
  return y:cast(n[1].dtype), running(n[4], mean), running(n[5], variance)
end

upgrade "BatchNormalization" {
  defaults = { epsilon = 1e-5, momentum = 0.9 },
  rewrite = function(n, node)
    if n.training_mode == 1 or node.opset >= 7 and node.opset < 14 and n.outputs > 1 then
      check(not find(sublist(node.used, 4), true), "cannot give the saved mean and variance")
      return normalised_by_batch(n)
    end
    check(not find(sublist(node.used, 2), true), "gives statistics only in training mode")
    return BatchNormalization { n[1], n[2], n[3], n[4], n[5], epsilon = n.epsilon }
  end,
}

upgrade "LayerNormalization" {
  defaults = { axis = -1, epsilon = 1e-5, stash_type = 1 },
  rewrite = function(n, node)
    local y = LayerNormalization { n[1], n[2], n[3], axis = n.axis, epsilon = n.epsilon }
    if not (node.used[2] or node.used[3]) then return y end
    local x, axes = n[1]:cast(define.dtype(n.stash_type)), range(y:axis(n.axis), y.rank)
    local mean = ReduceMean { x, axes }
    local centred = x - mean
    return y, mean, 1 / Sqrt { ReduceMean { centred * centred, axes } + n.epsilon }
  end,
}

-- The mean counts the element that was there, and rounds integers down.
upgrade "ScatterElements ScatterND" {
  rewrite = function(n, node)
    if n.reduction ~= "mean" then return end
    local dtype = n[1].dtype
    local wide = n[1].is_float and "float64" or dtype == "uint64" and dtype or "int64"
    local function added(data, updates) return op(node.op) { data, n[2], updates, axis = n.axis, reduction = "add" } end
    local sum = added(n[1]:cast(wide), n[3]:cast(wide))
    local count = added(define.filled(1, wide, n[1].dims), define.filled(1, wide, n[3].dims))
    return ((sum.is_float and sum or sum - Mod { sum, count }) / count):cast(dtype)
  end,
}
