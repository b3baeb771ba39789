/* The codecs that have kernels to compress a wave of chunks. */
#ifndef WPX_GPU_ENCODE_CODEC_H
#define WPX_GPU_ENCODE_CODEC_H

#include "cuda/scratch.h"
#include "gpu/encode/jobs.h"

/* What compressing one chunk needs. */
typedef struct compress_need {
    size_t bound; /* the most bytes that its stream can take */
    size_t scratch;
    size_t portions; /* how many portions the codec cuts it into, each for a thread block */
} compress_need;

typedef struct gpu_compressor {
    compress_need (*measure)(size_t input_bytes, size_t row_bytes);
    /* Queues the kernels on the workspace's stream. */
    wpx_status (*launch)(const workspace *space, compress_args args, wpx_error *error);
} gpu_compressor;

extern const gpu_compressor gpu_packbits_encoder, gpu_lzw_encoder, gpu_deflate_encoder,
    gpu_zstd_encoder;

#endif
