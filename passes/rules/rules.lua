-- The `rule` declaration, the checks that wait until every file has loaded, and the words of examples.
local core = ...
local public = core.public

local phases = core.words "simplify layout arrange lower"

local rule_fields = {
  doc = "string",
  phase = "string",
  required = "boolean",
  inexact = "boolean",
  match = "table",
  when = "function",
  rewrite = "function",
  examples = "function or table",
  misses = "function or table",
}

local declared, by_name = {}, {}

local function function_list(what, given)
  local list = type(given) == "function" and { given } or given or {}
  if not public.all(list, function(item) return type(item) == "function" end) then
    error(("the examples and misses of %s must be functions"):format(what))
  end
  return list
end

local function declare(name, location, declaration)
  local what = ('rule "%s"'):format(name)
  core.check_fields(what, declaration, rule_fields)
  if not (declaration.match and declaration.rewrite) then error(what .. " needs a `match` and a `rewrite`") end
  local rule = { name = name, location = location, is_users = core.file.is_users, phase = "simplify" }
  for field, content in core.next, declaration do rule[field] = content end
  rule.match = core.to_pattern(rule.match)
  rule.examples, rule.misses = function_list(what, rule.examples), function_list(what, rule.misses)
  for _, phase in ipairs(core.words(rule.phase)) do
    if not public.find(phases, phase) then error("there is no " .. core.unknown("phase", phase, phases)) end
  end

  local old = by_name[name]
  if old and old.is_users == rule.is_users then error(("%s is already defined at %s"):format(what, old.location)) end
  if old and not declaration.phase then rule.phase = old.phase end
  if old and old.required then rule.required = true end
  if rule.required and rule.inexact then error(what .. " cannot be both required and inexact") end
  by_name[name] = rule
  table.insert(declared, rule)
end

function public.rule(name)
  if type(name) ~= "string" or not core.file then error 'write rule "name" { ... }, at the top level of a file' end
  local location = core.location()
  core.unfinished = location
  return function(declaration)
    core.unfinished = nil
    declare(name, location, declaration)
  end
end

local function fail_at(place, format, ...) core.fail_plainly(place.location .. ": " .. format:format(...)) end

local arities = {}

-- The least and the most inputs that a list of names allows.
local function arity(inputs)
  if not arities[inputs] then
    local names = core.words(inputs)
    local needed = public.filter(names, function(name) return not name:find("?", 1, true) end)
    arities[inputs] = { #needed, inputs:find "%.%.%.$" and math.huge or #names }
  end
  return table.unpack(arities[inputs])
end

local function check_input_count(pattern, operator)
  local last, least, most = pattern[#pattern], arity(operator.inputs)
  local is_open = last and (last.kind == "each" or last.kind == "some")
  if #pattern - (is_open and 1 or 0) > most or #pattern < least and not is_open then
    fail_at(pattern, 'the inputs of %s are "%s", and the pattern gives %d', operator.name, operator.inputs, #pattern)
  end
end

local function check_node(rule, pattern)
  for _, name in ipairs(pattern.operators) do
    local operator = core.find_operator(name) or fail_at(pattern, "%s", core.unknown_operator(name))
    if operator.is_composition then
      if not (rule.is_users and rule.phase:find "simplify") then
        fail_at(pattern, "%s is replaced by its definition before this rule runs; match what it becomes", name)
      end
      core.held[name] = rule.is_enabled or core.held[name]
    end
    for _, named in ipairs(pattern.attributes) do
      if not operator.attributes[named.attribute] then
        fail_at(pattern, "%s", core.unknown_attribute(operator, named.attribute))
      end
    end
    if #pattern.operators == 1 then check_input_count(pattern, operator) end
  end
end

-- Also gathers the names of the captures.
local function check_pattern(rule, pattern, names, seen)
  if seen[pattern] then return end
  seen[pattern] = true
  if pattern.name then names[pattern.name] = true end
  if pattern.kind == "node" then
    check_node(rule, pattern)
    for _, attribute in ipairs(pattern.attributes) do
      if attribute.name then names[attribute.name] = true end
    end
  end
  for i = 1, #pattern do check_pattern(rule, pattern[i], names, seen) end
end

function core.unknown_rule(name) return "there is no " .. core.unknown("rule", name, core.keys(by_name)) end

-- The rules in the order in which they are tried. Those that are off are there too.
function core.finish_loading(disabled, only_required)
  if core.unfinished then core.fail_plainly(core.unfinished .. ": a rule's name must be followed by its table") end
  local users, built_in = {}, {}
  for _, rule in ipairs(declared) do
    if by_name[rule.name] == rule then
      rule.is_enabled = not disabled[rule.name] and (rule.required or not only_required)
      local names = {}
      check_pattern(rule, rule.match, names, {})
      rule.capture_class = core.only_names(names, "capture")
      table.insert(rule.is_users and users or built_in, rule)
    end
  end
  return public.join(users, built_in)
end

function core.stop_holding()
  local any_held = core.next(core.held) ~= nil
  core.held = {}
  return any_held
end

-- Runs a rule on its captures. Returns the list of results, or nil and the reason.
function core.propose(rule, m)
  setmetatable(m, rule.capture_class)
  if rule.is_users then core.trace_lines() end
  if rule.when and not rule.when(m) then return nil, "`when` returned false" end
  local results = core.result_list(rule.rewrite(m))
  for _, result in core.next, results do
    if result then return results end
  end
  return nil, "`rewrite` returned nil"
end

function public.decline(...) core.decline(... and core.format(...) or "the rule declined") end

local function example_tensor(is_input, dims, dtype, low, high)
  if not core.make_example_tensor then error "input and random belong in a rule's examples and misses" end
  if type(dtype) == "number" then dtype, low, high = nil, dtype, low end
  dtype = dtype or "float32"
  local is_float = dtype:find "float"
  return core.make_example_tensor(is_input, dtype, dims, low or is_float and -1 or 0, high or is_float and 1 or 3)
end

function public.input(...) return example_tensor(true, ...) end

function public.random(...) return example_tensor(false, ...) end

function core.build_example(rule, field, position)
  core.trace_lines()
  return core.result_list(rule[field][position]())
end
