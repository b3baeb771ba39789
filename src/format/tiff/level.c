/* A level's axes, and the page at each place. */
#include <inttypes.h>

#include "base/error.h"
#include "base/sizes.h"
#include "format/tiff/series.h"

/* The most values of a whole level, so that its bytes fit 63 bits. */
#define MOST_VALUES ((uint64_t)1 << 58)

void shape_add(named_shape *shape, char letter, int64_t length)
{
    if (shape->ndim >= 0 && shape->ndim < WPX_MAX_DIMS) {
        shape->letters[shape->ndim] = letter;
        shape->lengths[shape->ndim] = length;
    }
    shape->ndim++;
}

void shape_add_page(named_shape *shape, const file_page *page)
{
    if (page->planes > 1)
        shape_add(shape, 'S', page->planes);
    if (page->depth > 1)
        shape_add(shape, 'Z', page->depth);
    shape_add(shape, 'Y', page->height);
    shape_add(shape, 'X', page->width);
    if (page->samples > 1 || (page->planes == 1 && page->photometric == PHOTOMETRIC_RGB))
        shape_add(shape, 'S', page->samples);
}

/* Gives `role` to the axis nearest before `*end` that can have it, and moves `*end` there. */
static bool take_axis(tiff_level *level, int *end, axis_role role, char letter, int64_t length)
{
    int at = *end - 1;
    while (at >= 0 && level->axes[at].length == 1 &&
           (length > 1 || level->axes[at].letter != letter))
        at--;
    if (at < 0 || level->axes[at].length != length) {
        if (length > 1)
            return false;
        at = *end - 1;
        if (at < 0 || level->axes[at].length != 1 || (role != AXIS_ROW && role != AXIS_COLUMN))
            return true;
        /* Of several axes of length 1, the columns are the one next to the rows. */
        while (role == AXIS_COLUMN && at > 1 && level->axes[at - 1].length == 1 &&
               level->axes[at - 1].letter != 'Y' &&
               (level->key->page.height > 1 || level->axes[at - 2].length == 1))
            at--;
    }
    level->axes[at].role = role;
    *end = at;
    return true;
}

bool level_shape(tiff_level *level, const named_shape *shape, page_record *key)
{
    const file_page *page = &key->page;
    if (shape->ndim < 0 || shape->ndim > WPX_MAX_DIMS || !record_has_image(key))
        return false;
    size_t values = 1;
    for (int i = 0; i < shape->ndim; i++) {
        if (shape->lengths[i] < 1)
            return false;
        values = multiply_saturating(values, (size_t)shape->lengths[i]);
        level->axes[i] = (array_axis){shape->letters[i], AXIS_UNIT, shape->lengths[i]};
    }
    level->ndim = shape->ndim;
    level->key = key;
    int end = shape->ndim;
    bool has_samples = page->samples > 1 ||
                       (end > 0 && shape->letters[end - 1] == 'S' && shape->lengths[end - 1] == 1);
    if (values > MOST_VALUES ||
        (has_samples && !take_axis(level, &end, AXIS_SAMPLE, 'S', page->samples)) ||
        !take_axis(level, &end, AXIS_COLUMN, 'X', page->width) ||
        !take_axis(level, &end, AXIS_ROW, 'Y', page->height) ||
        (page->depth > 1 && !take_axis(level, &end, AXIS_DEPTH, 'Z', page->depth)) ||
        (page->planes > 1 && !take_axis(level, &end, AXIS_PLANE, 'S', page->planes)))
        return false;
    level->page_count = 1;
    for (int i = end - 1; i >= 0; i--) {
        if (level->axes[i].length == 1)
            continue;
        level->axes[i].role = AXIS_PAGE;
        level->axes[i].page_stride = level->page_count;
        level->page_count *= level->axes[i].length;
    }
    level->present = level->page_count;
    return true;
}

bool level_shape_like(tiff_level *level, const tiff_level *model, page_record *key)
{
    const file_page *page = &key->page, *full = &model->key->page;
    if (page->samples != full->samples || page->planes != full->planes ||
        page->depth != full->depth)
        return false;
    named_shape shape = {0};
    for (const array_axis *axis = model->axes; axis < model->axes + model->ndim; axis++)
        shape_add(&shape, axis->letter,
                  axis->role == AXIS_ROW      ? page->height
                  : axis->role == AXIS_COLUMN ? page->width
                                              : axis->length);
    return level_shape(level, &shape, key);
}

wpx_status level_append(tiff_level **last, const tiff_level *level, wpx_error *error)
{
    tiff_level *kept = file_arena_take(level->key->file->arena, 1, sizeof *kept);
    if (!kept)
        return FAIL_MEMORY(error);
    *kept = *level;
    *last = (*last)->smaller = kept;
    return WPX_OK;
}

wpx_status series_level(tiff_series *series, size_t number, const tiff_level **level,
                        wpx_error *error)
{
    const tiff_level *base = &series->base;
    if (base->smaller && !series->below) {
        size_t count = 0;
        for (const tiff_level *at = base->smaller; at; at = at->smaller)
            count++;
        series->below = file_arena_take(base->key->file->arena, count, sizeof(tiff_level *));
        if (!series->below)
            return FAIL_MEMORY(error);
        for (const tiff_level *at = base->smaller; at; at = at->smaller)
            series->below[series->below_count++] = at;
    }
    *level = number == 0 ? base : number <= series->below_count ? series->below[number - 1] : NULL;
    return WPX_OK;
}

wpx_status index_add_plane(number_map *index, int64_t place, indexed_plane plane, wpx_error *error)
{
    indexed_plane *kept = file_arena_take(plane.file->arena, 1, sizeof plane);
    void **slot = kept ? map_place(plane.file->arena, index, (uint64_t)place) : NULL;
    if (!slot)
        return FAIL_MEMORY(error);
    *kept = plane;
    *slot = kept;
    return WPX_OK;
}

static wpx_status find_indexed(const tiff_level *level, int64_t place, page_record **record,
                               wpx_error *error)
{
    indexed_plane *plane = map_find(level->index, (uint64_t)place);
    if (plane && !plane->record)
        TRY(record_of_directory(plane->file, plane->directory, plane->number, &plane->record,
                                error));
    *record = plane ? plane->record : NULL;
    return WPX_OK;
}

static wpx_status find_record(const tiff_level *level, int64_t place, page_record **record,
                              wpx_error *error)
{
    *record = NULL;
    if (place < 0 || place >= level->present)
        return WPX_OK;
    switch (level->order) {
    case PAGES_LISTED:
        *record = level->list ? level->list[place] : level->key;
        return WPX_OK;
    case PAGES_CHAINED:
        return record_declared(level->key->file, level->first + (uint64_t)place * level->step,
                               record, error);
    case PAGES_INDEXED:
        return find_indexed(level, place, record, error);
    case PAGES_OME:
        return ome_page_at(level->image, place, record, error);
    default:
        *record = level->key;
        return WPX_OK;
    }
}

bool pages_stack(const file_page *a, const file_page *b)
{
    return a->width == b->width && a->height == b->height && a->depth == b->depth &&
           a->samples == b->samples && a->planes == b->planes && a->dtype == b->dtype;
}

bool could_be_frame(const page_record *key, const page_record *record)
{
    return record->page.width == key->page.width && record->page.height == key->page.height &&
           !(record->subfile_type & ~key->subfile_type & (SUBFILE_REDUCED | SUBFILE_MASK)) &&
           (record->page.photometric != PHOTOMETRIC_MASK ||
            key->page.photometric == PHOTOMETRIC_MASK);
}

wpx_status is_frame(const page_record *key, uint64_t number, bool otherwise, bool *is,
                    wpx_error *error)
{
    page_record *record;
    wpx_error fault;
    wpx_status status = record_at(key->file, number, &record, &fault);
    *is = otherwise;
    if (status == WPX_OK && record && record_has_image(record))
        *is = pages_stack(&record->page, &key->page) &&
              !((record->subfile_type ^ key->subfile_type) & SUBFILE_MASK);
    return status == WPX_OK || status == WPX_ERROR_CORRUPT ? WPX_OK : error_copy(error, &fault);
}

wpx_status level_record_at(const tiff_level *level, int64_t place, page_record **record,
                           wpx_error *error)
{
    bool below = level->order == PAGES_BELOW;
    TRY(find_record(below ? level->parent : level, place, record, error));
    return below && *record ? record_below(*record, level->first, record, error) : WPX_OK;
}

wpx_status level_page_at(const tiff_level *level, int64_t place, page_place *found,
                         wpx_error *error)
{
    page_record *record;
    TRY(level_record_at(level, place, &record, error));
    *found = (page_place){.number = (uint64_t)place};
    if (!record)
        return WPX_OK;
    const file_page *page = &record->page;
    if (!pages_stack(page, &level->key->page))
        return FAIL(error, WPX_ERROR_CORRUPT,
                    "page %" PRIu64 " differs in shape or dtype from the first page of its series",
                    page->number);
    found->page = page;
    found->number = page->number;
    if (level->order == PAGES_PACKED) {
        found->shift = (uint64_t)place * level->step;
        found->number += (uint64_t)place;
    } else if (level->order == PAGES_INDEXED) {
        const indexed_plane *plane = map_find(level->index, (uint64_t)place);
        found->shift = plane->shift;
        found->number = plane->number;
    }
    return WPX_OK;
}
