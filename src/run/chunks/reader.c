#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "run/chunks/order.h"
#include "run/chunks/runs.h"
#include "run/chunks/state.h"

/* Pieces are held back until there are this many: few where no chunk can come twice, so that work
 * starts soon. */
#define FEW_PIECES 512
#define MANY_PIECES ((size_t)1 << 20)
/* Slices that wait for their conversion hold about this much at most, or one slice. */
#define MOST_SAMPLE_BYTES scratch_limit()
#define SHARED_SAMPLE_BYTES (32 * MIB)
/* Such a slice holds a plan of some 4 KiB until it is finished, however small it is. */
#define MOST_WAITING 32768

#define ALL_ROWS UINT64_MAX

_Static_assert(LONGEST_RUN <= RANGES_AT_ONCE, "a run's ranges are read at once");

void reader_hold(const piece *pieces, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ((cutout *)pieces[i].owner)->holds++;
}

void reader_drop(const piece *pieces, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ((cutout *)pieces[i].owner)->holds--;
}

static bool has_failed(const chunk_reader *reader, const cutout *part)
{
    return call_any_failed(reader->call) && reader->call->batch->items[part->index].error;
}

/* No sound stream is longer. Without a bound, every chunk could claim the whole file. */
static size_t longest_stream(const chunk *at)
{
    const file_page *page = at->place.page;
    if (page->image)
        return SIZE_MAX;
    return multiply_saturating(at->capacity, 4) + (page_gives_samples(page) ? 4 * MIB : 64 * KIB);
}

/* Those of `count` chunks, at most RANGES_AT_ONCE. They last until the next call. */
static wpx_status find_ranges(chunk_reader *reader, const file_page *page, uint64_t first,
                              size_t count, const byte_range **ranges, wpx_error *error)
{
    if (page != reader->ranges_page || first < reader->first_range ||
        first + count > reader->first_range + reader->range_count) {
        reader->ranges_page = NULL;
        reader->first_range = first;
        reader->range_count = min_size(RANGES_AT_ONCE, page_chunk_count(page) - first);
        /* A table that is cut short may still hold these chunks. */
        if (page->locate(page, first, reader->range_count, reader->ranges, NULL) != WPX_OK) {
            reader->range_count = count;
            TRY(page->locate(page, first, count, reader->ranges, error));
        }
        reader->ranges_page = page;
    }
    *ranges = &reader->ranges[first - reader->first_range];
    return WPX_OK;
}

/* Sets all that the file says about the chunk. A sparse one gets the size 0. */
static wpx_status locate(chunk_reader *reader, chunk *at, wpx_error *error)
{
    const file_page *page = at->place.page;
    const byte_range *found;
    TRY(find_ranges(reader, page, at->number, 1, &found, error));
    byte_range range = *found;
    at->extent = page_chunk_extent(page, at->number);
    at->capacity =
        multiply_saturating(page_row_bytes(page), (size_t)page->chunk_height * page->chunk_depth);
    if (range.size == 0)
        return WPX_OK;
    size_t size = page->source->size;
    if (range.offset >= size || at->place.shift >= size - range.offset)
        return FAIL(error, WPX_ERROR_CORRUPT,
                    "its offset %" PRIu64
                    " lies past the end of the file, which is truncated or damaged",
                    range.offset + at->place.shift);
    at->range.offset = range.offset + at->place.shift;
    at->range.size = min_size(min_size(range.size, size - at->range.offset), longest_stream(at));
    return WPX_OK;
}

/* Completes the images, from the first on, all of whose pieces are in place. */
static wpx_status finish_cutouts(chunk_reader *reader, wpx_error *error)
{
    read_call *call = reader->call;
    cutout *converted = NULL;
    while (reader->reading && reader->reading->holds == 0) {
        cutout *part = reader->reading;
        reader->reading = part->next;
        reader->waiting--;
        reader->sample_bytes -= part->samples ? slice_own_bytes(part->plan) : 0;
        call->batch->items[part->index].route = part->used_cpu ? WPX_ROUTE_CPU : WPX_ROUTE_GPU;
        call->finished++;
        if (part->samples && !has_failed(reader, part)) {
            part->next = converted;
            converted = part;
        } else {
            cutout_free(part);
        }
    }
    if (!reader->reading)
        reader->last = &reader->reading;
    /* Another page may come to lie where a closed file's did. */
    reader->ranges_page = NULL;
    wpx_status status = cutouts_convert(call, converted, error);
    if (status == WPX_OK)
        status = cutouts_resize(call, converted, error);
    for (cutout *next; converted; converted = next) {
        next = converted->next;
        cutout_free(converted);
    }
    return status;
}

/* tifffile reads a chunk that the page's tables lack as a sparse one. A header that has lost most
 * of a large page is not believed: it could ask for any amount of memory. */
static bool reads_as_sparse(const read_call *call, const chunk *at)
{
    const file_page *page = at->place.page;
    uint64_t listed = page->listed_chunks;
    return !call->request.options.strict && at->number >= listed && listed > 0 &&
           (2 * listed >= page_chunk_count(page) ||
            (uint64_t)page->width * page->height <=
                MOST_MADE_UP_PIXELS / page->depth / page->planes);
}

/* Counts chunks against the limit of each slice that needs them. Returns whether one still does. */
static bool admit(chunk_reader *reader, const piece *pieces, size_t count, byte_range stored,
                  size_t decoded)
{
    bool wanted = false;
    for (size_t i = 0; i < count; i++) {
        cutout *part = pieces[i].owner;
        wpx_error cause;
        if ((i > 0 && part == pieces[i - 1].owner) || has_failed(reader, part))
            continue;
        if (work_limit_add_chunks(&part->tally, &reader->call->request, pieces->place.page, stored,
                                  decoded, &cause) == WPX_OK)
            wanted = true;
        else
            call_fail(reader->call, part->index, &cause);
    }
    return wanted;
}

/* The pieces are all of one chunk. */
static wpx_status dispatch_chunk(chunk_reader *reader, piece *pieces, size_t count,
                                 wpx_error *error)
{
    chunk at = {.place = pieces->place, .number = pieces->chunk, .piece_count = count};
    if (!chunk_is_wanted(reader->call, &at, pieces)) {
        reader_drop(pieces, count);
        return WPX_OK;
    }
    wpx_error cause;
    if (at.place.page && locate(reader, &at, &cause) != WPX_OK) {
        if (!reads_as_sparse(reader->call, &at))
            return route_failed(reader, &at, pieces, &cause, error);
        chunk_warn(reader->call, &at, pieces, &cause);
    }
    if (at.range.size == 0 || admit(reader, pieces, count, at.range, at.capacity))
        return route_chunk(reader, &at, pieces, error);
    reader_drop(pieces, count);
    return WPX_OK;
}

static wpx_status dispatch_run(chunk_reader *reader, piece *whole, wpx_error *error)
{
    size_t count = piece_strips(whole);
    const byte_range *ranges;
    bool taken = false;
    const file_page *page = whole->place.page;
    if (!has_failed(reader, whole->owner) &&
        find_ranges(reader, page, whole->chunk, count, &ranges, NULL) == WPX_OK) {
        size_t stored = ranges[count - 1].offset + ranges[count - 1].size - ranges->offset;
        size_t decoded = whole->job.rows * page_row_bytes(page);
        TRY(route_run(reader, whole, ranges, &taken, error));
        if (taken) /* so its strips follow each other */
            admit(reader, whole, 1,
                  (byte_range){ranges->offset, min_size(stored, page->source->size)}, decoded);
    }
    for (size_t i = 0; !taken && i < count; i++) {
        piece part = run_piece(whole, i);
        reader_hold(&part, i + 1 < count);
        TRY(dispatch_chunk(reader, &part, 1, error));
    }
    return WPX_OK;
}

static bool share_chunk(const piece *first, const piece *other)
{
    return first->place.page && other->chunk == first->chunk && pieces_compare(first, other) == 0 &&
           piece_strips(first) == 1 && piece_strips(other) == 1;
}

/* Whether its chunk has rows from `top` on. */
static bool reaches(const piece *part, uint64_t top)
{
    return top != ALL_ROWS && part->place.page &&
           page_chunk_bottom(part->place.page, part->chunk) > top;
}

/* Keeps the pieces whose chunks reach that row. */
static wpx_status dispatch_gathered(chunk_reader *reader, uint64_t top, wpx_error *error)
{
    if (reader->unsorted)
        TRY(pieces_sort(&reader->gathered, error));
    piece *pieces = reader->gathered.pieces;
    size_t count = reader->gathered.piece_count;
    reader->kept = reader->gathered.piece_count = 0;
    reader->unsorted = false;
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && share_chunk(&pieces[first], &pieces[end]);)
            end++;
        if (reaches(&pieces[first], top)) {
            memmove(&pieces[reader->kept], &pieces[first], (end - first) * sizeof *pieces);
            reader->kept += end - first;
        } else if (piece_strips(&pieces[first]) > 1) {
            TRY(dispatch_run(reader, &pieces[first], error));
        } else {
            TRY(dispatch_chunk(reader, &pieces[first], end - first, error));
        }
    }
    reader->gathered.piece_count = reader->kept;
    TRY(route_faulty(reader, error));
    return finish_cutouts(reader, error);
}

/* Whether other pieces may want the same chunks. */
static bool is_shared(const read_call *call, const cutout *part)
{
    return (call->count > 1 && call->sources[part->index].file) ||
           part->plan->array.key->chunk_depth > 1;
}

static wpx_status gather(void *context, const piece *added, wpx_error *error)
{
    chunk_reader *reader = context;
    cutout *part = added->owner;
    chunk_list *list = &reader->gathered;
    if (has_failed(reader, part))
        return FAIL(error, WPX_ERROR_CANCELLED, "an earlier chunk has failed");
    bool shared = is_shared(reader->call, part);
    if (shared && list->piece_count > 0 && !reader->unsorted)
        reader->unsorted = pieces_compare(&list->pieces[list->piece_count - 1], added) > 0;
    part->holds++;
    reader->fatal = chunk_list_add_piece(list, added, error);
    if (reader->fatal == WPX_OK &&
        list->piece_count >= (shared || reader->unsorted ? MANY_PIECES : FEW_PIECES))
        reader->fatal = dispatch_gathered(reader, ALL_ROWS, error);
    return reader->fatal;
}

static wpx_status count_missing(void *context, void *owner, size_t bytes, wpx_error *error)
{
    const chunk_reader *reader = context;
    return work_limit_add_missing(&((cutout *)owner)->tally, &reader->call->request, bytes, error);
}

/* Lets go of the shared allocation unless it has room for `bytes` more. */
static void keep_samples_for(chunk_reader *reader, size_t bytes)
{
    if (reader->samples && bytes > reader->samples->bytes - reader->samples_used) {
        buffer_release(reader->samples);
        reader->samples = NULL;
    }
}

/* Small slices share their allocations: one for each would cost more than reading it. */
static wpx_status take_samples(chunk_reader *reader, cutout *part, void **memory, wpx_error *error)
{
    const read_call *call = reader->call;
    size_t bytes = round_up(max_size(slice_own_bytes(part->plan), 1), ARRAY_ALIGNMENT);
    keep_samples_for(reader, bytes);
    if (!reader->samples) {
        size_t fit = min_size(SHARED_SAMPLE_BYTES, MOST_SAMPLE_BYTES / 8) / bytes;
        reader->samples_used = 0;
        TRY(buffer_allocate(call->gpu, bytes * max_size(min_size(fit, call->count), 1),
                            &reader->samples, error));
    }
    part->samples = buffer_retain(reader->samples);
    *memory = (char *)part->samples->data + reader->samples_used;
    reader->samples_used += bytes;
    reader->sample_bytes += slice_own_bytes(part->plan);
    /* A large slice's memory must not outlast the slice. */
    keep_samples_for(reader, bytes);
    return WPX_OK;
}

/* An error is the image's own, unless reader->fatal is set. */
static wpx_status cut(chunk_reader *reader, cutout *part, wpx_error *error)
{
    read_call *call = reader->call;
    slice *plan = part->plan;
    void *samples = NULL;
    if (plan->converted || plan->resized)
        TRY(take_samples(reader, part, &samples, error));
    wpx_view result;
    batch_view(call->batch, part->index, &result);
    slice_aim(plan, &result, samples);
    if (plan->array.bad_link) {
        error_set(error, WPX_ERROR_CORRUPT, "%s", plan->array.bad_link);
        if (call->request.options.strict)
            return WPX_ERROR_CORRUPT;
        call_warn(call, part->index, error);
    }
    /* Zeros for missing or salvaged chunks then cost nothing. Smaller results are mostly reused
     * memory, whose pages it would be slower to fault in anew. */
    part->zeroed = !samples && view_bytes(&result) > SHARED_ALLOCATION &&
                   buffer_zero_lazily(call->batch->items[part->index].memory, result.data,
                                      view_bytes(&result));
    bool missing = false;
    piece_sink sink = {gather, reader, count_missing,
                       is_shared(call, part) ? 0 : route_run_bytes(reader, part)};
    TRY(pieces_cut(plan, part, sink, &missing, error));
    if (plan->array.warning || missing) {
        error_set(error, WPX_ERROR_CORRUPT, "%s",
                  plan->array.warning ? plan->array.warning
                                      : "some of its planes are missing, and read as zeros");
        call_warn(call, part->index, error);
    }
    return WPX_OK;
}

/* Several planes lie one after another. To take a few rows of each at a time would break up their
 * reads, and go through all their tables again for each. */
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

/* Chunks above this row of the page may leave: no later slice of the call needs them. */
static uint64_t top_from_here_on(const read_call *call, const cutout *part)
{
    int64_t top = call->sources[part->index].top;
    if (!call->order || top < 0 || !is_one_plane(part->plan))
        return 0;
    const slice_axis *rows = &part->plan->axes[part->plan->row_axis];
    return rows->source.role == AXIS_ROW && rows->chosen.step > 0 ? (uint64_t)top : 0;
}

static chunk_reader *make_reader(flights *all)
{
    chunk_reader *reader = calloc(1, sizeof *reader);
    if (reader) {
        reader->call = all->call;
        reader->all = all;
        reader->last = &reader->reading;
        request_make(NULL, 1, true, &reader->plain, NULL);
        reader->plain.options.salvage = all->call->request.options.salvage;
        reader->plain.options.no_fallback = all->call->request.options.no_fallback;
    }
    return reader;
}

wpx_status reader_add(chunk_reader **made, flights *all, cutout *part, wpx_error *error)
{
    chunk_reader *reader = *made = *made ? *made : make_reader(all);
    if (!reader) {
        cutout_free(part);
        return FAIL_MEMORY(error);
    }
    *reader->last = part;
    reader->last = &part->next;
    reader->waiting++;
    part->holds = 1;
    wpx_error cause;
    if (cut(reader, part, &cause) != WPX_OK) {
        if (reader->fatal != WPX_OK)
            return error_copy(error, &cause);
        call_fail(reader->call, part->index, &cause);
    }
    part->holds--;
    uint64_t top = top_from_here_on(reader->call, part);
    if (!part->samples)
        cutout_drop_plan(part);
    if (top > 0 && reader->gathered.piece_count >= 2 * reader->kept + FEW_PIECES)
        TRY(dispatch_gathered(reader, top, error));
    bool full = reader->sample_bytes > MOST_SAMPLE_BYTES || reader->waiting >= MOST_WAITING;
    return full ? reader_finish(reader, error) : WPX_OK;
}

wpx_status reader_finish(chunk_reader *reader, wpx_error *error)
{
    TRY(dispatch_gathered(reader, ALL_ROWS, error));
    TRY(route_drain(reader, error));
    return finish_cutouts(reader, error);
}

void reader_free(chunk_reader *reader)
{
    if (!reader)
        return;
    headers_free(&reader->unparsed);
    arrivals_free(&reader->arriving);
    for (size_t i = 0; i < COUNT_OF(reader->filling); i++) {
        if (reader->filling[i])
            chunk_wave_free(reader->filling[i]);
    }
    buffer_release(reader->samples);
    chunk_list_free(&reader->gathered);
    chunk_list_free(&reader->faulty);
    for (cutout *next; reader->reading; reader->reading = next) {
        next = reader->reading->next;
        cutout_free(reader->reading);
    }
    free(reader);
}
