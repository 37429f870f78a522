-- Fourier transforms, windows and filter banks. Their tables are built from nodes, so that they fold to constants for a
-- fixed length and still work for one chosen at run time.
language(1)

local define = import "define"

local function ramp(count) return define.iota(count):cast "float64" end

-- Complex numbers have a last axis of two: the real part and the imaginary one.
local function on_circle(angles)
  angles = angles:along(0, 2)
  return Concat { Cos { angles }, Sin { angles }, axis = 1 }
end

local function complex_product(a, b)
  local a_re, a_im, b_re, b_im = a:slice(-1, 0, 1), a:slice(-1, 1, 2), b:slice(-1, 0, 1), b:slice(-1, 1, 2)
  return Concat { a_re * b_re - a_im * b_im, a_re * b_im + a_im * b_re, axis = -1 }
end

local function fourier(x, length, inverse, onesided)
  return aotc.Fourier { x, on_circle(ramp(length) * (-2 * math.pi) / length), inverse = inverse, onesided = onesided }
end

-- aotc.Fourier takes time in proportion to each prime factor of the length. Past this one, Bluestein's way is faster.
local largest_radix = 127

local function has_large_factor(length)
  for factor = 2, largest_radix do
    while length % factor == 0 do length = length // factor end
  end
  return length > 1
end

-- Bluestein's algorithm: the transform as a convolution with a chirp, by transforms of a power of two.
local function by_convolution(x, length, inverse, onesided)
  local dtype, half, size = x.dtype, length // 2 + 1, 1
  while size < 2 * length do size = 2 * size end
  local used = min(x:dim(-2), inverse + onesided == 2 and half or length)
  x = define.pad(x:slice(-2, 0, used):cast "float64", -1, 0, 2 - x:dim(-1))
  if inverse + onesided == 2 then -- the missing half only doubles the real part
    x = x * (2 - Equal { Mod { define.iota(used, 0, 2) * 2, length }, 0 }:cast "float64")
  end
  local function chirp(places, sign)
    return on_circle(Mod { places * places, 2 * length }:cast "float64" * (sign * (2 * inverse - 1) * math.pi / length))
  end
  local filter = fourier(chirp(Min { define.iota(size), size - define.iota(size) }, -1), size)
  local spectrum = fourier(complex_product(x, chirp(define.iota(used), 1)), size)
  local count = onesided > inverse and half or length
  local y = fourier(complex_product(spectrum, filter), size, 1):slice(-2, 0, count)
  y = complex_product(y, chirp(define.iota(count), 1) / (inverse == 1 and length or 1))
  return y:slice(-1, 0, 2 - inverse * onesided):cast(dtype)
end

-- Along the last axis but one.
local function transform(x, length, inverse, onesided)
  inverse, onesided = inverse ~= 0 and 1 or 0, onesided ~= 0 and 1 or 0
  require_at_least(length, 1, "the length cannot be %s", length)
  check(x:dim(-1) == 1 or x:dim(-1) == 2, "the last dimension of %s must be 1 (real) or 2 (complex)", x.dims)
  check(onesided == 0 or x:dim(-1) == 1 + inverse, "a one-sided transform goes from real to complex, and back")
  return (is_fixed(length) and has_large_factor(length) and by_convolution or fourier)(x, length, inverse, onesided)
end

operator "DFT" {
  doc = "A fast Fourier transform of any length, through aotc.Fourier.",
  inputs = "x length? axis?",
  attributes = { inverse = 0, onesided = 0 },
  expand = function(n)
    local axis, last = n.x:axis(n.axis and define.number(n.axis, "axis") or -2), n.x.rank - 2
    check(axis <= last, "the last axis holds the real and imaginary parts, and cannot be transformed")
    local length = n.inverse ~= 0 and n.onesided ~= 0 and 2 * (n.x:dim(axis) - 1) or n.x:dim(axis)
    if n.length then length = define.number(n.length, "dft_length") end
    return define.move_axis(transform(define.move_axis(n.x, axis, last), length, n.inverse, n.onesided), last, axis)
  end,
}

operator "STFT" {
  doc = "Gather of the frames, times the window, then as DFT.",
  inputs = "x step window? length?",
  attributes = { onesided = 1 },
  expand = function(n)
    define.check_rank(n.x, "signal", 2, 3)
    local x, step = n.x.rank == 2 and Unsqueeze { n.x, { 2 } } or n.x, define.number(n.step, "frame_step")
    local length = n.length and define.number(n.length, "frame_length") or n.window and n.window.count or x:dim(1)
    require_at_least(step, 1, "frame_step cannot be %s", step)
    require_at_least(x:dim(1), length, "a signal of %s is shorter than a frame of %s", x:dim(1), length)
    local starts = define.iota((x:dim(1) - length) // step + 1, 0, 2) * step
    local frames = Gather { x, starts + define.iota(length, 1, 2), axis = 1 }
    return transform(n.window and frames * n.window:reshape { length, 1 } or frames, length, 0, n.onesided)
  end,
}

-- `weights` gives the weights of cos(0), cos(x), cos(2x), ... from the attributes.
local function cosine_window(name, attributes, weights)
  attributes.output_datatype, attributes.periodic = 1, 1
  operator(name) {
    doc = "A sum of cosines.",
    inputs = "size",
    attributes = attributes,
    expand = function(n)
      local size = define.number(n.size, "size")
      local angles = ramp(size) * (2 * math.pi) / max(1, n.periodic ~= 0 and size or size - 1)
      local terms = map(weights(n), function(weight, i) return Cos { angles * (i - 1) } * weight end)
      return Sum(terms):cast(define.dtype(n.output_datatype))
    end,
  }
end

cosine_window("HannWindow", {}, function() return { 0.5, -0.5 } end)
cosine_window("HammingWindow", { alpha = 0.54, beta = 0.46 }, function(n) return { n.alpha, -n.beta } end)
cosine_window("BlackmanWindow", {}, function() return { 0.42, -0.5, 0.08 } end)

operator "MelWeightMatrix" {
  doc = "Triangles between bins that are evenly spaced in mels.",
  inputs = "bands length sample_rate lowest highest",
  attributes = { output_datatype = 1 },
  expand = function(n)
    local bands, length = define.number(n.bands, "num_mel_bins"), define.number(n.length, "dft_length")
    local function number(value) return value:reshape({}):cast "float64" end
    local lowest, highest = Log { number(n.lowest) / 700 + 1 }, Log { number(n.highest) / 700 + 1 }
    local hertz = (Exp { ramp(bands + 2) * ((highest - lowest) / (bands + 2)) + lowest } - 1) * 700
    local edges, bins = Floor { hertz * (length + 1) / number(n.sample_rate) }, ramp(length // 2 + 1):along(0, 2)
    local left, centre, right = edges:slice(0, 0, bands), edges:slice(0, 1, bands + 1), edges:slice(0, 2, bands + 2)
    local width = Max { Where { Less { bins, centre }, centre - left, right - centre }, 1 }
    return Max { 1 - Abs { bins - centre } / width, 0 }:cast(define.dtype(n.output_datatype))
  end,
}
