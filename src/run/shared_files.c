/* A table of the open files that several sources of one call share. */
#include "run/shared_files.h"

#include <stdlib.h>

#include "base/sizes.h"
#include "plan/slice.h"

/* The sources that name one file. */
typedef struct file_users {
    const wpx_source *source; /* one of the sources; NULL in a free place */
    size_t waiting;           /* how many sources have not yet got the file */
    wpx_file *file;           /* owned, while some sources are waiting */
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

static file_users *users_of(shared_files *table, const wpx_source *source)
{
    const uint64_t odd = 0x9e3779b97f4a7c15;
    uint64_t hash = source->path ? 0 : ((uintptr_t)source->reader ^ (uintptr_t)source->data) * odd;
    for (const char *at = source->path; at && *at; at++)
        hash = (hash ^ (uint8_t)*at) * odd;
    size_t place = (hash >> 24) % table->size;
    while (table->places[place].source && !name_same_file(table->places[place].source, source))
        place = (place + 1) % table->size;
    return &table->places[place];
}

/* Returns the call's table, and makes it on first use. Only a call that opens such a file pays for
 * the table. Without memory, nothing is shared. */
static shared_files *table_of(read_call *call)
{
    shared_files *table = call->shared_files, *other = NULL;
    size_t size = 2 * call->count;
    if (table || !(table = calloc(1, sizeof *table + size * sizeof(file_users))))
        return table;
    pthread_mutex_init(&table->lock, NULL);
    table->size = size;
    for (const wpx_source *source = call->sources; source < call->sources + call->count; source++) {
        if (may_share(source)) {
            file_users *own = users_of(table, source);
            own->source = source;
            own->waiting++;
        }
    }
    if (atomic_compare_exchange_strong(&call->shared_files, &other, table))
        return table;
    shared_files_free(table);
    return other;
}

/* Returns a reference to the file. The lock must be held. The last user takes the table's own
 * reference. */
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
    shared_files *table = call->shared_files;
    if (!table || !may_share(&call->sources[index]))
        return NULL;
    file_users *own = users_of(table, &call->sources[index]);
    pthread_mutex_lock(&table->lock);
    wpx_file *file = own->file ? hand_out(own) : NULL;
    pthread_mutex_unlock(&table->lock);
    return file;
}

void shared_files_offer(read_call *call, size_t index, wpx_file **file)
{
    shared_files *table =
        call->count > 1 && may_share(&call->sources[index]) ? table_of(call) : NULL;
    if (!table)
        return;
    file_users *own = users_of(table, &call->sources[index]);
    pthread_mutex_lock(&table->lock);
    wpx_file *unwanted = own->file ? *file : NULL;
    own->file = own->file ? own->file : *file;
    *file = hand_out(own);
    pthread_mutex_unlock(&table->lock);
    wpx_file_release(unwanted);
}

void shared_files_free(shared_files *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < table->size; i++)
        wpx_file_release(table->places[i].file);
    pthread_mutex_destroy(&table->lock);
    free(table);
}
