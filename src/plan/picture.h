/* What a request makes of one image: the result's shape, and where each pixel goes. */
#ifndef WPX_PLAN_PICTURE_H
#define WPX_PLAN_PICTURE_H

#include "format/jpeg/header.h"
#include "pixel/colour.h"
#include "plan/passes.h"

typedef struct result_shape {
    uint32_t height, width; /* after orientation */
    uint8_t channels;
    uint8_t dtype;
} result_shape;

typedef struct picture {
    uint32_t top, left, height, width; /* the box that is decoded */
    bool resized;                      /* its target is then that box, in bytes and unturned */
    uint8_t orientation;               /* to apply */
    colour_rule colour; /* for samples that a codec library has turned into RGB or CMYK */
    result_shape shape;
    pixel_target target;
} picture;

/* Whether the first component alone makes the result. */
static inline bool takes_luma(const read_request *request, const jpeg_header *header)
{
    return request->luma && header->colour == JPEG_YCBCR;
}

/* Everything but the target. Refuses what the request rules out. */
wpx_status picture_plan(const read_request *request, const jpeg_header *header, picture *plan,
                        wpx_error *error);

/* Adds the source's region, resize, center window and flip to the plan of an 8-bit image. */
wpx_status picture_resize(const read_request *request, const wpx_source *source, picture *plan,
                          resizing *resize, wpx_error *error);

/* Widens the box for libjpeg-turbo, which crops at whole MCUs and upsamples otherwise there. */
void picture_widen(picture *plan, const jpeg_header *header);

/* Where, in a resized plan's target, the pixels lie that the geometry reads. */
plane_place picture_read_place(const picture *plan, const jpeg_header *header,
                               const geometry *shape);

static inline pixel_box picture_box(const picture *plan)
{
    return (pixel_box){plan->top, plan->left, plan->height, plan->width};
}

/* Sets the target. `view` has the result's shape. */
void picture_aim(picture *plan, wpx_layout layout, const wpx_view *view);

/* Fills in the dtype, the shape and C-ordered strides. */
void result_view(result_shape shape, wpx_layout layout, wpx_view *view);

size_t result_bytes(result_shape shape);

#endif
