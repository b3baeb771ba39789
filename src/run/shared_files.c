#include "run/shared_files.h"

#include <stdlib.h>

#include "base/sizes.h"
#include "plan/slice.h"

/* The sources that name one file. */
typedef struct file_users {
    const wpx_source *source; /* one of them; NULL in a free place */
    size_t waiting;           /* those that have not yet got the file */
    wpx_file *file;           /* owned, while some are waiting */
} file_users;

/* A hash table that is at most half full. */
typedef struct shared_files {
    pthread_mutex_t lock;
    size_t size;
    file_users places[];
} shared_files;

static bool may_share(const wpx_source *source)
{
    return !source->file && (slice_wanted(source) || source->has_region);
}

static bool name_same_file(const wpx_source *one, const wpx_source *other)
{
#define SAME(field) (one->field == other->field)
    if (!SAME(max_pages) || !SAME(max_tags) || !SAME(max_metadata_bytes) || !SAME(strict))
        return false;
    if (one->path || other->path)
        return one->path && other->path && SAME(storage) && strcmp(one->path, other->path) == 0;
    return SAME(reader) && SAME(data) && SAME(size) && SAME(data_device.kind) &&
           SAME(data_device.index);
#undef SAME
}

static file_users *users_of(shared_files *all, const wpx_source *source)
{
    const uint64_t odd = 0x9e3779b97f4a7c15;
    uint64_t hash = source->path ? 0 : ((uintptr_t)source->reader ^ (uintptr_t)source->data) * odd;
    for (const char *at = source->path; at && *at; at++)
        hash = (hash ^ (uint8_t)*at) * odd;
    size_t place = (hash >> 24) % all->size;
    while (all->places[place].source && !name_same_file(all->places[place].source, source))
        place = (place + 1) % all->size;
    return &all->places[place];
}

/* Only a call that opens such a file pays for the table. Without memory, nothing is shared. */
static shared_files *table_of(read_call *call)
{
    shared_files *all = call->shared_files, *other = NULL;
    size_t size = 2 * call->count;
    if (all || !(all = calloc(1, sizeof *all + size * sizeof(file_users))))
        return all;
    pthread_mutex_init(&all->lock, NULL);
    all->size = size;
    for (const wpx_source *source = call->sources; source < call->sources + call->count; source++) {
        if (may_share(source)) {
            file_users *own = users_of(all, source);
            own->source = source;
            own->waiting++;
        }
    }
    if (atomic_compare_exchange_strong(&call->shared_files, &other, all))
        return all;
    shared_files_free(all);
    return other;
}

/* With the lock. The last user takes the table's own reference. */
static wpx_file *hand_out(file_users *own)
{
    wpx_file *file = own->file;
    if (--own->waiting > 0)
        return wpx_file_retain(file);
    own->file = NULL;
    return file;
}

wpx_file *shared_files_take(read_call *call, size_t index)
{
    shared_files *all = call->shared_files;
    if (!all || !may_share(&call->sources[index]))
        return NULL;
    file_users *own = users_of(all, &call->sources[index]);
    pthread_mutex_lock(&all->lock);
    wpx_file *file = own->file ? hand_out(own) : NULL;
    pthread_mutex_unlock(&all->lock);
    return file;
}

void shared_files_offer(read_call *call, size_t index, wpx_file **file)
{
    shared_files *all = call->count > 1 && may_share(&call->sources[index]) ? table_of(call) : NULL;
    if (!all)
        return;
    file_users *own = users_of(all, &call->sources[index]);
    pthread_mutex_lock(&all->lock);
    wpx_file *unwanted = own->file ? *file : NULL;
    own->file = own->file ? own->file : *file;
    *file = hand_out(own);
    pthread_mutex_unlock(&all->lock);
    wpx_file_release(unwanted);
}

void shared_files_free(shared_files *all)
{
    if (!all)
        return;
    for (size_t i = 0; i < all->size; i++)
        wpx_file_release(all->places[i].file);
    pthread_mutex_destroy(&all->lock);
    free(all);
}
