/* The parameter of the kernels that run before and after a compressor. */
#ifndef WPX_GPU_ENCODE_CUTS_H
#define WPX_GPU_ENCODE_CUTS_H

#include "gpu/encode/jobs.h"
#include "gpu/fetch/jobs.h"
#include "pixel/cut.h"

enum { CUT_THREADS = 256, CUT_BLOCK_PIXELS = 4096, PACK_THREADS = 256 };

typedef struct cut_job {
    encode_box box;
    size_t to; /* the offset of the chunk's bytes in the workspace */
    uint32_t first_block;
} cut_job;

typedef struct cut_args {
    uint8_t *memory;
    const cut_job *cuts;
    const uint32_t *cut_of_block;
    cut_rule rule;
    value_range range; /* for quantise_boxes, which takes no rule */

    const compress_job *streams;
    fetch_job *fetches;
    uint64_t *ends; /* where each stream ends once they are packed; in host memory */
    uint32_t count;
    bool as_png; /* each stream is packed as a PNG file, with this much of a preamble */
    uint32_t preamble_size;
} cut_args;

#endif
