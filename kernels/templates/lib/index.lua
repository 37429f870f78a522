-- Index arithmetic and loops. An index is an integer, a size, or C text; whatever is known folds away.

local function is_text(value) return type(value) == "string" end

local function as_factor(value)
  local text = code(value)
  return text:gsub("%b()", ""):find("[-+?/%%]", 2) and "(" .. text .. ")" or text
end

function plus(...)
  local texts, known = {}, 0
  for _, term in ipairs { ... } do
    if is_text(term) then texts[#texts + 1] = term else known = known + term end
  end
  if #texts == 0 then return known end
  local text = table.concat(texts, " + ")
  if known == 0 then return text end
  return is_fixed(known) and known < 0 and text .. " - " .. -known or text .. " + " .. code(known)
end

function times(a, b)
  if not is_text(a) and not is_text(b) then return a * b end
  if a == 0 or b == 0 then return 0 end
  if a == 1 then return b end
  if b == 1 then return a end
  return as_factor(a) .. " * " .. as_factor(b)
end

function divide_up(a, b) return (a + b - 1) // b end

function at_most(index, limit)
  return is_text(index) and ("rt_min(%s, %s)"):format(index, code(limit)) or min(index, limit)
end

function product_of(extents)
  local count = 1
  for _, extent in ipairs(extents) do count = count * extent end
  return count
end

-- A copy of a list of indices with `amount` added on one axis. Indices that are left out are 0.
function moved(index, axis, amount)
  local copy = {}
  for key, value in pairs(index) do copy[key] = value end
  if axis then copy[axis] = plus(copy[axis] or 0, amount) end
  return copy
end

function offset_of(index, strides)
  local offset = 0
  for axis, stride in ipairs(strides) do offset = plus(offset, times(index[axis] or 0, stride)) end
  return offset
end

-- Runs body(i) for i from 0 to count - 1. A single turn needs no loop. `hint` is a line to put before the loop.
function loop(name, count, body, hint)
  if count == 1 then
    line("{")
    body(0)
  else
    if hint then line(hint) end
    line("for (ptrdiff_t ", name, " = 0; ", name, " < ", count, "; ", name, "++) {")
    body(name)
  end
  line("}")
end

-- Opens a block that runs under a C condition, or always if that is false or nil.
function open_block(condition) line(condition and "if (" .. condition .. ") {" or "{") end

-- Runs body(i, count) along an extent: whole vectors with no count, then the part that is left. It may start at a later
-- one, and take another `step` than the lanes.
function each_vector(name, extent, body, first, step)
  local rest = extent % (step or lanes)
  local whole = extent - rest
  if whole ~= (first or 0) then
    line("for (ptrdiff_t ", name, " = ", first or 0, "; ", name, " < ", whole, "; ", name, " += ", step or lanes, ") {")
    body(name)
    line("}")
  end
  if rest == 0 then return end
  open_block(not is_fixed(rest) and code(rest) .. " > 0")
  body(whole, rest)
  line("}")
end

-- Splits a flat position into an index for each extent, the last the fastest.
function unflatten(position, extents)
  local indices, inner = {}, 1
  for i = #extents, 1, -1 do
    local outermost = true
    for j = 1, i - 1 do outermost = outermost and extents[j] == 1 end
    local text = inner == 1 and as_factor(position) or as_factor(position) .. " / " .. code(inner)
    if extents[i] == 1 or extents[i] == 0 or inner == 0 then
      indices[i] = 0
    elseif outermost and inner == 1 then
      indices[i] = position
    else
      indices[i] = fresh("i")
      line("const ptrdiff_t ", indices[i], " = ", outermost and text or text .. " % " .. code(extents[i]), ";")
    end
    inner = inner * extents[i]
  end
  return indices
end

-- Runs body(indices) for every combination of indices below the extents.
function nest(stem, extents, body, hint)
  local function level(indices)
    if #indices == #extents then return body(indices) end
    loop(fresh(stem), extents[#indices + 1], function(index)
      level(moved(indices, #indices + 1, index))
    end, hint)
  end
  level {}
end

local task, first_task

-- The outer loop of a kernel that has tasks: body(i, j, ...) for every combination of indices below the extents.
-- With threads, each takes a run of consecutive tasks.
function each_task(extents, body)
  if threads == 1 then return nest("task", extents, function(indices) body(table.unpack(indices)) end) end
  local count, end_task = product_of(extents), fresh "end_task"
  task, first_task = fresh "task", fresh "first_task"
  line("const ptrdiff_t ", first_task, " = ", count, " * part / parts;")
  line("const ptrdiff_t ", end_task, " = ", count, " * (part + 1) / parts;")
  line("for (ptrdiff_t ", task, " = ", first_task, "; ", task, " < ", end_task, "; ", task, "++) {")
  body(table.unpack(unflatten(task, extents)))
  line("}")
end

-- The C condition that a task is the first that its thread runs with these outer indices. `index` is its last one.
function starts_run(index)
  return index == 0 or index .. " == 0" .. (threads > 1 and " || " .. task .. " == " .. first_task or "")
end

-- Joins each run of `axes` that every list of strides walks as if it were one, and drops those of extent 1.
-- Returns a list of { extent, axis }: the joined index goes in that axis, the innermost of its run.
function join_axes(dims, axes, stride_lists)
  local joined = {}
  for _, axis in ipairs(axes) do
    local outer = joined[#joined]
    local follows = outer ~= nil
    for _, strides in ipairs(stride_lists) do
      follows = follows and strides[outer.axis] == strides[axis] * dims[axis]
    end
    if dims[axis] ~= 1 then
      joined[#joined + (follows and 0 or 1)] = { extent = dims[axis] * (follows and outer.extent or 1), axis = axis }
    end
  end
  return joined
end

-- The extents of such a list, and then any more that are given.
function extents_of(joined, ...)
  local extents = {}
  for i, entry in ipairs(joined) do extents[i] = entry.extent end
  return table.move({ ... }, 1, select("#", ...), #joined + 1, extents)
end

-- A copy of a position, moved by an index for each entry of such a list.
function placed(position, joined, indices)
  for i, entry in ipairs(joined) do position = moved(position, entry.axis, indices[i]) end
  return position
end

-- The integers from first to last.
function range(first, last)
  local list = {}
  for i = first, last do list[#list + 1] = i end
  return list
end
