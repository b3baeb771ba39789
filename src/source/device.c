#include "source/device.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/sizes.h"

wpx_status source_await(const wpx_source *spec, wpx_error *error)
{
    if (!source_is_on_gpu(spec) || !spec->data_stream)
        return WPX_OK;
    gpu_context *gpu;
    TRY(gpu_open(spec->data_device.index, &gpu, error));
    return gpu_await(gpu, spec->data_stream, error);
}

static const excerpt *next_excerpt(const excerpt *at)
{
    return at + 1 + divide_up(at->size, sizeof *at);
}

wpx_status source_keep_excerpts(byte_source *source, const excerpt *first, wpx_error *error)
{
    if (!first)
        return WPX_OK;
    const excerpt *last = first;
    while (last->size > 0)
        last = next_excerpt(last);
    size_t bytes = (size_t)(last + 1 - first) * sizeof *first;
    source->excerpts = malloc(bytes);
    if (!source->excerpts)
        return FAIL_MEMORY(error);
    memcpy(source->excerpts, first, bytes);
    return WPX_OK;
}

const uint8_t *source_find_excerpt(const byte_source *source, size_t offset, size_t size,
                                   size_t *available)
{
    for (const excerpt *at = source->excerpts; at && at->size > 0; at = next_excerpt(at)) {
        if (offset >= at->offset && offset + size <= at->offset + at->size) {
            *available = at->offset + at->size - offset;
            return (const uint8_t *)(at + 1) + (offset - at->offset);
        }
    }
    return NULL;
}

wpx_status source_download(const byte_source *source, size_t offset, size_t size, void *to,
                           wpx_error *error)
{
    size_t available;
    const uint8_t *known = source_find_excerpt(source, offset, size, &available);
    if (known)
        memcpy(to, known, size);
    if (known || size == 0)
        return WPX_OK;
    void *stream;
    TRY(gpu_enter(source->gpu, error));
    wpx_status status = gpu_take_stream(source->gpu, &stream, error);
    if (status == WPX_OK) {
        status = cuda_check(cuda.download(to, (uintptr_t)source->data + offset, size, stream),
                            "copy from the GPU", error);
        if (status == WPX_OK)
            status = gpu_drain(stream, error);
        gpu_return_stream(source->gpu, stream);
    }
    gpu_leave();
    return status;
}
