/* The bytes that OpenJPEG reads. For a box of an open file they are a codestream that is put
 * together from the tiles that the box needs, since OpenJPEG takes time for every tile there is. */
#ifndef WPX_CPU_JPEG_2000_INPUT_H
#define WPX_CPU_JPEG_2000_INPUT_H

#include <openjpeg.h>

#include "format/jpeg_2000/codestream.h"

/* It starts as zeros, but for `source`. */
typedef struct j2k_input {
    byte_source *source;
    file_arena arena;
    byte_list made;      /* headers that are not the source's */
    byte_list stretches; /* of those and of the source, one after another */
    size_t size, offset;
    size_t stretch; /* the one that was read last */
    bool cut_short; /* a tile lacks some of its data */
    wpx_error failed_read;
} j2k_input;

wpx_status j2k_input_add_range(j2k_input *input, byte_range range, wpx_error *error);

/* Makes the input a codestream whose image is that block of tiles. */
wpx_status j2k_input_add_tiles(j2k_input *input, const j2k_codestream *codestream, j2k_area tiles,
                               unsigned level, wpx_error *error);

/* Returns a stream that reads the input from its start, or NULL if there is no memory. */
opj_stream_t *j2k_input_stream(j2k_input *input);

#endif
