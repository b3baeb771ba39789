/* The TIFF kernels against the CPU route. */
#include "fuzz.h"

/* An input is a byte for the rows and the stream's alignment, two for the width, and the stream. */
static bool fuzz_strip(input in, uint32_t compression)
{
    unsigned flags = take_byte(&in), width = take_short(&in);
    input file = make_tiff(&(tiff_recipe){.pages = 1,
                                          .height = 1 + flags % 4,
                                          .width = 1 + width,
                                          .compression = compression,
                                          .chunk = in,
                                          .gap = flags / 4});
    wpx_source source = source_in(file);
    verdict result = compare_routes(&source, (wpx_read_options)WPX_INIT(wpx_read_options));
    CHECK(result != DIFFERENT);
    free((void *)file.data);
    return result == SAME;
}

bool fuzz_packbits(input in)
{
    return fuzz_strip(in, 32773);
}

bool fuzz_lzw(input in)
{
    return fuzz_strip(in, 5);
}

bool fuzz_deflate(input in)
{
    return fuzz_strip(in, 8);
}

bool fuzz_zstd(input in)
{
    return fuzz_strip(in, 50000);
}

/* A whole file, for the kernels that undo predictors and unpack and place samples. JPEG chunks are
 * decoded but may differ, since their coefficients may overflow. */
bool fuzz_tiff_layout(input in)
{
    wpx_source source = source_in(in);
    source.by_page = true;
    wpx_info info = WPX_INIT(wpx_info);
    wpx_error error;
    if (!succeeded(wpx_get_info(&source, &info, &error), &error) ||
        strcmp(info.format, "tiff") != 0)
        return false;
    verdict result = compare_routes(&source, (wpx_read_options)WPX_INIT(wpx_read_options));
    CHECK(result != DIFFERENT || strcmp(info.compression, "jpeg") == 0);
    return result == SAME;
}
