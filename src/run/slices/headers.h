/* Chunks whose streams are images wait here for their headers. The thread pool reads the headers of
 * one set while the calling thread sends the set before it on, and gathers the next. */
#ifndef WPX_RUN_SLICES_HEADERS_H
#define WPX_RUN_SLICES_HEADERS_H

#include "run/gather.h"
#include "run/slices/chunk.h"
#include "run/slices/scheduler.h"

#define HEADER_SET_SIZE 256

typedef struct header_set {
    chunk_list list;
    /* Memory for each chunk's header, or NULL. A chunk that is parsed takes it as its `image`. */
    image_chunk *rooms[HEADER_SET_SIZE];
    size_t rooms_used; /* later ones have never been set */
    gathered excerpts;
    read_call *call;
    task steps;
} header_set;

typedef struct header_sets {
    header_set sets[2];
    int filling; /* the index of the set that takes chunks; the other is being read, or is empty */
} header_sets;

wpx_status headers_add(slice_scheduler *scheduler, const chunk *one_chunk, const piece *pieces,
                       wpx_error *error);

/* Parses all waiting chunks, and sends them on. */
wpx_status headers_drain(slice_scheduler *scheduler, wpx_error *error);

void headers_free(slice_scheduler *scheduler);

#endif
