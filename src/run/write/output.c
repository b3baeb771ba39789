/* Collects a file's bytes. An array's size is known only at the end, so until then its bytes are
 * kept in segments, each on the device where it was made. */
#include "run/write/output.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/sizes.h"
#include "base/watch.h"
#include "cuda/scratch.h"
#include "run/write/deliver.h"

/* Small writes that follow each other share a segment. */
#define SMALLEST_HOST_SEGMENT (16 * KIB)
#define DOWNLOAD_BYTES (16 * MIB)

typedef struct segment {
    uint64_t offset;
    size_t size;
    buffer *memory;
} segment;

struct output {
    file_sink *file;
    segment *segments; /* in the order of their writing */
    size_t count, room;
    uint64_t size;
};

wpx_status output_open(const char *path, output **made, wpx_error *error)
{
    output *to = calloc(1, sizeof *to);
    wpx_status status = !to    ? FAIL_MEMORY(error)
                        : path ? sink_open(path, &to->file, error)
                               : WPX_OK;
    if (status == WPX_OK)
        *made = to;
    else
        free(to);
    return status;
}

file_sink *output_file(const output *to)
{
    return to->file;
}

bool output_takes_gpu_bytes(const output *to)
{
    return !to->file;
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
    segment *added = &to->segments[to->count];
    *added = (segment){.offset = offset};
    /* If the GPU is full, the segment goes to the host, which is only slower. */
    if (!gpu || buffer_allocate(gpu, size, &added->memory, NULL) != WPX_OK)
        TRY(buffer_allocate(NULL, max_size(size, SMALLEST_HOST_SEGMENT), &added->memory, error));
    to->count++;
    return WPX_OK;
}

wpx_status output_write(output *to, uint64_t offset, const void *data, size_t size,
                        gpu_context *gpu, wpx_error *error)
{
    if (size == 0)
        return WPX_OK;
    if (to->file)
        return sink_write(to->file, offset, data, size, error);
    segment *last = to->count > 0 ? &to->segments[to->count - 1] : NULL;
    if (!last || last->offset + last->size != offset || last->size + size > last->memory->bytes) {
        TRY(add_segment(to, offset, size, gpu, error));
        last = &to->segments[to->count - 1];
    }
    wpx_view place = bytes_view((char *)last->memory->data + last->size, size, last->memory->gpu);
    last->size += size;
    to->size = max_size(to->size, offset + size);
    return deliver_bytes(data, gpu, &place, 1, error);
}

/* Segments on one GPU go through the two halves of a workspace in turn. */
typedef struct downloads {
    workspace *space;
    size_t half_bytes, half;
    wpx_view pending; /* where the bytes in that half go, once they have come */
} downloads;

/* Ends the last download, and starts one from `from` to `to`, which may be empty. */
static wpx_status download(downloads *way, const uint8_t *from, wpx_view to, wpx_error *error)
{
    const workspace *space = way->space;
    uint8_t *arrived = space->pinned + way->half * way->half_bytes;
    wpx_view place = way->pending;
    way->half = !way->half;
    way->pending = to;
    TRY(gpu_enter(space->gpu, error));
    wpx_status status = gpu_drain(space->stream, error);
    if (status == WPX_OK && to.shape[0] > 0)
        status = cuda_check(cuda.download(space->pinned + way->half * way->half_bytes,
                                          (uintptr_t)from, (size_t)to.shape[0], space->stream),
                            "copy from the GPU", error);
    gpu_leave();
    return status == WPX_OK && place.shape[0] > 0 ? deliver_bytes(arrived, NULL, &place, 1, error)
                                                  : status;
}

/* Copies the segments from `first` to `end`, which lie on one GPU, into an array elsewhere. */
static wpx_status download_segments(const segment *first, const segment *end, uint8_t *array,
                                    gpu_context *gpu, wpx_error *error)
{
    size_t largest = 0;
    for (const segment *at = first; at < end; at++)
        largest = max_size(largest, at->size);
    downloads way = {.half_bytes =
                         min_size(min_size(largest, DOWNLOAD_BYTES), scratch_limit() / 8)};
    TRY(gpu_enter(first->memory->gpu, error));
    wpx_status status = scratch_acquire(first->memory->gpu, (scratch_need){2 * way.half_bytes, 1},
                                        true, &way.space, error);
    for (const segment *at = first; at < end && status == WPX_OK; at++) {
        size_t each = divide_up(at->size, divide_up(at->size, way.half_bytes));
        for (size_t done = 0; done < at->size && status == WPX_OK; done += each)
            status = download(
                &way, (uint8_t *)at->memory->data + done,
                bytes_view(array + at->offset + done, min_size(each, at->size - done), gpu), error);
    }
    if (status == WPX_OK)
        status = download(&way, NULL, (wpx_view){0}, error);
    if (way.space) {
        gpu_drain(way.space->stream, NULL);
        scratch_return(way.space);
    }
    gpu_leave();
    return status;
}

static wpx_status join_segments(const output *to, uint8_t *array, gpu_context *gpu,
                                wpx_error *error)
{
    for (const segment *at = to->segments, *end; at < to->segments + to->count; at = end) {
        gpu_context *holder = at->memory->gpu;
        end = at + 1;
        if (!holder || holder == gpu) {
            wpx_view place = bytes_view(array + at->offset, at->size, gpu);
            TRY(deliver_bytes(at->memory->data, holder, &place, 1, error));
            continue;
        }
        while (end < to->segments + to->count && end->memory->gpu == holder)
            end++;
        TRY(download_segments(at, end, array, gpu, error));
    }
    return WPX_OK;
}

static int compare_offsets(const void *one, const void *other)
{
    const segment *a = one, *b = other;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static wpx_status clear_gaps(output *to, uint8_t *array, const gpu_context *gpu, wpx_error *error)
{
    if (to->count > 1)
        qsort(to->segments, to->count, sizeof *to->segments, compare_offsets);
    for (size_t i = 0, covered = 0; i < to->count; i++) {
        const segment *at = &to->segments[i];
        wpx_view gap = bytes_view(array + covered, at->offset - min_size(covered, at->offset), gpu);
        TRY(view_copy(&gap, NULL, error));
        covered = max_size(covered, at->offset + at->size);
    }
    return WPX_OK;
}

static wpx_status make_array(output *to, const wpx_write_options *options, size_t index,
                             wpx_array **array, wpx_error *error)
{
    gpu_context *gpu;
    wpx_view view;
    buffer *memory;
    size_t size = to->size;
    TRY(deliver_device(options, &gpu, error));
    TRY(deliver_allocate(options, gpu, index, &size, 1, &view, &memory, error));
    deliver_prepare(&view);
    wpx_status status = join_segments(to, view.data, gpu, error);
    if (status == WPX_OK)
        status = clear_gaps(to, view.data, gpu, error);
    if (status == WPX_OK)
        status = array_make(&view, memory, WPX_ROUTE_NONE, array, error);
    buffer_release(memory);
    return status;
}

wpx_status output_finish(output *to, const wpx_write_options *options, size_t index,
                         wpx_array **array, wpx_error *error)
{
    watch waiting, *outer = watch_begin_query(&waiting);
    wpx_status status =
        to->file ? sink_publish(to->file, error) : make_array(to, options, index, array, error);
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
    free(to->segments);
    free(to);
}
