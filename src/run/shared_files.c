/* A table of the open files that several sources of one call share. */
#include "run/shared_files.h"

#include <stdlib.h>

#include "format/file_arena.h"
#include "plan/slice.h"
#include "source/remote/store.h"

/* One for each source of the call. Of the sources that name one file, the first speaks for all. */
typedef struct shared_place {
    struct shared_place *first; /* NULL for a source that shares nothing */
    size_t users;               /* how many sources name the file */
    size_t served;              /* how many of them have got it */
    wpx_file *file;             /* owned, until all have got it */
    enum { NOT_LED, BEING_LED, LED } lead;
} shared_place;

typedef struct shared_files {
    size_t count;
    shared_place places[];
} shared_files;

static bool may_share(const wpx_source *source)
{
    return !source->file && (slice_wanted(source) || source->has_region);
}

static bool name_same_file(const wpx_source *one, const wpx_source *other)
{
#define SAME(field) (one->field == other->field)
    if (!SAME(max_pages) || !SAME(max_tags) || !SAME(max_metadata_bytes) || !SAME(strict) ||
        !SAME(is_selection))
        return false;
    if (one->path || other->path)
        return one->path && other->path && SAME(storage) && strcmp(one->path, other->path) == 0;
    return SAME(reader) && SAME(data) && SAME(size) && SAME(data_device.kind) &&
           SAME(data_device.index);
#undef SAME
}

/* Returns the place of the first source that names the same file as this one, or NULL without
 * memory. `firsts` holds those places by a hash of the name; where two collide, by the next number.
 */
static shared_place *find_first(const read_call *call, shared_files *table, size_t index,
                                file_arena *arena, number_map *firsts)
{
    const wpx_source *source = &call->sources[index];
    uint64_t key = source->path ? hash_bytes(source->path, strlen(source->path))
                                : (uintptr_t)source->reader ^ (uintptr_t)source->data;
    for (void **found; (found = map_place(arena, firsts, key)); key++) {
        shared_place *first = *found = *found ? *found : &table->places[index];
        if (name_same_file(&call->sources[first - table->places], source))
            return first;
    }
    return NULL;
}

/* Without memory, nothing is shared. */
static shared_files *make_table(const read_call *call)
{
    shared_files *table = calloc(1, sizeof *table + call->count * sizeof(shared_place));
    if (!table)
        return NULL;
    table->count = call->count;
    file_arena arena = {0};
    number_map firsts = {0};
    for (size_t i = 0; i < call->count; i++) {
        shared_place *first =
            may_share(&call->sources[i]) ? find_first(call, table, i, &arena, &firsts) : NULL;
        table->places[i].first = first;
        if (first)
            first->users++;
    }
    file_arena_free(&arena);
    return table;
}

bool shared_files_has_others(const read_call *call, size_t index)
{
    const shared_files *table = call->shared_files;
    return table && table->places[index].first && table->places[index].first->users > 1;
}

/* Returns the first place of a file that has several users, or NULL. The lock must be held. */
static shared_place *find_shared(read_call *call, size_t index)
{
    /* Only a call that opens such a file pays for the table. */
    if (!call->shared_files)
        call->shared_files = make_table(call);
    return shared_files_has_others(call, index)
               ? atomic_load(&call->shared_files)->places[index].first
               : NULL;
}

bool shared_files_lead(read_call *call, size_t index)
{
    const wpx_source *source = &call->sources[index];
    if (call->count == 1 || !source->is_selection || !may_share(source) || !remote_wanted(source))
        return false;
    pthread_mutex_lock(&call->sharing);
    shared_place *first = find_shared(call, index);
    while (first && first->lead == BEING_LED)
        watch_wait(&call->led, &call->sharing, WATCH_INTERVAL);
    bool leads = first && first->lead == NOT_LED;
    if (leads)
        first->lead = BEING_LED;
    pthread_mutex_unlock(&call->sharing);
    return leads;
}

void shared_files_end_lead(read_call *call, size_t index)
{
    pthread_mutex_lock(&call->sharing);
    find_shared(call, index)->lead = LED;
    pthread_cond_broadcast(&call->led);
    pthread_mutex_unlock(&call->sharing);
}

/* Returns a reference to the file. The lock must be held. The last user takes the table's own
 * reference. */
static wpx_file *hand_out(shared_place *first)
{
    wpx_file *file = first->file;
    if (++first->served < first->users)
        return wpx_file_retain(file);
    first->file = NULL;
    return file;
}

wpx_file *shared_files_take(read_call *call, size_t index)
{
    if (!shared_files_has_others(call, index))
        return NULL;
    shared_place *first = atomic_load(&call->shared_files)->places[index].first;
    pthread_mutex_lock(&call->sharing);
    wpx_file *file = first->file ? hand_out(first) : NULL;
    pthread_mutex_unlock(&call->sharing);
    return file;
}

void shared_files_offer(read_call *call, size_t index, wpx_file **file)
{
    if (call->count == 1 || !may_share(&call->sources[index]))
        return;
    wpx_file *unwanted = NULL;
    pthread_mutex_lock(&call->sharing);
    shared_place *first = find_shared(call, index);
    if (first) {
        unwanted = first->file ? *file : NULL;
        first->file = first->file ? first->file : *file;
        *file = hand_out(first);
    }
    pthread_mutex_unlock(&call->sharing);
    wpx_file_release(unwanted);
}

void shared_files_free(shared_files *table)
{
    for (size_t i = 0; table && i < table->count; i++)
        wpx_file_release(table->places[i].file);
    free(table);
}
