#include "source/remote/hold.h"

#include <stdlib.h>

#include "base/sizes.h"
#include "source/remote/extents.h"

/* A request for this much spends about as long on its bytes as on its latency. */
#define REQUEST_BYTES MIB

/* A gap is fetched along if it is tiny, or the gaps stay a small share of what is wanted. */
#define TINY_GAP 64
#define WANTED_PER_WASTED 8
/* With so many requests that they queue up, wider gaps are cheaper than their latency. */
#define MANY_REQUESTS 256
#define WIDE_GAP (256 * KIB)
#define MOST_WASTED (16 * MIB)

typedef struct held_range {
    remote_store *store;
    size_t offset, end;
    extent *bytes;
    bool fetched_here;
} held_range;

static bool make_room(held_range **ranges, size_t count, size_t *room)
{
    if (count < *room)
        return true;
    size_t more = max_size(2 * count, 16);
    held_range *grown = realloc(*ranges, more * sizeof *grown);
    if (grown) {
        *ranges = grown;
        *room = more;
    }
    return grown != NULL;
}

void hold_add(range_hold *hold, const byte_source *source, size_t offset, size_t size)
{
    remote_store *store = (remote_store *)source->store;
    if (!make_room(&hold->wanted, hold->wanted_count, &hold->wanted_room))
        return;
    if (hold->wanted_count == 0 || hold->wanted[hold->wanted_count - 1].store != store)
        hold->bytes += min_size(store->facts.resident, MIB);
    size_t end = source->base + offset + size;
    offset = min_size(max_size(source->base + offset, store->facts.resident), end);
    hold->wanted[hold->wanted_count++] = (held_range){store, offset, end};
    hold->bytes += end - offset;
}

static int compare_ranges(const void *one, const void *other)
{
    const held_range *a = one, *b = other;
    if (a->store != b->store)
        return (uintptr_t)a->store < (uintptr_t)b->store ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* Merges neighbouring ranges. Wide gaps may add up to `allowance`. */
static void merge(range_hold *hold, size_t allowance)
{
    size_t count = 0, wanted = 0, wasted = 0;
    for (size_t i = 0; i < hold->wanted_count; i++) {
        held_range next = hold->wanted[i], *last = count ? &hold->wanted[count - 1] : NULL;
        if (next.offset == next.end)
            continue;
        size_t gap = last && last->store == next.store
                         ? next.offset - min_size(next.offset, last->end)
                         : SIZE_MAX / 2;
        wanted += next.end - next.offset;
        bool cheap =
            gap <= TINY_GAP || (gap <= WIDE_GAP && wasted + gap <= wanted / WANTED_PER_WASTED);
        if (last && (cheap || gap <= min_size(WIDE_GAP, allowance))) {
            last->end = max_size(last->end, next.end);
            wasted += gap;
            allowance -= min_size(gap, allowance);
        } else {
            hold->wanted[count++] = next;
            wanted = next.end - next.offset;
            wasted = 0;
        }
    }
    hold->wanted_count = count;
}

/* Holds the extents that the store has of the range, and adds empty ones between them. */
static void cover(range_hold *hold, held_range range)
{
    remote_store *store = range.store;
    lock_take(STORE_LOCK);
    while (range.offset < range.end && make_room(&hold->held, hold->held_count, &hold->held_room)) {
        size_t size = 0;
        range.bytes = extent_find(store, range.offset, &size);
        range.fetched_here = !range.bytes;
        if (range.bytes) {
            range.bytes->holds++;
        } else {
            size = min_size(size, range.end - range.offset);
            size = divide_up(size, max_size(size / REQUEST_BYTES, 1));
            range.bytes = extent_add(store, range.offset, size, false);
        }
        if (!range.bytes)
            break;
        hold->held[hold->held_count++] = range;
        range.offset = range.bytes->offset + range.bytes->size;
    }
    lock_leave(STORE_LOCK);
}

static void fetch(void *context, size_t step)
{
    range_hold *hold = context;
    const held_range *range = &hold->held[step], *failed = hold->latest_failure;
    if (!range->fetched_here)
        return;
    /* Once a server has been given up on, the ranges that queue for it do not try it in turn. */
    bool hopeless = failed && failed->store == range->store && range->store->object;
    extent_fill(range->store, range->bytes, hopeless ? failed->bytes->failure : NULL);
    if (range->bytes->failure)
        atomic_store(&hold->latest_failure, range);
}

static quota quota_of_range(void *context, size_t step)
{
    return ((range_hold *)context)->held[step].store->quota;
}

void hold_start(range_hold *hold)
{
    if (hold->wanted_count > 1)
        qsort(hold->wanted, hold->wanted_count, sizeof *hold->wanted, compare_ranges);
    merge(hold, 0);
    if (hold->wanted_count > MANY_REQUESTS)
        merge(hold, MOST_WASTED);
    for (size_t i = 0; i < hold->wanted_count; i++)
        cover(hold, hold->wanted[i]);
    hold->fetches = (io_task){fetch, hold, hold->held_count, quota_of_range};
    hold->fetching = true;
    io_pool_post(&hold->fetches);
}

void hold_await(range_hold *hold)
{
    if (hold->fetching)
        io_pool_finish(&hold->fetches);
    hold->fetching = false;
}

void hold_end(range_hold *hold)
{
    hold_await(hold);
    for (size_t i = 0; i < hold->held_count; i++) {
        remote_store *store = hold->held[i].store;
        lock_take(STORE_LOCK);
        extent_release(store, hold->held[i].bytes);
        lock_leave(STORE_LOCK);
    }
    free(hold->wanted);
    free(hold->held);
}
