/* Pixels that someone else has decoded, as an open file. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/view.h"
#include "format/open_file.h"

/* Where the one strip begins: an offset of 0 would mean that it is missing. */
#define STRIP_OFFSET 16

static wpx_status check_pixels(const wpx_view *pixels, wpx_error *error)
{
    TRY(view_check(pixels, "the result of other", error));
    if (pixels->device.kind != WPX_DEVICE_CPU || !view_is_c_ordered(pixels))
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "the result of other must be C-ordered, in host memory");
    size_t bytes = view_bytes(pixels);
    if (pixels->ndim < 2 || pixels->ndim > 3 || bytes == 0 || bytes > SIZE_MAX / 2 ||
        pixels->shape[0] > INT32_MAX || pixels->shape[1] > INT32_MAX ||
        (pixels->ndim == 3 && pixels->shape[2] > UINT16_MAX))
        return FAIL(
            error, WPX_ERROR_ARGUMENT,
            "the result of other must have the shape (H, W) or (H, W, C), with sides from 1 "
            "to 2^31 - 1 and up to 65535 channels, not %s",
            view_shape_text(pixels).text);
    return WPX_OK;
}

static page_record describe(const wpx_view *pixels)
{
    enum { TYPE_BYTE = 1, UNASSOCIATED_ALPHA = 2 };
    uint32_t height = (uint32_t)pixels->shape[0], width = (uint32_t)pixels->shape[1];
    uint32_t samples = pixels->ndim == 3 ? (uint32_t)pixels->shape[2] : 1;
    bool colour = samples == 3 || samples == 4;
    uint8_t bits = (uint8_t)(8 * dtype_size(pixels->dtype));
    return (page_record){
        .page = {.width = width,
                 .height = height,
                 .depth = 1,
                 .planes = 1,
                 .samples = samples,
                 .chunk_width = width,
                 .chunk_height = height,
                 .chunk_depth = 1,
                 .dtype = pixels->dtype,
                 .value_bits = pixels->dtype == WPX_BOOL ? 1 : bits,
                 .codec = CODEC_NONE,
                 .compression = 1,
                 .bits = bits,
                 .predictor = 1,
                 .photometric = colour ? PHOTOMETRIC_RGB : PHOTOMETRIC_BLACK_IS_ZERO,
                 .orientation = 1,
                 .extra_samples = (uint16_t)(samples - (colour ? 3 : 1)),
                 .alpha = samples == 2 || samples == 4 ? UNASSOCIATED_ALPHA : 0},
        .offsets = {.type = TYPE_BYTE,
                    .inside = true,
                    .readable = true,
                    .count = 1,
                    .field = {STRIP_OFFSET}},
        .texts_known = true,
        .descriptions = {"", ""}};
}

wpx_status file_of_pixels(const wpx_view *pixels, wpx_file **made, wpx_error *error)
{
    TRY(check_pixels(pixels, error));
    size_t size = STRIP_OFFSET + view_bytes(pixels);
    uint8_t *bytes = malloc(size);
    if (!bytes)
        return FAIL_MEMORY(error);
    memset(bytes, 0, STRIP_OFFSET);
    memcpy(bytes + STRIP_OFFSET, pixels->data, size - STRIP_OFFSET);
    byte_source source = {.data = bytes, .size = size, .loaded = bytes, .descriptor = -1};
    wpx_file *file = file_make(&source, &(wpx_source){0}, false);
    if (!file)
        return FAIL_MEMORY(error);
    file->name = "";
    page_record record = describe(pixels);
    wpx_status status = file_add_only_page(file, &record, "generic", error);
    if (status == WPX_OK)
        *made = file;
    else
        wpx_file_release(file);
    return status;
}
