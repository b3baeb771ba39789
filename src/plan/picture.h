/* What a request makes of one image: the result's shape, and where each pixel goes. */
#ifndef WPX_PLAN_PICTURE_H
#define WPX_PLAN_PICTURE_H

#include "format/image.h"
#include "pixel/colour.h"
#include "plan/passes.h"
#include "plan/result_facts.h"

typedef struct result_shape {
    uint32_t height, width; /* after orientation */
    uint8_t channels;
    uint8_t dtype;
} result_shape;

typedef struct picture {
    uint32_t top, left, height, width; /* the box that is decoded */
    bool resized;        /* the target is then the decoded box, as bytes and not yet oriented */
    uint8_t orientation; /* the orientation to apply */
    colour_rule colour;  /* for the samples that a codec library gives */
    result_shape shape;
    pixel_target target;
} picture;

/* Whether write_pixels can make the result of such samples. Other images are read as slices. */
static inline bool picture_takes(const read_request *request, const image_facts *facts)
{
    return !codec_traits_of[facts->codec].decodes_boxes && facts->samples <= MOST_CHANNELS &&
           (facts->dtype == WPX_UINT8 || facts->dtype == WPX_UINT16) &&
           !(facts->has_alpha && request->options.has_background);
}

/* Refuses a file of one image that the request rules out, however it is read. */
wpx_status picture_check(const read_request *request, const image_facts *facts, wpx_error *error);

/* Calls picture_check, and plans everything but the target. */
wpx_status picture_plan(const read_request *request, const image_facts *facts, picture *plan,
                        wpx_error *error);

/* Adds the source's region, resize, center crop and flip to the plan of an 8-bit image. */
wpx_status picture_resize(const read_request *request, const wpx_source *source,
                          const image_facts *facts, picture *plan, resizing *resize,
                          wpx_error *error);

/* Describes the planned result. `shape` counts only if the plan is resized. */
void picture_describe(const read_request *request, const image_facts *facts, const picture *plan,
                      const geometry *shape, result_facts *result);

/* Returns where, in a resized plan's target, the pixels lie that the geometry reads. */
plane_place picture_read_place(const picture *plan, const image_facts *facts,
                               const geometry *shape);

static inline pixel_box picture_box(const picture *plan)
{
    return (pixel_box){plan->top, plan->left, plan->height, plan->width};
}

static inline void picture_set_box(picture *plan, pixel_box box)
{
    plan->top = box.top;
    plan->left = box.left;
    plan->height = box.height;
    plan->width = box.width;
}

/* Sets the target. `view` has the result's shape. */
void picture_aim(picture *plan, wpx_layout layout, const wpx_view *view);

/* Fills in the dtype, the shape and C-ordered strides. */
void result_view(result_shape shape, wpx_layout layout, wpx_view *view);

size_t result_bytes(result_shape shape);

#endif
