#include "source/remote/extents.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/sizes.h"
#include "source/remote/reader.h"

#define MOST_CACHED (32 * MIB)
#define MOST_EXTENTS_CACHED 4096

wpx_status store_fetch(remote_store *store, size_t offset, size_t size, void *to, wpx_error *error)
{
    return store->object ? object_read(store->object, offset, size, to, error)
                         : reader_read(&store->reader, offset, size, to, error);
}

/* Returns the index of the first extent that ends after `offset`. */
static size_t position(const remote_store *store, size_t offset)
{
    size_t first = 0;
    for (size_t end = store->count; first < end;) {
        size_t middle = (first + end) / 2;
        if (store->extents[middle]->offset + store->extents[middle]->size <= offset)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

extent *extent_find(const remote_store *store, size_t offset, size_t *free_bytes)
{
    size_t at = position(store, offset);
    extent *next = at < store->count ? store->extents[at] : NULL;
    if (next && next->offset <= offset)
        return next;
    *free_bytes = (next ? next->offset : store->facts.size) - offset;
    return NULL;
}

/* Returns the bytes that an extent counts as. Tiny extents count as more, which bounds their
 * number. */
static size_t weight(const extent *cached)
{
    return max_size(cached->size, MOST_CACHED / MOST_EXTENTS_CACHED);
}

static void discard(remote_store *store, extent *old)
{
    size_t at = position(store, old->offset);
    store->count--;
    memmove((void *)&store->extents[at], (void *)&store->extents[at + 1],
            (store->count - at) * sizeof(extent *));
    store->cached_bytes -= old->used ? weight(old) : 0;
    free(old->failure);
    free(old);
}

static void evict(remote_store *store)
{
    while (store->cached_bytes > MOST_CACHED) {
        extent *oldest = NULL;
        for (size_t i = 0; i < store->count; i++) {
            extent *other = store->extents[i];
            if (other->holds == 0 && (!oldest || other->used < oldest->used))
                oldest = other;
        }
        if (!oldest)
            return;
        discard(store, oldest);
    }
}

extent *extent_add(remote_store *store, size_t offset, size_t size, bool stays)
{
    if (store->count == store->room) {
        size_t room = max_size(2 * store->room, 8);
        extent **grown = (extent **)realloc((void *)store->extents, room * sizeof(extent *));
        if (!grown)
            return NULL;
        store->extents = grown;
        store->room = room;
    }
    extent *added = malloc(sizeof *added + size);
    if (!added)
        return NULL;
    *added = (extent){offset, size, .holds = 1, .used = stays ? ++store->clock : 0};
    claim_begin(&added->filling);
    size_t at = position(store, offset);
    memmove((void *)&store->extents[at + 1], (void *)&store->extents[at],
            (store->count - at) * sizeof(extent *));
    store->extents[at] = added;
    store->count++;
    store->cached_bytes += stays ? weight(added) : 0;
    evict(store);
    return added;
}

void extent_release(remote_store *store, extent *held)
{
    if (--held->holds == 0 && (!held->used || held->failed))
        discard(store, held);
}

void extent_fill(remote_store *store, extent *empty, const wpx_error *instead)
{
    wpx_error cause;
    wpx_status status = instead
                            ? error_copy(&cause, instead)
                            : store_fetch(store, empty->offset, empty->size, empty->data, &cause);
    /* That one call was cancelled says nothing to another that wants the same bytes. */
    bool lasting = status != WPX_OK && status != WPX_ERROR_CANCELLED;
    wpx_error *failure = lasting ? malloc(sizeof cause) : NULL;
    if (failure)
        *failure = cause;
    lock_take(STORE_LOCK);
    empty->failure = failure;
    empty->failed = status != WPX_OK;
    claim_end(&empty->filling);
    lock_leave(STORE_LOCK);
}
