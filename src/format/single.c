#include "format/single.h"

#include "base/error.h"
#include "base/view.h"

typedef struct single_image {
    file_page page;
    const void *icc_profile; /* once it has been read */
} single_image;

static wpx_status locate(const file_page *page, uint64_t first, size_t count, byte_range *ranges,
                         wpx_error *error)
{
    (void)first;
    (void)error;
    if (count > 0)
        *ranges = (byte_range){0, page->source->size};
    return WPX_OK;
}

file_page *single_make_page(wpx_file *file, uint32_t height, uint32_t width, uint32_t samples,
                            wpx_dtype dtype)
{
    single_image *state = file->state = file_arena_take(&file->arena, 1, sizeof *state);
    if (!state)
        return NULL;
    bool colour = samples == 3 || samples == 4;
    uint8_t bits = (uint8_t)(8 * dtype_size(dtype));
    state->page = (file_page){.source = &file->source,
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
    return &state->page;
}

static wpx_status open_image(wpx_file *file, wpx_error *error)
{
    image_header *header = file_arena_take(&file->arena, 1, sizeof *header);
    if (!header)
        return FAIL_MEMORY(error);
    TRY(file->format->parse(&file->source, NULL, PARSE_METADATA, header, error));
    const image_facts *facts = &header->facts;
    file_page *page =
        single_make_page(file, facts->height, facts->width, facts->samples, facts->dtype);
    if (!page)
        return FAIL_MEMORY(error);
    page->image = header;
    page->codec = facts->codec;
    page->compression = facts->compression;
    page->value_bits = facts->bits;
    page->orientation = facts->orientation;
    page->extra_samples = facts->has_alpha;
    page->alpha = facts->has_alpha ? ALPHA_STRAIGHT : ALPHA_UNSPECIFIED;
    if (facts->samples == 4 && !facts->has_alpha)
        page->photometric = PHOTOMETRIC_CMYK;
    return WPX_OK;
}

static wpx_status count_pages(wpx_file *file, uint64_t *count, wpx_error *error)
{
    (void)file;
    (void)error;
    *count = 1;
    return WPX_OK;
}

static wpx_status count_series(wpx_file *file, size_t *count, wpx_error *error)
{
    (void)file;
    (void)error;
    *count = 1;
    return WPX_OK;
}

static wpx_status select_image(wpx_file *file, const wpx_source *part, file_array *array,
                               wpx_error *error)
{
    uint64_t number;
    TRY(file_page_number(part->by_page ? part->page : 0, 1, &number, error));
    TRY(file_check_series(part, 1, error));
    TRY(file_check_level(part, 1, error));
    const file_page *page = &((const single_image *)file->state)->page;
    *array = (file_array){.ndim = page->samples > 1 ? 3 : 2,
                          .axes = {{'Y', AXIS_ROW, page->height},
                                   {'X', AXIS_COLUMN, page->width},
                                   {'S', AXIS_SAMPLE, page->samples}},
                          .key = page,
                          .kind = part->by_page ? "page" : file->format->name,
                          .name = "",
                          .level_count = 1,
                          .full_width = page->width,
                          .file = file};
    return WPX_OK;
}

static wpx_status read_metadata(wpx_file *file, const wpx_source *part, wpx_metadata *metadata,
                                wpx_error *error)
{
    (void)part;
    single_image *state = file->state;
    byte_range profile = state->page.image->facts.icc_profile;
    if (profile.size > file->limits.metadata_bytes)
        return FAIL(error, WPX_ERROR_LIMIT,
                    "the ICC profile has %zu bytes, which is above the limit of %zu; "
                    "max_metadata_bytes raises it",
                    (size_t)profile.size, (size_t)file->limits.metadata_bytes);
    if (profile.size > 0 && !state->icc_profile) {
        void *bytes = file_arena_take(&file->arena, profile.size, 1);
        TRY(bytes ? source_read(&file->source, profile.offset, profile.size, bytes, error)
                  : FAIL_MEMORY(error));
        state->icc_profile = bytes;
    }
    metadata->icc_profile = state->icc_profile;
    metadata->icc_profile_size = profile.size;
    return WPX_OK;
}

static wpx_status count_tags(wpx_file *file, int64_t page, size_t *count, wpx_error *error)
{
    (void)file;
    uint64_t number;
    *count = 0;
    return file_page_number(page, 1, &number, error);
}

const format_methods single_image_methods = {.open = open_image,
                                             .count_pages = count_pages,
                                             .count_series = count_series,
                                             .select = select_image,
                                             .metadata = read_metadata,
                                             .count_tags = count_tags};
