/* Opens remote sources, and sizes the groups that hold them. */
#include "run/remote.h"

#include <stdlib.h>

#include "format/format.h"
#include "format/open_file.h"
#include "plan/region.h"
#include "source/remote/store.h"

#define FIRST_GROUP 64
#define SMALLEST_GROUP 4
/* The most threads that open the local sources of a group with remote ones. */
#define LOCAL_THREADS 16

/* Groups are sized to hold this much. Files past twice that are fetched as they are staged. */
#define GROUP_BYTES (256 * MIB)

static bool has_several_hosts(const read_call *call, size_t first)
{
    uint64_t key = remote_quota(&call->sources[first]).key;
    for (size_t i = first + 1; i < min_size(first + GROUP_CAPACITY, call->count); i++)
        if (remote_wanted(&call->sources[i]) && remote_quota(&call->sources[i]).key != key)
            return true;
    return false;
}

size_t remote_group_size(const read_call *call, size_t first, size_t usual)
{
    if (!remote_wanted(&call->sources[first]))
        return usual;
    size_t average = call->fetched_bytes / max_size(first, 1) + 1;
    /* A group waits for its slowest host, so the others should have as much to do as can be. */
    size_t wanted = has_several_hosts(call, first) ? GROUP_CAPACITY : FIRST_GROUP;
    return max_size(min_size(max_size(usual, wanted), GROUP_BYTES / average), SMALLEST_GROUP);
}

static size_t index_of(const image_group *group, size_t step)
{
    const size_t *order = group->call->order;
    return order ? order[group->first + step] : group->first + step;
}

static void fail_image(read_call *call, image *one_image, wpx_error *error)
{
    one_image->way = WAY_NONE;
    free(one_image->refusal);
    one_image->refusal = NULL;
    call_fail(call, one_image->index, error);
}

static void open_image(void *context, size_t step)
{
    image_group *group = context;
    read_call *call = group->call;
    image *one_image = &group->images[step];
    image_open(one_image, call, index_of(group, step), NULL);
    const wpx_source *spec = &call->sources[one_image->index];
    wpx_error error;
    /* The attempt to read a slice has taken the source, which the option `other` will need. */
    if (one_image->refusal && one_image->source.size == 0 && remote_wanted(spec)) {
        source_close(&one_image->source);
        if (remote_open(&one_image->source, spec, true, &error) != WPX_OK) {
            fail_image(call, one_image, &error);
            return;
        }
    }
    if (!source_is_remote(&one_image->source) ||
        (one_image->way == WAY_NONE && !one_image->refusal))
        return;
    size_t size = one_image->source.size;
    atomic_fetch_add(&call->fetched_bytes, size);
    if (atomic_fetch_add(&group->fetched_bytes, size) < 2 * GROUP_BYTES && size < GROUP_BYTES &&
        source_load(&one_image->source, &error) != WPX_OK)
        fail_image(call, one_image, &error);
}

static bool is_open_and_remote(const wpx_source *spec)
{
    return spec->file && source_is_remote(file_source(spec->file));
}

static quota quota_of_image(void *context, size_t step)
{
    const image_group *group = context;
    const wpx_source *spec = &group->call->sources[index_of(group, step)];
    return remote_wanted(spec)        ? remote_quota(spec)
           : is_open_and_remote(spec) ? remote_quota_of_open(file_source(spec->file))
                                      : (quota){0, LOCAL_THREADS};
}

bool remote_read_headers(image_group *group)
{
    const read_call *call = group->call;
    const wpx_file *first_file = call->sources[index_of(group, 0)].file;
    bool unopened = false, open = false, one_file = true;
    for (size_t i = 0; call->any_remote && i < group->count; i++) {
        const wpx_source *spec = &call->sources[index_of(group, i)];
        unopened |= remote_wanted(spec);
        open |= is_open_and_remote(spec);
        one_file &= spec->file == first_file;
    }
    /* The calling thread reads the directories of a single open file itself. */
    if (!unopened && (!open || one_file))
        return false;
    group->openings = (io_task){open_image, group, group->count, quota_of_image};
    io_pool_post(&group->openings);
    return true;
}

static bool is_image(const uint8_t *start, size_t size)
{
    byte_source bytes = {.data = start, .size = size, .descriptor = -1};
    const file_format *format;
    wpx_error unused;
    return format_identify(&bytes, &format, &unused) == WPX_OK;
}

static wpx_status open_with(const wpx_source *spec, object_wish wish, byte_source *source,
                            wpx_error *error)
{
    return remote_wanted(spec) ? remote_open_with(source, spec, &wish, error)
                               : source_open(source, spec, error);
}

/* Whether the name suggests a file of one image, which is read whole for any region of it. The name
 * is only a hint. */
static bool is_named_as_one_image(const wpx_source *spec)
{
    const char *name = spec->path ? spec->path : spec->name ? spec->name : "";
    size_t end = strcspn(name, "?#"), start = end - min_size(end, 15);
    char tail[16] = "";
    memcpy(tail, name + start, end - start);
    const file_format *format = format_of_name(tail, NULL);
    return format && format->methods == &single_image_methods;
}

wpx_status remote_open_for(const read_call *call, const wpx_source *spec, byte_source *source,
                           wpx_error *error)
{
    if (!remote_wanted(spec))
        return source_open(source, spec, error);
    bool whole = is_named_as_one_image(spec) ||
                 (!slice_wanted(spec) && !region_wanted(&call->request, spec));
    object_wish wish = {.head = whole ? HEAD_FOR_PIXELS : HEAD_FOR_HEADERS,
                        .recognises = call->request.options.other ? NULL : is_image};
    return remote_open_with(source, spec, &wish, error);
}

wpx_status remote_open_file(const wpx_source *spec, byte_source *source, wpx_error *error)
{
    return open_with(spec, (object_wish){HEAD_FOR_HEADERS, .recognises = is_image}, source, error);
}

wpx_status remote_open_range(const wpx_source *spec, uint64_t offset, uint64_t size,
                             byte_source *source, wpx_error *error)
{
    size_t enough = size < SIZE_MAX - offset ? max_size(offset + size, 1) : 0;
    return open_with(spec, (object_wish){HEAD_FOR_HEADERS, enough}, source, error);
}
