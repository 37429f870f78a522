-- The `row_axes` field of an operator. It becomes a composition: Transposes that put those axes last, an inner operator
-- that has the kernel, and Transposes back. The layout rules then cancel what they can.
local core = ...
local public = core.public

local function inverse(perm)
  local places = {}
  for i, axis in ipairs(perm) do places[axis + 1] = i - 1 end
  return places
end

local function first_input(definition, n)
  local first = n[definition.input_specs[1].name]
  return core.is_value(first) and first or first[1]
end

-- The permutation that moves the row's axes last, and how many they are.
local function order_of(definition, n)
  local x, given = first_input(definition, n), definition.row_axes
  local axes = public.map(type(given) == "function" and given(n) or given, function(axis) return x:axis(axis) end)
  local others = public.filter(public.range(x.rank), function(axis) return not public.find(axes, axis) end)
  local order = public.join(others, axes)
  public.check(#order == x.rank and #axes > 0, "`row_axes` of %s must be one or more different axes", definition.name)
  return order, #axes
end

-- Takes a value or a list of dimensions. Only those of the first input's rank have its axes.
local function permuted(item, perm)
  if core.is_value(item) then return item.rank == #perm and item:transpose(perm) or item end
  if type(item) ~= "table" or #item ~= #perm then return item end
  local dims = public.map(perm, function(axis) return item[axis + 1] end)
  dims.dtype = item.dtype
  return dims
end

local function permute_inputs(definition, n, perm)
  local function moved(value) return value and permuted(value, perm) end
  for _, spec in ipairs(definition.input_specs) do
    n[spec.name] = spec.is_list and public.map(n[spec.name], moved) or moved(n[spec.name])
  end
end

-- A function that the user wrote for the model's axes, as the inner operator needs it.
local function on_moved_axes(definition, f, results_of)
  return f and function(n)
    local order = order_of(definition, n)
    permute_inputs(definition, n, inverse(order))
    return table.unpack(public.map(results_of(f(n)), function(result) return permuted(result, order) end))
  end
end

local function composition(definition, inner_name)
  return function(n)
    local order, count = order_of(definition, n)
    local call, inputs = { outputs = n.outputs, row_rank = count }, {}
    permute_inputs(definition, n, order)
    for _, spec in ipairs(definition.input_specs) do
      inputs = public.join(inputs, spec.is_list and n[spec.name] or { n[spec.name] or false })
    end
    for _, spec in ipairs(definition.specs) do call[spec.name] = n[spec.name] end
    return public.map(core.build(inner_name, table.move(inputs, 1, #inputs, 1, call)), function(result)
      public.check(result.rank == #order, "with `row_axes`, each result of %s must keep the rank", definition.name)
      return result:transpose(inverse(order))
    end)
  end
end

-- Makes the definition that composition. Returns the inner operator's name and declaration.
function core.split_row_operator(what, definition, declaration)
  local first = definition.input_specs[1]
  if not first or first.is_optional then error(what .. " has `row_axes`, so it needs a first input") end
  local inner, name = { attributes = { row_rank = 1 } }, definition.name .. ".rows"
  for attribute, declared in pairs(declaration.attributes or {}) do inner.attributes[attribute] = declared end
  for _, field in ipairs { "doc", "inputs", "kernel", "scratch", "strided" } do inner[field] = declaration[field] end
  inner.shape = on_moved_axes(definition, declaration.shape, table.pack)
  inner.expand = on_moved_axes(definition, declaration.expand, core.result_list)
  definition.is_composition, definition.expand = true, composition(definition, name)
  definition.kernel, definition.shape, definition.scratch = nil, nil, nil
  return name, inner
end
