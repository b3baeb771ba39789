#include "run/group.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "base/spares.h"
#include "run/remote.h"

#define HEADERS_PER_STEP 8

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

static size_t index_of(const image_group *images, size_t number)
{
    const size_t *order = images->call->order;
    return order ? order[images->first + number] : images->first + number;
}

static void read_headers(void *context, size_t step)
{
    image_group *images = context;
    size_t first = step * HEADERS_PER_STEP, end = min_size(first + HEADERS_PER_STEP, images->count);
    for (size_t i = first; i < end && images->call->order; i++)
        claim_lines(&images->call->sources[index_of(images, i)], sizeof(wpx_source));
    for (size_t i = first; i < end; i++)
        source_prefetch(&images->call->sources[index_of(images, i)]);
    for (size_t i = first; i < end; i++)
        image_open(&images->images[i], images->call, index_of(images, i));
}

/* Threads would only take turns at its lock. */
static bool is_one_open_file(const image_group *images)
{
    const wpx_source *sources = &images->call->sources[images->first];
    for (size_t i = 0; i < images->count && !images->call->order; i++)
        if (!sources[i].file || sources[i].file != sources->file)
            return false;
    return true;
}

void group_read_headers(image_group *images, size_t first, size_t count)
{
    images->first = first;
    images->count = count;
    if (remote_read_headers(images))
        return;
    images->headers = (task){.run = read_headers,
                             .context = images,
                             .steps = divide_up(count, HEADERS_PER_STEP),
                             .owner = images->call};
    if (images->headers.steps > 1 && !is_one_open_file(images))
        pool_post(&images->headers);
    else
        for (size_t step = 0; step < images->headers.steps; step++)
            read_headers(images, step);
}

void group_await_headers(image_group *images)
{
    if (images->openings.steps > 0)
        io_pool_finish(&images->openings);
    pool_finish(&images->headers);
    /* Other cores wrote these, and the scheduler is about to go through them one by one. */
    for (size_t i = 0; i < images->count; i++) {
        for (size_t offset = 0; offset < offsetof(image, source); offset += CACHE_LINE)
            __builtin_prefetch((char *)&images->images[i] + offset);
        claim_lines(&images->members[i], sizeof *images->members);
    }
}

void group_release(image_group *images)
{
    if (--images->references > 0)
        return;
    for (size_t i = 0; i < images->count; i++) {
        __builtin_prefetch(&images->images[i]);
        claim_lines(&images->images[i].source, sizeof(byte_source));
    }
    for (size_t i = 0; i < images->count; i++)
        image_close(&images->images[i]);
    if (!spares_keep(&spare_groups, images))
        free(images);
}

void group_free_spares(void)
{
    for (image_group *spare; (spare = spares_take(&spare_groups));)
        free(spare);
}
