-- The elementwise operators that were fused into a kernel: its `steps`, which run on each vector as it is stored.

-- C text for a number of a dtype, by default the kernel's.
function literal(number, dtype)
  dtype = dtype or element
  if not dtype:find("float") then return string.format("%d", number) end
  if number ~= number then return "NAN" end
  if math.abs(number) == math.huge then return number > 0 and "INFINITY" or "-INFINITY" end
  local text = string.format(dtype == "float64" and "%.17g" or "%.9g", number)
  return (text:find("[.e]") and text or text .. ".0") .. (dtype == "float64" and "" or "f")
end

function splat(number) return number == 0 and "vec_zero()" or "vec_splat(" .. literal(number) .. ")" end

local function readers_of(source)
  local count = 0
  for _, step in ipairs(steps) do
    for _, input in ipairs(step.inputs) do count = count + (input == source and 1 or 0) end
  end
  return count
end

-- Gives a value a name, so that it is computed once however often it is mentioned.
function held(value)
  if value:find("^[%w_]+$") then return value end
  local name = fresh("t")
  line("const vec ", name, " = ", value, ";")
  return name
end

-- Runs the steps on `value` (which a map has none of). `loaded` may hold the vectors of some sides, by name.
function run_steps(value, index, count, axis, loaded)
  local results = { [0] = value }
  local function fetch(input)
    local is_vector = element == "float32" or lanes > 1
    if type(input) == "table" then return is_vector and splat(input[1]) or literal(input[1], input.dtype) end
    if type(input) ~= "string" then return input and results[input] end
    return loaded and loaded[input] or _ENV[input]:load(index, count, axis)
  end
  if value and readers_of(0) > 1 then results[0] = held(value) end
  for number, step in ipairs(steps) do
    local arguments = {}
    for i, input in ipairs(step.inputs) do arguments[i] = fetch(input) end
    results[number] = elementwise(step, arguments)
    local is_long = number < #steps and #results[number] > 80
    if is_long or readers_of(number) > 1 then results[number] = held(results[number]) end
  end
  return results[#steps]
end

-- Runs the epilogue on a vector and stores it: `count` lanes (by default all) along `axis` (by default the last).
function Operand:store(value, index, count, axis)
  self:put(self == y and run_steps(value, index, count, axis) or value, index, count, axis)
end

-- If the epilogue starts by adding a side, takes that step over and returns the side: a sum can start from it.
function take_addend()
  local first = steps[1]
  if not first or first.op ~= "Add" or first.is_delicate or readers_of(0) ~= 1 then return nil end
  local other = first.inputs[1] == 0 and first.inputs[2] or first.inputs[2] == 0 and first.inputs[1]
  if type(other) ~= "string" then return nil end
  first.op, first.inputs = "Identity", { 0 }
  return _ENV[other]
end

-- Calls store(value, row, i) for each of the sums `names[row][vector]`, counting both from 0. Unless `is_short`, it is
-- written once, in a loop over the first `rows`, which are by default all.
function each_sum(ctype, names, is_short, store, rows)
  local lists, tile = {}, fresh "tile"
  for row, list in ipairs(names) do
    lists[row] = "{" .. table.concat(list, ", ") .. "}"
    for i = 1, is_short and #list or 0 do store(list[i], row - 1, i - 1) end
  end
  if is_short then return end
  line("const ", ctype, " ", tile, "[", #names, "][", #names[1], "] = {", table.concat(lists, ", "), "};")
  loop(fresh "row", rows or #names, function(row)
    for i = 0, #names[1] - 1 do store(("%s[%s][%d]"):format(tile, row, i), row, i) end
  end, "RT_NO_UNROLL")
end

-- Runs the epilogue on a tile of accumulators and stores it. Its rows go along `row_axis`, and only the last vector of
-- a row may be short.
function store_tile(names, index, row_axis, last_count)
  each_sum("vec", names, #names <= 2 or epilogue_is_short(), function(value, row, i)
    y:store(value, moved(moved(index, row_axis, row), y.rank, i * lanes), i == #names[1] - 1 and last_count or nil)
  end)
end
