/* The kernels that write PNG and Zstandard, against libpng and libzstd. An input is a byte of
 * flags, two for the width, one for how often the rest is repeated, and the array's bytes. */
#include "fuzz.h"

enum {
    CHANNEL_BITS = 3,
    KIND_SHIFT = 2,
    PLANES = 16,
    MOST_BYTES = 1 << 17,
    MOST_TIFF_BYTES = 3 << 16
};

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

static bool write_and_read(input in, wpx_write_options options, size_t most_bytes)
{
    static const wpx_dtype dtypes[] = {WPX_UINT8, WPX_UINT16, WPX_BOOL, WPX_FLOAT16};
    unsigned flags = take_byte(&in);
    bool is_png = options.format == WPX_FORMAT_PNG;
    wpx_dtype dtype = dtypes[flags >> KIND_SHIFT & (is_png ? 3 : 1)];
    int64_t channels = dtype == WPX_BOOL || !is_png ? 1 : 1 + (flags & CHANNEL_BITS);
    int64_t width = 1 + take_short(&in), size = (int64_t)wpx_dtype_size(dtype);
    size_t bytes = 1 + take_byte(&in);
    bytes = bytes * in.size < most_bytes ? bytes * in.size : most_bytes;
    int64_t height = (int64_t)bytes / (width * channels * size);
    if (height == 0)
        return false;
    bytes = (size_t)(height * width * channels * size);
    uint8_t *data = malloc(bytes);
    CHECK(data != NULL);
    for (size_t i = 0; i < bytes; i++)
        data[i] = in.data[i % in.size];
    wpx_view image = {data, {WPX_DEVICE_CPU}, NULL, dtype, 3, {height, width, channels}};
    bool planes = is_png && flags & PLANES;
    image.ndim = is_png ? 3 : 2;
    if (planes)
        memcpy(image.shape, (int64_t[]){channels, height, width}, 3 * sizeof(int64_t));
    for (int64_t axis = 2, stride = size; axis >= 0; stride *= image.shape[axis--])
        image.strides[axis] = stride;
    if (is_png)
        options.layout = planes ? WPX_LAYOUT_CHW : WPX_LAYOUT_HWC;
    options.value_range[1] = dtype == WPX_FLOAT16;
    check_round_trip(&image, options, bytes / (size_t)size);
    free(data);
    return true;
}

bool fuzz_png_writing(input in)
{
    wpx_write_options options = WPX_INIT(wpx_write_options);
    options.format = WPX_FORMAT_PNG;
    return write_and_read(in, options, MOST_BYTES);
}

bool fuzz_zstd_writing(input in)
{
    wpx_write_options options = WPX_INIT(wpx_write_options);
    options.format = WPX_FORMAT_TIFF;
    options.compression = WPX_COMPRESSION_ZSTD;
    return write_and_read(in, options, MOST_TIFF_BYTES);
}
