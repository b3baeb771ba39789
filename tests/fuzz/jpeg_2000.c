/* The JPEG 2000 kernels, and the packets that feed them, against OpenJPEG. An input is a byte for
 * the level, the options of images.c, and a bare file or a TIFF. */
#include "fuzz.h"

/* OpenJPEG reads POC segments otherwise where they are damaged, or stand in two headers. */
static bool may_change_progression(input file)
{
    return memmem(file.data, file.size, "\xff\x5f\0", 3) != NULL;
}

bool fuzz_jpeg_2000(input in)
{
    unsigned level = take_byte(&in) % 8;
    input reading = take(&in, JPEG_OPTION_BYTES);
    wpx_source source = source_in(in);
    source.level = level;
    wpx_info info = WPX_INIT(wpx_info);
    wpx_error error;
    if (!succeeded(wpx_get_info(&source, &info, &error), &error) ||
        strcmp(info.compression, "jpeg2000") != 0)
        return false;
    wpx_read_options options = choose_options(reading, &info, &source);
    verdict result = compare_routes(&source, options);
    CHECK(result != DIFFERENT || may_change_progression(in));
    return result == SAME;
}
