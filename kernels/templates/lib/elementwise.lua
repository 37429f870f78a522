-- What each elementwise operator is, in the vector vocabulary. A bool is 0 or 1 of the kernel's element type.
--
-- A form is a pattern in which $1, $2, ... stand for the inputs, or a function of the step and its inputs that returns
-- one. What the vocabulary lacks is a scalar expression, applied to one lane after another.

local function is_float() return element:find("float") ~= nil end

local function fill(pattern, arguments)
  for i, argument in ipairs(arguments) do
    local _, mentions = pattern:gsub("%$" .. i, "")
    if mentions > 1 then arguments[i] = held(argument) end
  end
  return (pattern:gsub("%$(%d)", function(i) return arguments[tonumber(i)] end))
end

local function each_lane(pattern, arguments)
  if lanes == 1 then return "(vec)(" .. fill(pattern, arguments) .. ")" end
  local array, elements = fresh("lanes"), {}
  line("vec_element ", array, "[", #arguments, "][", lanes, "];")
  for i, argument in ipairs(arguments) do
    store_vector(array .. "[" .. i - 1 .. "]", argument)
    elements[i] = array .. "[" .. i - 1 .. "][@]"
  end
  local expression = pattern:gsub("%$(%d)", function(i) return elements[tonumber(i)] end)
  each_lane_do(lanes, elements[1] .. " = (vec_element)(" .. expression .. ");")
  return load_vector(array .. "[0]")
end

local function scalar(pattern)
  return function(_, arguments) return each_lane(pattern, arguments) end
end

local function libm(name, inputs)
  return function(...) return scalar(name .. (element == "float32" and "f(" or "(") .. (inputs or "$1") .. ")")(...) end
end

local function truth(mask) return "vec_select(" .. mask .. ", vec_splat(1), vec_zero())" end

local function negative_part(part) return "vec_select(vec_less($1, vec_zero()), " .. part .. ", $1)" end

local function hard_sigmoid(alpha, beta)
  return string.format("vec_min(vec_splat(1), vec_max(vec_zero(), vec_fma($1, %s, %s)))", splat(alpha), splat(beta))
end

local function literal_input(step, i) return type(step.inputs[i]) == "table" and step.inputs[i][1] or nil end

local POWERS = { "$1", "vec_mul($1, $1)", "vec_mul(vec_mul($1, $1), $1)", [0.5] = "vec_sqrt($1)" }

local forms = {
  Identity = "$1",
  Max = "vec_maximum($1, $2)",
  Min = "vec_minimum($1, $2)",
  Reciprocal = "vec_div(vec_splat(1), $1)",
  Sign = "vec_select(vec_less(vec_zero(), $1), vec_splat(1), " .. negative_part("vec_neg(vec_splat(1))") .. ")",
  Relu = "vec_max(vec_zero(), $1)",
  PRelu = negative_part("vec_mul($1, $2)"),
  Equal = truth("vec_equal($1, $2)"),
  Less = truth("vec_less($1, $2)"),
  LessOrEqual = truth("vec_less_equal($1, $2)"),
  Greater = truth("vec_less($2, $1)"),
  GreaterOrEqual = truth("vec_less_equal($2, $1)"),
  IsNaN = "vec_select(vec_equal($1, $1), vec_zero(), vec_splat(1))",
  Not = "vec_sub(vec_splat(1), $1)",
  And = "vec_min($1, $2)",
  Or = "vec_max($1, $2)",
  Xor = "vec_select(vec_equal($1, $2), vec_zero(), vec_splat(1))",
  Where = "vec_select(vec_equal($1, vec_zero()), $3, $2)",
  BitwiseAnd = scalar "$1 & $2",
  BitwiseOr = scalar "$1 | $2",
  BitwiseXor = scalar "$1 ^ $2",
  BitwiseNot = scalar "~$1",
}

local WORDS = "Neg Abs Sqrt Floor Ceil Round Exp Log Sin Cos Tanh Sigmoid Softplus Mish"
for name in ("Add Sub Div"):gmatch "%a+" do forms[name] = "vec_" .. name:lower() .. "($1, $2)" end
for name in WORDS:gmatch "%a+" do forms[name] = "vec_" .. name:lower() .. "($1)" end
for name in ("Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh"):gmatch "%a+" do forms[name] = libm(name:lower()) end

function forms.Mul(step)
  return step.is_delicate and is_float() and "vec_rounded(vec_mul($1, $2))" or "vec_mul($1, $2)"
end

function forms.Erf(_, arguments) return is_float() and "vec_erf($1)" or each_lane("erf($1)", arguments) end

function forms.Clip(_, arguments)
  local pattern = arguments[2] and "vec_max($2, $1)" or "$1"
  return arguments[3] and "vec_min($3, " .. pattern .. ")" or pattern
end

function forms.LeakyRelu(step)
  local alpha = step.attributes.alpha
  local scaled = "vec_mul($1, " .. splat(alpha) .. ")"
  return alpha > 0 and alpha <= 1 and "vec_max(" .. scaled .. ", $1)" or negative_part(scaled)
end

function forms.Elu(step) return negative_part("vec_mul(vec_expm1($1), " .. splat(step.attributes.alpha) .. ")") end

function forms.HardSigmoid(step) return hard_sigmoid(step.attributes.alpha, step.attributes.beta) end

function forms.HardSwish() return "vec_mul($1, " .. hard_sigmoid(1 / 6, 0.5) .. ")" end

function forms.Swish(step)
  local alpha = step.attributes.alpha
  return alpha == 1 and "vec_silu($1)" or "vec_mul($1, vec_sigmoid(vec_mul($1, " .. splat(alpha) .. ")))"
end

function forms.Gelu(step) return step.attributes.approximate == "tanh" and "vec_gelu_tanh($1)" or "vec_gelu($1)" end

function forms.IsInf(step, arguments)
  local positive, negative = step.attributes.detect_positive, step.attributes.detect_negative
  return each_lane(string.format("isinf($1) && ($1 > 0 ? %d : %d)", positive, negative), arguments)
end

function forms.Pow(step, arguments)
  local exponent = literal_input(step, 2)
  if POWERS[exponent] and (is_float() or exponent >= 1) then return POWERS[exponent] end
  if element == "float32" and exponent and exponent % 1 ~= 0 and math.abs(exponent) <= 4 then
    return "vec_exp(vec_mul(vec_log($1), " .. splat(exponent) .. "))"
  end
  if is_float() then return libm("pow", "$1, $2")(step, arguments) end
  return "(vec)rt_integer_power((int64_t)$1, (double)$2)"
end

function forms.Mod(step, arguments)
  if is_float() and step.attributes.fmod == 0 then return each_lane("rt_real_modulo($1, $2)", arguments) end
  if is_float() then return libm("fmod", "$1, $2")(step, arguments) end
  if element:sub(1, 1) == "u" then return "(vec)rt_unsigned_remainder($1, $2)" end
  return "(vec)rt_remainder($1, $2, " .. (step.attributes.fmod == 0 and 1 or 0) .. ")"
end

function forms.BitShift(step)
  if step.attributes.direction == "LEFT" then return "(vec)rt_shift_left((uint64_t)$1, (uint64_t)$2)" end
  return "(vec)rt_" .. (element:sub(1, 1) == "u" and "" or "signed_") .. "shift_right($1, (uint64_t)$2)"
end

-- A vector kernel converts as it loads and stores.
function forms.Cast(step)
  if step.dtype == "bool" then return "vec_select(vec_equal($1, vec_zero()), vec_zero(), vec_splat(1))" end
  if element == "float32" or lanes > 1 then return "$1" end
  return (is_float() or element == "uint64") and "(vec)$1" or "(vec)(int64_t)$1"
end

-- A user's expression. Its terms' operands are the positions of inputs and earlier terms, attributes, or numbers.
local function users_form(step, arguments)
  local values = {}
  for i, argument in ipairs(arguments) do values[i] = held(argument) end
  for _, term in ipairs(step.terms) do
    local texts = {}
    for i, operand in ipairs(term) do texts[i] = values[operand] or splat(step.attributes[operand] or operand[1]) end
    local call = term.word .. "(" .. table.concat(texts, ", ") .. ")"
    values[#values + 1] = (term.is_mask or term == step.terms[#step.terms]) and call or held(call)
  end
  return values[#values]
end

-- C text for one step, given that of its inputs.
function elementwise(step, arguments)
  if step.terms then return users_form(step, arguments) end
  local form = forms[step.op] or error("no kernel computes " .. step.op)
  return fill(type(form) == "string" and form or form(step, arguments), arguments)
end

local COSTS = {
  Identity = 0, Add = 1, Sub = 1, Mul = 1, Relu = 1, Neg = 1, Clip = 2, LeakyRelu = 2, PRelu = 3, HardSwish = 4,
}

-- Whether the epilogue is few enough instructions to be written out for every accumulator of a tile.
function epilogue_is_short()
  local cost = 0
  for _, step in ipairs(steps) do cost = cost + (COSTS[step.op] or 10) end
  return cost <= 5
end
