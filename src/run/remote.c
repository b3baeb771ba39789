#include "run/remote.h"

#include <stdlib.h>

#include "plan/region.h"
#include "source/remote/storage.h"
#include "source/remote/store.h"

#define FIRST_WINDOW 64
#define SMALLEST_WINDOW 4
#define USUAL_THREADS 64
#define READER_THREADS 16

/* Windows are sized to hold this much. Files past twice that are fetched as they are staged. */
#define WINDOW_BYTES (256 * MIB)

size_t remote_window_size(const read_call *call, size_t first, size_t usual)
{
    if (!remote_wanted(&call->sources[first]))
        return usual;
    size_t average = call->fetched_bytes / max_size(first, 1) + 1;
    return max_size(min_size(max_size(usual, FIRST_WINDOW), WINDOW_BYTES / average),
                    SMALLEST_WINDOW);
}

static void open_image(void *context, size_t step)
{
    window *images = context;
    read_call *call = images->call;
    image *entry = &images->images[step];
    image_open(entry, call, images->first + step);
    if (!source_is_remote(&entry->source) || (entry->route == WPX_ROUTE_NONE && !entry->refusal))
        return;
    size_t size = entry->source.size;
    atomic_fetch_add(&call->fetched_bytes, size);
    wpx_error error;
    if (atomic_fetch_add(&images->fetched_bytes, size) < 2 * WINDOW_BYTES && size < WINDOW_BYTES &&
        source_load(&entry->source, &error) != WPX_OK) {
        entry->route = WPX_ROUTE_NONE;
        free(entry->refusal);
        entry->refusal = NULL;
        call_fail(call, entry->index, &error);
    }
}

bool remote_read_headers(window *images)
{
    size_t width = 0;
    for (size_t i = 0; images->call->any_remote && i < images->count; i++) {
        const wpx_source *spec = &images->call->sources[images->first + i];
        if (!remote_wanted(spec))
            continue;
        size_t asked = spec->storage ? (size_t)spec->storage->options.max_connections : 0;
        width = max_size(width, spec->path ? max_size(asked, USUAL_THREADS) : READER_THREADS);
    }
    if (width == 0)
        return false;
    images->openings = (errand){open_image, images, images->count, width};
    crew_post(&images->openings);
    return true;
}

wpx_status remote_open_for(const read_call *call, const wpx_source *spec, byte_source *source,
                           wpx_error *error)
{
    if (!remote_wanted(spec))
        return source_open(source, spec, error);
    /* A JPEG is read whole for any part of it. Its name is only a hint. */
    bool jpeg = spec->path && (strcasestr(spec->path, ".jpg") || strcasestr(spec->path, ".jpeg"));
    bool whole = jpeg || (!slice_wanted(spec) && !region_wanted(&call->request, spec));
    return remote_open(source, spec, whole, error);
}
