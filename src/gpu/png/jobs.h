/* What the host tells the PNG kernels. An image goes through four of them:
 *
 *   the file's chunks --png_join--> a zlib stream --deflate_decode--> filtered rows
 *     --png_unfilter--> stored rows --png_samples--> a plane for each sample
 *
 * Each result is read only by the next kernel, so two buffers take turns. */
#ifndef WPX_GPU_PNG_JOBS_H
#define WPX_GPU_PNG_JOBS_H

#include "gpu/chunks/jobs.h"
#include "pixel/png_rows.h"

enum {
    JOIN_BLOCK_BYTES = 32 << 10,
    STRIP_ROWS = 32,   /* one for each lane of a warp */
    FILTER_BYTES = 16, /* what a lane unfilters at a time */
    /* png_unfilter may load this many bytes behind the filtered rows. */
    FILTERED_MARGIN = 3 * FILTER_BYTES,
    SAMPLES_THREADS = 256,
    SAMPLES_BLOCK_PIXELS = 16 * SAMPLES_THREADS
};

/* A damage word has the bit 1 << chunk_fault, or these. */
#define PNG_BAD_FILTER 0x100U
#define PNG_MANY_CHUNKS 0x200U

/* Where one pass's rows lie. The offsets count from the image's filtered and stored rows. */
typedef struct png_pass_rows {
    uint32_t filtered, stored;
    uint32_t rows, row_bytes; /* both 0 if the pass has no pixels */
    uint32_t pitch;           /* of the stored rows; a multiple of FILTER_BYTES */
    uint32_t first_strip;     /* in the wave */
} png_pass_rows;

/* The image's chunk_job says where its zlib stream and its filtered rows are. Each size_t is an
 * offset in the workspace. */
typedef struct png_job {
    size_t chunks, stored, planes, palette;
    uint32_t chunk_bytes, most_runs;
    uint32_t top, left, height, width; /* the box of pixels that the planes get */
    uint32_t plane_width;              /* a multiple of 8 */
    uint32_t first_join, first_block;
    png_pass_rows passes[ADAM7_PASSES];
    png_form form;
} png_job;

typedef struct png_args {
    uint8_t *memory;
    const png_job *jobs;
    chunk_job *streams;
    const uint32_t *image_of_join, *image_of_strip, *image_of_block;
    /* These three are uploaded as zeros. A strip's progress is how much of its last row is done, in
     * FILTER_BYTES. */
    uint32_t *ticket, *progress, *damage;
} png_args;

#endif
