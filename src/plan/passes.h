/* From a geometry to the jobs that carry it out, on either route. */
#ifndef WPX_PLAN_PASSES_H
#define WPX_PLAN_PASSES_H

#include "pixel/resample.h"
#include "plan/geometry.h"

/* What is to be done to each of an image's planes. */
typedef struct resizing {
    geometry shape;
    size_t planes;
    uint32_t channels;
    wpx_dtype dtype, to_dtype;
    uint8_t bits;
    bool alpha;             /* the last channel is alpha, and the others are not multiplied by it */
    bool apart, from_words; /* as in pass_job, for the pixels that are read */
    /* What the values are scaled as, if `dtype` only holds them between two resizings. */
    wpx_dtype sample_dtype;
} resizing;

/* Pixel (0, 0) of one plane, and the bytes to its neighbours. */
typedef struct plane_place {
    uint64_t address;
    int64_t strides[2], channel_stride;
} plane_place;

/* Returns the size of the memory that the jobs work in, a multiple of 16. */
size_t passes_work_bytes(const resizing *plan);

/* Returns the number of zones that a pass has for one plane. The first pass has none where the last
 * is enough. */
size_t passes_zones(const resizing *plan, int pass);

/* Returns the dtype that holds the resized values without rounding them. */
wpx_dtype passes_exact_dtype(const resizing *plan);

/* Whether the plan's jobs are simple. */
bool passes_are_simple(const resizing *plan);

/* Describes the jobs that compute the filter's weights. `work` is the address of passes_work_bytes
 * of memory. */
void passes_describe_weights(const resizing *plan, uint64_t work, weights_job jobs[2]);

/* Describes one plane's jobs, all but their blocks. `from` is the first pixel that the geometry
 * reads. */
void passes_describe(const resizing *plan, long double fill, uint64_t work, size_t plane,
                     const plane_place *from, const plane_place *to, pass_job jobs[2]);

#endif
