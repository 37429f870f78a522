-- Where the tiles of window.c.in read and write. Its argument has the words: a `type`, start(position, count),
-- load(pointer, count) and store(sums, position, axis, count); and `combine`, or `multiply` and weight(taps, c, count).
-- Words that take several whole vectors at a time have their own `lanes`, and the type of an `operand`.
local words, x, y = ..., takes "x y"
local window, channels = include "lib/window", y.dims[y.rank]
local tiled, slide = window.tiled, { tiled = window.tiled }

-- The outputs from `inside` to `outside` read no padding.
slide.inside = divide_up(tiled.before, tiled.stride)
slide.outside = (tiled.input + tiled.before - tiled.span) // tiled.stride + 1

-- Runs cover(row) for each row of outputs. For each other axis, bounds(axis, output) declares its first and its end
-- tap, and perhaps a table of their offsets.
function slide.each_row(cover, bounds)
  each_task({ y.dims[1], table.unpack(window.each(window.others, "output")) }, function(image, ...)
    local row = { image = image, position = placed({ image }, window.others, { ... }) }
    for i, output in ipairs { ... } do
      row[i] = { axis = window.others[i], output = output }
      row[i].first, row[i].last, row[i].places = bounds(window.others[i], output)
    end
    cover(row)
  end)
end

local function tile_at(row, output, width, c, count)
  local position, from, taps = moved(moved(row.position, tiled.axis, output), y.rank, c), x:at { row.image }, {}
  local at = { output = output, width = width, first = tiled:start(output) }
  function at.start(i) return words.start(moved(position, tiled.axis, i), count) end
  function at.weight(tap) return words.weight(moved(taps, tiled.axis - 1, tap), c, count) end
  function at.input(offset) return words.load(plus(from, x:along(tiled.axis, plus(at.first, offset)), c), count) end
  function at.move(other, tap)
    local axis, places = other.axis, other.places
    from = plus(from, places and places .. "[" .. tap .. "]" or x:along(axis.axis, axis:start(other.output, tap)))
    taps[axis.axis - 1] = tap
  end
  function at.store(stem)
    local sums = {}
    for i = 1, width do sums[i] = { stem .. i - 1 } end
    words.store(sums, position, tiled.axis, count)
  end
  return at
end

-- Runs body(at) for each vector of channels. The last overlaps the one before, so that all are whole.
function slide.each_vector(row, output, width, body)
  local function draw(c, count) body(tile_at(row, output, width, c, count)) end
  local step = words.lanes or lanes
  if step == lanes and (low(channels) < lanes or channels % lanes == 0) then return each_vector("c", channels, draw) end
  loop("vector", divide_up(channels, step), function(vector)
    local c, first = fresh "c", times(vector, step)
    line("const ptrdiff_t ", c, " = ", channels % step == 0 and first or at_most(first, channels - step), ";")
    draw(c)
  end)
end

-- The C condition that a tile's input is not padding. Only the first and the last few can be.
function slide.is_inside(at, offset)
  local least, most = offset, offset
  if type(offset) == "string" then
    least, most = 0, tiled:reach(at.width) - 1
  end
  return least >= high(tiled.before) and most < tiled:reach(at.width) - high(tiled.overhang)
    or tiled:has(plus(at.first, offset))
end

return slide
