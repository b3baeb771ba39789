/* The JPEG and PNG kernels against libjpeg-turbo and libpng. An input is a byte of flags, four for
 * a crop, and a file.
 */
#include "fuzz.h"

enum { CROP = 1, ORIENT = 2, SALVAGE = 4, LUMA = 8, PLANES = 16, RGBA = 32, FULL_DEPTH = 64 };

/* Each pair of bytes gives a start and a length, as shares of the room that there is. */
static void choose_span(input *shares, int64_t side, int64_t *start, int64_t *length)
{
    *start = side * take_byte(shares) / 256;
    *length = 1 + (side - *start) * take_byte(shares) / 256;
}

wpx_read_options choose_options(input reading, const wpx_info *info, wpx_source *source)
{
    unsigned flags = take_byte(&reading);
    wpx_read_options options = WPX_INIT(wpx_read_options);
    options.orient = flags & ORIENT;
    options.salvage = flags & SALVAGE;
    options.mode = flags & LUMA ? WPX_MODE_Y : flags & RGBA ? WPX_MODE_RGBA : WPX_MODE_DEFAULT;
    options.full_depth = flags & FULL_DEPTH;
    options.layout = flags & PLANES ? WPX_LAYOUT_CHW : WPX_LAYOUT_DEFAULT;
    bool turned = options.orient && info->orientation > 4;
    source->has_region = flags & CROP;
    if (source->has_region) {
        choose_span(&reading, info->shape[turned], &source->top, &source->height);
        choose_span(&reading, info->shape[!turned], &source->left, &source->width);
    }
    return options;
}

static verdict compare_file(const char *format, input reading, input file)
{
    wpx_source source = source_in(file);
    wpx_info info = WPX_INIT(wpx_info);
    wpx_error error;
    if (!succeeded(wpx_get_info(&source, &info, &error), &error) ||
        strcmp(info.format, format) != 0)
        return REFUSED;
    wpx_read_options options = choose_options(reading, &info, &source);
    return compare_routes(&source, options);
}

/* What the route hybrid accepts, libjpeg-turbo must read alike. */
static void compare_hybrid(input file)
{
    input padded = file;
    padded.data = pad_for_hybrid(file.data, &padded.size);
    wpx_source source = source_in(padded);
    CHECK(compare_hybrid_route(&source) != DIFFERENT || jpeg_overflows((input){0}, padded));
    free((void *)padded.data);
}

verdict compare_jpeg(input reading, input file)
{
    verdict result = compare_file("jpeg", reading, file);
    if (memmem(file.data, file.size, "\xff\xc2", 2))
        compare_hybrid(file);
    CHECK(result != DIFFERENT || jpeg_overflows((input){0}, file));
    return result;
}

bool fuzz_jpeg(input in)
{
    input reading = take(&in, JPEG_OPTION_BYTES);
    return compare_jpeg(reading, in) == SAME;
}

bool fuzz_png(input in)
{
    input reading = take(&in, JPEG_OPTION_BYTES);
    verdict result = compare_file("png", reading, in);
    CHECK(result != DIFFERENT);
    return result == SAME;
}
