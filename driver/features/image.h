/* Camera input: an input of the model that is made, inside the generated code, from the bytes of a frame. */
#pragma once

#include "ir/model.h"

typedef enum { IMAGE_RGB, IMAGE_BGR, IMAGE_RGBA, IMAGE_BGRA, IMAGE_GREY, IMAGE_NV12, IMAGE_NV21 } image_format;
typedef enum { IMAGE_BT601, IMAGE_BT709, IMAGE_BT601_FULL, IMAGE_BT709_FULL } image_yuv;

enum { IMAGE_LONGEST_SIDE = 8192, IMAGE_LONGEST_STRIDE = 4 * IMAGE_LONGEST_SIDE };

/* docs/images.md gives the meaning of each. */
typedef struct {
    int input;
    image_format format;
    image_yuv yuv;
    int fit;               /* RT_FIT_STRETCH or one of its kind */
    bool wants_bgr;        /* the model's order of channels */
    int64_t width, height; /* of the frame; 0 if they are chosen at run time */
    double fill;
    int mean_count, deviation_count; /* 0, 1 for all channels, or one each */
    double mean[3], deviation[3];
    bool by_rows;      /* the planes go by rows, which are dense */
    bool saves_memory; /* the picture is laid out so that it can be made by bands */
} image_request;

/* Makes the input a plane of bytes, in a model that has been typed, and puts the conversion in front of its readers.
 * A chroma plane becomes the last input. Fails as bad usage if the input is no picture. */
void image_attach(ir_model *model, const image_request *request);
