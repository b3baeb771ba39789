/* tifffile's own convention: the first page of each series describes its shape in JSON. */
#include <stdlib.h>

#include "base/error.h"
#include "base/sizes.h"
#include "format/tiff/series.h"
#include "format/tiff/text.h"

typedef struct shaped_series {
    tiff_level level;
    const char *name;
    bool truncated; /* one directory stands for all pages */
    bool misfit;    /* the declared shape does not end in the page's */
} shaped_series;

static const char *find_description(const page_record *record)
{
    for (size_t i = 0; i < COUNT_OF(record->descriptions); i++) {
        const char *text = record->descriptions[i];
        if (text_starts(text, "shape=") ||
            (text[0] == '{' && strstr(text, "\"shape\":") && !strstr(text, "\"mibi.")))
            return text;
    }
    return NULL;
}

/* Parses "[2, 3]", or "(2, 3)" in the oldest files. */
static bool read_lengths(const char *text, named_shape *shape)
{
    if (!text || (*text != '[' && *text != '('))
        return false;
    for (text++; shape->ndim <= WPX_MAX_DIMS;) {
        text += strspn(text, ", \t\r\n");
        char *end;
        long long length = strtoll(text, &end, 10);
        if (end == text)
            return *text == ']' || *text == ')';
        shape_add(shape, 'Q', length);
        text = end;
    }
    return false;
}

static void name_axes_by_role(tiff_level *level)
{
    static const char letters[] = {
        [AXIS_PAGE] = 'Q',   [AXIS_PLANE] = 'S',  [AXIS_DEPTH] = 'Z', [AXIS_ROW] = 'Y',
        [AXIS_COLUMN] = 'X', [AXIS_SAMPLE] = 'S', [AXIS_UNIT] = 'Q'};
    for (int i = 0; i < level->ndim; i++)
        level->axes[i].letter = letters[level->axes[i].role];
}

/* Stacks the pages for a shape that has the right size but does not end in the page's. */
static bool stack_pages(tiff_level *level, const named_shape *declared, page_record *key)
{
    size_t values = 1, page = page_values(&key->page);
    for (int i = 0; i < declared->ndim; i++)
        values = multiply_saturating(values, declared->lengths[i] > 0 ? declared->lengths[i] : 0);
    if (values == 0 || values % page != 0)
        return false;
    named_shape shape = {0};
    if (values > page)
        shape_add(&shape, 'Q', (int64_t)(values / page));
    shape_add_page(&shape, &key->page);
    return level_shape(level, &shape, key);
}

static const char *keep_string(const page_record *key, const char *quote)
{
    return text_unescape(key->file->arena, quote + 1, json_string_length(quote));
}

/* libvips gives every level of a pyramid the description of the full size. */
static void fit_to_level(const tiff_catalog *catalog, const page_record *key, named_shape *shape)
{
    const tiff_level *full = catalog->count ? &catalog->series[0]->base : NULL;
    if (!full || !(key->subfile_type & SUBFILE_REDUCED) || full->ndim != shape->ndim ||
        strcmp(find_description(key), find_description(full->key)) != 0)
        return;
    for (int i = 0; i < full->ndim; i++)
        if (full->axes[i].role == AXIS_ROW || full->axes[i].role == AXIS_COLUMN)
            shape->lengths[i] = full->axes[i].role == AXIS_ROW ? key->page.height : key->page.width;
}

static wpx_status read_series(const tiff_catalog *catalog, page_record *key, shaped_series *series,
                              bool *valid, wpx_error *error)
{
    *valid = false;
    *series = (shaped_series){.name = ""};
    TRY(record_read_texts(key, error));
    const char *text = find_description(key);
    named_shape shape = {0};
    if (!text || !record_has_image(key) ||
        !read_lengths(text[0] == '{' ? json_member(text, "shape") : text + strlen("shape="),
                      &shape))
        return WPX_OK;
    fit_to_level(catalog, key, &shape);
    const char *axes = json_member(text, "axes"), *name = json_member(text, "name"),
               *truncated = json_member(text, "truncated");
    bool has_axes = axes && *axes == '"' && json_string_length(axes) == (size_t)shape.ndim;
    for (int i = 0; has_axes && i < shape.ndim; i++)
        has_axes = axes[i + 1] > ' ' && axes[i + 1] <= '~';
    if (has_axes)
        memcpy(shape.letters, axes + 1, (size_t)shape.ndim);
    if (!level_shape(&series->level, &shape, key)) {
        series->misfit = true;
        if (!stack_pages(&series->level, &shape, key))
            return WPX_OK;
    } else if (!has_axes) {
        name_axes_by_role(&series->level);
    }
    series->truncated = truncated && text_starts(truncated, "true");
    if (name && *name == '"')
        series->name = keep_string(key, name);
    *valid = true;
    return series->name ? WPX_OK : FAIL_MEMORY(error);
}

/* Finds an axis's member in the object that the description has under `key`. */
static const char *find_for_axis(const char *text, const char *key, char letter)
{
    const char *object = json_member(text, key);
    return object && *object == '{' ? json_member(object, (char[]){letter, 0}) : NULL;
}

static wpx_status read_facts(tiff_series *series, wpx_error *error)
{
    const page_record *key = series->base.key;
    const char *text = find_description(key);
    series_facts *facts = &series->facts;
    for (size_t i = 0; i < STEP_COUNT; i++) {
        axis_step *step = &facts->steps[i];
        const char *unit = find_for_axis(text, "units", STEP_AXES[i]);
        text_real(find_for_axis(text, "pixel_size", STEP_AXES[i]), &step->size);
        if (unit && *unit == '"' && !(step->unit = keep_string(key, unit)))
            return FAIL_MEMORY(error);
    }
    const char *list = json_member(text, "channel_names");
    size_t count = 0;
    for (const char *at = list; list && *list == '[' && (at = json_next_string(at));)
        count++;
    if (count == 0)
        return WPX_OK;
    const char **names = file_arena_take(key->file->arena, count, sizeof *names);
    for (size_t i = 0; i < count; i++)
        if (!names || !(names[i] = keep_string(key, list = json_next_string(list))))
            return FAIL_MEMORY(error);
    facts->channel_names = names;
    facts->channel_count = count;
    return WPX_OK;
}

static wpx_status add_series(tiff_catalog *catalog, const shaped_series *series, wpx_error *error)
{
    TRY(catalog_add(catalog, "shaped", series->name, &series->level, error));
    catalog->series[catalog->count - 1]->keeps_axes = true;
    catalog->series[catalog->count - 1]->read_facts = read_facts;
    return WPX_OK;
}

static wpx_status add_sub_series(tiff_catalog *catalog, const tiff_level *parent, bool *valid,
                                 wpx_error *error)
{
    const page_record *above = parent->key;
    for (uint64_t i = 0; *valid && i < above->sub_pages.count; i++) {
        page_record *key;
        shaped_series series;
        TRY(tiff_spend(above->file, 64, above->page.number, error));
        wpx_error fault;
        wpx_status status = record_below(above, i, &key, &fault);
        if (status != WPX_OK && status != WPX_ERROR_CORRUPT)
            return error_copy(error, &fault);
        /* A SubIFD that cannot be parsed does not spoil its page, but it has cost a read. */
        if (status != WPX_OK)
            TRY(tiff_spend(above->file, 4 * KIB, above->page.number, error));
        if (status != WPX_OK || !key)
            continue;
        TRY(read_series(catalog, key, &series, valid, error));
        *valid = *valid && series.level.page_count <= parent->page_count;
        series.level.order = PAGES_BELOW;
        series.level.parent = parent;
        series.level.first = i;
        if (*valid)
            TRY(add_series(catalog, &series, error));
    }
    return WPX_OK;
}

/* Finds out, for a chain with fewer pages than are declared, whether another program took them from
 * a stack, description and all. Such a program repeats the description, or puts a directory after
 * its pixels, and tifffile does neither. */
static wpx_status is_excerpt(const page_record *key, bool *is, wpx_error *error)
{
    page_record *second;
    byte_range first;
    TRY(record_at(key->file, key->page.number + 1, &second, error));
    *is = !second;
    if (*is)
        return WPX_OK;
    TRY(record_read_texts(second, error));
    TRY(record_chunks(key, 0, 1, &first, error));
    *is = find_description(second) || key->directory > first.offset;
    return WPX_OK;
}

static wpx_status place_pages(tiff_catalog *catalog, shaped_series *series, bool *valid,
                              wpx_error *error)
{
    tiff_level *level = &series->level;
    tiff_file *file = catalog->file;
    bool packed = false;
    if (!series->misfit || series->truncated)
        TRY(level_try_packed(catalog, level, series->truncated && !series->misfit, &packed, error));
    if (packed)
        return WPX_OK;
    level->order = PAGES_CHAINED;
    level->first = level->key->page.number;
    level->step = 1;
    series->truncated = false;
    TRY(tiff_walk(file, level->first + (uint64_t)level->page_count, error));
    uint64_t present = file->link_count - level->first;
    /* Overviews and masks that another program added are no frames. */
    if (level->page_count > 1)
        TRY(is_frame(level->key, level->first + 1, true, valid, error));
    if (!*valid || present >= (uint64_t)level->page_count)
        return WPX_OK;
    bool excerpt = series->misfit;
    if (!excerpt && !catalog->warning && !file->bad_link)
        TRY(is_excerpt(level->key, &excerpt, error));
    *valid = !excerpt;
    return *valid ? level_cut_short(catalog, level, present, error) : WPX_OK;
}

wpx_status find_shaped(tiff_catalog *catalog, page_record *first, wpx_error *error)
{
    bool valid = true;
    for (page_record *key = first; key && valid;) {
        shaped_series series;
        TRY(read_series(catalog, key, &series, &valid, error));
        if (valid)
            TRY(place_pages(catalog, &series, &valid, error));
        if (!valid)
            break;
        TRY(add_series(catalog, &series, error));
        TRY(add_sub_series(catalog, &catalog->series[catalog->count - 1]->base, &valid, error));
        uint64_t pages = series.truncated ? 1 : (uint64_t)series.level.page_count;
        TRY(record_at(catalog->file, key->page.number + pages, &key, error));
    }
    if (!valid)
        catalog->count = 0;
    link_pyramids(catalog, 0, true);
    return WPX_OK;
}
