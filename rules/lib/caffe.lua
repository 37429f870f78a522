-- What the definitions of Caffe's layers share.
language(1)

local caffe = {}

-- Declares the layer of a type. Its inputs are its bottoms, then its weights.
function caffe.layer(name, doc, inputs, attributes, expand)
  operator("caffe." .. name) { doc = doc, inputs = inputs, attributes = attributes, expand = expand }
end

-- The name of an enumeration's value, which a file may also give by its number, counted from `first`.
function caffe.choice(n, field, names, first)
  local name = find(names, n[field]) and n[field] or names[(tonumber(n[field]) or -1) - (first or 0) + 1]
  return name or fail("%s is %s, but must be one of %s", field, n[field], names)
end

local function without_ones(dims) return filter(dims, function(size) return size ~= 1 end) end

-- Weights in the shape that the layer needs. Old files store every blob with four dimensions.
function caffe.shaped(blob, dims)
  require_equal(blob.count, product(dims), "needs weights of the shape %s, but has %s", dims, blob.dims)
  local fits = not all(dims, is_fixed) or same(without_ones(blob.dims), without_ones(dims))
  check(fits, "needs weights of the shape %s, but has %s", dims, blob.dims)
  return blob:reshape(dims)
end

-- The layer's bias as a vector, or nil if it has none.
function caffe.bias(n)
  local stated = n.bias_term ~= 0
  check(stated == (n.bias ~= nil), "bias_term is %s, but the weights %s one", stated, n.bias and "have" or "lack")
  return n.bias and caffe.shaped(n.bias, { n.num_output })
end

-- A vector with one number for each of x's channels, or one for all, shaped to broadcast over x.
function caffe.per_channel(blob, x, shared) return caffe.shaped(blob, { shared and 1 or x:dim(1) }):along(1, x.rank) end

return caffe
