/* wpx_batch_download: each allocation that results share gets a twin on the host. */
#include <stdlib.h>

#include "array/download.h"
#include "base/error.h"
#include "run/batch.h"

static wpx_status download_stack(wpx_batch *batch, wpx_error *error)
{
    wpx_array *copy;
    TRY(wpx_array_copy(batch->stacked, (wpx_device){WPX_DEVICE_CPU}, &copy, error));
    wpx_array_release(batch->stacked);
    batch->stacked = copy;
    return WPX_OK;
}

/* Makes a twin and a range for each run of results in one allocation. */
static wpx_status make_twins(const wpx_batch *batch, buffer **twins, download_range *ranges,
                             size_t *count, wpx_error *error)
{
    for (const batch_item *item = batch->items; item < batch->items + batch->count; item++) {
        if (item->error || (*count > 0 && ranges[*count - 1].from == item->memory->data))
            continue;
        TRY(buffer_for_download(item->memory->bytes, &twins[*count], error));
        ranges[*count] =
            (download_range){twins[*count]->data, item->memory->data, item->memory->bytes};
        ++*count;
    }
    return WPX_OK;
}

static void move_to_twins(wpx_batch *batch, buffer *const *twins, const download_range *ranges)
{
    size_t run = 0;
    for (batch_item *item = batch->items; item < batch->items + batch->count; item++) {
        if (item->error)
            continue;
        run += ranges[run].from != item->memory->data;
        item->data = (char *)ranges[run].to + ((char *)item->data - (const char *)ranges[run].from);
        buffer_release(item->memory);
        item->memory = buffer_retain(twins[run]);
    }
}

static wpx_status download_items(wpx_batch *batch, wpx_error *error)
{
    gpu_context *gpu;
    TRY(device_open(batch->device, &gpu, error));
    download_range *ranges = calloc(batch->count + 1, sizeof *ranges + sizeof(buffer *));
    if (!ranges)
        return FAIL_MEMORY(error);
    buffer **twins = (buffer **)(ranges + batch->count);
    size_t count = 0;
    wpx_status status = make_twins(batch, twins, ranges, &count, error);
    if (status == WPX_OK)
        status = download_ranges(gpu, ranges, count, error);
    if (status == WPX_OK)
        move_to_twins(batch, twins, ranges);
    for (size_t i = 0; i < count; i++)
        buffer_release(twins[i]);
    free(ranges);
    return status;
}

static bool owns_results(const wpx_batch *batch)
{
    if (batch->stacked)
        return batch->stacked->memory || !batch->stacked->view.data;
    for (const batch_item *item = batch->items; item < batch->items + batch->count; item++)
        if (!item->error && !item->memory)
            return false;
    return true;
}

wpx_status wpx_batch_download(wpx_batch *batch, wpx_error *error)
{
    if (batch->device.kind == WPX_DEVICE_CPU)
        return WPX_OK;
    if (!owns_results(batch))
        return FAIL(error, WPX_ERROR_ARGUMENT, "the results lie in the caller's memory");
    TRY(batch->stacked ? download_stack(batch, error) : download_items(batch, error));
    batch->device = (wpx_device){WPX_DEVICE_CPU};
    return WPX_OK;
}
