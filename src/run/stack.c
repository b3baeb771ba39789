/* Chooses the shape of a stacked batch, allocates it, and fails the images that do not fit. */
#include "run/stack.h"

#include "base/error.h"
#include "base/view.h"
#include "run/results.h"
#include "run/trial.h"

/* A larger stack in which no image was read is not kept: clearing it would take as much time and
 * memory as a damaged header claims. */
#define LARGEST_BLANK_STACK (128 * MIB)

static bool fits(const read_call *call, const image *one_image, const wpx_view *slot)
{
    wpx_view own;
    image_view(one_image, call, &own);
    return results_alike(&own, slot);
}

bool stack_agrees(const read_call *call, const image *images, size_t count)
{
    wpx_view slot = {0};
    if (call->request.has_out)
        view_slot(&call->request.out, 0, &slot);
    else if (call->batch->stacked)
        view_slot(&call->batch->stacked->view, 0, &slot);
    for (const image *one_image = images; one_image < images + count; one_image++) {
        if (one_image->way == WAY_NONE)
            continue;
        if (slot.dtype == WPX_DTYPE_DEFAULT)
            image_view(one_image, call, &slot);
        else if (!fits(call, one_image, &slot))
            return false;
    }
    return true;
}

bool stack_in_doubt(const read_call *call)
{
    return !call->request.has_out && !call->stack.proven;
}

static void stack_view(const read_call *call, const wpx_view *slot, wpx_view *view)
{
    *view = (wpx_view){.device = call->batch->device, .dtype = slot->dtype, .ndim = slot->ndim + 1};
    view->shape[0] = (int64_t)call->count;
    memcpy(&view->shape[1], slot->shape, (size_t)slot->ndim * sizeof *slot->shape);
    view_set_c_strides(view);
}

static void explain_misfit(const read_call *call, size_t index, const wpx_view *own,
                           const wpx_view *slot, wpx_error *error)
{
    error_set(error, WPX_ERROR_ARGUMENT,
              "the image at index %zu has the shape %s and holds %s, but the slots of %s have "
              "the shape %s and hold %s",
              index, view_shape_text(own).text, dtype_name(own->dtype),
              call->request.has_out ? "out" : "the stack", view_shape_text(slot).text,
              dtype_name(slot->dtype));
}

static void drop_stack(read_call *call)
{
    wpx_array_release(call->batch->stacked);
    call->batch->stacked = NULL;
}

/* Drops a stack whose slots differ from `slot`. The salvaged images in it fail. */
static void drop_unless_alike(read_call *call, const wpx_view *slot)
{
    wpx_view old;
    view_slot(&call->batch->stacked->view, 0, &old);
    if (results_alike(&old, slot))
        return;
    for (size_t i = 0; call->stack.holds_salvaged && i < call->stack.reviewed; i++) {
        wpx_error error;
        if (!call->batch->items[i].error) {
            explain_misfit(call, i, &old, slot, &error);
            call_fail(call, i, &error);
        }
    }
    call->stack.holds_salvaged = false;
    drop_stack(call);
}

/* Makes sure that there is a stack that fits the model. If there is no memory for one, `lack` says
 * so. */
static wpx_status allocate_for(read_call *call, const image *model, wpx_error *lack,
                               wpx_error *error)
{
    wpx_view slot, view;
    image_view(model, call, &slot);
    /* A size that a sound image shares with others is the batch's, and not one file's. */
    if (call->stack.unplaced && results_alike(&slot, &call->stack.unplaced_slot))
        return error_copy(error, call->stack.unplaced->error);
    if (call->batch->stacked)
        drop_unless_alike(call, &slot);
    if (call->batch->stacked)
        return WPX_OK;
    stack_view(call, &slot, &view);
    buffer *memory = NULL;
    if (call->request.options.allocate) {
        TRY(results_ask_caller(call, 1, &(size_t){WPX_STACKED}, &view, error));
        if (!view.data)
            results_explain_refusal(call, &view, lack);
    } else if (buffer_allocate(call->gpu, view_bytes(&view), &memory, lack) == WPX_OK) {
        view.data = memory->data;
    }
    wpx_status status =
        view.data ? array_make(&view, memory, WPX_ROUTE_NONE, &call->batch->stacked, error)
                  : WPX_OK;
    buffer_release(memory);
    return status;
}

/* If several images lack memory and none is read, the device is full and the call fails. */
static void count_lack(read_call *call, const image *one_image)
{
    if (++call->stack.lacking > 1 && !call->starved)
        call->starved = &call->batch->items[one_image->index];
}

static void reject_after_trial(read_call *call, image *one_image, trial_verdict *verdict)
{
    results_reject(call, one_image, &verdict->cause);
    if (verdict->cause.status == WPX_ERROR_MEMORY || verdict->cause.status == WPX_ERROR_DEVICE)
        count_lack(call, one_image);
}

/* Allocates a stack for the model. Without memory the model fails. */
static wpx_status allocate_or_fail(read_call *call, image *model, bool sound, wpx_error *error)
{
    wpx_error lack;
    TRY(allocate_for(call, model, &lack, error));
    if (call->batch->stacked)
        return WPX_OK;
    wpx_view slot;
    image_view(model, call, &slot);
    results_starve(call, model, view_bytes(&slot), &lack);
    count_lack(call, model);
    if (sound) {
        call->stack.unplaced = &call->batch->items[model->index];
        call->stack.unplaced_slot = slot;
    }
    return WPX_OK;
}

/* Learns from the finished images before `end` what the stack holds. */
static void review(read_call *call, size_t end)
{
    call_check_open_files(call, call->stack.reviewed, end);
    for (stack_state *state = &call->stack; state->reviewed < end; state->reviewed++) {
        const batch_item *item = &call->batch->items[state->reviewed];
        state->proven |= !item->error && !item->warning;
        state->holds_salvaged |= !item->error && item->warning;
    }
}

/* Makes the stack for the first of the images that a trial shows to be sound, if there is one.
 * Moves `*untried` past the images that are not sound. */
static wpx_status seek_sound_model(read_call *call, image **untried, const image *end,
                                   wpx_error *error)
{
    for (; *untried < end; ++*untried) {
        image *one_image = *untried;
        trial_verdict verdict;
        if (one_image->way == WAY_NONE)
            continue;
        TRY(trial_read(call, one_image, true, &verdict, error));
        if (verdict.cause.status == WPX_OK) {
            TRY(allocate_or_fail(call, one_image, true, error));
            call->stack.proven = call->batch->stacked != NULL;
        } else if (verdict.cause.status != WPX_ERROR_CORRUPT) {
            reject_after_trial(call, one_image, &verdict);
        }
        if (call->stack.proven)
            break;
        TRY(call_report_progress(call, error));
    }
    return WPX_OK;
}

/* While no image is sound, the first that can be read in spite of its damage gives the shape. */
static wpx_status seek_damaged_model(read_call *call, image *images, const image *end,
                                     wpx_error *error)
{
    drop_stack(call);
    for (image *one_image = images; one_image < end && !call->batch->stacked; one_image++) {
        trial_verdict verdict;
        if (one_image->way == WAY_NONE)
            continue;
        TRY(trial_read(call, one_image, false, &verdict, error));
        if (verdict.readable)
            TRY(allocate_or_fail(call, one_image, false, error));
        else
            reject_after_trial(call, one_image, &verdict);
        TRY(call_report_progress(call, error));
    }
    return WPX_OK;
}

/* Fails the images that do not fit the stack. The images before `untried` are known to be damaged,
 * and their errors say that. */
static wpx_status reject_misfits(read_call *call, image *images, const image *untried,
                                 const image *end, wpx_error *error)
{
    wpx_view slot, own;
    view_slot(&call->batch->stacked->view, 0, &slot);
    for (image *one_image = images; one_image < end; one_image++) {
        if (one_image->way == WAY_NONE || fits(call, one_image, &slot))
            continue;
        trial_verdict verdict = {.readable = true};
        if (one_image < untried)
            TRY(trial_read(call, one_image, true, &verdict, error));
        image_view(one_image, call, &own);
        if (verdict.readable)
            explain_misfit(call, one_image->index, &own, &slot, &verdict.cause);
        results_reject(call, one_image, &verdict.cause);
    }
    return WPX_OK;
}

static wpx_status wrap(read_call *call, const wpx_view *view, wpx_error *error)
{
    return array_make(view, NULL, WPX_ROUTE_NONE, &call->batch->stacked, error);
}

wpx_status stack_place(read_call *call, image *images, size_t count, bool agree, wpx_error *error)
{
    const image *end = images + count;
    bool searches = !agree && stack_in_doubt(call);
    bool allocates = !call->request.has_out && (searches || !call->batch->stacked);
    if (call->request.has_out && !call->batch->stacked)
        TRY(wrap(call, &call->request.out, error));
    image *first = images;
    while (first < end && first->way == WAY_NONE)
        first++;
    if (!searches && !call->batch->stacked && first < end) {
        wpx_error lack;
        TRY(allocate_for(call, first, &lack, error));
        searches = !call->batch->stacked; /* a damaged header may have claimed the size */
    }
    image *untried = images;
    if (searches && call->batch->stacked)
        review(call, images->index);
    if (searches && !call->stack.proven)
        TRY(seek_sound_model(call, &untried, end, error));
    if (searches && !call->stack.proven && !call->stack.holds_salvaged)
        TRY(seek_damaged_model(call, images, end, error));
    if ((searches || !agree) && call->batch->stacked)
        TRY(reject_misfits(call, images, untried, end, error));
    /* A caching allocator hands out memory that work queued a moment ago may still be using. */
    return allocates && call->request.options.allocate ? call_mark_stream(call, error) : WPX_OK;
}

wpx_status stack_finish(read_call *call, wpx_error *error)
{
    if (call->request.has_out)
        return call->batch->stacked ? WPX_OK : wrap(call, &call->request.out, error);
    if (call->batch->stacked && call_any_failed(call) &&
        view_bytes(&call->batch->stacked->view) > LARGEST_BLANK_STACK &&
        !batch_any_read(call->batch))
        drop_stack(call);
    if (call->batch->stacked)
        return WPX_OK;
    wpx_view view;
    stack_view(call, &(wpx_view){.dtype = request_dtype(&call->request, 8), .ndim = 3}, &view);
    return wrap(call, &view, error);
}
