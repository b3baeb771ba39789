/* Plans the read of one slice, checks its limits, and weighs the routes for large chunks. */
#include "run/slices/slice_read.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/host.h"
#include "base/pool.h"
#include "base/view.h"
#include "cuda/scratch.h"
#include "format/format.h"
#include "plan/patches.h"
#include "run/codecs.h"
#include "run/decode.h"
#include "run/remembered_files.h"
#include "source/direct.h"

/* A larger batch keeps only as many of its files open as the process has descriptors to spare. */
#define MOST_OPEN_FILES 8
/* Below this size, a chunk is decoded soon enough on either route. */
#define LARGE_CHUNK MIB

/* How many blocks can share a multiprocessor and each still run about as fast as a lone one. */
#define BLOCKS_AT_FULL_RATE 2

/* At this ratio or above, data decodes as label masks do. */
#define SMOOTH_RATIO 8

/* A few huge chunks leave most of a GPU idle, since each takes one block. */
bool slice_read_prefers_cpu(const read_call *call, const slice_read *one_slice,
                            const file_page *page, size_t size)
{
    size_t bytes = page_row_bytes(page) * page->chunk_height * page->chunk_depth;
    if (bytes < LARGE_CHUNK || call->request.options.no_fallback)
        return false;
    size_t chunks = multiply_saturating(divide_up(one_slice->sample_bytes, bytes), call->count);
    size_t in_wave = min_size(chunks, max_size(scratch_limit() / 4 / bytes, 1));
    size_t on_gpu = min_size(in_wave, BLOCKS_AT_FULL_RATE * call->gpu->traits.multiprocessors);
    size_t on_cpu = min_size(in_wave, (size_t)pool_threads());
    chunk_rates rates = codec_table[page->codec].rates[bytes / size >= SMOOTH_RATIO];
    return on_cpu * rates.cpu > on_gpu * rates.gpu;
}

static wpx_status check_size(const read_call *call, const slice *plan, wpx_error *error)
{
    wpx_view view;
    slice_view(plan, &view);
    size_t room = call->gpu ? call->gpu->traits.memory_bytes : host_memory();
    if (view_bytes(&view) <= room && slice_own_bytes(plan) > room)
        return FAIL(error, WPX_ERROR_LIMIT,
                    "it takes %.1f GB while it is %s, and the %s has %.1f GB; "
                    "open the file and read a slice at a time",
                    (double)slice_own_bytes(plan) / 1e9, plan->resized ? "resized" : "converted",
                    call->gpu ? "GPU" : "host", (double)room / 1e9);
    if (call->request.has_out || view_bytes(&view) <= room)
        return WPX_OK;
    return FAIL(
        error, WPX_ERROR_LIMIT,
        "an array of the shape %s takes %.1f GB (%zu bytes), and the %s has %.1f GB; open the "
        "file and read a slice at a time",
        view_shape_text(&view).text, (double)view_bytes(&view) / 1e9, view_bytes(&view),
        call->gpu ? "GPU" : "host", (double)room / 1e9);
}

static wpx_status plan_anew(const read_call *call, slice_read *one_slice, wpx_error *error)
{
    const wpx_source *source = &call->sources[one_slice->index];
    TRY(slice_plan(&call->request, one_slice->file, source, one_slice->plan, error));
    one_slice->is_movable = patch_is_movable(&call->request, one_slice->plan, source);
    const file_page *page = one_slice->plan->array.key;
    one_slice->is_slide = one_slice->plan->array.is_slide;
    one_slice->sample_bytes = slice_sample_bytes(one_slice->plan);
    one_slice->tally = (work_tally){.asked_bytes = one_slice->sample_bytes,
                                    .file_bytes = page->source->size,
                                    .source = page->source};
    const cpu_codec *library = &codec_table[page->codec].cpu;
    if (page->image)
        TRY(work_limit_check_image(&call->request, &page->image->facts, page->source->size, error));
    if (page->image && !(call->gpu && call->request.options.no_fallback))
        TRY(cpu_image_check(library->image, page->image, error));
    bool kernels = call->gpu && page_has_kernels(page);
    if (!kernels)
        TRY(cpu_chunk_check(library, page, error));
    if (library->check_caller)
        TRY(library->check_caller(&call->request.options, page, error));
    one_slice->used_cpu = !kernels;
    one_slice->through_cufile =
        kernels && direct_chosen(call->gpu, call->request.options.io, page->source);
    return check_size(call, one_slice->plan, error);
}

static wpx_status plan_or_share(const read_call *call, const slice_read *earlier,
                                slice_read *one_slice, wpx_error *error)
{
    size_t index = one_slice->index;
    const wpx_source *source = &call->sources[index];
    if (!earlier || !earlier->is_movable || earlier->file != one_slice->file ||
        !patch_serves(earlier->plan, &call->sources[earlier->index], source))
        return plan_anew(call, one_slice, error);
    *one_slice = *earlier;
    one_slice->index = index;
    patch_move(one_slice->plan, source);
    return slice_check_page(one_slice->plan, one_slice->plan->array.key, error);
}

wpx_status slice_read_check_fallback(const read_call *call, const slice_read *one_slice,
                                     wpx_error *error)
{
    if (!one_slice->used_cpu || !call->gpu || !call->request.options.no_fallback)
        return WPX_OK;
    const file_page *page = one_slice->plan->array.key;
    return decode_refuse_codec(page->subsampled ? "subsampled YCbCr" : page->compression,
                               file_format_of(one_slice->file)->title, error);
}

wpx_status slice_read_open_file(read_call *call, size_t index, byte_source *bytes, wpx_file **file,
                                wpx_error *error)
{
    const wpx_source *source = &call->sources[index];
    byte_source taken = source_take(bytes);
    wpx_source spec = *source;
    spec.strict |= call->request.options.strict;
    if (source->is_selection && taken.path && taken.descriptor >= 0)
        return remembered_open(&taken, &spec, call->request.options.salvage, &call->loans, file,
                               error);
    bool is_local = taken.descriptor >= 0;
    TRY(file_open(&taken, &spec, source->path ? source->path : "", call->request.options.salvage,
                  codec_count_rows, file, error));
    if (is_local && call->count > MOST_OPEN_FILES) {
        /* The directories are read while the descriptor is open. Planning reports their faults. */
        file_array unused;
        (void)file_select(*file, source, &unused, NULL);
        file_linger(*file);
    }
    return WPX_OK;
}

wpx_status slice_read_of_file(const read_call *call, size_t index, wpx_file *file,
                              const slice_read *earlier, slice *room, slice_read **made,
                              wpx_error *error)
{
    bool borrowed = file == call->sources[index].file;
    slice_read *one_slice = malloc(sizeof *one_slice);
    if (!one_slice) {
        wpx_file_release(borrowed ? NULL : file);
        return FAIL_MEMORY(error);
    }
    *one_slice = (slice_read){.index = index, .file = file, .borrows_file = borrowed, .plan = room};
    wpx_status status = plan_or_share(call, earlier, one_slice, error);
    if (status == WPX_OK)
        *made = one_slice;
    else
        slice_read_free(one_slice);
    return status;
}

wpx_status slice_read_prepare_plan(const read_call *call, slice_read *one_slice, wpx_error *error)
{
    if (one_slice->is_movable)
        patch_move(one_slice->plan, &call->sources[one_slice->index]);
    if (!one_slice->plan->converted && !one_slice->plan->resized)
        return WPX_OK;
    slice *copy = malloc(sizeof *copy);
    if (!copy)
        return FAIL_MEMORY(error);
    slice_copy(one_slice->plan, copy);
    one_slice->plan = copy;
    one_slice->owns_plan = true;
    return WPX_OK;
}

void slice_read_free(slice_read *one_slice)
{
    if (!one_slice)
        return;
    if (one_slice->owns_plan)
        free(one_slice->plan);
    buffer_release(one_slice->samples);
    if (!one_slice->borrows_file)
        wpx_file_release(one_slice->file);
    free(one_slice);
}
