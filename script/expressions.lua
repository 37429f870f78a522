-- The `elementwise` field of an operator: a vector expression, read into terms. Kernels write the terms out, and the
-- reference builds the same terms from operators.
local core = ...
local public = core.public

local HIGHEST_POWER = 8

local function build(name, ...) return core.build(name, { ... })[1] end

-- By word: its operands, each a vector or a mask, and what it means.
local words = {
  vec_fma = { "vvv", function(a, b, c) return a * b + c end },
  vec_fnma = { "vvv", function(a, b, c) return c - a * b end },
  vec_select = { "mvv", function(...) return build("Where", ...) end },
  vec_rounded = { "v", function(x) return x end },
  vec_expm1 = { "v", function(x) return (build("Exp", x:cast "float64") - 1):cast(x.dtype) end },
  vec_gelu_tanh = { "v", function(x) return core.build("Gelu", { x, approximate = "tanh" })[1] end },
}

local function define_words(operands, is_mask, text)
  for word, name in text:gmatch "(%S+)=(%S+)" do
    words["vec_" .. word] = { operands, function(...) return build(name, ...) end, is_mask = is_mask }
  end
end
define_words("vv", true, "less=Less less_equal=LessOrEqual equal=Equal")
define_words("vv", false, "add=Add sub=Sub mul=Mul div=Div max=Max min=Min maximum=Max minimum=Min")
define_words("v", false, [[abs=Abs neg=Neg sqrt=Sqrt floor=Floor ceil=Ceil round=Round exp=Exp log=Log sigmoid=Sigmoid
                           silu=Swish tanh=Tanh erf=Erf gelu=Gelu sin=Sin cos=Cos softplus=Softplus mish=Mish]])

-- A term is a number, an `input` by its position, an `attribute` by its name, or a `word` with its operands.
local term_class = {}

local function is_mask(term) return type(term) == "table" and term.word and words[term.word].is_mask end

local function check_kind(term, kind, what)
  if type(term) ~= "number" and getmetatable(term) ~= term_class or (kind == "m") ~= (is_mask(term) or false) then
    error(what .. " must be " .. (kind == "m" and "a comparison, such as vec_less(a, b)" or "a vector or a number"))
  end
end

local function apply(word, ...)
  local kinds, count = words[word][1], select("#", ...)
  if count ~= #kinds then
    error(("%s takes %d operand%s, not %d"):format(word, #kinds, #kinds > 1 and "s" or "", count))
  end
  for i = 1, count do check_kind(select(i, ...), kinds:sub(i, i), ("operand %d of %s"):format(i, word)) end
  return setmetatable({ word = word, ... }, term_class)
end

for _, name in ipairs { "add", "sub", "mul", "div" } do
  term_class["__" .. name] = function(a, b) return apply("vec_" .. name, a, b) end
end

function term_class.__unm(x) return apply("vec_neg", x) end

function term_class.__pow(x, power)
  if not public.find(public.range(1, HIGHEST_POWER + 1), power) then
    error(("^ takes a whole power from 1 to %d; for others, use vec_exp and vec_log"):format(HIGHEST_POWER))
  end
  return power == 1 and x or x ^ (power - 1) * x
end

function term_class.__lt() error "vectors are compared with vec_less, vec_less_equal and vec_equal" end
term_class.__le = term_class.__lt

local function names_of(definition)
  local names = { vec_splat = function(number) return number end, vec_zero = function() return 0 end }
  for word in pairs(words) do
    names[word] = function(...) return apply(word, ...) end
  end
  for i, input in ipairs(definition.input_specs) do names[input.name] = setmetatable({ input = i }, term_class) end
  for _, spec in ipairs(definition.specs) do names[spec.name] = setmetatable({ attribute = spec.name }, term_class) end
  return setmetatable(names, {
    __index = function(_, name)
      if core.runtime_words()[name] then error(name .. " is not a word that `elementwise` takes: use a `kernel`") end
      local meant = rawget(names, "vec_" .. name) and "vec_" .. name
      error("there is no " .. core.unknown("word or input", name, core.keys(names), meant))
    end,
  })
end

-- Lua reads the text, once C's spellings are gone and the last statement returns. Every line keeps its number.
local function as_lua(text)
  text = text:gsub("/%*.-%*/", function(comment) return (comment:gsub("[^\n]", "")) end)
  text = text:gsub("%f[%w_]const%s", " "):gsub("%f[%w_]vec%f[%s]", ""):gsub("%f[%w_]vec_mask%f[%s]", "")
  text = text:gsub("%f[%w_.](%d*%.%d*[eE]?[-+]?%d*)f%f[^%w_]", "%1")
  text = text:gsub("%f[%w_]return%f[^%w_]", ""):gsub("[%s;]+$", "")
  local definitions, last = text:match "^(.*;)(.*)$"
  return (definitions or "") .. " return " .. (last or text)
end

-- The words that the result needs, each after its operands. An operand is then the position of an input or, counting on
-- from those, of a word; an attribute's name; or a number in a list.
local function in_order(result, definition)
  local list, places, is_read = {}, {}, {}
  local function operand(term)
    if type(term) == "number" then return { term } end
    if term.input then is_read[term.input] = true end
    if term.word and not places[term] then
      local step = public.map(term, operand)
      step.word = term.word
      table.insert(list, step)
      places[term] = #definition.input_specs + #list
    end
    return term.input or term.attribute or places[term]
  end
  operand(type(result) == "table" and result.word and result or apply("vec_mul", result, 1))
  for i, input in ipairs(definition.input_specs) do
    if not is_read[i] then error(('the expression does not use the input "%s"'):format(input.name)) end
  end
  return list
end

local STEPS = core.words "vec_less vec_less_equal vec_equal vec_floor vec_ceil vec_round"
local LIFTS = core.words "vec_exp vec_sigmoid vec_softplus"

-- A bit for each input in which a small error can become a large one, as ir/singular.c finds for other operators.
local function singular_inputs(steps, input_count)
  local sources, signed, found = {}, {}, 0 -- by operand: the inputs that reach it, and those that no lift has passed
  for i = 1, input_count do sources[i], signed[i] = 1 << (i - 1), 1 << (i - 1) end
  for i, step in ipairs(steps) do
    local all, unlifted = 0, 0
    for position, operand in ipairs(step) do
      all, unlifted = all | (sources[operand] or 0), unlifted | (signed[operand] or 0)
      local is_pole = step.word == "vec_sqrt" or step.word == "vec_log" or step.word == "vec_div" and position == 2
      found = found | (is_pole and signed[operand] or 0) | (public.find(STEPS, step.word) and all or 0)
    end
    sources[input_count + i], signed[input_count + i] = all, public.find(LIFTS, step.word) and 0 or unlifted
  end
  return found
end

local function operand_text(operand)
  return type(operand) == "table" and ("{%q}"):format(operand[1]) or ("%q"):format(operand)
end

-- As a kernel's description holds it.
local function described(steps)
  return table.concat(public.map(steps, function(step)
    local operands = table.concat(public.map(step, operand_text), ",")
    return ("{word=%q,is_mask=%s,%s}"):format(step.word, words[step.word].is_mask or false, operands)
  end), ",")
end

local function reference(steps, definition)
  return function(n)
    local values = public.map(definition.input_specs, function(input) return n[input.name] end)
    local function value_of(operand)
      return values[operand] or public.constant(type(operand) == "table" and operand[1] or n[operand], values[1].dtype)
    end
    for _, step in ipairs(steps) do
      table.insert(values, words[step.word][2](table.unpack(public.map(step, value_of))))
    end
    return values[#values]
  end
end

local function check_signature(what, definition)
  local inputs = definition.input_specs
  if #inputs == 0 or not public.all(inputs, function(input) return not (input.is_optional or input.is_list) end) then
    error(what .. " is elementwise, so it needs inputs, and none can be optional or a list")
  end
  for _, spec in ipairs(definition.specs) do
    if spec.kind ~= "int" and spec.kind ~= "float" then
      error(('%s is elementwise, so its attribute "%s" must be a number'):format(what, spec.name))
    end
  end
end

-- `text` has the lines that it has in `file`.
function core.define_elementwise(what, definition, text, file)
  check_signature(what, definition)
  local result = core.load(as_lua(text), file, names_of(definition))()
  check_kind(result, "v", "the expression's result")
  local steps = in_order(result, definition)
  definition.expression, definition.classes = described(steps), core.classes.Elementwise
  definition.singular_inputs = singular_inputs(steps, #definition.input_specs)
  definition.expand = definition.expand or reference(steps, definition)
end
