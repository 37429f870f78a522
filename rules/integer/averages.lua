-- Averages of dequantised tensors become sums of integers and a scale.
local integer = import "integer"
local origin = import "origin"
local spatial = import "spatial"
local views = import "views"

local example, is_uniform_source = integer.example, integer.is_uniform_source

local function bytes(dims) return example(input, dims, "int8", 0.1, 5) end

-- The mean of each window of channels-last integers.
local function mean(x, source, window, node, divisor)
  local channels = x:dim(-1)
  if not is_fixed(channels) or not all(window, is_fixed) or x.count == 0 then decline "the sizes are not fixed" end
  if channels * product(window) > 1 << 18 then decline "the window is too large" end
  node[1], node[2], node[3] = x, constant(1, "int16", join(window, { 1, channels })), source.zero
  node.group, node.to = channels, dtype_number "float32"
  return aotc.IntegerConv(node) * (source.scale / (divisor or product(window)))
end

rule "integer_average_pool" {
  doc = "An average of 8-bit elements that always counts the same number is a sum of integers.",
  match = AveragePool { where("x", is_uniform_source), as = "pool" },
  when = function(m)
    local is_unpadded = all(m.pool.pads, function(pad) return pad == 0 end)
    return m.pool.ceil_mode == 0 and (m.pool.count_include_pad == 1 or is_unpadded)
  end,
  rewrite = function(m)
    local x = integer.source(m.x)
    return spatial.channels_first(mean(spatial.channels_last(x.x), x, m.pool.kernel_shape, { like = m.pool }))
  end,
  examples = function()
    return AveragePool { bytes { 1, 3, 6 }, kernel_shape = { 3 }, pads = { 1, 0 }, count_include_pad = 1 }
  end,
  misses = function() return AveragePool { bytes { 1, 3, 6 }, kernel_shape = { 3 }, pads = { 1, 0 } } end,
}

local MOST_REGIONS = 25

-- Along spatial axis i, the runs of windows that cover equally many elements and divide by the same number.
local function regions_of(pool, i)
  local count, size, regions = #pool.strides, pool.inputs[1]:dim(i + 1), {}
  local taps, stride, before, after = pool.kernel_shape[i], pool.strides[i], pool.pads[i], pool.pads[count + i]
  for output = 0, pool.output:dim(i + 1) - 1 do
    local start = output * stride - before
    local first, stop, last = max(start, 0), min(start + taps, size), regions[#regions]
    if stop <= first then decline "a window lies in the padding" end
    if last and last.taps == taps and stop - first == taps then
      last.stop = stop
    else
      local divisor = pool.count_include_pad == 1 and min(start + taps, size + after) - start or stop - first
      regions[#regions + 1] = { first = first, stop = stop, taps = stop - first, divisor = divisor }
    end
  end
  return regions
end

rule "integer_average_by_regions" {
  doc = "An average of 8-bit elements whose count varies at the borders is one sum of integers for each region.",
  match = integer.requantised(AveragePool { where("x", is_uniform_source), as = "pool" }),
  when = function(m) return all(sublist(m.x.dims, 3), is_fixed) and product(m.pool.dilations) == 1 end,
  rewrite = function(m)
    local x, axes = integer.source(m.x), map(m.pool.strides, function(_, i) return regions_of(m.pool, i) end)
    if product(map(axes, function(regions) return #regions end)) > MOST_REGIONS then decline "it has many borders" end
    local function averages(part, window, divisor)
      local i = #window + 1
      if i > #axes then return integer.requantise(m, mean(part, x, window, { strides = m.pool.strides }, divisor)) end
      return views.concat(map(axes[i], function(region)
        local inputs = part:slice(i, region.first, region.stop)
        return averages(inputs, join(window, { region.taps }), divisor * region.divisor)
      end), i)
    end
    return spatial.channels_first(averages(spatial.channels_last(x.x), {}, 1))
  end,
  examples = function()
    local same_size = AveragePool { bytes { 1, 3, 5, 4 }, kernel_shape = { 3, 3 }, pads = { 1, 1, 1, 1 } }
    local past_the_end = AveragePool {
      bytes { 1, 2, 8 }, kernel_shape = { 4 }, strides = { 3 }, pads = { 1, 0 }, ceil_mode = 1, count_include_pad = 1,
    }
    return integer.quantised(Relu { same_size }, "int8", 0.0371, 0),
      integer.quantised(past_the_end, "uint8", 0.0913, 99)
  end,
  misses = function()
    return integer.quantised(AveragePool { bytes { 1, 3, "n" }, kernel_shape = { 3 }, pads = { 1, 1 } }, "int8", 0.1, 0)
  end,
}

local function is_quantised_next(value)
  local reader = origin.only_reader(value)
  return reader and (reader:is(aotc.Quantize) or reader:is(Reshape) and is_quantised_next(reader.output))
end

rule "integer_mean" {
  doc = "A mean of 8-bit elements that is quantised again is a sum of integers.",
  match = ReduceMean { where("x", is_uniform_source), const "axes", as = "mean" },
  when = function(m) return is_quantised_next(m.mean.output) and m.x.rank < 9 end,
  rewrite = function(m)
    local x, axes = integer.source(m.x), m.axes.values
    local kept = filter(range(m.x.rank), function(axis) return not find(axes, axis) end)
    local first = kept[1] == 0 and { table.remove(kept, 1) } or {}
    local function dims(list) return map(list, function(axis) return m.x:dim(axis) end) end
    local moved = x.x:transpose(join(first, axes, kept))
    moved = moved:reshape(join({ product(dims(first)) }, dims(axes), { product(dims(kept)) }))
    return mean(moved, x, dims(axes), {}):reshape(m.mean.output.dims)
  end,
  examples = function() return integer.quantised(ReduceMean { bytes { 2, 3, 3, 5 }, { 2, 3 } }, "int8", 0.0371, 0) end,
  misses = function() return ReduceMean { example(input, { 2, 3 }, "int8", 0.1, 5), { 1 } } end,
}
