#include "run/trial.h"

#include "base/error.h"
#include "run/schedule.h"

static wpx_status try_slice(const read_call *call, const read_request *request, const image *entry,
                            wpx_error *verdict)
{
    wpx_source source = call->sources[entry->index];
    source.file = entry->part->file;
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

wpx_status trial_read(const read_call *call, const image *entry, bool strict, wpx_error *verdict)
{
    error_clear(verdict);
    if (entry->refusal) /* the caller's decoder has given all its pixels */
        return WPX_OK;
    read_request request = call->request;
    request.options.strict |= strict;
    request.options.salvage &= !strict;
    return entry->part ? try_slice(call, &request, entry, verdict)
                       : image_try(entry, &request, verdict);
}
