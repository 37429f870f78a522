rule "matmul_of_vector" {
  doc = "A vector in a product is a matrix of one row, or of one column.",
  phase = "lower",
  required = true,
  match = MatMul { "a", "b", as = "product" },
  when = function(m) return m.a.rank == 1 or m.b.rank == 1 end,
  rewrite = function(m)
    local a = m.a.rank == 1 and m.a:reshape { 1, m.a.count } or m.a
    local b = m.b.rank == 1 and m.b:reshape { m.b.count, 1 } or m.b
    return MatMul { a, b }:reshape(m.product.output.dims)
  end,
  examples = {
    function() return MatMul { input { 3 }, input { 2, 3, 4 } } end,
    function() return MatMul { input { 2, 3 }, input { 3 } } end,
  },
  misses = function() return MatMul { input { 1, 3 }, input { 3, 1 } } end,
}
