-- TensorFlow Lite's operators on integers wider than a byte, with no float. Each function is the `integers` of an
-- operator: see lib/tflite.lua. Scales are worked out in float32 wherever LiteRT does so.
language(1)

local fixed = {}

local ranges = { int8 = 7, int16 = 15, int32 = 31 }

local function single(number) return constant(number, "float32").number end

local function round(number) return math.floor(number + 0.5) end

-- The multiplier and the shift, as aotc.Rescale takes them.
local function scale_parts(scale)
  if scale < 2.0 ^ -32 then return 0, 0 end
  check(scale < 2.0 ^ 29, "its scales are too far apart")
  local shift = -31
  while round(scale * 2.0 ^ (31 - shift)) >= 1 << 31 do shift = shift + 1 end
  return round(scale * 2.0 ^ (31 - shift)), shift
end

local function ratio(a, b, result) return single(single(a * b) / result) end

-- Whether a tensor has this type, one positive scale and one zero point.
local function is_plain(value, q, dtype) return value and q and q.scale and value.dtype == dtype end

local function are_weights(value, q, dtype)
  return is_plain(value, q, dtype) and value.is_constant and value.rank == 2 and q.zero == 0 and value:dim(1) < 1 << 15
end

local function rescaled(x, scale, x_zero, result, dtype, low)
  local multiplier, shift = scale_parts(scale)
  return aotc.Rescale {
    x, multiplier = multiplier, shift = shift, x_zero = x_zero, zero = result.zero,
    low = low or -1 << ranges[dtype], high = (1 << ranges[dtype]) - 1, to = dtype_number(dtype),
  }
end

-- A bias in steps of the sums. Nearly always it is stored so.
local function in_steps(bias, q, step)
  if math.abs(q.scale / step - 1) < 1e-5 then return bias end
  return Clip({ Round { bias:cast "float64" * (q.scale / step) }, -2.0 ^ 31, 2.0 ^ 31 - 1 }):cast "int32"
end

local function is_bias(value, q) return is_plain(value, q, "int32") and value.is_constant and value.rank == 1 end

local function sums(x, q, weights, bias)
  local matrix = weights:transpose({ 1, 0 }):cast "int16"
  return aotc.IntegerConv { x, matrix, constant(q.zero, "int8"), bias, to = dtype_number "int32" }
end

-- Between bytes, a table does better.
function fixed.quantize(n, q, result)
  local dtype = n.result_types[1]
  if not (ranges[n.x.dtype] and ranges[dtype]) or n.x.dtype == "int8" and dtype == "int8" then return end
  if not (is_plain(n.x, q.x, n.x.dtype) and result and result.scale) then return end
  return rescaled(n.x, q.x.scale / result.scale, q.x.zero, result, dtype)
end

-- From bytes to 16 bits. The exponentials have 20 bits of fraction.
function fixed.softmax(n, q, result)
  if not (is_plain(n.x, q.x, "int8") and n.result_types[1] == "int16" and result and result.scale) then return end
  if n.beta < 0 or result.scale < 2.0 ^ -17 or n.x.rank == 0 then return end
  local x = n.x:cast "int32"
  local entries = Round { Exp { constant(range(256), "float64") * (-n.beta * q.x.scale) } * 2.0 ^ 20 }
  local exponentials = Gather { entries:cast "int32", ReduceMax { x, { -1 } } - x }:cast "int64"
  local sum = ReduceSum { exponentials, { -1 } }
  local levels = (exponentials * round(256 / result.scale) + sum * 128) / (sum * 256) + result.zero
  return Min({ levels, constant(32767, "int64") }):cast "int16"
end

local function has_plain_gate(n, q, gate)
  return are_weights(n["w_" .. gate], q["w_" .. gate], "int8") and are_weights(n["r_" .. gate], q["r_" .. gate], "int8")
    and is_bias(n["bias_" .. gate], q["bias_" .. gate])
end

-- The LSTM that Keras converts to: bytes, with a cell of 16 bits, and no peepholes, projection or normalisation.
function fixed.lstm(n, q, result)
  local TANH, gates = 4, n.w_i and { "f", "c", "o", "i" } or { "f", "c", "o" }
  if n.peephole_f or n.projection or n.norm_f or n.is_diagonal ~= 0 or n.activation ~= TANH then return end
  if n.x.rank ~= 2 or n.result_types[1] ~= "int8" then return end
  if not (is_plain(n.x, q.x, "int8") and is_plain(n.h, q.h, "int8") and is_plain(n.c, q.c, "int16")) then return end
  if not (result and result.scale == q.h.scale and result.zero == q.h.zero) then return end
  local bits = round(-math.log(q.c.scale, 2))
  if bits < 9 or bits > 15 or math.abs(q.c.scale * 2.0 ^ bits - 1) > 1e-3 or q.c.zero ~= 0 then return end
  if not all(gates, function(gate) return has_plain_gate(n, q, gate) end) then return end

  local scales, inputs, recurrent, biases = { scale_parts(single(2.0 ^ -30 / q.h.scale)) }, {}, {}, {}
  for i, gate in ipairs(gates) do
    local w, r, bias = "w_" .. gate, "r_" .. gate, "bias_" .. gate
    inputs[i], recurrent[i], biases[i] = n[w], n[r], in_steps(n[bias], q[bias], q[w].scale * q.x.scale)
    scales = join(scales, { scale_parts(ratio(q[w].scale, q.x.scale, 2.0 ^ -12)) },
      { scale_parts(ratio(q[r].scale, q.h.scale, 2.0 ^ -12)) })
  end
  inputs.axis, recurrent.axis, biases.axis = 0, 0, 0
  local clip = n.cell_clip > 0 and math.floor(math.min(single(n.cell_clip / q.c.scale), 32767)) or 0
  local h, c = aotc.IntegerLstmCell {
    sums(n.x, q.x, Concat(inputs), Concat(biases)), sums(n.h, q.h, Concat(recurrent)), n.c,
    scales = scales, cell_bits = bits, clip = clip, zero = q.h.zero, outputs = 2,
  }
  return { h, h, c }
end

-- `advanced(newest)` is the next memory, and `by_unit(terms)` sums the products with the filters.
function fixed.svdf(n, q, result, advanced, by_unit)
  local RELU, kept = 1, n.memory.dtype
  if not (is_plain(n.x, q.x, "int8") and n.x.rank == 2 and are_weights(n.w, q.w, "int8")) then return end
  if not (ranges[kept] and is_plain(n.memory, q.memory, kept) and are_weights(n.time, q.time, kept)) then return end
  if n.bias and not is_bias(n.bias, q.bias) or n.activation > RELU then return end
  if not (result and result.scale and n.result_types[1] == "int8") then return end
  local memory = advanced(rescaled(sums(n.x, q.x, n.w), ratio(q.x.scale, q.w.scale, q.memory.scale), 0, q.memory, kept))
  local total = by_unit((memory:cast "int32" - q.memory.zero) * n.time:cast "int32")
  if n.bias then total = total + in_steps(n.bias, q.bias, q.memory.scale * q.time.scale) end
  local scale, low = ratio(q.memory.scale, q.time.scale, result.scale), n.activation == RELU and result.zero or nil
  return { rescaled(total, scale, 0, result, "int8", low), memory:reshape(n.memory.dims) }
end

return fixed
