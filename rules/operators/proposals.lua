-- Caffe2's operators for two-stage detectors, as PyTorch exports them. A box reads left, top, right, bottom.
-- With `legacy_plus_one`, its right and bottom are its last pixels rather than its edges.
language(1)

local define = import "define"
local views = import "views"

local LARGEST_GROWTH = math.log(1000 / 16)

local function declare(name, definition)
  local attributes = definition.attributes
  attributes.legacy_plus_one, attributes.rotated = 1, 0
  attributes.angle_bound_on, attributes.angle_bound_lo, attributes.angle_bound_hi = 1, -90, 90
  attributes.clip_angle_thresh = 1.0
  operator("org.pytorch._caffe2." .. name) {
    doc = definition.doc,
    inputs = definition.inputs,
    attributes = attributes,
    expand = function(n)
      check(n.rotated == 0, "rotated boxes are not supported")
      return definition.expand(n, n.legacy_plus_one ~= 0 and 1.0 or 0.0)
    end,
  }
end

local function corners(boxes) return boxes:slice(-1, 0, 2), boxes:slice(-1, 2, 4) end

local function edges(boxes, one) return boxes + constant({ 0, 0, one, one }, "float32") end

-- The boxes moved by their offsets, and cut to an image of this width and height.
local function decoded(boxes, offsets, extent, one)
  local near, far = corners(edges(boxes, one))
  local shift, growth = corners(offsets)
  local centre, half = near + (far - near) * (shift + 0.5), (far - near) * Exp { Min { growth, LARGEST_GROWTH } } * 0.5
  local function clipped(corner) return Max { Min { corner, extent - one }, 0 } end
  return clipped(centre - half), clipped(centre + half - one)
end

-- Of rows that read height, width and scale: the width and height, and the scale.
local function image_facts(info) return Gather { info, { 1, 0 }, axis = -1 }, info:slice(-1, 2, 3) end

local function count_by_image(images, batch)
  return ReduceSum { Equal({ define.iota(batch, 0, 2), images }):cast "float32", { 1 }, keepdims = 0 }
end

declare("BBoxTransform", {
  doc = "Each region moved by the offsets of each class, and cut to its image.",
  inputs = "regions offsets image_info",
  attributes = { apply_scale = 1, weights = { 1.0, 1.0, 1.0, 1.0 } },
  expand = function(n, one)
    define.check_rank(n.regions, "rois", 2)
    define.check_rank(n.offsets, "deltas", 2)
    define.check_choice("the width of rois", n.regions:dim(1), { 4, 5 })
    local count, classes = n.regions:dim(0), define.quotient(n.offsets:dim(1), 4, "the offsets")
    local images = n.regions:dim(1) == 5 and Gather({ n.regions, 0, axis = 1 }):cast "int64"
      or define.filled(0, "int64", { count })
    local extent, scale = image_facts(Gather { n.image_info, Unsqueeze { images, { 1 } } })
    local boxes = Unsqueeze { n.regions:slice(1, -4, 5), { 1 } } / scale
    local offsets = n.offsets:reshape { count, classes, 4 } / constant(n.weights, "float32")
    local y = views.concat({ decoded(boxes, offsets, Floor { extent / scale + 0.5 }, one) }, 2)
    return (n.apply_scale ~= 0 and y * scale or y):reshape(n.offsets.dims), count_by_image(images, n.image_info:dim(0))
  end,
})

-- The anchors at each place of a map, in the order of place and then anchor.
local function placed_anchors(n, places)
  local anchors, width = n.scores:dim(1), n.scores:dim(3)
  local cell = Unsqueeze { places / anchors, { 1 } }
  local shift = Concat({ Mod { cell, width }, cell / width, axis = 1 }):cast "float32" * (1 / n.spatial_scale)
  return Gather { n.anchors, Mod { places, anchors } } + Concat { shift, shift, axis = 1 }
end

-- Only the boxes with the best scores are decoded.
local function proposals(n, image, one)
  local function of_image(map_of_all, rest)
    local by_place = Gather({ map_of_all, image }):transpose { 1, 2, 0 }
    return by_place:reshape(join({ product(sublist(n.scores.dims, 2)) }, rest))
  end
  local scores = of_image(n.scores, {})
  local tried = n.pre_nms_topN > 0 and min(n.pre_nms_topN, scores.count) or scores.count
  local best, places = TopK { scores, { tried }, outputs = 2 }
  local extent, scale = image_facts(Gather { n.image_info, image })
  local near, far = decoded(placed_anchors(n, places), Gather { of_image(n.offsets, { 4 }), places }, extent, one)
  local sides, boxes = far - near + one, Concat { near, far, axis = 1 }
  local fits = And { GreaterOrEqual { sides, scale * n.min_size }, Less { near + sides * 0.5, extent } }
  local ranks = Where { And { Gather { fits, 0, axis = 1 }, Gather { fits, 1, axis = 1 } }, best, -math.huge }
  local kept = Gather { NonMaxSuppression {
    Unsqueeze { edges(boxes, one), { 0 } }, Unsqueeze { ranks, { 0, 1 } },
    { n.post_nms_topN > 0 and n.post_nms_topN or tried }, { n.nms_thresh }, { -3e38 },
  }, 2, axis = 1 }
  return define.pad(Gather { boxes, kept }, 1, 1, 0, constant(image, "float32")), Gather { best, kept }
end

declare("GenerateProposals", {
  doc = "The regions that a proposal network finds: TopK, decoding and NonMaxSuppression.",
  inputs = "scores offsets image_info anchors",
  attributes = { min_size = 16.0, nms_thresh = 0.7, post_nms_topN = 300, pre_nms_topN = 6000, spatial_scale = 1 / 16 },
  expand = function(n, one)
    define.check_rank(n.scores, "scores", 4)
    define.check_rank(n.offsets, "bbox_deltas", 4)
    check(is_fixed(n.scores:dim(0)) and n.scores:dim(0) > 0, "needs a fixed batch")
    check(n.anchors:dim(-1) == 4, "rotated boxes are not supported")
    local regions, scores = {}, {}
    for i = 1, n.scores:dim(0) do regions[i], scores[i] = proposals(n, i - 1, one) end
    return views.concat(regions, 0), views.concat(scores, 0)
  end,
})

-- The scores as [images, rows, classes], where a row that is another image's has none.
local function scores_by_image(scores, counts)
  if not counts or counts.count == 1 then return Unsqueeze { scores, { 0 } } end
  counts = counts:cast "int64"
  local rows, ends = define.iota(scores:dim(0), 1, 3), CumSum { counts, 0 }
  local is_own = And { GreaterOrEqual { rows, (ends - counts):along(0, 3) }, Less { rows, ends:along(0, 3) } }
  return Where { is_own, scores, -math.huge }
end

declare("BoxWithNMSLimit", {
  doc = "Suppression within each class, and a limit on each image's detections.",
  inputs = "scores boxes counts?",
  attributes = {
    cls_agnostic_bbox_reg = 0,
    detections_per_im = 100,
    input_boxes_include_bg_cls = 1,
    nms = 0.3,
    output_classes_include_bg_cls = 1,
    score_thresh = 0.05,
    soft_nms_enabled = 0,
    soft_nms_method = "linear",
    soft_nms_min_score_thres = 0.001,
    soft_nms_sigma = 0.5,
  },
  expand = function(n, one)
    check(n.soft_nms_enabled == 0, "soft suppression is not supported")
    local count, classes, first = n.scores:dim(0), n.scores:dim(1) - 1, n.input_boxes_include_bg_cls ~= 0 and 1 or 0
    local scores = scores_by_image(n.scores:reshape({ count, classes + 1 }):slice(1, first, first + classes), n.counts)
    local boxes = n.boxes:reshape { count, define.quotient(n.boxes:dim(1), 4, "the boxes' numbers"), 4 }
    boxes = n.cls_agnostic_bbox_reg ~= 0 and boxes:slice(1, 0, 1) or boxes:slice(1, first, first + classes)
    local rows, places = aotc.Detect {
      edges(boxes, one):expand(join({ scores:dim(0) }, boxes.dims)), scores,
      threshold = n.score_thresh, overlap = n.nms, keep_top_k = n.detections_per_im > 0 and n.detections_per_im or -1,
      outputs = 2,
    }
    local function column(index) return Gather { rows, index, axis = 1 } end
    local own = places * boxes:dim(1) + Min { column(1):cast "int64", boxes:dim(1) - 1 }
    return column(2), Gather { boxes:reshape { count * boxes:dim(1), 4 }, own },
      column(1) + (n.output_classes_include_bg_cls ~= 0 and 1 or 0),
      count_by_image(column(0):cast "int64", scores:dim(0))
  end,
})
