/* The TIFF kernels against the CPU route. */
#include "fuzz.h"

enum { JPEG_TABLES = 347 };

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

/* The values of the first page's tag, which the caller frees, or nothing. */
static input tag_values(wpx_file *file, uint16_t code, size_t *count)
{
    wpx_tag tag = WPX_INIT(wpx_tag);
    for (size_t i = 0; wpx_tag_at(file, 0, i, &tag, NULL) == WPX_OK; i++) {
        if (tag.code != code || tag.count == 0)
            continue;
        uint8_t *values = malloc(tag.bytes);
        CHECK(values && wpx_tag_read(file, 0, i, values, NULL) == WPX_OK);
        *count = tag.count;
        return (input){values, tag.bytes};
    }
    *count = 0;
    return (input){0};
}

static bool a_chunk_overflows(input in)
{
    /* Tiles, strips, and what stands in for them in old files. */
    static const uint16_t offset_tags[] = {324, 273, 513};
    wpx_source source = source_in(in);
    wpx_file *file;
    CHECK(wpx_open(&source, false, &file, NULL) == WPX_OK);
    size_t count;
    input tables = tag_values(file, JPEG_TABLES, &count), offsets = {0};
    for (size_t i = 0; i < COUNT(offset_tags) && !offsets.data; i++)
        offsets = tag_values(file, offset_tags[i], &count);
    bool found = false;
    for (size_t i = 0; i < count && !found; i++) {
        size_t offset = 0, width = offsets.size / count;
        memcpy(&offset, offsets.data + i * width, width);
        input chunk = in;
        take(&chunk, offset);
        found = jpeg_overflows(tables, chunk);
    }
    free((void *)offsets.data);
    free((void *)tables.data);
    wpx_file_release(file);
    return found;
}

/* A whole file, for the kernels that decode JPEG chunks, undo predictors, and place samples. */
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
    CHECK(result != DIFFERENT || (strcmp(info.compression, "jpeg") == 0 && a_chunk_overflows(in)));
    return result == SAME;
}
