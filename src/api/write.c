/* The calls of warpix.h that write whole arrays. */
#include <stdlib.h>

#include "base/error.h"
#include "base/view.h"
#include "run/batch.h"
#include "run/write/deliver.h"
#include "run/write/images.h"
#include "run/write/setup.h"
#include "run/write/tiff.h"

typedef struct collector {
    const wpx_write_options *options;
    gpu_context *gpu; /* of the results */
    wpx_batch *batch;
} collector;

static wpx_status keep_result(batch_item *item, const wpx_view *view, buffer *memory,
                              wpx_route route, wpx_error *error)
{
    item->view = malloc(sizeof *view);
    if (!item->view)
        return FAIL_MEMORY(error);
    *item->view = *view;
    item->data = view->data;
    item->memory = buffer_retain(memory);
    item->route = route;
    return WPX_OK;
}

static wpx_status collect_files(void *context, const encoded_run *run, wpx_error *error)
{
    const collector *state = context;
    wpx_view *views = malloc(run->count * sizeof *views);
    if (!views)
        return FAIL_MEMORY(error);
    buffer *memory;
    wpx_status status = deliver_allocate(state->options, state->gpu, run->first, run->sizes,
                                         run->count, views, &memory, error);
    deliver_hints hints = {.downloaded = run->downloaded, .whole_files = true};
    wpx_view whole = bytes_view(memory ? memory->data : NULL, run->bytes, state->gpu);
    if (status == WPX_OK)
        status = deliver_bytes(run->data, run->gpu, hints, memory ? &whole : views,
                               memory ? 1 : run->count, error);
    for (size_t i = 0; i < run->count && status == WPX_OK; i++)
        status =
            keep_result(&state->batch->items[run->first + i], &views[i], memory, run->route, error);
    buffer_release(memory);
    free(views);
    return status;
}

static wpx_status collect_tiff(const collector *state, const wpx_view *image, size_t index,
                               wpx_error *error)
{
    output *to;
    wpx_route route = WPX_ROUTE_NONE;
    wpx_array *file;
    TRY(view_check(image, "the array", error));
    TRY(output_open_array(state->options, index, view_bytes(image), &to, error));
    wpx_status status = tiff_write_array(image, state->options, NULL, to, &route, error);
    if (status != WPX_OK) {
        output_discard(to);
        if (state->batch->count > 1)
            write_name_image(index, error);
        return status;
    }
    TRY(output_finish(to, &file, error));
    status = keep_result(&state->batch->items[index], &file->view, file->memory, route, error);
    wpx_array_release(file);
    return status;
}

wpx_status wpx_encode_batch(const wpx_view *images, size_t count, const wpx_write_options *options,
                            wpx_batch **batch, wpx_error *error)
{
    if ((count > 0 && !images) || !batch)
        return FAIL(error, WPX_ERROR_ARGUMENT, "the array, or the place for the result, is NULL");
    wpx_write_options own;
    collector state = {.options = &own};
    TRY(write_take_options(options, NULL, &own, error));
    TRY(deliver_device(&own, &state.gpu, error));
    state.batch = batch_make(count, device_of(state.gpu), WPX_LAYOUT_DEFAULT);
    if (!state.batch)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < count; i++) /* bytes have no geometry */
        state.batch->facts[i].axes = (image_axes){-1, -1, -1};
    wpx_status status = WPX_OK;
    if (own.format != WPX_FORMAT_TIFF)
        status = write_images(
            images, count, &own, state.gpu,
            (encode_task){.take = collect_files, .take_uses_pool = true, .context = &state}, error);
    for (size_t i = 0; own.format == WPX_FORMAT_TIFF && i < count && status == WPX_OK; i++)
        status = collect_tiff(&state, &images[i], i, error);
    if (status != WPX_OK) {
        wpx_batch_free(state.batch);
        return status;
    }
    *batch = state.batch;
    error_clear(error);
    return WPX_OK;
}

wpx_status wpx_encode(const wpx_view *image, const wpx_write_options *options, wpx_array **bytes,
                      wpx_error *error)
{
    wpx_batch *batch;
    TRY(wpx_encode_batch(image, 1, options, &batch, error));
    wpx_status status = bytes ? wpx_batch_array(batch, 0, bytes, error) : WPX_OK;
    wpx_batch_free(batch);
    return status;
}

typedef struct image_file {
    output *to;
    wpx_route *route;
} image_file;

static wpx_status write_file(void *context, const encoded_run *run, wpx_error *error)
{
    const image_file *file = context;
    *file->route = run->route;
    return output_write_run(file->to, 0, run, error);
}

wpx_status wpx_write(const char *path, const wpx_view *image, const wpx_write_options *options,
                     wpx_route *route, wpx_error *error)
{
    if (!path || !image)
        return FAIL(error, WPX_ERROR_ARGUMENT, "the path or the array is NULL");
    wpx_write_options own;
    wpx_route taken = WPX_ROUTE_NONE;
    image_file file = {.route = &taken};
    TRY(write_take_options(options, path, &own, error));
    TRY(output_open_file(path, &file.to, error));
    wpx_status status =
        own.format == WPX_FORMAT_TIFF
            ? tiff_write_array(image, &own, path, file.to, &taken, error)
            : write_images(image, 1, &own, NULL,
                           (encode_task){.take = write_file, .context = &file}, error);
    if (status != WPX_OK) {
        output_discard(file.to);
        return status;
    }
    TRY(output_finish(file.to, NULL, error));
    if (route)
        *route = taken;
    error_clear(error);
    return WPX_OK;
}
