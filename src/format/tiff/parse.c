/* From a directory's tags to a page. */
#include <inttypes.h>

#include "base/error.h"
#include "base/sizes.h"
#include "format/tiff/record.h"
#include "format/tiff/tags.h"
#include "format/tiff/text.h"

#define OLD_JPEG 6
/* Leaves room for the products of sizes, bits and strides. */
#define MOST_VALUES ((uint64_t)1 << 55)

/* The tags that say how pixels are stored. See `needs` for those that may be broken. */
static const uint16_t layout_tags[] = {
    TAG_WIDTH,      TAG_HEIGHT,        TAG_BITS,          TAG_COMPRESSION,    TAG_PHOTOMETRIC,
    TAG_FILL_ORDER, TAG_STRIP_OFFSETS, TAG_SAMPLES,       TAG_ROWS_PER_STRIP, TAG_STRIP_SIZES,
    TAG_PLANAR,     TAG_PREDICTOR,     TAG_TILE_WIDTH,    TAG_TILE_HEIGHT,    TAG_TILE_OFFSETS,
    TAG_TILE_SIZES, TAG_PALETTE,       TAG_SAMPLE_FORMAT, TAG_JPEG_TABLES};

/* The first error wins, and later reads give their defaults. */
typedef struct page_parser {
    page_record *record;
    tiff_entry entries[64];
    size_t entry_count;
    tiff_entry broken[COUNT_OF(layout_tags)]; /* by the tag's place in that list */
    wpx_status status;
    wpx_error *error;
} page_parser;

static tiff_entry *broken_slot(page_parser *parser, uint16_t code)
{
    for (size_t i = 0; i < COUNT_OF(layout_tags); i++)
        if (layout_tags[i] == code)
            return &parser->broken[i];
    return NULL;
}

static bool is_optional_tag(uint16_t code)
{
    return code == TAG_NEW_SUBFILE_TYPE || code == TAG_SUBFILE_TYPE || code == TAG_ORIENTATION ||
           code == TAG_SUB_PAGES || code == TAG_EXTRA_SAMPLES || code == TAG_OLD_JPEG_OFFSET ||
           code == TAG_OLD_JPEG_SIZE || code == TAG_SUBSAMPLING || code == TAG_DEPTH ||
           code == TAG_TILE_DEPTH || code == TAG_NODATA || code == TAG_LSM_INFO ||
           code == TAG_SOFTWARE || code == TAG_NDPI_VERSION || code == TAG_NDPI_CAPTURE_MODE;
}

static tiff_entry find(const page_parser *parser, uint16_t code)
{
    for (size_t i = 0; i < parser->entry_count; i++)
        if (parser->entries[i].code == code)
            return parser->entries[i];
    return (tiff_entry){.code = code, .inside = true};
}

static bool has(const page_parser *parser, uint16_t code)
{
    return find(parser, code).count > 0;
}

static tiff_entry first_of(const page_parser *parser, uint16_t best, uint16_t second, uint16_t last)
{
    return find(parser, has(parser, best) ? best : has(parser, second) ? second : last);
}

static void gather(page_parser *parser, const tiff_directory *directory)
{
    for (size_t i = 0; i < directory->count; i++) {
        tiff_entry entry = directory_entry(directory, i), *broken = broken_slot(parser, entry.code);
        if ((!broken && !is_optional_tag(entry.code)) || entry.count == 0 ||
            has(parser, entry.code))
            continue;
        if (entry.readable)
            parser->entries[parser->entry_count++] = entry;
        else if (broken)
            *broken = entry;
    }
}

/* Whether the pixels depend on a layout tag, as far as the readable ones tell. */
static bool needs(const page_parser *parser, uint16_t code)
{
    const page_record *record = parser->record;
    const file_page *page = &record->page;
    if (!record_has_image(record))
        return true;
    switch (code) {
    case TAG_PALETTE:
        return page->photometric == PHOTOMETRIC_PALETTE;
    case TAG_JPEG_TABLES:
        return page->codec == CODEC_JPEG;
    case TAG_PREDICTOR:
        return !page_gives_samples(page) && (page->codec != CODEC_NONE || page->bits % 8 != 0);
    case TAG_PHOTOMETRIC:
        return page_gives_samples(page) || has(parser, TAG_SUBSAMPLING) || has(parser, TAG_PALETTE);
    case TAG_TILE_WIDTH:
        return has(parser, TAG_TILE_HEIGHT) || !has(parser, TAG_STRIP_OFFSETS);
    case TAG_PLANAR:
        return page->samples > 1 && record->offsets.count != page_chunk_count(page);
    case TAG_ROWS_PER_STRIP:
        return page->codec == CODEC_OLD_JPEG && !page->tiled && record->offsets.count > 1;
    case TAG_STRIP_OFFSETS:
        return !has(parser, TAG_TILE_OFFSETS);
    case TAG_STRIP_SIZES:
        return !has(parser, TAG_TILE_SIZES);
    case TAG_TILE_HEIGHT:
    case TAG_TILE_OFFSETS:
    case TAG_TILE_SIZES:
        return page->tiled || !has(parser, TAG_STRIP_OFFSETS);
    default:
        return true;
    }
}

/* A broken tag is the cause of whatever else went wrong, so its error takes the place of that. */
static wpx_status check_broken_tags(const page_parser *parser)
{
    for (size_t i = 0; i < COUNT_OF(parser->broken); i++) {
        const tiff_entry *entry = &parser->broken[i];
        if (entry->count > 0 && !has(parser, entry->code) && needs(parser, entry->code))
            return FAIL(parser->error, WPX_ERROR_CORRUPT,
                        "page %" PRIu64 ": the %" PRIu64 " values of %s %s",
                        parser->record->page.number, entry->count, tag_name(entry->code),
                        entry->inside ? "are of an unknown type"
                                      : "lie outside the file, which is truncated or damaged");
    }
    return parser->status;
}

static uint64_t number(page_parser *parser, uint16_t code, uint64_t otherwise)
{
    tiff_entry entry = find(parser, code);
    uint64_t value = otherwise;
    if (entry.count > 0 && parser->status == WPX_OK)
        parser->status = entry_integers(parser->record->file, &entry, 0, 1, &value, parser->error);
    return parser->status == WPX_OK ? value : otherwise;
}

static uint16_t short_number(page_parser *parser, uint16_t code, uint16_t otherwise)
{
    return (uint16_t)min_size(number(parser, code, otherwise), UINT16_MAX);
}

static uint32_t size_number(page_parser *parser, uint16_t code, uint32_t otherwise, uint32_t most)
{
    uint64_t value = number(parser, code, otherwise);
    if (value > 0 && value <= most)
        return (uint32_t)value;
    if (parser->status == WPX_OK)
        parser->status = FAIL(parser->error, WPX_ERROR_CORRUPT, "page %" PRIu64 ": %s is %" PRIu64,
                              parser->record->page.number, tag_name(code), value);
    return 1;
}

/* Returns the value of a tag with a value per sample, which must all be the same. */
static uint64_t common_number(page_parser *parser, uint16_t code, uint32_t samples)
{
    page_record *record = parser->record;
    tiff_entry entry = find(parser, code);
    if (entry.count == 0 || parser->status != WPX_OK)
        return 1;
    /* Zeiss stores the bits of two channels behind an offset, although they would fit. */
    if (record->file->lsm && code == TAG_BITS && entry.count == 2 &&
        memcmp(entry.field, entry.field + 2, 2) != 0 &&
        tiff_holds(record->file, entry.offset, entry_bytes(&entry)))
        entry.inside = false;
    uint64_t values[64];
    size_t count = min_size(min_size(entry.count, samples), COUNT_OF(values));
    parser->status = entry_integers(record->file, &entry, 0, count, values, parser->error);
    if (parser->status != WPX_OK)
        return 1;
    for (size_t i = 1; i < count; i++)
        if (values[i] != values[0])
            record->page.obstacle = "its samples differ in depth or format";
    return values[0];
}

static uint16_t guess_photometric(uint16_t compression, uint32_t samples)
{
    if (compression >= 2 && compression <= 4)
        return PHOTOMETRIC_WHITE_IS_ZERO;
    if (samples != 3)
        return PHOTOMETRIC_BLACK_IS_ZERO;
    return compression == 7 ? PHOTOMETRIC_YCBCR : PHOTOMETRIC_RGB;
}

/* Without the tag, tifffile takes the samples as they are. */
static void read_subsampling(page_parser *parser)
{
    file_page *page = &parser->record->page;
    tiff_entry entry = find(parser, TAG_SUBSAMPLING);
    uint64_t steps[2] = {1, 1};
    if (page->photometric == PHOTOMETRIC_YCBCR && page->samples * page->planes > 1 &&
        entry.count >= 2 && parser->status == WPX_OK)
        parser->status = entry_integers(parser->record->file, &entry, 0, 2, steps, parser->error);
    page->subsampled = (steps[0] != 1 || steps[1] != 1) && !page_gives_samples(page);
    for (size_t i = 0; i < 2; i++)
        page->chroma_steps[i] = (uint8_t)min_size(steps[i], UINT8_MAX);
}

static void read_samples(page_parser *parser)
{
    page_record *record = parser->record;
    file_page *page = &record->page;
    record->compression = short_number(parser, TAG_COMPRESSION, 1);
    bool old_colour = record->compression == OLD_JPEG &&
                      number(parser, TAG_PHOTOMETRIC, PHOTOMETRIC_RGB) > PHOTOMETRIC_BLACK_IS_ZERO;
    uint32_t samples = size_number(parser, TAG_SAMPLES, old_colour ? 3 : 1, INT32_MAX);
    bool planar = number(parser, TAG_PLANAR, 1) == 2;
    page->planes = planar ? samples : 1;
    page->samples = planar ? 1 : samples;
    page->photometric =
        short_number(parser, TAG_PHOTOMETRIC, guess_photometric(record->compression, samples));
    if (old_colour && page->photometric == PHOTOMETRIC_RGB)
        page->photometric = PHOTOMETRIC_YCBCR;
    page->extra_samples = (uint16_t)min_size(
        min_size(find(parser, TAG_EXTRA_SAMPLES).count, samples - 1), UINT16_MAX);
    uint64_t alpha = page->extra_samples ? number(parser, TAG_EXTRA_SAMPLES, 0) : 0;
    page->alpha = alpha <= 2 ? (uint8_t)alpha : 0;
    page->reversed_bits = number(parser, TAG_FILL_ORDER, 1) == 2;
    page->big_endian = record->file->big_endian;

    record->sample_format =
        (uint16_t)min_size(common_number(parser, TAG_SAMPLE_FORMAT, samples), UINT16_MAX);
    uint64_t bits = record->compression == OLD_JPEG && !has(parser, TAG_BITS)
                        ? 8
                        : common_number(parser, TAG_BITS, samples);
    if (bits == 0 && parser->status == WPX_OK)
        parser->status = FAIL(parser->error, WPX_ERROR_CORRUPT,
                              "page %" PRIu64 ": BitsPerSample is 0", page->number);
    uint64_t predictor = number(parser, TAG_PREDICTOR, 1);
    choose_samples(record, bits, predictor);
    read_subsampling(parser);
    record->jpeg.plain_rgb = page->photometric == PHOTOMETRIC_RGB && page->extra_samples == 0;
}

/* Philips' exports put their number of levels into ImageDepth and TileDepth. Whoever wrote it, a
 * tile that is one JPEG image is flat. */
static bool has_false_depth(page_parser *parser)
{
    static const char philips[] = "Philips DP";
    const file_page *page = &parser->record->page;
    if ((page->depth == 1 && page->chunk_depth == 1) || parser->status != WPX_OK)
        return false;
    if (page->codec == CODEC_JPEG && page->chunk_depth == page->depth)
        return true;
    tiff_entry software = find(parser, TAG_SOFTWARE);
    char start[sizeof philips] = "";
    parser->status =
        entry_read(parser->record->file, &software,
                   min_size(entry_bytes(&software), sizeof start - 1), start, parser->error);
    return text_starts(start, philips);
}

static void read_chunking(page_parser *parser)
{
    page_record *record = parser->record;
    file_page *page = &record->page;
    page->width = size_number(parser, TAG_WIDTH, 0, INT32_MAX);
    page->height = size_number(parser, TAG_HEIGHT, 0, INT32_MAX);
    page->depth = number(parser, TAG_DEPTH, 1) ? size_number(parser, TAG_DEPTH, 1, INT32_MAX) : 1;
    /* Some writers of strips also write the tile tags, as zeros. */
    bool has_strips = has(parser, TAG_STRIP_OFFSETS);
    page->tiled = has(parser, TAG_TILE_WIDTH) && (number(parser, TAG_TILE_WIDTH, 0) || !has_strips);
    bool strips = has_strips && !page->tiled;
    record->offsets = first_of(parser, strips ? TAG_STRIP_OFFSETS : TAG_TILE_OFFSETS,
                               TAG_STRIP_OFFSETS, TAG_OLD_JPEG_OFFSET);
    record->sizes = first_of(parser, strips ? TAG_STRIP_SIZES : TAG_TILE_SIZES, TAG_STRIP_SIZES,
                             TAG_OLD_JPEG_SIZE);
    page->chunk_name = page->tiled ? "tile" : "strip";
    page->chunk_depth = 1;
    if (page->tiled) {
        page->chunk_width = size_number(parser, TAG_TILE_WIDTH, 0, INT32_MAX);
        page->chunk_height = size_number(parser, TAG_TILE_HEIGHT, 0, INT32_MAX);
        if (number(parser, TAG_TILE_DEPTH, 1))
            page->chunk_depth = size_number(parser, TAG_TILE_DEPTH, 1, INT32_MAX);
        if (has_false_depth(parser))
            page->depth = page->chunk_depth = 1;
        return;
    }
    uint64_t rows = number(parser, TAG_ROWS_PER_STRIP, 0);
    bool one_strip = rows == 0 || find(parser, TAG_ROWS_PER_STRIP).count > 1 ||
                     (record->offsets.count == 1 && record_is_raw(record));
    page->chunk_width = page->width;
    page->chunk_height = one_strip ? page->height : (uint32_t)min_size(rows, page->height);
}

/* With a broken PlanarConfiguration, a set of chunks for each sample shows that the page is planar.
 */
static void infer_planes(page_parser *parser)
{
    page_record *record = parser->record;
    file_page *page = &record->page;
    if (broken_slot(parser, TAG_PLANAR)->count == 0 || has(parser, TAG_PLANAR) ||
        (!page->tiled && !has(parser, TAG_ROWS_PER_STRIP)) ||
        record->offsets.count != multiply_saturating(page_chunk_count(page), page->samples))
        return;
    page->planes = page->samples;
    page->samples = 1;
}

static wpx_status check_sizes(const file_page *page, wpx_error *error)
{
    size_t values = (size_t)page->planes * page->samples;
    values = multiply_saturating(values, round_up(page->width, page->chunk_width));
    values = multiply_saturating(values, round_up(page->height, page->chunk_height));
    values = multiply_saturating(values, round_up(page->depth, page->chunk_depth));
    if (values > MOST_VALUES)
        return FAIL(error, WPX_ERROR_CORRUPT,
                    "page %" PRIu64 ": %u x %u pixels of %u samples, in chunks of %u x %u, are "
                    "more than a file can hold",
                    page->number, page->height, page->width, page->planes * page->samples,
                    page->chunk_height, page->chunk_width);
    return WPX_OK;
}

static wpx_status read_palette(page_record *record, const tiff_entry *entry, wpx_error *error)
{
    file_page *page = &record->page;
    if (page->photometric != PHOTOMETRIC_PALETTE || page->value_bits > 16 || entry->count < 3 ||
        entry_bytes(entry) != 2 * entry->count)
        return WPX_OK;
    const page_record *latest = record->file->latest;
    record->palette_offset = entry->inside ? 0 : entry->offset;
    if (latest && !entry->inside && latest->palette_offset == entry->offset &&
        latest->page.value_bits == page->value_bits) {
        page->palette = latest->page.palette;
        return WPX_OK;
    }
    /* A palette of another length than the depth asks for is cut, or filled up with black. */
    size_t colours = (size_t)1 << page->value_bits, stored = entry->count / 3;
    TRY(tiff_spend(record->file, 6 * colours, page->number, error));
    uint16_t *palette = file_arena_take(record->file->arena, 3 * colours, sizeof *palette);
    if (!palette)
        return FAIL_MEMORY(error);
    uint64_t values[256];
    for (size_t channel = 0; channel < 3; channel++)
        for (size_t at = 0, end = min_size(colours, stored); at < end; at += COUNT_OF(values)) {
            size_t count = min_size(end - at, COUNT_OF(values));
            TRY(entry_integers(record->file, entry, channel * stored + at, count, values, error));
            for (size_t i = 0; i < count; i++)
                palette[channel * colours + at + i] = (uint16_t)values[i];
        }
    page->palette = palette;
    return WPX_OK;
}

static wpx_status read_jpeg_tables(page_record *record, const tiff_entry *entry, wpx_error *error)
{
    file_page *page = &record->page;
    if (page->codec != CODEC_JPEG || entry->inside)
        return WPX_OK;
    const page_record *latest = record->file->latest;
    record->tables_offset = entry->offset;
    record->jpeg.tables_size = entry_bytes(entry);
    if (latest && latest->tables_offset == entry->offset &&
        latest->jpeg.tables_size == record->jpeg.tables_size) {
        record->jpeg.tables = latest->jpeg.tables;
        return WPX_OK;
    }
    const char *tables;
    TRY(entry_keep(record->file, entry, page->number, &tables, error));
    record->jpeg.tables = (const uint8_t *)tables;
    return WPX_OK;
}

wpx_status record_parse(page_record *record, wpx_error *error)
{
    file_page *page = &record->page;
    tiff_file *file = record->file;
    tiff_directory directory;
    TRY(directory_read(file, record->directory, page->number, &directory, error));
    TRY(tiff_spend(file, directory.bytes, page->number, error));
    record->next = directory.next;
    page_parser parser = {.record = record, .error = error};
    gather(&parser, &directory);
    if (page->number == 0 && !record->is_sub_page) {
        file->lsm = has(&parser, TAG_LSM_INFO);
        file->ndpi = has(&parser, TAG_NDPI_VERSION);
        file->capture_mode = short_number(&parser, TAG_NDPI_CAPTURE_MODE, 0);
    }
    record->sub_pages = find(&parser, TAG_SUB_PAGES);
    if (number(&parser, TAG_WIDTH, 0) == 0 || number(&parser, TAG_HEIGHT, 0) == 0)
        return check_broken_tags(&parser);

    record->subfile_type = (uint32_t)number(&parser, TAG_NEW_SUBFILE_TYPE, 0);
    if (record->subfile_type == 0 && number(&parser, TAG_SUBFILE_TYPE, 0) == 2)
        record->subfile_type = SUBFILE_REDUCED;
    uint16_t orientation = short_number(&parser, TAG_ORIENTATION, 1);
    page->orientation = orientation >= 1 && orientation <= 8 ? orientation : 1;
    read_samples(&parser);
    read_chunking(&parser);
    infer_planes(&parser);
    TRY(check_broken_tags(&parser));
    TRY(check_sizes(page, error));

    tiff_entry palette = find(&parser, TAG_PALETTE), tables = find(&parser, TAG_JPEG_TABLES),
               nodata = find(&parser, TAG_NODATA);
    TRY(read_palette(record, &palette, error));
    TRY(read_jpeg_tables(record, &tables, error));
    TRY(svs_set_up_colours(record, error));
    TRY(read_unknown_setup(record, error));
    if (file->ndpi)
        TRY(ndpi_correct_page(record, error));
    TRY(repair_strips(record, error));
    record_list_chunks(record);
    if (file->ndpi)
        TRY(ndpi_cut_into_slats(record, error));
    return choose_sparse_value(record, &nodata, error);
}
