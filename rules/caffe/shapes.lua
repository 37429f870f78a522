-- Caffe's layers that only move elements.
language(1)

local caffe = import "caffe"
local define = import "define"
local views = import "views"
local layer = caffe.layer

layer("Split", "Its input, for each top.", "x", {}, function(n) return repeated(n.x, n.outputs) end)

layer("Concat", "Concat.", "parts...", { axis = 1, concat_dim = optional "int" }, function(n)
  local concat = join(n.parts)
  concat.axis = n.concat_dim or n.axis
  return Concat(concat)
end)

layer("Slice", "Split.", "x", { axis = 1, slice_dim = optional "int", slice_point = optional "ints" }, function(n)
  local axis = n.slice_dim or n.axis
  local edges = join({ 0 }, n.slice_point or {}, { n.x:dim(axis) })
  local sizes = n.slice_point and map(sublist(edges, 2), function(edge, i) return edge - edges[i] end)
    or repeated(define.quotient(n.x:dim(axis), n.outputs, "the axis"), n.outputs)
  return { Split { n.x, sizes, axis = axis, outputs = n.outputs } }
end)

-- x with its axes first..last-1 replaced.
local function respaced(x, first, last, dims)
  return x:reshape(join(sublist(x.dims, 1, first), dims, sublist(x.dims, last + 1)))
end

layer("Flatten", "Reshape.", "x", { axis = 1, end_axis = -1 }, function(n)
  local first, last = n.x:axis(n.axis), n.x:axis(n.end_axis) + 1
  return respaced(n.x, first, last, { product(sublist(n.x.dims, first + 1, last)) })
end)

layer("Reshape", "Reshape.", "x", { axis = 0, dim = optional "ints", num_axes = -1 }, function(n)
  local first = n.axis >= 0 and n.axis or n.x.rank + n.axis + 1
  local last = n.num_axes == -1 and n.x.rank or first + n.num_axes
  check(0 <= first and first <= last and last <= n.x.rank, "axis and num_axes do not fit %s", n.x.dims)
  local dims = map(n.dim or {}, function(size, i) return size == 0 and n.x:dim(first + i - 1) or size end)
  return respaced(n.x, first, last, dims)
end)

layer("Permute", "Transpose.", "x", { order = optional "ints" }, function(n)
  local order = n.order or {}
  return n.x:transpose(join(order, filter(range(n.x.rank), function(axis) return not find(order, axis) end)))
end)

layer("Transpose", "Transpose.", "x", { dim = required "ints" }, function(n) return n.x:transpose(n.dim) end)

layer("Reverse", "Slice, backwards.", "x", { axis = 0 }, function(n) return views.reverse(n.x, n.axis) end)

layer("BatchReindex", "Gather.", "x indices", {}, function(n) return Gather { n.x, n.indices:cast "int64" } end)

layer("Tile", "Tile.", "x", { axis = 1, tiles = required "int" }, function(n)
  return Tile { n.x, map(range(n.x.rank), function(axis) return axis == n.x:axis(n.axis) and n.tiles or 1 end) }
end)

layer("ShuffleChannel", "Reshape, Transpose, Reshape.", "x", { group = 1 }, function(n)
  local groups = respaced(n.x, 1, 2, { n.group, define.quotient(n.x:dim(1), n.group, "the channels") })
  return define.move_axis(groups, 1, 2):reshape(n.x.dims)
end)

-- Darknet reads the input's memory as if it had the shape of the opposite move's result. Weights depend on that order.
layer("Reorg", "SpaceToDepth in Darknet's order.", "x", { reverse = 0, stride = required "int" }, function(n)
  if n.reverse ~= 0 then return DepthToSpace { n.x, blocksize = n.stride } end
  define.check_rank(n.x, "bottom", 4)
  local block, batch, channels, height, width = n.stride, table.unpack(n.x.dims)
  local spread = n.x:reshape { batch, define.quotient(channels, block * block, "the channels"), height * block, -1 }
  local rows, columns = define.quotient(height, block, "the height"), define.quotient(width, block, "the width")
  return SpaceToDepth { spread, blocksize = block }:reshape { batch, channels * block * block, rows, columns }
end)
