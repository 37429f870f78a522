-- Colour transforms that are looked up for each pixel, as photograph enhancers do.
language(1)

local define = import "define"

-- The centres of the pixels along one axis of a [batch, height, width, 1] tensor, from -1 to 1.
local function centres(like, axis)
  local size = like:dim(axis)
  return ((define.iota(size, axis, 4):cast(like.dtype) * 2 + 1) / size - 1):expand(like.dims)
end

operator "ai.aotc.BilateralSliceApply" {
  doc = "HDRNet's affine colour transform for each pixel: GridSample at its place and its guide, then a sum.",
  inputs = "grid guide x",
  attributes = { has_offset = 1 },
  expand = define.in_float32("x grid guide", function(n)
    define.check_rank(n.grid, "grid", 5)
    define.check_rank(n.x, "x", 4)
    local batch, height, width, channels = table.unpack(n.x.dims)
    local guide = n.guide:reshape { batch, height, width, 1 }
    local places = Concat { guide * 2 - 1, centres(guide, 2), centres(guide, 1), axis = 3 }
    local terms = channels + (n.has_offset ~= 0 and 1 or 0)
    local results = define.quotient(n.grid:dim(4), terms, "the grid's coefficients")
    local factors = GridSample {
      n.grid:transpose { 0, 4, 1, 2, 3 }, Unsqueeze { places, { 1 } }, padding_mode = "border",
    }:reshape { batch, results, terms, height, width }
    local x = define.pad(n.x:transpose { 0, 3, 1, 2 }, 1, 0, terms - channels, constant(1, n.x.dtype))
    return ReduceSum({ factors * Unsqueeze { x, { 1 } }, { 2 }, keepdims = 0 }):transpose { 0, 2, 3, 1 }
  end),
}

operator "ai.aotc.ColorTable" {
  doc = "A 3-D lookup table with trilinear interpolation: GridSample at each pixel's colour.",
  inputs = "x table",
  expand = define.in_float32("x table", function(n)
    define.check_rank(n.x, "x", 4)
    define.check_rank(n.table, "table", 4, 5)
    local batch, channels, height, width = table.unpack(n.x.dims)
    require_equal(channels, 3, "needs red, green and blue, not %s channels", channels)
    local cubes = n.table.rank == 4 and Unsqueeze { n.table, { 0 } } or n.table
    local each = define.quotient(batch, cubes:dim(0), "the batch")
    local places = (n.x * 2 - 1):transpose({ 0, 2, 3, 1 }):reshape { cubes:dim(0), each, height, width, 3 }
    local y = GridSample { cubes, places, align_corners = 1, padding_mode = "border" }
    return y:transpose({ 0, 2, 1, 3, 4 }):reshape { batch, cubes:dim(1), height, width }
  end),
}
