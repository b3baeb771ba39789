#include "cpu/jpeg_2000/input.h"

#include "base/error.h"
#include "format/jpeg_2000/limits.h"

#define STREAM_BUFFER (16 * KIB)
#define SOT_LENGTH 10
/* A PPT segment's length counts itself and its number, of which there are 256. */
#define MOST_PACKED_BYTES (UINT16_MAX - 3)
#define MOST_PACKED_SEGMENTS 256

typedef struct stretch {
    size_t start; /* within the input */
    byte_range range;
    bool is_made;
} stretch;

static wpx_status add_stretch(j2k_input *input, byte_range range, bool is_made, wpx_error *error)
{
    stretch added = {input->size, range, is_made};
    input->size += range.size;
    return byte_list_add(&input->stretches, &input->arena, &added, sizeof added, error);
}

wpx_status j2k_input_add_range(j2k_input *input, byte_range range, wpx_error *error)
{
    return add_stretch(input, range, false, error);
}

static wpx_status add_bytes(j2k_input *input, const void *bytes, size_t size, wpx_error *error)
{
    TRY(add_stretch(input, (byte_range){input->made.size, size}, true, error));
    return byte_list_add(&input->made, &input->arena, bytes, size, error);
}

/* Adds big-endian numbers. `sizes` has a digit for each, which is its size in bytes. */
static wpx_status add_numbers(j2k_input *input, const char *sizes, const size_t *numbers,
                              wpx_error *error)
{
    uint8_t bytes[64], *to = bytes;
    for (; *sizes; sizes++, numbers++)
        for (int left = *sizes - '0'; left-- > 0;)
            *to++ = (uint8_t)(*numbers >> 8 * left);
    return add_bytes(input, bytes, (size_t)(to - bytes), error);
}

/* Changes of progression may leave out the finest resolutions, and OpenJPEG would then put a
 * coarser image in a corner. So a header that has any gets one more, for all packets that are left.
 * Returns the size of that POC segment, or 0. */
static size_t closing_change_bytes(const j2k_codestream *codestream, const j2k_headers *headers)
{
    reader segments = j2k_segments_of(headers), contents;
    for (unsigned marker; (marker = j2k_next_segment(&segments, &contents));)
        if (marker == J2K_POC)
            return codestream->component_count > 256 ? 13 : 11;
    return 0;
}

static wpx_status add_segments(j2k_input *input, const j2k_codestream *codestream,
                               const j2k_headers *headers, wpx_error *error)
{
    TRY(add_bytes(input, headers->segments.data, headers->segments.size, error));
    size_t bytes = closing_change_bytes(codestream, headers), count = codestream->component_count;
    if (bytes == 0)
        return WPX_OK;
    return add_numbers(input, count > 256 ? "22122121" : "22112111",
                       (size_t[]){J2K_POC, bytes - 2, 0, 0, UINT16_MAX, J2K_MOST_LEVELS + 1,
                                  count == 256 ? 255 : count, 0},
                       error);
}

static wpx_status add_main_header(j2k_input *input, const j2k_codestream *codestream,
                                  j2k_area tiles, wpx_error *error)
{
    j2k_area image = j2k_area_of_tiles(codestream, tiles), first = codestream->first_tile;
    size_t width = area_width(first), height = area_height(first);
    size_t count = codestream->component_count;
    TRY(add_numbers(input, "2222444444442",
                    (size_t[]){J2K_SOC, J2K_SIZ, j2k_size_length(codestream),
                               codestream->capabilities, image.right, image.bottom, image.left,
                               image.top, width, height, first.left + tiles.left * width,
                               first.top + tiles.top * height, count},
                    error));
    for (const j2k_component *one = codestream->components; count-- > 0; one++)
        TRY(add_numbers(input, "111",
                        (size_t[]){one->bits - 1U + 128U * one->is_signed, one->across, one->down},
                        error));
    return add_segments(input, codestream, &codestream->main, error);
}

/* Adds a tile as a single part. Its share of the main header's packed headers goes with it. */
static wpx_status add_tile(j2k_input *input, const j2k_codestream *codestream,
                           const j2k_stored_tile *tile, size_t number, wpx_error *error)
{
    const byte_list *segments = &tile->headers.segments, *packed = &tile->headers.packed;
    size_t packed_segments = divide_up(packed->size, MOST_PACKED_BYTES);
    size_t size = 2 + SOT_LENGTH + segments->size +
                  closing_change_bytes(codestream, &tile->headers) + 5 * packed_segments +
                  packed->size + 2;
    for (size_t i = 0; i < tile->body_count; i++)
        size += tile->bodies[i].size;
    if (size > UINT32_MAX || packed_segments > MOST_PACKED_SEGMENTS)
        return FAIL(error, WPX_ERROR_LIMIT,
                    "a jpeg2000 tile may have 4 GiB, and 16 MiB of packed headers");
    TRY(add_numbers(input, "222411", (size_t[]){J2K_SOT, SOT_LENGTH, number, size, 0, 1}, error));
    TRY(add_segments(input, codestream, &tile->headers, error));
    for (size_t i = 0; i < packed_segments; i++) {
        size_t start = i * MOST_PACKED_BYTES,
               bytes = min_size(packed->size - start, MOST_PACKED_BYTES);
        TRY(add_numbers(input, "221", (size_t[]){J2K_PPT, 3 + bytes, i}, error));
        TRY(add_bytes(input, packed->data + start, bytes, error));
    }
    TRY(add_numbers(input, "2", (size_t[]){J2K_SOD}, error));
    for (size_t i = 0; i < tile->body_count; i++)
        TRY(j2k_input_add_range(input, tile->bodies[i], error));
    return WPX_OK;
}

wpx_status j2k_input_add_tiles(j2k_input *input, const j2k_codestream *codestream, j2k_area tiles,
                               unsigned level, wpx_error *error)
{
    TRY(add_main_header(input, codestream, tiles, error));
    for (size_t i = 0; i < area_samples(tiles); i++) {
        size_t row = tiles.top + i / area_width(tiles), column = tiles.left + i % area_width(tiles);
        j2k_area extent =
            j2k_area_of_tiles(codestream, area_clip(tiles, column, row, column + 1, row + 1));
        /* OpenJPEG fails on a tile of which the level has no pixel. */
        if (area_samples(area_halved(extent, level)) == 0)
            continue;
        j2k_stored_tile tile;
        TRY(j2k_read_tile(input->source, codestream, row * codestream->tiles_across + column,
                          &input->arena, &tile, error));
        TRY(j2k_check_limits(codestream, j2k_segments_of(&tile.headers), error));
        input->cut_short |= tile.cut_short;
        if (tile.body_count > 0)
            TRY(add_tile(input, codestream, &tile, i, error));
    }
    return add_numbers(input, "2", (size_t[]){J2K_EOC}, error);
}

static OPJ_SIZE_T on_read(void *to, OPJ_SIZE_T wanted, void *context)
{
    j2k_input *input = context;
    if (input->offset >= input->size)
        return (OPJ_SIZE_T)-1;
    const stretch *all = (const stretch *)input->stretches.data, *one = &all[input->stretch];
    for (one = input->offset < one->start ? all : one;
         input->offset >= one->start + one->range.size;)
        one++;
    input->stretch = (size_t)(one - all);
    size_t skipped = input->offset - one->start, size = min_size(wanted, one->range.size - skipped);
    if (one->is_made)
        memcpy(to, input->made.data + one->range.offset + skipped, size);
    else if (source_read(input->source, one->range.offset + skipped, size, to,
                         &input->failed_read) != WPX_OK)
        return (OPJ_SIZE_T)-1;
    input->offset += size;
    return size;
}

static OPJ_BOOL on_seek(OPJ_OFF_T offset, void *context)
{
    j2k_input *input = context;
    if (offset < 0 || (size_t)offset > input->size)
        return OPJ_FALSE;
    input->offset = (size_t)offset;
    return OPJ_TRUE;
}

static OPJ_OFF_T on_skip(OPJ_OFF_T count, void *context)
{
    const j2k_input *input = context;
    return on_seek((OPJ_OFF_T)input->offset + count, context) ? count : -1;
}

opj_stream_t *j2k_input_stream(j2k_input *input)
{
    opj_stream_t *stream = opj_stream_create(STREAM_BUFFER, OPJ_TRUE);
    if (!stream)
        return NULL;
    input->offset = 0;
    opj_stream_set_user_data(stream, input, NULL);
    opj_stream_set_user_data_length(stream, input->size);
    opj_stream_set_read_function(stream, on_read);
    opj_stream_set_seek_function(stream, on_seek);
    opj_stream_set_skip_function(stream, on_skip);
    return stream;
}
