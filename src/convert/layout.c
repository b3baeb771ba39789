/* The kind, tiles and pyramid of a converted TIFF: the source's, unless the caller has chosen. */
#include <ctype.h>
#include <math.h>
#include <strings.h>

#include "base/error.h"
#include "base/sizes.h"
#include "convert/conversion.h"
#include "format/tiff/file.h"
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
    if (*is || !c->metadata.has_transform || !tiff_state_of(c->source.file))
        return WPX_OK;
    file_array smallest;
    byte_range first;
    wpx_source part = level_of(c, c->described.level_count - 1);
    TRY(file_select(part.file, &part, &smallest, error));
    TRY(record_chunks(record_of(c->plan.array.key), 0, 1, &first, error));
    *is = record_of(smallest.key)->directory < first.offset;
    return WPX_OK;
}

static wpx_status find_kind(const conversion *c, wpx_tiff_kind *kind, wpx_error *error)
{
    bool cog = false;
    if (c->plan.array.key->tiled)
        TRY(is_cloud_optimized(c, &cog, error));
    *kind = is_ome_kind(c)                             ? WPX_TIFF_OME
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
    const file_page *page = c->plan.array.key;
    if (!writing->predictor && page->predictor > 1 && writing->compression >= WPX_COMPRESSION_LZW &&
        writing->compression <= WPX_COMPRESSION_ZSTD &&
        !misread_by(writing->kind, c->whole.dtype, writing->compression, true))
        writing->predictor = -1;
    if (writing->kind == WPX_TIFF_IMAGEJ || writing->rows_per_strip)
        return WPX_OK;
    if (page->tiled && !writing->tile_height && !writing->tile_width) {
        /* Slats are far wider than a tile should be. */
        enum { USUAL_SIDE = 256 };
        bool usual = page->slats.methods;
        writing->tile_height = usual ? USUAL_SIDE : (uint32_t)round_up(page->chunk_height, 16);
        writing->tile_width = usual ? USUAL_SIDE : (uint32_t)round_up(page->chunk_width, 16);
    }
    if (!writing->levels && c->source.level + 1 < c->described.level_count)
        TRY(count_levels(c, &writing->levels, error));
    if (!writing->levels && !c->writing.kind)
        writing->levels = 1;
    return WPX_OK;
}

typedef struct arrangement {
    char axes[WPX_MAX_DIMS + 1];
    int order[WPX_MAX_DIMS], row;
    wpx_writer *writer;
    bool has_mask;
} arrangement;

static void move_axis(arrangement *a, int from, int to)
{
    char letter = a->axes[from];
    int moved = a->order[from], step = to > from ? 1 : -1;
    for (; from != to; from += step) {
        a->axes[from] = a->axes[from + step];
        a->order[from] = a->order[from + step];
    }
    a->axes[to] = letter;
    a->order[to] = moved;
}

static void sort_for_imagej(arrangement *a, int ndim)
{
    if (a->row > 0 && a->axes[a->row - 1] == 'S')
        move_axis(a, --a->row, ndim - 1);
    int next = 0;
    for (const char *letter = "TZC"; *letter && !strpbrk(a->axes, "IQ"); letter++) {
        const char *found = memchr(a->axes, *letter, (size_t)a->row);
        if (found)
            move_axis(a, (int)(found - a->axes), next++);
    }
}

static wpx_status arrange(const conversion *c, wpx_tiff_kind kind, arrangement *a, wpx_error *error)
{
    const char *given = c->writing.axes;
    int ndim = c->whole.ndim;
    if (ndim < 2 || ndim > WPX_MAX_DIMS)
        __builtin_unreachable(); /* it has been planned, with rows and columns */
    if (given && strlen(given) != (size_t)ndim)
        return FAIL(error, WPX_ERROR_ARGUMENT, "axes is '%s', but what is read has the axes %s",
                    given, c->axes);
    /* Turned pixels, and those of a file that names its axes freely, still lie in rows. */
    bool rename =
        !given && (!strstr(c->axes, "YX") && (c->reading.orient || !strstr(c->axes, "XY")));
    for (int i = 0; i < ndim; i++) {
        int place = c->planned[i];
        a->order[i] = i;
        a->axes[i] = given ? (char)toupper((unsigned char)given[i]) : c->axes[i];
        if (rename && (place == c->plan.row_axis || place == c->plan.column_axis))
            a->axes[i] = place == c->plan.row_axis ? 'Y' : 'X';
        else if (rename && (a->axes[i] == 'Y' || a->axes[i] == 'X'))
            a->axes[i] = 'Q';
    }
    /* Finds the samples axis as the writer will see it. */
    bool samples =
        ndim > 2 && (a->axes[ndim - 1] == 'S' || strncmp(a->axes + ndim - 3, "YX", 2) == 0);
    a->row = ndim - 2 - samples;
    if (kind == WPX_TIFF_IMAGEJ)
        sort_for_imagej(a, ndim);
    return WPX_OK;
}

/* Where planes that were samples have another letter than S, they could be taken for pages. */
static void keep_planes(const conversion *c, const arrangement *a, wpx_write_options *writing)
{
    if (a->row <= 0 || a->row + 2 < c->whole.ndim || a->axes[a->row - 1] == 'S')
        return;
    axis_role role = c->plan.axes[c->planned[a->order[a->row - 1]]].source.role;
    if (role != AXIS_PLANE && role != AXIS_SAMPLE)
        return;
    if (writing->kind != WPX_TIFF_OME && writing->kind != WPX_TIFF_IMAGEJ) {
        writing->layout = WPX_LAYOUT_CHW;
    } else if (writing->photometric == WPX_PHOTOMETRIC_RGB) {
        writing->photometric = WPX_PHOTOMETRIC_MINISBLACK;
        writing->alpha = WPX_ALPHA_DEFAULT;
    }
}

static wpx_status open_writer(conversion *c, const char *path, const int64_t *shape,
                              wpx_write_options *writing, arrangement *a, wpx_error *error)
{
    wpx_error warning;
    wpx_status status = WPX_ERROR_ARGUMENT;
    writing->warning = &warning;
    /* Not every kind and shape of file holds a mask band. */
    for (int with_mask = c->mask != NULL; status == WPX_ERROR_ARGUMENT && with_mask >= 0;
         with_mask--) {
        writing->mask_follows = a->has_mask = with_mask;
        status =
            wpx_writer_open(path, c->whole.ndim, shape, c->whole.dtype, writing, &a->writer, error);
    }
    writing->warning = NULL;
    if (status == WPX_OK && warning.status)
        conversion_warn(c, "%s", warning.message);
    if (status == WPX_OK && c->mask && !a->has_mask)
        conversion_lose(c, "the mask band is left out, as this kind of file holds none");
    return status;
}

static wpx_status open_as(conversion *c, const char *path, wpx_tiff_kind kind, arrangement *a,
                          wpx_error *error)
{
    TRY(arrange(c, kind, a, error));
    int64_t shape[WPX_MAX_DIMS], channels = 1, samples = 1;
    for (int i = 0; i < c->whole.ndim; i++) {
        shape[i] = c->whole.shape[a->order[i]];
        channels = a->axes[i] == 'C' && i < a->row ? shape[i] : channels;
        samples = a->axes[i] == 'S' || a->axes[i] == 'C' ? shape[i] : samples;
    }
    wpx_metadata metadata = c->metadata;
    wpx_write_options writing = c->writing;
    metadata.has_transform &= c->model.count == 0;
    writing.metadata = &metadata;
    writing.axes = a->axes;
    writing.layout = WPX_LAYOUT_DEFAULT;
    writing.kind = kind;
    writing.progress = NULL;
    /* The other kinds' names, such as a slide's "Baseline", are the reader's. */
    if (!writing.name &&
        (strcmp(c->described.kind, "ome") == 0 || strcmp(c->described.kind, "shaped") == 0))
        writing.name = c->described.name;
    keep_planes(c, a, &writing);
    TRY(keep_chunks(c, &writing, error));

    bool hyperstack = kind == WPX_TIFF_OME || kind == WPX_TIFF_IMAGEJ;
    bool with_items = kind == WPX_TIFF_IMAGEJ && c->imagej_items[1].count;
    bool names_fit = metadata.channel_name_count == (size_t)channels ||
                     (!hyperstack && metadata.channel_name_count == (size_t)samples);
    if (with_items || (!names_fit && !c->own_names))
        metadata.channel_name_count = 0;
    if (with_items) {
        memcpy((wpx_tag_value *)writing.tags + writing.tag_count, c->imagej_items,
               sizeof c->imagej_items);
        writing.tag_count += COUNT_OF(c->imagej_items);
    }
    TRY(open_writer(c, path, shape, &writing, a, error));
    if (c->has_imagej_items && !with_items)
        conversion_lose(c, "ImageJ's info, colour tables, overlays and plane labels are left out");
    if (c->metadata.channel_name_count && !names_fit)
        conversion_lose(c, "channel names are left out: they need an axis C before the rows");
    return WPX_OK;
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
    status = conversion_check_losses(c, error);
    if (status == WPX_OK)
        status = convert_blocks(c, a.order, a.row, a.writer, error);
    if (status == WPX_OK && a.has_mask) {
        status = convert_blocks(c->mask, (int[]){0, 1}, 0, a.writer, error);
        if (c->mask->warning.status)
            conversion_warn_of_damage(c, &c->mask->warning);
    }
    if (status == WPX_OK)
        return wpx_writer_finish(a.writer, route, error);
    wpx_writer_abort(a.writer);
    return status;
}
