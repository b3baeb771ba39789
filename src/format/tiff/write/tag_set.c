#include "format/tiff/write/tag_set.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/sizes.h"
#include "base/view.h"
#include "format/page.h"
#include "format/tiff/tags.h"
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
    set_tag tag = {code, type, scope, count, set->values.size, 0};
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
    if (plan->extra_samples)
        add_shorts(set, TAG_EXTRA_SAMPLES, plan->extra_samples, plan->first_extra, 0);
    if (format != 1)
        add_shorts(set, TAG_SAMPLE_FORMAT, samples, format, format);
    if (plan->photometric == PHOTOMETRIC_YCBCR) {
        static const uint32_t full_range[] = {0, 1, 255, 1, 128, 1, 255, 1, 128, 1, 255, 1};
        add_shorts(set, TAG_SUBSAMPLING, 2, plan->subsampling[0], plan->subsampling[1]);
        tag_set_add(set, ON_EVERY_PAGE, TAG_BLACK_AND_WHITE, FIELD_RATIONAL, 6, full_range);
    }
}

static void add_level_tags(const tiff_plan *plan, int index, tag_set *set)
{
    const plan_level *level = &plan->levels[index];
    tag_scope scope = {index, false};
    if (index > 0)
        tag_set_add(set, scope, TAG_NEW_SUBFILE_TYPE, FIELD_LONG, 1, &(uint32_t){1});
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

static wpx_status take_metadata(const wpx_metadata *theirs, wpx_metadata *ours, wpx_error *error)
{
    if (!theirs)
        return WPX_OK;
    if (theirs->struct_size <= sizeof theirs->struct_size)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "the metadata's struct_size is not set; use WPX_INIT");
    memcpy(ours, theirs, min_size(theirs->struct_size, sizeof *ours));
    ours->size_axes[WPX_MAX_DIMS] = 0;
    if (!ours->channel_names)
        ours->channel_name_count = 0;
    return WPX_OK;
}

wpx_status tag_set_make(const tiff_plan *plan, const wpx_write_options *options, tag_set *set,
                        wpx_error *error)
{
    wpx_metadata metadata = {0};
    TRY(take_metadata(options->metadata, &metadata, error));
    if (options->description || (metadata.description && describes_pages(metadata.description)))
        metadata.description = options->description;
    set->big = options->bigtiff;
    add_sample_tags(plan, set);
    for (int i = 0; i < plan->level_count; i++)
        add_level_tags(plan, i, set);
    if (options->colormap)
        tag_set_add(set, ON_EVERY_PAGE, TAG_PALETTE, FIELD_SHORT, options->colormap_count,
                    options->colormap);
    if (metadata.icc_profile && metadata.icc_profile_size)
        tag_set_add(set, ON_FULL_SIZE_PAGES, TAG_ICC_PROFILE, FIELD_UNDEFINED,
                    metadata.icc_profile_size, metadata.icc_profile);
    TRY(add_resolution_tags(plan, &metadata, options, set, error));
    TRY(add_geo_tags(&metadata, set, error));
    if (plan->kind == WPX_TIFF_OME)
        TRY(add_ome_tags(plan, &metadata, options->name, set, error));
    else if (plan->kind == WPX_TIFF_IMAGEJ)
        TRY(add_imagej_tags(plan, &metadata, set, error));
    else
        add_shaped_tags(plan, &metadata, options, set);

    if (options->tag_count > MOST_CUSTOM_TAGS || (options->tag_count && !options->tags))
        return FAIL(error, WPX_ERROR_ARGUMENT, "tags must be a list of at most %d",
                    MOST_CUSTOM_TAGS);
    add_band_names(plan, &metadata, options, set);
    size_t count;
    tag_set_list(set, &count);
    for (size_t i = 0; i < options->tag_count; i++)
        TRY(add_custom_tag(&options->tags[i], count, set, error));
    if (set->list.failed || set->values.failed)
        return FAIL_MEMORY(error);
    set_tag *list = tag_set_list(set, &count);
    qsort(list, count, sizeof *list, compare_tags);
    return WPX_OK;
}

void tag_set_free(tag_set *set)
{
    free(set->list.bytes);
    free(set->values.bytes);
}
