/* What a request makes of one image: the result's shape, and where each pixel goes. */
#ifndef WPX_PLAN_PICTURE_H
#define WPX_PLAN_PICTURE_H

#include "format/jpeg/header.h"
#include "pixel/colour.h"
#include "plan/request.h"

typedef struct result_shape {
    uint32_t height, width; /* after orientation */
    uint8_t channels;
    uint8_t dtype;
} result_shape;

typedef struct picture {
    uint32_t height, width; /* as decoded */
    uint8_t orientation;    /* to apply */
    colour_rule colour;     /* for samples that a codec library has turned into RGB or CMYK */
    result_shape shape;
    pixel_target target;
} picture;

/* Everything but the target. Refuses what the request rules out. */
wpx_status picture_plan(const read_request *request, const jpeg_header *header, picture *plan,
                        wpx_error *error);

/* Sets the target. `view` has the result's shape. */
void picture_aim(picture *plan, wpx_layout layout, const wpx_view *view);

/* Fills in the dtype, the shape and C-ordered strides. */
void result_view(result_shape shape, wpx_layout layout, wpx_view *view);

size_t result_bytes(result_shape shape);

#endif
