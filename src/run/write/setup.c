/* Checks the options and arrays of a writing call, and picks its devices. */
#include "run/write/setup.h"

#include <float.h>
#include <stdio.h>
#include <string.h>

#include "array/array.h"
#include "base/error.h"
#include "base/sizes.h"
#include "base/view.h"
#include "format/format.h"
#include "plan/request.h"

#define WRONG(error, ...) FAIL(error, WPX_ERROR_ARGUMENT, __VA_ARGS__)

static wpx_status check_range(const wpx_write_options *options, wpx_error *error)
{
    double low = options->value_range[0], high = options->value_range[1];
    if (!write_has_range(options))
        return WPX_OK;
    if (options->format == WPX_FORMAT_TIFF)
        return WRONG(error,
                     "a value range is for JPEG and PNG; a TIFF holds the values themselves");
    if (!(high - low >= FLT_MIN && high - low <= FLT_MAX))
        return WRONG(error, "the value range is %g to %g, but must be finite and rise", low, high);
    return WPX_OK;
}

wpx_status write_take_options(const wpx_write_options *theirs, const char *path,
                              wpx_write_options *options, wpx_error *error)
{
    *options = (wpx_write_options)WPX_INIT(wpx_write_options);
    if (theirs)
        TRY(copy_tagged(options, sizeof *options, theirs, "wpx_write_options", error));
    options->struct_size = sizeof *options;
    error_clear(options->warning);
    if ((unsigned)options->format > WPX_FORMAT_PNG ||
        (unsigned)options->device.kind > WPX_DEVICE_CUDA ||
        (unsigned)options->layout > WPX_LAYOUT_CHW ||
        (unsigned)options->subsampling > WPX_SUBSAMPLING_420 ||
        (unsigned)options->compression > WPX_COMPRESSION_JPEG ||
        (unsigned)options->kind > WPX_TIFF_COG || (unsigned)options->reduction > WPX_REDUCE_NEAREST)
        return WRONG(error,
                     "format, device, layout, subsampling, compression, kind or reduction is "
                     "not one of its constants");
    if (options->quality < 0 || options->quality > 100)
        return WRONG(error, "quality is %d, but must be 1 to 100", options->quality);
    if (options->restart_blocks > UINT16_MAX)
        return WRONG(error, "the restart interval is %u blocks, but a JPEG holds 65535 at most",
                     options->restart_blocks);
    if (options->format == WPX_FORMAT_DEFAULT)
        format_of_name(path, &options->format);
    if (options->format != WPX_FORMAT_DEFAULT)
        return check_range(options, error);
    return path ? WRONG(error, "%s: the name ends in none of .jpg, .png and .tif, so give a format",
                        path)
                : WRONG(error, "give a format: JPEG, PNG or TIFF");
}

wpx_status write_take_array(const wpx_write_options *options, const wpx_view *array,
                            encode_task *job, wpx_error *error)
{
    if (!array)
        return WRONG(error, "the array is NULL");
    TRY(view_check(array, "the array", error));
    TRY(device_open(array->device, &job->holder, error));
    wpx_device device = options->device;
    if (device.kind == WPX_DEVICE_AUTO && options->no_fallback)
        device = (wpx_device){WPX_DEVICE_CUDA, WPX_CURRENT_GPU};
    job->gpu = job->holder;
    if (!job->holder)
        TRY(device_open(device, &job->gpu, error));
    job->no_fallback = options->no_fallback && job->gpu;
    TRY(gpu_await(job->holder, array->stream, error));
    return gpu_await(
        job->gpu, options->stream == array->stream && job->holder ? NULL : options->stream, error);
}

void write_name_image(size_t index, wpx_error *error)
{
    char name[32];
    (void)snprintf(name, sizeof name, "image %zu", index);
    error_prefix(error, name);
}

jpeg_settings write_chunk_settings(const wpx_write_options *options)
{
    return (jpeg_settings){.quality = options->quality ? options->quality : 75,
                           .subsampling = options->subsampling,
                           .optimize = options->optimize};
}
