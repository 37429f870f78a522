-- A transposed convolution of bytes is one integer convolution, whose channels are the phases of the output.
--
-- Along one axis, output q * stride + phase, before any is cropped, meets input q - back through the tap that is
-- (back * stride + phase) / dilation. Where that is no tap, the weight is zero.
local integer = import "integer"
local origin = import "origin"
local spatial = import "spatial"
local views = import "views"

local MOST_WASTE, LEAST_COLUMNS = 2, 8

local function reach_of(conv, i) return (conv.inputs[2]:dim(i + 1) - 1) * conv.dilations[i] // conv.strides[i] end

-- From [C, M / group, kernel...] to [kernel..., C / group, group * phases * M / group].
local function phase_weights(conv, w)
  local count, taps, phases = w.rank - 2, {}, {}
  for i = count, 1, -1 do
    local size, stride, dilation, reach = w:dim(i + 1), conv.strides[i], conv.dilations[i], reach_of(conv, i)
    local function tap(place, phase)
      local distance = (reach - place) * stride + phase
      return distance % dilation == 0 and math.min(distance // dilation, size) or size
    end
    w = spatial.fill(w, i + 1, 0, 1, constant(0, w.dtype))
    w = Gather { w, constant(tap, "int64", { reach + 1, stride }), axis = i + 1 }
    taps[i], phases[i] = { 2 * i + 1 }, 2 * i + 2
  end
  local dims = join({ conv.group, w:dim(0) // conv.group }, sublist(w.dims, 2))
  return views.assemble(w, dims, join(taps, { { 1 }, join({ 0 }, phases, { 2 }) }))
end

local function is_quantised_next(value)
  local reader = origin.only_reader(value)
  if reader and (reader:is(Relu) or reader:is(Clip)) then reader = origin.only_reader(reader.output) end
  return reader and reader:is(aotc.Quantize)
end

local function pays(conv)
  local w, phases = conv.inputs[2], product(conv.strides)
  local taps = product(map(conv.strides, function(_, i) return reach_of(conv, i) + 1 end))
  return taps * phases <= MOST_WASTE * product(sublist(w.dims, 3))
    and (conv.group == 1 or phases * w:dim(1) >= LEAST_COLUMNS)
end

local layer = ConvTranspose {
  where("x", integer.is_uniform_source), where("w", integer.source), optional "b", as = "conv",
}

local function example(x_dims, w_dims, attributes)
  attributes[1] = integer.example(input, x_dims, "uint8", 0.02, 9)
  attributes[2] = integer.example(random, w_dims, "int8", 0.01, 0)
  return ConvTranspose(attributes)
end

rule "integer_conv_transpose" {
  doc = "A transposed convolution of 8-bit tensors sums in integers, and is quantised before its phases interleave.",
  match = either(integer.requantised(layer), layer),
  when = function(m)
    local waits = not m.scale and product(m.conv.strides) > 1 and is_quantised_next(m.conv.output)
    return not waits and pays(m.conv) and all(m.conv.pads, function(pad) return is_fixed(pad) and pad >= 0 end)
  end,
  rewrite = function(m)
    local x, w, scale = integer.source(m.x), integer.weights_of(m.w, 1)
    local strides, group, count, out, pads = m.conv.strides, m.conv.group, m.x.rank - 2, m.conv.output, {}
    for i, stride in ipairs(strides) do
      pads[i] = reach_of(m.conv, i) - m.conv.pads[i] // stride
      pads[count + i] = (out:dim(i + 1) + m.conv.pads[i] + stride - 1) // stride - m.x:dim(i + 1)
    end
    local bytes, left = spatial.crop_all(spatial.channels_last(x.x), 1, pads)
    if bytes.count == 0 then decline "the result reads no input" end
    local function for_each_phase(k) return k.count == 1 and k:reshape {} or spatial.for_each_phase(k, m.conv) end
    local y = aotc.IntegerConv {
      bytes, phase_weights(m.conv, w), x.zero, group = group, pads = left, to = dtype_number "float32",
    } * (x.scale * for_each_phase(scale))
    y = m.b and y + for_each_phase(m.b) or y
    y = m.scale and integer.requantise(m, y) or y
    y = spatial.phases_to_space(y, m.conv)
    for i, stride in ipairs(strides) do
      y = y:slice(i, m.conv.pads[i] % stride, m.conv.pads[i] % stride + out:dim(i + 1))
    end
    return spatial.channels_first(y)
  end,
  examples = {
    function()
      local node = { [3] = random { 2 }, strides = { 2, 2 }, pads = { 1, 1, 0, 1 } }
      return integer.quantised(Relu { example({ 2, 3, 4, "n" }, { 3, 2, 3, 4 }, node) }, "int8", 0.0713, -9)
    end,
    function() return example({ 1, 4, 5 }, { 4, 3, 3 }, { strides = { 3 }, output_padding = { 2 }, group = 2 }) end,
  },
  misses = function() return example({ 1, 4, 5 }, { 4, 3, 3 }, { dilations = { 3 } }) end,
}
