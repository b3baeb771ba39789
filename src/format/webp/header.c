#include "format/webp/header.h"

#include <webp/decode.h>

#include "base/error.h"

wpx_status webp_status(int code, wpx_error *error)
{
    if (code == VP8_STATUS_OK)
        return WPX_OK;
    if (code == VP8_STATUS_OUT_OF_MEMORY)
        return FAIL_MEMORY(error);
    return FAIL(error, WPX_ERROR_CORRUPT, "its webp data is truncated or damaged");
}

wpx_status webp_parse_image(byte_source *stream, const void *setup, unsigned wants,
                            image_header *header, wpx_error *error)
{
    (void)setup;
    (void)wants;
    const uint8_t *bytes;
    size_t size;
    WebPBitstreamFeatures features;
    TRY(source_peek(stream, 0, stream->size, &bytes, &size, error));
    TRY(webp_status(WebPGetFeatures(bytes, size, &features), error));
    header->facts = (image_facts){.codec = CODEC_WEBP,
                                  .compression = "webp",
                                  .width = (uint32_t)features.width,
                                  .height = (uint32_t)features.height,
                                  .samples = features.has_alpha ? 4 : 3,
                                  .bits = 8,
                                  .orientation = 1,
                                  .has_alpha = features.has_alpha};
    return WPX_OK;
}
