-- Linear branches that start from one value and are added up become one layer: RepVGG's blocks, and LoRA's adapters.
local layers = import "layers"
local views = import "views"

local LARGEST_ADAPTER_PRODUCT = 1 << 30

-- a + b, perhaps with a third term that was added to one of them first.
local function sum(a, b) return either(Add { a, b }, Add { Add { a, "rest" }, b }, Add { Add { b, "rest" }, a }) end

local function with_rest(y, m) return m.rest and y + m.rest or y end

local function plus(a, b) return a and b and a + b or a or b end

local wide = Conv { "x", where(const "w", { is_float = true }), optional(const "b"), as = "conv" }

-- The weights of a smaller window with these pads, laid into the taps of m.conv that read the same elements.
local function embedded(w, pads, dilations, m)
  local before, after = { 0, 0 }, { 0, 0 }
  for axis = 1, w.rank - 2 do
    local shift, dilation, taps = m.conv.pads[axis] - pads[axis], m.conv.dilations[axis], w:dim(axis + 1)
    if not is_fixed(shift) or shift % dilation ~= 0 or taps > 1 and dilations[axis] ~= dilation then
      decline "the windows' taps do not coincide"
    end
    before[axis + 2] = shift // dilation
    after[axis + 2] = m.w:dim(axis + 1) - taps - shift // dilation
    if shift < 0 or after[axis + 2] < 0 then decline "neither window holds the other" end
  end
  return Pad { w, join(before, after) }
end

local function conv(x, height, width, fields)
  local call = { x, random { 4, 4 // (fields and fields.group or 1), height, width }, random { 4 } }
  call.pads = { height // 2, width // 2, height // 2, width // 2 }
  for name, content in pairs(fields or {}) do call[name] = content end
  return Conv(call)
end

local function on_image(f)
  return function() return f(input { 1, 4, 7, 6 }) end
end

rule "parallel_convolutions" {
  doc = "The sum of two convolutions of one input is one, if a window holds the other.",
  inexact = true,
  match = sum(wide, Conv { "x", const "small_w", optional(const "small_b"), as = "small" }),
  when = function(m)
    return m.conv ~= m.small and m.conv.group == m.small.group and same(m.conv.strides, m.small.strides)
      and same(m.conv.output.dims, m.small.output.dims)
  end,
  rewrite = function(m)
    local w = m.w + embedded(m.small_w, m.small.pads, m.small.dilations, m)
    return with_rest(m.conv { m.x, w, plus(m.b, m.small_b) }, m)
  end,
  examples = {
    on_image(function(x) return conv(x, 1, 1, { strides = { 2, 2 } }) + conv(x, 3, 3, { strides = { 2, 2 } }) end),
    on_image(function(x) return Relu { x } + conv(x, 1, 3, { group = 2 }) + conv(x, 5, 3, { group = 2 }) end),
    on_image(function(x) return conv(x, 3, 3, { dilations = { 2, 1 }, pads = { 4, 0, 0, 2 } }) + conv(x, 1, 1) end),
  },
  misses = {
    on_image(function(x) return conv(x, 1, 3) + conv(x, 3, 1) end),
    on_image(function(x) return conv(x, 3, 3) + conv(x, 1, 1, { group = 2 }) end),
    on_image(function(x) return conv(x, 3, 1, { dilations = { 2, 1 }, pads = { 1, 0, 3, 0 } }) + conv(x, 1, 1) end),
  },
}

local function per_channel(k, x)
  local is_one_each = same(views.aligned(k, x.rank), join({ 1, x:dim(1) }, repeated(1, x.rank - 2)))
  return k.rank <= x.rank and is_one_each and layers.vector(k) or decline "the constant is not one for each channel"
end

-- The scale and the shift of the branch that has no convolution.
local function affine(m)
  if m.k then return per_channel(m.k, m.x), m.offset and per_channel(m.offset, m.x) end
  local k = m.scale:cast(m.w.dtype) / Sqrt { m.var:cast(m.w.dtype) + m.eps }
  return k, m.shift:cast(m.w.dtype) - m.mean:cast(m.w.dtype) * k
end

local normalised = either(
  BatchNormalization { "x", const "scale", const "shift", const "mean", const "var", epsilon = any "eps" },
  maybe(Add { Mul { "x", const "k" }, const "offset" })
)

local function statistics(x)
  return BatchNormalization { x, random { 4 }, random { 4 }, random { 4 }, random({ 4 }, 0.5, 2) }
end

-- A plain residual stays: it costs nothing in an epilogue, and its ones would swamp weights that are stored narrow.
rule "normalised_input_into_conv" {
  doc = "A convolution plus its own input, normalised or scaled, has that in one of its taps.",
  inexact = true,
  match = sum(wide, normalised),
  when = function(m) return product(m.conv.strides) == 1 and same(m.conv.output.dims, m.x.dims) end,
  rewrite = function(m)
    local channels, depth, ones = m.w:dim(0), m.w:dim(1), repeated(1, m.w.rank - 2)
    local k, shift = affine(m)
    if not layers.is_modest(k) then decline "the scale is too large or too small" end
    local own = constant(function(channel) return channel % depth end, { channels }):reshape { channels, 1 }
    local diagonal = Equal { own, constant(range(depth)) }:cast(k.dtype) * k:reshape { channels, 1 }
    local w = embedded(diagonal:reshape(join({ channels, depth }, ones)), repeated(0, #ones), ones, m)
    return with_rest(m.conv { m.x, m.w + w, plus(m.b, shift) }, m)
  end,
  examples = {
    on_image(function(x) return statistics(x) + conv(x, 3, 3, { group = 2 }) end),
    on_image(function(x) return conv(x, 3, 1, { pads = { 2, 0, 0, 0 } }) + Relu { x } + x * random { 4, 1, 1 } end),
  },
  misses = {
    on_image(function(x) return x + conv(x, 3, 3) end),
    on_image(function(x) return x * random { 6 } + conv(x, 3, 3) end),
  },
}

local function has_same_window(a, b)
  if a.op ~= b.op or not same(sublist(a.inputs[2].dims, 1, -2), sublist(b.inputs[2].dims, 1, -2)) then return false end
  return a:is(MatMul) or a.group == 1 and b.group == 1
    and same({ a.strides, a.dilations, a.pads }, { b.strides, b.dilations, b.pads })
end

local function dense(x, columns) return MatMul { x, random { x:dim(-1), columns } } end

local function window(x, columns, before)
  return aotc.Conv { x, random { 3, 4, columns }, pads = { before, 2 - before } }
end

local function adapted(before)
  return function()
    local x = input { 1, 7, 4 }
    return window(x, 5, 1) + aotc.Conv { window(x, 2, before), random { 1, 2, 5 } }
  end
end

rule "low_rank_adapter" {
  doc = "An adapter of two thin layers beside a layer, as in LoRA, goes into that layer's weights.",
  phase = "arrange",
  inexact = true,
  match = sum(
    maybe(Add { layers.product("x", "base", "w"), const "b" }),
    layers.product(layers.product("x", "down", "a"), "up", "u")
  ),
  when = function(m)
    return has_same_window(m.base, m.down) and layers.is_pointwise(m.up) and m.base ~= m.down
      and same(m.base.output.dims, m.up.output.dims) and m.a.count * m.u:dim(-1) <= LARGEST_ADAPTER_PRODUCT
  end,
  rewrite = function(m)
    local y = m.base { m.x, m.w + MatMul { m.a, m.u:reshape(sublist(m.u.dims, -2)) } }
    return with_rest(plus(y, m.b), m)
  end,
  examples = {
    function()
      local x = input { 2, "n", 6 }
      return dense(dense(x, 2), 6) + (x + (dense(x, 6) + random { 6 }))
    end,
    adapted(1),
  },
  misses = {
    function()
      local x = input { 3, 6 }
      return dense(x, 5) + dense(Relu { dense(x, 2) }, 5), dense(x, 5) + dense(dense(x, 2), 1)
    end,
    adapted(2),
  },
}
