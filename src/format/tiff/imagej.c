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

/* Leaves `unit` as it is without that setting. ImageJ's spellings become OME's. */
static wpx_status read_unit(const page_record *key, const char *name, const char **unit,
                            wpx_error *error)
{
    static const char *const spellings[][2] = {
        {"um", "µm"},    {"micron", "µm"}, {"microns", "µm"}, {"micrometer", "µm"},
        {"\xb5m", "µm"}, {"μm", "µm"},     {"sec", "s"},      {"msec", "ms"},
        {"pixel", NULL}, {"pixels", NULL}, {"", NULL}};
    const char *value = setting(find_description(key), name);
    if (!value)
        return WPX_OK;
    const char *text = text_unescape(key->file->store, value, strcspn(value, "\r\n"));
    if (!text)
        return FAIL_MEMORY(error);
    *unit = text;
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (strcasecmp(text, spellings[i][0]) == 0)
            *unit = spellings[i][1];
    return WPX_OK;
}

static wpx_status read_steps(const page_record *key, series_facts *facts, wpx_error *error)
{
    const char *text = find_description(key), *unit = NULL;
    axis_step *steps = facts->steps;
    TRY(read_unit(key, "unit", &unit, error));
    TRY(resolution_steps(key, unit, facts, error));
    TRY(read_unit(key, "yunit", &steps[STEP_Y].unit, error));
    steps[STEP_Z].unit = unit;
    TRY(read_unit(key, "zunit", &steps[STEP_Z].unit, error));
    if (text_real(setting(text, "spacing"), &steps[STEP_Z].size))
        steps[STEP_Z].size = fabs(steps[STEP_Z].size);
    steps[STEP_T].unit = "s";
    text_real(setting(text, "finterval"), &steps[STEP_T].size);
    return read_unit(key, "tunit", &steps[STEP_T].unit, error);
}

/* A label's first line, as UTF-8. */
static const char *keep_label(const tiff_file *file, const uint8_t *bytes, size_t size)
{
    char *text = store_take(file->store, size / 2 * 3 + 1, 1), *to = text;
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
    const char **names = store_take(file->store, count, sizeof *names);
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

static wpx_status read_shape(const page_record *key, const char *text, named_shape *shape,
                             wpx_error *error)
{
    const tiff_page *page = &key->page;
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
    if (frames == 1 && slices == 1 && channels == 1 && key->next != 0) {
        TRY(tiff_walk(key->file, UINT64_MAX, error));
        if (key->file->link_count > 1)
            shape_add(shape, 'I', (int64_t)key->file->link_count);
    }
    for (int i = 2; i >= planes_are_channels; i--)
        shape_add(shape, order[i], order[i] == 'T' ? frames : order[i] == 'Z' ? slices : channels);
    int first = shape->ndim;
    shape_add_page(shape, page);
    if (planes_are_channels)
        shape->letters[first] = 'C';
    if (!strchr(shape->letters, 'S'))
        shape_add(shape, 'S', 1);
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
    TRY(read_shape(first, text, &shape, error));
    if (!level_shape(&level, &shape, first))
        return WPX_OK;
    bool fits;
    TRY(level_try_packed(catalog, &level, false, &fits, error));
    if (!fits)
        TRY(check_pages(catalog, &level, &fits, error));
    if (!fits)
        return WPX_OK;
    TRY(catalog_add(catalog, "imagej", "", &level, error));
    catalog->series[0]->read_facts = read_facts;
    return WPX_OK;
}
