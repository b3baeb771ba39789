#include "format/single.h"

#include "base/error.h"
#include "base/view.h"
#include "format/inflate.h"

typedef struct single_image {
    file_page page;
    /* The same pixels as other samples, by their flags. Each is made when it is first needed. */
    const file_page *variants[PARSE_SAMPLES / PARSE_COLOURS + 1];
    bool has_metadata;
    wpx_metadata metadata;
} single_image;

static wpx_status locate(const file_page *page, uint64_t first, size_t count, byte_range *ranges,
                         wpx_error *error)
{
    (void)first;
    (void)error;
    for (size_t i = 0; i < count; i++)
        ranges[i] = (byte_range){0, page->source->size};
    return WPX_OK;
}

file_page page_of_source(const byte_source *source, uint32_t height, uint32_t width,
                         uint32_t samples, wpx_dtype dtype)
{
    bool colour = samples == 3 || samples == 4;
    uint8_t bits = (uint8_t)(8 * dtype_size(dtype));
    return (file_page){.source = source,
                       .width = width,
                       .height = height,
                       .depth = 1,
                       .planes = 1,
                       .samples = samples,
                       .chunk_width = width,
                       .chunk_height = height,
                       .chunk_depth = 1,
                       .dtype = dtype,
                       .value_bits = dtype == WPX_BOOL ? 1 : bits,
                       .compression = "none",
                       .bits = bits,
                       .predictor = 1,
                       .photometric = colour ? PHOTOMETRIC_RGB : PHOTOMETRIC_BLACK_IS_ZERO,
                       .orientation = 1,
                       .listed_chunks = 1,
                       .locate = locate};
}

file_page *single_make_page(wpx_file *file, uint32_t height, uint32_t width, uint32_t samples,
                            wpx_dtype dtype)
{
    single_image *state = file->state = file_arena_take(&file->arena, 1, sizeof *state);
    if (!state)
        return NULL;
    state->page = page_of_source(&file->source, height, width, samples, dtype);
    return &state->page;
}

file_page single_page_of(wpx_file *file, const image_facts *facts)
{
    file_page page =
        page_of_source(&file->source, facts->height, facts->width, facts->samples, facts->dtype);
    page.codec = facts->codec;
    page.compression = facts->compression;
    page.value_bits = facts->bits;
    page.orientation = facts->orientation;
    return page;
}

static wpx_status take_palette(wpx_file *file, file_page *page, wpx_error *error)
{
    uint16_t (*palette)[PALETTE_ENTRIES] = file_arena_take(&file->arena, 3, sizeof *palette);
    if (!palette)
        return FAIL_MEMORY(error);
    for (size_t channel = 0; channel < 3; channel++)
        for (size_t i = 0; i < PALETTE_ENTRIES; i++)
            palette[channel][i] = 257 * (uint8_t)(image_palette(page->image)[i] >> 8 * channel);
    page->palette = (const uint16_t *)palette;
    page->photometric = PHOTOMETRIC_PALETTE;
    return WPX_OK;
}

static wpx_status parse_page(wpx_file *file, unsigned flags, file_page *page, wpx_error *error)
{
    image_header *header = file_arena_take(&file->arena, 1, sizeof *header);
    if (!header)
        return FAIL_MEMORY(error);
    TRY(file->format->parse(&file->source, NULL, PARSE_METADATA | flags, header, error));
    const image_facts *facts = &header->facts;
    *page = single_page_of(file, facts);
    page->image = header;
    page->sample_flags = (uint8_t)flags;
    page->extra_samples = facts->has_alpha;
    page->alpha = facts->has_alpha ? ALPHA_STRAIGHT : ALPHA_UNSPECIFIED;
    if (facts->samples == 4 && !facts->has_alpha)
        page->photometric = PHOTOMETRIC_CMYK;
    return facts->indexed ? take_palette(file, page, error) : WPX_OK;
}

static wpx_status open_image(wpx_file *file, wpx_error *error)
{
    single_image *state = file->state = file_arena_take(&file->arena, 1, sizeof *state);
    if (!state)
        return FAIL_MEMORY(error);
    state->variants[0] = &state->page;
    return parse_page(file, 0, &state->page, error);
}

void single_set_key(file_array *array, const file_page *page)
{
    array->key = page;
    array->ndim = page->samples > 1 ? 3 : 2;
    array->axes[0] = (array_axis){'Y', AXIS_ROW, page->height};
    array->axes[1] = (array_axis){'X', AXIS_COLUMN, page->width};
    array->axes[2] = (array_axis){'S', AXIS_SAMPLE, page->samples};
}

static wpx_status choose_samples(file_array *array, unsigned flags, wpx_error *error)
{
    single_image *state = array->file->state;
    const file_page **variant = &state->variants[flags / PARSE_COLOURS];
    if (!*variant) {
        file_page *page = file_arena_take(&array->file->arena, 1, sizeof *page);
        TRY(page ? parse_page(array->file, flags, page, error) : FAIL_MEMORY(error));
        if (page->width != state->page.width || page->height != state->page.height)
            return source_fail_changed(error);
        *variant = page;
    }
    single_set_key(array, *variant);
    return WPX_OK;
}

wpx_status single_count_pages(wpx_file *file, uint64_t *count, wpx_error *error)
{
    (void)file;
    (void)error;
    *count = 1;
    return WPX_OK;
}

wpx_status single_count_series(wpx_file *file, size_t *count, wpx_error *error)
{
    (void)file;
    (void)error;
    *count = 1;
    return WPX_OK;
}

wpx_status single_select(wpx_file *file, const wpx_source *part, size_t level_count,
                         file_array *array, wpx_error *error)
{
    uint64_t number;
    TRY(file_page_number(part->by_page ? part->page : 0, 1, &number, error));
    TRY(file_check_series(part, 1, error));
    *array = (file_array){.kind = part->by_page ? "page" : file->format->name,
                          .name = "",
                          .level_count = level_count,
                          .file = file};
    return file_check_level(part, level_count, error);
}

static wpx_status select_image(wpx_file *file, const wpx_source *part, file_array *array,
                               wpx_error *error)
{
    TRY(single_select(file, part, 1, array, error));
    const file_page *page = &((const single_image *)file->state)->page;
    array->full_width = page->width;
    single_set_key(array, page);
    return WPX_OK;
}

static wpx_status take_profile_room(wpx_file *file, size_t size, uint8_t **bytes, wpx_error *error)
{
    if (size > file->limits.metadata_bytes)
        return FAIL(error, WPX_ERROR_LIMIT,
                    "the ICC profile has %zu bytes or more, which is above the limit of %zu; "
                    "max_metadata_bytes raises it",
                    size, (size_t)file->limits.metadata_bytes);
    *bytes = file_arena_take(&file->arena, size + 1, 1);
    return *bytes ? WPX_OK : FAIL_MEMORY(error);
}

wpx_status single_read_profile(wpx_file *file, byte_range stored, bool deflated,
                               wpx_metadata *metadata, wpx_error *error)
{
    size_t size = stored.size;
    if (size == 0)
        return WPX_OK;
    uint8_t *bytes;
    TRY(take_profile_room(file, size, &bytes, error));
    TRY(source_read(&file->source, stored.offset, size, bytes, error));
    if (deflated) {
        reader stream = {bytes, size};
        size = inflate_metadata(stream, NULL, min_size(file->limits.metadata_bytes, INT64_MAX) + 1);
        TRY(take_profile_room(file, size, &bytes, error));
        size = inflate_metadata(stream, bytes, size);
    }
    metadata->icc_profile = size > 0 ? bytes : NULL;
    metadata->icc_profile_size = size;
    return WPX_OK;
}

static wpx_status read_metadata(wpx_file *file, const wpx_source *part, wpx_metadata *metadata,
                                wpx_error *error)
{
    (void)part;
    single_image *state = file->state;
    const image_facts *facts = &state->page.image->facts;
    if (!state->has_metadata)
        TRY(single_read_profile(file, facts->icc_profile, facts->icc_is_deflated, &state->metadata,
                                error));
    state->has_metadata = true;
    *metadata = state->metadata;
    return WPX_OK;
}

wpx_status single_count_tags(wpx_file *file, int64_t page, size_t *count, wpx_error *error)
{
    (void)file;
    uint64_t number;
    *count = 0;
    return file_page_number(page, 1, &number, error);
}

const format_methods single_image_methods = {.open = open_image,
                                             .count_pages = single_count_pages,
                                             .count_series = single_count_series,
                                             .select = select_image,
                                             .choose_samples = choose_samples,
                                             .metadata = read_metadata,
                                             .count_tags = single_count_tags};
