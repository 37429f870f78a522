-- What every rule file sees: its globals, the helpers for lists and messages, and `import`.
local core = ...

local LANGUAGE_VERSION = 1

-- The globals of rule files. The other files of the core add to them.
local public = { min = min, max = max, low = low, high = high, is_fixed = is_fixed }
core.public = public
for name in ([[assert error getmetatable ipairs math pairs rawequal rawget rawlen rawset select setmetatable string
               table tonumber tostring type]]):gmatch "%S+" do
  public[name] = _G[name]
end

function public.range(first, limit)
  if not limit then first, limit = 0, first end
  local list = {}
  for i = first, limit - 1 do list[#list + 1] = i end
  return list
end

function public.map(list, f)
  local mapped = {}
  for i = 1, #list do mapped[i] = f(list[i], i) end
  return mapped
end

function public.filter(list, f)
  local kept = {}
  for i = 1, #list do
    if f(list[i], i) then kept[#kept + 1] = list[i] end
  end
  return kept
end

function public.all(list, f)
  for i = 1, #list do
    if not f(list[i], i) then return false end
  end
  return true
end

function public.join(...)
  local joined = {}
  for _, list in ipairs { ... } do table.move(list, 1, #list, #joined + 1, joined) end
  return joined
end

function public.sublist(list, first, last)
  last = last or -1
  if first < 0 then first = #list + first + 1 end
  if last < 0 then last = #list + last + 1 end
  return table.move(list, math.max(first, 1), math.min(last, #list), 1, {})
end

function public.repeated(element, count)
  local list = {}
  for i = 1, count do list[i] = element end
  return list
end

function public.product(list)
  local result = 1
  for i = 1, #list do result = result * list[i] end
  return result
end

function public.same(a, b)
  if type(a) ~= "table" or type(b) ~= "table" then return a == b end
  return #a == #b and public.all(a, function(element, i) return public.same(element, b[i]) end)
end

core.same = public.same

function public.find(list, element)
  for i = 1, #list do
    if list[i] == element then return i end
  end
  return nil
end

function core.words(text)
  local list = {}
  for word in text:gmatch "%S+" do list[#list + 1] = word end
  return list
end

function core.keys(entries)
  local list = {}
  for key in pairs(entries) do list[#list + 1] = key end
  return list
end

function core.show(thing)
  if type(thing) == "table" and not getmetatable(thing) then
    return "[" .. table.concat(public.map(thing, core.show), ", ") .. "]"
  end
  if math.type(thing) == "float" then return ("%.7g"):format(thing) end
  return type(thing) == "function" and "a function" or tostring(thing)
end

function core.format(format, ...)
  local arguments = table.pack(...)
  for i = 1, arguments.n do
    if type(arguments[i]) == "table" then arguments[i] = core.show(arguments[i]) end
  end
  return format:format(table.unpack(arguments, 1, arguments.n))
end

local function suggestion(name, known, meant)
  local nearest = meant or core.nearest_name(tostring(name), known)
  if nearest then return ('; did you mean "%s"?'):format(nearest) end
  return #known > 0 and #known <= 16 and "; there are: " .. table.concat(known, ", ") or ""
end

-- The end of a message: `what "name"`, then the name that was `meant` if that is given, or else the nearest of the
-- known names, or all of them if they are few.
function core.unknown(what, name, known, meant)
  return ('%s "%s"%s'):format(what, name, suggestion(name, known, meant))
end

-- A metatable under which reading a name outside the set is an error, and not a silent nil.
function core.only_names(names, what)
  return {
    __index = function(_, name)
      if not names[name] then error("there is no " .. core.unknown(what, name, core.keys(names))) end
    end,
  }
end

-- Checks a declaration's table against the Lua types that its fields may have.
function core.check_fields(what, declaration, types)
  if type(declaration) ~= "table" then error(what .. " must be followed by a table") end
  for name, content in pairs(declaration) do
    if not types[name] then error(what .. " has no " .. core.unknown("field", name, core.keys(types))) end
    if not types[name]:find(type(content), 1, true) then
      error(("`%s` of %s must be a %s, not a %s"):format(name, what, types[name], type(content)))
    end
  end
end

function public.fail(...) core.fail_at_node(core.format(...)) end

function public.check(condition, ...)
  if not condition then public.fail(...) end
  return condition
end

local function requirement(holds, complaint)
  return function(a, b, ...)
    if not holds(a, b) then core.fail_at_node(... and core.format(...) or complaint:format(a, b), true) end
  end
end
public.require_equal = requirement(core.require_equal, "sizes %s and %s must be equal")
public.require_at_least = requirement(core.require_at_least, "size %s must be at least %s")

public.dtype_name, public.dtype_number = core.dtype_name, core.dtype_number

function public.language(version)
  if math.type(version) ~= "integer" or version < 1 then error "the language's version is a whole number from 1" end
  if version > LANGUAGE_VERSION then
    error(("this file needs version %d of the rule language, and this aotc has %d"):format(version, LANGUAGE_VERSION))
  end
end

local withheld = core.words [[os io require package debug coroutine dofile loadfile load print pcall xpcall next
                              collectgarbage]]

setmetatable(public, {
  __index = function(_, name)
    if name:find "^%u" then return core.operator_handle(name) end
    if public.find(withheld, name) then
      error(('"%s" is not available: rule files run in a sandbox, with no access to the system'):format(name))
    end
    error("unknown " .. core.unknown("name", name, core.keys(public)))
  end,
})

local file_globals = {
  __index = public,
  __newindex = function(_, name) error(('cannot set the global "%s"; declare it `local`'):format(name)) end,
  __metatable = "globals",
}

local modules, LOADING = {}, {}

local function import(name, importer, is_users)
  if type(name) ~= "string" or not name:find "^[%w_]+$" then error "import takes a name of letters, digits and _" end
  if core.is_building() then error "import belongs at the top of a file" end
  local path, text, module_is_users = core.find_module(name, is_users and importer or nil)
  if not path then error(("there is no lib/%s.lua to import"):format(name)) end
  if modules[path] == LOADING then error(("lib/%s.lua imports itself"):format(name)) end
  if modules[path] == nil then
    modules[path] = LOADING
    modules[path] = core.run_file(text, path, module_is_users) or false
  end
  return modules[path]
end

-- While a file runs, core.file says whose it is.
function core.run_file(text, path, is_users)
  local globals = { import = function(name) return import(name, path, is_users) end }
  local outer = core.file
  if is_users then core.trace_lines() end
  core.file = { path = path, text = text, is_users = is_users }
  local result = core.load(text, path, setmetatable(globals, file_globals))()
  core.file = outer
  return result
end
