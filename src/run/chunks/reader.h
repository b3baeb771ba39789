/* Reads the slices of a call: gathers their pieces by chunk, so that a chunk which several need is
 * decoded once, picks each chunk's route, and fills waves. Only the calling thread uses it. */
#ifndef WPX_RUN_CHUNKS_READER_H
#define WPX_RUN_CHUNKS_READER_H

#include "run/chunks/cutout.h"
#include "run/flight.h"

typedef struct chunk_reader chunk_reader;

/* Takes over a cutout that has its place in the batch, also if it fails. Makes the reader if
 * `*reader` is NULL. An image's own error is recorded, not returned. */
wpx_status reader_add(chunk_reader **reader, flights *all, cutout *part, wpx_error *error);

/* Reads all that is left, and waits for it. */
wpx_status reader_finish(chunk_reader *reader, wpx_error *error);

/* Once no wave is in flight. Accepts NULL. */
void reader_free(chunk_reader *reader);

/* Frees the waves' lists that are kept between calls. */
void reader_free_spares(void);

#endif
