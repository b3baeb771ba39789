#include "source/remote/store.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/sizes.h"
#include "source/remote/extents.h"
#include "source/remote/reader.h"
#include "source/remote/storage.h"

/* Read-ahead grows while each miss lies shortly after the block before: bytes up to that distance
 * arrive sooner than another reply would. */
#define SMALLEST_BLOCK (16 * KIB)
#define LARGEST_BLOCK (4 * MIB)
#define BLOCK_GROWTH 4
#define NEAR (256 * KIB)
#define GUESSED_BLOCK (8 * KIB)
#define MOST_GUESSES 64

/* Larger reads are not cached, and are made in parts of at least this size, side by side. */
#define PART (2 * MIB)

/* The widths of quotas. A reader that is named by a URL shares its quota with those of that host.
 */
#define READER_THREADS 16
#define URL_READER_THREADS 32
#define MOST_URL_THREADS 256

typedef struct large_read {
    remote_store *store;
    size_t offset, size, part;
    uint8_t *to;
    atomic_bool failed;
    wpx_error error;
} large_read;

static void read_part(void *context, size_t step)
{
    large_read *work = context;
    size_t done = step * work->part;
    wpx_error cause;
    if (!work->failed &&
        store_fetch(work->store, work->offset + done, min_size(work->part, work->size - done),
                    work->to + done, &cause) != WPX_OK &&
        !atomic_exchange(&work->failed, true))
        work->error = cause;
}

static quota quota_of_part(void *context, size_t step)
{
    (void)step;
    return ((large_read *)context)->store->quota;
}

static wpx_status read_large(remote_store *store, size_t offset, size_t size, uint8_t *to,
                             wpx_error *error)
{
    size_t part = max_size(PART, min_size(size / store->quota.width, 8 * PART));
    large_read work = {store, offset, size, part, to};
    io_task parts = {read_part, &work, divide_up(size, part), quota_of_part};
    io_pool_post(&parts);
    io_pool_finish(&parts);
    return work.failed ? error_copy(error, &work.error) : WPX_OK;
}

static size_t next_block_size(remote_store *store, size_t offset, size_t wanted, size_t free_bytes)
{
    if (offset > 0) {
        bool near = offset >= store->block_end && offset - store->block_end <= NEAR;
        store->block_size =
            near ? min_size(store->block_size * BLOCK_GROWTH, LARGEST_BLOCK) : SMALLEST_BLOCK;
    }
    size_t size = min_size(max_size(wanted, store->block_size), free_bytes);
    store->block_end = offset + size;
    return size;
}

typedef struct blocks {
    remote_store *store;
    size_t count;
    extent *added[1 + MOST_GUESSES];
} blocks;

/* Large pages of one size have their directories at even distances. While the misses keep to such
 * a stride, ever more of the next ones are fetched along. Needs the lock. */
static void guess_blocks(remote_store *store, size_t offset, blocks *wanted)
{
    size_t stride = offset - min_size(offset, store->last_jump);
    bool even = stride > NEAR && stride == store->stride;
    store->guesses = even ? min_size(max_size(store->guesses, 1) * BLOCK_GROWTH, MOST_GUESSES) : 0;
    store->stride = stride;
    for (size_t i = 0; i < store->guesses && stride < store->facts.size - offset; i++) {
        offset += stride;
        size_t size = 0;
        extent *added = extent_find(store, offset, &size)
                            ? NULL
                            : extent_add(store, offset, min_size(size, GUESSED_BLOCK), true);
        if (added)
            wanted->added[wanted->count++] = added;
    }
    store->last_jump = offset;
}

/* Fetches one block. The first block is the one that is being read, which its reader releases. */
static void fill_block(void *context, size_t step)
{
    blocks *wanted = context;
    extent_fill(wanted->store, wanted->added[step], NULL);
    if (step == 0)
        return;
    lock_take(STORE_LOCK);
    extent_release(wanted->store, wanted->added[step]);
    lock_leave(STORE_LOCK);
}

static quota quota_of_block(void *context, size_t step)
{
    (void)step;
    return ((blocks *)context)->store->quota;
}

static void fill_blocks(blocks *wanted)
{
    if (wanted->count == 1)
        fill_block(wanted, 0);
    if (wanted->count <= 1)
        return;
    io_task fills = {fill_block, wanted, wanted->count, quota_of_block};
    io_pool_post(&fills);
    io_pool_finish(&fills);
}

/* Copies bytes out of an extent, and ends the hold on it. */
static wpx_status copy_out(remote_store *store, extent *held, size_t offset, size_t size,
                           uint8_t *to, wpx_error *error)
{
    lock_take(STORE_LOCK);
    bool goes_on = true;
    while (goes_on && claim_holds(&held->filling))
        goes_on = claim_wait(&held->filling, STORE_LOCK);
    bool orphaned = held->filling.begun; /* by a fork, unless the call was stopped */
    held->used = held->used ? ++store->clock : 0;
    lock_leave(STORE_LOCK);
    wpx_status status = WPX_OK;
    if (!goes_on)
        status = watch_fail(error);
    else if (held->failure)
        status = error_copy(error, held->failure);
    else if (orphaned || held->failed)
        status = store_fetch(store, offset, size, to, error);
    else
        memcpy(to, held->data + (offset - held->offset), size);
    lock_take(STORE_LOCK);
    extent_release(store, held);
    lock_leave(STORE_LOCK);
    return status;
}

/* Reads the start of the range, and leaves in `size` how much that was. */
static wpx_status read_some(remote_store *store, size_t offset, size_t *size, uint8_t *to,
                            wpx_error *error)
{
    if (offset < store->facts.resident) {
        *size = min_size(*size, store->facts.resident - offset);
        return store_fetch(store, offset, *size, to, error);
    }
    size_t free_bytes = 0;
    lock_take(STORE_LOCK);
    extent *held = extent_find(store, offset, &free_bytes), *added = NULL;
    *size = min_size(*size, held ? held->offset + held->size - offset : free_bytes);
    if (held)
        held->holds++;
    else if (*size <= PART)
        held = added =
            extent_add(store, offset, next_block_size(store, offset, *size, free_bytes), true);
    blocks wanted = {store, added != NULL, {added}};
    if (added && *size <= GUESSED_BLOCK)
        guess_blocks(store, offset, &wanted);
    lock_leave(STORE_LOCK);
    fill_blocks(&wanted);
    return held ? copy_out(store, held, offset, *size, to, error)
                : read_large(store, offset, *size, to, error);
}

static wpx_status read_store(byte_store *base, size_t offset, size_t size, void *to,
                             wpx_error *error)
{
    for (size_t done = 0, part; done < size; done += part) {
        part = size - done;
        TRY(read_some((remote_store *)base, offset + done, &part, (uint8_t *)to + done, error));
    }
    return WPX_OK;
}

static void close_store(byte_store *base)
{
    remote_store *store = (remote_store *)base;
    for (size_t i = 0; i < store->count; i++)
        free(store->extents[i]);
    free((void *)store->extents);
    if (store->object)
        object_close(store->object);
    reader_release(&store->reader);
    reader_release(&store->opener);
    free(store->version);
    free(store->url);
    free(store);
}

static wpx_status open_url(remote_store *store, const wpx_source *spec, wpx_error *error)
{
    const char *url = spec->path;
    if (!url_has_scheme(url, "https") && !url_has_scheme(url, "http") && !url_has_scheme(url, "s3"))
        return FAIL(error, WPX_ERROR_SOURCE,
                    "%.*s:// URLs are not read: give a path, an s3://, https:// or http:// URL, or "
                    "for another store a file object (in C, a wpx_reader)",
                    (int)strcspn(url, ":"), url);
    store->storage = spec->storage;
    bool in_s3 = url_has_scheme(url, "s3");
    /* A query may be a signature or a version, which holds for one object. */
    const char *query = in_s3 ? storage_version_in(spec->storage, url) : strpbrk(url, "?#");
    store->has_folder = !query && strchr(strstr(url, "://") + 3, '/');
    store->url = query ? strndup(url, (size_t)(query - url)) : strdup(url);
    if (!store->url)
        return FAIL_MEMORY(error);
    TRY(object_open(url, spec->storage, &store->wish, &store->object, &store->facts, error));
    store->block_end = store->facts.resident;
    return WPX_OK;
}

static wpx_status open_reader(remote_store *store, const wpx_source *spec, const char *beside,
                              wpx_error *error)
{
    TRY(reader_adopt(spec->reader, &store->opener, error));
    TRY(reader_open(&store->opener, beside, &store->reader, error));
    store->facts = (object_facts){.size = (size_t)store->reader.size};
    store->has_folder = store->opener.open != NULL;
    if (store->reader.version && !(store->version = strdup(store->reader.version)))
        return FAIL_MEMORY(error);
    if (store->has_folder && spec->name && url_is(spec->name) && !(store->url = strdup(spec->name)))
        return FAIL_MEMORY(error);
    return WPX_OK;
}

static remote_store *store_make(byte_source *source, const object_wish *wish, quota own)
{
    *source = (byte_source){.descriptor = -1};
    remote_store *store = malloc(sizeof *store);
    if (!store)
        return NULL;
    *store = (remote_store){.base = {.read = read_store, .close = close_store},
                            .wish = *wish,
                            .quota = own,
                            .block_size = wish->head};
    source->store = &store->base;
    return store;
}

quota remote_quota(const wpx_source *spec)
{
    if (!spec->path && spec->name && url_is(spec->name))
        return (quota){~url_host_key(spec->name), URL_READER_THREADS};
    if (!spec->path)
        return (quota){0, READER_THREADS};
    return (quota){url_host_key(spec->path) ^ (uintptr_t)spec->storage,
                   min_size((size_t)storage_connections(spec->storage), MOST_URL_THREADS)};
}

quota remote_quota_of_open(const byte_source *source)
{
    return ((const remote_store *)source->store)->quota;
}

wpx_status remote_open_with(byte_source *source, const wpx_source *spec, const object_wish *wish,
                            wpx_error *error)
{
    remote_store *store = store_make(source, wish, remote_quota(spec));
    if (!store)
        return FAIL_MEMORY(error);
    TRY(spec->path ? open_url(store, spec, error) : open_reader(store, spec, NULL, error));
    source->size = store->facts.size;
    return WPX_OK;
}

wpx_status remote_open(byte_source *source, const wpx_source *spec, bool for_pixels,
                       wpx_error *error)
{
    object_wish wish = {.head = for_pixels ? HEAD_FOR_PIXELS : HEAD_FOR_HEADERS};
    return remote_open_with(source, spec, &wish, error);
}

bool source_is_remote(const byte_source *source)
{
    return source->store && source->store->read == read_store;
}

const char *remote_version(const byte_source *source)
{
    if (!source_is_remote(source))
        return "";
    const remote_store *store = (remote_store *)source->store;
    return store->object    ? object_version_text(store->object)
           : store->version ? store->version
                            : "";
}

wpx_status remote_probe_version(const byte_source *source, const char **version, wpx_error *error)
{
    remote_object *object =
        source_is_remote(source) ? ((remote_store *)source->store)->object : NULL;
    if (object)
        return object_probe_version(object, version, error);
    *version = remote_version(source);
    return WPX_OK;
}

bool remote_has_folder(const byte_source *source)
{
    return source_is_remote(source) && ((remote_store *)source->store)->has_folder;
}

bool remote_is_named(const byte_source *source, const char *name)
{
    const char *url = ((const remote_store *)source->store)->url;
    return url && url_is_named(url, name);
}

wpx_status remote_open_beside(const byte_source *own, const char *name, byte_source *source,
                              wpx_error *error)
{
    const remote_store *first = (const remote_store *)own->store;
    object_wish wish = {.head = HEAD_FOR_HEADERS, .recognises = first->wish.recognises};
    remote_store *store = store_make(source, &wish, first->quota);
    char *url = first->object ? url_beside(first->url, name) : NULL;
    wpx_source spec = {.struct_size = sizeof spec,
                       .path = url,
                       .storage = first->storage,
                       .reader = &first->opener};
    wpx_status status = !store || (first->object && !url) ? FAIL_MEMORY(error)
                        : url                             ? open_url(store, &spec, error)
                                                          : open_reader(store, &spec, name, error);
    if (status == WPX_OK)
        source->size = store->facts.size;
    free(url);
    return status;
}
