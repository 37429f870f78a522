-- Caffe's normalisations.
language(1)

local caffe = import "caffe"
local layer = caffe.layer

local function by_channel(n, blob) return caffe.shaped(blob, { n.x:dim(1) }) end

local function by_statistics(n, mean, variance)
  local ones, zeros = constant(1.0, "float32", mean.dims), constant(0.0, "float32", mean.dims)
  return BatchNormalization { n.x, ones, zeros, mean, variance, epsilon = n.eps }
end

local function by_own_statistics(x, eps)
  local axes = join({ 0 }, range(2, x.rank))
  local centred = x - ReduceMean { x, axes }
  return centred / Sqrt { ReduceMean { centred * centred, axes } + eps }
end

local function scaled(y, n) return y * caffe.per_channel(n.scale, y) + caffe.per_channel(n.shift, y) end

local batch_norm = { eps = 1e-5, moving_average_fraction = 0.999, scale_bias = 0, use_global_stats = 1 }
layer("BatchNorm", "BatchNormalization.", "x mean variance weight scale? shift?", batch_norm, function(n)
  check(n.shift or not n.scale and n.scale_bias == 0, "needs three blobs, or five with scale_bias")
  if n.shift then
    -- NVCaffe's form, which stores plain statistics and always uses them in inference.
    n.eps = max(n.eps, 1e-5)
    return scaled(by_statistics(n, by_channel(n, n.mean), by_channel(n, n.variance)), n)
  end
  if n.use_global_stats == 0 then return by_own_statistics(n.x, n.eps) end
  -- The statistics are stored as sums, with their total weight.
  local weight = caffe.shaped(n.weight, {})
  local factor = Where { Equal { weight, 0 }, 0, 1 / weight }
  return by_statistics(n, by_channel(n, n.mean) * factor, by_channel(n, n.variance) * factor)
end)

local forks_norm = { bn_mode = "LEARN", eps = 1e-5, frozen = 0, momentum = 0.9 }
local forks_inputs = "x scale shift mean? variance?"
layer("BN", "The batch normalisation of SegNet and ENet, or of PSPNet.", forks_inputs, forks_norm, function(n)
  if n.variance then return scaled(by_statistics(n, by_channel(n, n.mean), by_channel(n, n.variance)), n) end
  check(not n.mean, "needs two blobs or four")
  local is_folded = caffe.choice(n, "bn_mode", { "LEARN", "INFERENCE" }) == "INFERENCE"
  return scaled(is_folded and n.x or by_own_statistics(n.x, 1e-9), n)
end)

local mean_variance = { across_channels = 0, eps = 1e-9, normalize_variance = 1 }
layer("MVN", "MeanVarianceNormalization.", "x", mean_variance, function(n)
  local x = n.x:reshape(join(n.x.dims, repeated(1, max(0, 4 - n.x.rank))))
  local axes = range(n.across_channels ~= 0 and 1 or 2, x.rank)
  if n.normalize_variance == 0 then return x - ReduceMean { x, axes } end
  return MeanVarianceNormalization { x, axes = axes, epsilon = n.eps }
end)

local normalize = { across_spatial = 1, channel_shared = 1, eps = 1e-10 }
layer("Normalize", "x over its 2-norm, scaled.", "x scale", normalize, function(n)
  local squares = ReduceSumSquare { n.x, range(1, n.across_spatial ~= 0 and n.x.rank or 2) }
  return n.x / Sqrt { squares + n.eps } * caffe.per_channel(n.scale, n.x, n.channel_shared ~= 0)
end)

local response = { alpha = 1.0, beta = 0.75, k = 1.0, local_size = 5, norm_region = "ACROSS_CHANNELS" }
layer("LRN", "LRN, or the same over a square within each channel.", "x", response, function(n)
  if caffe.choice(n, "norm_region", { "ACROSS_CHANNELS", "WITHIN_CHANNEL" }) == "ACROSS_CHANNELS" then
    return LRN { n.x, alpha = n.alpha, beta = n.beta, bias = n.k, size = n.local_size }
  end
  local side, pad = n.local_size, (n.local_size - 1) // 2
  local mean = AveragePool { n.x * n.x, kernel_shape = { side, side }, pads = repeated(pad, 4), count_include_pad = 1 }
  return n.x * (mean * n.alpha + 1) ^ -n.beta
end)
