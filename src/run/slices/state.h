/* What the two halves of the chunk reader share: reader.c gathers, and routes.c dispatches. */
#ifndef WPX_RUN_SLICES_STATE_H
#define WPX_RUN_SLICES_STATE_H

#include "run/slices/arrivals.h"
#include "run/slices/headers.h"
#include "run/slices/wave.h"

#define RANGES_AT_ONCE 1024

struct slice_scheduler {
    read_call *call;
    wave_queue *all;
    slice_read *reading; /* in the order of the batch, until they are finished */
    slice_read **last;   /* the end of that list */
    size_t waiting;      /* its length */
    size_t sample_bytes; /* that they hold for conversion */
    buffer *samples;     /* has room for more of that, or is NULL */
    size_t samples_used;

    chunk_list gathered; /* pieces only */
    bool unsorted;
    size_t kept;      /* how many of those the last dispatch left for later patches */
    wpx_status fatal; /* while a slice is cut: the failure that is the call's, not the image's */

    /* A stretch of one page's chunk ranges. */
    const file_page *ranges_page;
    uint64_t first_range, range_count;
    byte_range ranges[RANGES_AT_ONCE];

    arrivals arriving;
    header_groups unparsed;
    chunk_list faulty; /* that the kernels could not decode; the libraries have the last word */
    slice_wave *filling[WAVE_KINDS];
    scratch_need filled[WAVE_KINDS];
    size_t waves; /* started so far */
    read_request plain;
};

/* Their slices wait for them until they are dropped. */
void pieces_hold(const piece *pieces, size_t count);

/* The pieces are in place, or never will be. */
void pieces_drop(const piece *pieces, size_t count);

/* Sends a chunk whose place and range are known on its way. It may change the pieces. */
wpx_status route_chunk(slice_scheduler *scheduler, chunk *at, piece *pieces, wpx_error *error);

/* How much of the slice may go in one run of strips. */
size_t route_run_bytes(const slice_scheduler *scheduler, const slice_read *part);

/* Sends a run on its way, unless its strips, which have these ranges, must go one by one. */
wpx_status route_run(slice_scheduler *scheduler, piece *whole, const byte_range *ranges,
                     bool *taken, wpx_error *error);

/* The rest of route_chunk, for a band or a whole chunk whose bytes can be read without delay. */
wpx_status route_arrived(slice_scheduler *scheduler, chunk *at, piece *pieces, wpx_error *error);

/* The last step of that. `obstacle` says why the kernels do not take the chunk. */
wpx_status route_to_kernels(slice_scheduler *scheduler, chunk *at, piece *pieces, wpx_error *error);
wpx_status route_to_cpu(slice_scheduler *scheduler, chunk *at, piece *pieces,
                        const wpx_error *obstacle, wpx_error *error);

/* Starts every wave that has been begun. */
wpx_status route_flush(slice_scheduler *scheduler, wpx_error *error);

/* Gives the chunk's images the error, or zeros and a warning. */
wpx_status route_failed(slice_scheduler *scheduler, const chunk *at, piece *pieces,
                        const wpx_error *cause, wpx_error *error);

/* Starts every wave that has been begun, and waits until no chunk is left. */
wpx_status route_drain(slice_scheduler *scheduler, wpx_error *error);

/* Sends on the chunks that the kernels have found faulty so far. */
wpx_status route_faulty(slice_scheduler *scheduler, wpx_error *error);

#endif
