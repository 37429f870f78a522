-- One rule for each feature of the pattern language. Its examples and misses are the test.
language(1)

local function x(dims) return input(dims or { 2, 3 }) end

rule "both_orders_of_commutative_operands" {
  match = Mul { Neg { "a" }, Abs { "b" } },
  rewrite = function(m) return -(m.a * Abs { m.b }) end,
  examples = { function() return -x() * Abs { x() } end, function() return Abs { x() } * -x() end },
}

rule "one_order_of_other_operands" {
  match = Sub { "a", Neg { "b" } },
  rewrite = function(m) return m.a + m.b end,
  examples = function() return x() - -x() end,
  misses = function() return -x() - x() end,
}

rule "next_order_after_a_refusal" {
  match = Add { "a", "b" },
  when = function(m) return m.a.rank == 1 and m.b.rank == 2 end,
  rewrite = function(m) return m.a - -m.b end,
  examples = { function() return x() + x { 3 } end, function() return x { 3 } + x() end },
  misses = function() return x() + x() end,
}

local difference = Sub { "a", "b" }

rule "table_used_twice" {
  match = Mul { difference, difference },
  rewrite = function(m) return (m.a - m.b) ^ 2 end,
  examples = function()
    local d = x() - x()
    return d * d
  end,
  misses = function() return (x() - x()) * (x() - x()) end,
}

rule "name_used_twice" {
  match = Add { "a", "a" },
  rewrite = function(m) return m.a * 2 end,
  examples = function()
    local a = x()
    return a + a
  end,
  misses = function() return x() + x() end,
}

rule "second_readers" {
  match = Neg { Transpose { Neg { "a" }, perm = any "perm" } },
  rewrite = function(m) return m.a:transpose(m.perm) end,
  examples = function() return -(-x()):transpose { 1, 0 } end,
  misses = {
    function()
      local inner = -x()
      return -inner:transpose { 1, 0 }, inner
    end,
    function()
      local inner = -x()
      return -inner:transpose { 1, 0 }, Abs { inner }
    end,
    function()
      local view = (-x()):transpose { 1, 0 }
      return -view, Abs { view }
    end,
  },
}

rule "views_and_shared_nodes_may_stay" {
  match = either(Abs { Transpose { "a", perm = { 1, 0 } } }, Abs { Neg { "b", shared = true } }),
  rewrite = function(m) return m.a and Abs { m.a }:transpose { 1, 0 } or Abs { m.b } end,
  examples = {
    function()
      local view = x():transpose { 1, 0 }
      return Abs { view }, view
    end,
    function()
      local negated = -x()
      return Abs { negated }, negated
    end,
  },
}

rule "inner_result_captured_as_an_input" {
  match = Sub { Relu { Exp { "a" } }, "b" },
  rewrite = function(m) return Exp { m.a } - m.b end,
  examples = function() return Relu { Exp { x() } } - x() end,
  misses = function()
    local e = Exp { x() }
    return Relu { e } - e
  end,
}

rule "unnamed_attributes_must_be_defaults" {
  match = Elu { "a" },
  rewrite = function(m) return Where { Less { m.a, 0 }, Exp { m.a } - 1, m.a } end,
  examples = function() return Elu { x(), alpha = 1.0 } end,
  misses = function() return Elu { x(), alpha = 2.0 } end,
}

rule "unlisted_inputs_must_be_absent" {
  match = Clip { "a", 0 },
  rewrite = function(m) return Relu { m.a } end,
  examples = function() return Clip { x(), 0 } end,
  misses = { function() return Clip { x(), 0, 0.5 } end, function() return Clip { x(), nil, 0 } end },
}

rule "attribute_tests" {
  match = LeakyRelu { LeakyRelu { "a", alpha = any "k" }, alpha = function(alpha) return alpha == 1 end },
  rewrite = function(m) return LeakyRelu { m.a, alpha = m.k } end,
  examples = function() return LeakyRelu { LeakyRelu { x() }, alpha = 1.0 } end,
  misses = function() return LeakyRelu { LeakyRelu { x() } } end,
}

rule "axes_from_the_end" {
  match = Log { Softmax { ReduceMax { Softmax { "a", axis = -2 }, "_" } } },
  rewrite = function(m) return ReduceMax { m.a, { -1 } } * 0 end,
  examples = function() return Log { Softmax { ReduceMax { Softmax { x(), axis = 0 }, { 1 } } } } end,
  misses = {
    function() return Log { Softmax { ReduceMax { Softmax { x() }, { 1 } } } } end,
    function() return Log { Softmax { ReduceMax { Softmax { x(), axis = 0 }, { 1 } }, axis = 0 } } end,
  },
}

rule "attribute_name_used_twice" {
  match = Add { Transpose { "a", perm = any "p" }, Transpose { "b", perm = any "p" } },
  rewrite = function(m) return (m.a + m.b):transpose(m.p) end,
  examples = function() return x():transpose { 1, 0 } + x():transpose { 1, 0 } end,
  misses = function() return x({ 2, 2, 2 }):transpose { 1, 0, 2 } + x({ 2, 2, 2 }):transpose { 2, 1, 0 } end,
}

rule "numbers" {
  match = Add { Mul { "a", 0.3333333 }, 1 },
  rewrite = function(m) return (m.a + 3) / 3 end,
  examples = {
    function() return x() * 0.33334 + 1 end,
    function() return x() * constant(1 / 3, "float32", { 1 }) + 1 end,
  },
  misses = {
    function() return x() * 0.334 + 1 end,
    function() return x() * 0.33334 + 1.00001 end,
    function() return x() * constant(1 / 3, "float32", { 1, 1, 1 }) + 1 end,
    function() return x() * constant(1 / 3, "float32", { 3 }) + 1 end,
  },
}

rule "optional_nodes_and_inputs" {
  match = Abs { maybe(Neg { Clip { "a", optional(scalar "low"), optional(scalar "high"), as = "clip" } }) },
  when = function(m) return not m.low end,
  rewrite = function(m)
    local clipped = m.high and Min { m.a, m.high } or m.a
    return Max { clipped, -clipped }
  end,
  examples = { function() return Abs { -Clip { x(), nil, 0.5 } } end, function() return Abs { Clip { x() } } end },
  misses = function() return Abs { Clip { x(), 0.1 } } end,
}

rule "constraints" {
  match = Div { where("a", { rank = 2 }), where(const "k", function(k) return not find(k.values, 0) end) },
  rewrite = function(m) return m.a * (1 / m.k) end,
  examples = function() return x() / random({ 3 }, 1, 2) end,
  misses = {
    function() return x { 3 } / random({ 3 }, 1, 2) end,
    function() return x() / { 1, 0, 2 } end,
    function() return x() / x() end,
  },
}

rule "classes_and_rebuilding" {
  match = Elementwise { Transpose { "a", as = "view" }, as = "node" },
  rewrite = function(m) return m.view { m.node { m.a } } end,
  examples = function() return LeakyRelu { x():transpose { 1, 0 }, alpha = 0.3 } end,
  misses = function() return Softmax { x():transpose { 1, 0 } } end,
}

rule "each_input" {
  match = Concat { each(either(Neg { "negated" }, const "fixed")), as = "concat" },
  rewrite = function(m)
    return -m.concat(map(m.negated, function(part, i) return part or -m.fixed[i] end))
  end,
  examples = function() return Concat { -x(), random { 2, 1 }, -x { 2, "n" }, axis = 1 } end,
  misses = function() return Concat { -x(), x(), axis = 1 } end,
}

rule "some_input" {
  match = any_of(Max, Min) { some(Neg { "_" }), as = "node" },
  rewrite = function(m)
    local negated = map(m.node.inputs, function(part) return 0 - part end)
    return -(m.node:is(Max) and Min or Max)(negated)
  end,
  examples = function() return Max { x(), x(), -x() } end,
  misses = function() return Min { x(), x() } end,
}

local function product_with_bias(a) return MatMul { a, random { 3, 2 } } + random { 2 } end

rule "siblings_share_an_input" {
  match = siblings("a", Add { MatMul { "a", const "w" }, "b" }),
  rewrite = function(m)
    m.w.axis, m.b.axis = 1, 0
    local all_at_once = MatMul { m.a, Concat(m.w) } + Concat(m.b)
    return map(m.w, function(_, i) return all_at_once:slice(1, 2 * i - 2, 2 * i) end)
  end,
  examples = function()
    local a = x { "rows", 3 }
    local first = Relu { product_with_bias(a) }
    return first, product_with_bias(a), Abs { a }, product_with_bias(a)
  end,
  misses = {
    function() return product_with_bias(x()), product_with_bias(x()) end,
    function()
      local a = x()
      return MatMul { a, random { 3, 2 } } + product_with_bias(a)
    end,
  },
}

rule "several_results" {
  match = TopK { Neg { "a" }, const "k", largest = 0 },
  rewrite = function(m)
    local values, indices = TopK { m.a, m.k, outputs = 2 }
    return -values, indices
  end,
  examples = function() return TopK { -x { 2, 7 }, { 3 }, largest = 0, outputs = 2 } end,
}

rule "second_result" {
  match = Abs { named("indices", result(2, TopK { "_", "_", shared = true })) },
  rewrite = function(m) return m.indices end,
  examples = function() return Abs { select(2, TopK { x(), { 2 }, outputs = 2 }) } end,
  misses = function() return Abs { (TopK { x(), { 2 }, outputs = 2 }) } end,
}

rule "compositions_stay_whole" {
  match = Gemm { "a", "b", transB = 1 },
  rewrite = function(m) return MatMul { m.a, m.b:transpose { 1, 0 } } end,
  examples = function() return Gemm { x(), random { 4, 3 }, transB = 1, alpha = 1.0 } end,
  misses = function() return Gemm { x(), random { 4, 3 }, transB = 1, alpha = 2.0 } end,
}

rule "declining_from_a_helper" {
  match = Sqrt { "a" },
  rewrite = function(m)
    local root = m.a ^ 0.5
    map(m.a.dims, function(dim) return is_fixed(dim) or decline("%s is not fixed", dim) end)
    return root
  end,
  examples = function() return Sqrt { input({ 3 }, 0, 4) } end,
  misses = function() return Sqrt { x { "n" } } end,
}

rule "sizes_and_constants" {
  match = ReduceMean { "a", { 1 } },
  rewrite = function(m)
    local width = m.a:dim(-1)
    assert(width + 1 - 1 == width and 2 * width // 2 == width and width < width + 1)
    assert((width < 3 or width >= 3) == false)
    assert(low(width) == 1 and high(max(width, 20)) == 20 and not is_fixed(width))
    local table_of_indices = constant(function(i, j) return 10 * i + j end, "int32", { 2, 2 })
    assert(same(table_of_indices.values, { 0, 1, 10, 11 }) and constant(7, "uint8", { 2 }):all(7))
    return ReduceSum { m.a, { 1 } } / width
  end,
  examples = function() return ReduceMean { x { 2, "width" }, { -1 } } end,
  misses = function() return ReduceMean { x { 2, "width" }, { 0 } } end,
}
