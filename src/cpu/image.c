#include "cpu/image.h"

#include "cpu/library_errors.h"

wpx_status cpu_image_check(const image_decoder *decoder, const image_header *header,
                           wpx_error *error)
{
    return decoder->check ? decoder->check(header, error) : WPX_OK;
}

pixel_box cpu_image_widen(const image_decoder *decoder, const image_header *header, pixel_box box)
{
    if (!decoder->widen)
        return (pixel_box){0, 0, header->facts.height, header->facts.width};
    decoder->widen(header, &box);
    return box;
}

wpx_status cpu_image_decode(const image_decoder *decoder, const image_stream *stream,
                            sample_rows to, wpx_error *error)
{
    library_errors_begin(error);
    return library_errors_end(decoder->decode(stream, to, error), error);
}
