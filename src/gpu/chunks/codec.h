/* The codecs that have kernels for a wave of chunks. */
#ifndef WPX_GPU_CHUNKS_CODEC_H
#define WPX_GPU_CHUNKS_CODEC_H

#include "cuda/scratch.h"
#include "gpu/chunks/jobs.h"

typedef struct gpu_codec {
    /* Returns the GPU memory that one chunk needs beside its input and output. */
    size_t (*scratch_bytes)(size_t input_bytes, size_t capacity);
    /* Queues the kernels on the workspace's stream. `jobs` is the host's copy of args->jobs. */
    wpx_status (*launch)(const workspace *space, const chunk_args *args, const chunk_job *jobs,
                         wpx_error *error);
} gpu_codec;

extern const gpu_codec gpu_packbits, gpu_lzw, gpu_deflate, gpu_zstd;

#endif
