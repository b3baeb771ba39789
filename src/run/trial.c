/* Reads one image or slice into memory of its own, to learn whether it is sound. */
#include "run/trial.h"

#include "base/error.h"
#include "run/schedule.h"

static wpx_status try_slice(const read_call *call, const read_request *request,
                            const image *one_image, wpx_error *verdict)
{
    wpx_source source = call->sources[one_image->index];
    source.file = one_image->slice->file;
    read_call trial;
    wpx_batch *batch;
    TRY(call_begin_trial(&trial, call, request, &source, verdict));
    TRY(schedule_read(&trial, &batch, verdict));
    const batch_item *item = batch->items;
    error_clear(verdict);
    wpx_status status = item->error ? error_copy(verdict, item->error) : WPX_OK;
    if (status == WPX_OK && item->warning)
        error_copy(verdict, item->warning);
    wpx_batch_free(batch);
    return status;
}

wpx_status trial_read(const read_call *call, const image *one_image, bool strict,
                      wpx_error *verdict)
{
    error_clear(verdict);
    if (one_image->refusal) /* the caller's decoder has given all its pixels */
        return WPX_OK;
    read_request request = call->request;
    request.options.strict |= strict;
    request.options.salvage &= !strict;
    return one_image->slice ? try_slice(call, &request, one_image, verdict)
                            : image_try(one_image, &request, verdict);
}
