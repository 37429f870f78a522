-- MediaPipe's pool that remembers where each maximum was, and the operator that puts numbers back there.
-- A place is a tap's number within its window, held as a float.
language(1)

local define = import "define"
local tflite = import "tflite"
local window = import "window"

-- The options are a padding, two strides, two sides and an activation, with each width before its height.
local function window_of(n)
  define.check_rank(n.x, "input", 4)
  check(n.words and #n.words >= 6, "its options must be those of a pool")
  return {
    auto_pad = n.words[1] == 1 and "SAME_UPPER" or "VALID",
    strides = { n.words[3], n.words[2] },
    kernel_shape = { n.words[5], n.words[4] },
  }
end

tflite.operator "custom.MaxPoolingWithArgmax2D" {
  doc = "Max and Where over a Slice for each tap.",
  inputs = "x",
  expand = function(n)
    local w, x = window.over(sublist(n.x.dims, 2, 3), window_of(n)), n.x
    check(product(w.kernel) <= 256, "a window of %s is too large", w.kernel)
    for axis = 1, 2 do x = define.pad(x, axis, w.pads[axis], w.pads[axis + 2], constant(-math.huge, x.dtype)) end
    local best, place = constant(-3.4028234663852886e38, x.dtype), constant(0.1, x.dtype)
    for tap = 0, product(w.kernel) - 1 do
      local taken = x
      for axis, first in ipairs { tap // w.kernel[2], tap % w.kernel[2] } do
        taken = taken:slice(axis, first, first + (w.places[axis] - 1) * w.strides[axis] + 1, w.strides[axis])
      end
      local is_better = Greater { taken, best }
      best, place = Where { is_better, taken, best }, Where { is_better, tap + 0.1, place }
    end
    return tflite.activate(best, n.words[6]), place
  end,
}

tflite.operator "custom.MaxUnpooling2D" {
  doc = "Equal and Where, for windows that lie side by side.",
  inputs = "x places",
  expand = function(n)
    local w = window.read(window_of(n), 2)
    check(same(w.strides, w.kernel), "the strides %s must be the window's sides, %s", w.strides, w.kernel)
    local batch, height, width, channels = table.unpack(n.x.dims)
    local function spread(x) return x:reshape { batch, height, 1, width, 1, channels } end
    local taps = define.iota(product(w.kernel)):cast(n.places.dtype):reshape { w.kernel[1], 1, w.kernel[2], 1 }
    local y = Where { Equal { spread(Floor { n.places }), taps }, spread(n.x), 0 }
    return y:reshape { batch, height * w.kernel[1], width * w.kernel[2], channels }
  end,
}
