/* Reads one image or slice into memory of its own, to learn whether it is sound. */
#include "run/trial.h"

#include "base/error.h"
#include "run/schedule.h"

static wpx_status try_slice(const read_call *call, const read_request *request,
                            const image *one_image, trial_verdict *verdict, wpx_error *error)
{
    wpx_source source = call->sources[one_image->index];
    source.file = one_image->slice->file;
    read_call trial;
    wpx_batch *batch;
    TRY(call_begin_trial(&trial, call, request, &source, error));
    TRY(schedule_read(&trial, &batch, error));
    const batch_item *item = batch->items;
    verdict->readable = !item->error;
    if (item->error || item->warning)
        error_copy(&verdict->cause, item->error ? item->error : item->warning);
    wpx_batch_free(batch);
    return WPX_OK;
}

wpx_status trial_read(const read_call *call, const image *one_image, bool strict,
                      trial_verdict *verdict, wpx_error *error)
{
    verdict->readable = true;
    error_clear(&verdict->cause);
    if (one_image->refusal) /* the caller's decoder has given all its pixels */
        return WPX_OK;
    if (one_image->way == WAY_DECODED) {
        const batch_item *item = &call->batch->items[one_image->index];
        if (item->warning)
            error_copy(&verdict->cause, item->warning);
        return WPX_OK;
    }
    read_request request = call->request;
    request.options.strict |= strict;
    request.options.salvage &= !strict;
    if (one_image->slice)
        return try_slice(call, &request, one_image, verdict, error);
    verdict->readable = image_try(one_image, &request, &verdict->cause) == WPX_OK;
    return WPX_OK;
}
