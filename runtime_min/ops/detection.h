/* The ends of object detectors: from scores and offsets to a list of boxes, and position-sensitive pooling. */
#pragma once

#include <math.h>

#include "runtime_min/ops/sampling.h"
#include "runtime_min/ops/sorting.h"

/* The attributes of aotc.Detect. */
enum {
    RT_DETECT_CODING,
    RT_DETECT_BACKGROUND,
    RT_DETECT_THRESHOLD,
    RT_DETECT_OVERLAP,
    RT_DETECT_ETA,
    RT_DETECT_TOP_K,
    RT_DETECT_KEEP_TOP_K,
    RT_DETECT_KEEP_IN_CLASS,
    RT_DETECT_ACROSS_CLASSES,
    RT_DETECT_CLIP
};

typedef struct {
    rt_box box;
    float score;
    int32_t label;
    int64_t prior;
} rt_detection;

/* The work on one image. */
typedef struct {
    const rt_call *call;
    int64_t image, priors, classes, background;
    rt_tensor scores; /* of this image */
    rt_entry *entries;
    int64_t *likely, likely_count; /* the priors with some score over the threshold */
    rt_detection *found;
    int64_t found_count;
} rt_detector;

/* Moves a box by four offsets, each scaled by its variance. */
RT_FUNCTION void rt_decode_box(rt_box *box, const char *coding, const float *offsets, const float *variances) {
    int is_yolo = strcmp(coding, "yolo") == 0, by_centre = is_yolo || strcmp(coding, "center_size") == 0;
    for (int i = 0; i < 2; i++) {
        float size = box->high[i] - box->low[i], centre = (box->low[i] + box->high[i]) / 2;
        if (by_centre) {
            centre += variances[i] * (is_yolo ? 1 / (1 + expf(-offsets[i])) : offsets[i] * size);
            size *= expf(variances[i + 2] * offsets[i + 2]);
            box->low[i] = centre - size / 2;
            box->high[i] = centre + size / 2;
        } else {
            if (strcmp(coding, "corner") == 0) size = 1;
            box->low[i] += variances[i] * offsets[i] * size;
            box->high[i] += variances[i + 2] * offsets[i + 2] * size;
        }
    }
}

RT_FUNCTION rt_box rt_detected_box(const rt_detector *detector, int64_t prior, int64_t label) {
    const rt_call *call = detector->call;
    const rt_tensor *offsets = &call->inputs[0], *refinements = rt_optional_input(call, 4);
    int64_t row = detector->image * detector->priors + prior, sets = offsets->dims[2];
    const float *own = (const float *)offsets->data + (row * sets + (sets > 1 ? label : 0)) * offsets->dims[3];
    const float *corners = rt_optional_input(call, 2) ? (const float *)call->inputs[2].data + 4 * prior : own;
    rt_box box = {{corners[0], corners[1]}, {corners[2], corners[3]}};
    if (rt_optional_input(call, 2)) {
        const float *variances = (const float *)call->inputs[3].data + 4 * prior;
        const char *coding = call->attributes[RT_DETECT_CODING].text;
        if (refinements) rt_decode_box(&box, coding, (const float *)refinements->data + 4 * row, variances);
        rt_decode_box(&box, coding, own, variances);
    }
    for (int i = 0; i < 2 && rt_int_attribute(call, RT_DETECT_CLIP); i++) {
        box.low[i] = fminf(fmaxf(box.low[i], 0), 1);
        box.high[i] = fminf(fmaxf(box.high[i], 0), 1);
    }
    return box;
}

/* The class, of first..end-1 but for the background, with a prior's best score over the threshold; or -1. */
RT_INLINE int64_t rt_best_class(const rt_detector *detector, int64_t prior, int64_t first, int64_t end) {
    const float *scores = (const float *)detector->scores.data + prior * detector->classes;
    float best_score = (float)detector->call->attributes[RT_DETECT_THRESHOLD].floats[0];
    int64_t best = -1;
    for (int64_t label = first; label < end; label++)
        if (scores[label] > best_score && label != detector->background) best_score = scores[best = label];
    return best;
}

/* The lower of two limits, where a negative one is none. */
RT_INLINE int64_t rt_tighter_limit(int64_t a, int64_t b) {
    return a < 0 || (b >= 0 && b < a) ? b : a;
}

/* Lets the boxes of the classes first..end-1 suppress each other, best first. Only now are they decoded. */
RT_FUNCTION void rt_suppress_classes(rt_detector *detector, int64_t first, int64_t end) {
    const rt_call *call = detector->call;
    rt_entry *heap = detector->entries;
    rt_detection *kept = detector->found + detector->found_count;
    int64_t count = 0, kept_count = 0, tries = rt_int_attribute(call, RT_DETECT_TOP_K);
    int64_t most =
        rt_tighter_limit(rt_int_attribute(call, RT_DETECT_KEEP_TOP_K), rt_int_attribute(call, RT_DETECT_KEEP_IN_CLASS));
    float overlap = (float)call->attributes[RT_DETECT_OVERLAP].floats[0];
    float eta = (float)call->attributes[RT_DETECT_ETA].floats[0];
    for (int64_t i = 0; i < detector->likely_count; i++) {
        int64_t label = rt_best_class(detector, detector->likely[i], first, end);
        if (label < 0) continue;
        heap[count].index = -(detector->likely[i] * detector->classes + label);
        heap[count].key = rt_order_key(&detector->scores, -heap[count].index);
        count++;
    }
    rt_heap_build(heap, count);
    for (; count > 0 && tries != 0 && kept_count != most; tries--, rt_heap_pop(heap, count--)) {
        int64_t at = -heap[0].index, prior = at / detector->classes, label = at % detector->classes, rival = 0;
        rt_detection detection = {rt_detected_box(detector, prior, label), ((const float *)detector->scores.data)[at],
                                  (int32_t)label, prior};
        while (rival < kept_count && !rt_boxes_overlap(&detection.box, &kept[rival].box, overlap)) rival++;
        if (rival < kept_count) continue;
        kept[kept_count++] = detection;
        if (eta < 1 && overlap > 0.5f) overlap *= eta;
    }
    detector->found_count += kept_count;
}

/* Keeps the `most` best detections, in their order. */
RT_FUNCTION void rt_keep_best(rt_detector *detector, int64_t most) {
    rt_entry *entries = detector->entries;
    if (most < 0 || detector->found_count <= most) return;
    for (int64_t i = 0; i < detector->found_count; i++) {
        rt_tensor score = {&detector->found[i].score, RT_FLOAT32, 0, {0}};
        entries[i].key = ~rt_order_key(&score, 0);
        entries[i].index = i;
    }
    rt_sort(entries, detector->found_count);
    for (int64_t i = 0; i < most; i++) entries[i].key = 0;
    rt_sort(entries, most);
    for (int64_t i = 0; i < most; i++) detector->found[i] = detector->found[entries[i].index];
    detector->found_count = most;
}

RT_FUNCTION void rt_detect_in_image(rt_detector *detector) {
    const rt_call *call = detector->call;
    int64_t group = rt_int_attribute(call, RT_DETECT_ACROSS_CLASSES) ? detector->classes : 1;
    detector->scores.data = (float *)call->inputs[1].data + detector->image * detector->priors * detector->classes;
    detector->likely_count = detector->found_count = 0;
    for (int64_t prior = 0; prior < detector->priors; prior++)
        if (rt_best_class(detector, prior, 0, detector->classes) >= 0)
            detector->likely[detector->likely_count++] = prior;
    for (int64_t first = 0; first < detector->classes; first += group)
        rt_suppress_classes(detector, first, first + group);
    rt_keep_best(detector, rt_int_attribute(call, RT_DETECT_KEEP_TOP_K));
}

/* How many detections an image can have before rt_keep_best. */
RT_FUNCTION int64_t rt_most_detections(int64_t priors, int64_t groups, int64_t top_k, int64_t keep_top_k) {
    return groups * rt_tighter_limit(priors, rt_tighter_limit(top_k, keep_top_k));
}

/* aotc.Detect(offsets, scores, priors?, variances?, refinements?) gives rows of image, class, score and two corners, by
 * image, then class, then falling score; and perhaps each row's prior. `scores` is [images, priors, classes]. `offsets`
 * is [images, priors, 1 or classes, 4 or more]; without priors, they are the corners themselves. Refinements are
 * offsets that apply first. Scratch: an entry and an index for each prior, and an entry and an rt_detection for each of
 * the most detections. */
RT_FUNCTION int rt_detect(const rt_call *call) {
    const rt_tensor *scores = &call->inputs[1];
    int64_t priors = scores->dims[1], classes = scores->dims[2], rows = 0;
    int64_t most =
        rt_most_detections(priors, rt_int_attribute(call, RT_DETECT_ACROSS_CLASSES) ? 1 : classes,
                           rt_int_attribute(call, RT_DETECT_TOP_K), rt_int_attribute(call, RT_DETECT_KEEP_TOP_K));
    rt_detector detector = {
        call, 0, priors, classes, rt_int_attribute(call, RT_DETECT_BACKGROUND), *scores, (rt_entry *)call->scratch,
        NULL, 0, NULL,   0};
    for (; detector.image < scores->dims[0] && priors > 0; detector.image++) {
        detector.likely = (int64_t *)(void *)(detector.entries + priors + most);
        detector.found = (rt_detection *)(void *)(detector.likely + priors);
        rt_detect_in_image(&detector);
        for (const rt_detection *one = detector.found; one < detector.found + detector.found_count; one++) {
            const float row[7] = {(float)detector.image, (float)one->label, one->score,      one->box.low[0],
                                  one->box.low[1],       one->box.high[0],  one->box.high[1]};
            if (call->output_count > 1) ((int64_t *)call->outputs[1].data)[rows] = one->prior;
            memcpy((float *)call->outputs[0].data + 7 * rows++, row, sizeof row);
        }
    }
    for (int i = 0; i < call->output_count; i++) call->outputs[i].dims[0] = rows;
    return RT_OK;
}

/* A box's score so far, and how many of the boxes that were kept have lowered it: -1 once it is out of the race. */
typedef struct {
    float score;
    int64_t rivals;
} rt_contender;

/* Lets the boxes that have been kept since a contender was last looked at lower its score, or put it out. */
RT_FUNCTION void rt_meet_rivals(const rt_call *call, rt_contender *contender, int64_t index, int64_t kept_count) {
    const float *boxes = (const float *)call->inputs[0].data;
    double most_overlap = rt_get_real(&call->inputs[2], 0), sigma = rt_get_real(&call->inputs[4], 0);
    rt_box box = rt_read_box(boxes + 4 * index, 0);
    int is_out = 0;
    for (int64_t i = kept_count - 1; i >= contender->rivals && !is_out; i--) {
        rt_box rival = rt_read_box(boxes + 4 * rt_get_integer(&call->outputs[0], i), 0);
        float overlap = rt_overlap_of(&box, &rival);
        if (sigma > 0) contender->score *= expf((float)(-0.5 / sigma) * overlap * overlap);
        is_out = overlap >= most_overlap || !(contender->score > rt_get_real(&call->inputs[3], 0));
    }
    contender->rivals = is_out ? -1 : kept_count;
}

/* aotc.SoftSuppression(boxes, scores, overlap, threshold, sigma; limit) gives the indices and the lowered scores of the
 * boxes that it keeps, best first. Scratch: an rt_contender for each box. */
RT_FUNCTION int rt_soft_suppression(const rt_call *call) {
    rt_contender *all = (rt_contender *)call->scratch;
    int64_t count = call->inputs[1].dims[0], kept_count = 0;
    for (int64_t i = 0; i < count; i++) {
        all[i].score = ((const float *)call->inputs[1].data)[i];
        all[i].rivals = all[i].score > rt_get_real(&call->inputs[3], 0) ? 0 : -1;
    }
    while (kept_count < rt_int_attribute(call, 0)) {
        int64_t best = -1;
        for (int64_t i = 0; i < count; i++)
            if (all[i].rivals >= 0 && (best < 0 || all[i].score > all[best].score)) best = i;
        if (best < 0) break;
        float score = all[best].score;
        rt_meet_rivals(call, &all[best], best, kept_count);
        if (all[best].rivals < 0 || all[best].score != score) continue;
        all[best].rivals = -1;
        ((int64_t *)call->outputs[0].data)[kept_count] = best;
        ((float *)call->outputs[1].data)[kept_count++] = score;
    }
    call->outputs[0].dims[0] = call->outputs[1].dims[0] = kept_count;
    return RT_OK;
}

/* The elements range[0]..range[1]-1 that a bin of a position-sensitive pool covers, where axis 0 is the height. */
RT_FUNCTION void rt_sensitive_range(int64_t *range, const rt_call *call, int64_t region, int axis, int64_t bin) {
    const float *corners = (const float *)call->inputs[1].data + 5 * region;
    float scale = (float)call->attributes[1].floats[0], start = roundf(corners[2 - axis]) * scale;
    float size = fmaxf((roundf(corners[4 - axis]) + 1) * scale - start, 0.1f) / (float)call->outputs[0].dims[2];
    int64_t length = call->inputs[0].dims[2 + axis];
    range[0] = rt_clamp_index(rt_floor_coordinate((float)bin * size + start), 0, length);
    range[1] = rt_clamp_index(-rt_floor_coordinate(-((float)(bin + 1) * size + start)), 0, length);
}

/* The mean of a rectangle of one plane; 0 if it is empty. */
RT_FUNCTION float rt_mean_within(const rt_tensor *x, int64_t plane, const int64_t *rows, const int64_t *columns) {
    float sum = 0;
    if (rows[1] <= rows[0] || columns[1] <= columns[0]) return 0;
    for (int64_t row = rows[0]; row < rows[1]; row++)
        for (int64_t column = columns[0]; column < columns[1]; column++)
            sum += ((const float *)x->data)[(plane * x->dims[2] + row) * x->dims[3] + column];
    return sum / (float)((rows[1] - rows[0]) * (columns[1] - columns[0]));
}

/* aotc.SensitiveRoiPool(x, regions; group_size, spatial_scale) averages each bin of a region in a channel of its own.
 */
RT_FUNCTION int rt_sensitive_roi_pool(const rt_call *call) {
    const rt_tensor *x = &call->inputs[0], *y = call->outputs;
    int64_t side = y->dims[2], bins = side * side, channels = x->dims[1];
    for (int64_t region = 0; region < y->dims[0]; region++) {
        int64_t image = rt_floor_coordinate(rt_get_real(&call->inputs[1], 5 * region)), rows[2], columns[2];
        if (image < 0 || image >= x->dims[0]) return RT_ERROR_INDEX;
        for (int64_t bin = 0; bin < bins; bin++) {
            rt_sensitive_range(rows, call, region, 0, bin / side);
            rt_sensitive_range(columns, call, region, 1, bin % side);
            for (int64_t channel = bin; channel < channels; channel += bins)
                ((float *)y->data)[region * channels + channel] =
                    rt_mean_within(x, image * channels + channel, rows, columns);
        }
    }
    return RT_OK;
}
