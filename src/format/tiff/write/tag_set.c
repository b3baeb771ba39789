#include "format/tiff/write/tag_set.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/sizes.h"
#include "base/view.h"
#include "format/page.h"
#include "format/tiff/gdal.h"
#include "format/tiff/record.h"
#include "format/tiff/tags.h"
#include "format/tiff/text.h"
#include "pixel/element.h"

/* libtiff reads no directory of over 4096 tags. */
#define MOST_CUSTOM_TAGS 4000

enum { TAG_BLACK_AND_WHITE = 532, TAG_EXIF = 34665, TAG_GPS = 34853, TAG_INTEROPERABILITY = 40965 };

size_t field_size(unsigned type)
{
    static const uint8_t sizes[] = {0, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4, 0, 0, 8, 8, 8};
    return type < COUNT_OF(sizes) ? sizes[type] : 0;
}

void tag_set_add(tag_set *set, tag_scope scope, uint16_t code, uint16_t type, uint64_t count,
                 const void *values)
{
    set_tag tag = {code, type, scope, count, set->values.size};
    draft_add(&set->values, values, multiply_saturating(count, field_size(type)));
    if (type == FIELD_ASCII && (count == 0 || ((const char *)values)[count - 1] != 0)) {
        draft_number(&set->values, 0, 1);
        tag.count++;
    }
    draft_add(&set->list, &tag, sizeof tag);
}

void tag_set_take(tag_set *set, tag_scope scope, uint16_t code, uint16_t type, draft *values)
{
    set->values.failed |= values->failed;
    tag_set_add(set, scope, code, type, values->size / max_size(field_size(type), 1),
                values->bytes);
    free(values->bytes);
    *values = (draft){0};
}

static void add_shorts(tag_set *set, uint16_t code, size_t count, uint16_t first, uint16_t others)
{
    draft values = {0};
    for (size_t i = 0; i < count; i++)
        draft_number(&values, i == 0 ? first : others, 2);
    tag_set_take(set, ON_EVERY_PAGE, code, FIELD_SHORT, &values);
}

static void add_sample_tags(const tiff_plan *plan, tag_set *set)
{
    static const uint16_t compressions[] = {
        [WPX_COMPRESSION_NONE] = 1,     [WPX_COMPRESSION_PACKBITS] = 32773,
        [WPX_COMPRESSION_LZW] = 5,      [WPX_COMPRESSION_DEFLATE] = 8,
        [WPX_COMPRESSION_ZSTD] = 50000, [WPX_COMPRESSION_JPEG] = 7};
    uint16_t samples = (uint16_t)(plan->planes * plan->samples);
    uint16_t bits = plan->dtype == WPX_BOOL ? 1 : (uint16_t)(8 * dtype_size(plan->dtype));
    wpx_dtype dtype = plan->dtype;
    bool is_signed = is_signed_integer(dtype);
    uint16_t format = is_complex_dtype(dtype) ? 6 : is_float_dtype(dtype) ? 3 : is_signed ? 2 : 1;
    add_shorts(set, TAG_BITS, samples, bits, bits);
    add_shorts(set, TAG_COMPRESSION, 1, compressions[plan->compression], 0);
    add_shorts(set, TAG_PHOTOMETRIC, 1, plan->photometric, 0);
    add_shorts(set, TAG_SAMPLES, 1, samples, 0);
    add_shorts(set, TAG_PLANAR, 1, plan->planes > 1 ? 2 : 1, 0);
    if (plan->predictor != 1)
        add_shorts(set, TAG_PREDICTOR, 1, plan->predictor, 0);
    if (format != 1)
        add_shorts(set, TAG_SAMPLE_FORMAT, samples, format, format);
    if (plan->photometric == PHOTOMETRIC_YCBCR) {
        static const uint32_t full_range[] = {0, 1, 255, 1, 128, 1, 255, 1, 128, 1, 255, 1};
        add_shorts(set, TAG_SUBSAMPLING, 2, plan->subsampling[0], plan->subsampling[1]);
        tag_set_add(set, ON_EVERY_PAGE, TAG_BLACK_AND_WHITE, FIELD_RATIONAL, 6, full_range);
    }
}

static void add_extra_samples(const tiff_plan *plan, const wpx_metadata *metadata, tag_set *set)
{
    draft kinds = {0};
    size_t first = plan_bands(plan) - plan->extra_samples;
    for (size_t i = first; i < plan_bands(plan); i++)
        draft_number(&kinds,
                     plan->takes_meanings ? alpha_of_meaning(metadata->band_meanings[i])
                     : i == first         ? plan->first_extra
                                          : 0,
                     2);
    if (plan->extra_samples)
        tag_set_take(set, ON_EVERY_PAGE, TAG_EXTRA_SAMPLES, FIELD_SHORT, &kinds);
}

/* A colour table for fewer bits than the dtype's is filled up with black. */
static void add_colormap(const tiff_plan *plan, const wpx_write_options *options, tag_set *set)
{
    const wpx_metadata *metadata = options->metadata;
    if (metadata->colormap_count && !plan->takes_colormap && !options->colormap &&
        !options->photometric && plan_bands(plan) < 3)
        warning_add(options->warning,
                    "the colour table is left out, as it does not fit these pixels");
    if (plan->photometric != PHOTOMETRIC_PALETTE)
        return;
    const uint16_t *table = plan->takes_colormap ? metadata->colormap : options->colormap;
    size_t count = (plan->takes_colormap ? metadata->colormap_count : options->colormap_count) / 3;
    size_t room = (size_t)1 << 8 * dtype_size(plan->dtype);
    draft values = {0};
    for (size_t colour = 0; colour < 3; colour++) {
        draft_add(&values, table + colour * count, count * sizeof *table);
        draft_add(&values, NULL, (room - count) * sizeof *table);
    }
    tag_set_take(set, ON_EVERY_PAGE, TAG_PALETTE, FIELD_SHORT, &values);
}

static void add_level_tags(const tiff_plan *plan, int index, tag_set *set)
{
    const plan_level *level = &plan->levels[index];
    tag_scope scope = {index, false};
    uint32_t type = (index > 0 ? SUBFILE_REDUCED : 0) | (plan->is_mask ? SUBFILE_MASK : 0);
    if (type)
        tag_set_add(set, scope, TAG_NEW_SUBFILE_TYPE, FIELD_LONG, 1, &type);
    tag_set_add(set, scope, TAG_WIDTH, FIELD_LONG, 1, &level->width);
    tag_set_add(set, scope, TAG_HEIGHT, FIELD_LONG, 1, &level->height);
    tag_set_add(set, scope, plan->tiled ? TAG_TILE_HEIGHT : TAG_ROWS_PER_STRIP, FIELD_LONG, 1,
                &level->chunk_height);
    if (plan->tiled)
        tag_set_add(set, scope, TAG_TILE_WIDTH, FIELD_LONG, 1, &level->chunk_width);
}

/* Whether a tag would change how the pixels are read, or points into the file. */
static bool is_reserved(uint16_t code)
{
    static const uint16_t codes[] = {TAG_NEW_SUBFILE_TYPE, TAG_SUBFILE_TYPE,  TAG_FILL_ORDER,
                                     TAG_DESCRIPTION,      TAG_STRIP_OFFSETS, TAG_ROWS_PER_STRIP,
                                     TAG_STRIP_SIZES,      TAG_PREDICTOR,     TAG_PALETTE,
                                     TAG_TILE_WIDTH,       TAG_TILE_HEIGHT,   TAG_TILE_OFFSETS,
                                     TAG_TILE_SIZES,       TAG_SUB_PAGES,     TAG_EXTRA_SAMPLES,
                                     TAG_SAMPLE_FORMAT,    TAG_JPEG_TABLES,   TAG_OLD_JPEG_OFFSET,
                                     TAG_OLD_JPEG_SIZE,    TAG_SUBSAMPLING,   TAG_DEPTH,
                                     TAG_TILE_DEPTH,       TAG_EXIF,          TAG_GPS,
                                     TAG_INTEROPERABILITY};
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        if (codes[i] == code)
            return true;
    return false;
}

bool has_custom_tag(const wpx_write_options *options, uint16_t code)
{
    for (size_t i = 0; i < options->tag_count; i++)
        if (options->tags[i].code == code)
            return true;
    return false;
}

static wpx_status add_custom_tag(const wpx_tag_value *tag, size_t own_count, tag_set *set,
                                 wpx_error *error)
{
    size_t count, found = 0;
    const set_tag *list = tag_set_list(set, &count);
    while (found < count && list[found].code != tag->code)
        found++;
    if (found < own_count || is_reserved(tag->code))
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "tag %u (%s) is the writer's own and cannot be given", tag->code,
                    tag_name(tag->code) ? tag_name(tag->code) : "unnamed");
    if (found < count)
        return FAIL(error, WPX_ERROR_ARGUMENT, "tag %u is given twice", tag->code);
    if (!field_size(tag->type) || tag->type == FIELD_IFD || tag->type == FIELD_IFD8)
        return FAIL(error, WPX_ERROR_ARGUMENT, "tag %u cannot have type %u", tag->code, tag->type);
    if (tag->count > INT32_MAX || (tag->count ? !tag->values : tag->type != FIELD_ASCII))
        return FAIL(error, WPX_ERROR_ARGUMENT, "tag %u must have 1 to 2147483647 values",
                    tag->code);
    set->big |= tag->type >= FIELD_LONG8;
    tag_scope scope = tag->code == TAG_ORIENTATION ? ON_EVERY_PAGE : ON_FULL_SIZE_PAGES;
    tag_set_add(set, scope, tag->code, tag->type, tag->count, tag->values);
    return WPX_OK;
}

/* Tags of one code keep the order in which they were added. */
static int compare_tags(const void *first, const void *second)
{
    const set_tag *a = first, *b = second;
    return a->code != b->code ? a->code - b->code : (a->start > b->start) - (a->start < b->start);
}

wpx_status take_metadata(const wpx_metadata *theirs, wpx_metadata *ours, wpx_error *error)
{
    *ours = (wpx_metadata){0};
    if (theirs && theirs->struct_size <= sizeof theirs->struct_size)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "the metadata's struct_size is not set; use WPX_INIT");
    if (theirs)
        memcpy(ours, theirs, min_size(theirs->struct_size, sizeof *ours));
    ours->struct_size = sizeof *ours;
    ours->size_axes[WPX_MAX_DIMS] = 0;
    ours->channel_name_count *= ours->channel_names != NULL;
    ours->geo_key_count *= ours->geo_keys != NULL;
    ours->geo_double_count *= ours->geo_doubles != NULL;
    ours->geo_text_size *= ours->geo_text != NULL;
    ours->control_point_count *= ours->control_points != NULL;
    ours->colormap_count *= ours->colormap != NULL;
    ours->item_count *= ours->items != NULL;
    if (ours->band_count == 0) {
        ours->scales = ours->offsets = NULL;
        ours->band_units = ours->band_meanings = NULL;
    }
    if (ours->geo_key_count > 0 && ours->geo_key_count < 4)
        return FAIL(error, WPX_ERROR_ARGUMENT, "a directory of GeoKeys has at least 4 numbers");
    for (size_t i = 0; i < ours->item_count; i++)
        if (!ours->items[i].name || !*ours->items[i].name || !ours->items[i].value)
            return FAIL(error, WPX_ERROR_ARGUMENT, "a metadata item lacks its name or its value");
    return WPX_OK;
}

/* Whether the caller gives a GDAL_METADATA tag that describes no band. */
static bool displaces_band_names(const wpx_write_options *options)
{
    static const char role[] = "role=\"description\"";
    for (size_t i = 0; i < options->tag_count; i++) {
        const wpx_tag_value *tag = &options->tags[i];
        if (tag->code == TAG_GDAL_METADATA)
            return tag->type != FIELD_ASCII || !tag->values || tag->count > INT32_MAX ||
                   !memmem(tag->values, tag->count, role, sizeof role - 1);
    }
    return false;
}

static wpx_status describe(const tiff_plan *plan, const wpx_metadata *metadata,
                           const wpx_write_options *options, tag_set *set, wpx_error *error)
{
    size_t before, count;
    tag_set_list(set, &before);
    if (plan->kind == WPX_TIFF_OME)
        TRY(add_ome_tags(plan, metadata, options->name, set, error));
    else if (plan->kind == WPX_TIFF_IMAGEJ)
        TRY(add_imagej_tags(plan, metadata, set, error));
    else
        add_shaped_tags(plan, metadata, options, set);
    for (set_tag *list = tag_set_list(set, &count); before < count; before++)
        list[before].describes = true;
    return WPX_OK;
}

static const char *kept_text(tag_set *set, const char *text)
{
    const char *copy = text ? file_arena_text(&set->arena, text, strlen(text)) : NULL;
    set->values.failed |= text && !copy;
    return copy;
}

/* Copies what `describe` reads. */
static void keep_for_describing(const wpx_metadata *metadata, const wpx_write_options *options,
                                tag_set *set)
{
    wpx_metadata *own = &set->metadata;
    size_t count = metadata->channel_name_count;
    const char **names = (const char **)file_arena_take(&set->arena, count + 1, sizeof *names);
    set->values.failed |= !names;
    for (size_t i = 0; names && i < count; i++)
        names[i] = kept_text(set, metadata->channel_names[i]);
    *own = (wpx_metadata){.channel_name_count = names ? count : 0,
                          .channel_names = names,
                          .description = kept_text(set, metadata->description)};
    for (size_t i = 0; (own->size_axes[i] = metadata->size_axes[i]); i++) {
        own->pixel_size[i] = metadata->pixel_size[i];
        own->units[i] = kept_text(set, metadata->units[i]);
    }
    set->options =
        (wpx_write_options){.resolution = {options->resolution[0], options->resolution[1]},
                            .name = kept_text(set, options->name),
                            .description = options->description ? own->description : NULL};
}

static wpx_status add_descriptions(const tiff_plan *plan, const wpx_write_options *options,
                                   tag_set *set, wpx_error *error)
{
    wpx_metadata metadata = *options->metadata;
    metadata.description = without_slide_header(metadata.description);
    if (options->description || (metadata.description && describes_pages(metadata.description)))
        metadata.description = options->description;
    /* GDAL's tag holds these names. */
    if (names_are_of_bands(plan, &metadata) &&
        (!is_hyperstack(plan) || plan_bands(plan) != (size_t)plan_length(plan, 'C')) &&
        !displaces_band_names(options))
        metadata.channel_name_count = 0;
    if (plan->open_ended)
        keep_for_describing(&metadata, options, set);
    return describe(plan, &metadata, options, set, error);
}

static wpx_status add_image_tags(const tiff_plan *plan, const wpx_write_options *options,
                                 tag_set *set, wpx_error *error)
{
    const wpx_metadata *metadata = options->metadata;
    if (options->tag_count > MOST_CUSTOM_TAGS || (options->tag_count && !options->tags))
        return FAIL(error, WPX_ERROR_ARGUMENT, "tags must be a list of at most %d",
                    MOST_CUSTOM_TAGS);
    add_extra_samples(plan, metadata, set);
    add_colormap(plan, options, set);
    if (metadata->icc_profile && metadata->icc_profile_size)
        tag_set_add(set, ON_FULL_SIZE_PAGES, TAG_ICC_PROFILE, FIELD_UNDEFINED,
                    metadata->icc_profile_size, metadata->icc_profile);
    TRY(add_resolution_tags(plan, metadata, options, set, error));
    TRY(add_geo_tags(metadata, options, set, error));
    add_gdal_tags(plan, metadata, options, set);
    TRY(add_descriptions(plan, options, set, error));
    size_t count;
    tag_set_list(set, &count);
    for (size_t i = 0; i < options->tag_count; i++)
        TRY(add_custom_tag(&options->tags[i], count, set, error));
    return WPX_OK;
}

static wpx_status sort_tags(tag_set *set, wpx_error *error)
{
    if (set->list.failed || set->values.failed)
        return FAIL_MEMORY(error);
    size_t count;
    set_tag *list = tag_set_list(set, &count);
    qsort(list, count, sizeof *list, compare_tags);
    return WPX_OK;
}

wpx_status tag_set_make(const tiff_plan *plan, const wpx_write_options *options, tag_set *set,
                        wpx_error *error)
{
    set->big = options->bigtiff;
    add_sample_tags(plan, set);
    for (int i = 0; i < plan->level_count; i++)
        add_level_tags(plan, i, set);
    if (!plan->is_mask)
        TRY(add_image_tags(plan, options, set, error));
    set->lasting = set->values.size;
    return sort_tags(set, error);
}

wpx_status tag_set_describe(const tiff_plan *plan, tag_set *set, wpx_error *error)
{
    size_t count, kept = 0;
    set_tag *list = tag_set_list(set, &count);
    for (size_t i = 0; i < count; i++)
        if (!list[i].describes)
            list[kept++] = list[i];
    set->list.size = kept * sizeof *list;
    set->values.size = set->lasting;
    TRY(describe(plan, &set->metadata, &set->options, set, error));
    return sort_tags(set, error);
}

void tag_set_free(tag_set *set)
{
    free(set->list.bytes);
    free(set->values.bytes);
    file_arena_free(&set->arena);
}
