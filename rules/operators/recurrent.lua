-- RNN, GRU and LSTM: for each direction, one product for the inputs of all steps, then aotc.Recurrent.
language(1)

local define = import "define"

-- In the order of runtime_min/ops/recurrent.h, each with the defaults of the parameters that it takes.
local activations = {
  { "sigmoid" }, { "tanh" }, { "relu" }, { "softsign" }, { "softplus" }, { "leakyrelu", 0.01 },
  { "thresholdedrelu", 1.0 }, { "elu", 1.0 }, { "affine", 1.0, 0.0 }, { "scaledtanh", 1.0, 1.0 },
  { "hardsigmoid", 0.2, 0.5 },
}
local activation_names = map(activations, function(activation) return activation[1] end)

local cells = {
  rnn = { gates = 1, activations = { "tanh" } },
  gru = { gates = 3, activations = { "sigmoid", "tanh" } },
  lstm = { gates = 4, activations = { "sigmoid", "tanh", "tanh" } },
}

-- The attributes that state each direction's activations; none for the default ones. A parameter in the model's lists
-- goes to the next activation that takes one.
local function activation_attributes(n, defaults, directions)
  local names = map(n.activations or {}, function(name) return name:lower() end)
  check(#names == 0 or #names >= directions * #defaults, "needs %s activations", directions * #defaults)
  local alphas, betas = join(n.activation_alpha or {}), join(n.activation_beta or {})
  return map(range(directions), function(direction)
    local own = sublist(names, direction * #defaults + 1, (direction + 1) * #defaults)
    if #own == 0 or same(own, defaults) then return {} end
    local attributes = { activations = {}, alphas = {}, betas = {} }
    for i, name in ipairs(own) do
      define.check_choice("activations", name, activation_names)
      local position = find(activation_names, name)
      local _, alpha, beta = table.unpack(activations[position])
      attributes.activations[i] = position - 1
      attributes.alphas[i] = alpha and table.remove(alphas, 1) or alpha or 0.0
      attributes.betas[i] = beta and table.remove(betas, 1) or beta or 0.0
    end
    return attributes
  end)
end

local function check_shape(value, name, dims)
  if not value then return end
  define.check_rank(value, name, #dims)
  for i, size in ipairs(dims) do
    require_equal(value.dims[i], size, 'input "%s" has the shape %s, but needs %s', name, value.dims, dims)
  end
end

local function part_for(value, direction)
  return value and value:slice(0, direction, direction + 1):reshape(sublist(value.dims, 2, -1))
end

-- The results of one direction, as aotc.Recurrent gives them.
local function run_direction(n, cell, direction, node)
  local batch, size = n.x:dim(1), n.r:dim(2)
  local width = cells[cell].gates * size
  local x = MatMul { n.x, part_for(n.w, direction):transpose { 1, 0 } }
  local reset_bias
  if n.b then
    local biases = part_for(n.b, direction)
    local recurrent_bias = biases:slice(0, width, 2 * width)
    if cell == "gru" and n.linear_before_reset ~= 0 then
      reset_bias = recurrent_bias:slice(0, 2 * size, width)
      recurrent_bias = define.pad(recurrent_bias:slice(0, 0, 2 * size), 0, 0, size)
    end
    x = x + (biases:slice(0, 0, width) + recurrent_bias)
  end
  local zeros = define.filled(0, n.x.dtype, { batch, size })
  local lengths = n.sequence_lens
  local are_whole = lengths and lengths.is_known and same(lengths.values, repeated(n.x:dim(0), #lengths.values))
  node[1], node[2] = x, part_for(n.r, direction):transpose { 1, 0 }
  node[3] = part_for(n.initial_h, direction) or zeros
  node[4] = cell == "lstm" and (part_for(n.initial_c, direction) or zeros)
  node[5] = reset_bias or false
  node[6] = cell == "lstm" and n.p and not n.p:all(0) and part_for(n.p, direction) or false
  node[7] = not are_whole and lengths or false
  node.cell, node.clip = cell, n.clip
  node.input_forget = cell == "lstm" and n.input_forget or nil
  node.linear_before_reset = cell == "gru" and n.linear_before_reset or nil
  node.reverse = (direction == 1 or n.direction == "reverse") and 1 or 0
  node.outputs = cell == "lstm" and 3 or 2
  return { aotc.Recurrent(node) }
end

local function check_inputs(n, cell, directions)
  local batch, size = n.x:dim(1), n.hidden_size or n.r:dim(2)
  local width = cells[cell].gates * size
  check_shape(n.w, "w", { directions, width, n.x:dim(2) })
  check_shape(n.r, "r", { directions, width, size })
  check_shape(n.b, "b", { directions, 2 * width })
  check_shape(n.sequence_lens, "sequence_lens", { batch })
  check_shape(n.initial_h, "initial_h", { directions, batch, size })
  if cell ~= "lstm" then return end
  check_shape(n.initial_c, "initial_c", { directions, batch, size })
  check_shape(n.p, "p", { directions, 3 * size })
end

local function expand(n, cell)
  define.check_choice("direction", n.direction, { "forward", "reverse", "bidirectional" })
  local directions = n.direction == "bidirectional" and 2 or 1
  for _, name in ipairs { "x", "r", "initial_h", cell == "lstm" and "initial_c" or nil } do
    if n[name] then define.check_rank(n[name], name, 3) end
    if n[name] and name ~= "r" and n.layout ~= 0 then n[name] = n[name]:transpose { 1, 0, 2 } end
  end
  check_inputs(n, cell, directions)
  local runs = map(
    activation_attributes(n, cells[cell].activations, directions),
    function(attributes, position) return run_direction(n, cell, position - 1, attributes) end
  )
  return map(runs[1], function(_, output)
    local axis = output == 1 and 1 or 0
    local parts = map(runs, function(run) return Unsqueeze { run[output], { axis } } end)
    parts.axis = axis
    local result = directions == 1 and parts[1] or Concat(parts)
    return n.layout == 0 and result or define.move_axis(result, axis + 1, 0)
  end)
end

local function recurrent_operator(name, doc, more_inputs, attributes)
  attributes.activations = optional "strings"
  attributes.activation_alpha = optional "floats"
  attributes.activation_beta = optional "floats"
  attributes.clip = optional "float"
  attributes.direction = "forward"
  attributes.hidden_size = optional "int"
  attributes.layout = 0
  operator(name) {
    doc = doc,
    inputs = "x w r b? sequence_lens? initial_h?" .. more_inputs,
    attributes = attributes,
    expand = function(n) return expand(n, name:lower()) end,
  }
end

recurrent_operator("RNN", "A simple recurrent layer.", "", {})
recurrent_operator("GRU", "A gated recurrent layer.", "", { linear_before_reset = 0 })
recurrent_operator("LSTM", "A long short-term memory layer.", " initial_c? p?", { input_forget = 0 })

upgrade "RNN GRU LSTM" { before = 7, drop = "output_sequence" }
