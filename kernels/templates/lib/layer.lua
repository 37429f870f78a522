-- Cuts the steps of a layer into stages, each of which runs over a chunk of rows before the next starts.
--
-- A value is a step or an operand, and has a `width`. One that has a `buffer` is read from there, and any other is
-- computed where it is needed. A stage is a `sum` of products, a `cell`, or `maps`: some values of one width, each with
-- the `buffer` that it goes to.
local chunk = takes "chunk"
local layer = { stages = {}, buffers = {}, AT_ONCE = 4 }
local EACH = { Tanh = "vec_tanh_each", Sigmoid = "vec_sigmoid_each" }
local PRODUCTS, VIEWS = { ["aotc.Conv"] = true, MatMul = true }, { Reshape = true, Slice = true }

-- An operand as a matrix of rows. What it has only one of is broadcast.
local function matrix_of(operand)
  local width, count = operand.dims[operand.rank] or 1, product_of(operand.dims)
  local matrix = dense_operand(operand.name, { 1, width })
  matrix.dtype, matrix.strides = operand.dtype, { count ~= width and width or 0, width > 1 and 1 or 0 }
  matrix.is_whole_block = true
  return matrix
end

-- Rows of whole vectors in scratch, with one more before the first.
local function new_buffer(width)
  local stride, last = divide_up(width, lanes) * lanes, layer.buffers[#layer.buffers]
  local buffer = dense_operand(fresh "rows", { chunk, stride })
  buffer.dtype, buffer.is_padded, buffer.strides[2] = element, true, width > 1 and 1 or 0
  buffer.offset = (last and last.offset + chunk * last.strides[1] or 0) + stride
  layer.buffers[#layer.buffers + 1] = buffer
  return buffer
end

local values = {}
for _, operand in ipairs(operands) do
  values[operand.name] = { buffer = matrix_of(operand), width = operand.dims[operand.rank] or 1, dims = operand.dims }
end
for number, step in ipairs(steps) do
  values[number], step.readers, step.values = step, {}, {}
  for i, input in ipairs(step.inputs) do
    step.values[i] = values[input] or false
  end
  if step.op == "Reshape" and not step.result then values[number], step.values = step.values[1], {} end
  for _, value in ipairs(step.values) do table.insert(value and value.readers or {}, step) end
end

local function feeds_only(step, op) return #step.readers == 1 and not step.result and step.readers[1].op == op end

-- An Add takes over the sums that it alone reads, so that all their terms meet in registers.
local function gather_sum(step)
  if PRODUCTS[step.op] then return { products = { step }, addends = {} } end
  if step.op ~= "Add" or step.is_delicate then return nil end
  local sum = { products = {}, addends = {} }
  for _, value in ipairs(step.values) do
    value.is_term = value.sum and value.width == step.width and feeds_only(value, "Add")
    for name, list in pairs(value.is_term and value.sum or { addends = { value } }) do
      table.move(list, 1, #list, #sum[name] + 1, sum[name])
    end
  end
  return #sum.products > 0 and sum or nil
end

local function is_cheap(step) return VIEWS[step.op] and (step.values[1].buffer or is_cheap(step.values[1])) end

local function needs_buffer(step)
  for _, reader in ipairs(step.readers) do
    local is_broadcast = step.width == 1 and reader.width > 1
    if PRODUCTS[reader.op] or reader == layer.history or is_broadcast then return true end
    if reader.sum and not is_cheap(step) then return true end
    if reader.op == "aotc.Recurrent" and reader.values[1] == step then return true end
  end
  return EACH[step.op] or #step.readers > 1 and not is_cheap(step)
end

-- The number of the stage after which a value can be had.
local function ready_after(value, is_new)
  if not value or value.buffer and not is_new then return value and value.stage or 0 end
  local latest = 0
  for _, input in ipairs(value.values) do latest = max(latest, ready_after(input)) end
  return latest
end

-- A map joins the earliest stage that it can, where other arithmetic hides its loads. Returns the stage's number.
local function add_map(value, buffer)
  local number = max(ready_after(value, value.buffer == buffer), 1)
  while layer.stages[number] and layer.stages[number].width ~= value.width do number = number + 1 end
  local stage = layer.stages[number] or { maps = {}, width = value.width }
  layer.stages[number] = stage
  table.insert(stage.maps, { value = value, buffer = buffer })
  stage.has_long_steps = stage.has_long_steps or EACH[value.op] and value.buffer == buffer
  return number
end

local function add_sum(step)
  table.insert(layer.stages, { sum = step })
  for _, product in ipairs(step.sum.products) do
    if product.span and not layer.is_ring_filled then step.fills_ring, layer.is_ring_filled = true, true end
  end
  return #layer.stages
end

local function add_stage(step)
  local result = step.result and values[step.result].buffer
  if step.op == "aotc.Recurrent" then
    table.insert(layer.stages, { cell = step })
    step.buffer, step.stage = new_buffer(step.width), #layer.stages
    if result then add_map(step, result) end
  elseif step.sum and not step.is_term then
    step.buffer, step.stage = result or new_buffer(step.width), add_sum(step)
  elseif not step.sum and step ~= layer.history and (result or needs_buffer(step)) then
    step.buffer = result or new_buffer(step.width)
    step.stage = add_map(step, step.buffer)
  end
end

local span = 0
for _, step in ipairs(steps) do
  step.sum = gather_sum(step)
  if step.op == "aotc.History" then layer.history = step end
  if PRODUCTS[step.op] and step.values[1] == layer.history then span, step.span = span + 1, span + 1 end
end
for _, step in ipairs(steps) do add_stage(step) end

-- The position in a buffer of a row of the chunk. `layer.first` is the chunk's first row in the block.
function layer.place(buffer, row, column) return { buffer.is_whole_block and plus(layer.first, row) or row, column } end

-- The lanes in use of the vector that starts at a column; nil for all.
function layer.count_at(width, column) return width - column < lanes and width - column or nil end

function layer.put(buffer, vector, row, column, count)
  if buffer.is_padded then return store_vector(buffer:at { row, column }, vector) end
  buffer:put(vector, layer.place(buffer, row, column), count)
end

-- A vector of a step, from its inputs. `at_hand` may have the vectors of some values at this same place.
function layer.compute(step, row, column, count, at_hand)
  if VIEWS[step.op] then return layer.load(step.values[1], row, plus(column, step.first or 0), count) end
  local arguments = {}
  for i, value in ipairs(step.values) do arguments[i] = value and layer.load(value, row, column, count, at_hand) end
  return elementwise(step, arguments)
end

function layer.load(value, row, column, count, at_hand)
  if at_hand and at_hand[value] then return at_hand[value] end
  if not value.buffer then return layer.compute(value, row, column, count, at_hand) end
  return value.buffer:load(layer.place(value.buffer, row, column), count)
end

-- Replaces each of some vectors by its Tanh or Sigmoid.
function layer.activate(op, vectors)
  local array, results = fresh "some", {}
  line("vec ", array, "[] = {", table.concat(vectors, ", "), "};")
  line(EACH[op], "(", array, ", ", #vectors, ");")
  for i = 1, #vectors do results[i] = ("%s[%d]"):format(array, i - 1) end
  return results
end

-- The places of a tile's vectors, a few at a time.
function layer.batches(t, height, width)
  local batches = {}
  for row, i in grid(height, divide_up(width, lanes)) do
    if #batches == 0 or #batches[#batches] == layer.AT_ONCE then batches[#batches + 1] = {} end
    local count = layer.count_at(width, i * lanes)
    table.insert(batches[#batches], { row = plus(t, row), column = i * lanes, count = count, at_hand = {} })
  end
  return batches
end

-- The vectors that a map has at some places. They stay at hand there for the later maps.
function layer.vectors_of(map, places)
  local value, vectors = map.value, {}
  local is_new = value.buffer == map.buffer
  local is_long = is_new and EACH[value.op]
  local fetch = is_new and not is_long and layer.compute or layer.load
  for i, place in ipairs(places) do
    vectors[i] = held(fetch(is_long and value.values[1] or value, place.row, place.column, place.count, place.at_hand))
  end
  if is_long then vectors = layer.activate(value.op, vectors) end
  for i, place in ipairs(places) do place.at_hand[value] = vectors[i] end
  return vectors
end

return layer
