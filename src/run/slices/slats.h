/* Chunks that are stacks of slats, and the streams that are made of them. */
#ifndef WPX_RUN_SLICES_SLATS_H
#define WPX_RUN_SLICES_SLATS_H

#include "run/slices/chunk.h"

/* Sorts the pieces of one tile from the top down. */
void slats_sort(piece *pieces, size_t count);

/* Makes a chunk of the slats that the first of a tile's sorted pieces needs, and of those that
 * further pieces share with it. The rows of these pieces then count from the chunk's top. */
chunk slats_take(piece *pieces, size_t count);

/* Sets the chunk's range: where its first slat lies, and the size of its stream. */
wpx_status slats_measure(chunk *stack, wpx_error *error);

/* The bytes of a chunk: a range of its file, or the stream of a stack. */
typedef struct chunk_stream {
    byte_store store; /* first, so that the store leads to the rest */
    byte_source source;
    const file_page *page;
    slat_stack stack;
    bool past_cache;
} chunk_stream;

typedef enum stream_reader {
    FOR_PARSER,
    FOR_GPU,    /* the bytes are not left in this core's cache */
    FOR_LIBRARY /* the stream's image may end after the last column that is wanted */
} stream_reader;

/* Sets stream->source, which the caller closes. The stream must not move. */
void chunk_stream_open(const chunk *one_chunk, stream_reader purpose, chunk_stream *stream);

#endif
