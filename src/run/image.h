/* One image on its way through a call. */
#ifndef WPX_RUN_IMAGE_H
#define WPX_RUN_IMAGE_H

#include "run/slices/slice_read.h"
#include "run/whole/load.h"

/* How an image is read. The first two are for a file of one image, which needs no opening. */
typedef enum image_way {
    WAY_NONE, /* it has failed, or waits for the caller's decoder */
    WAY_GPU,
    WAY_CPU,
    WAY_SLICE /* as a slice of an open file, whose chunks choose their own routes */
} image_way;

typedef struct image {
    size_t index; /* in the batch */
    image_way way;
    slice_read *part;    /* owned; if set, it is a slice of a file, and the rest is unused */
    wpx_error *refusal;  /* owned; set if it was left to the caller's decoder */
    bool readable;       /* it was left to that decoder, although we can read it */
    bool needs_fallback; /* it was refused only because the request rules out the CPU */
    whole_load load;
    picture plan;
    byte_source source;
    image_header header;
    resizing resize; /* if plan.resized */
} image;

/* Reads the headers and picks the route, or records the image's error. */
void image_open(image *entry, read_call *call, size_t index);
/* Does the same for a `readable` image that the caller's decoder has not taken. */
wpx_status image_plan_own(image *entry, read_call *call, wpx_error *error);
void image_close(image *entry);

/* Puts it on the route of slices, once it has a `part`. */
wpx_status image_take_slice(image *entry, const read_call *call, wpx_error *error);

/* Fills in its result's dtype, shape and C-ordered strides. */
void image_view(const image *entry, const read_call *call, wpx_view *view);

/* Puts it on the CPU route, as `plan.height` rows of samples. */
void image_take_cpu_route(image *entry);

/* Of those samples. */
size_t image_pitch(const image *entry);

/* Aims its plan at the place that it has been given in the batch. */
void image_aim(image *entry, const read_call *call);

/* Room for its samples and a byte more, which the caller frees. */
sample_rows image_allocate_rows(const image *entry);

/* Decodes on this thread. Records an error or warning, and returns false after an error. Rows
 * without data are the error of a failed allocation. */
bool image_decode(image *entry, read_call *call, sample_rows to);

/* trial_read for an image that is no slice. */
wpx_status image_try(const image *entry, const read_request *request, wpx_error *verdict);

/* The whole of the work for a result in host memory. */
void image_read_to_host(image *entry, read_call *call);

#endif
