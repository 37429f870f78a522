-- Lays out the lines of a function for people to read: indented by their braces, without the blocks that fence nothing
-- in, and without the constants that nothing uses. Templates can then open a block or name a value whenever in doubt.
local FRESH = "%f[%w_]([%w_]-)__%d+_([%w_]*)"

-- A list of statements. One that opens a block is a table: `head`, its own statements, and `tail` unless the next
-- statement's head closes it, as "} else {" does. Nil if braces stand where this does not look for them.
local function parse(lines)
  local block, outer = {}, {}
  for _, text in ipairs(lines) do
    local closes, opens = text:sub(1, 1) == "}", text:sub(-1) == "{"
    local before = block[#block]
    if (before == "RT_UNROLL" or before == "RT_NO_UNROLL") and text == "{" then block[#block] = nil end
    if closes then
      if block.head == "if (1) {" and text == "}" then block.head = "{" end
      block.tail = not opens and text or nil
      block = table.remove(outer)
      if not block then return nil end
    end
    if opens then
      local inner = { head = text }
      block[#block + 1], outer[#outer + 1] = inner, block
      block = inner
    elseif not closes then
      block[#block + 1] = text
    end
  end
  return #outer == 0 and block or nil
end

-- Fresh names need no fence, but an array gives its stack back at the end of one.
local function declares_nothing(block)
  for _, statement in ipairs(block) do
    local has_two_words = type(statement) == "string" and statement:find("^[%w_]+ +[%w_*]")
    local is_harmless = has_two_words and (statement:find "^return" or statement:find "^[%w_ *]+__%d+_[%w_]* = ")
    if has_two_words and not is_harmless then return false end
  end
  return true
end

-- `words` has the moment at which each was last seen, by a clock of its own at [1].
local function note_words(text, words)
  local now = words[1] + 1
  for word in text:gmatch("[%a_][%w_]*") do words[word] = now end
  words[1] = now
end

-- Works from the last statement back, so a declaration's scope mentions a word if that was seen since the block's end.
local function tidy(block, words)
  local kept, since = {}, words[1]
  for i = #block, 1, -1 do
    local statement = block[i]
    if type(statement) == "table" then
      tidy(statement, words)
      note_words(statement.head .. " " .. (statement.tail or ""), words)
      local stands_alone = type(block[i - 1]) ~= "string" or block[i - 1]:sub(-1) == ";"
      local is_bare = statement.head == "{" and statement.tail == "}" and stands_alone
      local dissolves = is_bare and (#block == 1 or declares_nothing(statement))
      for j = dissolves and #statement or 0, 1, -1 do kept[#kept + 1] = statement[j] end
      kept[#kept + 1] = not dissolves and statement or nil
    else
      local kind, name, value = statement:match "^([%w_ *]*[ *])([%w_]+) = ([^=;]*);$"
      local may_go = kind == "const ptrdiff_t " or kind and kind:find("const ", 1, true) and name:find "__%d+_"
      if not may_go or (words[name] or 0) > since or value:find("++", 1, true) then
        kept[#kept + 1] = statement
        note_words(statement, words)
      end
    end
  end
  for i = 1, math.max(#block, #kept) do block[i] = kept[#kept + 1 - i] end
end

-- Spells the fresh names in a text. A new one is its stem, with a number if that is taken, and joins the `scope`.
local function spell(text, names, scope)
  return (text:gsub("%f[%w_][%w_]-__%d+_[%w_]*", function(fresh)
    if names[fresh] then return names[fresh] end
    local stem = fresh:gsub(FRESH, "%1%2")
    local name, number = stem, 1
    while names[name] do
      number = number + 1
      name = stem .. (stem:find "%d$" and "_" or "") .. number
    end
    names[fresh], names[name], scope[#scope + 1] = name, true, fresh
    return name
  end))
end

local function write(block, indent, names, scope, out)
  for _, statement in ipairs(block) do
    local inner = {}
    local text = type(statement) == "string" and statement or statement.head
    out[#out + 1] = indent .. spell(text, names, text:find "^for .*{$" and inner or scope) .. "\n"
    if text ~= statement then
      write(statement, indent .. "    ", names, inner, out)
      out[#out + 1] = statement.tail and indent .. spell(statement.tail, names, scope) .. "\n"
      for _, fresh in ipairs(inner) do names[names[fresh]], names[fresh] = nil, nil end
    end
  end
  return out
end

-- `parameters` is a text with the names that the function has from outside.
return function(lines, parameters)
  local body, names = parse(lines), { 0 }
  if body then tidy(body, { 0 }) end
  note_words(parameters .. " " .. table.concat(lines, " "):gsub(FRESH, ""), names)
  return table.concat(write(body or lines, "    ", names, {}, {}))
end
