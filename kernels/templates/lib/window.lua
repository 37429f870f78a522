-- The spatial axes of a convolution or a pool.

-- Returns the axes that tiles do not run along, and the one that they do. Each has its place in the tensors (axis),
-- input and output extents, taps, stride, dilation, pads (before, after), and `span`, which one window covers.
function window_axes()
  local others, tiled = {}, nil
  for i = 1, #taps do
    local entry = {
      axis = i + 1, input = x.dims[i + 1], output = y.dims[i + 1], taps = taps[i], stride = strides[i],
      dilation = dilations[i], before = pads_before[i], after = pads_after[i], span = (taps[i] - 1) * dilations[i] + 1,
    }
    if i == along then tiled = entry else others[#others + 1] = entry end
  end
  return others, tiled
end

-- Stands in for a spatial axis that the tensors do not have.
function unit_axis() return { input = 1, output = 1, taps = 1, stride = 1, dilation = 1, before = 0, span = 1 } end

-- The input elements that some outputs read.
function reach(entry, outputs) return (outputs - 1) * entry.stride + entry.span end

-- The input index of an output's first tap.
function window_start(entry, output) return plus(times(output, entry.stride), -entry.before) end
