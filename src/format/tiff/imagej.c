/* ImageJ's hyperstacks: lines of "key=value" in the first description. */
#include <math.h>
#include <strings.h>

#include "base/error.h"
#include "base/sizes.h"
#include "format/tiff/metadata.h"
#include "format/tiff/tags.h"
#include "format/tiff/text.h"

/* So many directories are counted to see whether the description still fits the file. A longer
 * stack is taken at its word, so that it opens at once. */
#define COUNTED_PAGES 1000

#define IMAGEJ_MAGIC 0x494a494aU /* "IJIJ" */
#define LABELS 0x6c61626cU       /* "labl" */

static const char *find_description(const page_record *record)
{
    for (size_t i = 0; i < COUNT_OF(record->descriptions); i++)
        if (text_starts(record->descriptions[i], "ImageJ=") ||
            text_starts(record->descriptions[i], "SCIFIO="))
            return record->descriptions[i];
    return NULL;
}

static const char *setting(const char *text, const char *key)
{
    return text_setting(text, '\n', key);
}

/* Reads a unit from a setting, and leaves `unit` as it is without that setting. ImageJ's spellings
 * become OME's. */
static wpx_status read_unit(const page_record *key, const char *name, const char **unit,
                            wpx_error *error)
{
    static const char *const spellings[][2] = {
        {"um", "µm"},    {"micron", "µm"}, {"microns", "µm"},    {"micrometer", "µm"},
        {"\xb5m", "µm"}, {"μm", "µm"},     {"centimeter", "cm"}, {"sec", "s"},
        {"msec", "ms"},  {"pixel", NULL},  {"pixels", NULL},     {"", NULL}};
    const char *value = setting(find_description(key), name);
    if (!value)
        return WPX_OK;
    const char *text = text_unescape(key->file->arena, value, strcspn(value, "\r\n"));
    if (!text)
        return FAIL_MEMORY(error);
    *unit = text;
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (strcasecmp(text, spellings[i][0]) == 0)
            *unit = spellings[i][1];
    return WPX_OK;
}

/* ImageJ takes the resolution tags as pixels to the description's unit, but converts tags in
 * centimetres where that is spelled "um". With any other unit the file contradicts itself. */
static wpx_status apply_centimetres(const page_record *key, axis_step *steps, wpx_error *error)
{
    enum { CENTIMETRE = 3 };
    double code = 0;
    TRY(record_real(key, TAG_RESOLUTION_UNIT, &code, error));
    const char *unit = setting(find_description(key), "unit");
    bool converts = unit && text_starts(unit, "um") && strcspn(unit, "\r\n") == 2;
    for (axis_step *step = &steps[STEP_Y]; code == CENTIMETRE && step <= &steps[STEP_X]; step++)
        if (step->unit && strcmp(step->unit, "cm") != 0)
            step->size = converts && strcmp(step->unit, "µm") == 0 ? step->size * 1e4 : NAN;
    return WPX_OK;
}

static wpx_status read_steps(const page_record *key, series_facts *facts, wpx_error *error)
{
    const char *text = find_description(key), *unit = NULL;
    axis_step *steps = facts->steps;
    TRY(read_unit(key, "unit", &unit, error));
    TRY(resolution_steps(key, unit, facts, error));
    TRY(read_unit(key, "yunit", &steps[STEP_Y].unit, error));
    TRY(apply_centimetres(key, steps, error));
    steps[STEP_Z].unit = unit;
    TRY(read_unit(key, "zunit", &steps[STEP_Z].unit, error));
    if (text_real(setting(text, "spacing"), &steps[STEP_Z].size))
        steps[STEP_Z].size = fabs(steps[STEP_Z].size);
    steps[STEP_T].unit = "s";
    text_real(setting(text, "finterval"), &steps[STEP_T].size);
    return read_unit(key, "tunit", &steps[STEP_T].unit, error);
}

/* Keeps a label's first line, as UTF-8. */
static const char *keep_label(const tiff_file *file, const uint8_t *bytes, size_t size)
{
    char *text = file_arena_take(file->arena, size / 2 * 3 + 1, 1), *to = text;
    uint16_t pending = 0;
    for (reader from = tiff_reader(file, bytes, size); text && from.left >= 2;) {
        uint16_t unit = read_u16(&from);
        if (unit == '\n')
            break;
        to = text_put_unit(to, unit, &pending);
    }
    return text;
}

/* The data is a header, which lists kinds of items and their counts, and then the items. `sizes`
 * has the header's size and each item's. Moves both to the first label, and gives their count. */
static size_t seek_labels(reader *sizes, reader *data)
{
    reader header = *data;
    header.left = read_number(sizes, 4);
    if (!read_bytes(data, header.left) || read_number(&header, 4) != IMAGEJ_MAGIC)
        return 0;
    while (header.left >= 8) {
        uint32_t kind = read_number(&header, 4), count = read_number(&header, 4);
        if (count > sizes->left / 4)
            return 0;
        if (kind == LABELS)
            return count;
        while (count-- > 0)
            read_bytes(data, read_number(sizes, 4));
    }
    return 0;
}

/* Labels belong to planes. They name channels where all planes of each channel have the same. */
static wpx_status read_channel_names(tiff_series *series, const array_axis *channels,
                                     wpx_error *error)
{
    const page_record *key = series->base.key;
    tiff_file *file = key->file;
    tiff_entry size_entry, data_entry;
    const char *size_bytes, *data_bytes;
    TRY(record_find(key, TAG_IMAGEJ_SIZES, &size_entry, error));
    TRY(record_find(key, TAG_IMAGEJ_DATA, &data_entry, error));
    if (size_entry.count == 0 || data_entry.count == 0)
        return WPX_OK;
    TRY(entry_keep(file, &size_entry, 0, &size_bytes, error));
    TRY(entry_keep(file, &data_entry, 0, &data_bytes, error));
    reader sizes = tiff_reader(file, size_bytes, entry_bytes(&size_entry)),
           data = tiff_reader(file, data_bytes, entry_bytes(&data_entry));
    size_t labels = seek_labels(&sizes, &data), count = (size_t)channels->length;
    bool per_page = channels->role == AXIS_PAGE && labels == (size_t)series->base.page_count;
    if (!per_page && labels != count)
        return WPX_OK;
    const char **names = file_arena_take(file->arena, count, sizeof *names);
    if (!names)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < labels; i++) {
        size_t size = read_number(&sizes, 4);
        const uint8_t *bytes = read_bytes(&data, size);
        if (!bytes)
            return WPX_OK;
        const char *label = keep_label(file, bytes, size);
        if (!label)
            return FAIL_MEMORY(error);
        const char **name = &names[per_page ? i / (size_t)channels->page_stride % count : i];
        if (*name && strcmp(*name, label) != 0)
            return WPX_OK;
        *name = label;
    }
    series->facts.channel_names = names;
    series->facts.channel_count = count;
    return WPX_OK;
}

static wpx_status read_facts(tiff_series *series, wpx_error *error)
{
    const tiff_level *base = &series->base;
    for (int i = 0; i < base->ndim; i++)
        if (base->axes[i].letter == 'C' && base->axes[i].length > 1)
            TRY(read_channel_names(series, &base->axes[i], error));
    return read_steps(base->key, &series->facts, error);
}

/* The order setting names the fastest axis first. */
static void read_order(const char *text, char order[4])
{
    static const char *const orders[] = {"CZT", "CTZ", "ZCT", "ZTC", "TCZ", "TZC"};
    const char *value = setting(text, "order"), *found = orders[0];
    for (size_t i = 0; value && i < COUNT_OF(orders); i++)
        if (strncasecmp(value, orders[i], 3) == 0)
            found = orders[i];
    memcpy(order, found, 4);
}

/* `stacks` of the declared shape follow each other. With `flat` they are single pages instead. */
static void read_shape(const page_record *key, const char *text, int64_t stacks, bool flat,
                       named_shape *shape)
{
    const file_page *page = &key->page;
    int64_t frames = text_integer(setting(text, "frames"), 1),
            slices = text_integer(setting(text, "slices"), 1),
            channels = text_integer(setting(text, "channels"), 1),
            images = text_integer(setting(text, "images"), 1);
    char order[4];
    read_order(text, order);
    bool planes_are_channels =
        page->planes > 1 && order[0] == 'C' && (channels == 1 || channels == page->planes);
    if (page->planes > 1
            ? channels == page->planes
            : channels == page->samples &&
                  (size_t)images == multiply_saturating((size_t)frames, (size_t)slices))
        channels = 1;
    if (flat)
        frames = slices = channels = 1;
    *shape = (named_shape){0};
    if (stacks > 1)
        shape_add(shape, 'I', stacks);
    for (int i = 2; i >= planes_are_channels; i--)
        shape_add(shape, order[i], order[i] == 'T' ? frames : order[i] == 'Z' ? slices : channels);
    int first = shape->ndim;
    shape_add_page(shape, page);
    if (planes_are_channels)
        shape->letters[first] = 'C';
    if (!strchr(shape->letters, 'S'))
        shape_add(shape, 'S', 1);
}

/* Counts how many frames the file begins with, if that is more than `declared`; else 0. */
static wpx_status count_surplus(const page_record *key, uint64_t declared, uint64_t *frames,
                                wpx_error *error)
{
    tiff_file *file = key->file;
    bool more = false;
    *frames = 0;
    /* A header without sizes stands for all pages, so damage to any of them counts. */
    if (key->next != 0 && declared <= COUNTED_PAGES)
        TRY(has_room_for_frame(key, declared, &more, error));
    if (more)
        TRY(is_frame(key, declared, declared == 1, &more, error));
    if (!more)
        return WPX_OK;
    wpx_error fault;
    if (tiff_walk(file, UINT64_MAX, &fault) != WPX_OK)
        return declared > 1 && fault.status == WPX_ERROR_CORRUPT ? WPX_OK
                                                                 : error_copy(error, &fault);
    uint64_t count = file->link_count;
    for (more = false; count > declared; count--) {
        TRY(is_frame(key, count - 1, true, &more, error));
        if (more)
            break;
    }
    *frames = more ? count : 0;
    return WPX_OK;
}

/* tifffile fills in missing pages if they all belong to the last step of the first axis. */
static wpx_status check_pages(tiff_catalog *catalog, tiff_level *level, bool *fits,
                              wpx_error *error)
{
    tiff_file *file = catalog->file;
    wpx_error fault;
    uint64_t wanted = (uint64_t)level->page_count;
    uint64_t counted = catalog->salvage ? wanted : min_size(wanted, COUNTED_PAGES);
    *fits = true;
    /* A broken chain is reported when its pages are read. */
    if (tiff_walk(file, counted, &fault) != WPX_OK)
        return fault.status == WPX_ERROR_CORRUPT ? WPX_OK : error_copy(error, &fault);
    if (file->link_count >= counted)
        return WPX_OK;
    if (catalog->warning)
        return level_cut_short(catalog, level, file->link_count, error);
    const array_axis *outer = level->axes;
    while (outer->role != AXIS_PAGE)
        outer++;
    *fits = wanted - file->link_count < (uint64_t)outer->page_stride;
    return WPX_OK;
}

wpx_status find_imagej(tiff_catalog *catalog, page_record *first, wpx_error *error)
{
    const char *text = find_description(first);
    if (!text)
        return WPX_OK;
    named_shape shape = {0};
    tiff_level level = {.order = PAGES_CHAINED, .step = 1};
    read_shape(first, text, 1, false, &shape);
    if (!level_shape(&level, &shape, first))
        return WPX_OK;
    uint64_t declared = (uint64_t)level.page_count, frames;
    bool fits = true;
    TRY(count_surplus(first, declared, &frames, error));
    if (frames > 0) {
        bool flat = frames % declared != 0;
        read_shape(first, text, (int64_t)(flat ? frames : frames / declared), flat, &shape);
        fits = level_shape(&level, &shape, first);
    }
    bool packed = false;
    if (fits && (frames == 0 || declared == 1))
        TRY(level_try_packed(catalog, &level, false, &packed, error));
    /* Overviews that another program added to a page of the stack are no frames. */
    if (fits && !packed && level.page_count > 1)
        TRY(is_frame(first, 1, true, &fits, error));
    if (fits && !packed)
        TRY(check_pages(catalog, &level, &fits, error));
    if (!fits)
        return WPX_OK;
    TRY(catalog_add(catalog, "imagej", "", &level, error));
    catalog->series[0]->read_facts = read_facts;
    /* Overviews of a lone image become its levels. */
    return level.page_count == 1 && first->next != 0 ? add_unlisted_pages(catalog, error) : WPX_OK;
}
