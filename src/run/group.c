/* Makes and releases groups, and has the thread pool read their headers. */
#include "run/group.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "base/spares.h"
#include "plan/patches.h"
#include "run/remote.h"

#define HEADERS_PER_STEP 8
/* More threads would only take turns at the lock of an open file. */
#define STEPS_FOR_ONE_FILE 2

static spares spare_groups;

image_group *group_make(read_call *call)
{
    image_group *made = spares_take(&spare_groups);
    if (!made)
        made = malloc(sizeof *made);
    if (made) {
        memset(made, 0, offsetof(image_group, chosen));
        made->call = call;
        made->references = 1;
    }
    return made;
}

static size_t index_of(const image_group *group, size_t number)
{
    const size_t *order = group->call->order;
    return order ? order[group->first + number] : group->first + number;
}

/* Returns the last image that it has opened. */
static const image *read_some_headers(image_group *group, size_t first, const image *earlier)
{
    size_t end = min_size(first + HEADERS_PER_STEP, group->count);
    for (size_t i = first; i < end && group->call->order; i++)
        claim_lines(&group->call->sources[index_of(group, i)], sizeof(wpx_source));
    for (size_t i = first; i < end; i++)
        source_prefetch(&group->call->sources[index_of(group, i)]);
    for (size_t i = first; i < end; earlier = &group->images[i++]) {
        /* An open file has no header to parse, and so writes little of its image. */
        if (i + 1 < end && !group->call->any_open_file)
            claim_lines(&group->images[i + 1], IMAGE_USUAL_BYTES);
        image_open(&group->images[i], group->call, index_of(group, i), earlier);
    }
    return earlier;
}

static void read_headers(void *context, size_t step)
{
    image_group *group = context;
    const image *earlier = NULL;
    for (size_t i = step; i * HEADERS_PER_STEP < group->count; i += group->headers.steps)
        earlier = read_some_headers(group, i * HEADERS_PER_STEP, earlier);
}

/* Whether all of the group's sources are one open file. */
static bool is_one_open_file(const image_group *group)
{
    const wpx_source *sources = &group->call->sources[group->first];
    for (size_t i = 0; i < group->count && !group->call->order; i++)
        if (!sources[i].file || sources[i].file != sources->file)
            return false;
    return true;
}

/* Whether the group seems to be patches that share a plan, as far as its first sources tell. */
static bool shares_plan(const image_group *group)
{
    const wpx_source *sources = group->call->sources, *first = &sources[index_of(group, 0)];
    for (size_t i = 1; i < min_size(group->count, HEADERS_PER_STEP); i++)
        if (!patch_differs_only_in_origin(first, &sources[index_of(group, i)]))
            return false;
    return patch_is_plain(&group->call->request, first);
}

static size_t count_steps(const image_group *group)
{
    size_t steps = divide_up(group->count, HEADERS_PER_STEP);
    if (!is_one_open_file(group))
        return steps;
    /* Moving a shared plan costs the calling thread less than fetching it from another core. */
    return min_size(steps, shares_plan(group) ? 1 : STEPS_FOR_ONE_FILE);
}

void group_read_headers(image_group *group, size_t first, size_t count)
{
    group->first = first;
    group->count = count;
    if (remote_read_headers(group))
        return;
    size_t steps = count_steps(group);
    group->headers =
        (task){.run = read_headers, .context = group, .steps = steps, .owner = group->call};
    (steps > 1 ? pool_post : pool_run)(&group->headers);
}

void group_await_headers(image_group *group)
{
    if (group->openings.steps > 0)
        io_pool_finish(&group->openings);
    pool_finish(&group->headers);
    /* Other cores wrote the images, and the scheduler is about to go through them one by one. */
    for (size_t i = 0; i < group->count; i++) {
        prefetch_lines(&group->images[i], offsetof(image, source));
        claim_lines(&group->members[i], sizeof *group->members);
    }
}

void group_release(image_group *group)
{
    if (--group->references > 0)
        return;
    for (size_t i = 0; i < group->count; i++) {
        __builtin_prefetch(&group->images[i]);
        claim_lines(&group->images[i].source, sizeof(byte_source));
    }
    for (size_t i = 0; i < group->count; i++)
        image_close(&group->images[i]);
    if (!spares_keep(&spare_groups, group))
        free(group);
}

void group_free_spares(void)
{
    for (image_group *spare; (spare = spares_take(&spare_groups));)
        free(spare);
}
