/* The host's side of the kernels that write PNG files. */
#ifndef WPX_GPU_PNG_ENCODE_LAUNCH_H
#define WPX_GPU_PNG_ENCODE_LAUNCH_H

#include "cuda/scratch.h"
#include "format/png/write.h"
#include "gpu/arena.h"
#include "gpu/png/encode/jobs.h"

typedef struct png_encoding {
    const png_settings *settings;
    size_t images, preamble; /* offsets in the workspace */
} png_encoding;

void png_encode_lay_out(png_encoding *work, size_t count, arena *room);

/* Writes one image's job into pinned memory, and with the first what all images share. */
void png_encode_describe(const png_encoding *work, uint8_t *pinned, const encode_box *box,
                         size_t image);

/* The first queues the filters, before the streams are compressed. The second queues the packing of
 * whole files at `files`, after list_streams has written `places`. */
wpx_status png_filter_launch(const png_encoding *work, const workspace *space,
                             compress_args streams, wpx_error *error);
wpx_status png_wrap_launch(const png_encoding *work, const workspace *space, compress_args streams,
                           const fetch_job *places, size_t files, wpx_error *error);

#endif
