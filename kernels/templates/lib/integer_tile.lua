-- The tile of bytes, for patches of the `depth` given. Returns multiply(patches, height, width, right, start), whose
-- last two arguments and result are those of tile.multiply.
local group_depth, patch_form, is_compact = takes "group_depth patch_form is_compact"
local depth, tile = ..., include "tile"
local BYTES = { sum = "vec_int", left = "vec_patch", right = "vec_weights", multiply = "vec_dot_add" }
local parts, pairs_rows = max(patch_form[3], 1), patch_form[4] == 1

return function(patches, height, width, right, start)
  if pairs_rows then return include("integer_pairs", patches, height, width, depth, right, start) end
  local function left(row, k, count, part)
    local at = plus(patches, times(plus(k, row * depth), "VEC_PATCH_BYTES"))
    return parts == 1 and at or ("vec_patch_group(%s, %d, %d)"):format(at, part, count or parts * group_depth)
  end
  return tile.multiply {
    words = BYTES, height = height, width = width, depth = depth, left = left, right = right, start = start,
    most_unrolled = lanes > 1 and is_compact == 0 and 4 // parts or 0,
    step = parts * group_depth, parts = parts, last_parts = depth // group_depth % parts,
  }
end
