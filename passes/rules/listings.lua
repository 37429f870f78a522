-- The operator table as text: for people and scripts, and as definitions for the Lua language server.
local core = ...
local public = core.public

local function all_operators()
  local names = core.operator_names()
  table.sort(names)
  return public.map(public.filter(names, core.find_operator), core.find_operator)
end

local function kind_of(operator)
  if operator.is_composition then return "definition" end
  if operator.kernel or operator.elementwise then return "kernel" end
  return (operator.call or operator.is_library) and "library" or "c"
end

local function operators()
  local lines = public.map(all_operators(), function(operator)
    local fields = { operator.name, kind_of(operator), operator.inputs, operator.path or "", operator.doc or "" }
    return table.concat(fields, "\t")
  end)
  for name, steps in pairs(core.upgrades) do
    local last = steps[#steps]
    if not core.find_operator(name) then
      table.insert(lines, table.concat({ name, "upgrade", "", last.path, last.doc or "" }, "\t"))
    end
  end
  table.sort(lines)
  return table.concat(lines, "\n") .. "\n"
end

local language = [[
---@meta aotc
-- The rule language of aotc, for the Lua language server. Written by `aotc rules --annotations`.

---@alias size integer
---@alias operand value|number|number[]
---@alias pattern value|string|number|table
---@alias operator fun(fields: table): value, ...

---@class value
---@field dtype string
---@field is_float boolean
---@field rank integer
---@field dims size[]
---@field count size
---@field is_constant boolean
---@field is_known boolean
---@field values number[]?
---@field number number?
---@field producer node?
---@field readers node[]
---@field uses integer
---@field is_output boolean
---@field dim fun(self: value, axis: integer): size
---@field axis fun(self: value, axis: integer): integer
---@field all fun(self: value, number: number): boolean
---@field reshape fun(self: value, dims: size[]): value
---@field transpose fun(self: value, perm: integer[]): value
---@field expand fun(self: value, dims: size[]): value
---@field cast fun(self: value, dtype: string|integer): value
---@field slice fun(self: value, axis: integer, first: size, limit: size, step: integer?): value
---@field along fun(self: value, axis: integer, rank: integer): value
---@operator add(operand): value
---@operator sub(operand): value
---@operator mul(operand): value
---@operator div(operand): value
---@operator pow(operand): value
---@operator unm: value

---@class node
---@field op string
---@field name string
---@field inputs value[]
---@field outputs value[]
---@field output value
---@field is fun(self: node, operator: function): boolean
---@field [string] any
---@overload fun(fields: table): value, ...

---@class rule_fields
---@field doc string?
---@field phase string? Any of "simplify layout arrange lower".
---@field required boolean?
---@field inexact boolean?
---@field match pattern
---@field when (fun(m: table<string, value|any>): any)?
---@field rewrite fun(m: table<string, value|any>): any
---@field examples (function|function[])?
---@field misses (function|function[])?

---@class operator_fields
---@field doc string?
---@field inputs string? Such as "x w b?".
---@field attributes table?
---@field expand (fun(n: table<string, value|any>): any)?
---@field shape (fun(n: table<string, value|any>): any)?
---@field elementwise string? Such as "x * vec_tanh(x)".
---@field kernel string?
---@field row_axes (integer[]|fun(n: table<string, value|any>): integer[])?
---@field strided boolean?
---@field call string?
---@field state (fun(n: table<string, value|any>): size)?
---@field setup string?
---@field teardown string?
---@field scratch (fun(n: table<string, value|any>): size)?

---@class upgrade_fields
---@field doc string?
---@field before integer?
---@field defaults table?
---@field drop string?
---@field to_inputs table<string, integer>?
---@field rewrite (fun(n: table, node: table): any)?

---@class node_fields
---@field [integer] any
---@field as string?
---@field shared boolean?
---@field like node?
---@field outputs integer?

aotc = {}
]]

local signatures = [[
rule(name: string): fun(fields: rule_fields)
operator(name: string): fun(fields: operator_fields)
upgrade(names: string): fun(fields: upgrade_fields)
language(version: integer)
import(name: string): any
op(name: string): operator
any_of(...: function): operator
Any(fields: node_fields): pattern
Elementwise(fields: node_fields): pattern
Reduction(fields: node_fields): pattern
View(fields: node_fields): pattern
any(name: string): any
const(name: string): pattern
known(name: string): pattern
scalar(name: string): pattern
near(number: number, tolerance: number?): pattern
either(...: pattern): pattern
optional(part: pattern): pattern
required(kind: string): table
maybe(part: pattern): pattern
where(part: pattern, condition: table|function): pattern
named(name: string, part: pattern): pattern
result(position: integer, part: pattern): pattern
each(part: pattern): pattern
some(part: pattern): pattern
siblings(name: string, part: pattern): pattern
constant(elements: number|table|function, dtype: string?, dims: size[]?): value
input(dims: table, dtype: string|number?, low: number?, high: number?): value
random(dims: size[], dtype: string|number?, low: number?, high: number?): value
dtype_name(number: integer): string?
dtype_number(name: string): integer
min(...: number): number
max(...: number): number
low(size: size): integer
high(size: size): integer
is_fixed(size: size): boolean
require_equal(a: size, b: size, ...: any)
require_at_least(a: size, b: size, ...: any)
fail(format: string, ...: any)
check(condition: any, format: string, ...: any): any
decline(format: string?, ...: any)
range(first: integer, limit: integer?): integer[]
map(list: table, f: function): table
filter(list: table, f: function): table
all(list: table, f: function): boolean
join(...: table): table
sublist(list: table, first: integer, last: integer?): table
repeated(element: any, count: integer): table
product(list: table): any
same(a: any, b: any): boolean
find(list: table, element: any): integer?
]]

local function annotate_operator(operator, lines)
  local class = operator.name:gsub("%.", "_") .. "_fields"
  table.insert(lines, ("\n---@class %s: node_fields"):format(class))
  for name, spec in pairs(operator.attributes) do
    table.insert(lines, ("---@field %s any? %s"):format(name, spec.kind))
  end
  table.insert(lines, ("\n---%sInputs: %s"):format(operator.doc and operator.doc .. " " or "", operator.inputs))
  table.insert(lines, ("---@type fun(fields: %s): value, ...\n%s = nil"):format(class, operator.name))
end

local function annotations()
  local lines = { language }
  for name, signature in signatures:gmatch "([%w_]+)([^\n]*)\n" do
    table.insert(lines, ("---@type fun%s\n%s = nil"):format(signature, name))
  end
  for _, operator in ipairs(all_operators()) do
    if operator.name:gsub("^aotc%.", ""):find "^%u[%w_]*$" then annotate_operator(operator, lines) end
  end
  return table.concat(lines, "\n") .. "\n"
end

return { operators = operators, annotations = annotations }
