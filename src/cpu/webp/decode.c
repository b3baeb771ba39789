#include "cpu/webp/decode.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include <webp/decode.h>

#include "base/error.h"
#include "format/webp/header.h"

static wpx_status decode(const image_stream *stream, sample_rows to, wpx_error *error)
{
    if (stream->dtype != WPX_UINT8 || stream->samples < 3 || stream->samples > 4 ||
        to.pitch > INT_MAX)
        return FAIL(error, WPX_ERROR_CORRUPT, "webp cannot hold rows of %u x %u samples of %s",
                    stream->box.width, stream->samples, wpx_dtype_name(stream->dtype));
    WebPDecoderConfig config;
    if (!WebPInitDecoderConfig(&config))
        return FAIL(error, WPX_ERROR_UNSUPPORTED, "libwebp is not the version that was built for");
    uint32_t height = stream->header->facts.height;
    size_t size = height * to.pitch;
    uint8_t *pixels = height == stream->box.height ? to.data : calloc(size, 1);
    if (!pixels)
        return FAIL_MEMORY(error);
    /* Encoders leave out an alpha channel that is all opaque; this puts it back. */
    config.output.colorspace = stream->samples == 4 ? MODE_RGBA : MODE_RGB;
    config.output.is_external_memory = 1;
    config.output.u.RGBA = (WebPRGBABuffer){pixels, (int)to.pitch, size};
    VP8StatusCode code = WebPDecode(stream->data, stream->size, &config);
    if (pixels != to.data) {
        memcpy(to.data, pixels, stream->box.height * to.pitch);
        free(pixels);
    }
    return webp_status(code, error);
}

const image_decoder cpu_webp = {.parse = webp_parse_image, .decode = decode};
