/* The headers of many files in GPU memory, brought to the host at once. */
#ifndef WPX_RUN_GATHER_H
#define WPX_RUN_GATHER_H

#include "gpu/fetch/jobs.h"
#include "run/wave.h"

/* The excerpts of headers from consecutive files. It starts zeroed. */
typedef struct gathered {
    size_t first, count; /* the first file's number, and how many files there are */
    uint32_t *positions;
    excerpt *excerpts;
} gathered;

/* Replaces `found` with the first of `count` files and as many more as one transfer holds, but no
 * fewer than `least`. It may retire waves. */
wpx_status gather_files(wave_queue *waves, gpu_context *gpu, const gather_job *files, size_t count,
                        size_t least, gathered *found, wpx_error *error);

/* Makes `found` hold the headers of the call's sources from `first` to `end` that are on a GPU. */
wpx_status gather_sources(wave_queue *waves, size_t first, size_t end, gathered *found,
                          wpx_error *error);

/* Returns the excerpts of file `number`, or NULL if `found` has none. */
const excerpt *gathered_at(const gathered *found, size_t number);

void gathered_free(gathered *found);

#endif
