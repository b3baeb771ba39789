/* Runs the kernel that copies the headers of files in GPU memory, and brings them to the host. */
#include "run/gather.h"

#include <stdlib.h>

#include "base/error.h"
#include "gpu/arena.h"
#include "source/device.h"

#define MOST_FILES 4096
/* The room for one file's headers. Most take a tenth of it. */
#define ROOM_PER_FILE (8 * KIB)
#define LEAST_ROOM (128 * KIB)

void gathered_free(gathered *found)
{
    free(found->positions);
    free(found->excerpts);
    *found = (gathered){0};
}

const excerpt *gathered_at(const gathered *found, size_t number)
{
    size_t own = number - found->first;
    bool has = own < found->count && found->positions[own] != GATHER_NO_ROOM;
    return has ? found->excerpts + found->positions[own] : NULL;
}

/* Offsets in the workspace; the jobs come first. */
typedef struct gather_layout {
    size_t used, positions, excerpts;
    scratch_need need;
} gather_layout;

static gather_layout lay_out(size_t count, bool metadata)
{
    size_t most = waves_scale_size(SCRATCH_USUAL_PINNED, 1 + SCRATCH_DEVICE_RATIO);
    size_t wanted = LEAST_ROOM + count * (metadata ? 8 : 1) * ROOM_PER_FILE;
    arena room = {0};
    gather_layout layout;
    arena_take(&room, count * sizeof(gather_job));
    layout.used = arena_take(&room, sizeof(uint32_t));
    layout.positions = arena_take(&room, count * sizeof(uint32_t));
    layout.excerpts = room.size;
    layout.need = (scratch_need){max_size(min_size(wanted, most), 2 * room.size), layout.positions};
    return layout;
}

/* Runs the kernel and waits for it. `used` also counts the excerpts that found no room. */
static wpx_status run_kernel(const workspace *space, const gather_layout *layout, gather_args args,
                             uint32_t *used, wpx_error *error)
{
    uint32_t *counter = (uint32_t *)(space->pinned + layout->used);
    arena_guard(&(arena){0}, space->device, space->size.device);
    *counter = 0;
    wpx_status status =
        cuda_check(cuda.upload(space->device, space->pinned, layout->positions, space->stream),
                   "copy to the GPU", error);
    if (status == WPX_OK)
        status = gpu_launch(space->gpu, KERNEL_gather_headers,
                            divide_up(args.count, GATHER_THREADS / 32), GATHER_THREADS, 0,
                            space->stream, &args, error);
    if (status == WPX_OK)
        status = cuda_check(
            cuda.download(counter, (device_address)args.used, sizeof *counter, space->stream),
            "copy from the GPU", error);
    wpx_status drained = gpu_drain(space->stream, status == WPX_OK ? error : NULL);
    *used = *counter;
    return status != WPX_OK ? status : drained;
}

static wpx_status transfer(const workspace *space, const gather_layout *layout, gather_args args,
                           size_t least, gathered *found, wpx_error *error)
{
    uint32_t used;
    TRY(run_kernel(space, layout, args, &used, error));
    while (used > args.room && args.count > least) {
        args.count = (uint32_t)max_size((size_t)args.count * args.room / used * 3 / 4, least);
        TRY(run_kernel(space, layout, args, &used, error));
    }
    size_t bytes = min_size(used, args.room) * sizeof(excerpt);
    found->positions = malloc(max_size(args.count, 1) * sizeof(uint32_t));
    found->excerpts = malloc(max_size(bytes, 1));
    if (!found->positions || !found->excerpts)
        return FAIL_MEMORY(error);
    memcpy(found->positions, args.positions, args.count * sizeof(uint32_t));
    memcpy(found->excerpts, args.excerpts, bytes);
    found->count = args.count;
    return WPX_OK;
}

wpx_status gather_files(wave_queue *waves, gpu_context *gpu, const gather_job *files, size_t count,
                        size_t least, gathered *found, wpx_error *error)
{
    gathered_free(found);
    bool metadata = waves->call->request.options.orient;
    gather_layout layout = lay_out(count, metadata);
    workspace *space;
    TRY(waves_take_workspace(waves, gpu, layout.need, &space, error));
    memcpy(space->pinned, files, count * sizeof *files);
    gather_args args = {(const gather_job *)space->device,
                        (uint32_t *)(space->device + layout.used),
                        (uint32_t *)(space->pinned + layout.positions),
                        (excerpt *)(space->pinned + layout.excerpts),
                        (uint32_t)count,
                        (uint32_t)((layout.need.pinned - layout.excerpts) / sizeof(excerpt)),
                        metadata};
    wpx_status status = gpu_enter(gpu, error);
    if (status == WPX_OK) {
        status = transfer(space, &layout, args, least, found, error);
        gpu_leave();
    }
    scratch_return(space);
    return status;
}

wpx_status gather_sources(wave_queue *waves, size_t first, size_t end, gathered *found,
                          wpx_error *error)
{
    const read_call *call = waves->call;
    if (!call->source_gpu || end <= found->first + found->count)
        return WPX_OK;
    size_t count = min_size(call->count - first, MOST_FILES);
    gather_job *files = calloc(count, sizeof *files);
    if (!files)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < count; i++) {
        const wpx_source *source = &call->sources[first + i];
        if (source_is_on_gpu(source) && source->data_device.index == call->source_gpu->index &&
            source->data)
            files[i] = (gather_job){(uintptr_t)source->data, source->size};
    }
    wpx_status status =
        gather_files(waves, call->source_gpu, files, count, end - first, found, error);
    found->first = first;
    free(files);
    return status;
}
