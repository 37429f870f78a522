-- Nodes that do nothing, or can do it more simply.
local origin = import "origin"

local function filled(name, number)
  return where(const(name), function(value) return value:all(number) end)
end

local function is_float(value) return value.is_float end

rule "identity_operand" {
  doc = "Adding 0, multiplying by 1 and their like do nothing.",
  phase = "simplify arrange",
  match = named("y", either(
    any_of(Add, Sub) { "x", filled("k", 0) },
    any_of(Mul, Div, Pow) { "x", filled("k", 1) },
    Max { where("x", is_float), filled("k", -math.huge) },
    Min { where("x", is_float), filled("k", math.huge) }
  )),
  rewrite = function(m) return m.x:expand(m.y.dims) end,
  examples = {
    function() return 0 + input { 3 } end,
    function() return input { 3 } / constant(1, "float32", { 2, 1 }) end,
    function() return Max { -math.huge, input { 3 } } end,
  },
  misses = function() return 0 - input { 3 }, 1 / input({ 3 }, 1, 2), input { 2 } * constant { 1.0, 2.0 } end,
}

rule "constant_condition" {
  doc = "A Where that always takes one side is that side.",
  match = named("y", either(Where { filled("k", 1), "x", "_" }, Where { filled("k", 0), "_", "x" })),
  rewrite = function(m) return m.x:expand(m.y.dims) end,
  examples = function() return Where { constant(0, "bool", { 2, 3 }), input { 2, 3 }, input { 3 } } end,
  misses = function() return Where { constant({ 0, 1 }, "bool"), input { 2 }, input { 2 } } end,
}

rule "needless_cast" {
  doc = "A Cast to the same type does nothing.",
  phase = "simplify arrange lower",
  match = Cast { "x", as = "cast" },
  rewrite = function(m) return m.x.dtype == m.cast.output.dtype and m.x or nil end,
  examples = function() return Cast { input { 3 }, to = 1 } end,
  misses = function() return input { 3 }:cast "float64" end,
}

-- The types that hold every value of each, where it makes no difference to a later Cast.
local WIDER = {
  bool = "uint8 int8 int16 int32 int64 float16 float32 float64",
  int8 = "int16 int32 int64",
  uint8 = "int16 uint16 int32 uint32 int64 uint64",
  int16 = "int32 int64",
  uint16 = "int32 uint32 int64 uint64",
  int32 = "int64",
  uint32 = "int64 uint64",
  float16 = "float32 float64",
  bfloat16 = "float32 float64",
  float32 = "float64",
}

rule "compose_casts" {
  doc = "A Cast that loses nothing can be left out before another.",
  match = Cast { Cast { "x", as = "first", shared = true }, as = "second" },
  when = function(m) return (" " .. (WIDER[m.x.dtype] or "") .. " "):find(" " .. m.first.output.dtype .. " ") end,
  rewrite = function(m) return m.x:cast(m.second.output.dtype) end,
  examples = function()
    return input({ 3 }, "int32"):cast "int64":cast "float32", input { 3 }:cast "float64":cast "float32"
  end,
  misses = function()
    return input({ 3 }, -9, 9):cast "int32":cast "float32", input { 3 }:cast "float16":cast "float32"
  end,
}

rule "needless_pad" {
  doc = "A Pad by nothing does nothing.",
  match = Pad { "x", filled("pads", 0), optional "_", mode = any },
  rewrite = function(m) return m.x end,
  examples = function() return Pad { input { 3 }, { 0, 0 }, mode = "edge" } end,
  misses = function() return Pad { input { 3 }, { 1, -1 } } end,
}

rule "needless_reduction" {
  doc = "A reduction over axes of size 1 is a Reshape.",
  match = Reduction { "x", const "axes", as = "reduce" },
  when = function(m)
    return all(m.axes.values, function(axis) return m.x:dim(axis) == 1 end) and m.x.count == m.reduce.output.count
  end,
  rewrite = function(m) return m.x:reshape(m.reduce.output.dims) end,
  examples = function() return ReduceMean { input { 3, 1 }, { 1 }, keepdims = 0 } end,
  misses = function() return ReduceMean { input { 3, 1 }, { 0, 1 } } end,
}

rule "keep_reduced_axes" {
  doc = "A reduction keeps its axes and a Reshape drops them, so that other rules see one form.",
  match = Reduction { "x", const "axes", keepdims = 0, as = "reduce" },
  rewrite = function(m) return m.reduce { m.x, m.axes, keepdims = 1 }:reshape(m.reduce.output.dims) end,
  examples = function() return ReduceSum { input { 2, 3, 4 }, { 1 }, keepdims = 0 } end,
  misses = function() return ReduceSum { input { 2, 3, 4 }, { 1 } } end,
}

rule "pool_as_reduction" {
  doc = "A pool whose one window is the whole input is a reduction.",
  match = any_of(MaxPool, AveragePool) { "x", as = "pool" },
  when = function(m)
    return #m.pool.outputs == 1 and same(m.pool.kernel_shape, sublist(m.x.dims, 3))
      and all(m.pool.pads, function(pad) return pad == 0 end) and product(m.pool.dilations) == 1
  end,
  rewrite = function(m) return (m.pool:is(MaxPool) and ReduceMax or ReduceMean) { m.x, range(2, m.x.rank) } end,
  examples = function() return AveragePool { input { 1, 2, 3, 4 }, kernel_shape = { 3, 4 }, strides = { 3, 4 } } end,
  misses = function()
    return AveragePool { input { 1, 2, 3 }, kernel_shape = { 3 }, strides = { 3 }, pads = { 1, 0 } }
  end,
}

local function is_non_negative(x) return origin.is(x, Abs) or origin.is(x, Relu) or origin.is(x, Sigmoid) end

rule "needless_abs" {
  doc = "Abs does nothing before a square, or after an operator whose results are never negative.",
  match = either(Abs { where("x", is_non_negative) }, Mul { named("size", Abs { "root" }), "size" }),
  rewrite = function(m) return m.x or m.root * m.root end,
  examples = {
    function() return Abs { Relu { input { 3 } } } end,
    function()
      local size = Abs { input { 3 } }
      return size * size
    end,
  },
  misses = function() return Abs { Tanh { input { 3 } } } * input { 3 } end,
}
