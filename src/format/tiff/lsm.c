/* Zeiss LSM: each plane's page is followed by its thumbnail's, and a binary block has the sizes. */
#include "base/error.h"
#include "base/sizes.h"
#include "format/tiff/series.h"
#include "format/tiff/tags.h"

/* Offsets in the CZ_LSMINFO block, which older files end earlier. */
enum {
    INFO_SIZE = 4,
    INFO_LENGTHS = 8, /* X, Y, Z, C, T */
    INFO_VOXEL = 40,  /* X, Y, Z, in metres */
    INFO_SCAN_TYPE = 88,
    INFO_COLOURS = 108,
    INFO_INTERVAL = 112,
    INFO_POSITIONS = 264,
    INFO_MOSAIC = 268,
    INFO_END = 272
};

typedef struct lsm_info {
    uint8_t bytes[INFO_END];
} lsm_info;

static reader field(const lsm_info *info, size_t offset)
{
    return (reader){.at = info->bytes + offset, .left = INFO_END - offset, .little_endian = true};
}

static uint32_t number_at(const lsm_info *info, size_t offset, size_t size)
{
    reader from = field(info, offset);
    return read_number(&from, size);
}

static double double_at(const lsm_info *info, size_t offset)
{
    reader from = field(info, offset);
    return read_double(&from);
}

static int64_t length_of(const lsm_info *info, char letter)
{
    static const char letters[] = "XYZCT";
    if (letter == 'P' || letter == 'M')
        return (int32_t)number_at(info, letter == 'P' ? INFO_POSITIONS : INFO_MOSAIC, 4);
    return (int32_t)number_at(info, INFO_LENGTHS + 4 * (size_t)(strchr(letters, letter) - letters),
                              4);
}

static wpx_status read_info(const page_record *first, lsm_info *info, wpx_error *error)
{
    const byte_source *source = first->file->source;
    tiff_entry entry;
    *info = (lsm_info){0};
    TRY(record_find(first, TAG_LSM_INFO, &entry, error));
    if (entry.inside)
        return WPX_OK;
    TRY(source_read(source, entry.offset, min_size(INFO_END, source->size - entry.offset),
                    info->bytes, error));
    size_t size = min_size(number_at(info, INFO_SIZE, 4), INFO_END);
    memset(info->bytes + size, 0, INFO_END - size);
    return WPX_OK;
}

static wpx_status read_channel_names(tiff_file *file, uint64_t offset, series_facts *facts,
                                     wpx_error *error)
{
    uint8_t start[20];
    if (offset < 8 || !tiff_holds(file, offset, sizeof start))
        return WPX_OK;
    TRY(source_read(file->source, offset, sizeof start, start, error));
    reader from = tiff_reader(file, start, sizeof start);
    size_t size = read_number(&from, 4);
    read_bytes(&from, 4);
    size_t count = read_number(&from, 4);
    read_bytes(&from, 4);
    size_t names_at = read_number(&from, 4);
    if (!tiff_holds(file, offset, size) || names_at > size || count > (size - names_at) / 4)
        return WPX_OK;
    TRY(tiff_check_metadata(file, TAG_LSM_INFO, size, error));
    uint8_t *block = file_arena_take(file->arena, size, 1);
    const char **names = file_arena_take(file->arena, count, sizeof *names);
    if (!block || !names)
        return FAIL_MEMORY(error);
    TRY(source_read(file->source, offset, size, block, error));
    from = tiff_reader(file, block + names_at, size - names_at);
    for (size_t i = 0; i < count; i++) {
        size_t length = read_number(&from, 4);
        const uint8_t *name = read_bytes(&from, length);
        if (from.overrun)
            return WPX_OK;
        names[i] = file_arena_text(file->arena, (const char *)name, length);
        if (!names[i])
            return FAIL_MEMORY(error);
    }
    facts->channel_names = names;
    facts->channel_count = count;
    return WPX_OK;
}

static wpx_status read_facts(tiff_series *series, wpx_error *error)
{
    lsm_info info;
    axis_step *steps = series->facts.steps;
    TRY(read_info(series->base.key, &info, error));
    for (size_t i = 0; i < 3; i++)
        steps[STEP_X - i] = (axis_step){double_at(&info, INFO_VOXEL + 8 * i) * 1e6, "µm"};
    steps[STEP_T] = (axis_step){double_at(&info, INFO_INTERVAL), "s"};
    return read_channel_names(series->base.key->file, number_at(&info, INFO_COLOURS, 4),
                              &series->facts, error);
}

static bool read_shape(const lsm_info *info, const file_page *page, named_shape *shape)
{
    static const char *const by_scan_type[] = {"ZCYX",  "CZX",   "CTX", "TCYX", "TCZX", "CTX",
                                               "TZCYX", "TZCYX", "CZX", "TCZX", "CTX"};
    uint32_t scan_type = number_at(info, INFO_SCAN_TYPE, 2);
    if (scan_type >= COUNT_OF(by_scan_type))
        return false;
    for (const char *letter = "MP"; *letter; letter++)
        if (length_of(info, *letter) > 0)
            shape_add(shape, *letter, length_of(info, *letter));
    for (const char *letter = by_scan_type[scan_type]; *letter; letter++)
        if (*letter != 'C' || page->samples == 1)
            shape_add(shape, *letter, length_of(info, *letter));
    if (page->samples > 1)
        shape_add(shape, 'C', length_of(info, 'C'));
    return true;
}

static wpx_status add_thumbnails(tiff_catalog *catalog, const tiff_level *planes, wpx_error *error)
{
    page_record *key;
    TRY(record_at(catalog->file, 1, &key, error));
    if (!key || !(key->subfile_type & SUBFILE_REDUCED))
        return WPX_OK;
    named_shape shape = {0};
    for (int i = 0; i < planes->ndim; i++)
        if (planes->axes[i].role == AXIS_PAGE)
            shape_add(&shape, planes->axes[i].letter, planes->axes[i].length);
    shape_add_page(&shape, &key->page);
    tiff_level level = {.order = PAGES_CHAINED, .first = 1, .step = 2};
    return level_shape(&level, &shape, key) ? catalog_add(catalog, "lsm", "", &level, error)
                                            : WPX_OK;
}

wpx_status find_lsm(tiff_catalog *catalog, page_record *first, wpx_error *error)
{
    tiff_file *file = catalog->file;
    if (!file->lsm)
        return WPX_OK;
    lsm_info info;
    named_shape shape = {0};
    tiff_level level = {.order = PAGES_CHAINED, .step = 2};
    TRY(read_info(first, &info, error));
    if (!read_shape(&info, &first->page, &shape) || !level_shape(&level, &shape, first))
        return WPX_OK;
    TRY(tiff_walk(file, UINT64_MAX, error));
    uint64_t present = divide_up(file->link_count, 2);
    if (present < (uint64_t)level.page_count)
        TRY(level_cut_short(catalog, &level, present, error));
    TRY(catalog_add(catalog, "lsm", "", &level, error));
    catalog->series[0]->read_facts = read_facts;
    return add_thumbnails(catalog, &level, error);
}

/* `last` is where the page before it in the file ends its strips. */
static wpx_status unwrap_page(tiff_file *file, uint64_t number, uint64_t *last, wpx_error *error)
{
    page_record *record;
    TRY(record_at(file, number, &record, error));
    if (!record || record->offsets.count == 0)
        return WPX_OK;
    uint64_t start, end;
    TRY(entry_integers(file, &record->offsets, 0, 1, &start, error));
    TRY(entry_integers(file, &record->offsets, record->offsets.count - 1, 1, &end, error));
    if (start == 0)
        return WPX_OK;
    uint64_t turn = (uint64_t)1 << 32;
    record->wrap_base = *last / turn * turn + (start < *last % turn ? turn : 0);
    *last = record->wrap_base + end + (end < start ? turn : 0);
    return WPX_OK;
}

/* Offsets keep only their low 32 bits. Data is in the order of acquisition: time, position, mosaic
 * tile, plane; directories are in that of mosaic tile, position, time, plane. */
wpx_status lsm_unwrap_offsets(tiff_file *file, wpx_error *error)
{
    page_record *first, *second;
    lsm_info info;
    TRY(tiff_walk(file, UINT64_MAX, error));
    TRY(record_at(file, 0, &first, error));
    TRY(record_at(file, 1, &second, error));
    if (!second || first->offsets.count == 0 || second->offsets.count == 0)
        return WPX_OK;
    TRY(read_info(first, &info, error));
    uint64_t plane, thumbnail, last = 0, pairs = divide_up(file->link_count, 2);
    TRY(entry_integers(file, &first->offsets, 0, 1, &plane, error));
    TRY(entry_integers(file, &second->offsets, 0, 1, &thumbnail, error));
    size_t times = max_size((uint32_t)length_of(&info, 'T'), 1),
           positions = max_size((uint32_t)length_of(&info, 'P'), 1),
           tiles = max_size((uint32_t)length_of(&info, 'M'), 1);
    if (pairs % multiply_saturating(times * positions, tiles) != 0)
        times = positions = tiles = 1;
    size_t planes = pairs / (times * positions * tiles);
    for (size_t i = 0; i < pairs; i++) {
        size_t stack = i / planes, tile = stack % tiles, position = stack / tiles % positions;
        size_t time = stack / tiles / positions;
        size_t pair = ((tile * positions + position) * times + time) * planes + i % planes;
        TRY(unwrap_page(file, 2 * pair + (thumbnail < plane), &last, error));
        TRY(unwrap_page(file, 2 * pair + (thumbnail >= plane), &last, error));
    }
    return WPX_OK;
}
