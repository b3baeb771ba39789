/* Pixels that someone else has decoded, as an open file. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/view.h"
#include "format/single.h"

static const file_format decoded_format = {"decoded", "decoded", .methods = &single_image_methods};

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

wpx_status file_of_pixels(const wpx_view *pixels, wpx_file **made, wpx_error *error)
{
    TRY(check_pixels(pixels, error));
    size_t size = view_bytes(pixels);
    uint8_t *bytes = malloc(size);
    if (!bytes)
        return FAIL_MEMORY(error);
    memcpy(bytes, pixels->data, size);
    byte_source source = {.data = bytes, .size = size, .loaded = bytes, .descriptor = -1};
    wpx_file *file = file_make(&source, &(wpx_source){0}, false);
    if (!file)
        return FAIL_MEMORY(error);
    file->name = "";
    file->format = &decoded_format;
    uint32_t samples = pixels->ndim == 3 ? (uint32_t)pixels->shape[2] : 1;
    file_page *page = single_make_page(file, (uint32_t)pixels->shape[0], (uint32_t)pixels->shape[1],
                                       samples, pixels->dtype);
    if (!page) {
        wpx_file_release(file);
        return FAIL_MEMORY(error);
    }
    page->extra_samples = (uint16_t)(samples - (page->photometric == PHOTOMETRIC_RGB ? 3 : 1));
    page->alpha = samples == 2 || samples == 4 ? ALPHA_STRAIGHT : ALPHA_UNSPECIFIED;
    *made = file;
    return WPX_OK;
}
