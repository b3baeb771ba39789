/* Collects a file's bytes. An array's size is known only at the end, so until then its bytes are
 * kept in segments, each on the device where it was made. Faulting in a large array's pages takes
 * as long as encoding it, so where that is allowed, a host array is made early on a guess. */
#include "run/write/output.h"

#include <stdlib.h>

#include "array/download.h"
#include "base/error.h"
#include "base/host.h"
#include "base/sizes.h"
#include "base/watch.h"
#include "run/write/deliver.h"

/* Small writes that follow each other share a segment. */
#define SMALLEST_HOST_SEGMENT (16 * KIB)
#define SMALLEST_EARLY_ARRAY MIB

typedef struct segment {
    uint64_t offset;
    size_t size;
    uint8_t *data;
    gpu_context *gpu;
    buffer *memory; /* NULL if the bytes lie in the early array */
} segment;

struct output {
    file_sink *file;
    const wpx_write_options *options;
    size_t index;
    gpu_context *gpu;  /* the array's */
    segment *segments; /* in the order of their writing */
    size_t count, room;
    uint64_t size;
    bool guesses;
    wpx_view early; /* empty unless the array was made on a guess */
    buffer *early_memory;
};

static wpx_status hand_over(output opened, output **made, wpx_error *error)
{
    *made = malloc(sizeof **made);
    if (!*made) {
        sink_discard(opened.file);
        return FAIL_MEMORY(error);
    }
    **made = opened;
    return WPX_OK;
}

wpx_status output_open_file(const char *path, output **made, wpx_error *error)
{
    output opened = {0};
    TRY(sink_open(path, &opened.file, error));
    return hand_over(opened, made, error);
}

wpx_status output_open_array(const wpx_write_options *options, size_t index, size_t pixel_bytes,
                             output **made, wpx_error *error)
{
    output opened = {.options = options, .index = index};
    TRY(deliver_device(options, &opened.gpu, error));
    /* A bad guess has the host hold the file twice. */
    opened.guesses = !opened.gpu && (!options->allocate || options->allocates_early) &&
                     pixel_bytes <= host_memory() / 4;
    return hand_over(opened, made, error);
}

file_sink *output_file(const output *to)
{
    return to->file;
}

bool output_takes_gpu_bytes(const output *to, const gpu_context *gpu)
{
    return to->gpu ? to->gpu == gpu : !to->file && !to->guesses;
}

void output_expect(output *to, size_t size)
{
    if (to->guesses && to->count == 0 && size >= SMALLEST_EARLY_ARRAY &&
        deliver_allocate(to->options, NULL, to->index, &size, 1, &to->early, &to->early_memory,
                         NULL) != WPX_OK)
        to->early = (wpx_view){0};
}

static wpx_status add_segment(output *to, uint64_t offset, size_t size, gpu_context *gpu,
                              wpx_error *error)
{
    if (!to->segments || to->count == to->room) {
        segment *grown = realloc(to->segments, (2 * to->room + 16) * sizeof *grown);
        if (!grown)
            return FAIL_MEMORY(error);
        to->segments = grown;
        to->room = 2 * to->room + 16;
    }
    segment added = {.offset = offset};
    if (offset + size <= (uint64_t)to->early.shape[0]) {
        added.data = (uint8_t *)to->early.data + offset;
    } else {
        /* If the GPU is full, the segment goes to the host, which is only slower. */
        if (!gpu || buffer_allocate(gpu, size, &added.memory, NULL) != WPX_OK)
            TRY(buffer_allocate(NULL, max_size(size, SMALLEST_HOST_SEGMENT), &added.memory, error));
        added.data = added.memory->data;
        added.gpu = added.memory->gpu;
    }
    to->segments[to->count++] = added;
    return WPX_OK;
}

wpx_status output_write_run(output *to, uint64_t offset, const encoded_run *run, wpx_error *error)
{
    size_t size = run->bytes;
    if (size == 0)
        return WPX_OK;
    if (to->file)
        return sink_write(to->file, offset, run->data, size, error);
    segment *last = to->count > 0 ? &to->segments[to->count - 1] : NULL;
    if (!last || !last->memory || last->offset + last->size != offset ||
        last->size + size > last->memory->bytes) {
        TRY(add_segment(to, offset, size, run->gpu, error));
        last = &to->segments[to->count - 1];
    }
    wpx_view place = bytes_view(last->data + last->size, size, last->gpu);
    last->size += size;
    to->size = max_size(to->size, offset + size);
    return deliver_bytes(run->data, run->gpu, (deliver_hints){.downloaded = run->downloaded},
                         &place, 1, error);
}

wpx_status output_write(output *to, uint64_t offset, const void *data, size_t size,
                        wpx_error *error)
{
    return output_write_run(to, offset, &(encoded_run){.data = data, .bytes = size}, error);
}

/* Copies the segments from `first` to `end`, which lie on one GPU, into an array on the host. */
static wpx_status download_segments(const segment *first, const segment *end, uint8_t *array,
                                    wpx_error *error)
{
    download_range *ranges = malloc((size_t)(end - first) * sizeof *ranges);
    if (!ranges)
        return FAIL_MEMORY(error);
    for (const segment *at = first; at < end; at++)
        ranges[at - first] = (download_range){array + at->offset, at->data, at->size};
    wpx_status status = download_ranges(first->gpu, ranges, (size_t)(end - first), error);
    free(ranges);
    return status;
}

static wpx_status join_segments(const output *to, uint8_t *array, wpx_error *error)
{
    for (const segment *at = to->segments, *end; at < to->segments + to->count; at = end) {
        end = at + 1;
        if (!at->gpu || to->gpu) {
            wpx_view place = bytes_view(array + at->offset, at->size, to->gpu);
            TRY(deliver_bytes(at->data, at->gpu, (deliver_hints){0}, &place, 1, error));
            continue;
        }
        while (end < to->segments + to->count && end->gpu == at->gpu)
            end++;
        TRY(download_segments(at, end, array, error));
    }
    return WPX_OK;
}

static int compare_offsets(const void *one, const void *other)
{
    const segment *a = one, *b = other;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static wpx_status clear_gaps(output *to, uint8_t *array, wpx_error *error)
{
    if (to->count > 1)
        qsort(to->segments, to->count, sizeof *to->segments, compare_offsets);
    for (size_t i = 0, covered = 0; i < to->count; i++) {
        const segment *at = &to->segments[i];
        wpx_view gap =
            bytes_view(array + covered, at->offset - min_size(covered, at->offset), to->gpu);
        TRY(view_copy(&gap, NULL, error));
        covered = max_size(covered, at->offset + at->size);
    }
    return WPX_OK;
}

static wpx_status make_array(output *to, wpx_array **array, wpx_error *error)
{
    size_t size = to->size, guess = (size_t)to->early.shape[0];
    wpx_view view = bytes_view(to->early.data, size, NULL);
    buffer *memory = NULL;
    wpx_status status = WPX_OK;
    /* The caller may keep the array for long, so it must not be much too large. */
    if (size <= guess && size > guess / 3 * 2) {
        memory = buffer_retain(to->early_memory);
    } else {
        TRY(deliver_allocate(to->options, to->gpu, to->index, &size, 1, &view, &memory, error));
        status = join_segments(to, view.data, error);
    }
    if (status == WPX_OK)
        status = clear_gaps(to, view.data, error);
    if (status == WPX_OK)
        status = array_make(&view, memory, WPX_ROUTE_NONE, array, error);
    buffer_release(memory);
    return status;
}

wpx_status output_finish(output *to, wpx_array **array, wpx_error *error)
{
    watch waiting, *outer = watch_begin_query(&waiting);
    wpx_status status = to->file ? sink_publish(to->file, error) : make_array(to, array, error);
    watch_swap(outer);
    to->file = NULL;
    output_discard(to);
    return status;
}

void output_discard(output *to)
{
    if (!to)
        return;
    sink_discard(to->file);
    for (size_t i = 0; i < to->count; i++)
        buffer_release(to->segments[i].memory);
    buffer_release(to->early_memory);
    free(to->segments);
    free(to);
}
