-- Windows and blocks that a model moves about before a convolution become its own kernel, strides and dilations.
local views = import "views"

local LARGEST_BLOCK = 8

local function unfolded(windows, kernel)
  local indices = constant(join(table.unpack(windows)), "int64", { 2, 3 })
  return Conv { Gather { input { 2, 3, 9 }, indices, axis = 2 }:reshape { 2, 6, 1, 3 }, random { 4, 6, 1, kernel } }
end

rule "unfold_into_conv" {
  doc = "A pointwise convolution of windows gathered along a row is a convolution of the row.",
  match = Conv {
    Reshape { Gather { "x", where(const "windows", { rank = 2 }), axis = any "axis" }, "_", as = "view" },
    const "w",
    optional "b",
    pads = function(pads) return same(pads, repeated(0, #pads)) end,
  },
  rewrite = function(m)
    local dims, taps, length, places = m.view.output.dims, m.windows:dim(0), m.windows:dim(1), m.windows.values
    local fits = m.axis == m.x.rank - 1 and taps > 1 and length > 1 and dims[2] % taps == 0
      and same(sublist(dims, 3), join(repeated(1, #dims - 3), { length }))
    if not fits or product(sublist(m.w.dims, 3)) ~= 1 then return nil end
    local first, stride, dilation = places[1], places[2] - places[1], places[length + 1] - places[1]
    local function slides(place, i) return place == first + (i - 1) // length * dilation + (i - 1) % length * stride end
    if min(first + 1, stride, dilation) < 1 or not (all(places, slides) and places[#places] < m.x:dim(-1)) then
      decline "the indices are not sliding windows"
    end
    local ones, channels = repeated(1, #dims - 3), dims[2] // taps
    local x = m.x:slice(m.axis, first, places[#places] + 1)
    return Conv {
      x:reshape(join({ dims[1], channels }, ones, { x:dim(-1) })),
      m.w:reshape(join({ m.w:dim(0), channels }, ones, { taps })),
      m.b,
      strides = join(ones, { stride }),
      dilations = join(ones, { dilation }),
    }
  end,
  examples = function() return unfolded({ { 1, 3, 5 }, { 4, 6, 8 } }, 1) end,
  misses = function() return unfolded({ { 1, 3, 5 }, { 4, 6, 7 } }, 1), unfolded({ { 0, 1, 2 }, { 1, 2, 3 } }, 2) end,
}

local conv_of_blocks =
  Conv { Reshape { Transpose { "x", perm = any "perm" }, "_", as = "view" }, const "w", optional "b", as = "conv" }

-- Undoes a move of blocks of each spatial axis to `axis`. The result has:
--   x                the tensor from before
--   blocks, factors  for each spatial axis, the size of its block, and the block's factor or false
--   sizes            those of all factors
--   moved, rest      the factors that `axis` had, and those that it keeps
local function unblocked(m, axis)
  local sizes, groups = views.factor(m.x, m.perm, m.view.output.dims)
  local moved, blocks, factors = groups[axis + 1], {}, {}
  for i = 3, #groups do
    local block = #groups[i] == 1 and groups[i][1] + 1
    factors[i - 2] = block and find(moved, block) and block or false
    blocks[i - 2] = factors[i - 2] and sizes[block + 1] or 1
    if factors[i - 2] then groups[i] = { block - 1, block } end
  end
  groups[axis + 1] = filter(moved, function(factor) return not find(factors, factor) end)
  if not all(blocks, is_fixed) or product(blocks) == 1 then decline "no blocks were moved" end
  return {
    x = views.assemble(m.x, sizes, groups),
    blocks = blocks,
    sizes = sizes,
    moved = moved,
    rest = groups[axis + 1],
    factors = factors,
  }
end

local function times(list, blocks)
  return map(list, function(size, i) return size * blocks[(i - 1) % #blocks + 1] end)
end

local function space_to_depth(perm, dims)
  return input { 1, 3, 8, 6 }:reshape { 1, 3, 4, 2, 3, 2 }:transpose(perm):reshape(dims)
end

rule "space_to_depth_into_conv" {
  doc = "A convolution after space-to-depth is one with a larger kernel and stride.",
  match = conv_of_blocks,
  when = function(m) return m.conv.group == 1 and product(m.conv.dilations) == 1 and m.w.rank <= 4 end,
  rewrite = function(m)
    local old = unblocked(m, 1)
    local largest = max(1, table.unpack(old.blocks))
    if largest > LARGEST_BLOCK or #old.rest == 0 and not same(old.blocks, repeated(largest, #old.blocks)) then
      decline "these blocks are channels"
    end
    local function place(factor) return find(old.moved, factor) end
    local taps = map(old.factors, function(factor, i) return { #old.moved + i, factor and place(factor) or nil } end)
    local sizes = join({ m.w:dim(0) }, views.pick(old.sizes, old.moved), sublist(m.w.dims, 3))
    local w = views.assemble(m.w, sizes, join({ { 0 }, map(old.rest, place) }, taps))
    return m.conv { old.x, w, m.b, strides = times(m.conv.strides, old.blocks), pads = times(m.conv.pads, old.blocks) }
  end,
  examples = function()
    local x = space_to_depth({ 0, 5, 3, 1, 2, 4 }, { 1, 12, 4, 3 })
    return Conv { x, random { 5, 12, 3, 2 }, random { 5 }, pads = { 1, 0, 1, 1 }, strides = { 2, 1 } }
  end,
  misses = function() return Conv { space_to_depth({ 0, 1, 2, 4, 3, 5 }, { 1, 3, 12, 4 }), random { 5, 3, 3, 2 } } end,
}

rule "space_to_batch_into_conv" {
  doc = "A convolution after space-to-batch is a dilated one before it, where it cancels with batch-to-space.",
  match = conv_of_blocks,
  when = function(m) return product(m.conv.strides) == 1 end,
  rewrite = function(m)
    local old, dims = unblocked(m, 0), m.conv.output.dims
    local y =
      m.conv { old.x, m.w, m.b, dilations = times(m.conv.dilations, old.blocks), pads = times(m.conv.pads, old.blocks) }
    local sizes, places, grid = views.pick(old.sizes, old.rest), {}, { { #old.rest } }
    for i, factor in ipairs(old.rest) do places[factor] = i - 1 end
    sizes[#sizes + 1] = dims[2]
    for i, factor in ipairs(old.factors) do
      grid[i + 1], sizes[#sizes + 1] = { #sizes }, dims[i + 2]
      if factor then places[factor], sizes[#sizes + 1] = #sizes, old.blocks[i] end
    end
    if #sizes > views.MAX_RANK then return nil end
    return views.assemble(y, sizes, join({ map(old.moved, function(factor) return places[factor] end) }, grid))
  end,
  examples = function()
    return Conv { space_to_depth({ 3, 5, 0, 1, 2, 4 }, { 4, 3, 4, 3 }), random { 5, 3, 3, 2 }, pads = { 1, 0, 0, 1 } }
  end,
  misses = function()
    return Conv { space_to_depth({ 3, 5, 0, 1, 2, 4 }, { 4, 3, 4, 3 }), random { 5, 3, 1, 1 }, strides = { 2, 1 } }
  end,
}
