/* How an array lies in a TIFF: its pages, levels and chunks. */
#ifndef WPX_FORMAT_TIFF_WRITE_PLAN_H
#define WPX_FORMAT_TIFF_WRITE_PLAN_H

#include "warpix.h"

/* Enough levels to halve a side of 31 bits down to one pixel. */
#define MOST_LEVELS 32

typedef struct plan_level {
    uint32_t height, width;
    uint32_t chunk_height, chunk_width;
    size_t across, chunks; /* in a row of chunks, and in a plane */
} plan_level;

typedef struct tiff_plan {
    wpx_tiff_kind kind;
    wpx_dtype dtype;
    int ndim;
    int64_t shape[WPX_MAX_DIMS];
    char axes[WPX_MAX_DIMS + 1];
    /* The axes are: those of pages, one of separate planes, rows, columns, and one of samples. Only
     * an array of under two axes lacks rows or columns, whose place is then negative. */
    int page_axes, row_axis;
    bool has_planes, has_samples;
    size_t pages;
    /* The file may end after any step along the first axis, which has `step_pages` pages. If it
     * `grows`, it has no end of its own, and `shape` has the length that plan_set_length gave. */
    bool open_ended, grows;
    size_t step_pages;
    bool labels_once;         /* ImageJ's labels are written for the first channels only */
    uint32_t planes, samples; /* at least one of them is 1 */

    wpx_compression compression;
    uint16_t predictor, photometric;
    uint16_t subsampling[2]; /* of YCbCr: across and down */
    uint32_t extra_samples;
    uint16_t first_extra; /* TIFF's number for the meaning of the first extra sample */
    /* The samples mean what the metadata's band_meanings say, and have its colour table. */
    bool takes_meanings, takes_colormap;
    bool is_mask; /* the file's mask band, and not its image */
    bool tiled;
    int level_count;
    plan_level levels[MOST_LEVELS];
} tiff_plan;

/* Plans a file, and checks the options against the array. Their metadata is NULL, or has the
 * library's own struct_size. `path` may be NULL. */
wpx_status tiff_make_plan(int ndim, const int64_t *shape, wpx_dtype dtype,
                          const wpx_write_options *options, const char *path, tiff_plan *plan,
                          wpx_error *error);

/* Gives the first axis of an open-ended plan another length. */
static inline void plan_set_length(tiff_plan *plan, size_t steps)
{
    plan->shape[0] = (int64_t)steps;
    plan->pages = steps * plan->step_pages;
}

/* Returns why ImageJ or Bio-Formats would not give the pixels of a file of their kind that is
 * stored so, or NULL. */
const char *misread_by(wpx_tiff_kind kind, wpx_dtype dtype, wpx_compression compression,
                       bool has_predictor);

/* Plans the mask band of an image, with the same levels and chunks. */
wpx_status tiff_plan_mask(const tiff_plan *image, tiff_plan *mask, wpx_error *error);

/* The step of tiff_make_plan that names the axes and gives them their roles. */
wpx_status plan_axes(tiff_plan *plan, const wpx_write_options *options, wpx_error *error);

/* Returns the length of the axis of pages with this letter, or 1 if there is none. */
int64_t plan_length(const tiff_plan *plan, char letter);

/* Returns the bytes of a stored row, in which a bool takes one bit. */
size_t plan_row_bytes(const tiff_plan *plan, size_t width);

static inline bool is_hyperstack(const tiff_plan *plan)
{
    return plan->kind == WPX_TIFF_OME || plan->kind == WPX_TIFF_IMAGEJ;
}

/* Returns the samples of a pixel, however they are stored. */
static inline size_t plan_bands(const tiff_plan *plan)
{
    return (size_t)plan->planes * plan->samples;
}

static inline bool is_float_dtype(wpx_dtype dtype)
{
    return dtype == WPX_FLOAT16 || dtype == WPX_FLOAT32 || dtype == WPX_FLOAT64;
}

static inline bool is_complex_dtype(wpx_dtype dtype)
{
    return dtype == WPX_COMPLEX64 || dtype == WPX_COMPLEX128;
}

#endif
