-- A graph in the syntax of patterns. Each statement is a whole pattern, which captures what others compute.
local core = ...
local public = core.public

local DEEPEST, MOST_ELEMENTS = 6, 10

local keywords = core.words [[and break do else elseif end false for function goto if import in local nil not or repeat
                              return then true until while]]

local names, taken = {}, {}

local function name_of(value, stem)
  if names[value] then return names[value] end
  stem = (stem or value.producer and value.producer.name or "x"):lower():gsub("%W+", "_"):match "^_?(.-)_?$"
  stem = stem:find "^%a" and stem or "v" .. stem
  local name = stem
  while taken[name] or public.find(keywords, name) or rawget(public, name) do
    taken[stem] = (taken[stem] or 1) + 1
    name = stem .. "_" .. taken[stem]
  end
  names[value], taken[name] = name, 1
  return name
end

local function is_finite(number) return math.abs(number) < math.huge end

-- Nil for what a pattern cannot spell.
local function literal(content)
  if type(content) == "string" then return (("%q"):format(content):gsub("\\\n", "\\n")) end
  if content == math.mininteger then return "math.mininteger" end
  if math.type(content) == "integer" then return tostring(content) end
  if math.type(content) == "float" then
    return is_finite(content) and (content % 1 == 0 and "%.17g" or "%.7g"):format(content) or nil
  end
  if type(content) ~= "table" or #content > 2 * MOST_ELEMENTS or not public.all(content, literal) then return nil end
  return "{ " .. table.concat(public.map(content, literal), ", ") .. " }"
end

-- As the matcher has it: a constant of one element that does not raise its reader's rank.
local function is_scalar(value, reader)
  if not value.is_constant or value.count ~= 1 then return false end
  return value.rank == 0 or reader:is(public.Elementwise)
    and not public.all(reader.inputs, function(other) return not other or other == value or other.rank < value.rank end)
end

local function known_pattern(value, reader, position)
  local is_short_list = value.rank == 1 and not value.is_float and value.count <= MOST_ELEMENTS
  local text = is_scalar(value, reader) and literal(value.number) or is_short_list and literal(value.values)
  local inputs = core.words(core.find_operator(reader.op).inputs)
  local stem = reader:is(public.Elementwise) and "k" or inputs[math.min(position, #inputs)]
  return text or ('%s "%s"'):format(value.is_constant and "const" or "known", name_of(value, stem))
end

local function is_light(node)
  return node:is(public.Elementwise) or node:is(public.View) or node:is(public.Reduction)
end

local function operator_text(name)
  return (name:gsub("^aotc%.", ""):find "^%u[%w_]*$") and name or ("op " .. literal(name))
end

local patterns, depths = {}, {} -- of the values that will be written inside their one reader

local function node_pattern(node)
  local parts, depth, inputs = {}, 1, node.inputs
  while #inputs > 0 and not inputs[#inputs] do table.remove(inputs) end
  for i, value in ipairs(inputs) do
    parts[i] = not value and 'optional "_"' or patterns[value] or value.is_known and known_pattern(value, node, i)
      or ('"%s"'):format(name_of(value))
    depth = math.max(depth, (depths[value] or 0) + 1)
  end
  for name, content in pairs(core.stated_attributes(node)) do
    table.insert(parts, ("%s = %s"):format(name, literal(content) or "any"))
  end
  return ("%s { %s }"):format(operator_text(node.op), table.concat(parts, ", ")), depth
end

local function add_node(node, lines)
  local text, depth = node_pattern(node)
  local result = node.output
  local reader = result.uses == 1 and not result.is_output and result.readers[1]
  if reader and depth < DEEPEST and is_light(node) and is_light(reader) then
    patterns[result], depths[result] = text, depth
    return
  end
  table.insert(lines, ("local %s = %s -- %s"):format(name_of(result), text, result))
  for position, other in ipairs(node.outputs) do
    if position > 1 and other.uses > 0 then
      table.insert(lines, ("local %s = result(%d, %s) -- %s"):format(name_of(other), position, names[result], other))
    end
  end
end

-- `inputs` lists each input of the graph, and then its name.
return function(inputs, nodes)
  local lines = {}
  for i = 1, #inputs, 2 do
    table.insert(lines, ('-- "%s" is an input: %s'):format(name_of(inputs[i], inputs[i + 1]), inputs[i]))
  end
  for _, node in ipairs(nodes) do add_node(node, lines) end
  return table.concat(lines, "\n") .. "\n"
end
