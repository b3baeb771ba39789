#include "plan/mode.h"

#include "base/error.h"
#include "base/view.h"

/* Chooses the colour model. `whole` says that the index has left the page's samples as they are.
 * Other choices are told by count. */
static wpx_status choose_model(const wpx_read_options *options, const file_page *page, bool whole,
                               convert_job *job, wpx_error *error)
{
    uint32_t count = job->from_channels;
    int photometric = page->photometric;
    bool finished = page_gives_samples(page);
    if (!whole || (photometric == PHOTOMETRIC_YCBCR && (finished || count == 1)))
        photometric = PHOTOMETRIC_BLACK_IS_ZERO;

    if (photometric == PHOTOMETRIC_PALETTE && page->palette)
        job->model = MODEL_PALETTE;
    else if (photometric == PHOTOMETRIC_CMYK && count >= 4)
        job->model = MODEL_CMYK;
    else if (photometric == PHOTOMETRIC_RGB && count >= 3)
        job->model = MODEL_RGB;
    else if (photometric == PHOTOMETRIC_WHITE_IS_ZERO && count <= 2)
        job->model = is_float(page->dtype) ? MODEL_GREY : MODEL_INVERTED_GREY;
    else if (photometric <= PHOTOMETRIC_PALETTE && count >= 1 && count <= 4)
        job->model = count <= 2 ? MODEL_GREY : MODEL_RGB;
    else
        return FAIL(error, WPX_ERROR_UNSUPPORTED,
                    "mode cannot convert %u channels of photometric interpretation %d", count,
                    page->photometric);

    uint32_t colours = job->model == MODEL_CMYK ? 4 : job->model == MODEL_RGB ? 3 : 1;
    bool unspecified = whole && page->extra_samples > 0 && page->alpha == ALPHA_UNSPECIFIED;
    job->premultiplied = count > colours && whole && page->alpha == ALPHA_PREMULTIPLIED;
    job->alpha = count > colours && !unspecified &&
                 (job->to_channels == 4 || job->premultiplied || options->has_background);
    job->composites = job->alpha && options->has_background;
    memcpy(job->background, options->background, sizeof job->background);
    job->from_channels = colours + job->alpha;
    job->palette = (uintptr_t)page->palette;
    /* The samples of a file of one image stay unscaled, as they do when it is read whole. */
    if (job->model == MODEL_PALETTE || (job->bits < 8 && !page->image)) {
        job->mode_dtype = WPX_UINT8;
        job->mode_bits = 8;
    }
    return WPX_OK;
}

/* Whether Pillow would open the page as LA or RGBA. */
static bool has_straight_alpha(const file_page *page, uint32_t channels)
{
    if (page->photometric == PHOTOMETRIC_RGB)
        return channels == 4 && (page->alpha == ALPHA_STRAIGHT || page->extra_samples == 0);
    return page->photometric == PHOTOMETRIC_BLACK_IS_ZERO && channels == 2 &&
           page->alpha == ALPHA_STRAIGHT;
}

bool mode_gives_alpha(const read_request *request, const file_page *page, selection channels)
{
    if (request->options.mode != WPX_MODE_DEFAULT)
        return request->options.mode == WPX_MODE_RGBA;
    return selection_is_all(&channels, (int64_t)page->planes * page->samples) &&
           has_straight_alpha(page, (uint32_t)channels.count);
}

/* Scaling and the cast come after resizing, so only the mode is left to the job. */
static wpx_status leave_to_resizing(const read_request *request, const file_page *page, bool whole,
                                    convert_job *job, resizing *resize, wpx_error *error)
{
    if (job->from_dtype >= WPX_COMPLEX64)
        return FAIL(error, WPX_ERROR_UNSUPPORTED,
                    "%s samples cannot be resized, cropped or flipped",
                    dtype_name(job->from_dtype));
    if (request->arithmetic || job->to_dtype != job->mode_dtype)
        TRY(request_check_dtype(job->to_dtype, error));
    resize->channels = job->to_channels;
    resize->dtype = job->mode_dtype;
    resize->to_dtype = request->keeps_fractions ? passes_exact_dtype(resize) : job->to_dtype;
    resize->bits = (uint8_t)job->mode_bits;
    resize->alpha = job->model == MODEL_NONE
                        ? whole && has_straight_alpha(page, job->to_channels)
                        : job->to_channels == 4 && (job->alpha || resize->shape.filled);
    job->to_dtype = job->mode_dtype;
    job->unscaled = true;
    return WPX_OK;
}

/* Whether each channel of the result comes from one sample, which the mode leaves as it is. */
static bool takes_samples_as_they_are(const convert_job *job)
{
    if (job->model == MODEL_NONE)
        return true;
    if (job->premultiplied || job->composites || job->bits != job->mode_bits)
        return false;
    return job->model == MODEL_GREY
               ? job->to_channels <= 3
               : job->model == MODEL_RGB && job->to_channels == job->from_channels;
}

wpx_status mode_plan(const read_request *request, const file_page *page, selection channels,
                     resizing *resize, convert_job *job, bool *changed, wpx_error *error)
{
    const wpx_read_options *options = &request->options;
    uint32_t count = (uint32_t)channels.count;
    *job = (convert_job){.from_channels = count,
                         .to_channels = request_channels(request, count),
                         .from_dtype = page->dtype,
                         .mode_dtype = page->dtype,
                         .from_size = (uint32_t)dtype_size(page->dtype),
                         .bits = page->value_bits,
                         .mode_bits = page->value_bits};
    bool whole = selection_is_all(&channels, (int64_t)page->planes * page->samples);
    if (request->luma && codec_traits_of[page->codec].may_have_luma && page->samples == 3 &&
        !(page->image && whole))
        return FAIL(error, WPX_ERROR_UNSUPPORTED,
                    "mode Y cannot take the luma of %s data in strips or tiles, nor of some of "
                    "an image's samples; mode L makes grey of it",
                    codec_traits_of[page->codec].title);
    if (options->mode != WPX_MODE_DEFAULT)
        TRY(choose_model(options, page, whole, job, error));
    TRY(request_check_channels(request, job->to_channels, error));
    job->to_dtype = options->dtype != WPX_DTYPE_DEFAULT ? options->dtype
                    : request->arithmetic               ? WPX_FLOAT32
                                                        : job->mode_dtype;
    if (resize)
        TRY(leave_to_resizing(request, page, whole, job, resize, error));
    job->to_size = (uint32_t)dtype_size(job->to_dtype);

    job->copies =
        (!request->arithmetic || job->unscaled) && casts_exactly(job->from_dtype, job->to_dtype) &&
        (job->model == MODEL_NONE ||
         (!job->premultiplied && !job->composites && job->bits == job->mode_bits &&
          (job->model == MODEL_GREY || (job->model == MODEL_RGB && job->to_channels > 1))));
    job->to_floats = takes_samples_as_they_are(job) &&
                     (job->from_dtype == WPX_UINT8 || job->from_dtype == WPX_UINT16) &&
                     is_float(job->to_dtype) && job->to_size <= sizeof(float);
    *changed =
        !job->copies || job->to_dtype != job->from_dtype || job->from_channels != job->to_channels;
    if (*changed && job->from_dtype >= WPX_COMPLEX64)
        return FAIL(error, WPX_ERROR_UNSUPPORTED,
                    "%s samples are read only as they are, without "
                    "mode, scaling or another dtype",
                    dtype_name(job->from_dtype));
    return *changed ? request_check_dtype(job->to_dtype, error) : WPX_OK;
}
