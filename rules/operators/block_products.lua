-- Weights that a model stores in blocks of 4 or 8 bits.

-- The first `count` numbers of each row, from bytes that hold `bits` bits of each, the earliest lowest.
local function unpack_rows(bytes, rows, count, bits)
  local parts = map(range(8 // bits), function(i)
    local shifted = BitShift { bytes:reshape { bytes.count, 1 }, i * bits, direction = "RIGHT" }
    return BitwiseAnd { shifted, (1 << bits) - 1 }
  end)
  parts.axis = 1
  return Concat(parts):reshape { rows, bytes.count * (8 // bits) // rows }:slice(1, 0, count)
end

operator "com.microsoft.MatMulNBits" {
  doc = "A product with weights of 2, 4 or 8 bits, which have a scale and a zero point for each block.",
  inputs = "a b scales zero_points? g_idx? bias?",
  attributes = { K = required "int", N = required "int", bits = 4, block_size = required "int", accuracy_level = 0 },
  expand = function(n)
    check(n.bits == 2 or n.bits == 4 or n.bits == 8, "takes weights of 2, 4 or 8 bits, not %s", n.bits)
    check(n.K > 0 and n.N > 0 and n.block_size > 0, "needs K, N and block_size above 0")
    check(not n.g_idx, "cannot take g_idx; export the model without activation reordering")
    local blocks = (n.K + n.block_size - 1) // n.block_size
    local codes = unpack_rows(n.b, n.N, n.K, n.bits):transpose { 1, 0 }
    local scales = n.scales:reshape { n.N, blocks }:transpose { 1, 0 }:cast "float32"
    local zeros = n.zero_points
    if zeros then
      zeros = zeros.is_float and zeros:reshape { n.N, blocks } or unpack_rows(zeros, n.N, blocks, n.bits)
      zeros = zeros:transpose { 1, 0 }:cast "float32"
    end
    local offsets = -scales * (zeros or 1 << (n.bits - 1))
    local a, y = n.a:cast "float32", nil
    if a.rank >= 2 and codes.is_constant and offsets.is_constant and n.K % n.block_size == 0 and n.block_size % 2 == 0 then
      y = aotc.BlockMatMul { a, codes, scales, offsets, bits = max(n.bits, 4) }
    else
      local function spread(factors)
        local rows = factors:reshape { blocks, 1, n.N }:expand { blocks, n.block_size, n.N }
        return rows:reshape { blocks * n.block_size, n.N }:slice(0, 0, n.K)
      end
      y = MatMul { a, codes:cast "float32" * spread(scales) + spread(offsets) }
    end
    y = y:cast(n.a.dtype)
    return n.bias and y + n.bias or y
  end,
}
