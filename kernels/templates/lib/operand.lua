-- Operands: each has a name, dtype, ctype, rank, dims and strides (in elements; 0 where the extent is 1).
-- A side has its dims and strides lined up with the axes of the result `y`.

-- What operands lack is nil, but for the names that the writer of a template is likely to try.
local MEANT = { shape = "dims", dim = "dims", size = "dims", ndim = "rank", stride = "strides", type = "dtype" }

Operand = setmetatable({}, {
  __index = function(_, name)
    if MEANT[name] then error(('an operand has no field "%s"; did you mean "%s"?'):format(name, MEANT[name])) end
  end,
})
Operand.__index = Operand

-- The offset of an index on one axis. The rows of a ring, which are axis 2, wrap round.
function Operand:along(axis, index)
  local is_ring = self.ring_rows and axis == 2
  if is_ring then index = ("rt_wrap(%s, %d)"):format(code(plus(index, self.ring_shift)), self.ring_rows) end
  return times(index, self.strides[axis] or 0)
end

-- A pointer to an element.
function Operand:at(index)
  if getmetatable(self) ~= Operand then error "a method is called with a colon: x:load(...)" end
  local offset = 0
  for axis in ipairs(self.strides) do offset = plus(offset, index[axis] and self:along(axis, index[axis]) or 0) end
  return plus(self.name, offset)
end

-- Runs a statement for each lane in use. In its pattern, @ is the lane.
function each_lane_do(count, pattern)
  local lane = fresh "lane"
  line((("for (ptrdiff_t @ = 0; @ < " .. code(count or lanes) .. "; @++) " .. pattern):gsub("@", lane)))
end

-- A vector from elements `stride` apart: `count` of them, or by default all lanes.
function load_vector(pointer, count, stride)
  stride = stride or 1
  if lanes == 1 then return "vec_load(" .. pointer .. ")" end
  if stride == 0 then return "vec_broadcast(" .. pointer .. ")" end
  if type(stride) == "userdata" and low(stride) == 0 and high(stride) == 1 then -- it may be broadcast
    return ("(%s ? %s : %s)"):format(code(stride), load_vector(pointer, count), load_vector(pointer, count, 0))
  end
  if stride ~= 1 then return ("vec_load_strided(%s, %s, %s)"):format(pointer, code(stride), code(count or lanes)) end
  if count and count ~= lanes then return string.format("vec_load_part(%s, %s)", pointer, code(count)) end
  return "vec_load(" .. pointer .. ")"
end

-- For a sum across lanes: such a vector with zeros after `count`, where a stride of 0 would have filled every lane.
function zero_padded(vector, count, stride)
  if not count or low(stride) > 0 or high(stride) < 0 then return vector end
  return ("vec_select(vec_mask_first(%s), %s, vec_zero())"):format(code(count), vector)
end

function store_vector(pointer, value, count, stride)
  stride = stride or 1
  if lanes > 1 and stride ~= 1 and count ~= 1 then
    line("vec_store_strided(", pointer, ", ", stride, ", ", value, ", ", count or lanes, ");")
  elseif count and count ~= lanes then
    line("vec_store_part(", pointer, ", ", value, ", ", count, ");")
  else
    line("vec_store(", pointer, ", ", value, ");")
  end
end

local TO_FLOAT = { float16 = "rt_from_float16(%s)", bfloat16 = "rt_from_bfloat16(%s)", bool = "(float)(%s != 0)" }
local FROM_FLOAT = { float16 = "rt_to_float16(%s)", bfloat16 = "rt_to_bfloat16(%s)", bool = "%s != 0" }

-- Loads along an axis, by default the last. A float32 kernel gets floats, whatever the operand holds, and a
-- float16 one narrows floats. Any other kernel has one lane, and gets the element as it is.
function Operand:load(index, count, axis)
  local pointer, stride = Operand.at(self, index), self.strides[axis or self.rank] or 0
  if self.dtype == element then return load_vector(pointer, count, stride) end
  if element == "float16" and lanes > 1 then
    return ("vec_load_float32(%s, %s, %s)"):format(pointer, code(stride), code(count or lanes))
  end
  local convert = TO_FLOAT[self.dtype] or "(float)%s"
  if element ~= "float32" then
    return (self.dtype == "bool" and "(%s != 0)" or TO_FLOAT[self.dtype] or "%s"):format("*(" .. pointer .. ")")
  end
  if stride == 0 or lanes == 1 then return "vec_splat(" .. convert:format("*(" .. pointer .. ")") .. ")" end
  local floats = fresh("floats")
  line("float ", floats, "[", lanes, "] = {0};")
  each_lane_do(count, floats .. "[@] = " .. convert:format("(" .. pointer .. ")[" .. times("@", stride) .. "]") .. ";")
  return load_vector(floats)
end

-- A vector from a pointer into packed weights, which may be of a narrower type.
function Operand:widen(pointer, count)
  return self.dtype == element and load_vector(pointer, count) or "vec_load_" .. self.dtype .. "(" .. pointer .. ")"
end

-- Stores along an axis, with no epilogue.
function Operand:put(value, index, count, axis)
  local pointer, stride = Operand.at(self, index), self.strides[axis or self.rank] or 0
  if stride == 0 then count = 1 end
  if self.dtype == element then return store_vector(pointer, value, count, stride) end
  if element == "float16" and lanes > 1 then
    return line("vec_store_float32(", pointer, ", ", stride, ", ", value, ", ", count or lanes, ");")
  end
  local elements = fresh("elements")
  line("vec_element ", elements, "[", lanes, "];")
  store_vector(elements, value)
  local converted = FROM_FLOAT[self.dtype]:format(elements .. "[@]")
  each_lane_do(count, ("(%s)[%s] = %s;"):format(pointer, times("@", stride), converted))
end

-- A dense array at a pointer, to be addressed as an operand is.
function dense_operand(name, dims)
  local strides = {}
  for axis = #dims, 1, -1 do strides[axis] = (strides[axis + 1] or 1) * (dims[axis + 1] or 1) end
  return setmetatable({ name = name, rank = #dims, dims = dims, strides = strides }, Operand)
end

-- Its axes, from the one with the longest stride down.
function Operand:order()
  local order = range(1, self.rank)
  table.sort(order, function(a, b) return high(self.strides[a]) > high(self.strides[b]) end)
  return order
end

-- The strides that the operand has when it is broadcast to a rank.
function Operand:strides_in(rank)
  local strides = {}
  for axis = 1, rank do strides[axis] = self.strides[axis - rank + self.rank] or 0 end
  return strides
end

-- Makes each operand a field of the kernel, and lists the sides. Returns the names of all.
function bind_operands(kernel)
  local names = ""
  kernel.sides = {}
  for _, operand in ipairs(kernel.operands) do
    operand.rank, names = #operand.dims, names .. " " .. operand.name
    kernel[operand.name] = setmetatable(operand, Operand)
    if operand.is_side then kernel.sides[#kernel.sides + 1] = operand end
  end
  for _, side in ipairs(kernel.y and kernel.sides or {}) do
    side.strides, side.dims, side.rank = side:strides_in(kernel.y.rank), kernel.y.dims, kernel.y.rank
  end
  return names
end

-- The strides of the result and its sides, and any more that are given: what join_axes must respect.
function result_strides(...)
  local lists = { y.strides, ... }
  for _, side in ipairs(sides) do lists[#lists + 1] = side.strides end
  return lists
end
