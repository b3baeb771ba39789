/* WebP through libwebp. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include <webp/decode.h>

#include "cpu/chunks/codecs.h"

static wpx_status verdict(VP8StatusCode code, wpx_error *error)
{
    if (code == VP8_STATUS_OK)
        return WPX_OK;
    if (code == VP8_STATUS_OUT_OF_MEMORY)
        return FAIL_MEMORY(error);
    return FAIL(error, WPX_ERROR_CORRUPT, "its webp data is truncated or damaged");
}

wpx_status decode_webp(const cpu_chunk *chunk, wpx_error *error)
{
    const tiff_page *page = chunk->page;
    size_t pitch = page_row_bytes(page);
    if (page->bits != 8 || page->samples < 3 || page->samples > 4 || pitch > INT_MAX)
        return FAIL(error, WPX_ERROR_CORRUPT, "webp cannot hold rows of %u x %u samples of %u bits",
                    page->chunk_width, page->samples, page->value_bits);
    WebPDecoderConfig config;
    if (!WebPInitDecoderConfig(&config))
        return FAIL(error, WPX_ERROR_UNSUPPORTED, "libwebp is not the version that was built for");
    TRY(verdict(WebPGetFeatures(chunk->input, chunk->input_bytes, &config.input), error));
    TRY(check_image_size(chunk, (size_t)config.input.width, (size_t)config.input.height, error));

    size_t size = (size_t)config.input.height * pitch;
    uint8_t *pixels = size <= whole_chunk_bytes(page) ? chunk->output : calloc(size, 1);
    if (!pixels)
        return FAIL_MEMORY(error);
    /* Encoders leave out an alpha channel that is all opaque; this puts it back. */
    config.output.colorspace = page->samples == 4 ? MODE_RGBA : MODE_RGB;
    config.output.is_external_memory = 1;
    config.output.u.RGBA = (WebPRGBABuffer){pixels, (int)pitch, size};
    VP8StatusCode code = WebPDecode(chunk->input, chunk->input_bytes, &config);
    if (pixels != chunk->output) {
        memcpy(chunk->output, pixels, chunk->rows * pitch);
        free(pixels);
    }
    return verdict(code, error);
}
