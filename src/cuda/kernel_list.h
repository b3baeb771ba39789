/* Every kernel in the embedded image. Each takes one struct, and only dynamic shared memory. */
#ifndef WPX_CUDA_KERNEL_LIST_H
#define WPX_CUDA_KERNEL_LIST_H

/* The build generates the kernel image and these facts about it. */
extern const unsigned char wpx_kernel_image[];
extern const char wpx_kernel_architectures[];
extern const int wpx_kernel_cuda_version; /* of the compiler, such as 12090 */

/* clang-format off */
#define KERNELS(X) \
    X(jpeg_prepare) X(jpeg_index) X(jpeg_decode) X(jpeg_scans) X(jpeg_restore) \
    X(jpeg_transform) X(jpeg_count) X(jpeg_tables) X(jpeg_emit) X(cut_chunks) X(list_streams) \
    X(j2k_clear) X(j2k_passes) X(j2k_ht) X(j2k_wavelet) X(j2k_colour) \
    X(deflate_decode) X(lzw_survey) X(lzw_decode) X(packbits_decode) \
    X(deflate_survey) X(deflate_chain) X(deflate_expand) X(deflate_tails) X(deflate_gather) \
    X(deflate_match) X(deflate_plan) X(deflate_place) X(deflate_emit) \
    X(zstd_survey) X(zstd_entropy) X(zstd_execute) \
    X(zstd_clear) X(zstd_index) X(zstd_match) X(zstd_code) X(zstd_join) \
    X(lzw_parse) X(lzw_join) X(lzw_pack) X(packbits_measure) X(packbits_encode) \
    X(png_join) X(png_unfilter) X(png_samples) X(png_filter) X(png_wrap) X(quantise_boxes) \
    X(undo_predictor) X(place_rows) X(convert_arrays) \
    X(resize_weights) X(resize_bytes) X(resize_any) X(reduce_planes) \
    X(run_sweeps) X(fill_borders) \
    X(write_pixels) X(copy_elements) X(fetch_ranges) X(gather_headers)
/* clang-format on */

typedef enum kernel_id {
#define X(name) KERNEL_##name,
    KERNELS(X)
#undef X
        KERNEL_COUNT
} kernel_id;

#endif
