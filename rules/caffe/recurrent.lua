-- Caffe's recurrent layers, over aotc.Recurrent. Sequences are [steps, streams, ...].
language(1)

local caffe = import "caffe"
local define = import "define"
local layer = caffe.layer

local MOST_SINGLE_STEPS = 1000

-- A matrix of `gates` blocks of num_output rows, turned to multiply from the right. Caffe orders an LSTM's gates as
-- input, forget, output, cell; ONNX has the middle two the other way round.
local function gate_matrix(n, blob, gates, columns)
  local blocks = caffe.shaped(blob, { gates * n.num_output, columns }):reshape { gates, n.num_output, columns }
  if gates == 4 then blocks = Gather { blocks, { 0, 2, 1, 3 } } end
  return blocks:reshape { gates * n.num_output, columns }:transpose { 1, 0 }
end

-- What x adds to the gates. Its axes from `axis` on are the features.
local function weighed(n, x, axis, gates, weights, bias)
  local features = product(sublist(x.dims, axis + 1))
  local y = MatMul { x:reshape(join(sublist(x.dims, 1, axis), { features })), gate_matrix(n, weights, gates, features) }
  return bias and y + gate_matrix(n, bias, gates, 1) or y
end

-- The hidden values of all steps, and the last state: a list of h and, for an LSTM, c.
local function run(sums, recurrence, state)
  local results = {
    aotc.Recurrent {
      sums, recurrence, state[1], state[2] or false,
      cell = state[2] and "lstm" or "rnn", outputs = #state + 1,
    },
  }
  return results[1], sublist(results, 2)
end

local function continued(state, cont, step)
  return map(state, function(part) return part * cont:slice(0, step, step + 1):reshape { cont:dim(1), 1 } end)
end

-- The same, where a step's `cont` multiplies the state before it. Unless no sequence can start midway, each step runs
-- on its own.
local function run_sequences(sums, recurrence, state, cont)
  local steps = sums:dim(0)
  if steps == 1 or cont:slice(0, 1, steps):all(1) then return run(sums, recurrence, continued(state, cont, 0)) end
  check(is_fixed(steps) and steps >= 1 and steps <= MOST_SINGLE_STEPS,
    "needs a fixed number of steps, up to %s, as its second bottom may start a sequence at any of them\n"
      .. "  fix that input with --const", MOST_SINGLE_STEPS)
  local hidden = { axis = 0 }
  for step = 0, steps - 1 do
    hidden[step + 1], state = run(sums:slice(0, step, step + 1), recurrence, continued(state, cont, step))
  end
  return Concat(hidden), state
end

-- Caffe would go on from the last call's state where the first `cont` is not 0. Here that is an index outside the one
-- row of zeros, so it gives a status in place of another answer.
local function fresh_state(n, cont)
  local first = cont:slice(0, 0, 1):reshape { cont:dim(1) }
  check(not first.is_constant or first:all(0),
    "goes on from the last call, of which a compiled model keeps nothing\n  pass the state with expose_hidden")
  return Gather { constant(0.0, "float32", { 1, n.num_output }), Not { Equal { first, 0 } }:cast "int64" }
end

local function fitted(x, name, dims)
  require_equal(x.count, product(dims), "its %s has the shape %s, but needs %s", name, x.dims, dims)
  return x:reshape(dims)
end

-- After x and cont come an optional static input, the state if it is exposed, and the weights: x's, the bias, the
-- static input's, the recurrent ones, and `more` others. Returns the hidden values, the last state, and those others.
local function recur(n, gates, more)
  define.check_rank(n.x, "bottom", 2, 10)
  local rest, streams, state_count = join(n.rest), n.x:dim(1), gates == 4 and 2 or 1
  local extra = #rest - 3 - more - (n.expose_hidden ~= 0 and state_count or 0)
  check(extra == 0 or extra == 2, "its bottoms and weights do not agree with each other, or with expose_hidden")
  local function take() return table.remove(rest, 1) end
  local static, cont, state = extra == 2 and take(), fitted(n.cont, "second bottom", { n.x:dim(0), streams }), {}
  local fresh = n.expose_hidden == 0 and fresh_state(n, cont)
  for i = 1, state_count do state[i] = fresh or fitted(take(), "state", { streams, n.num_output }) end
  local weights, bias = take(), take()
  local sums = weighed(n, n.x, 2, gates, weights, bias)
  if static then sums = sums + weighed(n, static, 1, gates, take()) end
  local hidden, last = run_sequences(sums, gate_matrix(n, take(), gates, n.num_output), state, cont)
  return hidden, map(last, function(part) return Unsqueeze { part, { 0 } } end), rest
end

local recurrent = { expose_hidden = 0, num_output = required "int" }

layer("LSTM", "LSTM.", "x cont rest...", recurrent, function(n)
  local hidden, state = recur(n, 4, 0)
  return join({ hidden }, state)
end)

layer("RNN", "RNN, then a layer with Tanh.", "x cont rest...", recurrent, function(n)
  local hidden, state, output = recur(n, 1, 2)
  return Tanh { weighed(n, hidden, 2, 1, output[1], output[2]) }, state[1]
end)

local plain = { clipping_threshold = 0.0, num_output = required "int" }
layer("Lstm", "The LSTM of text recognisers, with one bottom.", "x weights recurrence bias", plain, function(n)
  define.check_rank(n.x, "bottom", 3)
  local zeros = define.filled(0, "float32", { n.x:dim(1), n.num_output })
  local sums = weighed(n, n.x, 2, 4, n.weights, n.bias)
  return (run(sums, gate_matrix(n, n.recurrence, 4, n.num_output), { zeros, zeros }))
end)

local indicator = { batch_size = required "int", time_step = required "int" }
layer("ContinuationIndicator", "The `cont` of whole sequences: 0, then ones.", "", indicator, function(n)
  return Greater { define.iota(n.time_step, 0, 2), 0 }:cast "float32":expand { n.time_step, n.batch_size }
end)
