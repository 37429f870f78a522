-- The axes of a product's result, but the last. Each is a `batch`, with weights of its own, or else rows: tiles run
-- `along` the innermost of those, unless that is short and another is longer, and the others are `outer`.
local x, y, w, depth, packing, x_steps, w_batch = takes "x y w depth packing x_steps? w_batch?"
local row_blocks, column_groups = takes "row_blocks column_groups"
local axes = { batch = {}, outer = {}, x = x:strides_in(y.rank), w = {} }
for axis = 1, y.rank - 1 do axes.x[axis], axes.w[axis] = axes.x[axis] * (x_steps and x_steps[axis] or 1), 0 end
axes.depth_stride = table.remove(axes.x)

local matrices = 1
for axis = #(w_batch or {}), 1, -1 do
  local stride = packing == "none" and w.strides[axis] or matrices * w.dims[2]
  axes.w[axis + y.rank - 2 - #w_batch] = w_batch[axis] == 1 and 0 or stride
  matrices = matrices * w_batch[axis]
end

for _, entry in ipairs(join_axes(y.dims, range(1, y.rank - 1), result_strides(axes.x, axes.w))) do
  if axes.w[entry.axis] ~= 0 then
    table.insert(axes.batch, entry)
  elseif axes.along and high(entry.extent) < 4 and high(axes.along.extent) > high(entry.extent) then
    table.insert(axes.outer, entry)
  else
    axes.outer[#axes.outer + 1], axes.along = axes.along, entry
  end
end
axes.along, axes.runs = axes.along or { extent = 1 }, product_of(extents_of(axes.outer))

-- Runs body(batch, block, sweep) for each task. Where rows come in several runs, a block is a share of the runs, and
-- sweep(x, w, lines) wants the loop over those.
function axes.each_block(body)
  local along, is_one_run = axes.along, axes.runs == 1
  axes.blocks = is_one_run and row_blocks or min(row_blocks, axes.runs)
  each_task(extents_of(axes.batch, axes.blocks, column_groups), function(...)
    local batch, block, group = placed({}, axes.batch, { ... }), select(-2, ...)
    body(batch, block, function(matrix, weights, lines)
      include("sweep", {
        rows = along.extent, row_axis = along.axis, x_row = axes.x[along.axis] or 0, group = group, w = weights,
        block = is_one_run and block or 0, blocks = is_one_run and axes.blocks or 1, w_row = w.strides[w.rank - 1],
        lines = is_one_run and function(draw) draw(matrix, batch) end or lines,
        line_count = is_one_run and 1 or divide_up(high(axes.runs), max(high(axes.blocks), 1)),
        loops = { { extent = depth, x = axes.depth_stride, k = 1 } },
      })
    end)
  end)
end

return axes
