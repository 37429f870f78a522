-- The experimental operators of ONNX's first opsets, which ONNX Runtime still runs.
language(1)

local define = import "define"

local function formula(name, doc, attributes, build)
  operator(name) { doc = doc, inputs = "x", attributes = attributes, expand = define.in_float32("x", build) }
end

formula("Affine", "alpha * x + beta.", { alpha = 1.0, beta = 0.0 }, function(n) return n.x * n.alpha + n.beta end)
formula("Scale", "scale * x.", { scale = 1.0 }, function(n) return n.x * n.scale end)

local factors = { alpha = required "float", beta = required "float" }
formula("ParametricSoftplus", "alpha * Softplus(beta * x).", factors, function(n)
  return Softplus { n.x * n.beta } * n.alpha
end)
formula("ScaledTanh", "alpha * Tanh(beta * x).", factors, function(n) return Tanh { n.x * n.beta } * n.alpha end)

formula("ImageScaler", "scale * x + a bias for each channel.", { bias = optional "floats", scale = 1.0 }, function(n)
  define.check_rank(n.x, "input", 4)
  if not n.bias or #n.bias == 0 then return n.x * n.scale end
  require_equal(n.x:dim(1), #n.bias, "has %s biases for %s channels", #n.bias, n.x:dim(1))
  return n.x * n.scale + constant(n.bias, n.x.dtype):along(1, 4)
end)

operator "Crop" {
  doc = "Slice. `border` is left, top, right and bottom; `scale`, a height and a width, overrides the last two.",
  inputs = "x",
  attributes = { border = required "ints", scale = optional "ints" },
  expand = function(n)
    define.check_rank(n.x, "input", 4)
    local x, sizes = n.x, n.scale or {}
    check(#n.border == 4 and (#sizes == 0 or #sizes == 2), "needs four borders, and two sizes or none")
    check(min(table.unpack(join(n.border, sizes))) >= 0, "a border or a size is negative")
    for axis = 2, 3 do
      local first, size = n.border[4 - axis], x:dim(axis)
      local stop = sizes[axis - 1] and first + sizes[axis - 1] or size - n.border[6 - axis]
      require_at_least(min(size - stop, stop - first), 0, "cannot take %s to %s of %s", first, stop, size)
      x = x:slice(axis, first, stop)
    end
    return x
  end,
}

operator "DynamicSlice" {
  doc = "Slice.",
  inputs = "x starts ends axes?",
  expand = function(n) return Slice { n.x, n.starts, n.ends, n.axes } end,
}

for _, name in ipairs { "MemcpyFromHost", "MemcpyToHost" } do
  operator(name) { doc = "Its input.", inputs = "x", expand = function(n) return n.x end }
end

upgrade "MeanVarianceNormalization" {
  before = 9,
  rewrite = function(n)
    local axes = join({ 0 }, (n.across_channels or 0) ~= 0 and { 1 } or {}, range(2, n[1].rank))
    if n.normalize_variance == 0 then return n[1] - ReduceMean { n[1], axes } end
    return MeanVarianceNormalization { n[1], axes = axes }
  end,
}
