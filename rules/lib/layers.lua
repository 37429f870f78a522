-- What the rules know about products with constant weights: MatMul and aotc.Conv, which both keep their output channels
-- on the last axis of the weights and of the result.
local layers = {}

-- The pattern of such a product of `source`. It captures the node as `name` and the weights as `weights`.
function layers.product(source, name, weights)
  local w = where(const(weights), { is_float = true })
  return either(aotc.Conv { source, w, as = name }, MatMul { source, where(w, { rank = 2 }), as = name })
end

function layers.groups(node) return node:is(MatMul) and 1 or node.group end

function layers.is_padded(node)
  return not node:is(MatMul) and not all(node.pads, function(pad) return pad == 0 end)
end

-- Whether the product maps each position by itself, from all of its channels.
function layers.is_pointwise(node)
  return node:is(MatMul)
    or node.group == 1 and product(node.strides) == 1 and not layers.is_padded(node)
      and product(sublist(node.inputs[2].dims, 1, -3)) == 1
end

-- Whether k varies along the last axis of x at most, and broadcasts to x.
function layers.is_per_channel(k, x)
  return k.rank <= x.rank and (k.count == 1 or k.count == k:dim(-1) and k.count == x:dim(-1))
end

function layers.vector(k) return k:reshape { k.count } end

-- The largest absolute value in a constant: NaN or infinity unless all are finite.
function layers.magnitude(k)
  if k.count == 0 then return 0 end
  return ReduceMax { Abs { k }, keepdims = 0 }.number + ReduceSum { k * 0, keepdims = 0 }.number
end

-- A factor that can move into weights: they will not overflow or vanish, and their zeros will not turn into NaN.
function layers.is_modest(k)
  local size = k.is_float and layers.magnitude(k)
  return size and size < 1e20 and (size > 1e-20 or size == 0)
end

-- Adding and then subtracting a huge number is a way to round, which must stay.
local LARGEST_JOINED_SHIFT = 4096

-- The sum of two constants that are added in turn, of which the first may be nil. Declines if it would lose the second.
function layers.joined(first, second)
  if not first then return second end
  local sum = first + second
  if not sum.is_float then return sum end
  local is_kept = layers.magnitude(first) <= LARGEST_JOINED_SHIFT
    and layers.magnitude(sum - first - second) <= 1e-3 * layers.magnitude(second)
  return is_kept and sum or decline "the second constant would be lost in the first"
end

return layers
