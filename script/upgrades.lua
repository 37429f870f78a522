-- The `upgrade` declaration, and what it does to a node as the model file spells it.
local core = ...
local public = core.public

-- By operator: its upgrades, in the order in which they apply.
local upgrades = {}
core.upgrades = upgrades

local upgrade_fields =
  { doc = "string", before = "number", defaults = "table", drop = "string", to_inputs = "table", rewrite = "function" }

-- Among upgrades for the same opsets, users' go first.
local function add_upgrade(name, step)
  local steps = upgrades[name] or {}
  local position = #steps + 1
  while position > 1 do
    local earlier = steps[position - 1]
    if earlier.before < step.before or earlier.before == step.before and (earlier.is_users or not step.is_users) then
      break
    end
    position = position - 1
  end
  table.insert(steps, position, step)
  upgrades[name] = steps
  core.note_upgrade(name, steps[#steps].before)
end

function public.upgrade(names)
  if type(names) ~= "string" or not core.file then error 'write upgrade "Name" { ... }, at the top level of a file' end
  return function(declaration)
    core.check_fields(('upgrade "%s"'):format(names), declaration, upgrade_fields)
    local step = { before = math.maxinteger, path = core.file.path, is_users = core.file.is_users }
    for field, content in core.next, declaration do step[field] = content end
    for _, name in ipairs(core.words(names)) do add_upgrade(name, step) end
  end
end

local function edit(step, n)
  for name, default in core.next, step.defaults or {} do
    if n[name] == nil then n[name] = default end
  end
  for name in (step.drop or ""):gmatch "%S+" do n[name] = nil end
  for name, position in pairs(step.to_inputs or {}) do
    if n[name] ~= nil then
      for i = 1, position - 1 do n[i] = n[i] or false end
      n[position], n[name] = core.operand(n[name], n[1]), nil
    end
  end
end

-- The results of a node as the model file spells it.
function core.resolve(n, node)
  for _, step in ipairs(upgrades[node.op] or {}) do
    if node.opset < step.before then
      if step.is_users then core.trace_lines() end
      edit(step, n)
      local results = step.rewrite and core.result_list(step.rewrite(n, node))
      if results and core.next(results) then return results end
    end
  end
  if not core.find_operator(node.op) then public.fail("this form of %s is not supported", node.op) end
  return core.build(node.op, n)
end
