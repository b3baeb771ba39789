/* The PackBits encoder's gpu_compressor: its sizes and its launches. */
#include "gpu/encode/codec.h"
#include "gpu/packbits/encode.h"

static compress_need measure(size_t input_bytes, size_t row_bytes)
{
    size_t portions = (PACKBITS_SPANS(input_bytes, row_bytes) - 1) / PACKBITS_PORTION_SPANS + 1;
    size_t row_headers = row_bytes / PACKBITS_LONGEST_RUN + 2 * PACKBITS_ROW_SPANS(row_bytes);
    return (compress_need){
        .bound = input_bytes + input_bytes / row_bytes * row_headers,
        .scratch = portions * sizeof(packbits_tally),
        .portions = portions,
    };
}

static wpx_status launch(const workspace *space, compress_args args, wpx_error *error)
{
    wpx_status status = gpu_launch(space->gpu, KERNEL_packbits_measure, args.portions,
                                   PACKBITS_PORTION_SPANS, 0, space->stream, &args, error);
    if (status != WPX_OK)
        return status;
    return gpu_launch(space->gpu, KERNEL_packbits_encode, args.portions, PACKBITS_PORTION_SPANS, 0,
                      space->stream, &args, error);
}

const gpu_compressor gpu_packbits_encoder = {.measure = measure, .launch = launch};
