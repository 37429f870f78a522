-- The arithmetic behind tile.c.in. A product is a table of
--   words             what it computes in; by default floats
--   height, width     its rows and its vectors of sums
--   depth, step       the extent of the inner loop, and what one turn takes of it; by default 1
--   outer             optional: the extents of loops around that
--   left, right       its operands, as functions of a row or a vector, and of k, count and part
--   operands(indices) in their place: returns those two, for the outer loops' indices
--   start(row, i)     a sum's first value; optional for floats
--   parts, last_parts optional: the multiplications that one turn has room for, and a last one that is short
--   lane_steps        optional: `left` gives a vec_lane, of one load that serves so many steps
--   most_unrolled     optional: a loop of so few turns is written out
--   most_steps        optional: a turn of a longer one may take so many steps
--   overlaps          the rows of left overlap, and gcc would carry their elements from turn to turn through the stack
--   ahead, ahead_step optional: a C address to prefetch from, and its step at each turn
local heights = takes "heights"
local FLOATS = { sum = "vec", left = "vec", right = "vec", multiply = "vec_fma" }
local LANES = { sum = "vec", left = "vec_lane", right = "vec", multiply = "vec_fma_lane" }
local tiles = {}

-- Completes a product, and returns its rows of sums. A few sums of floats would each wait for the last turn's, so
-- several sets of them take turns.
function tiles.sum_rows(p)
  if p.lane_steps then
    p.words, p.step, p.parts, p.last_parts = LANES, p.lane_steps, p.lane_steps, p.depth % p.lane_steps
  end
  p.words, p.step, p.outer, p.sets = p.words or FLOATS, p.step or 1, p.outer or {}, 1
  p.whole = p.depth - p.depth % p.step
  local turns = p.whole // p.step
  p.unrolled = is_fixed(turns) and turns <= (p.most_unrolled or 0) and turns or 0
  if p.words == FLOATS and lanes > 1 and is_fixed(turns) and turns * low(product_of(p.outer)) >= 16 then
    p.sets = max(min(4, 8 // (p.height * p.width)), 1)
    while turns % p.sets ~= 0 do p.sets = p.sets - 1 end
  end
  p.steps = is_fixed(turns) and p.most_steps or p.sets
  while p.steps > 1 and turns % p.steps ~= 0 do p.steps = p.steps - 1 end
  return p.sets * p.height
end

function tiles.start(p, row, i) return row < p.height and p.start and p.start(row, i) or "vec_zero()" end

-- Counts the sums of the later sets: the row that each belongs to, its own, and its vector.
function tiles.spare_sums(p)
  local next_sum = grid((p.sets - 1) * p.height, p.width)
  return function()
    local row, i = next_sum()
    return row and row % p.height, row and row + p.height, i
  end
end

-- Runs the outer loops, and inside them along_depth(p, step), and then a step for any part of one that is left.
function tiles.each_depth(p, sums, along_depth, multiply)
  nest("tap", p.outer, function(indices)
    local left, right = p.left, p.right
    if p.operands then left, right = p.operands(indices) end
    local function step(k, set, count)
      for part = 0, (count and p.last_parts or p.parts or 1) - 1 do
        local function operand(load) return function(index) return load(index, k, count, part) end end
        multiply(p, sums, set * p.height, operand(left), operand(right))
      end
    end
    along_depth(p, step)
    if p.whole ~= p.depth then step(p.whole, 0, p.depth - p.whole) end
  end, "RT_NO_UNROLL")
end

-- names[row][vector] of a family of sums.
function tiles.names(stem, height, width)
  local names = {}
  for row, i in grid(height, width) do
    names[row + 1] = names[row + 1] or {}
    names[row + 1][i + 1] = stem .. row .. "_" .. i
  end
  return names
end

-- The first of `count` things that goes to a block, or to the one `later` by so many.
function tiles.first(count, share, later)
  local block = plus(share.block or 0, later)
  if share.blocks == 1 or block == 0 then return times(count, block) end
  return ("(%s) / %s"):format(code(times(count, block)), code(share.blocks))
end

-- Cuts rows into tiles of one `height`, and draws them. Of a fixed number, only some may be `tall` and the rest one
-- lower, or else the last overlaps. Any other number leaves rows for the `low_heights`.
function tiles.cut(rows, width, share, each_row, body)
  local most = min(heights[width], share.most or heights[width])
  local count = is_fixed(rows) and divide_up(rows, most) or high(rows) >= most and rows // most or 0
  local cut = { height = is_fixed(rows) and divide_up(rows, max(count, 1)) or most, low_heights = {} }
  if not is_fixed(rows) and rows % most ~= 0 then
    cut.low_heights = most > 4 and high(rows) >= 4 and { 4, 1 } or { 1 }
  elseif is_fixed(rows) and count * cut.height > rows then
    cut.last = share.may_repeat and count >= 32 and rows - cut.height or nil
    cut.tall = not cut.last and rows - count * (cut.height - 1) or nil
  end
  cut.first, cut.stop = tiles.first(count, share, 0), tiles.first(count, share, 1)
  if count == 1 and share.blocks == 1 then
    loop("t", 1, function() body(0, cut.height) end)
  elseif count ~= 0 then
    each_row(cut, body)
  end
  return cut
end

-- The most vectors that a tile of this height can have side by side.
function tiles.widest(height)
  local vectors = 8
  while vectors > 1 and heights[vectors] < height do vectors = vectors - 1 end
  return vectors
end

return tiles
