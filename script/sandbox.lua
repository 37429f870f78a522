-- Takes out of Lua's library whatever reaches outside, escapes the caps, or differs from run to run.
-- luacheck: globals _G math string table

local next, set_metatable, unstable_sort = next, setmetatable, table.sort

for name in ("collectgarbage dofile load loadfile next pcall print warn xpcall"):gmatch "%S+" do
  _G[name] = nil
end
math.random, math.randomseed, string.dump = nil, nil, nil

-- Numbers come first, then strings.
function _G.pairs(entries)
  local keys, names, position = {}, {}, 0
  for key in next, entries do
    local list = type(key) == "string" and names or type(key) == "number" and keys
    if not list then error "pairs can only order numbers and strings" end
    list[#list + 1] = key
  end
  unstable_sort(keys)
  unstable_sort(names)
  table.move(names, 1, #names, #keys + 1, keys)
  return function()
    position = position + 1
    local key = keys[position]
    return key, key and entries[key]
  end
end

-- Lua's own sort picks pivots by the clock, which shows in the order of ties.
function table.sort(list, before)
  before = before or function(a, b) return a < b end
  local items, order = table.move(list, 1, #list, 1, {}), {}
  for i = 1, #items do order[i] = i end
  unstable_sort(order, function(i, j)
    if i < j then return not before(items[j], items[i]) end
    return i > j and before(items[i], items[j])
  end)
  for i = 1, #items do list[i] = items[order[i]] end
end

-- Finalisers run outside the instruction count, and weak tables follow the collector.
function _G.setmetatable(object, metatable)
  if metatable and (rawget(metatable, "__gc") ~= nil or rawget(metatable, "__mode") ~= nil) then
    error "__gc and __mode are not available"
  end
  return set_metatable(object, metatable)
end
