-- Operators that only move or choose elements run on the integers, and changes of layout pass the integer operators.
local integer = import "integer"
local origin = import "origin"
local views = import "views"

local example, quantised = integer.example, integer.quantised

local function bytes(dims) return example(input, dims, "int8", 0.05, -7) end

local function dequantize(x, source) return aotc.Dequantize { x, source.scale, source.zero } end

rule "dequantise_after_moving" {
  doc = "Reshape, slice, pad, repeat or take the maximum of 8-bit elements before they become floats.",
  match = either(
    any_of(Reshape, Slice, MaxPool) { where("x", integer.is_simple_source), each "rest", as = "node" },
    Resize { where("x", integer.is_simple_source), optional "roi", each "rest", mode = "nearest", as = "node" },
    Pad { where("x", integer.is_simple_source), "pads", optional(0), as = "node" }
  ),
  when = function(m) return not m.roi end,
  rewrite = function(m)
    local source, inputs = integer.source(m.x), m.node.inputs
    inputs[1] = source.x
    if m.node:is(Pad) then inputs[3] = source.zero end
    return dequantize(m.node(inputs), source)
  end,
  examples = function()
    local x = bytes { 1, 2, 6 }
    return x:reshape { 12 }, x:slice(2, 1, 4), MaxPool { x, kernel_shape = { 2 } }, Pad { x, { 0, 0, 1, 0, 0, 2 } },
      Resize { x, nil, nil, { 1, 2, 9 } }
  end,
  misses = function()
    return Pad { bytes { 4 }, { 1, 1 }, 0.5 }, Resize { bytes { 4 }, nil, nil, { 7 }, mode = "linear" }
  end,
}

-- Applies `move` to the integers, and to the scale and the zero point where they have elements of their own.
local function moved(value, move)
  local source = integer.source(value)
  if not same(source.x.dims, value.dims) then decline "the scale is larger than the tensor" end
  local function parameter(k) return k.count == 1 and k:reshape {} or move(k:reshape(views.aligned(k, value.rank))) end
  return aotc.Dequantize { move(source.x), parameter(source.scale), parameter(source.zero) }
end

local function by_row(make)
  return aotc.Dequantize { make({ 4, 3 }, "int8", -99, 99), random({ 4, 1 }, 0.1, 1), random({ 3 }, "int8") }
end

rule "dequantise_after_transpose" {
  doc = "Transpose 8-bit elements before they become floats.",
  match = Transpose { where("x", integer.source), perm = any "perm" },
  rewrite = function(m) return moved(m.x, function(x) return x:transpose(m.perm) end) end,
  examples = function() return by_row(random):transpose { 1, 0 } end,
  misses = function() return quantised(input { 2, 3 }, "int8", 0.1, 0):transpose { 1, 0 } end,
}

rule "dequantise_after_gather" {
  doc = "Look rows up in an 8-bit table, and make floats of only those.",
  match = Gather { where("x", integer.source), "indices", axis = any "axis" },
  rewrite = function(m)
    return moved(m.x, function(x)
      if x:dim(m.axis) == m.x:dim(m.axis) then return Gather { x, m.indices, axis = m.axis } end
      return x:reshape(join(sublist(x.dims, 1, m.axis), repeated(1, m.indices.rank), sublist(x.dims, m.axis + 2)))
    end)
  end,
  examples = function() return Gather { by_row(random), input({ 2, 5 }, "int64") } end,
  misses = function() return Gather { random { 4, 3 }, input({ 2 }, "int64") } end,
}

local function is_stored_matrix(value)
  local source = integer.source(value)
  return source and value.rank == 2 and source.x.is_constant and same(source.x.dims, value.dims)
end

rule "dequantise_after_concat" {
  doc = "Join 8-bit matrices of weights as they are, with a scale and a zero point for each row or column.",
  match = Concat { each(where("parts", is_stored_matrix)), axis = any "axis" },
  rewrite = function(m)
    local sources = map(m.parts, integer.source)
    local function joined(name)
      return views.concat(map(sources, function(source)
        local k = source[name]
        local fits = k.is_constant and source.x.dtype == sources[1].x.dtype
        if name == "x" and fits then return k end
        if not (fits and integer.varies_only_along(k, m.axis, 2)) then decline "the parts are quantised differently" end
        return k:reshape { k.count }:expand { source.x:dim(m.axis) }:along(m.axis, 2)
      end), m.axis)
    end
    return aotc.Dequantize { joined "x", joined "scale", joined "zero" }
  end,
  examples = function()
    return Concat { example(random, { 2, 3 }, "int8", 0.1, 4), example(random, { 1, 3 }, "int8", 0.2, 0), axis = 0 }
  end,
  misses = function() return Concat { by_row(random), by_row(random), axis = 1 } end,
}

rule "quantise_before_concat" {
  doc = "Join 8-bit tensors as they are, each brought to the result's scale.",
  match = aotc.Quantize { Concat { each(where("parts", integer.source)), axis = any "axis" }, "scale", "zero" },
  when = function(m) return m.scale.rank == 0 and m.zero.rank == 0 end,
  rewrite = function(m)
    return views.concat(map(m.parts, function(part) return aotc.Quantize { part, m.scale, m.zero } end), m.axis)
  end,
  examples = function() return quantised(Concat { bytes { 2, 3 }, bytes { 2, 1 }, axis = 1 }, "int8", 0.07, 0) end,
  misses = function() return quantised(Concat { bytes { 2, 3 }, input { 2, 1 }, axis = 1 }, "int8", 0.07, 0) end,
}

rule "dequantise_constant" {
  doc = "Weights that no integer operator took become floats.",
  phase = "layout",
  required = true,
  match = aotc.Dequantize { const "x", const "scale", const "zero" },
  rewrite = function(m) return integer.as_floats(m.x, m.scale, m.zero):expand(m.x.dims) end,
  examples = function() return by_row(random) + input { 3 } end,
  misses = function() return by_row(input) end,
}

local by_element = any_of(aotc.Quantize, aotc.Dequantize, aotc.IntegerArithmetic)
local transposed = Transpose { "_", perm = any }

rule "transpose_below_integer_map" {
  doc = "An integer operator that goes element by element takes on the layout of its leading operand.",
  phase = "arrange",
  match = either(by_element { some(transposed), as = "node" }, aotc.Lookup { transposed, "table", as = "node" }),
  rewrite = function(m)
    local leader = origin.leader_of(m.node, Transpose)
    local perm = leader.producer.perm
    return m.node(map(m.node.inputs, function(input)
      if input == leader then return input.producer.inputs[1] end
      if input.rank == 0 or input == m.table then return input end
      return input:reshape(views.aligned(input, #perm)):transpose(views.inverse(perm))
    end)):transpose(perm)
  end,
  examples = function()
    return aotc.Quantize { input { 2, 3, 4 }:transpose { 2, 0, 1 }, random({ 3 }, 0.01, 0.02), constant(0, "int8") }
  end,
  misses = function() return quantised(input { 2, 3 }, "int8", 0.1, 0) end,
}

local function quantize(operand)
  return aotc.Quantize { operand, where("scale", { rank = 0 }), where("zero", { rank = 0 }) }
end

rule "quantise_before_reshape" {
  doc = "Quantise first, then reshape.",
  phase = "arrange",
  match = quantize(Reshape { "x", "_", as = "view" }),
  when = function(m) return m.view.output.uses == 1 end,
  rewrite = function(m) return aotc.Quantize { m.x, m.scale, m.zero }:reshape(m.view.output.dims) end,
  examples = function() return quantised(input { 2, 3 }:reshape { 6 }, "int8", 0.1, 0) end,
  misses = function() return quantised(input { 6 }, "int8", 0.1, 0) end,
}

rule "transpose_while_quantising" {
  doc = "A Transpose that could not be cancelled is done by the quantisation before it.",
  phase = "lower",
  match = Transpose { quantize "x", perm = any "perm" },
  rewrite = function(m) return aotc.Quantize { m.x:transpose(m.perm), m.scale, m.zero } end,
  examples = function() return quantised(input { 2, 3 }, "int8", 0.1, 0):transpose { 1, 0 } end,
  misses = function() return quantised(input { 2, 3 }:transpose { 1, 0 }, "int8", 0.1, 0) end,
}
