-- The convolution that ONNX Runtime's optimiser leaves in saved models.
language(1)

-- The attributes that `activation_params` fills, in order. Clip takes them as inputs.
local parameters = { Relu = {}, Sigmoid = {}, Tanh = {}, HardSwish = {}, LeakyRelu = { "alpha" }, Clip = { 2, 3 } }
parameters.HardSigmoid = { "alpha", "beta" }

operator "com.microsoft.FusedConv" {
  doc = "Conv, an optional Add and an activation.",
  inputs = "x w bias? z?",
  attributes = {
    activation = optional "string",
    activation_params = optional "floats",
    auto_pad = "NOTSET",
    dilations = optional "ints",
    group = 1,
    kernel_shape = optional "ints",
    pads = optional "ints",
    strides = optional "ints",
  },
  expand = function(n)
    local y = Conv {
      n.x, n.w, n.bias,
      auto_pad = n.auto_pad, dilations = n.dilations, group = n.group, kernel_shape = n.kernel_shape, pads = n.pads,
      strides = n.strides,
    }
    if n.z then y = y + n.z end
    if not n.activation then return y end
    local names, given, activation = parameters[n.activation], n.activation_params or {}, { y }
    check(names, 'the activation "%s" is not supported', n.activation)
    check(#given >= #names, "%s needs %s numbers in activation_params", n.activation, #names)
    for i, name in ipairs(names) do activation[name] = given[i] end
    return op(n.activation)(activation)
  end,
}
