/* Reads an input on either route, and compares the two. */
#include "fuzz.h"

bool succeeded(wpx_status status, const wpx_error *error)
{
    if (status == WPX_OK)
        return true;
    CHECK(error->status == status && error->message[0] != '\0');
    if (status == WPX_ERROR_DEVICE || status == WPX_ERROR_MEMORY) {
        (void)fprintf(stderr, "%s\n", error->message);
        abort();
    }
    return false;
}

wpx_array *read_cleanly(const wpx_source *source, wpx_read_options options, wpx_device device)
{
    options.device = device;
    options.no_fallback = true;
    options.max_pixels = MOST_PIXELS;
    wpx_array *array = NULL, *copy = NULL;
    wpx_error error;
    if (!succeeded(wpx_read(source, &options, &array, &error), &error))
        return NULL;
    if (error.status == WPX_OK)
        CHECK(wpx_array_copy(array, CPU, &copy, NULL) == WPX_OK);
    wpx_array_release(array);
    return copy;
}

static bool same_elements(const wpx_view *a, const wpx_view *b)
{
    CHECK(a->dtype == b->dtype && a->ndim == b->ndim);
    size_t size = wpx_dtype_size(a->dtype);
    for (int axis = 0; axis < a->ndim; axis++) {
        CHECK(a->shape[axis] == b->shape[axis]);
        size *= (size_t)a->shape[axis];
    }
    return size == 0 || memcmp(a->data, b->data, size) == 0;
}

verdict compare_routes(const wpx_source *source, wpx_read_options options)
{
    wpx_array *on_cpu = read_cleanly(source, options, CPU);
    wpx_array *on_gpu = read_cleanly(source, options, (wpx_device){WPX_DEVICE_CUDA, 0});
    verdict result = REFUSED;
    if (on_cpu && on_gpu)
        result = same_elements(wpx_array_view(on_cpu), wpx_array_view(on_gpu)) ? SAME : DIFFERENT;
    wpx_array_release(on_cpu);
    wpx_array_release(on_gpu);
    return result;
}

verdict compare_hybrid_route(const wpx_source *source)
{
    wpx_read_options options = WPX_INIT(wpx_read_options);
    options.device = (wpx_device){WPX_DEVICE_CUDA, 0};
    options.max_pixels = MOST_PIXELS;
    wpx_array *array, *copy;
    wpx_error error;
    if (!succeeded(wpx_read(source, &options, &array, &error), &error))
        return REFUSED;
    verdict result = REFUSED;
    if (wpx_array_route(array) == WPX_ROUTE_HYBRID) {
        wpx_array *on_cpu = read_cleanly(source, options, CPU);
        CHECK(on_cpu && wpx_array_copy(array, CPU, &copy, NULL) == WPX_OK);
        result = same_elements(wpx_array_view(on_cpu), wpx_array_view(copy)) ? SAME : DIFFERENT;
        wpx_array_release(on_cpu);
        wpx_array_release(copy);
    }
    wpx_array_release(array);
    return result;
}
