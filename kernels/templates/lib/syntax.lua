-- Turns a template into Lua, line for line. docs/kernels.md has the language.
local HOLE = "\1"
local KEYWORDS = { ["if"] = true, ["else"] = true, ["while"] = true, ["return"] = true, typedef = true }

-- The text with a HOLE for each ${...}, and their expressions.
local function cut_holes(text)
  local holes = {}
  return text:gsub("%$(%b{})", function(hole)
    holes[#holes + 1] = "(" .. hole:sub(2, -2) .. ")"
    return HOLE
  end), holes
end

-- The names that a statement declares. `sum${i}` declares the stem of a family.
local function declared_by(skeleton)
  local names = {}
  local head = skeleton:gsub("^for %(", ""):gsub("%b()", ""):gsub("%b[]", ""):gsub("%b{}", ""):match "^[^;]*"
  if not head:find "^[%w_\1]+ +[%w_\1*]" or KEYWORDS[head:match "^%a*"] then return names end
  for declarator in head:gmatch "[^,]+" do
    names[#names + 1] = declarator:match "^[^=]*":match "([%w_\1]*)%s*$":match "^%a[%w_]*"
  end
  return names
end

-- The call that writes a line. Each of the `variables` in it stands for the Lua variable of that name.
local function writing(skeleton, holes, variables)
  local parts, position, taken = {}, 1, 0
  for first, word, after in skeleton:gmatch "()([%w_\1]+)()" do
    local stem = word:match "^[%w_]*"
    if variables[stem] and not skeleton:sub(first - 1, first - 1):find "[.>]" then
      parts[#parts + 1] = ("%q, _name(%s)"):format(skeleton:sub(position, first - 1), stem)
      position = first + #stem
    end
    for at in skeleton:sub(first, after - 1):gmatch "()\1" do
      taken = taken + 1
      parts[#parts + 1] = ("%q, %s"):format(skeleton:sub(position, first + at - 2), holes[taken])
      position = first + at
    end
  end
  return ("_line(%s%s%q);"):format(table.concat(parts, ", "), #parts > 0 and ", " or "", skeleton:sub(position))
end

-- A line of C, in a template whose C variables are Lua variables too.
local function hygienic_line(text, variables)
  local statement, modifier = text:match "^(.*%S)%s%s+%% (%l.*)$"
  if modifier then
    local bindings, lua = hygienic_line(statement, variables)
    return bindings, ("%s %s %s end"):format(modifier, modifier:find "^if" and "then" or "do", lua)
  end
  local skeleton, holes = cut_holes(text)
  local bindings, lua = "", writing(skeleton, holes, variables)
  for _, name in ipairs(declared_by(skeleton)) do bindings = bindings .. ("local @ = fresh '@'; "):gsub("@", name) end
  local index = skeleton:match "^for %(ptrdiff_t ([%w_]+) = 0; %1 < \1; %1%+%+%) {$"
  if index then lua = ("if %s == 1 then %s = 0; _line '{' else %s end"):format(holes[1], index, lua) end
  return bindings, lua
end

-- Returns the Lua, and whether the template declares its parameters.
return function(template)
  local variables, is_hygienic = {}, ("\n" .. template):find '\n%s*%%%s*takes%s*"[^"]*"%s*\n' ~= nil
  for text in (is_hygienic and template or ""):gmatch "%S[^\n]*" do
    for _, name in ipairs(declared_by((cut_holes(text)))) do variables[name] = true end
  end
  return template:gsub("[^\n]+", function(text)
    text = text:match "^%s*(.-)%s*$"
    local taken = text:match '^%%%s*takes%s*"([^"]+)"$'
    if taken then return ("local %s = takes %q"):format(taken:gsub("%?", ""):gsub(" +", ", "), taken) end
    if text:sub(1, 1) == "%" or text == "" then return text:sub(2) end
    if is_hygienic and not text:find "^/%*" then return table.concat { hygienic_line(text, variables) } end
    local skeleton, holes = cut_holes(text)
    return writing(skeleton, holes, {})
  end), is_hygienic
end
