/* From a source's ops to the sweeps that carry them out, on either route. */
#ifndef WPX_PLAN_SWEEPS_H
#define WPX_PLAN_SWEEPS_H

#include "pixel/sweep.h"
#include "plan/passes.h"

/* The ops of each of an image's planes. */
typedef struct op_chain {
    const wpx_op *ops;
    size_t count;
    uint32_t height, width, channels;
    bool alpha, indexed, boolean;
} op_chain;

/* The sweeps of one plane, or of many. */
typedef struct sweep_counts {
    size_t jobs, blocks;
    size_t extra_bytes; /* that are uploaded beside the jobs; a multiple of 16 */
} sweep_counts;

/* Where a plane's sweeps are written, and where they work. */
typedef struct sweep_place {
    sweep_job *jobs;
    uint8_t *extra;
    uint64_t extra_address; /* of `extra`, on the device */
    uint64_t words[2];      /* each has a word for each pixel; the first sweep writes the first */
} sweep_place;

/* Measures one plane's sweeps, or says why the ops do not suit such an image. */
wpx_status sweeps_measure(const op_chain *chain, sweep_counts *counts, wpx_error *error);

/* Writes one plane's jobs, all but their first blocks. Returns where they leave the pixels. */
plane_place sweeps_describe(const op_chain *chain, const plane_place *from,
                            const sweep_place *place);

#endif
