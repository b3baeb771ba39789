/* Cuts slices into pieces, gathers the pieces by chunk, and completes the finished slices. */
#include <stdlib.h>

#include "base/error.h"
#include "run/shared_files.h"
#include "run/slices/order.h"
#include "run/slices/runs.h"
#include "run/slices/slats.h"
#include "run/slices/state.h"

/* Pieces are held back until there are this many: few where no chunk can come twice, so that work
 * starts soon, and more for sorted patches, which share chunks only with their neighbours. */
#define FEW_PIECES 64
#define PIECES_OF_PATCHES 512
#define MANY_PIECES ((size_t)1 << 20)
/* Slices that wait for their conversion hold about this much at most, or one slice. */
#define MOST_SAMPLE_BYTES scratch_limit()
#define SHARED_SAMPLE_BYTES (32 * MIB)
/* The most unfinished slices. One that waits for its conversion holds a plan of some 5 KiB, however
 * small it is. */
#define MOST_WAITING 32768

#define FEWEST_FREED_ASIDE 32

#define ALL_ROWS UINT64_MAX

void pieces_hold(const piece *pieces, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ((slice_read *)pieces[i].owner)->holds++;
}

void pieces_drop(const piece *pieces, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ((slice_read *)pieces[i].owner)->holds--;
}

static bool has_failed(const slice_scheduler *scheduler, const slice_read *one_slice)
{
    return call_any_failed(scheduler->call) &&
           scheduler->call->batch->items[one_slice->index].error;
}

static void free_slices(slice_read *list)
{
    for (slice_read *next; list; list = next) {
        next = list->next;
        slice_read_free(list);
    }
}

static void free_step(void *context, size_t step)
{
    free_slices(((slice_scheduler *)context)->spent[step]);
}

/* Closing many files would hold up the calling thread, which all waves wait for. */
static void free_aside(slice_scheduler *scheduler, slice_read *lists[FREEING_STEPS], size_t count)
{
    if (count < FEWEST_FREED_ASIDE) {
        for (size_t i = 0; i < FREEING_STEPS; i++)
            free_slices(lists[i]);
        return;
    }
    pool_finish(&scheduler->freeing);
    memcpy((void *)scheduler->spent, (void *)lists, sizeof scheduler->spent);
    scheduler->freeing = (task){
        .run = free_step, .context = scheduler, .steps = FREEING_STEPS, .owner = scheduler->call};
    pool_post(&scheduler->freeing);
}

/* Completes the images, from the first on, all of whose pieces are in place. */
static wpx_status finish_slices(slice_scheduler *scheduler, wpx_error *error)
{
    read_call *call = scheduler->call;
    slice_read *converted = NULL, *spent[FREEING_STEPS] = {0};
    size_t spent_count = 0;
    while (scheduler->reading && scheduler->reading->holds == 0) {
        slice_read *one_slice = scheduler->reading;
        scheduler->reading = one_slice->next;
        scheduler->waiting--;
        scheduler->sample_bytes -= one_slice->samples ? slice_own_bytes(one_slice->plan) : 0;
        call->batch->items[one_slice->index].route = one_slice->used_cpu    ? WPX_ROUTE_CPU
                                                     : one_slice->is_hybrid ? WPX_ROUTE_HYBRID
                                                                            : WPX_ROUTE_GPU;
        call->finished++;
        /* Another page may come to lie where a closed file's did. */
        if (!one_slice->borrows_file)
            scheduler->locator.page = NULL;
        if (one_slice->samples && !has_failed(scheduler, one_slice)) {
            one_slice->next = converted;
            converted = one_slice;
        } else if (one_slice->samples || one_slice->borrows_file) {
            slice_read_free(one_slice);
        } else {
            slice_read **list = &spent[spent_count++ % FREEING_STEPS];
            one_slice->next = *list;
            *list = one_slice;
        }
    }
    free_aside(scheduler, spent, spent_count);
    if (!scheduler->reading)
        scheduler->last = &scheduler->reading;
    wpx_status status = slices_convert(call, converted, error);
    if (status == WPX_OK)
        status = slices_resize(call, converted, error);
    free_slices(converted);
    return status;
}

wpx_status slices_tidy(slice_scheduler *scheduler, wpx_error *error)
{
    return scheduler->sample_bytes == 0 ? finish_slices(scheduler, error) : WPX_OK;
}

/* tifffile reads a chunk that the page's tables lack as a sparse one. A header that has lost most
 * of a large page is not believed: it could ask for any amount of memory. */
static bool reads_as_sparse(const read_call *call, const file_page *page)
{
    uint64_t listed = page->listed_chunks;
    return !call->request.options.strict && listed > 0 &&
           (2 * listed >= page_chunk_count(page) ||
            (uint64_t)page->width * page->height <=
                MOST_MADE_UP_PIXELS / page->depth / page->planes);
}

/* Counts chunks against the limit of each slice that needs them. Returns whether one still does. */
static bool admit(slice_scheduler *scheduler, const piece *pieces, size_t count, byte_range stored,
                  size_t rows)
{
    bool wanted = false;
    for (size_t i = 0; i < count; i++) {
        slice_read *one_slice = pieces[i].owner;
        wpx_error cause;
        if ((i > 0 && one_slice == pieces[i - 1].owner) || has_failed(scheduler, one_slice))
            continue;
        const read_request *request = &scheduler->call->request;
        const file_page *page = pieces->place.page;
        if ((page->list_ranges
                 ? work_limit_add_piece(&one_slice->tally, request, &pieces[i], &cause)
                 : work_limit_add_chunks(&one_slice->tally, request, page, stored, rows, &cause)) ==
            WPX_OK)
            wanted = true;
        else
            call_fail(scheduler->call, one_slice->index, &cause);
    }
    return wanted;
}

/* Fills the pieces of a chunk that the page's tables lack, or fails their slices. */
static wpx_status dispatch_unlisted(slice_scheduler *scheduler, chunk *one_chunk, piece *pieces,
                                    wpx_error *error)
{
    read_call *call = scheduler->call;
    const file_page *page = one_chunk->place.page;
    bool sparse = reads_as_sparse(call, page), told = true;
    wpx_error cause;
    for (size_t i = 0; i < one_chunk->piece_count; i++) {
        slice_read *one_slice = pieces[i].owner;
        const place_job *job = &pieces[i].job;
        size_t bytes = (size_t)job->rows * job->columns * job->samples * dtype_size(page->dtype);
        if ((sparse || call->request.options.salvage) && !has_failed(scheduler, one_slice) &&
            work_limit_add_missing(&one_slice->tally, &call->request, bytes, &cause) != WPX_OK)
            call_fail(call, one_slice->index, &cause);
        told &= call->batch->items[one_slice->index].damaged;
    }
    /* Wording the cause takes longer than filling a small chunk, so it is done once for a slice. */
    if (!(sparse && told) && locate_chunk(&scheduler->locator, one_chunk, &cause) != WPX_OK) {
        if (!sparse)
            return route_failed(scheduler, one_chunk, pieces, &cause, error);
        chunk_warn(call, one_chunk, pieces, &cause);
    }
    return route_chunk(scheduler, one_chunk, pieces, error);
}

/* Sends a chunk on its way, if one of its slices can afford it. */
static wpx_status send_located(slice_scheduler *scheduler, chunk *one_chunk, piece *pieces,
                               wpx_error *error)
{
    if (one_chunk->range.size == 0 ||
        admit(scheduler, pieces, one_chunk->piece_count, one_chunk->range, one_chunk->extent.rows))
        return route_chunk(scheduler, one_chunk, pieces, error);
    pieces_drop(pieces, one_chunk->piece_count);
    return WPX_OK;
}

/* Sends on those slats of a tile that its pieces need, as few chunks. */
static wpx_status dispatch_slats(slice_scheduler *scheduler, piece *pieces, size_t count,
                                 wpx_error *error)
{
    slats_sort(pieces, count);
    for (const piece *end = pieces + count; pieces < end; pieces += count) {
        chunk stack = slats_take(pieces, (size_t)(end - pieces));
        count = stack.piece_count;
        wpx_error cause;
        TRY(slats_measure(&stack, &cause) == WPX_OK
                ? send_located(scheduler, &stack, pieces, error)
                : route_failed(scheduler, &stack, pieces, &cause, error));
    }
    return WPX_OK;
}

/* Locates the one chunk that all these pieces lie in, and sends it on its way. */
static wpx_status dispatch_chunk(slice_scheduler *scheduler, piece *pieces, size_t count,
                                 wpx_error *error)
{
    chunk one_chunk = {.place = pieces->place, .number = pieces->chunk, .piece_count = count};
    if (!chunk_is_wanted(scheduler->call, &one_chunk, pieces)) {
        pieces_drop(pieces, count);
        return WPX_OK;
    }
    const file_page *page = one_chunk.place.page;
    if (page && page->slats.methods)
        return dispatch_slats(scheduler, pieces, count, error);
    bool unlisted = page && one_chunk.number >= page->listed_chunks;
    if (unlisted && (!page->block_offset || scheduler->call->request.options.strict))
        return dispatch_unlisted(scheduler, &one_chunk, pieces, error);
    wpx_error cause;
    wpx_status status = page ? locate_chunk(&scheduler->locator, &one_chunk, &cause) : WPX_OK;
    if (unlisted && status != WPX_OK) {
        chunk_warn(scheduler->call, &one_chunk, pieces, &cause);
        status = locate_at(&one_chunk, page_strip_in_block(page, one_chunk.number), &cause);
    }
    if (status != WPX_OK)
        return route_failed(scheduler, &one_chunk, pieces, &cause, error);
    return send_located(scheduler, &one_chunk, pieces, error);
}

static wpx_status dispatch_run(slice_scheduler *scheduler, piece *whole, wpx_error *error)
{
    size_t count = piece_strips(whole);
    const byte_range *ranges;
    bool taken = false;
    const file_page *page = whole->place.page;
    if (!has_failed(scheduler, whole->owner) &&
        locate_ranges(&scheduler->locator, page, whole->chunk, count, &ranges, NULL) == WPX_OK) {
        size_t stored = ranges[count - 1].offset + ranges[count - 1].size - ranges->offset;
        TRY(route_run(scheduler, whole, ranges, &taken, error));
        if (taken) /* a run is taken only if its strips follow each other */
            admit(scheduler, whole, 1,
                  (byte_range){ranges->offset, min_size(stored, page->source->size)},
                  whole->job.rows);
    }
    for (size_t i = 0; !taken && i < count; i++) {
        piece one_piece = run_piece(whole, i);
        pieces_hold(&one_piece, i + 1 < count);
        TRY(dispatch_chunk(scheduler, &one_piece, 1, error));
    }
    return WPX_OK;
}

static bool share_chunk(const piece *first, const piece *other)
{
    return first->place.page && other->chunk == first->chunk && pieces_compare(first, other) == 0 &&
           piece_strips(first) == 1 && piece_strips(other) == 1;
}

/* Whether the piece's chunk has rows from `top` on. */
static bool reaches(const piece *one_piece, uint64_t top)
{
    return top != ALL_ROWS && one_piece->place.page &&
           page_chunk_bottom(one_piece->place.page, one_piece->chunk) > top;
}

/* Dispatches the gathered pieces, but keeps those whose chunks reach the row `top`. */
static wpx_status dispatch_gathered(slice_scheduler *scheduler, uint64_t top, wpx_error *error)
{
    if (scheduler->unsorted)
        TRY(pieces_sort(&scheduler->gathered, error));
    piece *pieces = scheduler->gathered.pieces;
    size_t count = scheduler->gathered.piece_count;
    scheduler->kept = scheduler->gathered.piece_count = 0;
    scheduler->unsorted = false;
    for (size_t first = 0, end; first < count; first = end) {
        scheduler->locator.upcoming = &pieces[first];
        scheduler->locator.upcoming_end = &pieces[count];
        for (end = first + 1; end < count && share_chunk(&pieces[first], &pieces[end]);)
            end++;
        if (reaches(&pieces[first], top)) {
            memmove(&pieces[scheduler->kept], &pieces[first], (end - first) * sizeof *pieces);
            scheduler->kept += end - first;
        } else if (piece_strips(&pieces[first]) > 1) {
            TRY(dispatch_run(scheduler, &pieces[first], error));
        } else {
            TRY(dispatch_chunk(scheduler, &pieces[first], end - first, error));
        }
    }
    scheduler->gathered.piece_count = scheduler->kept;
    TRY(route_faulty(scheduler, error));
    return finish_slices(scheduler, error);
}

/* Whether other pieces may want the same chunks. */
static bool is_shared(const read_call *call, const slice_read *one_slice)
{
    const wpx_source *source = &call->sources[one_slice->index];
    return (call->count > 1 && one_slice->borrows_file) ||
           ((source->has_region || source->has_bounds) &&
            shared_files_has_others(call, one_slice->index)) ||
           one_slice->plan->array.key->chunk_depth > 1 ||
           (source->position_count && slice_listed_axis(one_slice->plan));
}

static wpx_status gather(void *context, const piece *added, wpx_error *error)
{
    slice_scheduler *scheduler = context;
    slice_read *one_slice = added->owner;
    chunk_list *list = &scheduler->gathered;
    if (has_failed(scheduler, one_slice))
        return FAIL(error, WPX_ERROR_CANCELLED, "an earlier chunk has failed");
    bool shared = scheduler->cutting_shared;
    if (shared && list->piece_count > 0 && !scheduler->unsorted)
        scheduler->unsorted = pieces_compare(&list->pieces[list->piece_count - 1], added) > 0;
    one_slice->holds++;
    scheduler->fatal = chunk_list_add_pieces(list, added, 1, error);
    if (scheduler->fatal == WPX_OK &&
        list->piece_count >= (shared || scheduler->unsorted ? MANY_PIECES : FEW_PIECES))
        scheduler->fatal = dispatch_gathered(scheduler, ALL_ROWS, error);
    return scheduler->fatal;
}

static wpx_status count_missing(void *context, void *owner, size_t bytes, wpx_error *error)
{
    const slice_scheduler *scheduler = context;
    return work_limit_add_missing(&((slice_read *)owner)->tally, &scheduler->call->request, bytes,
                                  error);
}

/* Lets go of the shared allocation unless it has room for `bytes` more. */
static void keep_samples_for(slice_scheduler *scheduler, size_t bytes)
{
    if (scheduler->samples && bytes > scheduler->samples->bytes - scheduler->samples_used) {
        buffer_release(scheduler->samples);
        scheduler->samples = NULL;
    }
}

/* Gives a slice memory for its samples. Small slices share their allocations: one for each would
 * cost more than reading it. */
static wpx_status take_samples(slice_scheduler *scheduler, slice_read *one_slice, void **memory,
                               wpx_error *error)
{
    const read_call *call = scheduler->call;
    size_t bytes = round_up(max_size(slice_own_bytes(one_slice->plan), 1), ARRAY_ALIGNMENT);
    keep_samples_for(scheduler, bytes);
    if (!scheduler->samples) {
        size_t fit = min_size(SHARED_SAMPLE_BYTES, MOST_SAMPLE_BYTES / 8) / bytes;
        scheduler->samples_used = 0;
        TRY(buffer_allocate(call->gpu, bytes * max_size(min_size(fit, call->count), 1),
                            &scheduler->samples, error));
    }
    one_slice->samples = buffer_retain(scheduler->samples);
    *memory = (char *)one_slice->samples->data + scheduler->samples_used;
    scheduler->samples_used += bytes;
    scheduler->sample_bytes += slice_own_bytes(one_slice->plan);
    /* A large slice's memory must not outlast the slice. */
    keep_samples_for(scheduler, bytes);
    return WPX_OK;
}

/* Cuts a slice into pieces, and gathers them. An error is the image's own, unless scheduler->fatal
 * is set. */
static wpx_status cut(slice_scheduler *scheduler, slice_read *one_slice, wpx_error *error)
{
    read_call *call = scheduler->call;
    TRY(slice_read_prepare_plan(call, one_slice, error));
    slice *plan = one_slice->plan;
    void *samples = NULL;
    if (plan->converted || plan->resized)
        TRY(take_samples(scheduler, one_slice, &samples, error));
    wpx_view result;
    batch_view(call->batch, one_slice->index, &result);
    slice_aim(plan, &result, samples);
    if (plan->array.bad_link) {
        error_set(error, WPX_ERROR_CORRUPT, "%s", plan->array.bad_link);
        if (call->request.options.strict)
            return WPX_ERROR_CORRUPT;
        call_warn(call, one_slice->index, error);
    }
    /* Zeros for missing or salvaged chunks then cost nothing. Smaller results are mostly reused
     * memory, whose pages it would be slower to fault in anew. */
    one_slice->zeroed = !samples && !plan->uses_table && view_bytes(&result) > SHARED_ALLOCATION &&
                        buffer_zero_lazily(call->batch->items[one_slice->index].memory, result.data,
                                           view_bytes(&result));
    bool missing = false;
    scheduler->cutting_shared = is_shared(call, one_slice);
    scheduler->any_through_cufile |= one_slice->through_cufile;
    piece_sink sink = {gather, scheduler, count_missing,
                       scheduler->cutting_shared ? 0 : route_run_bytes(scheduler, one_slice)};
    TRY(pieces_cut(plan, one_slice, sink, &missing, error));
    if (plan->array.warning || missing) {
        error_set(error, WPX_ERROR_CORRUPT, "%s",
                  plan->array.warning ? plan->array.warning
                                      : "some of its planes are missing, and read as zeros");
        (plan->array.salvaged ? call_warn : call_remark)(call, one_slice->index, error);
    }
    return WPX_OK;
}

/* Whether the slice takes only one plane. Several planes lie one after another. To take a few rows
 * of each at a time would break up their reads, and go through all their tables again for each. */
static bool is_one_plane(const slice *plan)
{
    for (const slice_axis *axis = plan->axes; axis < plan->axes + plan->axis_count; axis++) {
        axis_role role = axis->source.role;
        if ((role == AXIS_PAGE || role == AXIS_PLANE || role == AXIS_DEPTH) &&
            axis->chosen.count > 1)
            return false;
    }
    return true;
}

/* Returns the row of the page above which chunks may be dispatched, since no later slice of the
 * call needs them. */
static uint64_t top_from_here_on(const read_call *call, const slice_read *one_slice)
{
    if (!call->order || !is_one_plane(one_slice->plan))
        return 0;
    const slice_axis *rows = &one_slice->plan->axes[one_slice->plan->row_axis];
    return rows->source.role == AXIS_ROW && rows->chosen.step > 0 && !rows->chosen.list
               ? (uint64_t)rows->chosen.first
               : 0;
}

static slice_scheduler *make_scheduler(wave_queue *waves)
{
    slice_scheduler *scheduler = calloc(1, sizeof *scheduler);
    if (scheduler) {
        scheduler->call = waves->call;
        scheduler->waves = waves;
        scheduler->last = &scheduler->reading;
        request_make(NULL, 1, true, &scheduler->plain, NULL);
        scheduler->plain.options.salvage = waves->call->request.options.salvage;
        scheduler->plain.options.no_fallback = waves->call->request.options.no_fallback;
    }
    return scheduler;
}

wpx_status slices_add(slice_scheduler **made, wave_queue *waves, slice_read *one_slice,
                      wpx_error *error)
{
    slice_scheduler *scheduler = *made = *made ? *made : make_scheduler(waves);
    if (!scheduler) {
        slice_read_free(one_slice);
        return FAIL_MEMORY(error);
    }
    *scheduler->last = one_slice;
    scheduler->last = &one_slice->next;
    scheduler->waiting++;
    one_slice->holds = 1;
    wpx_error cause;
    if (cut(scheduler, one_slice, &cause) != WPX_OK) {
        if (scheduler->fatal != WPX_OK)
            return error_copy(error, &cause);
        call_fail(scheduler->call, one_slice->index, &cause);
    }
    one_slice->holds--;
    uint64_t top = top_from_here_on(scheduler->call, one_slice);
    if (!one_slice->owns_plan)
        one_slice->plan = NULL;
    if (top > 0 && scheduler->gathered.piece_count >= 2 * scheduler->kept + PIECES_OF_PATCHES)
        TRY(dispatch_gathered(scheduler, top, error));
    bool full = scheduler->sample_bytes > MOST_SAMPLE_BYTES || scheduler->waiting >= MOST_WAITING;
    return full ? slices_finish(scheduler, error) : WPX_OK;
}

wpx_status slices_finish(slice_scheduler *scheduler, wpx_error *error)
{
    TRY(dispatch_gathered(scheduler, ALL_ROWS, error));
    TRY(route_drain(scheduler, error));
    return finish_slices(scheduler, error);
}

void slices_free(slice_scheduler *scheduler)
{
    if (!scheduler)
        return;
    headers_free(scheduler);
    stock_put_aside(scheduler->stock);
    arrivals_free(&scheduler->arriving);
    for (size_t i = 0; i < COUNT_OF(scheduler->filling); i++) {
        if (scheduler->filling[i])
            slice_wave_free(scheduler->filling[i]);
    }
    buffer_release(scheduler->samples);
    chunk_list_free(&scheduler->gathered);
    chunk_list_free(&scheduler->faulty);
    free_slices(scheduler->reading);
    pool_finish(&scheduler->freeing);
    free(scheduler);
}
