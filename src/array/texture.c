/* The "Textures" section of warpix.h. */
#include <stdlib.h>

#include "array/array.h"
#include "base/error.h"
#include "base/view.h"
#include "cuda/parking.h"
#include "plan/request.h"

struct wpx_texture {
    gpu_context *gpu;
    void *array;
    uint64_t handle;
};

/* Returns CUDA's array format for a dtype, or 0 where CUDA has none. */
static int array_format(wpx_dtype dtype)
{
    static const int formats[] = {
        [WPX_UINT8] = CUDA_FORMAT_UINT8,     [WPX_INT8] = CUDA_FORMAT_INT8,
        [WPX_UINT16] = CUDA_FORMAT_UINT16,   [WPX_INT16] = CUDA_FORMAT_INT16,
        [WPX_UINT32] = CUDA_FORMAT_UINT32,   [WPX_INT32] = CUDA_FORMAT_INT32,
        [WPX_FLOAT16] = CUDA_FORMAT_FLOAT16, [WPX_FLOAT32] = CUDA_FORMAT_FLOAT32};
    return (size_t)dtype < sizeof formats / sizeof *formats ? formats[dtype] : 0;
}

static wpx_status describe_array(const wpx_view *view, cuda_array_description *description,
                                 wpx_error *error)
{
    if (view->device.kind != WPX_DEVICE_CUDA)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "a texture is made from a GPU array, but this one is on the CPU: read it with "
                    "device=\"cuda\", or copy it there");
    int64_t channels = view->ndim == 2 ? 1 : view->ndim == 3 ? view->shape[2] : 0;
    if (channels == 3)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "a CUDA texture has 1, 2 or 4 channels, not 3: read the image with "
                    "mode=\"RGBA\"");
    if (channels < 1 || channels > 4 || view->shape[0] == 0 || view->shape[1] == 0)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "a texture needs pixels of the shape (H, W) or (H, W, C) with 1, 2 or 4 "
                    "channels, not %s",
                    view_shape_text(view).text);
    if (!array_format(view->dtype))
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "a CUDA texture holds integers of up to 32 bits, float16 or float32, not %s: "
                    "read the image with another dtype",
                    dtype_name(view->dtype));
    *description = (cuda_array_description){.width = (size_t)view->shape[1],
                                            .height = (size_t)view->shape[0],
                                            .format = array_format(view->dtype),
                                            .channels = (unsigned)channels};
    return WPX_OK;
}

static wpx_status describe_sampling(const wpx_texture_options *options, wpx_dtype dtype,
                                    cuda_sampling *sampling, wpx_error *error)
{
    static const int addresses[] = {[WPX_ADDRESS_CLAMP] = CUDA_ADDRESS_CLAMP,
                                    [WPX_ADDRESS_BORDER] = CUDA_ADDRESS_BORDER,
                                    [WPX_ADDRESS_WRAP] = CUDA_ADDRESS_WRAP,
                                    [WPX_ADDRESS_MIRROR] = CUDA_ADDRESS_MIRROR};
    if ((unsigned)options->filter > WPX_FILTER_LINEAR)
        return FAIL(error, WPX_ERROR_ARGUMENT, "%d is no filter", (int)options->filter);
    if ((unsigned)options->address > WPX_ADDRESS_MIRROR)
        return FAIL(error, WPX_ERROR_ARGUMENT, "%d is no address mode", (int)options->address);
    /* CUDA would clamp without a word. */
    if (options->address >= WPX_ADDRESS_WRAP && !options->normalized)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "a texture wraps and mirrors only with normalized=True");
    bool linear = options->filter == WPX_FILTER_LINEAR;
    if (linear && (dtype == WPX_UINT32 || dtype == WPX_INT32))
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "CUDA cannot filter %s linearly: read the image with dtype=\"float32\"",
                    dtype_name(dtype));
    bool as_integer = !linear && dtype != WPX_FLOAT16 && dtype != WPX_FLOAT32;
    int address = addresses[options->address];
    *sampling = (cuda_sampling){.address = {address, address, address},
                                .filter = linear ? CUDA_FILTER_LINEAR : CUDA_FILTER_POINT,
                                .flags = (as_integer ? CUDA_SAMPLE_AS_INTEGER : 0) |
                                         (options->normalized ? CUDA_SAMPLE_NORMALIZED : 0)};
    return WPX_OK;
}

/* Memory is usable from every context of its GPU, but a texture only from its own: elsewhere a
 * kernel would read garbage. */
static wpx_status check_context(const gpu_context *gpu, wpx_error *error)
{
    void *current = NULL;
    int index;
    cuda.context_current(&current);
    if (!current || current == gpu->context || cuda.context_device(&index) != 0 ||
        index != gpu->index)
        return WPX_OK;
    return FAIL(error, WPX_ERROR_DEVICE,
                "textures belong to the primary CUDA context of GPU %d, but another context is "
                "current, whose kernels could not use them. With PyCUDA, import "
                "pycuda.autoprimaryctx in place of pycuda.autoinit; in C, use "
                "cuDevicePrimaryCtxRetain in place of cuCtxCreate",
                gpu->index);
}

static wpx_status check_size(const gpu_context *gpu, const cuda_array_description *description,
                             wpx_error *error)
{
    int device, width = 0, height = 0;
    int result = cuda.device_get(&device, gpu->index);
    if (result == 0)
        result = cuda.device_attribute(&width, CUDA_ATTRIBUTE_TEXTURE_WIDTH, device);
    if (result == 0)
        result = cuda.device_attribute(&height, CUDA_ATTRIBUTE_TEXTURE_HEIGHT, device);
    TRY(cuda_check(result, "describe the GPU", error));
    if (description->width > (size_t)width || description->height > (size_t)height)
        return FAIL(error, WPX_ERROR_LIMIT,
                    "a texture on GPU %d has at most %d rows and %d columns, not %zu and %zu: "
                    "take a slice or a smaller level",
                    gpu->index, height, width, description->height, description->width);
    return WPX_OK;
}

/* Copies `pixels`, which is C-ordered, into the texture. Unlike CUDA's 2-D copy, the 3-D one takes
 * rows of any pitch. */
static wpx_status copy_pixels(const wpx_texture *texture, const wpx_view *pixels, wpx_error *error)
{
    size_t rows = (size_t)pixels->shape[0], row_bytes = view_bytes(pixels) / rows;
    cuda_box_copy copy = {.from = {.memory_type = CUDA_MEMORY_TYPE_DEVICE,
                                   .address = (device_address)pixels->data,
                                   .pitch = row_bytes,
                                   .rows = rows},
                          .to = {.memory_type = CUDA_MEMORY_TYPE_ARRAY, .array = texture->array},
                          .row_bytes = row_bytes,
                          .rows = rows,
                          .depth = 1};
    void *stream;
    TRY(gpu_take_stream(texture->gpu, &stream, error));
    wpx_status status = cuda_check(cuda.copy_box(&copy, stream), "fill a CUDA array", error);
    if (status == WPX_OK)
        status = gpu_drain(stream, error);
    gpu_return_stream(texture->gpu, stream);
    return status;
}

static wpx_status build(wpx_texture *texture, const wpx_view *pixels,
                        const cuda_array_description *description, const cuda_sampling *sampling,
                        wpx_error *error)
{
    TRY(cuda_check(cuda.array_create(&texture->array, description), "allocate a CUDA array",
                   error));
    cuda_resource resource = {.type = CUDA_RESOURCE_ARRAY, .array = texture->array};
    wpx_status status = copy_pixels(texture, pixels, error);
    if (status == WPX_OK)
        status = cuda_check(cuda.texture_create(&texture->handle, &resource, sampling, NULL),
                            "create a texture object", error);
    if (status != WPX_OK)
        cuda.array_destroy(texture->array);
    return status;
}

wpx_status wpx_texture_make(const wpx_array *array, const wpx_texture_options *options,
                            wpx_texture **texture, wpx_error *error)
{
    if (!array || !texture)
        return FAIL(error, WPX_ERROR_ARGUMENT, "%s is NULL", array ? "texture" : "array");
    wpx_texture_options own = {0};
    cuda_array_description description;
    cuda_sampling sampling;
    gpu_context *gpu;
    if (options)
        TRY(copy_tagged(&own, sizeof own, options, "wpx_texture_options", error));
    TRY(describe_array(&array->view, &description, error));
    TRY(describe_sampling(&own, array->view.dtype, &sampling, error));
    TRY(gpu_open(array->view.device.index, &gpu, error));
    TRY(check_context(gpu, error));
    TRY(check_size(gpu, &description, error));

    wpx_array *ordered = NULL;
    if (!view_is_c_ordered(&array->view))
        TRY(wpx_array_copy(array, array->view.device, &ordered, error));
    wpx_texture *made = malloc(sizeof *made);
    wpx_status status = made ? gpu_enter(gpu, error) : FAIL_MEMORY(error);
    if (made && status == WPX_OK) {
        made->gpu = gpu;
        status = build(made, &(ordered ? ordered : array)->view, &description, &sampling, error);
        gpu_leave();
    }
    wpx_array_release(ordered);
    if (status == WPX_OK)
        *texture = made;
    else
        free(made);
    return status;
}

void *wpx_texture_array(const wpx_texture *texture)
{
    return texture->array;
}

uint64_t wpx_texture_handle(const wpx_texture *texture)
{
    return texture->handle;
}

void wpx_texture_free(wpx_texture *texture)
{
    if (texture &&
        gpu_enter(texture->gpu, NULL) == WPX_OK) { /* not in a forked child, nor at exit */
        /* If even this fails, the memory is better lost than freed under a running kernel. */
        if (gpu_await_all()) {
            cuda.texture_destroy(texture->handle);
            cuda.array_destroy(texture->array);
        }
        gpu_leave();
    }
    free(texture);
}
