/* Checks arrays that are to become JPEG files, and has them encoded. */
#include "run/write/jpeg.h"

#include <stdlib.h>
#include <strings.h>

#include "base/error.h"
#include "base/sizes.h"
#include "base/view.h"
#include "plan/request.h"
#include "run/write/setup.h"

#define WRONG(error, ...) FAIL(error, WPX_ERROR_ARGUMENT, __VA_ARGS__)

static wpx_status find_layout(const wpx_view *image, const wpx_write_options *options,
                              bool *channels_first, wpx_error *error)
{
    const char *axes = options->axes;
    *channels_first = image->ndim == 3 && options->layout == WPX_LAYOUT_CHW;
    if (!axes)
        return WPX_OK;
    *channels_first = strcasecmp(axes, "SYX") == 0 || strcasecmp(axes, "CYX") == 0;
    bool known = *channels_first || strcasecmp(axes, "YX") == 0 || strcasecmp(axes, "YXS") == 0 ||
                 strcasecmp(axes, "YXC") == 0;
    if (known && image->ndim == 3 &&
        options->layout == (*channels_first ? WPX_LAYOUT_HWC : WPX_LAYOUT_CHW))
        return WRONG(error, "the layout contradicts axes \"%s\"", axes);
    if (known && strlen(axes) == (size_t)image->ndim)
        return WPX_OK;
    return WRONG(error, "axes is \"%s\" for the shape %s, but a JPEG holds YX, YXS or SYX", axes,
                 view_shape_text(image).text);
}

static wpx_status box_of(const wpx_view *image, const wpx_write_options *options, encode_box *box,
                         wpx_error *error)
{
    TRY(view_check(image, "the array", error));
    if (image->dtype != WPX_UINT8)
        return WRONG(error, "a JPEG holds uint8, not %s; convert the array, or write a TIFF",
                     dtype_name(image->dtype));
    bool first;
    TRY(find_layout(image, options, &first, error));
    int channel_axis = first ? 0 : 2;
    int64_t channels = image->ndim == 3 ? image->shape[channel_axis] : image->ndim == 2;
    if (channels != 1 && channels != 3) {
        bool planar = image->ndim == 3 && !first && (image->shape[0] == 1 || image->shape[0] == 3);
        return WRONG(error, "a JPEG holds one image of 1 or 3 channels, not the shape %s%s",
                     view_shape_text(image).text,
                     planar ? "; for channels first, give layout=\"CHW\"" : "");
    }
    int64_t rows = image->shape[first], columns = image->shape[first + 1];
    if (rows < 1 || columns < 1 || rows > JPEG_LONGEST_SIDE || columns > JPEG_LONGEST_SIDE)
        return WRONG(error, "a JPEG's sides are 1 to %d pixels, and the shape is %s",
                     JPEG_LONGEST_SIDE, view_shape_text(image).text);
    *box = (encode_box){(uintptr_t)image->data,
                        {image->strides[first], image->strides[first + 1],
                         channels == 1 ? 1 : image->strides[channel_axis]},
                        (uint32_t)rows,
                        (uint32_t)columns,
                        (uint32_t)channels,
                        (uint32_t)rows,
                        (uint32_t)columns};
    return WPX_OK;
}

/* Stands between the encoder, which counts from a stretch of the images, and the caller. */
typedef struct relay {
    const encode_task *job;
    const wpx_write_options *options;
    const encode_box *boxes;
    size_t first, done, total;
} relay;

static size_t pixel_bytes(const encode_box *boxes, size_t count)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += (size_t)boxes[i].rows * boxes[i].columns * boxes[i].samples;
    return bytes;
}

static wpx_status pass_on(void *context, const encoded_run *run, wpx_error *error)
{
    relay *state = context;
    const wpx_write_options *options = state->options;
    encoded_run own = *run;
    own.first += state->first;
    TRY(state->job->take(state->job->context, &own, error));
    state->done += pixel_bytes(state->boxes + own.first, own.count);
    if (options->progress && !options->progress(options->user, state->done, state->total))
        return FAIL(error, WPX_ERROR_CANCELLED, "the call was cancelled");
    return WPX_OK;
}

static bool same_device(const wpx_view *one, const wpx_view *other)
{
    return one->device.kind == other->device.kind &&
           (one->device.kind == WPX_DEVICE_CPU || one->device.index == other->device.index);
}

/* Encodes the images. Neighbours on one device go to the encoder together. */
static wpx_status encode_stretches(const wpx_view *images, size_t count, const encode_rule *rule,
                                   const gpu_context *keep, relay *state, wpx_error *error)
{
    for (size_t first = 0, end; first < count; first = end) {
        encode_task job = {
            .rule = rule, .boxes = state->boxes + first, .take = pass_on, .context = state};
        TRY(write_take_array(state->options, &images[first], &job, error));
        for (end = first + 1; end < count && same_device(&images[first], &images[end]); end++)
            if (images[end].stream != images[end - 1].stream)
                TRY(gpu_await(job.holder, images[end].stream, error));
        job.count = end - first;
        job.keep_on_gpu = keep && keep == job.gpu;
        state->first = first;
        TRY(encode_boxes(&job, error));
    }
    return WPX_OK;
}

static wpx_status make_boxes(const wpx_view *images, size_t count, const wpx_write_options *options,
                             encode_box *boxes, wpx_error *error)
{
    for (size_t i = 0; i < count; i++) {
        wpx_status status = box_of(&images[i], options, &boxes[i], error);
        if (status != WPX_OK && count > 1)
            write_name_image(i, error);
        TRY(status);
    }
    return WPX_OK;
}

wpx_status jpeg_write_arrays(const wpx_view *images, size_t count, const wpx_write_options *options,
                             const gpu_context *keep, encode_task job, wpx_error *error)
{
    wpx_metadata metadata = {0};
    if (options->metadata)
        TRY(copy_tagged(&metadata, sizeof metadata, options->metadata, "wpx_metadata", error));
    encode_rule rule = {WPX_COMPRESSION_JPEG, {1, 1}, 0, write_chunk_settings(options)};
    rule.jpeg.restart_blocks = options->restart_blocks;
    rule.jpeg.restart_rows = options->restart_rows;
    uint8_t *preamble;
    TRY(jpeg_make_preamble(options, metadata.icc_profile,
                           metadata.icc_profile ? metadata.icc_profile_size : 0, &preamble,
                           &rule.jpeg.preamble_size, error));
    rule.jpeg.preamble = preamble;
    encode_box *boxes = calloc(count + 1, sizeof *boxes);
    wpx_status status =
        boxes ? make_boxes(images, count, options, boxes, error) : FAIL_MEMORY(error);
    if (status == WPX_OK) {
        relay state = {&job, options, boxes, 0, 0, pixel_bytes(boxes, count)};
        status = encode_stretches(images, count, &rule, keep, &state, error);
    }
    free(boxes);
    free(preamble);
    return status;
}
