/* What the two halves of the slice scheduler share: scheduler.c gathers, and routes.c
 * dispatches. */
#ifndef WPX_RUN_SLICES_STATE_H
#define WPX_RUN_SLICES_STATE_H

#include "run/slices/arrivals.h"
#include "run/slices/header_stock.h"
#include "run/slices/headers.h"
#include "run/slices/locator.h"
#include "run/slices/wave.h"

#define FREEING_STEPS 8

struct slice_scheduler {
    read_call *call;
    wave_queue *waves;
    slice_read *reading; /* the unfinished slices, in the order in which they came */
    slice_read **last;   /* the end of `reading` */
    size_t waiting;      /* the length of `reading` */
    size_t sample_bytes; /* the bytes that those slices hold for conversion */
    buffer *samples;     /* an allocation with room for more samples, or NULL */
    size_t samples_used;

    /* Finished slices, whose files the pool is closing. Each step takes one list. */
    slice_read *spent[FREEING_STEPS];
    task freeing;

    chunk_list gathered; /* the pieces that wait to be dispatched; it has no chunks */
    bool unsorted;
    size_t kept;         /* how many pieces the last dispatch left for later patches */
    wpx_status fatal;    /* while a slice is cut: the failure that is the call's, not the image's */
    bool cutting_shared; /* while a slice is cut: other pieces may want its chunks */
    bool any_through_cufile; /* if not, a chunk's route needs no look at its slice */

    chunk_locator locator;
    arrivals arriving;
    header_sets unparsed;
    header_stock *stock;
    /* Chunks that the kernels could not decode; the libraries have the last word. */
    chunk_list faulty;
    slice_wave *filling[WAVE_KINDS];
    scratch_need filled[WAVE_KINDS];
    size_t waves_started;
    read_request plain;
};

/* Makes the pieces' slices wait until the pieces are dropped. */
void pieces_hold(const piece *pieces, size_t count);

/* Ends the hold of pieces that are in place, or never will be. */
void pieces_drop(const piece *pieces, size_t count);

/* Completes the slices that are in place, unless that would take a pass on the device. */
wpx_status slices_tidy(slice_scheduler *scheduler, wpx_error *error);

/* Sends a chunk whose place and range are known on its way. It may change the pieces. */
wpx_status route_chunk(slice_scheduler *scheduler, chunk *one_chunk, piece *pieces,
                       wpx_error *error);

/* Returns how many bytes of the slice may go in one run of strips. */
size_t route_run_bytes(const slice_scheduler *scheduler, const slice_read *one_slice);

/* Sends a run on its way, unless its strips, which have these ranges, must go one by one. */
wpx_status route_run(slice_scheduler *scheduler, piece *whole, const byte_range *ranges,
                     bool *taken, wpx_error *error);

/* Picks the route of a band or a whole chunk whose bytes can be read without delay. */
wpx_status route_arrived(slice_scheduler *scheduler, chunk *one_chunk, piece *pieces,
                         wpx_error *error);

/* These two add a chunk to a wave of the GPU route or the CPU route. `obstacle` says why the
 * kernels do not take the chunk. */
wpx_status route_to_kernels(slice_scheduler *scheduler, chunk *one_chunk, piece *pieces,
                            wpx_error *error);
wpx_status route_to_cpu(slice_scheduler *scheduler, chunk *one_chunk, piece *pieces,
                        const wpx_error *obstacle, wpx_error *error);

/* Starts the waves that are being filled, except the direct ones. */
wpx_status route_flush(slice_scheduler *scheduler, wpx_error *error);

/* Gives the chunk's images the error, or zeros and a warning. */
wpx_status route_failed(slice_scheduler *scheduler, const chunk *one_chunk, piece *pieces,
                        const wpx_error *cause, wpx_error *error);

/* Starts every wave that is being filled, and waits until no chunk is left. */
wpx_status route_drain(slice_scheduler *scheduler, wpx_error *error);

/* Sends on the chunks that the kernels have found faulty so far. */
wpx_status route_faulty(slice_scheduler *scheduler, wpx_error *error);

#endif
