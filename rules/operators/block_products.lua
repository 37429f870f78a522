-- Weights that a model stores in blocks of 4 or 8 bits.
local define = import "define"

-- The first `count` numbers of each row, from bytes that hold `bits` bits of each, the earliest lowest. They come as
-- columns.
local function unpack_rows(bytes, rows, count, bits)
  bytes = bytes:reshape { rows, define.quotient(bytes.count, rows, "the bytes") }
  if bytes.is_constant then return aotc.Codes { bytes, bits = bits, count = count } end
  local parts = map(range(8 // bits), function(i)
    local shifted = BitShift { bytes:reshape { bytes.count, 1 }, i * bits, direction = "RIGHT" }
    return BitwiseAnd { shifted, (1 << bits) - 1 }
  end)
  parts.axis = 1
  return Concat(parts):reshape { rows, bytes.count * (8 // bits) // rows }:slice(1, 0, count):transpose { 1, 0 }
end

-- The matrix that codes stand for, whose last block may be short.
local function as_floats(codes, scales, offsets, block)
  local blocks, columns = table.unpack(scales.dims)
  local function spread(factors)
    local rows = factors:reshape { blocks, 1, columns }:expand { blocks, block, columns }
    return rows:reshape { blocks * block, columns }:slice(0, 0, codes:dim(0))
  end
  return codes:cast "float32" * spread(scales) + spread(offsets)
end

operator "com.microsoft.MatMulNBits" {
  doc = "A product with weights of 2, 4 or 8 bits, which have a scale and a zero point for each block.",
  inputs = "a b scales zero_points? g_idx? bias?",
  attributes = {
    K = required "int",
    N = required "int",
    accuracy_level = 0,
    bits = 4,
    block_size = required "int",
    weight_prepacked = 0,
  },
  expand = function(n)
    check(n.bits == 2 or n.bits == 4 or n.bits == 8, "takes weights of 2, 4 or 8 bits, not %s", n.bits)
    check(n.K > 0 and n.N > 0 and n.block_size > 0, "needs K, N and block_size above 0")
    check(not n.g_idx, "cannot take g_idx; export the model without activation reordering")
    check(n.weight_prepacked == 0, "cannot read weights packed for a GPU; export the model for the CPU")
    local blocks = (n.K + n.block_size - 1) // n.block_size
    local codes = unpack_rows(n.b, n.N, n.K, n.bits)
    local scales = n.scales:reshape { n.N, blocks }:transpose { 1, 0 }:cast "float32"
    local zeros = n.zero_points
    if zeros then
      zeros = zeros.is_float and zeros:reshape { n.N, blocks }:transpose { 1, 0 }
        or unpack_rows(zeros, n.N, blocks, n.bits)
      zeros = zeros:cast "float32"
    end
    local offsets = -scales * (zeros or 1 << (n.bits - 1))
    local a, has_whole_blocks = n.a:cast "float32", n.K % n.block_size == 0 and n.block_size % 2 == 0
    local y
    if a.rank >= 2 and codes.is_constant and offsets.is_constant and has_whole_blocks then
      local in_integers = n.accuracy_level == 4 and 1 or 0
      y = aotc.BlockMatMul { a, codes, scales, offsets, bits = max(n.bits, 4), in_integers = in_integers }
    else
      y = MatMul { a, as_floats(codes, scales, offsets, n.block_size) }
    end
    y = y:cast(n.a.dtype)
    return n.bias and y + n.bias or y
  end,
}

-- A table's codes, its scales and its offsets, each with the quantised axis first and the other axes joined.
local function table_parts(n, axis)
  local blocks = n.scales:dim(axis)
  local rows = n.scales.count // blocks
  local function by_rows(x) return define.move_axis(x, axis, x.rank - 1):reshape { rows, x:dim(axis) } end
  local function numbers(x, count)
    if n.is_unpacked == 0 then return unpack_rows(by_rows(x), rows, count, n.bits) end
    x = by_rows(x):transpose { 1, 0 }
    return x.dtype == "int8" and (x + (1 << n.bits - 1)):cast "uint8" or x
  end
  local codes = numbers(n.data, n.data:dim(axis) * (n.is_unpacked == 0 and 8 // n.bits or 1))
  local scales = by_rows(n.scales):transpose { 1, 0 }:cast "float32"
  local middle = (n.is_unpacked == 0 or n.data.dtype == "int8") and 1 << n.bits - 1 or 0
  return codes, scales, -scales * (n.zero_points and numbers(n.zero_points, blocks):cast "float32" or middle)
end

operator "com.microsoft.GatherBlockQuantized" {
  doc = "Gather from a table of 2, 4 or 8 bits, which stays so if it is a matrix with whole blocks along its rows.",
  inputs = "data indices scales zero_points?",
  -- The frontend sets is_unpacked where the file's type has under 8 bits, so that `data` has a code in each byte.
  attributes = { bits = 4, block_size = 128, gather_axis = 0, is_unpacked = 0, quantize_axis = 1 },
  expand = function(n)
    check(n.bits == 2 or n.bits == 4 or n.bits == 8, "takes tables of 2, 4 or 8 bits, not %s", n.bits)
    check(n.data.dtype == "uint8" or n.is_unpacked ~= 0, "cannot take a table of %s", n.data.dtype)
    check(n.block_size > 0 and n.data.count > 0 and n.scales.count > 0, "needs a table, and block_size above 0")
    define.check_rank(n.scales, "scales", n.data.rank)
    local axis = n.data:axis(n.quantize_axis)
    local codes, scales, offsets = table_parts(n, axis)
    local depth, blocks = codes:dim(0), scales:dim(0)
    check((depth + n.block_size - 1) // n.block_size == blocks, "%s scales do not fit a row of %s", blocks, depth)
    local is_by_rows = n.data.rank == 2 and axis == 1 and n.data:axis(n.gather_axis) == 0
    local has_whole_blocks = (depth % n.block_size == 0 or blocks == 1) and depth // blocks % 2 == 0
    if is_by_rows and has_whole_blocks and codes.is_constant and offsets.is_constant then
      return aotc.Columns({ n.indices, codes, scales, offsets, bits = max(n.bits, 4) }):cast(n.scales.dtype)
    end
    local others = filter(n.data.dims, function(_, i) return i ~= axis + 1 end)
    local whole = as_floats(codes, scales, offsets, n.block_size):reshape(join({ depth }, others))
    return Gather({ define.move_axis(whole, 0, axis), n.indices, axis = n.gather_axis }):cast(n.scales.dtype)
  end,
}

-- [blocks, block, columns], from that or from the same with the columns first.
local function blocks_first(value, is_transposed)
  return is_transposed and value.rank == 3 and value:transpose { 1, 2, 0 } or value
end

local function blocked_weights(dims, axis, low, high)
  local scale_dims = { dims[1], dims[2] }
  scale_dims[axis + 1] = dims[axis + 1] // 16
  return DequantizeLinear { random(dims, "int8", low, high), random(scale_dims), axis = axis, block_size = 16 }
end

rule "product_with_blocks" {
  doc = "Weights that are dequantised by blocks stay in 4 or 8 bits, and the product widens them.",
  inexact = true,
  match = MatMul {
    where("x", { dtype = "float32" }),
    maybe(Transpose {
      Reshape { aotc.Dequantize { where(const "codes", { rank = 3 }), const "scales", const "zeros" }, known "shape" },
      perm = { 1, 0 }, as = "transpose",
    }),
  },
  rewrite = function(m)
    local codes, scales = blocks_first(m.codes, m.transpose), blocks_first(m.scales, m.transpose)
    local blocks, block, columns = table.unpack(codes.dims)
    local matrix = m.transpose and { columns, blocks * block } or { blocks * block, columns }
    if m.x.rank < 2 or block % 2 ~= 0 or codes.count == 0 or not same(m.shape.values, matrix) then return nil end
    if not same(scales.dims, { blocks, 1, columns }) then return nil end
    if m.zeros.count ~= 1 and not same(m.zeros.dims, m.scales.dims) then return nil end
    codes = codes:cast "int16"
    local least, most = ReduceMin { codes }.number, ReduceMax { codes }.number
    local offsets = (least - blocks_first(m.zeros, m.transpose):cast "float32") * scales
    return aotc.BlockMatMul {
      m.x, (codes - least):cast "uint8":reshape { blocks * block, columns },
      scales:reshape { blocks, columns }, offsets:reshape { blocks, columns }, bits = most - least < 16 and 4 or 8,
    }
  end,
  examples = {
    function() return MatMul { input { 3, 32 }, blocked_weights({ 32, 5 }, 0, -8, 7) } end,
    function() return MatMul { input { 3, 32 }, blocked_weights({ 5, 32 }, 1, -100, 100):transpose { 1, 0 } } end,
  },
  misses = function() return MatMul { input { 3, 5 }, blocked_weights({ 5, 32 }, 1, -8, 7) } end,
}
