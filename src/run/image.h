/* One image on its way through a call. */
#ifndef WPX_RUN_IMAGE_H
#define WPX_RUN_IMAGE_H

#include "plan/transform.h"
#include "run/slices/slice_read.h"
#include "run/whole/load.h"

/* How an image is read. The first two are for a file of one image, which needs no opening. */
typedef enum image_way {
    WAY_NONE, /* the image has failed, or waits for the caller's decoder */
    WAY_GPU,
    WAY_CPU,
    WAY_SLICE,  /* as a slice of an open file, whose chunks choose their own routes */
    WAY_DECODED /* from the call's decoded images */
} image_way;

typedef struct image {
    size_t index; /* the image's index in the batch */
    image_way way;
    /* Owned; if set, the image is a slice of a file, and `load` and `plan` are unused. */
    slice_read *slice;
    wpx_error *refusal;  /* owned; set if the image was left to the caller's decoder */
    bool left_to_other;  /* left to the caller's decoder, although we can read it */
    bool needs_fallback; /* refused only because the request rules out the CPU */
    whole_load load;
    picture plan;
    byte_source source;
    union {
        struct {
            image_header header;
            resizing resize; /* valid only if plan.resized */
        };
        /* It replaces the header of a file that turns out to be read as a slice. Later images of
         * the group may share it, so it stays until they are cut. */
        slice slice_plan;
        transform steps; /* for WAY_DECODED */
    };
} image;

/* The part of an image that is worth prefetching before it is opened or staged. */
#define IMAGE_USUAL_BYTES (offsetof(image, header) + USUAL_HEADER_BYTES)

/* Reads the headers and picks the route, or records the image's error. `earlier` is NULL, or an
 * image of the same group that this thread has opened. */
void image_open(image *one_image, read_call *call, size_t index, const image *earlier);
/* Reads the headers and picks the route of a `left_to_other` image that the caller's decoder has
 * not taken. */
wpx_status image_plan_own(image *one_image, read_call *call, wpx_error *error);
void image_close(image *one_image);

/* Makes the image one that is read as a slice. Its `slice` must be set. */
wpx_status image_take_slice(image *one_image, const read_call *call, wpx_error *error);

/* Fills in the dtype, shape and C-ordered strides of the image's result. */
void image_view(const image *one_image, const read_call *call, wpx_view *view);

/* Puts the image on the CPU route, as `plan.height` rows of samples. */
void image_take_cpu_route(image *one_image);

/* Returns the bytes from one row of decoded samples to the next, on the CPU route. */
size_t image_pitch(const image *one_image);

/* Aims the image's plan at the place that it has been given in the batch. */
void image_aim(image *one_image, const read_call *call);

/* Allocates room for the image's decoded samples and a byte more. The caller frees it. */
sample_rows image_allocate_rows(const image *one_image);

/* Decodes the image on this thread. Records an error or warning, and returns false after an error.
 * Rows without data are the error of a failed allocation. */
bool image_decode(image *one_image, read_call *call, sample_rows to);

/* Does the work of trial_read for an image that is not a slice. */
wpx_status image_try(const image *one_image, const read_request *request, wpx_error *verdict);

/* Decodes the image on this thread, and writes its result to host memory. */
void image_read_to_host(image *one_image, read_call *call);

#endif
