rule "variadic_as_binary" {
  doc = "Kernels take the maximum or minimum of two operands at a time.",
  phase = "simplify lower",
  required = true,
  match = any_of(Max, Min) { "first", each "rest", as = "node" },
  when = function(m) return #m.rest ~= 1 end,
  rewrite = function(m)
    local y = m.first
    for _, operand in ipairs(m.rest) do y = m.node { y, operand } end
    return y
  end,
  examples = function() return Max { input { 2, 3 }, input { 3 }, random { 2, 1 }, input {} } end,
  misses = function() return Min { input { 3 }, input { 3 } } end,
}
