/* The kind, tiles and pyramid of a converted TIFF: the source's, unless the caller has chosen. */
#include <math.h>
#include <strings.h>

#include "base/error.h"
#include "base/sizes.h"
#include "run/convert/conversion.h"
#include "source/source.h"

static bool is_named_ome(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot && dot - path >= 4 && strncasecmp(dot - 4, ".ome", 4) == 0;
}

static wpx_source level_of(const conversion *c, size_t level)
{
    wpx_source part = c->source;
    part.level = level;
    return part;
}

/* GDAL says so after the header. Others only put all directories before the pixels. */
static wpx_status is_cloud_optimized(const conversion *c, bool *is, wpx_error *error)
{
    static const char mark[] = "LAYOUT=IFDS_BEFORE_DATA";
    const byte_source *bytes = file_source(c->source.file);
    char start[128];
    size_t size = min_size(sizeof start, bytes->size);
    TRY(source_read(bytes, 0, size, start, error));
    *is = memmem(start, size, mark, sizeof mark - 1) != NULL;
    if (*is || c->described.level_count < 2 || !c->metadata.has_transform)
        return WPX_OK;
    file_array smallest;
    chunk_range first;
    wpx_source part = level_of(c, c->described.level_count - 1);
    TRY(file_select(part.file, &part, &smallest, error));
    TRY(page_chunks(c->plan.array.key, 0, 1, &first, error));
    *is = smallest.key->directory < first.offset;
    return WPX_OK;
}

static wpx_status find_kind(const conversion *c, wpx_tiff_kind *kind, wpx_error *error)
{
    bool cog = false;
    if (c->plan.array.key->tiled)
        TRY(is_cloud_optimized(c, &cog, error));
    *kind = strcmp(c->described.kind, "ome") == 0      ? WPX_TIFF_OME
            : strcmp(c->described.kind, "imagej") == 0 ? WPX_TIFF_IMAGEJ
            : cog                                      ? WPX_TIFF_COG
                                                       : WPX_TIFF_DEFAULT;
    return WPX_OK;
}

/* Our levels halve, so it can take more of them to get as small as the source's. */
static wpx_status count_levels(const conversion *c, int *levels, wpx_error *error)
{
    wpx_source part = level_of(c, c->described.level_count - 1);
    wpx_description smallest = WPX_INIT(wpx_description);
    TRY(wpx_describe(&part, &smallest, error));
    const slice *plan = &c->plan;
    double kept = plan->resized ? plan->resize.shape.axes[1].total
                                : (double)plan->axes[plan->column_axis].length;
    double share = fmin(kept / (double)plan->axes[plan->column_axis].source.length, 1);
    *levels = 1 + (int)fmax(rint(log2(share * smallest.downsample / c->described.downsample)), 0);
    return WPX_OK;
}

static wpx_status keep_chunks(const conversion *c, wpx_write_options *writing, wpx_error *error)
{
    const tiff_page *page = c->plan.array.key;
    if (!writing->predictor && page->predictor > 1 && writing->compression >= WPX_COMPRESSION_LZW &&
        writing->compression <= WPX_COMPRESSION_ZSTD)
        writing->predictor = -1;
    if (writing->kind == WPX_TIFF_IMAGEJ || writing->rows_per_strip)
        return WPX_OK;
    if (page->tiled && !writing->tile_height && !writing->tile_width) {
        writing->tile_height = (uint32_t)round_up(page->chunk_height, 16);
        writing->tile_width = (uint32_t)round_up(page->chunk_width, 16);
    }
    if (!writing->levels && c->source.level + 1 < c->described.level_count)
        TRY(count_levels(c, &writing->levels, error));
    return WPX_OK;
}

/* OME and ImageJ know only these, so another axis of pages takes a letter that is free. */
static void name_pages(char *axes, int row)
{
    for (int i = row - 1; i >= 0; i--)
        for (const char *letter = "ZTC"; *letter && strchr("IQ", axes[i]); letter++)
            if (!strchr(axes, *letter))
                axes[i] = *letter;
}

static void sort_for_imagej(char *axes, int *order, int row)
{
    int next = 0;
    for (const char *letter = "TZC"; *letter; letter++) {
        char *found = memchr(axes + next, *letter, (size_t)(row - next));
        if (!found)
            continue;
        int at = (int)(found - axes), moved = order[at];
        order[at] = order[next];
        order[next] = moved;
        axes[at] = axes[next];
        axes[next++] = *letter;
    }
}

typedef struct arrangement {
    int order[WPX_MAX_DIMS], row;
    wpx_writer *writer;
} arrangement;

static wpx_status open_as(const conversion *c, const char *path, wpx_tiff_kind kind, arrangement *a,
                          wpx_error *error)
{
    wpx_write_options writing = c->writing;
    int ndim = c->whole.ndim;
    char axes[WPX_MAX_DIMS + 1] = "";
    if (writing.axes && strlen(writing.axes) != (size_t)ndim)
        return FAIL(error, WPX_ERROR_ARGUMENT, "axes is '%s', but what is read has the axes %s",
                    writing.axes, c->axes);
    memcpy(axes, writing.axes ? writing.axes : c->axes, (size_t)ndim);
    for (int i = 0; i < ndim; i++) {
        a->order[i] = i;
        if (c->planned[i] == c->plan.row_axis)
            a->row = i;
    }
    /* Turned pixels, and those of a file that names its axes freely, still lie in rows. */
    for (int i = 0; i < ndim && !writing.axes; i++) {
        int place = c->planned[i];
        if (c->reading.orient || !strchr(c->axes, 'Y') || !strchr(c->axes, 'X'))
            axes[i] = place == c->plan.row_axis      ? 'Y'
                      : place == c->plan.column_axis ? 'X'
                      : strchr("YX", axes[i])        ? 'Q'
                                                     : axes[i];
    }
    if (strchr(axes, 'Y'))
        a->row = (int)(strchr(axes, 'Y') - axes);
    if (kind == WPX_TIFF_OME || kind == WPX_TIFF_IMAGEJ)
        name_pages(axes, a->row);
    if (kind == WPX_TIFF_IMAGEJ)
        sort_for_imagej(axes, a->order, a->row);
    int64_t shape[WPX_MAX_DIMS];
    for (int i = 0; i < ndim; i++)
        shape[i] = c->whole.shape[a->order[i]];
    writing.axes = axes;
    writing.layout = WPX_LAYOUT_DEFAULT;
    writing.kind = kind;
    writing.progress = NULL;
    TRY(keep_chunks(c, &writing, error));
    return wpx_writer_open(path, ndim, shape, c->whole.dtype, &writing, &a->writer, error);
}

wpx_status convert_to_tiff(conversion *c, const char *path, wpx_route *route, wpx_error *error)
{
    wpx_tiff_kind kind = c->writing.kind;
    if (!kind && is_named_ome(path))
        kind = WPX_TIFF_OME;
    bool inherited = !kind;
    if (inherited)
        TRY(find_kind(c, &kind, error));
    arrangement a = {0};
    wpx_error refusal;
    wpx_status status = open_as(c, path, kind, &a, &refusal);
    if (inherited && kind && (status == WPX_ERROR_ARGUMENT || status == WPX_ERROR_UNSUPPORTED)) {
        conversion_warn(c, "it becomes a plain TIFF (%s)", refusal.message);
        status = open_as(c, path, WPX_TIFF_SHAPED, &a, &refusal);
    }
    if (status != WPX_OK)
        return error_copy(error, &refusal);
    status = convert_blocks(c, a.order, a.row, a.writer, error);
    if (status == WPX_OK)
        return wpx_writer_finish(a.writer, route, error);
    wpx_writer_abort(a.writer);
    return status;
}
