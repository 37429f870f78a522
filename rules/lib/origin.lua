-- Where a value comes from. Every search is bounded, so that long chains stay cheap.
local origin = {}

local SEARCH_LIMIT = 16
local PRODUCT = any_of(MatMul, aotc.Conv)
local WINDOW = any_of(aotc.Conv, aotc.IntegerConv, aotc.BinaryConv, aotc.MaxPool, aotc.AveragePool)
local KEEPS_ORDER = any_of(
  Concat, Pad, Resize, Gather, aotc.Quantize, aotc.Dequantize, aotc.IntegerArithmetic, aotc.Lookup
)

function origin.is(value, operator)
  local node = value.producer
  return node ~= nil and node:is(operator)
end

function origin.is_product(value) return origin.is(value, PRODUCT) end

local function variables(node)
  return filter(node.inputs, function(value) return value and not value.is_known end)
end

-- The node that alone reads the value, or nil.
function origin.only_reader(value) return value.uses == 1 and not value.is_output and value.readers[1] or nil end

-- The value that `value` is a view of, and whether nothing else reads either. It stops at an Expand.
local function base_of(value)
  local is_private = origin.only_reader(value)
  for _ = 1, SEARCH_LIMIT do
    if not origin.is(value, View) or origin.is(value, Expand) then break end
    value = value.producer.inputs[1]
    is_private = is_private and origin.only_reader(value)
  end
  return value, is_private
end

-- Whether the value is a product's result, or that after elementwise operators whose other operands are constants.
function origin.follows_product(value)
  for _ = 1, SEARCH_LIMIT do
    local inputs = origin.is(value, Elementwise) and variables(value.producer)
    if not inputs or #inputs ~= 1 then break end
    value = inputs[1]
  end
  return origin.is_product(value)
end

-- Whether a convolution or a pool decided the order of the value's elements.
function origin.is_channels_last(value)
  local queue = { value }
  for i = 1, SEARCH_LIMIT do
    if not queue[i] then break end
    local node = queue[i].producer
    if node and node:is(WINDOW) then return true end
    if node and (node:is(Elementwise) or node:is(View) or node:is(KEEPS_ORDER)) then
      table.move(variables(node), 1, SEARCH_LIMIT, #queue + 1, queue)
    end
  end
  return false
end

local function weight(value)
  local base, is_private = base_of(value)
  if not base.producer or origin.is(base, Expand) then return 1 end
  return 2 + (origin.is_channels_last(base) and 2 or 0) + (is_private and origin.follows_product(base) and 1 or 0)
end

-- The operand whose layout a node should take on: a convolution's result before any other, and an input last. The
-- choice ignores views, so it still holds after a rewrite has moved them. A rule that
-- followed just any operand would hand one Transpose back and forth between two of them.
function origin.leader(operands)
  operands = filter(operands, function(value) return not value.is_known end)
  if #operands < 2 then return operands[1] end
  local best, best_weight = nil, 0
  for _, value in ipairs(operands) do
    local value_weight = weight(value)
    local is_larger = best and value_weight == best_weight and high(value.count) > high(best.count)
    if value_weight > best_weight or is_larger then best, best_weight = value, value_weight end
  end
  return best
end

-- The operand of full size whose layout the node should take on, if this operator makes it.
function origin.leader_of(node, operator)
  local function is_full(value) return value and same(value.dims, node.output.dims) end
  local leader = origin.leader(filter(node.inputs, is_full))
  return leader and origin.is(leader, operator) and leader or decline "another operand leads"
end

return origin
