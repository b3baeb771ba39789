/* What warpix.h tells about a file without decoding it. */
#include "api/tagged.h"
#include "format/sniff.h"
#include "plan/picture.h"

static wpx_status read_header(byte_source *bytes, const wpx_source *source, jpeg_header *header,
                              wpx_error *error)
{
    TRY(source_open(bytes, source, error));
    TRY(sniff_jpeg(bytes, error));
    return jpeg_parse(bytes, JPEG_READ_ORIENTATION, header, error);
}

wpx_status wpx_get_info(const wpx_source *source, wpx_info *info, wpx_error *error)
{
    wpx_source own;
    if (!source)
        return FAIL(error, WPX_ERROR_ARGUMENT, "source is NULL");
    TRY(copy_tagged(&own, sizeof own, source, "wpx_source", error));
    byte_source bytes;
    jpeg_header header;
    wpx_status status = read_header(&bytes, &own, &header, error);
    source_close(&bytes);
    if (status != WPX_OK) {
        source_name_error(&own, SIZE_MAX, error);
        return status;
    }
    bool grey = header.component_count == 1;
    wpx_info facts = {.format = "jpeg",
                      .compression = jpeg_process_name(&header),
                      .axes = {'Y', 'X', grey ? '\0' : 'S'},
                      .dtype = header.bits > 8 ? WPX_UINT16 : WPX_UINT8,
                      .ndim = grey ? 2 : 3,
                      .shape = {header.height, header.width, grey ? 0 : header.component_count},
                      .bits = header.bits,
                      .orientation = header.orientation,
                      .page_count = 1};
    return give_tagged(info, &facts, sizeof facts, error);
}
