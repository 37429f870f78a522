-- Lays out the lines of a function for people to read: indented by their braces, without the blocks that fence nothing
-- in, and without the indices that nothing uses. Templates can then open a block or name an index whenever in doubt.

-- A list of statements. One that opens a block is a table: `head`, its own statements, and `tail` unless the next
-- statement's head closes it, as "} else {" does. Nil if braces stand where this does not look for them.
local function parse(lines)
  local block, outer = {}, {}
  for _, text in ipairs(lines) do
    local closes, opens = text:sub(1, 1) == "}", text:sub(-1) == "{"
    if closes then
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

local function declares_nothing(block)
  for _, statement in ipairs(block) do
    local has_two_words = type(statement) == "string" and statement:find("^[%w_]+ +[%w_*]")
    if has_two_words and not statement:find("^return") then return false end
  end
  return true
end

local function note_words(text, words)
  for word in text:gmatch("[%a_][%w_]*") do words[word] = true end
end

-- Works from the last statement back, so that `words` holds all that a declaration's scope mentions.
local function tidy(block, words)
  local kept = {}
  for i = #block, 1, -1 do
    local statement = block[i]
    if type(statement) == "table" then
      local inside = {}
      tidy(statement, inside)
      for word in pairs(inside) do words[word] = true end
      note_words(statement.head .. " " .. (statement.tail or ""), words)
      local stands_alone = type(block[i - 1]) ~= "string" or block[i - 1]:sub(-1) == ";"
      local is_bare = statement.head == "{" and statement.tail == "}" and stands_alone
      local dissolves = is_bare and (#block == 1 or declares_nothing(statement))
      for j = dissolves and #statement or 0, 1, -1 do kept[#kept + 1] = statement[j] end
      kept[#kept + 1] = not dissolves and statement or nil
    else
      local index, value = statement:match("^const ptrdiff_t ([%w_]+) = ([^=;]*);$")
      if not index or words[index] or value:find("++", 1, true) then
        kept[#kept + 1] = statement
        note_words(statement, words)
      end
    end
  end
  for i = 1, math.max(#block, #kept) do block[i] = kept[#kept + 1 - i] end
end

local function write(block, indent, out)
  for _, statement in ipairs(block) do
    if type(statement) == "string" then
      out[#out + 1] = indent .. statement .. "\n"
    else
      out[#out + 1] = indent .. statement.head .. "\n"
      write(statement, indent .. "    ", out)
      out[#out + 1] = statement.tail and indent .. statement.tail .. "\n"
    end
  end
  return out
end

function lay_out(lines)
  local body = parse(lines)
  if body then tidy(body, {}) end
  return table.concat(write(body or lines, "    ", {}))
end
