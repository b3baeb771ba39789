/* What the kernels of a codec whose stream is an image offer the host. run/decode.c calls these
 * methods for files and for chunks alike. */
#ifndef WPX_GPU_IMAGE_KERNELS_H
#define WPX_GPU_IMAGE_KERNELS_H

#include "cuda/scratch.h"
#include "format/image.h"
#include "gpu/arena.h"
#include "gpu/fetch/stage.h"
#include "gpu/jpeg/load.h"
#include "gpu/jpeg_2000/load.h"
#include "gpu/pixels/jobs.h"
#include "gpu/png/load.h"

/* What is asked of the kernels for one image. */
typedef struct image_wish {
    const gpu_traits *gpu;
    size_t batch_count; /* how many such images the GPU will get */
    pixel_box box; /* the pixels to decode; its left is a multiple of 8, unless `decodes_boxes` */
    uint32_t max_scans;
    byte_source *stream; /* the one that was parsed */
} image_wish;

/* How much work an image or a wave is. The sum over the images before one says where its own share
 * begins. */
typedef struct image_load {
    size_t ranges;     /* of the stream, which are staged one after another */
    bool long_running; /* a few threads decode it for long; such images get waves of their own */
    bool hybrid;       /* what is staged is the result of the codec's entropy_decoder */
    union {
        jpeg_load jpeg;
        j2k_load jpeg_2000;
        png_load png;
    };
} image_load;

/* Where a wave's parts lie in its workspace. */
typedef union image_layout {
    jpeg_layout jpeg;
    j2k_layout jpeg_2000;
    png_layout png;
} image_layout;

/* One image's place in a wave. */
typedef struct image_place {
    const image_layout *layout;
    const image_load *before;
    uint8_t *pinned;
    size_t image; /* its number in the wave */
    size_t data;  /* the offset at which its ranges are staged */
    bool direct;  /* they do not pass through pinned memory */
} image_place;

typedef struct image_kernels {
    /* Measures an image that was parsed with PARSE_FOR_KERNELS, or says why the kernels decline it.
     * The header keeps the wish for `describe`. */
    wpx_status (*measure)(image_header *header, const image_wish *wish, image_load *load,
                          size_t *staged_bytes, wpx_error *error);
    /* Frees what a successful `measure` has left in the header. NULL if that is nothing, which it
     * must be unless the codec `decodes_boxes`. */
    void (*release)(image_header *header);
    /* Adds the codec's own member of `more` to that of `sum`. */
    void (*add_load)(image_load *sum, const image_load *more);
    /* An upper bound of what a load adds to a workspace, without its staged bytes. */
    scratch_need (*need)(const image_load *load);

    /* Take the parts that the host fills in, and then those that exist only on the GPU. */
    void (*lay_out_upload)(const image_load *load, arena *room, image_layout *layout);
    void (*lay_out_device)(const image_load *load, arena *room, image_layout *layout);

    /* Writes the image's jobs into pinned memory, and says in `pixels` where its samples will be.
     * A codec that `decodes_boxes` takes the job's target for itself, and empties the job. */
    void (*describe)(const image_header *header, const image_place *place, pixel_job *pixels);
    /* For a direct wave: writes a job for each range, to be staged from `to` on. The stream begins
     * at `base` in the source. */
    void (*describe_fetch)(const image_header *header, const byte_source *source, size_t base,
                           size_t to, fetch_job *jobs);
    /* Copies the staged bytes from `from` to `to` to their places after `staged`. */
    wpx_status (*stage)(direct_reader *direct, const image_header *header,
                        const byte_source *source, size_t base, size_t from, size_t to,
                        uint8_t *staged, wpx_error *error);
    /* Writes what all images of the wave share. */
    void (*describe_wave)(const image_layout *layout, uint8_t *pinned);

    /* Queues the kernels. `damage` is the offset of a zeroed word for each image. */
    wpx_status (*launch)(const workspace *space, const image_load *load, const image_layout *layout,
                         size_t damage, wpx_error *error);
    /* Turns a damage word that is not 0 into an error. */
    void (*explain)(uint32_t damage, wpx_error *error);

    /* A long-running wave lasts as long as its slowest image, and only eight streams run at once.
     * So it may have this many times the usual size. */
    size_t long_wave_factor;
} image_kernels;

#endif
