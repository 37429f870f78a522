-- DequantizePacked: the blocks of GGUF's quantised formats, taken apart by shifts and masks.
--
-- A decoder gets `b`, a uint8 matrix with a block in each row, and returns float32 with that block's numbers in each.
language(1)

local define = import "define"

local function field(b, first, count) return b:slice(1, first, first + count) end

local function floats(x) return x:cast "float32" end

local function signed(bytes) return floats(BitCast { bytes, to = dtype_number "int8" }) end

-- A little-endian float of 2 or 4 bytes, as a column.
local function real(b, first, width)
  local whole = width == 4 and "uint32" or "uint16"
  local bits = field(b, first, 1):cast(whole)
  for i = 1, (width or 2) - 1 do bits = bits + field(b, first + i, 1):cast(whole) * (1 << 8 * i) end
  return floats(BitCast { bits, to = dtype_number(width == 4 and "float32" or "float16") })
end

-- Applies `f` to each run of `run` bytes and each of the `factors`. A run gives all its results for one factor first.
local function by_runs(bytes, run, factors, f)
  local blocks, count = table.unpack(bytes.dims)
  local results = f(bytes:reshape { blocks, count // run, 1, run }, constant(factors, "uint8", { #factors, 1 }))
  return results:reshape { blocks, count * #factors }
end

-- The numbers of `bits` bits in these bytes. Each run gives the lowest bits of all its bytes first.
local function planes(bytes, bits, run)
  return by_runs(bytes, run, map(range(8 // bits), function(i) return i * bits end), function(runs, shifts)
    return BitwiseAnd { BitShift { runs, shifts, direction = "RIGHT" }, (1 << bits) - 1 }
  end)
end

-- Each byte is a fraction of 256, whose first digits in base 3 are the numbers.
local function trits(bytes, digits)
  return by_runs(bytes, bytes:dim(1), sublist({ 1, 3, 9, 27, 81 }, 1, digits), function(runs, powers)
    return Floor { floats(runs * powers) * (3 / 256) }
  end)
end

local function looked_up(levels, codes) return Gather { constant(levels, "float32"), codes:cast "int32" } end

-- Each column of `scales` and `offsets` serves an equal share of a block's codes.
local function by_groups(codes, scales, offsets)
  local blocks, groups = table.unpack(scales.dims)
  local function column(k) return k:reshape { blocks, groups, 1 } end
  local y = floats(codes):reshape { blocks, groups, codes:dim(1) // groups } * column(scales)
  return offsets and y - column(offsets) or y
end

local function nibbles(b, first) return planes(field(b, first, 16), 4, 16) end

local function five_bits(b, first) return floats(nibbles(b, first + 4) + planes(field(b, first, 4), 1, 1) * 16) end

-- Eight scales and eight offsets of 6 bits. The last four of each keep their top bits in the bytes of the first four.
local function with_six_bit_scales(b, codes)
  local lows = planes(field(b, 12, 4), 4, 4)
  local function factors(half)
    local head = field(b, 4 + 4 * half, 4)
    local tail = field(lows, 4 * half, 4) + BitShift { head, 6, direction = "RIGHT" } * 16
    return real(b, 2 * half) * floats(Concat { BitwiseAnd { head, 63 }, tail, axis = 1 })
  end
  return by_groups(codes, factors(0), factors(1))
end

local UNEVEN_LEVELS = { -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113 }
local TWICE_FLOAT4 = { 0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12 }

local function half_of_e8m0(code) return 2.0 ^ (code - 128) end

local function half_of_e4m3(code)
  local exponent, mantissa = code >> 3 & 15, code & 7
  return code == 127 and 0 or exponent == 0 and mantissa / 1024 or (8 + mantissa) * 2.0 ^ (exponent - 11)
end

-- The elements of a block, its bytes, and its decoder.
local formats = {
  q1_0 = { 128, 18, function(b) return real(b, 0) * (floats(planes(field(b, 2, 16), 1, 1)) * 2 - 1) end },
  q2_0 = { 64, 18, function(b) return real(b, 0) * (floats(planes(field(b, 2, 16), 2, 1)) - 1) end },
  q4_0 = { 32, 18, function(b) return real(b, 0) * (floats(nibbles(b, 2)) - 8) end },
  q4_1 = { 32, 20, function(b) return real(b, 0) * floats(nibbles(b, 4)) + real(b, 2) end },
  q5_0 = { 32, 22, function(b) return real(b, 0) * (five_bits(b, 2) - 16) end },
  q5_1 = { 32, 24, function(b) return real(b, 0) * five_bits(b, 4) + real(b, 2) end },
  q8_0 = { 32, 34, function(b) return real(b, 0) * signed(field(b, 2, 32)) end },
  q8_1 = { 32, 36, function(b) return real(b, 0) * signed(field(b, 4, 32)) end },
  q2_k = { 256, 84, function(b)
    local factors = floats(nibbles(b, 0))
    local scales, offsets = real(b, 80) * field(factors, 0, 16), real(b, 82) * field(factors, 16, 16)
    return by_groups(planes(field(b, 16, 64), 2, 32), scales, offsets)
  end },
  q3_k = { 256, 110, function(b)
    local codes = planes(field(b, 32, 64), 2, 32) + planes(field(b, 0, 32), 1, 32) * 4
    local scales = planes(field(b, 96, 8), 4, 8) + planes(field(b, 104, 4), 2, 4) * 16
    return by_groups(floats(codes) - 4, real(b, 108) * (floats(scales) - 32))
  end },
  q4_k = { 256, 144, function(b) return with_six_bit_scales(b, planes(field(b, 16, 128), 4, 32)) end },
  q5_k = { 256, 176, function(b)
    return with_six_bit_scales(b, planes(field(b, 48, 128), 4, 32) + planes(field(b, 16, 32), 1, 32) * 16)
  end },
  q6_k = { 256, 210, function(b)
    local codes = planes(field(b, 0, 128), 4, 64) + planes(field(b, 128, 64), 2, 32) * 16
    return by_groups(floats(codes) - 32, real(b, 208) * signed(field(b, 192, 16)))
  end },
  q8_k = { 256, 292, function(b) return real(b, 0, 4) * signed(field(b, 4, 256)) end },
  iq4_nl = { 32, 18, function(b) return real(b, 0) * looked_up(UNEVEN_LEVELS, nibbles(b, 2)) end },
  iq4_xs = { 256, 136, function(b)
    local scales = planes(field(b, 4, 4), 4, 1) + planes(field(b, 2, 2), 2, 1) * 16
    return by_groups(looked_up(UNEVEN_LEVELS, planes(field(b, 8, 128), 4, 16)), real(b, 0) * (floats(scales) - 32))
  end },
  tq1_0 = { 256, 54, function(b)
    local codes = Concat { trits(field(b, 0, 32), 5), trits(field(b, 32, 16), 5), trits(field(b, 48, 4), 4), axis = 1 }
    return real(b, 52) * (codes - 1)
  end },
  tq2_0 = { 256, 66, function(b) return real(b, 64) * (floats(planes(field(b, 0, 64), 2, 32)) - 1) end },
  mxfp4 = { 32, 17, function(b)
    return looked_up(map(range(256), half_of_e8m0), field(b, 0, 1)) * looked_up(TWICE_FLOAT4, nibbles(b, 1))
  end },
  nvfp4 = { 64, 36, function(b)
    local scales = looked_up(map(range(256), half_of_e4m3), field(b, 0, 4))
    return by_groups(looked_up(TWICE_FLOAT4, planes(field(b, 4, 32), 4, 8)), scales)
  end },
}

local names = {}
for name in pairs(formats) do table.insert(names, "gguf:" .. name) end

operator "DequantizePacked" {
  doc = "Shifts, masks and products, for GGUF's formats but those with codebooks: IQ1, IQ2 and IQ3.",
  inputs = "x",
  attributes = { format = required "string", output_dtype = 1, shape = required "ints" },
  expand = function(n)
    define.check_choice("format", n.format, names)
    local elements, bytes, decode = table.unpack(formats[n.format:match ":(.*)"])
    check(n.x.dtype == "uint8" and n.x.rank == 1, "takes a vector of uint8, not %s", n.x)
    check(#n.shape > 0 and min(table.unpack(n.shape)) >= 0, "cannot make the shape %s", n.shape)
    local blocks = product(sublist(n.shape, 1, -2)) * define.quotient(n.shape[#n.shape], elements, "the last dimension")
    require_equal(n.x.count, blocks * bytes, "has %s bytes, but its shape needs %s", n.x.count, blocks * bytes)
    return decode(n.x:reshape { blocks, bytes }):reshape(n.shape):cast(define.dtype(n.output_dtype))
  end,
}
