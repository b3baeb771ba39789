/* A source's place on the Earth, its bands and its mask band, as they hold for the part that is
 * read. */
#include <stdlib.h>

#include "base/error.h"
#include "base/sizes.h"
#include "convert/conversion.h"
#include "format/tiff/file.h"
#include "format/tiff/text.h"

static void keep_system(const wpx_metadata *from, wpx_metadata *to)
{
    to->epsg = from->epsg;
    to->geo_keys = from->geo_keys;
    to->geo_key_count = from->geo_key_count;
    to->geo_doubles = from->geo_doubles;
    to->geo_double_count = from->geo_double_count;
    to->geo_text = from->geo_text;
    to->geo_text_size = from->geo_text_size;
}

static wpx_status keep_place(conversion *c, const wpx_metadata *from, wpx_error *error)
{
    wpx_metadata *to = &c->metadata, moved = *from;
    if (!keeps_a_grid(c)) {
        if (!c->own_transform && (from->has_transform || from->control_point_count || from->rpc))
            conversion_lose(c, "the georeferencing is left out, as it does not fit these pixels");
        return WPX_OK;
    }
    pixel_move move = move_of(c);
    TRY(move_ties(&move, &c->arena, &moved, error));
    if (!c->own_transform) {
        to->has_transform = from->has_transform;
        move_transform(&move, from->transform, to->transform);
        to->control_points = moved.control_points;
        to->control_point_count = moved.control_point_count;
    }
    if (!to->rpc && from->rpc && !(to->rpc = moved.rpc))
        conversion_lose(c, "the RPCs are left out, as rows and columns are swapped");
    return WPX_OK;
}

/* Returns which of the source's bands the result has. A mode makes new ones. */
static selection chosen_bands(const conversion *c)
{
    if (c->reading.mode)
        return (selection){0, 1, 0};
    for (const slice_axis *axis = c->plan.axes; axis < c->plan.axes + c->plan.axis_count; axis++)
        if (axis->source.role == AXIS_SAMPLE || axis->source.role == AXIS_PLANE)
            return axis->chosen;
    return (selection){0, 1, 1};
}

/* Returns the chosen items of a list, or NULL if there is no list. */
static const void *pick(conversion *c, const void *list, size_t size, bool *failed)
{
    selection chosen = chosen_bands(c);
    char *picked = list ? file_arena_take(&c->arena, (size_t)chosen.count, size) : NULL;
    *failed |= list && !picked;
    for (int64_t i = 0; picked && i < chosen.count; i++)
        memcpy(picked + (size_t)i * size,
               (const char *)list + (size_t)selection_at(&chosen, i) * size, size);
    return picked;
}

static wpx_status keep_bands(conversion *c, const wpx_metadata *from, wpx_error *error)
{
    wpx_metadata *to = &c->metadata;
    size_t count = (size_t)chosen_bands(c).count;
    bool values = keeps_values(c), failed = false;
    if (!values && (from->scales || from->band_units))
        conversion_lose(c,
                        "the bands' scales, offsets and units are left out, as the values change");
    if (!from->band_count || !count || (to->band_count && to->band_count != count))
        return WPX_OK;
    to->band_count = count;
    if (!to->band_meanings)
        to->band_meanings = (const char *const *)pick(c, (const void *)from->band_meanings,
                                                      sizeof(char *), &failed);
    if (values && !to->band_units)
        to->band_units =
            (const char *const *)pick(c, (const void *)from->band_units, sizeof(char *), &failed);
    if (values && !to->scales && !to->offsets) {
        to->scales = pick(c, from->scales, sizeof(double), &failed);
        to->offsets = pick(c, from->offsets, sizeof(double), &failed);
    }
    return failed ? FAIL_MEMORY(error) : WPX_OK;
}

static wpx_status keep_items(conversion *c, const wpx_metadata *from, wpx_error *error)
{
    selection chosen = chosen_bands(c);
    bool same_pixels = keeps_values(c) && keeps_places(c);
    wpx_metadata_item *items = NULL;
    size_t count = 0;
    for (const wpx_metadata_item *item = from->items; item < from->items + from->item_count;
         item++) {
        if (!same_pixels && text_starts(item->name, "STATISTICS_"))
            continue;
        for (int64_t i = 0; i < (item->band ? chosen.count : 1); i++) {
            if (item->band && (size_t)selection_at(&chosen, i) + 1 != item->band)
                continue;
            if (!(items = file_arena_grow(&c->arena, items, count, sizeof *items)))
                return FAIL_MEMORY(error);
            items[count] = *item;
            items[count++].band = item->band ? (size_t)i + 1 : 0;
        }
    }
    c->metadata.items = items;
    c->metadata.item_count = count;
    return WPX_OK;
}

wpx_status keep_map(conversion *c, const wpx_metadata *from, wpx_error *error)
{
    wpx_metadata *to = &c->metadata;
    c->own_crs = to->epsg || to->geo_key_count;
    c->own_transform = to->has_transform || to->control_point_count;
    c->own_bands = to->band_count || to->item_count || c->own_names;
    to->has_mask_band = false;
    if (from->has_mask_band && !c->writing.mask && !tiff_state_of(c->source.file))
        conversion_lose(c, "the mask bands of a list of files are left out");
    if (!c->own_crs)
        keep_system(from, to);
    TRY(keep_place(c, from, error));
    TRY(keep_bands(c, from, error));
    return from->item_count && !to->item_count ? keep_items(c, from, error) : WPX_OK;
}

/* Gives the mask's reading the part of the source's index that is for the rows and columns. */
static wpx_status index_mask(conversion *c, wpx_error *error)
{
    conversion *mask = c->mask;
    const file_array *own = &mask->plan.array;
    resolved_index chosen;
    wpx_index *index = file_arena_take(&c->arena, WPX_MAX_DIMS, sizeof *index);
    if (!index)
        return FAIL_MEMORY(error);
    TRY(index_resolve(c->described.shape, c->described.ndim, &c->source, &chosen, error));
    for (int i = 0; i < own->ndim; i++) {
        index[i] = (wpx_index){.kind = WPX_INDEX_INTEGER};
        for (const indexed_axis *axis = chosen.axes; axis < chosen.axes + chosen.count; axis++)
            if (axis->axis != NEW_AXIS && own->axes[i].role != AXIS_UNIT &&
                c->plan.array.axes[axis->axis].role == own->axes[i].role)
                index[i] = index_for_steps(axis, 0, axis->chosen.count, &mask->source);
    }
    mask->source.index = index;
    mask->source.index_count = (size_t)own->ndim;
    return WPX_OK;
}

wpx_status plan_mask(conversion *c, wpx_error *error)
{
    wpx_source part = c->source;
    file_array array;
    wpx_error fault;
    part.mask = true;
    if (c->source.mask || c->writing.mask || !tiff_state_of(part.file))
        return WPX_OK;
    wpx_status status = file_select(part.file, &part, &array, &fault);
    if (status != WPX_OK)
        return status == WPX_ERROR_INDEX ? WPX_OK : error_copy(error, &fault);
    /* Alpha is written with the other samples. */
    if (array.alpha_axis.length ||
        (c->reading.orient && array.key->orientation != c->plan.array.key->orientation))
        return WPX_OK;
    conversion *mask = c->mask = calloc(1, sizeof *mask);
    if (!mask)
        return FAIL_MEMORY(error);
    mask->is_mask_band = true;
    mask->source = part;
    mask->source.interpolation = WPX_NEAREST;
    mask->plan.array = array;
    mask->reading = (wpx_read_options){.struct_size = sizeof mask->reading,
                                       .device = c->reading.device,
                                       .stream = c->reading.stream,
                                       .orient = c->reading.orient,
                                       .salvage = c->reading.salvage,
                                       .strict = c->reading.strict,
                                       .max_pixels = c->reading.max_pixels,
                                       .has_fill = c->reading.has_fill,
                                       .random_region = c->reading.random_region,
                                       .pillow_version = c->reading.pillow_version};
    mask->writing.format = WPX_FORMAT_TIFF;
    mask->described.struct_size = sizeof mask->described;
    TRY(index_mask(c, error));
    return conversion_plan(mask, error);
}
