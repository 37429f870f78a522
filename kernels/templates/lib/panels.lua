-- What sweep.c.in reads: a product's right operand in panels, in single columns, or as it is. Its argument has
--   rows, row_axis, x_row   the extent that tiles run along, its axis in the result, and its stride in x
--   block, blocks, group    which share of those rows to do, and which of the column_groups
--   lines(body), line_count calls body(x, position) for each such run of rows
--   loops                   the depth, as nested loops { extent, x, k }: their steps in x, and in rows of w
--   w, w_row                the right operand, and its stride if it is not packed
--   matrices                optional: w has so many, which take turns at each column, as `matrix`
--   finish, after           optional: take over storing a tile; follow each column of tiles
local y, w, depth, columns, packing, vectors, heights = takes "y w depth columns packing vectors heights"
local panel, last_panel, prefetches = takes "panel last_panel? prefetches?"
local scales, factors, block_depth, rows_per_byte = takes "scales? factors? block_depth? rows_per_byte?"
local p, panels, per_byte, loops = ..., {}, rows_per_byte or 1, {}
local by_scalars = takes "has_scalars?" == 1 and packing ~= "columns"
local SCALARS = { sum = "vec", left = "vec_scalar", right = "vec", multiply = "vec_fma_scalar" }
local stored_depth = depth // per_byte

-- Joins the loops of the depth that are one in both operands. Weights in blocks have the blocks as their outer loop.
for _, inner in ipairs(p.loops) do
  local outer = loops[#loops]
  if factors then
    loops[1] = { extent = depth // block_depth, x = inner.x * block_depth, k = block_depth // per_byte }
    loops[2] = { extent = block_depth // per_byte, x = inner.x * per_byte, k = 1 }
  elseif outer and outer.x == inner.x * inner.extent and outer.k == inner.k * inner.extent then
    loops[#loops] = { extent = outer.extent * inner.extent, x = inner.x, k = inner.k }
  elseif inner.extent ~= 1 then
    loops[#loops + 1] = inner
  end
end
local inner = table.remove(loops) or { extent = 1, x = 0, k = 0 }
-- One load of a row may serve a few steps of the depth, by lane.
local lane_steps = packing ~= "columns" and not factors and takes "lane_steps?"
if lane_steps and not (inner.x == 1 and is_fixed(inner.extent)) then lane_steps = 1 end
local addend = packing ~= "columns" and not p.finish and not scales and take_addend()
p.may_repeat, p.most = threads == 1, packing == "columns" and 8 or nil
for _, side in ipairs(sides) do p.may_repeat = p.may_repeat and side.strides[p.row_axis] == 0 end

-- Where the vector at a lane of a column of tiles starts in w, and its step from row to row.
local function locate(first, lane)
  if packing == "none" then return plus(first, lane), p.w_row end
  if packing == "columns" then return lane // lanes * depth, 1 end
  if type(first) == "number" then
    local start = (first + lane) // panel * panel
    return start * stored_depth + (first + lane) % panel, start + panel > columns and last_panel or panel
  end
  if vectors * lanes >= panel then
    return plus(times(first, stored_depth), lane // panel * panel * stored_depth + lane % panel), panel
  end
  local narrowed = ("(%s < %d ? %d : %d)"):format(first, columns // panel * panel, panel, last_panel)
  local step = last_panel == panel and panel or narrowed
  return plus(times(first .. " / " .. panel, panel * stored_depth), first .. " % " .. panel, lane), step
end

-- A column of tiles, `width` vectors wide, of which the last has `count` lanes. While they run, they fetch the next
-- column's weights, a little at each step.
function panels.column(first, width, count)
  local column = { first = first, width = width, count = count }
  column.start, column.step = locate(first, 0)
  local bytes = width * lanes * (w.dtype:match "%d+" // 8)
  local passes = max(divide_up(p.rows // max(p.blocks, 1), heights[width]) * p.line_count, 1)
  if prefetches == 1 and packing == "panels" and lanes > 1 and high(passes) * 64 >= bytes then
    column.ahead_step, column.bytes = divide_up(bytes, passes), bytes * stored_depth
  end
  return column
end

-- The bytes from a column of the first matrix to the weights that come next.
function panels.distance(column)
  if not p.matrices then return column.bytes end
  local next_matrix = times(plus(p.matrix, 1), w.dims[2] * 4)
  return ("(uintptr_t)(%s < %d ? %s : %d)"):format(p.matrix, p.matrices - 1, next_matrix, column.bytes)
end

function panels.count(column, i) return i == column.width - 1 and column.count or nil end

-- The two operands of a tile, given pointers to its first elements, which are at row `k_at` of w.
local function loaders(column, k_at, block, a, b)
  local origin = type(column.first) == "number" and column.first or 0
  local function left(row, k, count, part)
    local pointer = plus(a, times(k, inner.x), row * p.x_row + (column.by_lane and 0 or part * (inner.x // per_byte)))
    if column.by_lane then return ("vec_lane_of(%s, %d, %d)"):format(pointer, part, count or lane_steps) end
    if packing ~= "columns" then return (by_scalars and "vec_load_scalar(" or "vec_broadcast(") .. pointer .. ")" end
    return load_vector(pointer, count, inner.x == 0 and 1 or inner.x)
  end
  local function right(i, k, count, part)
    local _, step = locate(column.first, i * lanes)
    if column.by_lane then k = plus(k, part) end
    local at = plus(b, times(k, times(inner.k, step)), locate(origin, i * lanes) - locate(origin, 0))
    if packing == "columns" then return load_vector(at, count, inner.k == 0 and 1 or inner.k) end
    if step ~= column.step then at = plus(at, times(k_at, step - column.step)) end
    if not factors then return w:widen(at, packing == "none" and panels.count(column, i) or nil) end
    local codes = per_byte == 1 and w:widen(at) or ("vec_load_%s_nibbles(%s)"):format(part == 0 and "low" or "high", at)
    local place = plus(column.first, i * lanes)
    return ("vec_fma(%s, %s, %s)"):format(codes, factors:load { block, 0, place }, factors:load { block, 1, place })
  end
  return left, right
end

-- The product of one tile, as lib/tiles.lua describes it. pointers(x, w) declares and returns its two pointers.
function panels.product(column, height, x_start, position, pointers)
  local function start(row, i)
    return addend:load(moved(moved(position, p.row_axis, row), y.rank, i * lanes), panels.count(column, i))
  end
  local function operands(indices)
    local x_at, k_at = x_start, 0
    for i, outer in ipairs(loops) do
      x_at, k_at = plus(x_at, times(indices[i], outer.x)), plus(k_at, times(indices[i], outer.k))
    end
    return loaders(column, k_at, indices[1], pointers(x_at, plus(p.w, column.start, times(k_at, column.step))))
  end
  local product = {
    height = height, width = column.width, outer = extents_of(loops), depth = inner.extent, parts = per_byte,
    step = packing == "columns" and lanes or 1, operands = operands, start = addend and start,
    most_unrolled = lanes <= 4 and 0 or #loops > 0 and 7 or 3, ahead = column.ahead, ahead_step = column.ahead_step,
    words = by_scalars and SCALARS or nil, most_steps = by_scalars and 4 or nil,
    overlaps = packing ~= "columns" and height > 1 and p.x_row < inner.extent * inner.x,
  }
  column.by_lane = lane_steps and height * column.width > 4 -- a smaller tile needs several sets of sums
  if column.by_lane then
    product.lane_steps, product.most_unrolled, product.overlaps = lane_steps, 1, false
    product.ahead_step = column.ahead and column.ahead_step * lane_steps
  end
  return product
end

-- Runs draw(column, height, x, position) for each tile of a column.
function panels.each_tile(tile, column, ahead, draw)
  column.ahead = column.ahead_step and ahead
  p.lines(function(x_line, position)
    tile.each(p.rows, column.width, p, function(row, height)
      local at = moved(moved(position, y.rank, column.first), p.row_axis, row)
      draw(column, height, plus(x_line, times(row, p.x_row)), at)
    end)
  end)
end

return panels
