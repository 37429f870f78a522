-- Products that read the same input become one, with a Slice for each.
local layers = import "layers"
local origin = import "origin"
local views = import "views"

local PANEL = 16 -- A product's columns are computed this many at a time.
local DEEP = 64 -- With this many terms for each result, a copy of the results costs little beside the product.

local activations = { Relu, LeakyRelu, Clip, Elu, Sigmoid, Tanh, HardSigmoid, HardSwish, Swish, Gelu, Mish }
local SETTINGS = {
  LeakyRelu = { "alpha" },
  Elu = { "alpha" },
  HardSigmoid = { "alpha", "beta" },
  Swish = { "alpha" },
  Gelu = { "approximate" },
}

local function is_bias(node, y)
  local other = node:is(Add) and node.inputs[node.inputs[1] == y and 2 or 1]
  return other and other.is_constant and layers.is_per_channel(other, y)
end

local function is_activation(node)
  return not all(activations, function(operator) return not node:is(operator) end)
    and all(sublist(node.inputs, 2), function(bound) return not bound or bound.is_constant end)
end

-- p with the node that `outer` makes of it, if `test` finds that after it, and p alone if not.
local function followed(p, outer, test)
  return either(outer, where(p, function(value)
    local reader = origin.only_reader(value)
    return not (reader and test(reader, value))
  end))
end

local bare = layers.product("x", "product", "w")
local biased = followed(bare, Add { bare, const "b" }, is_bias)
local activated = any_of(table.unpack(activations)) {
  biased,
  optional(const "low"),
  optional(const "high"),
  as = "activation",
}
local layer = followed(biased, activated, is_activation)

-- A detection head writes straight into the Concat that its flattened result joins.
local function is_head(y)
  local view = origin.only_reader(y)
  local after = view and view:is(Reshape) and origin.only_reader(view.output)
  return after and after:is(Concat) and after.output.rank < y.rank
end

-- A text that is equal for layers that one kernel can compute together, or false for one that is better left alone.
local function kind_of(m, i)
  local node, w, activation, y = m.product[i], m.w[i], m.activation[i], m.y[i]
  if layers.groups(node) ~= 1 or w.count == 0 or m.b[i] and not layers.is_per_channel(m.b[i], node.output) then
    return false
  end
  if is_head(y) then return false end
  local stays_in_kernel = y.is_output or #y.readers == 1 and (y.readers[1]:is(Concat) or y.readers[1]:is(Elementwise))
  if stays_in_kernel and (w:dim(-1) % PANEL == 0 or w.count // w:dim(-1) < DEEP) then return false end
  local window = node:is(MatMul) and {} or join(node.strides, node.dilations, node.pads)
  local traits = join({ node.op }, sublist(w.dims, 1, -2), window)
  if activation then
    traits = join(traits, map(SETTINGS[activation.op] or {}, function(name) return activation[name] end))
    traits = join(traits, { activation.op, m.low[i] and m.low[i].number or "", m.high[i] and m.high[i].number or "" })
  end
  return table.concat(map(traits, function(trait) return tostring(trait) end), " ")
end

local function merged(m, members)
  local function joined(part) return views.concat(map(members, part), -1) end
  local first = members[1]
  local y = m.product[first] { m.x, joined(function(i) return m.w[i] end) }
  if not all(members, function(i) return not m.b[i] end) then
    y = y + joined(function(i) return layers.vector(m.b[i] or constant(0, y.dtype)):expand { m.w[i]:dim(-1) } end)
  end
  return m.activation[first] and m.activation[first] { y, m.low[first] or nil, m.high[first] or nil } or y
end

local function dense(x, columns) return MatMul { x, random { 3, columns } } end

local function read(...)
  return map({ ... }, function(y) return Softmax { y } end)
end

rule "sibling_products" {
  doc = "Fully connected layers or convolutions of one input, with the same activation, are one product.",
  phase = "lower",
  match = siblings("x", named("y", layer)),
  rewrite = function(m)
    local kinds = map(m.y, function(_, i) return kind_of(m, i) end)
    local results = repeated(false, #kinds)
    for first, kind in ipairs(kinds) do
      local members = filter(range(1, #kinds + 1), function(i) return kind and kinds[i] == kind end)
      if members[1] == first and #members > 1 then
        local y, column = merged(m, members), 0
        for _, i in ipairs(members) do
          results[i], column = y:slice(y.rank - 1, column, column + m.w[i]:dim(-1)), column + m.w[i]:dim(-1)
        end
        return results
      end
    end
  end,
  examples = {
    function()
      local x = input { "n", 3 }
      return read(dense(x, 4) + random { 4 }, dense(x, 2), 1 + dense(x, 5), Relu { dense(x, 2) })
    end,
    function()
      local x = input { 1, 6, 3 }
      local function conv(width) return Clip { aotc.Conv { x, random { 3, 3, width }, pads = { 1, 1 } }, 0, 0.5 } end
      return read(conv(2), conv(5))
    end,
  },
  misses = {
    function()
      local x = input { 2, 3 }
      return read(LeakyRelu { dense(x, 4), alpha = 0.1 }, LeakyRelu { dense(x, 4), alpha = 0.2 }, dense(x, 2))
    end,
    function()
      local x = input { 1, 6, 3 }
      return read(
        aotc.Conv { x, random { 3, 3, 2 }, pads = { 2, 0 } },
        aotc.Conv { x, random { 3, 3, 2 }, pads = { 0, 2 } }
      )
    end,
  },
}

-- How far a pool reaches on every side, if it is square and keeps the size.
local function radius_of(pool)
  local radius, count = pool.kernel_shape[1] // 2, #pool.kernel_shape
  return same(pool.kernel_shape, repeated(2 * radius + 1, count)) and same(pool.pads, repeated(radius, 2 * count))
    and product(pool.strides) * product(pool.dilations) == 1 and radius
end

local function pool(x, radius)
  local count = x.rank - 2
  return aotc.MaxPool { x, kernel_shape = repeated(2 * radius + 1, count), pads = repeated(radius, 2 * count) }
end

rule "sibling_max_pools" {
  doc = "In a pyramid of MaxPools, each is a small pool of the one before.",
  phase = "lower",
  match = siblings("x", aotc.MaxPool { "x", as = "pool" }),
  rewrite = function(m)
    local radii, results, y, reached = map(m.pool, radius_of), {}, m.x, 0
    local distinct = filter(radii, function(radius, i) return radius and radius > 0 and find(radii, radius) == i end)
    for _, radius in ipairs(views.sorted(distinct)) do
      y, reached = pool(y, radius - reached), radius
      results[radius] = y
    end
    return #distinct > 1 and map(radii, function(radius) return results[radius] or false end) or nil
  end,
  examples = function()
    local x = input { 1, 7, 6, 2 }
    return pool(x, 3), pool(x, 1), pool(x, 2)
  end,
  misses = function()
    local x = input { 1, 7, 6, 2 }
    return pool(x, 1), aotc.MaxPool { x, kernel_shape = { 5, 5 } }
  end,
}
