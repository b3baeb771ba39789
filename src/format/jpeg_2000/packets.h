/* Reads a tile's packets (B.9 to B.12), to find the bytes of its wanted code-blocks. */
#ifndef WPX_FORMAT_JPEG_2000_PACKETS_H
#define WPX_FORMAT_JPEG_2000_PACKETS_H

#include "format/jpeg_2000/tile.h"

/* Each range starts at a multiple of this among the staged bytes. */
#define J2K_RANGE_ALIGNMENT 16

/* What the kernels need of some tiles. It starts as zeros, but for `arena`. */
typedef struct j2k_coded {
    file_arena *arena;
    byte_list blocks;        /* of j2k_code_block; their `image` is not set */
    byte_list contributions; /* of j2k_contribution */
    byte_list ranges;        /* of byte_range: the parts of the stream to stage, in that order */
    size_t staged_bytes;
} j2k_coded;

/* Adds the tile's wanted code-blocks to `coded`. `arena` gives the memory that is needed
 * meanwhile. */
wpx_status j2k_read_packets(byte_source *stream, const j2k_tile *tile, file_arena *arena,
                            j2k_coded *coded, wpx_error *error);

#endif
