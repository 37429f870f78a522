-- The convolution that ONNX Runtime's optimiser leaves in saved models.
language(1)

local window = import "window"

-- The attributes that `activation_params` fills, in order. Clip takes them as inputs.
local parameters = { Relu = {}, Sigmoid = {}, Tanh = {}, HardSwish = {}, LeakyRelu = { "alpha" }, Clip = { 2, 3 } }
parameters.HardSigmoid = { "alpha", "beta" }

operator "com.microsoft.FusedConv" {
  doc = "Conv, an optional Add and an activation.",
  inputs = "x w bias? z?",
  attributes = window.with_conv_attributes { activation = optional "string", activation_params = optional "floats" },
  expand = function(n)
    local conv = window.conv_attributes(n)
    conv[1], conv[2], conv[3] = n.x, n.w, n.bias
    local y = Conv(conv)
    if n.z then y = y + n.z end
    if not n.activation then return y end
    local names, given, activation = parameters[n.activation], n.activation_params or {}, { y }
    check(names, 'the activation "%s" is not supported', n.activation)
    check(#given >= #names, "%s needs %s numbers in activation_params", n.activation, #names)
    for i, name in ipairs(names) do activation[name] = given[i] end
    return op(n.activation)(activation)
  end,
}
