/* Whole files: all that can be asked of their headers, and the pixels of small ones. */
#include "fuzz.h"

/* Of pages, series and levels. */
enum { MOST_PARTS = 4 };

/* Results are stored here, so that the sanitizers see every byte that they point to. */
static volatile size_t seen;

static void look_at(const char *text)
{
    seen = text ? strlen(text) : 0;
}

static void look_at_metadata(const wpx_source *part)
{
    wpx_metadata metadata = WPX_INIT(wpx_metadata);
    wpx_error error;
    if (!succeeded(wpx_get_metadata(part, &metadata, &error), &error))
        return;
    for (size_t i = 0; metadata.size_axes[i]; i++)
        look_at(metadata.units[i]);
    for (size_t i = 0; i < metadata.channel_name_count; i++)
        look_at(metadata.channel_names[i]);
    look_at(metadata.description);
    for (size_t i = 0; i < metadata.icc_profile_size; i++)
        seen = ((const uint8_t *)metadata.icc_profile)[i];
}

static void look_at_tags(wpx_file *file, int64_t page)
{
    size_t count;
    wpx_error error;
    if (!succeeded(wpx_tag_count(file, page, &count, &error), &error))
        return;
    for (size_t i = 0; i < count; i++) {
        wpx_tag tag = WPX_INIT(wpx_tag);
        if (!succeeded(wpx_tag_at(file, page, i, &tag, &error), &error) || tag.bytes > MOST_PIXELS)
            continue;
        look_at(tag.name);
        void *values = malloc(tag.bytes);
        (void)succeeded(wpx_tag_read(file, page, i, values, &error), &error);
        free(values);
    }
}

/* A small part must have the shape that was described. Of a large one, the far corner is read. */
static bool read_part(wpx_source part, const wpx_description *description)
{
    wpx_index corner[WPX_MAX_DIMS];
    double elements = 1;
    for (int axis = 0; axis < description->ndim; axis++) {
        CHECK(description->shape[axis] >= 0);
        elements *= (double)description->shape[axis];
        corner[axis] = (wpx_index){WPX_INDEX_SLICE, -1, WPX_INDEX_OPEN, 1};
    }
    bool whole = elements <= MOST_PIXELS;
    part.index = corner;
    part.index_count = whole ? 0 : (size_t)description->ndim;
    wpx_array *array = read_cleanly(&part, (wpx_read_options)WPX_INIT(wpx_read_options), CPU);
    if (!array)
        return false;
    const wpx_view *view = wpx_array_view(array);
    CHECK(view->dtype == description->dtype && view->ndim == description->ndim);
    for (int axis = 0; whole && axis < view->ndim; axis++)
        CHECK(view->shape[axis] == description->shape[axis]);
    wpx_array_release(array);
    return true;
}

static bool explore_part(wpx_source part, size_t *level_count)
{
    wpx_description description = WPX_INIT(wpx_description);
    wpx_error error;
    if (!succeeded(wpx_describe(&part, &description, &error), &error))
        return false;
    CHECK(strlen(description.axes) == (size_t)description.ndim);
    look_at(description.name);
    look_at_metadata(&part);
    *level_count = description.level_count;
    return read_part(part, &description);
}

bool explore(input bytes, bool salvage)
{
    wpx_source source = source_in(bytes), part = WPX_INIT(wpx_source);
    wpx_info info = WPX_INIT(wpx_info);
    wpx_error error;
    (void)succeeded(wpx_get_info(&source, &info, &error), &error);
    if (!succeeded(wpx_open(&source, salvage, &part.file, &error), &error))
        return false;

    bool accepted = false;
    size_t series_count, levels = 1;
    if (!succeeded(wpx_file_series_count(part.file, &series_count, &error), &error))
        series_count = 1;
    for (part.series = 0; part.series < series_count && part.series < MOST_PARTS; part.series++)
        for (part.level = 0, levels = 1; part.level < levels && part.level < MOST_PARTS;
             part.level++)
            accepted |= explore_part(part, &levels) && part.series == 0 && part.level == 0;

    uint64_t page_count;
    (void)succeeded(wpx_file_page_count(part.file, &page_count, &error), &error);
    part = (wpx_source){.struct_size = sizeof part, .file = part.file, .by_page = true, .page = -1};
    (void)explore_part(part, &levels);
    look_at_tags(part.file, 0);
    wpx_file_release(part.file);
    return accepted;
}

static bool explore_and_convert(input in)
{
    wpx_source source = source_in(in);
    source.by_page = true;
    wpx_read_options options = WPX_INIT(wpx_read_options);
    options.orient = options.salvage = true;
    options.mode = WPX_MODE_RGB;
    wpx_array_release(read_cleanly(&source, options, CPU));
    return explore(in, false);
}

bool fuzz_jpeg_header(input in)
{
    return explore_and_convert(in);
}

bool fuzz_tiff_header(input in)
{
    bool accepted = explore_and_convert(in);
    if (!accepted)
        (void)explore(in, true);
    return accepted;
}

/* A patch also takes some of the restart intervals through the kernels. */
bool fuzz_ndpi(input in)
{
    wpx_source patch = source_in(in);
    patch.has_region = true;
    patch.top = patch.height = 11;
    patch.left = patch.width = 27;
    bool same = compare_routes(&patch, (wpx_read_options)WPX_INIT(wpx_read_options)) == SAME;
    return fuzz_tiff_header(in) && same;
}
