-- TensorFlow Lite's suppression of overlapping boxes, and the last operator of its SSD detectors.
language(1)

local define = import "define"
local tflite = import "tflite"

-- Of [anchors, classes] scores: aotc.Detect's rows, and the anchor of each. Offsets and anchors both read y, x, height,
-- width.
local function suppressed(n, scores, limit_in_class)
  local count, centres, halves = scores:dim(0), n.anchors:slice(1, 0, 2), n.anchors:slice(1, 2, 4) * 0.5
  return aotc.Detect {
    Unsqueeze { n.offsets, { 2 } }, Unsqueeze { scores, { 0 } },
    Concat { centres - halves, centres + halves, axis = 1 },
    (1 / constant({ n.y_scale, n.x_scale, n.h_scale, n.w_scale }, "float32")):expand { count, 4 },
    -- A score that equals the threshold counts, so that is lowered to the float32 before it.
    threshold = n.nms_score_threshold - math.max(math.abs(n.nms_score_threshold) * 2 ^ -24 * 1.01, 1e-37),
    overlap = n.nms_iou_threshold, keep_top_k = n.max_detections, keep_in_class = limit_in_class, outputs = 2,
  }
end

local function filled_up(x, length, filler) return define.pad(x, 0, 0, length - x:dim(0), filler) end

-- Each of these returns the boxes, classes and scores of the detections, and their count.

local function detect_by_best_class(n, scores)
  local rows, anchors = suppressed(n, ReduceMax { scores, { 1 } }, -1)
  local each = min(n.max_classes_per_detection, scores:dim(1))
  local best, classes = TopK { Gather { scores, anchors }, { each }, outputs = 2 }
  local boxes = Unsqueeze({ rows:slice(1, 3, 7), { 1 } }):expand { rows:dim(0), each, 4 }
  return boxes:reshape { best.count, 4 }, classes:reshape { best.count }, best:reshape { best.count }, rows:dim(0)
end

local function detect_in_each_class(n, scores)
  local rows = suppressed(n, scores, n.detections_per_class)
  local found = filled_up(Gather { rows, 2, axis = 1 }, n.max_detections, constant(-3e38))
  local _, order = TopK { found, { n.max_detections }, outputs = 2 }
  rows = Gather { rows, order:slice(0, 0, rows:dim(0)) }
  return rows:slice(1, 3, 7), Gather { rows, 1, axis = 1 }, Gather { rows, 2, axis = 1 }, rows:dim(0)
end

tflite.operator "custom.TFLite_Detection_PostProcess" {
  doc = "The boxes of SSD. Rows past the count of detections are zero.",
  inputs = "offsets scores anchors",
  attributes = {
    _output_quantized = 0,
    _support_output_type_float_in_quantized_op = 0,
    detections_per_class = 100,
    h_scale = required "float",
    max_classes_per_detection = 1,
    max_detections = required "int",
    nms_iou_threshold = required "float",
    nms_score_threshold = required "float",
    num_classes = required "int",
    use_regular_nms = 0,
    w_scale = required "float",
    x_scale = required "float",
    y_scale = required "float",
  },
  expand = function(n)
    define.check_rank(n.offsets, "box_encodings", 3)
    define.check_rank(n.scores, "class_predictions", 3)
    local columns, rows = n.scores:dim(2), n.max_detections * n.max_classes_per_detection
    check(n.num_classes > 0 and n.num_classes <= columns, "has %s scores for %s classes", columns, n.num_classes)
    check(n.max_detections > 0 and n.max_classes_per_detection > 0, "the limits on detections must be positive")
    check(n.offsets:dim(0) == 1, "needs a batch of one")
    local scores = n.scores:reshape({ n.scores:dim(1), columns }):slice(1, -n.num_classes, columns)
    local detect = n.use_regular_nms ~= 0 and detect_in_each_class or detect_by_best_class
    local boxes, classes, found, count = detect(n, scores)
    local function result(x) return Unsqueeze { filled_up(x:cast "float32", rows), { 0 } } end
    return result(boxes), result(classes), result(found), constant({ count }):cast "float32"
  end,
}

-- The indices and the scores of the boxes that are kept, filled up with zeros, and their count.
local function kept_boxes(n)
  local limit = define.number(n.limit, "max_output_size")
  local kept = NonMaxSuppression {
    Unsqueeze { n.boxes, { 0 } }, Unsqueeze { n.scores, { 0, 1 } }, { limit },
    n.overlap:reshape { 1 }, n.threshold:reshape { 1 },
  }
  local indices = Gather { kept, 2, axis = 1 }
  return filled_up(indices, limit), filled_up(Gather { n.scores, indices }, limit), constant(indices:dim(0))
end

tflite.operator "NON_MAX_SUPPRESSION_V4" {
  doc = "NonMaxSuppression.",
  inputs = "boxes scores limit overlap threshold",
  expand = function(n)
    local indices, _, count = kept_boxes(n)
    return indices, count
  end,
}

tflite.operator "NON_MAX_SUPPRESSION_V5" {
  doc = "NonMaxSuppression; with a sigma, a library call that lowers the scores of boxes that overlap.",
  inputs = "boxes scores limit overlap threshold sigma",
  expand = function(n)
    if n.sigma:all(0) then return kept_boxes(n) end
    local limit = define.number(n.limit, "max_output_size")
    local indices, scores =
      aotc.SoftSuppression { n.boxes, n.scores, n.overlap, n.threshold, n.sigma, limit = limit, outputs = 2 }
    return filled_up(indices, limit), filled_up(scores, limit), constant(indices:dim(0))
  end,
}
