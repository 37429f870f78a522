-- Binary networks: signs, multiplied by weights that differ only in sign, are counted as bits.
local spatial = import "spatial"

local LEAST_CHANNELS = 16 -- With fewer, most of each word would be empty.

local signs = Sign { where("x", { dtype = "float32" }), shared = true }

-- `w` is channels-last. `node` holds the attributes.
local function counted(x, w, node)
  if w:dim(-2) < LEAST_CHANNELS or w.count == 0 then decline "there are too few channels" end
  local sizes, axes = Abs { w }, range(w.rank - 1)
  local scale = ReduceMax { sizes, axes, keepdims = 0 }
  local is_binary = Equal { scale, ReduceMin { sizes, axes, keepdims = 0 } }:all(1)
  if not is_binary then decline "a channel's weights differ in size" end
  node[1], node[2] = x, Less { w, 0 }
  return aotc.BinaryConv(node) * scale
end

rule "binary_conv" {
  doc = "A convolution of signs with weights of plus or minus one number is XOR and a count of bits.",
  match = Conv { signs, const "w", optional "b", group = 1, as = "conv" },
  rewrite = function(m)
    local y = counted(spatial.channels_last(m.x), m.w:transpose(join(range(2, m.w.rank), { 1, 0 })), { like = m.conv })
    return spatial.channels_first(m.b and y + m.b or y)
  end,
  examples = function()
    local w = Sign { random { 3, 16, 2 } } * random { 3, 1, 1 }
    return Conv { Sign { input { 1, 16, 5 } }, w, random { 3 }, pads = { 1, 0 } }
  end,
  misses = function() return Conv { Sign { input { 1, 16, 5 } }, random { 3, 16, 2 } } end,
}

rule "binary_product" {
  doc = "The same for a fully connected layer.",
  match = MatMul { signs, where(const "w", { rank = 2 }) },
  when = function(m) return m.x.rank > 1 end,
  rewrite = function(m) return counted(m.x, m.w:reshape(join(repeated(1, m.x.rank - 2), m.w.dims)), {}) end,
  examples = function() return MatMul { Sign { input { 2, 20 } }, Sign { random { 20, 3 } } } end,
  misses = function() return MatMul { Sign { input { 2, 4 } }, Sign { random { 4, 3 } } } end,
}
