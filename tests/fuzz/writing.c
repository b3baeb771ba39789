/* The kernels that write PNG, against libpng. An input is a byte of flags, two for the width, one
 * for how often the rest is repeated, and the array's bytes. */
#include "fuzz.h"

enum { CHANNEL_BITS = 3, KIND_SHIFT = 2, PLANES = 16, MOST_BYTES = 1 << 17 };

static wpx_array *pixels_written(const wpx_view *image, wpx_write_options options,
                                 wpx_device device)
{
    wpx_array *file;
    options.device = device;
    options.no_fallback = true;
    CHECK(wpx_encode(image, &options, &file, NULL) == WPX_OK);
    wpx_array *bytes;
    CHECK(wpx_array_copy(file, (wpx_device){WPX_DEVICE_CPU}, &bytes, NULL) == WPX_OK);
    const wpx_view *view = wpx_array_view(bytes);
    wpx_source source = source_in((input){view->data, (size_t)view->shape[0]});
    wpx_read_options reading = WPX_INIT(wpx_read_options);
    reading.full_depth = true;
    reading.layout = options.layout;
    wpx_array *pixels = read_cleanly(&source, reading, (wpx_device){WPX_DEVICE_CPU});
    CHECK(pixels != NULL);
    wpx_array_release(bytes);
    wpx_array_release(file);
    return pixels;
}

static void check_round_trip(const wpx_view *image, wpx_write_options options, size_t elements)
{
    const wpx_device gpu = {WPX_DEVICE_CUDA, 0};
    wpx_array *host, *resident;
    CHECK(wpx_array_wrap(image, NULL, NULL, &host, NULL) == WPX_OK);
    CHECK(wpx_array_copy(host, gpu, &resident, NULL) == WPX_OK);
    wpx_array *ours = pixels_written(wpx_array_view(resident), options, gpu);
    wpx_array *plain = pixels_written(image, options, image->device);
    const wpx_view *got = wpx_array_view(ours);
    size_t bytes = elements * wpx_dtype_size(got->dtype);
    CHECK(memcmp(got->data, wpx_array_view(plain)->data, bytes) == 0);
    if (image->dtype == WPX_UINT8 || image->dtype == WPX_UINT16)
        CHECK(memcmp(got->data, image->data, bytes) == 0);
    wpx_array_release(ours);
    wpx_array_release(plain);
    wpx_array_release(resident);
    wpx_array_release(host);
}

bool fuzz_png_writing(input in)
{
    static const wpx_dtype dtypes[] = {WPX_UINT8, WPX_UINT16, WPX_BOOL, WPX_FLOAT16};
    unsigned flags = take_byte(&in);
    wpx_dtype dtype = dtypes[flags >> KIND_SHIFT & 3];
    int64_t channels = dtype == WPX_BOOL ? 1 : 1 + (flags & CHANNEL_BITS);
    int64_t width = 1 + take_short(&in), size = (int64_t)wpx_dtype_size(dtype);
    size_t bytes = 1 + take_byte(&in);
    bytes = bytes * in.size < MOST_BYTES ? bytes * in.size : MOST_BYTES;
    int64_t height = (int64_t)bytes / (width * channels * size);
    if (height == 0)
        return false;
    bytes = (size_t)(height * width * channels * size);
    uint8_t *data = malloc(bytes);
    CHECK(data != NULL);
    for (size_t i = 0; i < bytes; i++)
        data[i] = in.data[i % in.size];
    wpx_view image = {data, {WPX_DEVICE_CPU}, NULL, dtype, 3, {height, width, channels}};
    if (flags & PLANES)
        memcpy(image.shape, (int64_t[]){channels, height, width}, 3 * sizeof(int64_t));
    for (int64_t axis = 2, stride = size; axis >= 0; stride *= image.shape[axis--])
        image.strides[axis] = stride;
    wpx_write_options options = WPX_INIT(wpx_write_options);
    options.format = WPX_FORMAT_PNG;
    options.layout = flags & PLANES ? WPX_LAYOUT_CHW : WPX_LAYOUT_HWC;
    options.value_range[1] = dtype == WPX_FLOAT16;
    check_round_trip(&image, options, bytes / (size_t)size);
    free(data);
    return true;
}
