-- Caffe's layers that bring a map to another size.
language(1)

local caffe = import "caffe"
local define = import "define"
local layer = caffe.layer

local interpolation = {
  height = optional "int", width = optional "int", pad_beg = 0, pad_end = 0,
  shrink_factor = optional "int", zoom_factor = optional "int",
}
layer("Interp", "A bilinear Resize with aligned corners.", "x like?", interpolation, function(n)
  define.check_rank(n.x, "bottom", 4)
  local x, sizes, shrink, zoom = n.x, n.x.dims, n.shrink_factor or 1, n.zoom_factor or 1
  check(n.pad_beg <= 0 and n.pad_end <= 0, "pad_beg and pad_end can only crop")
  check(shrink >= 1 and zoom >= 1, "shrink_factor and zoom_factor must be at least 1")
  check(shrink * zoom == 1 or not (n.height or n.width), "has both a factor and a size\n  remove one of them")
  for axis, field in pairs { [2] = "height", [3] = "width" } do
    x = x:slice(axis, -n.pad_beg, x:dim(axis) + n.pad_end)
    sizes[axis + 1] = n.like and n.like:dim(axis) or n[field] or (x:dim(axis) - 1) // shrink * zoom + 1
  end
  return Resize { x, false, false, sizes, mode = "linear", coordinate_transformation_mode = "align_corners" }
end)

-- Puts each element back where a Pooling layer's mask says that it came from.
local function unpooled(n, scales)
  local dims = n.x.dims
  for axis, side in pairs { [3] = "h", [4] = "w" } do
    local scale = math.tointeger(scales[axis]) or fail("with a mask, the scale must be a whole number")
    dims[axis] = n["upsample_" .. side] or dims[axis] * scale - n["pad_out_" .. side]
  end
  local planes = { dims[1], dims[2], n.x:dim(2) * n.x:dim(3) }
  local zeros = define.filled(0, "float32", { dims[1], dims[2], dims[3] * dims[4] })
  return ScatterElements { zeros, n.mask:cast "int64":reshape(planes), n.x:reshape(planes), axis = 2 }:reshape(dims)
end

local upsample = {
  scale = 2.0, scale_h = optional "float", scale_w = optional "float",
  pad_out_h = 0, pad_out_w = 0, upsample_h = optional "int", upsample_w = optional "int",
}
layer("Upsample", "Repeats each element, as in YOLOv3; with a mask, SegNet's unpool.", "x mask?", upsample, function(n)
  define.check_rank(n.x, "bottom", 4)
  local scales = { 1.0, 1.0, n.scale_h or n.scale, n.scale_w or n.scale }
  if n.mask then return unpooled(n, scales) end
  local is_sized = n.upsample_h or n.upsample_w or n.pad_out_h ~= 0 or n.pad_out_w ~= 0
  check(not is_sized, "upsample_h, upsample_w, pad_out_h and pad_out_w need a Pooling layer's mask as a second bottom")
  return Resize { n.x, false, scales, coordinate_transformation_mode = "asymmetric", nearest_mode = "floor" }
end)

-- Position p along an axis of a node's result lies at scale * p + shift in its first input. Nil if that is not known.
local function placement(node, axis)
  local x, y, i = node.inputs[1], node.output, axis - 1
  if not x or x.rank ~= y.rank then return end
  if node:is(any_of(Conv, ConvTranspose, MaxPool, AveragePool)) then
    local kernel = node.inputs[2] and node.inputs[2]:dim(axis) or node.kernel_shape[i]
    local stride, centre = node.strides[i], (kernel - 1) * node.dilations[i] / 2 - node.pads[i]
    if node:is(ConvTranspose) then return 1 / stride, -centre / stride end
    return stride, centre
  end
  if x:dim(axis) == y:dim(axis) then return 1, 0 end
  local axes = node:is(Slice) and node.inputs[4] and node.inputs[4].values
  local start = axes and find(axes, axis) and node.inputs[2].values[find(axes, axis)]
  if start and is_fixed(start) then return 1, start end
end

-- The same through all the layers before x, and the value at which they start.
local function origin(x, axis)
  local scale, shift = 1.0, 0.0
  while x.producer do
    local own_scale, own_shift = placement(x.producer, axis)
    if not own_scale then break end
    x, scale, shift = x.producer.inputs[1], scale * own_scale, shift * own_scale + own_shift
  end
  return scale, shift, x
end

-- The offset at which x lines up with `like`, if both come from one image and there is such a whole number; else 0.
local function aligning_offset(x, like, axis)
  local scale, shift, image = origin(x, axis)
  local like_scale, like_shift, like_image = origin(like, axis)
  return image == like_image and scale == like_scale and math.tointeger((like_shift - shift) / scale) or 0
end

-- With no settings, Caffe crops at 0, but the forks of HED and of the first FCNs line the two maps up.
local function check_unambiguous(x, like)
  local offsets = map(range(2, x.rank), function(axis) return aligning_offset(x, like, axis) end)
  local is_plain = all(offsets, function(offset) return offset == 0 end)
  if is_plain or not all(offsets, function(offset) return offset >= 0 end) then return end
  fail("has no crop_param, which means one thing to Caffe and another to its forks\n"
    .. "  for HED or an early FCN, add: crop_param { offset: %s }\n"
    .. "  for Caffe itself, add:        crop_param { offset: 0 }", offsets)
end

local crop = { axis = optional "int", offset = optional "ints" }
layer("Crop", "Slice to another bottom's shape.", "x like", crop, function(n)
  local x, first, offsets = n.x, n.x:axis(n.axis or 2), n.offset or { 0 }
  check(x.rank == n.like.rank, "cannot crop %s to %s", x.dims, n.like.dims)
  if not n.axis and not n.offset then check_unambiguous(x, n.like) end
  check(#offsets == 1 or #offsets == x.rank - first, "needs one offset, or one for each axis from %s", first)
  for axis = first, x.rank - 1 do
    local offset, size = offsets[axis - first + 1] or offsets[1], n.like:dim(axis)
    check(offset >= 0, "an offset cannot be %s", offset)
    require_at_least(x:dim(axis), offset + size, "cannot crop %s to %s at %s", n.x.dims, n.like.dims, offsets)
    x = x:slice(axis, offset, offset + size)
  end
  return x
end)
