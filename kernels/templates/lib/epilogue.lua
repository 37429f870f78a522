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

function splat(number)
  return number == 0 and "vec_zero()" or "vec_splat(" .. literal(number) .. ")"
end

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
    if type(input) == "table" then return element == "float32" and splat(input[1]) or literal(input[1], input.dtype) end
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
  if not first or first.op ~= "Add" or readers_of(0) ~= 1 then return nil end
  local other = first.inputs[1] == 0 and first.inputs[2] or first.inputs[2] == 0 and first.inputs[1]
  if type(other) ~= "string" then return nil end
  first.op, first.inputs = "Identity", { 0 }
  return _ENV[other]
end

-- Runs the epilogue on a tile of accumulators, `names[row][vector]`, and stores it. Its rows go along `row_axis`, and
-- only the last vector of a row may be short. A long epilogue is written once, in a loop.
function store_tile(names, index, row_axis, last_count)
  local function store_row(values, row)
    for i, value in ipairs(values) do
      y:store(value, moved(moved(index, row_axis, row), y.rank, (i - 1) * lanes), i == #values and last_count or nil)
    end
  end
  if #names <= 2 or epilogue_is_short() then
    for row, values in ipairs(names) do store_row(values, row - 1) end
    return
  end
  local rows, values, tile, row_name = {}, {}, fresh("tile"), fresh("row")
  for row, list in ipairs(names) do rows[row] = "{" .. table.concat(list, ", ") .. "}" end
  for i in ipairs(names[1]) do values[i] = tile .. "[" .. row_name .. "][" .. i - 1 .. "]" end
  line("const vec ", tile, "[", #names, "][", #values, "] = {", table.concat(rows, ", "), "};")
  loop(row_name, #names, function(row) store_row(values, row) end, "RT_NO_UNROLL")
end
