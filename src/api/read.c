/* The reading calls of warpix.h. */
#include <errno.h>
#include <stdlib.h>

#include "api/tagged.h"
#include "base/error.h"
#include "base/pool.h"
#include "base/sizes.h"
#include "run/decoded/arrays.h"
#include "run/decoded/views.h"
#include "run/raw.h"
#include "source/direct.h"

struct wpx_job {
    pthread_t thread;
    wpx_source *sources;
    wpx_status status;
    wpx_batch *batch;
    wpx_error error;
    read_call call;
};

/* Copies the sources into structs of our own size; the caller's array steps by the size in its
 * first element. */
static wpx_status copy_sources(const wpx_source *sources, size_t count, wpx_source **copy,
                               wpx_error *error)
{
    if (count > 0 && !sources)
        return FAIL(error, WPX_ERROR_ARGUMENT, "sources is NULL");
    *copy = malloc(multiply_saturating(max_size(count, 1), sizeof **copy));
    if (!*copy)
        return FAIL_MEMORY(error);
    wpx_status status = WPX_OK;
    for (size_t i = 0; i < count && status == WPX_OK; i++) {
        const size_t *source = (const size_t *)((const char *)sources + i * sources->struct_size);
        status = *source == sources->struct_size
                     ? copy_tagged(&(*copy)[i], sizeof **copy, source, "wpx_source", error)
                     : FAIL(error, WPX_ERROR_ARGUMENT,
                            "source %zu has another struct_size than source 0", i);
    }
    if (status != WPX_OK) {
        free(*copy);
        *copy = NULL;
    }
    return status;
}

/* Begins a call. `copy` gets the sources if they had to be copied, which the caller then frees. */
static wpx_status begin(read_call *call, const wpx_source *sources, size_t count, bool single,
                        const wpx_read_options *options, wpx_source **copy, wpx_error *error)
{
    size_t ours = 0;
    while (sources && ours < count && sources[ours].struct_size == sizeof *sources)
        ours++;
    if (ours < count)
        TRY(copy_sources(sources, count, copy, error));
    return call_begin(call, *copy ? *copy : sources, count, single, options, error);
}

static wpx_status read_now(const wpx_source *sources, size_t count, bool single,
                           const wpx_read_options *options, wpx_batch **batch, wpx_error *error)
{
    wpx_source *copy = NULL;
    read_call call;
    wpx_status status = begin(&call, sources, count, single, options, &copy, error);
    if (status == WPX_OK)
        status = views_read(&call, 1, batch, error);
    free(copy);
    return status;
}

wpx_status wpx_read(const wpx_source *source, const wpx_read_options *options, wpx_array **array,
                    wpx_error *error)
{
    wpx_batch *batch;
    TRY(read_now(source, 1, true, options, &batch, error));
    wpx_array *unwanted = NULL;
    wpx_status status = wpx_batch_array(batch, 0, array ? array : &unwanted, error);
    wpx_array_release(unwanted);
    if (status == WPX_OK && wpx_batch_warning(batch, 0))
        error_copy(error, wpx_batch_warning(batch, 0));
    else if (status == WPX_OK)
        error_clear(error);
    wpx_batch_free(batch);
    return status;
}

wpx_status wpx_read_bytes(const wpx_source *source, uint64_t offset, uint64_t size,
                          const wpx_read_options *options, wpx_array **array, wpx_error *error)
{
    wpx_source *copy;
    read_call call;
    wpx_array *unwanted = NULL;
    TRY(copy_sources(source, 1, &copy, error));
    wpx_status status = call_begin(&call, copy, 1, true, options, error);
    if (status == WPX_OK) {
        watch *outer = call_watch(&call);
        status = raw_read(&call, offset, size, array ? array : &unwanted, error);
        watch_swap(outer);
        call_end(&call);
    }
    if (status == WPX_OK)
        error_clear(error);
    wpx_array_release(unwanted);
    free(copy);
    return status;
}

wpx_status wpx_probe_cufile(const char *folder, wpx_device device, bool *direct, wpx_error *error)
{
    gpu_context *gpu;
    if (device.kind == WPX_DEVICE_CPU || !direct)
        return FAIL(error, WPX_ERROR_ARGUMENT, "the device must be a GPU, and direct not NULL");
    TRY(gpu_open(device.kind == WPX_DEVICE_CUDA ? device.index : WPX_CURRENT_GPU, &gpu, error));
    return direct_probe(gpu, folder ? folder : ".", direct, error);
}

wpx_status wpx_read_batch(const wpx_source *sources, size_t count, const wpx_read_options *options,
                          wpx_batch **batch, wpx_error *error)
{
    TRY(read_now(sources, count, false, options, batch, error));
    error_clear(error);
    return WPX_OK;
}

wpx_status wpx_read_views(const wpx_source *const *sources, size_t count,
                          const wpx_read_options *const *options, size_t view_count,
                          wpx_batch **batches, wpx_error *error)
{
    if (view_count == 0 || !sources || !options || !batches)
        return FAIL(error, WPX_ERROR_ARGUMENT, "there must be a view, with sources and options");
    read_call *calls = calloc(view_count, sizeof *calls + sizeof(wpx_source *));
    if (!calls)
        return FAIL_MEMORY(error);
    wpx_source **copies = (wpx_source **)(calls + view_count);
    wpx_status status = WPX_OK;
    size_t begun = 0;
    while (status == WPX_OK && begun < view_count) {
        status = begin(&calls[begun], sources[begun], count, false, options[begun], &copies[begun],
                       error);
        begun += status == WPX_OK;
    }
    for (size_t i = 0; status != WPX_OK && i < begun; i++)
        call_end(&calls[i]);
    if (status == WPX_OK)
        status = views_read(calls, view_count, batches, error);
    if (status == WPX_OK)
        error_clear(error);
    for (size_t i = 0; i < view_count; i++)
        free(copies[i]);
    free(calls);
    return status;
}

wpx_status wpx_transform(const wpx_view *images, wpx_layout layout, const wpx_source *steps,
                         size_t count, const wpx_read_options *options, wpx_batch **batch,
                         wpx_error *error)
{
    wpx_source *copy;
    TRY(copy_sources(steps, count, &copy, error));
    wpx_status status = arrays_transform(images, layout, copy, count, options, batch, error);
    if (status == WPX_OK)
        error_clear(error);
    free(copy);
    return status;
}

wpx_status wpx_batch_geometry(const wpx_batch *batch, size_t index, wpx_geometry *geometry,
                              wpx_error *error)
{
    TRY(batch_check_item(batch, index, error));
    const result_facts *facts = &batch->facts[index];
    if (facts->axes.rows < 0 || facts->axes.columns < 0)
        return FAIL(error, WPX_ERROR_ARGUMENT, "a result without the axes Y and X has no geometry");
    wpx_geometry own = WPX_INIT(wpx_geometry);
    memcpy(own.source_size, facts->map.source_size, sizeof own.source_size);
    memcpy(own.size, facts->map.size, sizeof own.size);
    memcpy(own.matrix, facts->map.matrix, sizeof own.matrix);
    return give_tagged(geometry, &own, sizeof own, error);
}

static void *run_job(void *argument)
{
    wpx_job *job = argument;
    job->status = views_read(&job->call, 1, &job->batch, &job->error);
    return NULL;
}

static wpx_status start_job(wpx_job *job, size_t count, const wpx_read_options *options,
                            wpx_error *error)
{
    TRY(call_begin(&job->call, job->sources, count, false, options, error));
    const wpx_read_options *own = &job->call.request.options;
    bool foreign_stream = own->allocate && own->stream == WPX_STREAM_PER_THREAD;
    if (!foreign_stream && thread_start(&job->thread, run_job, job))
        return WPX_OK;
    call_end(&job->call);
    if (foreign_stream)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "a job's allocator runs on another thread, so it needs a stream other than "
                    "WPX_STREAM_PER_THREAD");
    return FAIL(error, WPX_ERROR_MEMORY, "no thread could be started for the job");
}

wpx_status wpx_submit(const wpx_source *sources, size_t count, const wpx_read_options *options,
                      wpx_job **job, wpx_error *error)
{
    wpx_source *copy;
    TRY(copy_sources(sources, count, &copy, error));
    wpx_job *made = malloc(sizeof *made);
    if (made)
        made->sources = copy;
    wpx_status status = made ? start_job(made, count, options, error) : FAIL_MEMORY(error);
    if (status == WPX_OK) {
        *job = made;
        return WPX_OK;
    }
    free(copy);
    free(made);
    return status;
}

/* Waits for a job. A cancelled job still has to end, since it works in the caller's memory. */
static void join(wpx_job *job)
{
    watch waiting, *outer = watch_begin_query(&waiting);
    struct timespec end = deadline_after(WATCH_INTERVAL);
    while (pthread_timedjoin_np(job->thread, NULL, &end) == ETIMEDOUT) {
        if (!watch_goes_on())
            atomic_store(&job->call.waiting.stopped, true);
        end = deadline_after(WATCH_INTERVAL);
    }
    watch_swap(outer);
}

wpx_status wpx_wait(wpx_job *job, wpx_batch **batch, wpx_error *error)
{
    join(job);
    wpx_status status = job->status;
    if (status == WPX_OK) {
        *batch = job->batch;
        error_clear(error);
    } else {
        error_copy(error, &job->error);
    }
    free(job->sources);
    free(job);
    return status;
}
