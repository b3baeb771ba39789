#include "format/jpeg_2000/codestream.h"

#include "base/error.h"
#include "format/jpeg_2000/limits.h"
#include "source/remote/store.h"

#define MOST_TILES 65535
#define MOST_COMPONENTS 16384
#define SOT_BYTES 12
/* A header has at most a COC, a QCC and an RGN segment for each component, and a few others. Each
 * of a tile's parts may have those others. */
#define OTHER_MAIN_SEGMENTS 32
#define OTHER_TILE_SEGMENTS 1024
/* DICOM and TIFF writers pad a stream. */
#define MOST_PADDING 8

/* These segments of Part 2 mix components, which OpenJPEG can do. It ignores the others of Part 2,
 * and would give wrong values. */
enum { MCT = 0xff74, MCC = 0xff75, MCO = 0xff77, CBD = 0xff78 };
enum { FIRST_EXTENSION = 0xff70, LAST_EXTENSION = 0xff79 };

unsigned j2k_next_segment(reader *segments, reader *contents)
{
    if (segments->left == 0)
        return 0;
    unsigned marker = read_u16(segments);
    size_t size = max_size(read_u16(segments), 2) - 2;
    *contents = (reader){read_bytes(segments, size), size};
    return segments->overrun ? 0 : marker;
}

/* Reads the marker at `*at` and its segment, if it has one, and steps over them. */
static wpx_status peek_segment(byte_source *stream, size_t *at, size_t end, unsigned *marker,
                               reader *whole, wpx_error *error)
{
    TRY(source_peek_range(stream, *at, min_size(end - *at, 4), whole, error));
    *marker = read_u16(whole);
    bool alone = *marker == J2K_SOD || *marker == J2K_SOC || (*marker & 0xfff0) == 0xff30;
    size_t size = 2 + (alone ? 0 : read_u16(whole));
    if (*marker < 0xff30 || size > end - *at || (!alone && size < 4))
        return jpeg_2000_fail("a header is not valid", error);
    TRY(source_peek_range(stream, *at, size, whole, error));
    *at += size;
    return WPX_OK;
}

static wpx_status keep_segment(j2k_headers *headers, const j2k_codestream *codestream,
                               file_arena *arena, unsigned marker, reader whole, wpx_error *error)
{
    if ((marker == J2K_PPM || marker == J2K_PPT) && read_bytes(&whole, 5)) {
        headers->has_packed = true;
        return byte_list_add(&headers->packed, arena, whole.at, whole.left, error);
    }
    bool mixes = marker == MCT || marker == MCC || marker == MCO || marker == CBD;
    if (marker >= FIRST_EXTENSION && marker <= LAST_EXTENSION && !mixes)
        return FAIL(error, WPX_ERROR_UNSUPPORTED,
                    "it uses an extension of JPEG 2000 Part 2 (marker %x), which is not supported",
                    marker);
    if (!mixes && marker != J2K_CAP && marker != J2K_COD && marker != J2K_COC &&
        (marker < J2K_QCD || marker > J2K_POC))
        return WPX_OK;
    size_t others = headers == &codestream->main ? OTHER_MAIN_SEGMENTS : OTHER_TILE_SEGMENTS;
    if (!mixes && ++headers->segment_count > others + 3 * (size_t)codestream->component_count)
        return jpeg_2000_fail("a header repeats its segments", error);
    headers->mixes_components |= mixes;
    return byte_list_add(&headers->segments, arena, whole.at, whole.left, error);
}

static wpx_status read_components(reader from, file_arena *arena, j2k_codestream *codestream,
                                  wpx_error *error)
{
    size_t count = codestream->component_count = read_u16(&from);
    if (count == 0 || count > MOST_COMPONENTS || from.left != 3 * count)
        return jpeg_2000_fail("it has no valid components", error);
    j2k_component *components = file_arena_take(arena, count, sizeof *components);
    if (!components)
        return FAIL_MEMORY(error);
    codestream->components = components;
    for (j2k_component *one = components; one < components + count; one++) {
        unsigned depth = read_u8(&from);
        *one = (j2k_component){.bits = (depth & 127) + 1, .is_signed = depth >> 7};
        one->across = read_u8(&from);
        one->down = read_u8(&from);
        if (one->across == 0 || one->down == 0)
            return jpeg_2000_fail("it has no valid components", error);
        if (one->bits > 31)
            return FAIL(error, WPX_ERROR_UNSUPPORTED,
                        "its jpeg2000 samples have %d bits, and the most is 31", one->bits);
    }
    return WPX_OK;
}

/* Reads the SIZ segment (A.5.1). */
static wpx_status read_size(reader from, file_arena *arena, j2k_codestream *codestream,
                            wpx_error *error)
{
    read_bytes(&from, 4);
    codestream->capabilities = read_u16(&from);
    enum { RIGHT, BOTTOM, LEFT, TOP, TILE_WIDTH, TILE_HEIGHT, TILE_LEFT, TILE_TOP, FIELDS };
    size_t size[FIELDS];
    for (int i = 0; i < FIELDS; i++)
        size[i] = read_number(&from, 4);
    size_t tiles[2];
    for (int i = 0; i < 2; i++) {
        if (size[LEFT + i] >= size[RIGHT + i] || size[TILE_LEFT + i] > size[LEFT + i] ||
            size[TILE_LEFT + i] + size[TILE_WIDTH + i] <= size[LEFT + i])
            return jpeg_2000_fail("it has no valid header", error);
        tiles[i] = divide_up(size[RIGHT + i] - size[TILE_LEFT + i], size[TILE_WIDTH + i]);
    }
    if (tiles[0] * tiles[1] > MOST_TILES)
        return FAIL(error, WPX_ERROR_LIMIT,
                    "its jpeg2000 data has %zu tiles, and the format's limit is %d",
                    tiles[0] * tiles[1], MOST_TILES);
    j2k_area grid = {0, 0, (uint32_t)size[RIGHT], (uint32_t)size[BOTTOM]};
    codestream->image = area_clip(grid, size[LEFT], size[TOP], size[RIGHT], size[BOTTOM]);
    codestream->first_tile =
        area_clip(grid, size[TILE_LEFT], size[TILE_TOP], size[TILE_LEFT] + size[TILE_WIDTH],
                  size[TILE_TOP] + size[TILE_HEIGHT]);
    codestream->tiles_across = (uint32_t)tiles[0];
    codestream->tiles_down = (uint32_t)tiles[1];
    return read_components(from, arena, codestream, error);
}

wpx_status j2k_read_main_header(byte_source *stream, byte_range range, file_arena *arena,
                                j2k_codestream *codestream, wpx_error *error)
{
    *codestream = (j2k_codestream){.range = range};
    size_t at = range.offset, end = range.offset + range.size;
    unsigned start, marker;
    reader whole;
    TRY(peek_segment(stream, &at, end, &start, &whole, error));
    TRY(peek_segment(stream, &at, end, &marker, &whole, error));
    if (start != J2K_SOC || marker != J2K_SIZ)
        return jpeg_2000_fail("it has no valid header", error);
    TRY(read_size(whole, arena, codestream, error));
    while (marker != J2K_SOT) {
        codestream->first_part = at;
        TRY(peek_segment(stream, &at, end, &marker, &whole, error));
        TRY(marker == J2K_TLM
                ? byte_list_add(&codestream->part_lengths, arena, whole.at, whole.left, error)
                : keep_segment(&codestream->main, codestream, arena, marker, whole, error));
    }
    codestream->demand = j2k_raise_demand(codestream, j2k_segments_of(&codestream->main));
    return WPX_OK;
}

typedef struct part_list {
    const j2k_codestream *codestream;
    file_arena *arena;
    j2k_tile_part *parts;
    uint32_t count;
    uint32_t *first_of_tile, *last_of_tile;
    size_t at; /* the offset of the next part */
    reader packed;
} part_list;

static size_t tile_count(const j2k_codestream *codestream)
{
    return (size_t)codestream->tiles_across * codestream->tiles_down;
}

static size_t end_of(const j2k_codestream *codestream)
{
    return codestream->range.offset + codestream->range.size;
}

static wpx_status start_list(const j2k_codestream *codestream, file_arena *arena, part_list *list,
                             wpx_error *error)
{
    uint32_t *numbers = file_arena_take(arena, 2 * tile_count(codestream), sizeof *numbers);
    if (!numbers)
        return FAIL_MEMORY(error);
    *list = (part_list){codestream,
                        arena,
                        .first_of_tile = numbers,
                        .last_of_tile = numbers + tile_count(codestream),
                        .at = codestream->first_part,
                        .packed = {codestream->main.packed.data, codestream->main.packed.size}};
    return WPX_OK;
}

static wpx_status add_part(part_list *list, size_t tile, size_t size, wpx_error *error)
{
    list->parts = file_arena_grow(list->arena, list->parts, list->count, sizeof *list->parts);
    if (!list->parts)
        return FAIL_MEMORY(error);
    size_t left = end_of(list->codestream) - list->at;
    /* Each part's packed headers follow their length (A.7.4). */
    size_t packed = read_number(&list->packed, 4);
    byte_range in_packed = {list->codestream->main.packed.size - list->packed.left,
                            min_size(packed, list->packed.left)};
    if (packed > 0)
        read_bytes(&list->packed, packed);
    list->parts[list->count++] =
        (j2k_tile_part){{list->at, min_size(size, left)}, in_packed, .cut_short = size > left};
    uint32_t last = list->last_of_tile[tile];
    *(last ? &list->parts[last - 1].next : &list->first_of_tile[tile]) = list->count;
    list->last_of_tile[tile] = list->count;
    list->at += min_size(size, left);
    return WPX_OK;
}

/* Lists the parts that the TLM segments name (A.7.1), up to one that cannot be right. */
static wpx_status list_declared_parts(part_list *list, wpx_error *error)
{
    const j2k_codestream *codestream = list->codestream;
    reader segments = {codestream->part_lengths.data, codestream->part_lengths.size}, from;
    while (j2k_next_segment(&segments, &from)) {
        unsigned sizes = read_u16(&from);
        size_t number_bytes = sizes >> 4 & 3, length_bytes = sizes & 0x40 ? 4 : 2;
        while (from.left > 0) {
            size_t tile = number_bytes ? read_number(&from, number_bytes) : list->count;
            size_t size = read_number(&from, length_bytes);
            if (tile >= tile_count(codestream) || size < SOT_BYTES)
                return WPX_OK;
            TRY(add_part(list, tile, size, error));
        }
    }
    return WPX_OK;
}

/* Finds the size of a last part that does not state it. SIZE_MAX means that it is cut short. */
static wpx_status measure_last_part(byte_source *stream, const part_list *list, size_t *size,
                                    wpx_error *error)
{
    size_t left = end_of(list->codestream) - list->at, tail = MOST_PADDING + 2;
    reader from;
    TRY(source_peek_range(stream, list->at + left - tail, tail, &from, error));
    const uint8_t *marker = memmem(from.at, from.left, "\xff\xd9", 2);
    *size = marker ? max_size(left - tail + (size_t)(marker - from.at), SOT_BYTES) : SIZE_MAX;
    return WPX_OK;
}

/* Goes from part to part by their SOT segments (A.4.2), up to the end marker or to damage. */
static wpx_status walk_parts(byte_source *stream, part_list *list, bool *has_end, wpx_error *error)
{
    for (size_t end = end_of(list->codestream);;) {
        reader from;
        TRY(source_peek_range(stream, list->at, min_size(end - list->at, SOT_BYTES), &from, error));
        unsigned marker = read_u16(&from), length = read_u16(&from);
        size_t tile = read_u16(&from), size = read_number(&from, 4);
        read_bytes(&from, 2);
        *has_end = marker == J2K_EOC;
        if (marker != J2K_SOT || length != SOT_BYTES - 2 || from.overrun ||
            tile >= tile_count(list->codestream) || (size > 0 && size < SOT_BYTES))
            return WPX_OK;
        if (size == 0)
            TRY(measure_last_part(stream, list, &size, error));
        TRY(add_part(list, tile, size, error));
    }
}

wpx_status j2k_find_parts(byte_source *stream, file_arena *arena, j2k_codestream *codestream,
                          wpx_error *error)
{
    part_list list;
    TRY(start_list(codestream, arena, &list, error));
    /* TLM segments save a request for each part. They are believed if they lead to the end. */
    if (source_is_remote(stream) && codestream->part_lengths.size > 0) {
        TRY(list_declared_parts(&list, error));
        TRY(walk_parts(stream, &list, &codestream->has_end, error));
        if (!codestream->has_end)
            TRY(start_list(codestream, arena, &list, error));
    }
    TRY(walk_parts(stream, &list, &codestream->has_end, error));
    codestream->parts = list.parts;
    codestream->first_of_tile = list.first_of_tile;
    return WPX_OK;
}

/* Adds a part to its tile, and raises `declared` to the number of parts that it says there are. */
static wpx_status read_part(byte_source *stream, const j2k_codestream *codestream, size_t number,
                            const j2k_tile_part *part, file_arena *arena, j2k_stored_tile *tile,
                            size_t *declared, wpx_error *error)
{
    size_t at = part->range.offset, end = at + part->range.size;
    unsigned marker;
    reader whole;
    TRY(peek_segment(stream, &at, end, &marker, &whole, error));
    read_bytes(&whole, 4);
    if (marker != J2K_SOT || read_u16(&whole) != number)
        return jpeg_2000_fail("a tile is not where the header says", error);
    read_bytes(&whole, 5);
    *declared = max_size(*declared, read_u8(&whole));
    while (at < end && marker != J2K_SOD) {
        TRY(peek_segment(stream, &at, end, &marker, &whole, error));
        TRY(keep_segment(&tile->headers, codestream, arena, marker, whole, error));
    }
    tile->headers.has_packed |= codestream->main.has_packed;
    if (part->in_packed.size > 0)
        TRY(byte_list_add(&tile->headers.packed, arena,
                          codestream->main.packed.data + part->in_packed.offset,
                          part->in_packed.size, error));
    tile->bodies = file_arena_grow(arena, tile->bodies, tile->body_count, sizeof *tile->bodies);
    if (!tile->bodies)
        return FAIL_MEMORY(error);
    tile->bodies[tile->body_count++] = (byte_range){at, end - at};
    tile->cut_short |= part->cut_short;
    return WPX_OK;
}

wpx_status j2k_read_tile(byte_source *stream, const j2k_codestream *codestream, size_t number,
                         file_arena *arena, j2k_stored_tile *tile, wpx_error *error)
{
    *tile = (j2k_stored_tile){0};
    size_t declared = 0;
    for (uint32_t next = codestream->first_of_tile[number]; next;
         next = codestream->parts[next - 1].next)
        TRY(read_part(stream, codestream, number, &codestream->parts[next - 1], arena, tile,
                      &declared, error));
    tile->cut_short |= tile->body_count == 0 ||
                       (!codestream->has_end && (declared == 0 || tile->body_count < declared));
    return WPX_OK;
}

j2k_area j2k_area_of_tiles(const j2k_codestream *codestream, j2k_area tiles)
{
    j2k_area first = codestream->first_tile;
    size_t width = area_width(first), height = area_height(first);
    return area_clip(codestream->image, first.left + tiles.left * width,
                     first.top + tiles.top * height, first.left + tiles.right * width,
                     first.top + tiles.bottom * height);
}

j2k_area j2k_samples_of_pixels(const j2k_codestream *codestream, j2k_component component,
                               j2k_area pixels, unsigned level)
{
    j2k_area image = area_halved(codestream->image, level);
    j2k_area all = area_subsampled(image, component.across, component.down);
    if (area_samples(all) == 0)
        return (j2k_area){0};
    size_t columns = area_width(all) - 1, rows = area_height(all) - 1;
    return area_clip(all,
                     all.left + min_size((pixels.left - image.left) / component.across, columns),
                     all.top + min_size((pixels.top - image.top) / component.down, rows),
                     (size_t)all.left + (pixels.right - 1 - image.left) / component.across + 1,
                     (size_t)all.top + (pixels.bottom - 1 - image.top) / component.down + 1);
}

j2k_area j2k_grid_of_pixels(const j2k_codestream *codestream, j2k_area pixels, unsigned level)
{
    /* These are the first and the last column and row of the level's grid that are needed. */
    size_t left = pixels.left, top = pixels.top, right = pixels.right - 1,
           bottom = pixels.bottom - 1;
    for (size_t i = 0; i < codestream->component_count; i++) {
        j2k_component component = codestream->components[i];
        j2k_area samples = j2k_samples_of_pixels(codestream, component, pixels, level);
        if (area_samples(samples) == 0)
            continue;
        left = min_size(left, (size_t)samples.left * component.across);
        top = min_size(top, (size_t)samples.top * component.down);
        right = max_size(right, (size_t)(samples.right - 1) * component.across);
        bottom = max_size(bottom, (size_t)(samples.bottom - 1) * component.down);
    }
    return area_clip(codestream->image, left << level, top << level, (right << level) + 1,
                     (bottom << level) + 1);
}

j2k_area j2k_tiles_of_pixels(const j2k_codestream *codestream, j2k_area pixels, unsigned level)
{
    j2k_area grid = j2k_grid_of_pixels(codestream, pixels, level), first = codestream->first_tile;
    return (j2k_area){(grid.left - first.left) / area_width(first),
                      (grid.top - first.top) / area_height(first),
                      (grid.right - 1 - first.left) / area_width(first) + 1,
                      (grid.bottom - 1 - first.top) / area_height(first) + 1};
}
