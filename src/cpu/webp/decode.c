#include "cpu/webp/decode.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include <webp/decode.h>

#include "base/error.h"
#include "base/view.h"
#include "format/webp/header.h"

static void clear_rows(const image_stream *stream, sample_rows canvas, size_t first)
{
    const image_facts *facts = &stream->header->facts;
    for (size_t row = first; row < facts->height; row++)
        memset(canvas.data + row * canvas.pitch, 0, (size_t)facts->width * stream->samples);
}

/* Decodes as far as the data is sound, and returns how many of the frame's rows that gave. */
static size_t decode_sound_rows(const uint8_t *data, size_t size, WebPDecoderConfig *config)
{
    int rows = 0;
    WebPIDecoder *decoder = WebPIDecode(NULL, 0, config);
    if (!decoder)
        return 0;
    (void)WebPIUpdate(decoder, data, size);
    bool began = WebPIDecGetRGB(decoder, &rows, NULL, NULL, NULL) != NULL;
    WebPIDelete(decoder);
    return began ? (size_t)rows : 0;
}

static wpx_status decode_canvas(const image_stream *stream, sample_rows canvas, wpx_error *error)
{
    const image_facts *facts = &stream->header->facts;
    const webp_frame *frame = &stream->header->webp;
    pixel_box place = frame->place;
    if (frame->data.offset + frame->data.size > stream->size)
        return source_fail_changed(error);
    WebPDecoderConfig config;
    if (!WebPInitDecoderConfig(&config))
        return FAIL(error, WPX_ERROR_UNSUPPORTED, "libwebp is not the version that was built for");
    if (place.width != facts->width || place.height != facts->height)
        clear_rows(stream, canvas, 0);
    /* Encoders leave out an alpha channel that is all opaque; four samples put it back. */
    config.output.colorspace = stream->samples == 4 ? MODE_RGBA : MODE_RGB;
    config.output.is_external_memory = 1;
    config.output.u.RGBA = (WebPRGBABuffer){
        canvas.data + place.top * canvas.pitch + (size_t)place.left * stream->samples,
        (int)canvas.pitch,
        (place.height - 1) * canvas.pitch + (size_t)place.width * stream->samples};
    WebPDecoderConfig untouched = config;

    const uint8_t *data = stream->data + frame->data.offset;
    wpx_status status = webp_status(WebPDecode(data, frame->data.size, &config), error);
    if (status == WPX_OK &&
        (config.input.width != (int)place.width || config.input.height != (int)place.height))
        return source_fail_changed(error);
    bool whole = status == WPX_OK;
    if (whole && frame->truncated)
        status = FAIL(error, WPX_ERROR_CORRUPT, "the WebP is truncated after its image data");
    if (status != WPX_ERROR_CORRUPT || !stream->salvage)
        return status;
    if (!whole)
        clear_rows(stream, canvas,
                   place.top + decode_sound_rows(data, frame->data.size, &untouched));
    return WPX_OK;
}

static wpx_status decode(const image_stream *stream, sample_rows to, wpx_error *error)
{
    if (dtype_size(stream->dtype) != 1 || stream->samples < 3 || stream->samples > 4 ||
        to.pitch > INT_MAX)
        return FAIL(error, WPX_ERROR_CORRUPT, "webp cannot hold rows of %u x %u samples of %s",
                    stream->box.width, stream->samples, wpx_dtype_name(stream->dtype));
    uint32_t height = stream->header->facts.height;
    if (height <= stream->box.height + stream->spare_rows)
        return decode_canvas(stream, to, error);
    /* A strip's image may be higher than the strip. */
    sample_rows all = {calloc(height, to.pitch), to.pitch};
    if (!all.data)
        return FAIL_MEMORY(error);
    wpx_status status = decode_canvas(stream, all, error);
    memcpy(to.data, all.data, stream->box.height * to.pitch);
    free(all.data);
    return status;
}

const image_decoder cpu_webp = {.parse = webp_parse_image, .decode = decode};
