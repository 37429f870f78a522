-- What operators meant in earlier opsets, in terms of the newest.
language(1)

local define = import "define"
local views = import "views"

-- Appends dimensions of 1, so that the value's first axis lines up with `axis` of a tensor of this rank.
local function aligned(value, axis, rank)
  return value:reshape(join(value.dims, repeated(1, max(0, rank - axis - value.rank))))
end

upgrade "Add Sub Mul Div Pow And Or Xor Equal Greater Less" {
  before = 7,
  rewrite = function(n)
    if n.broadcast == 1 and n.axis then n[2] = aligned(n[2], n[1]:axis(n.axis), n[1].rank) end
    n.broadcast, n.axis = nil, nil
  end,
}

upgrade "PRelu" {
  before = 7,
  rewrite = function(n)
    if n[2].rank == 1 then n[2] = aligned(n[2], 1, n[1].rank) end
  end,
}

upgrade "Gemm" { before = 7, drop = "broadcast" }
upgrade "BatchNormalization Dropout" { before = 7, drop = "is_test" }

upgrade "BatchNormalization" {
  before = 9,
  rewrite = function(n)
    local x, per_element = n[1], n.spatial == 0 and n[2].rank > 1
    n.spatial = nil
    if per_element then return (x - n[4]) * (n[2] / Sqrt { n[5] + (n.epsilon or 1e-5) }) + n[3] end
  end,
}

upgrade "Dropout" {
  before = 10,
  rewrite = function(n) return n[1], define.filled(1, n[1].dtype, n[1].dims) end,
}

upgrade "Slice" { before = 10, to_inputs = { starts = 2, ends = 3, axes = 4 } }
upgrade "TopK" { before = 10, to_inputs = { k = 2 } }
upgrade "Clip" { before = 11, to_inputs = { min = 2, max = 3 } }
upgrade "Pad" { before = 11, to_inputs = { pads = 2, value = 3 } }
upgrade "Dropout" { before = 12, drop = "ratio" }
upgrade "ReduceSum Squeeze Unsqueeze" { before = 13, to_inputs = { axes = 2 } }
upgrade "Split" { before = 13, to_inputs = { split = 2 } }
upgrade "RoiAlign" { before = 16, defaults = { coordinate_transformation_mode = "output_half_pixel" } }
upgrade "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceSumSquare" { before = 18, to_inputs = { axes = 2 } }
upgrade "ReduceMax ReduceMean ReduceMin ReduceProd" { before = 18, to_inputs = { axes = 2 } }
upgrade "DFT" { before = 20, defaults = { axis = 1 }, to_inputs = { axis = 3 } }
upgrade "HammingWindow" { before = 29, defaults = { alpha = 25 / 46, beta = 21 / 46 } }
upgrade "Scatter" { rewrite = function(n) return ScatterElements(n) end }

-- These took `axis` and all the axes after it as one.
upgrade "Softmax LogSoftmax Hardmax" {
  before = 13,
  defaults = { axis = 1 },
  rewrite = function(n, node)
    local x = n[1]
    local axis = x.rank == 1 and 0 or x:axis(n.axis)
    local rows = x:reshape(join(sublist(x.dims, 1, axis), { product(sublist(x.dims, axis + 1)) }))
    return op(node.op) { rows, axis = axis }:reshape(x.dims)
  end,
}

upgrade "GridSample" {
  before = 20,
  rewrite = function(n) n.mode = n.mode and (n.mode:gsub("^bi", "")) end,
}

-- Scale and bias had an element for each group.
upgrade "GroupNormalization" {
  before = 21,
  rewrite = function(n)
    local channels, groups = n[1]:dim(1), n[2].count
    for i = 2, 3 do
      n[i] = n[i]:along(0, 2):expand { groups, define.quotient(channels, groups, "the channels") }:reshape { channels }
    end
  end,
}

upgrade "Upsample" {
  before = 7,
  rewrite = function(n)
    n.scales = { 1.0, 1.0, n.height_scale, n.width_scale }
    n.mode = n.mode and (n.mode:gsub("^bi", ""))
  end,
}

-- Nearest neighbours were found by rounding down on an axis that grows, and up on one that shrinks. Scales that are
-- not constants come with the sizes that they lead to.
local function resize(n, node)
  check(n[2] or n.scales, "has no scales")
  local scales, sizes = n[2] or constant(n.scales, "float32"), n[3] and n[3].values
  if not sizes then define.values(scales, "scales") end
  local function by(x, limit, rounding, lengths)
    local factors = views.concat(map(range(scales.count), function(i) return limit(views.element(scales, i)) end), 0)
    if factors:all(1) then return x end
    return Resize {
      x, false, factors, lengths,
      mode = n.mode, coordinate_transformation_mode = "asymmetric", nearest_mode = rounding,
    }
  end
  local function as_given(scale) return scale end
  if (n.mode or "nearest") ~= "nearest" then return by(n[1], as_given, nil, sizes) end
  if sizes and node.op == "Upsample" then return by(n[1], as_given, "floor", sizes) end
  local shorter = sizes and map(sizes, function(size, i) return min(size, n[1]:dim(i - 1)) end)
  local shrunk = by(n[1], function(scale) return Min { scale, 1 } end, "ceil", shorter)
  return by(shrunk, function(scale) return Max { scale, 1 } end, "floor", sizes)
end

upgrade "Upsample" { rewrite = resize }
upgrade "Resize" { before = 11, rewrite = resize }
