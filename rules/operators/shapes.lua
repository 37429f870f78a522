-- Operators that only rearrange, repeat or cut their input.
language(1)

local define = import "define"
local views = import "views"

operator "Identity" { doc = "Its input.", inputs = "x", expand = function(n) return n.x end }

operator "Dropout" {
  doc = "Its input, and a mask that keeps everything. Training mode is refused.",
  inputs = "x ratio? training_mode?",
  expand = function(n)
    local idle = not n.training_mode or n.training_mode:all(0) or n.ratio and n.ratio:all(0)
    check(idle, "training mode is not supported\n  export the model for inference, or fix the mode with --const")
    return n.x, n.outputs > 1 and define.filled(1, "bool", n.x.dims) or nil
  end,
}

operator "CastLike" {
  doc = "Cast to the type of another tensor.",
  inputs = "x target",
  expand = function(n) return n.x:cast(n.target.dtype) end,
}

operator "Flatten" {
  doc = "Reshape to a matrix.",
  inputs = "x",
  attributes = { axis = 1 },
  expand = function(n)
    local axis = n.axis == n.x.rank and n.axis or n.x:axis(n.axis)
    return n.x:reshape { product(sublist(n.x.dims, 1, axis)), product(sublist(n.x.dims, axis + 1)) }
  end,
}

operator "Squeeze" {
  doc = "Reshape without some dimensions of 1.",
  inputs = "x axes?",
  expand = function(n)
    local axes = n.axes and n.axes.count ~= 0 and define.axes(define.values(n.axes, "axes"), n.x.rank)
    return n.x:reshape(filter(n.x.dims, function(size, i)
      if not axes then
        if not is_fixed(size) then
          require_at_least(max(size - 1, 1 - size), 1, "has no axes, so the rank would depend on %s", size)
        end
        return size ~= 1
      end
      if not find(axes, i - 1) then return true end
      require_equal(size, 1, "axis %s of %s is not 1", i - 1, n.x.dims)
      return false
    end))
  end,
}

operator "Unsqueeze" {
  doc = "Reshape with more dimensions of 1.",
  inputs = "x axes",
  expand = function(n)
    local dims, given = n.x.dims, define.values(n.axes, "axes")
    local axes = define.axes(given, #dims + #given)
    table.sort(axes)
    for _, axis in ipairs(axes) do table.insert(dims, axis + 1, 1) end
    return n.x:reshape(dims)
  end,
}

local function split_sizes(n, length)
  if n.split and n.split.count ~= 0 then return define.values(n.split, "split") end
  check((n.num_outputs or n.outputs) == n.outputs, "num_outputs is %s, but there are %s", n.num_outputs, n.outputs)
  local part = (length + n.outputs - 1) // n.outputs
  return map(range(n.outputs), function(i) return min(part, max(0, length - i * part)) end)
end

operator "Split" {
  doc = "A Slice for each part.",
  inputs = "x split?",
  attributes = { axis = 0, num_outputs = optional "int" },
  expand = function(n)
    local length, first = n.x:dim(n.axis), 0
    local sizes = split_sizes(n, length)
    check(#sizes == n.outputs, "has %s sizes for %s results", #sizes, n.outputs)
    local parts = map(sizes, function(size)
      require_at_least(size, 0, "a part cannot have the size %s", size)
      first = first + size
      return n.x:slice(n.axis, first - size, first)
    end)
    require_equal(first, length, "the parts %s do not add up to %s", sizes, length)
    return parts
  end,
}

operator "Tile" {
  doc = "An Expand for each axis that repeats.",
  inputs = "x repeats",
  expand = function(n)
    local x, repeats = n.x, define.values(n.repeats, "repeats")
    check(#repeats == x.rank, "has %s repeats for the shape %s", #repeats, x.dims)
    for axis = x.rank - 1, 0, -1 do
      local times, size = repeats[axis + 1], x:dim(axis)
      if size == 1 then
        x = x:expand(views.resized(x, axis, times))
      elseif times ~= 1 then
        local before, rest = sublist(x.dims, 1, axis), sublist(x.dims, axis + 1)
        local copies = x:reshape(join(before, { 1 }, rest)):expand(join(before, { times }, rest))
        x = copies:reshape(views.resized(x, axis, size * times))
      end
    end
    return x
  end,
}

-- Checks what DepthToSpace and SpaceToDepth share, and returns the four dimensions.
local function image_dims(n)
  define.check_rank(n.x, "input", 4)
  define.check_choice("mode", n.mode, { "DCR", "CRD" })
  check(n.blocksize > 0 and n.blocksize < 1 << 20, "blocksize cannot be %s", n.blocksize)
  return table.unpack(n.x.dims)
end

operator "DepthToSpace" {
  doc = "Reshape, Transpose, Reshape.",
  inputs = "x",
  attributes = { blocksize = required "int", mode = "DCR" },
  expand = function(n)
    local block, batch, depth, height, width = n.blocksize, image_dims(n)
    local channels = define.quotient(depth, block * block, "the channels")
    local blocks = n.mode == "DCR"
        and n.x:reshape { batch, block, block, channels, height, width }:transpose { 0, 3, 4, 1, 5, 2 }
      or n.x:reshape { batch, channels, block, block, height, width }:transpose { 0, 1, 4, 2, 5, 3 }
    return blocks:reshape { batch, channels, height * block, width * block }
  end,
}

operator "SpaceToDepth" {
  doc = "Reshape, Transpose, Reshape.",
  inputs = "x",
  attributes = { blocksize = required "int", mode = "DCR" },
  expand = function(n)
    local block, batch, channels, height, width = n.blocksize, image_dims(n)
    local rows, columns = define.quotient(height, block, "the height"), define.quotient(width, block, "the width")
    return n.x
      :reshape { batch, channels, rows, block, columns, block }
      :transpose(n.mode == "DCR" and { 0, 3, 5, 1, 2, 4 } or { 0, 1, 3, 5, 2, 4 })
      :reshape { batch, channels * block * block, rows, columns }
  end,
}

operator "CenterCropPad" {
  doc = "Slice and Pad about the centre.",
  inputs = "x shape",
  attributes = { axes = optional "ints" },
  expand = function(n)
    local x, sizes = n.x, define.values(n.shape, "shape")
    local axes = define.axes(n.axes or range(x.rank), x.rank)
    check(#sizes == #axes, "has %s sizes for %s axes", #sizes, #axes)
    for i, axis in ipairs(axes) do
      local kept = min(sizes[i], x:dim(axis))
      local first, missing = (x:dim(axis) - kept) // 2, sizes[i] - kept
      x = define.pad(x:slice(axis, first, first + kept), axis, missing // 2, missing - missing // 2)
    end
    return x
  end,
}
