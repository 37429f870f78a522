-- The layers of SSD, RefineDet, Faster R-CNN, R-FCN and YOLO, over aotc.Detect.
language(1)

local caffe = import "caffe"
local define = import "define"
local layer = caffe.layer

-- A [places, 4] matrix of corners: each of `boxes`, a flat list of corners, at each cell of a map. `step` is (x, y).
local function at_each_cell(feature_map, boxes, step, offset)
  define.check_rank(feature_map, "bottom", 4)
  local dims = { feature_map:dim(2), feature_map:dim(3), 1, 1 }
  local function coordinate(axis) return (define.iota(dims[axis + 1], axis, 4):cast "float32" + offset):expand(dims) end
  local centres = Concat { coordinate(1), coordinate(0), axis = 3 } * step
  local corners = Concat { centres, centres, axis = 3 } + constant(boxes, "float32", { #boxes // 4, 4 })
  return corners:reshape { product(dims) * (#boxes // 4), 4 }
end

local function add_box(boxes, width, height, centre)
  centre = centre or 0
  for _, reach in ipairs { -width, -height, width, height } do boxes[#boxes + 1] = centre + reach / 2 end
end

-- A float32 vector of a width and a height, which may be sizes chosen at run time.
local function pair(width, height)
  local function one(number) return constant({ number }):cast "float32" end
  return Concat { one(width), one(height), axis = 0 }
end

local function prior_shapes(n)
  local ratios, boxes = { 1 }, {}
  for _, ratio in ipairs(n.aspect_ratio or {}) do
    if all(ratios, function(known) return math.abs(ratio - known) >= 1e-6 end) then
      ratios = join(ratios, { ratio }, n.flip ~= 0 and { 1 / ratio } or {})
    end
  end
  check(not n.max_size or #n.max_size == #n.min_size, "needs a max_size for each min_size, or none")
  for i, side in ipairs(n.min_size) do
    add_box(boxes, side, side)
    if n.max_size then add_box(boxes, math.sqrt(side * n.max_size[i]), math.sqrt(side * n.max_size[i])) end
    for _, ratio in ipairs(sublist(ratios, 2)) do add_box(boxes, side * math.sqrt(ratio), side / math.sqrt(ratio)) end
  end
  return boxes
end

local prior_box = {
  aspect_ratio = optional "floats", clip = 0, flip = 1, max_size = optional "floats", min_size = required "floats",
  img_size = optional "int", img_h = optional "int", img_w = optional "int", offset = 0.5, variance = { 0.1 },
  step = optional "float", step_h = optional "float", step_w = optional "float",
}
layer("PriorBox", "The priors and their variances; a constant for fixed sizes.", "x image", prior_box, function(n)
  local image = pair(n.img_w or n.img_size or n.image:dim(3), n.img_h or n.img_size or n.image:dim(2))
  local step_w, step_h = n.step_w or n.step or 0, n.step_h or n.step or 0
  local step = step_w > 0 and step_h > 0 and pair(step_w, step_h) or image / pair(n.x:dim(3), n.x:dim(2))
  local corners = at_each_cell(n.x, prior_shapes(n), step, n.offset) / Concat { image, image, axis = 0 }
  if n.clip ~= 0 then corners = Clip { corners, 0.0, 1.0 } end
  check(#n.variance == 1 or #n.variance == 4, "needs one variance or four")
  return Concat { corners, constant(n.variance):expand(corners.dims), axis = 0 }:reshape { 1, 2, corners.count }
end)

local function as_caffe_rows(rows) return Unsqueeze { rows, { 0, 1 } } end

local detection_output = {
  num_classes = required "int", background_label_id = 0, clip = 0, code_type = "CORNER", share_location = 1,
  confidence_threshold = -3.4e38, eta = 1.0, keep_top_k = -1, nms_threshold = 0.3, top_k = -1,
  objectness_score = 0.01, variance_encoded_in_target = 0, visualize = 0, visualize_threshold = 0.6, save_file = "",
}
local detection_inputs = "offsets scores priors objectness? refinements?"
layer("DetectionOutput", "The boxes of SSD or RefineDet.", detection_inputs, detection_output, function(n)
  local images, count = n.offsets:dim(0), n.priors:dim(2) // 4
  local function by_prior(x, name, ...)
    require_equal(x.count, images * count * product { ... }, "the %s, %s, do not fit %s priors", name, x.dims, count)
    return x:reshape { images, count, ... }
  end
  local function of_priors(part) return n.priors:slice(0, 0, 1):slice(1, part, part + 1):reshape { count, 4 } end
  local scores = by_prior(n.scores, "scores", n.num_classes)
  if n.objectness then
    local objectness = by_prior(n.objectness, "first scores", 2):slice(2, 1, 2)
    scores = Where { Less { objectness, n.objectness_score }, 0, scores }
  end
  return as_caffe_rows(aotc.Detect {
    by_prior(n.offsets, "offsets", n.share_location ~= 0 and 1 or n.num_classes, 4), scores, of_priors(0),
    n.variance_encoded_in_target ~= 0 and define.filled(1, "float32", { count, 4 }) or of_priors(1),
    n.refinements and by_prior(n.refinements, "first offsets", 4) or false,
    coding = caffe.choice(n, "code_type", { "CORNER", "CENTER_SIZE", "CORNER_SIZE" }, 1):lower(),
    background = n.background_label_id, threshold = n.confidence_threshold, overlap = n.nms_threshold, eta = n.eta,
    top_k = n.top_k, keep_top_k = n.keep_top_k, clip = n.clip,
  })
end)

-- A head's channels as a row for each anchor of each cell. A convolution's result already lies so.
local function by_anchor(head, anchors, row)
  define.check_rank(head, "bottom", 4)
  require_equal(head:dim(1), anchors * row, "%s has not %s channels for each of %s anchors", head.dims, row, anchors)
  return head:transpose { 0, 2, 3, 1 }:reshape { head:dim(0), head:dim(2) * head:dim(3) * anchors, row }
end

-- `anchor(i, box)` gives the width and height, in cells, of a box of head i. `classify` turns logits into scores.
local function yolo_boxes(n, anchor, classify)
  local rows, priors, cells = { axis = 1 }, { axis = 0 }, { axis = 0 }
  for i, head in ipairs(n.heads) do
    local boxes = {}
    rows[i] = by_anchor(head, n.num_box, 5 + n.num_classes)
    for box = 1, n.num_box do add_box(boxes, anchor(i, box)) end
    local cell = 1 / pair(head:dim(3), head:dim(2))
    priors[i] = at_each_cell(head, boxes, 1, 0) * Concat { cell, cell, axis = 0 }
    cells[i] = Concat { cell, { 1.0, 1.0 }, axis = 0 }:expand(priors[i].dims)
  end
  rows = Concat(rows)
  local scores = classify(rows:slice(2, 5, rows:dim(2))) * Sigmoid { rows:slice(2, 4, 5) }
  local found = aotc.Detect {
    Unsqueeze { rows, { 2 } }, scores, Concat(priors), Concat(cells),
    coding = "yolo", threshold = n.confidence_threshold, overlap = n.nms_threshold, across_classes = 1,
  }
  return as_caffe_rows(found + constant({ 0, 1, 0, 0, 0, 0, 0 }, "float32"))
end

local yolo2 = {
  biases = required "floats", confidence_threshold = 0.01, coords = 4, label_map_file = "", nms_threshold = 0.45,
  num_box = 5, num_classes = required "int", side = 13,
}
layer("YoloDetectionOutput", "The boxes of YOLOv2, with classes counted from 1.", "heads...", yolo2, function(n)
  check(#n.biases >= 2 * n.num_box, "needs two biases for each of %s boxes", n.num_box)
  local function anchor(_, box) return n.biases[2 * box - 1], n.biases[2 * box] end
  return yolo_boxes(n, anchor, function(logits) return Softmax { logits } * Hardmax { logits } end)
end)

local yolo3 = {
  anchors_scale = required "ints", biases = required "floats", mask = required "ints", mask_group_num = 2,
  confidence_threshold = 0.01, label_map_file = "", nms_threshold = 0.45, num_box = 3, num_classes = required "int",
}
layer("Yolov3DetectionOutput", "The boxes of YOLOv3, with classes counted from 1.", "heads...", yolo3, function(n)
  local function anchor(i, box)
    local stride = n.anchors_scale[i] or fail("needs an anchors_scale for each bottom")
    local place = n.mask[(i - 1) * (#n.mask // #n.heads) + box]
    check(place and place >= 0 and n.biases[2 * place + 2], "mask and biases lack anchor %s of bottom %s", box, i)
    return n.biases[2 * place + 1] / stride, n.biases[2 * place + 2] / stride
  end
  return yolo_boxes(n, anchor, function(logits) return Sigmoid { logits } end)
end)

-- Faster R-CNN counts whole pixels: a box from 0 to 15 is 16 wide. Between here and the end of `proposals`, a box's far
-- corner lies one further out, so that the usual arithmetic holds.
local function anchor_shapes(n)
  local boxes = {}
  for _, ratio in ipairs(n.ratio) do
    local width = math.floor(math.sqrt(n.base_size * n.base_size / ratio) + 0.5)
    local height = math.floor(width * ratio + 0.5)
    for _, scale in ipairs(n.scale) do add_box(boxes, width * scale, height * scale, n.base_size / 2) end
  end
  return boxes
end

local function proposals(n)
  check(n.scores:dim(0) == 1 and n.image.count >= 3, "needs one image, with its height, width and scale")
  local count, image = #n.ratio * #n.scale, n.image:reshape { n.image.count }
  local anchors, deltas = at_each_cell(n.scores, anchor_shapes(n), n.feat_stride, 0), by_anchor(n.deltas, count, 4)
  local sides = anchors:slice(1, 2, 4) - anchors:slice(1, 0, 2)
  local centres = anchors:slice(1, 0, 2) + sides * (deltas:slice(2, 0, 2) + 0.5)
  local halves = Exp { deltas:slice(2, 2, 4) } * sides / 2
  local last = Gather { image, { 1, 0 } } - 1
  local near, far = Max { Min { centres - halves, last }, 0 }, Max { Min { centres + halves, last }, 0 } + 1
  local is_small = Less { ReduceMin { far - near, { 2 } }, image:slice(0, 2, 3) * n.min_size }
  local scores = Where { is_small, -3.4e38, by_anchor(n.scores:slice(1, count, 2 * count), count, 1) }
  local found = aotc.Detect {
    Unsqueeze { Concat { near, far, axis = 2 }, { 2 } }, scores,
    threshold = -3.4e38, overlap = n.nms_thresh, top_k = n.pre_nms_topn, keep_top_k = n.post_nms_topn,
  }
  return Gather { found, { 0, 3, 4, 5, 6 }, axis = 1 } - constant({ 0, 0, 0, 1, 1 }, "float32"), found:slice(1, 2, 3)
end

local proposal = {
  base_size = 16, feat_stride = 16, ratio = { 0.5, 1.0, 2.0 }, scale = { 8.0, 16.0, 32.0 },
  min_size = 16, nms_thresh = 0.7, post_nms_topn = 300, pre_nms_topn = 6000,
}
layer("Proposal", "The regions of Faster R-CNN, and their scores.", "scores deltas image", proposal, proposals)

-- Proposal's attributes from a param_str, which is YAML such as "'feat_stride': 16 \n'scales': [4, 8]".
local function proposal_settings(text)
  local names, lists, list = { feat_stride = "feat_stride", ratios = "ratio", scales = "scale" }, {}, {}
  for word, colon in text:gsub("!!%S+", ""):gmatch "([%w_.]+)['\"]?%s*(:?)" do
    if colon == ":" then
      list = {}
      lists[names[word] or fail('param_str has "%s", but aotc knows only feat_stride, ratios and scales', word)] = list
    else
      list[#list + 1] = (tonumber(word) or fail('param_str has "%s" in place of a number', word)) + 0.0
    end
  end
  local stride = lists.feat_stride or { 16 }
  lists.feat_stride = #stride == 1 and math.tointeger(stride[1]) or fail("feat_stride must be one whole number")
  return lists
end

local python = { layer = required "string", module = "", param_str = "" }
layer("Python", "Only py-faster-rcnn's ProposalLayer, as Proposal.", "parts...", python, function(n)
  check(n.layer == "ProposalLayer", "aotc cannot run the Python layer %s\n"
    .. "  stop before it with --output BLOB, or define a type for it with --rules", n.layer)
  local node = proposal_settings(n.param_str)
  node.outputs = 2
  return op "caffe.Proposal"(table.move(n.parts, 1, #n.parts, 1, node))
end)

local function regions(n) return n.regions:reshape { n.regions:dim(0), 5 } end

local roi_pooling = { pooled_h = required "int", pooled_w = required "int", spatial_scale = 1.0 }
layer("ROIPooling", "MaxRoiPool.", "x regions", roi_pooling, function(n)
  return MaxRoiPool { n.x, regions(n), pooled_shape = { n.pooled_h, n.pooled_w }, spatial_scale = n.spatial_scale }
end)

local sensitive = { group_size = required "int", output_dim = required "int", spatial_scale = required "float" }
layer("PSROIPooling", "The position-sensitive pooling of R-FCN.", "x regions", sensitive, function(n)
  local y = aotc.SensitiveRoiPool { n.x, regions(n), group_size = n.group_size, spatial_scale = n.spatial_scale }
  require_equal(y:dim(1), n.output_dim, "output_dim is %s, but the channels give %s", n.output_dim, y:dim(1))
  return y
end)
