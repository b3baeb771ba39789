#include "format/tiff/write/plan.h"

#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "base/sizes.h"
#include "base/view.h"
#include "format/jpeg/write.h"
#include "format/map.h"
#include "format/page.h"
#include "format/tiff/gdal.h"

#define STRIP_BYTES (256 * KIB)
#define MOST_CHUNK_BYTES (2048 * MIB)
#define MOST_ARRAY_BYTES ((size_t)1 << 58)
enum { PYRAMID_TILE = 256, COG_TILE = 512, TILE_STEP = 16 };

static bool ends_in(const char *path, const char *end)
{
    size_t length = path ? strlen(path) : 0;
    return length >= strlen(end) && strcasecmp(path + length - strlen(end), end) == 0;
}

static wpx_status check_constants(const wpx_write_options *options, wpx_error *error)
{
    const struct {
        const char *name;
        unsigned value, most;
    } constants[] = {{"kind", options->kind, WPX_TIFF_COG},
                     {"layout", options->layout, WPX_LAYOUT_CHW},
                     {"compression", options->compression, WPX_COMPRESSION_JPEG},
                     {"reduction", options->reduction, WPX_REDUCE_NEAREST},
                     {"photometric", options->photometric, WPX_PHOTOMETRIC_CMYK},
                     {"alpha", options->alpha, WPX_ALPHA_STRAIGHT}};
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        if (constants[i].value > constants[i].most)
            return FAIL(error, WPX_ERROR_ARGUMENT, "%d is no value for %s", (int)constants[i].value,
                        constants[i].name);
    return WPX_OK;
}

static wpx_status take_shape(tiff_plan *plan, const int64_t *shape, wpx_error *error)
{
    if (plan->ndim < 0 || plan->ndim > WPX_MAX_DIMS || (plan->ndim > 0 && !shape))
        return FAIL(error, WPX_ERROR_ARGUMENT, "a shape must have 0 to %d axes", WPX_MAX_DIMS);
    wpx_view view = {.ndim = plan->ndim};
    size_t bytes = dtype_size(plan->dtype);
    bool negative = false, too_long = false;
    for (int i = 0; i < plan->ndim; i++) {
        /* A growing axis is planned with a length that suggests no colours. */
        plan->grows |= i == 0 && shape[i] == WPX_GROWING;
        if (i > 0 && shape[i] == WPX_GROWING)
            return FAIL(error, WPX_ERROR_ARGUMENT, "only the first axis of a shape can grow");
        int64_t length = view.shape[i] = plan->shape[i] = i == 0 && plan->grows ? 2 : shape[i];
        negative |= length < 0;
        too_long |= length > INT32_MAX;
        bytes = multiply_saturating(bytes, (size_t)length);
    }
    if (negative)
        return FAIL(error, WPX_ERROR_ARGUMENT, "shape %s has a negative length",
                    view_shape_text(&view).text);
    if (bytes == 0 || too_long || bytes > MOST_ARRAY_BYTES)
        return FAIL(error, WPX_ERROR_ARGUMENT, "a TIFF cannot hold shape %s, which is %s",
                    view_shape_text(&view).text, bytes ? "too large" : "empty");
    return WPX_OK;
}

static wpx_status check_dtype(const tiff_plan *plan, wpx_error *error)
{
    wpx_dtype dtype = plan->dtype;
    const char *name = dtype_name(dtype);
    if (dtype == WPX_BFLOAT16)
        return FAIL(error, WPX_ERROR_ARGUMENT, "a TIFF cannot hold bfloat16; cast it to float32");
    if (dtype == WPX_BOOL && plan->samples > 1)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "bool is not written with %u samples a pixel; put the channels before the "
                    "rows, or cast it to uint8",
                    plan->samples);
    if (plan->kind == WPX_TIFF_OME &&
        (dtype == WPX_INT64 || dtype == WPX_UINT64 || dtype == WPX_FLOAT16))
        return FAIL(error, WPX_ERROR_ARGUMENT, "OME-TIFF cannot hold %s", name);
    if (plan->kind != WPX_TIFF_IMAGEJ)
        return WPX_OK;
    if (dtype != WPX_UINT8 && dtype != WPX_UINT16 && dtype != WPX_INT16 && dtype != WPX_FLOAT32)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "an ImageJ file cannot hold %s, only uint8, uint16, int16 and float32", name);
    if (plan->samples > 1 && (dtype != WPX_UINT8 || plan->samples < 3 || plan->samples > 4))
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "an ImageJ file cannot hold %u samples of %s a pixel, only 3 or 4 of uint8; "
                    "put the channels before the rows",
                    plan->samples, name);
    return WPX_OK;
}

static bool colormap_fits(const tiff_plan *plan, const wpx_write_options *options)
{
    size_t count = options->metadata->colormap_count;
    /* The table of an 8-bit image does not hold for wider values that were computed from it. */
    if (plan->dtype == WPX_UINT16 && count == (size_t)3 << 8)
        return false;
    return count && count % 3 == 0 && (plan->dtype == WPX_UINT8 || plan->dtype == WPX_UINT16) &&
           count <= (size_t)3 << 8 * dtype_size(plan->dtype) && plan_bands(plan) <= 2 &&
           plan->compression != WPX_COMPRESSION_JPEG;
}

static bool has_meanings_of(const tiff_plan *plan, const wpx_metadata *metadata,
                            uint16_t photometric, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (i >= plan_bands(plan) || !metadata->band_meanings[i] ||
            strcasecmp(metadata->band_meanings[i], implied_meaning(photometric, i)) != 0)
            return false;
    return true;
}

static wpx_photometric photometric_of_meanings(const tiff_plan *plan, const wpx_metadata *metadata)
{
    if (is_complex_dtype(plan->dtype) || plan->dtype == WPX_BOOL)
        return WPX_PHOTOMETRIC_MINISBLACK;
    /* Three samples side by side can only be colours to JPEG and to ImageJ. */
    bool forced = plan->samples > 2 &&
                  (plan->compression == WPX_COMPRESSION_JPEG || plan->kind == WPX_TIFF_IMAGEJ);
    return forced || has_meanings_of(plan, metadata, PHOTOMETRIC_RGB, 3) ? WPX_PHOTOMETRIC_RGB
           : has_meanings_of(plan, metadata, PHOTOMETRIC_CMYK, 4)        ? WPX_PHOTOMETRIC_CMYK
                                                                  : WPX_PHOTOMETRIC_MINISBLACK;
}

/* The options go before the metadata. */
static void take_from_metadata(tiff_plan *plan, const wpx_write_options *options)
{
    const wpx_metadata *metadata = options->metadata;
    if (!metadata)
        return;
    plan->takes_colormap =
        !options->colormap && colormap_fits(plan, options) &&
        (!options->photometric || options->photometric == WPX_PHOTOMETRIC_PALETTE);
    plan->takes_meanings = metadata->band_meanings && metadata->band_count == plan_bands(plan) &&
                           !options->alpha &&
                           (!options->photometric || options->colormap ||
                            options->photometric == photometric_of_meanings(plan, metadata));
}

static wpx_photometric usual_photometric(const tiff_plan *plan, const wpx_write_options *options)
{
    uint32_t count = plan->planes * plan->samples;
    if (options->colormap || plan->takes_colormap)
        return WPX_PHOTOMETRIC_PALETTE;
    if (plan->takes_meanings)
        return photometric_of_meanings(plan, options->metadata);
    /* A map's bands are seldom colours. */
    bool bands =
        plan->has_planes && (plan->axes[plan->page_axes] != 'S' || plan->kind == WPX_TIFF_COG);
    bool colour = bands ? count == 3 && plan->dtype == WPX_UINT8 : count == 3 || count == 4;
    return colour && !is_complex_dtype(plan->dtype) && plan->dtype != WPX_BOOL
               ? WPX_PHOTOMETRIC_RGB
               : WPX_PHOTOMETRIC_MINISBLACK;
}

static wpx_status plan_colours(tiff_plan *plan, const wpx_write_options *options, wpx_error *error)
{
    static const struct {
        const char *name;
        uint16_t code, samples;
    } meanings[] = {[WPX_PHOTOMETRIC_MINISBLACK] = {"minisblack", PHOTOMETRIC_BLACK_IS_ZERO, 1},
                    [WPX_PHOTOMETRIC_MINISWHITE] = {"miniswhite", PHOTOMETRIC_WHITE_IS_ZERO, 1},
                    [WPX_PHOTOMETRIC_RGB] = {"rgb", PHOTOMETRIC_RGB, 3},
                    [WPX_PHOTOMETRIC_PALETTE] = {"palette", PHOTOMETRIC_PALETTE, 1},
                    [WPX_PHOTOMETRIC_CMYK] = {"cmyk", PHOTOMETRIC_CMYK, 4}};
    take_from_metadata(plan, options);
    wpx_photometric chosen =
        options->photometric ? options->photometric : usual_photometric(plan, options);
    uint32_t count = plan->planes * plan->samples;
    uint32_t needed = meanings[chosen].samples + (options->alpha > WPX_ALPHA_NONE);
    if (count < needed)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "photometric %s%s needs %u samples a pixel, but axes \"%s\" give %u",
                    meanings[chosen].name, options->alpha > WPX_ALPHA_NONE ? " with alpha" : "",
                    needed, plan->axes, count);
    plan->photometric = meanings[chosen].code;
    plan->extra_samples = count - meanings[chosen].samples;
    wpx_alpha alpha = options->alpha;
    /* A map's fourth band is more often infrared, whose zeros would hide the other bands. */
    bool is_rgba = chosen == WPX_PHOTOMETRIC_RGB && count == 4 &&
                   (options->photometric || !metadata_is_map(options->metadata));
    if (!alpha)
        alpha = is_rgba ? WPX_ALPHA_STRAIGHT : WPX_ALPHA_NONE;
    plan->first_extra = (uint16_t)(alpha - WPX_ALPHA_NONE);

    if ((chosen == WPX_PHOTOMETRIC_PALETTE) != (options->colormap || plan->takes_colormap))
        return FAIL(error, WPX_ERROR_ARGUMENT, "a colormap and photometric palette go together");
    if (!options->colormap)
        return WPX_OK;
    if (plan->dtype != WPX_UINT8 && plan->dtype != WPX_UINT16)
        return FAIL(error, WPX_ERROR_ARGUMENT, "a colormap is for uint8 or uint16, not %s",
                    dtype_name(plan->dtype));
    size_t colours = (size_t)1 << 8 * dtype_size(plan->dtype);
    if (options->colormap_count != 3 * colours)
        return FAIL(error, WPX_ERROR_ARGUMENT, "a colormap for %s has 3 x %zu values, not %zu",
                    dtype_name(plan->dtype), colours, options->colormap_count);
    return WPX_OK;
}

static wpx_status plan_predictor(tiff_plan *plan, int wanted, wpx_error *error)
{
    bool applies = plan->compression == WPX_COMPRESSION_LZW ||
                   plan->compression == WPX_COMPRESSION_DEFLATE ||
                   plan->compression == WPX_COMPRESSION_ZSTD;
    uint16_t suited = is_complex_dtype(plan->dtype) || plan->dtype == WPX_BOOL ? 1
                      : is_float_dtype(plan->dtype)                            ? 3
                                                                               : 2;
    if (wanted < -1 || wanted > 3)
        return FAIL(error, WPX_ERROR_ARGUMENT, "predictor must be 1, 2 or 3, not %d", wanted);
    if (wanted > 1 && !applies)
        return FAIL(error, WPX_ERROR_ARGUMENT, "predictor %d needs LZW, Deflate or Zstandard",
                    wanted);
    if (wanted > 1 && wanted != suited)
        return FAIL(error, WPX_ERROR_ARGUMENT, "predictor %d is for %s, not %s", wanted,
                    wanted == 2 ? "integers" : "floats", dtype_name(plan->dtype));
    plan->predictor = applies && (wanted > 1 || wanted == -1) ? suited : 1;
    return WPX_OK;
}

static wpx_status plan_jpeg(tiff_plan *plan, wpx_subsampling subsampling, wpx_error *error)
{
    if (plan->dtype != WPX_UINT8)
        return FAIL(error, WPX_ERROR_ARGUMENT, "JPEG compression holds uint8, not %s",
                    dtype_name(plan->dtype));
    if (plan->photometric == PHOTOMETRIC_PALETTE)
        return FAIL(error, WPX_ERROR_ARGUMENT, "JPEG compression cannot hold a palette image");
    if (plan->samples == 1)
        return WPX_OK;
    if (plan->samples != 3 || plan->photometric != PHOTOMETRIC_RGB)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "JPEG compression holds grey, RGB or separate planes, not %u other channels",
                    plan->samples);
    plan->photometric = PHOTOMETRIC_YCBCR;
    plan->subsampling[0] = subsampling == WPX_SUBSAMPLING_444 ? 1 : 2;
    plan->subsampling[1] = subsampling == WPX_SUBSAMPLING_422 ? 1 : plan->subsampling[0];
    return WPX_OK;
}

size_t plan_row_bytes(const tiff_plan *plan, size_t width)
{
    return plan->dtype == WPX_BOOL ? divide_up(width, 8)
                                   : width * plan->samples * dtype_size(plan->dtype);
}

static wpx_status plan_strips(const tiff_plan *plan, uint32_t wanted, plan_level *level,
                              wpx_error *error)
{
    bool jpeg = plan->compression == WPX_COMPRESSION_JPEG;
    size_t step = jpeg ? 8 * plan->subsampling[1] : 1, rows = wanted;
    if (rows < level->height && rows % step != 0)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "rows per strip must be a multiple of %zu for this JPEG compression, not %zu",
                    step, rows);
    if (rows == 0) {
        rows = STRIP_BYTES / max_size(plan_row_bytes(plan, level->width), 1);
        rows = max_size((jpeg ? min_size(rows, JPEG_LONGEST_SIDE) : rows) / step, 1) * step;
    }
    level->chunk_height = (uint32_t)min_size(rows, level->height);
    level->chunk_width = level->width;
    return WPX_OK;
}

static wpx_status count_chunks(const tiff_plan *plan, plan_level *level, wpx_error *error)
{
    uint32_t height = level->chunk_height, width = level->chunk_width;
    if (plan->compression == WPX_COMPRESSION_JPEG && max_size(height, width) > JPEG_LONGEST_SIDE)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "a JPEG strip or tile of %u x %u has a side over %d; use smaller tiles", height,
                    width, JPEG_LONGEST_SIDE);
    if (multiply_saturating(height, plan_row_bytes(plan, width)) > MOST_CHUNK_BYTES)
        return FAIL(error, WPX_ERROR_LIMIT,
                    "a strip or tile of %u x %u is over 2 GiB; use smaller ones", height, width);
    level->across = divide_up(level->width, max_size(width, 1));
    level->chunks = level->across * divide_up(level->height, max_size(height, 1));
    return WPX_OK;
}

static wpx_status plan_tiles(tiff_plan *plan, const wpx_write_options *options, plan_level *level,
                             wpx_error *error)
{
    bool cog = plan->kind == WPX_TIFF_COG, pyramid = options->levels < 0 || options->levels > 1;
    bool asked = options->tile_height || options->tile_width;
    plan->tiled = asked || cog || (pyramid && !options->rows_per_strip);
    if (plan->kind == WPX_TIFF_IMAGEJ && (asked || pyramid))
        return FAIL(error, WPX_ERROR_ARGUMENT, "an ImageJ file has neither tiles nor levels");
    if (plan->tiled && options->rows_per_strip)
        return FAIL(error, WPX_ERROR_ARGUMENT, "rows per strip do not go with tiles%s",
                    cog ? ", which a COG has" : "");
    uint32_t usual = cog ? COG_TILE : PYRAMID_TILE;
    uint32_t height = level->chunk_height = asked ? options->tile_height : usual;
    uint32_t width = level->chunk_width = asked ? options->tile_width : usual;
    if (!height || !width || height % TILE_STEP || width % TILE_STEP)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "a tile's sides must be multiples of 16, not %u x %u", height, width);
    return WPX_OK;
}

static wpx_status plan_levels(tiff_plan *plan, const wpx_write_options *options, wpx_error *error)
{
    plan_level level = {.height = plan->ndim > 1 ? (uint32_t)plan->shape[plan->row_axis] : 1,
                        .width = plan->ndim > 0 ? (uint32_t)plan->shape[plan->row_axis + 1] : 1};
    int wanted = options->levels;
    if (wanted < WPX_ALL_LEVELS)
        return FAIL(error, WPX_ERROR_ARGUMENT, "%d is no number of levels", wanted);
    if (wanted == 0)
        wanted = plan->kind == WPX_TIFF_COG ? WPX_ALL_LEVELS : 1;
    TRY(plan_tiles(plan, options, &level, error));
    uint32_t tile_height = level.chunk_height, tile_width = level.chunk_width;
    for (;;) {
        if (!plan->tiled)
            TRY(plan_strips(plan, options->rows_per_strip, &level, error));
        TRY(count_chunks(plan, &level, error));
        plan->levels[plan->level_count++] = level;
        if (plan->level_count == wanted ||
            (wanted == WPX_ALL_LEVELS && level.height <= tile_height && level.width <= tile_width))
            return WPX_OK;
        if (level.height == 1 && level.width == 1)
            return FAIL(error, WPX_ERROR_ARGUMENT,
                        "%d levels are too many: an image of %u x %u has at most %d", wanted,
                        plan->levels[0].height, plan->levels[0].width, plan->level_count);
        level.height -= level.height / 2;
        level.width -= level.width / 2;
    }
}

/* In a shaped file, tifffile sees no pyramid whose Z axis keeps its length. */
static void prefer_ome_for_volume(tiff_plan *plan, const wpx_write_options *options)
{
    if ((options->levels >= 0 && options->levels <= 1) || plan_length(plan, 'Z') == 1)
        return;
    tiff_plan ome = *plan;
    ome.kind = WPX_TIFF_OME;
    if (plan_axes(&ome, options, NULL) == WPX_OK && check_dtype(&ome, NULL) == WPX_OK &&
        strcmp(ome.axes, plan->axes) == 0 && ome.pages == plan->pages)
        *plan = ome;
}

static wpx_status plan_open_end(tiff_plan *plan, const wpx_write_options *options, wpx_error *error)
{
    const char *cause = plan->grows ? "a growing axis" : "keep_partial";
    plan->open_ended = plan->grows || options->keep_partial;
    if (!plan->open_ended)
        return WPX_OK;
    if (plan->page_axes == 0 || plan->kind == WPX_TIFF_COG || options->mask ||
        options->mask_follows)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "%s needs a first axis of pages, but axes \"%s\" make one image", cause,
                    plan->axes);
    /* Readers take the raw planes of each level to follow each other. */
    if (plan->level_count > 1 && plan->compression == WPX_COMPRESSION_NONE)
        return FAIL(error, WPX_ERROR_ARGUMENT, "with %s, levels need a compression", cause);
    if (plan->grows && is_hyperstack(plan) && plan->axes[0] == 'C' &&
        options->metadata->channel_name_count)
        return FAIL(error, WPX_ERROR_ARGUMENT, "an axis with channel names cannot grow");
    plan->step_pages = plan->pages / (size_t)plan->shape[0];
    return WPX_OK;
}

const char *misread_by(wpx_tiff_kind kind, wpx_dtype dtype, wpx_compression compression,
                       bool has_predictor)
{
    if (kind != WPX_TIFF_OME && kind != WPX_TIFF_IMAGEJ)
        return NULL;
    if (has_predictor && is_float_dtype(dtype))
        return "ImageJ and Bio-Formats may misread floats with a predictor; leave it out";
    if (kind == WPX_TIFF_OME)
        return NULL;
    if (has_predictor && compression == WPX_COMPRESSION_DEFLATE && dtype_size(dtype) == 2)
        return "ImageJ misreads 16-bit Deflate with a predictor; leave it out, or take LZW";
    if (compression == WPX_COMPRESSION_JPEG || compression == WPX_COMPRESSION_ZSTD)
        return "ImageJ itself opens neither JPEG nor Zstandard in a TIFF; take LZW or Deflate";
    return NULL;
}

static void warn_of_readers(const tiff_plan *plan, wpx_tiff_kind meant, wpx_error *warning)
{
    const char *fault = misread_by(meant, plan->dtype, plan->compression, plan->predictor > 1);
    if (fault)
        warning_add(warning, "%s", fault);
    /* It converts such colours once more after JPEG's decoder has. */
    if ((meant == WPX_TIFF_OME || meant == WPX_TIFF_IMAGEJ) &&
        plan->photometric == PHOTOMETRIC_YCBCR && plan->subsampling[0] == 1)
        warning_add(warning, "Bio-Formats misreads the colours of 4:4:4 JPEG; take 4:2:0 or 4:2:2");
}

wpx_status tiff_make_plan(int ndim, const int64_t *shape, wpx_dtype dtype,
                          const wpx_write_options *options, const char *path, tiff_plan *plan,
                          wpx_error *error)
{
    *plan = (tiff_plan){.kind = options->kind,
                        .dtype = dtype,
                        .ndim = ndim,
                        .compression = options->compression,
                        .subsampling = {1, 1}};
    if (!wpx_dtype_size(dtype))
        return FAIL(error, WPX_ERROR_ARGUMENT, "%d is no dtype", (int)dtype);
    TRY(check_constants(options, error));
    if (plan->kind == WPX_TIFF_DEFAULT) {
        bool ome =
            ends_in(path, ".ome.tif") || ends_in(path, ".ome.tiff") || ends_in(path, ".ome.btf");
        plan->kind = ome ? WPX_TIFF_OME : WPX_TIFF_SHAPED;
    }
    wpx_tiff_kind meant = plan->kind;
    TRY(take_shape(plan, shape, error));
    TRY(plan_axes(plan, options, error));
    if (options->kind == WPX_TIFF_DEFAULT)
        prefer_ome_for_volume(plan, options);
    TRY(check_dtype(plan, error));
    TRY(plan_colours(plan, options, error));
    TRY(plan_predictor(plan, options->predictor, error));
    if (plan->compression == WPX_COMPRESSION_JPEG)
        TRY(plan_jpeg(plan, options->subsampling, error));
    TRY(plan_levels(plan, options, error));
    warn_of_readers(plan, meant, options->warning);
    return plan_open_end(plan, options, error);
}

wpx_status tiff_plan_mask(const tiff_plan *image, tiff_plan *mask, wpx_error *error)
{
    if (is_hyperstack(image) || image->pages > 1 || image->ndim < 2)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "a mask is for one image with its bands, in a file that is neither OME-TIFF "
                    "nor ImageJ's");
    *mask = (tiff_plan){.kind = image->kind,
                        .dtype = WPX_BOOL,
                        .ndim = 2,
                        .shape = {image->levels[0].height, image->levels[0].width},
                        .axes = "YX",
                        .pages = 1,
                        .planes = 1,
                        .samples = 1,
                        .compression = WPX_COMPRESSION_DEFLATE,
                        .predictor = 1,
                        .photometric = PHOTOMETRIC_MASK,
                        .subsampling = {1, 1},
                        .is_mask = true,
                        .tiled = image->tiled,
                        .level_count = image->level_count};
    memcpy(mask->levels, image->levels, sizeof mask->levels);
    return WPX_OK;
}
