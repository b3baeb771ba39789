/* Reads files into GPU memory through cuFile. */
#ifndef WPX_SOURCE_DIRECT_H
#define WPX_SOURCE_DIRECT_H

#include "cuda/cufile.h"
#include "source/source.h"

/* One thread's reader, which keeps the last file registered. Starts zeroed, but for `gpu`. */
typedef struct direct_reader {
    gpu_context *gpu;
    const byte_source *source;
    int descriptor;
    void *handle;
} direct_reader;

/* Reads a range into GPU memory. cufile_start must have succeeded. The bytes have arrived when this
 * returns. */
wpx_status direct_read(direct_reader *reader, const byte_source *source, size_t offset, size_t size,
                       void *to, wpx_error *error);
void direct_end(direct_reader *reader);

/* Whether the source should be read through cuFile. By default that takes a large file that is not
 * in the page cache, on a file system where a trial has shown DMA. */
bool direct_chosen(gpu_context *gpu, wpx_io io, const byte_source *source);

/* Tries on a file in the folder whether cuFile does DMA. `reason` gets a sentence in either
 * case. */
wpx_status direct_probe(gpu_context *gpu, const char *folder, bool *direct, wpx_error *reason);

#endif
