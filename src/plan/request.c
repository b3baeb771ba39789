#include "plan/request.h"

#include "base/error.h"
#include "base/exact.h"
#include "base/sizes.h"
#include "base/view.h"

#define WRONG(error, ...) FAIL(error, WPX_ERROR_ARGUMENT, __VA_ARGS__)

wpx_status copy_tagged(void *ours, size_t our_size, const void *theirs, const char *type,
                       wpx_error *error)
{
    enum { LARGEST_STRUCT = 4096 };
    size_t size = *(const size_t *)theirs;
    if (size <= sizeof size || size % sizeof size != 0 || size > LARGEST_STRUCT)
        return WRONG(error, "%s.struct_size is %zu; set it with WPX_INIT", type, size);
    for (size_t i = our_size; i < size; i++)
        if (((const uint8_t *)theirs)[i] != 0)
            return WRONG(error, "%s sets a field that warpix " WPX_VERSION " does not have", type);
    if (size < our_size)
        memset(ours, 0, our_size);
    memcpy(ours, theirs, min_size(size, our_size));
    return WPX_OK;
}

static wpx_status take_per_channel(const char *name, const float *values, size_t count,
                                   float fallback, float *to, size_t channels, wpx_error *error)
{
    if (count > WPX_MAX_MEANS || (count > 0 && !values))
        return WRONG(error, "%s needs 1 to %d values, and has %zu", name, WPX_MAX_MEANS,
                     values ? count : 0);
    for (size_t i = 0; i < channels; i++) {
        to[i] = count == 1 ? values[0] : i < count ? values[i] : fallback;
        if (!isfinite(to[i]))
            return WRONG(error, "%s must be finite, and holds %g", name, (double)to[i]);
    }
    return WPX_OK;
}

static wpx_status take_values(read_request *request, wpx_error *error)
{
    wpx_read_options *options = &request->options;
    value_rule *values = &request->values;
    request->means_count = max_size(max_size(options->mean_count, options->std_count), 1);
    size_t channels = min_size(max_size(request->means_count, MOST_CHANNELS), WPX_MAX_MEANS);
    TRY(take_per_channel("mean", options->mean, options->mean_count, 0, request->mean, channels,
                         error));
    TRY(take_per_channel("std", options->std, options->std_count, 1, request->std, channels,
                         error));
    options->mean = options->std = NULL;
    memcpy(values->mean, request->mean, sizeof values->mean);
    memcpy(values->std, request->std, sizeof values->std);
    for (size_t i = 0; i < channels; i++)
        if (request->std[i] == 0)
            return WRONG(error, "std must not hold 0");
    if (options->mean_count > 1 && options->std_count > 1 &&
        options->mean_count != options->std_count)
        return WRONG(error, "mean has %zu values but std has %zu", options->mean_count,
                     options->std_count);

    bool normalised = options->mean_count > 0 || options->std_count > 0;
    if (options->scaling == WPX_SCALE_DEFAULT)
        options->scaling = normalised ? WPX_SCALE_UNIT : WPX_SCALE_NONE;
    values->to_unit_range = options->scaling == WPX_SCALE_UNIT;
    values->factor = options->scaling == WPX_SCALE_FACTOR ? options->scale_factor : 1;
    if (!isfinite(values->factor))
        return WRONG(error, "scale must be finite, and is %g", (double)values->factor);
    request->arithmetic = normalised || options->scaling != WPX_SCALE_NONE;
    return WPX_OK;
}

static wpx_status take_out(read_request *request, size_t count, wpx_error *error)
{
    wpx_read_options *options = &request->options;
    TRY(view_check(options->out, "out", error));
    request->out = *options->out;
    options->out = NULL;
    const wpx_view *out = &request->out;

    bool batch_axes = !request->single;
    if (batch_axes && (out->ndim < 1 || (size_t)out->shape[0] != count))
        return WRONG(error, "out has the shape %s, but %zu images need (%zu, ...)",
                     view_shape_text(out).text, count, count);
    for (int i = 0; i < out->ndim; i++)
        if (out->shape[i] > 1 && out->strides[i] == 0 && view_bytes(out) > 0)
            return WRONG(error, "out is broadcast along axis %d, so its elements overlap", i);
    if (options->dtype != WPX_DTYPE_DEFAULT && options->dtype != out->dtype)
        return WRONG(error, "dtype is %s, but out holds %s", dtype_name(options->dtype),
                     dtype_name(out->dtype));
    wpx_device wanted = options->device;
    bool other_gpu = wanted.kind == WPX_DEVICE_CUDA && wanted.index != WPX_CURRENT_GPU &&
                     wanted.index != out->device.index;
    if (wanted.kind == WPX_DEVICE_CUDA && out->device.kind == WPX_DEVICE_CPU)
        return WRONG(error, "device is a GPU, but out is on the CPU");
    if (wanted.kind == WPX_DEVICE_CPU && out->device.kind == WPX_DEVICE_CUDA)
        return WRONG(error, "device is the CPU, but out is on cuda:%d", out->device.index);
    if (other_gpu)
        return WRONG(error, "device is cuda:%d, but out is on cuda:%d", wanted.index,
                     out->device.index);
    options->device = out->device;
    options->dtype = out->dtype;
    options->stack = batch_axes;
    return WPX_OK;
}

uint64_t exact_element(long double value, wpx_dtype dtype)
{
    long double whole = rintl(value);
    if (is_wide_integer(dtype) && exact_fits(whole, 64, dtype == WPX_INT64))
        return whole < 0 ? (uint64_t)(int64_t)whole : (uint64_t)whole;
    return cast_bits((double)value, dtype, (uint32_t)dtype_size(dtype));
}

static void fill_table(read_request *request)
{
    wpx_dtype dtype = request_dtype(request, 8);
    uint32_t size = (uint32_t)dtype_size(dtype);
    request->mapped = request->arithmetic || dtype != WPX_UINT8;
    if (!request->mapped) {
        for (uint32_t i = 0; i < MOST_CHANNELS * 256; i++)
            request->table.u8[i] = (uint8_t)i;
        return;
    }
    for (uint32_t i = 0; i < MOST_CHANNELS * 256; i++)
        store_element((uint8_t *)&request->table + (size_t)i * size,
                      element_bits(&request->values, i % 256, (int)i / 256, 8, dtype, size), size);
}

static wpx_status take_fill(read_request *request, wpx_error *error)
{
    wpx_read_options *options = &request->options;
    size_t count = options->fill_colour_count;
    if (count > MOST_CHANNELS || (count > 0 && options->has_fill))
        return WRONG(error, "fill must be either one number or a colour of up to 4");
    /* A grey serves wherever a number does. */
    bool grey = count > 0;
    for (size_t i = 1; i < count; i++)
        grey &= options->fill_colour[i] == options->fill_colour[0];
    options->has_fill |= grey;
    options->fill = grey ? options->fill_colour[0] : options->fill;
    request->fill = options->has_fill ? exact_number(options->fill, options->fill_bits) : 0;
    return WPX_OK;
}

wpx_status request_make(const wpx_read_options *options, size_t count, bool single,
                        read_request *request, wpx_error *error)
{
    memset(request, 0, offsetof(read_request, table));
    wpx_read_options *own = &request->options;
    if (options)
        TRY(copy_tagged(own, sizeof *own, options, "wpx_read_options", error));
    if ((unsigned)own->device.kind > WPX_DEVICE_CUDA || (unsigned)own->mode > WPX_MODE_Y ||
        (unsigned)own->layout > WPX_LAYOUT_CHW || (unsigned)own->scaling > WPX_SCALE_FACTOR ||
        (unsigned)own->dtype > WPX_COMPLEX128 || (unsigned)own->io > WPX_IO_CUFILE)
        return WRONG(error,
                     "device, mode, layout, scaling, dtype or io is not one of its constants");
    request->luma = own->mode == WPX_MODE_Y;
    own->mode = request->luma ? WPX_MODE_L : request_mode(own);
    request->single = single;
    own->stack &= !single;
    if (own->max_pixels == 0)
        own->max_pixels = WPX_DEFAULT_MAX_PIXELS;
    TRY(take_values(request, error));
    TRY(take_fill(request, error));
    own->strict &= !own->salvage;
    request->random_region = own->random_region != NULL;
    if (own->random_region) {
        TRY(request_check_ranges(own->random_region, error));
        request->ranges = *own->random_region;
        own->random_region = NULL;
    }
    if (own->pillow_version != 0 && own->pillow_version < 100)
        return WRONG(error, "pillow_version is %d, but 12.3 is written as 1203",
                     own->pillow_version);
    request->has_out = own->out != NULL;
    if (own->out)
        TRY(take_out(request, count, error));
    else
        TRY(request_check_dtype(own->dtype, error));
    if (own->dtype <= WPX_FLOAT64)
        fill_table(request);
    return WPX_OK;
}

void request_for_pixels(const read_request *request, read_request *plain)
{
    memcpy(plain, request, offsetof(read_request, table));
    wpx_read_options *options = &plain->options;
    options->scaling = WPX_SCALE_NONE;
    options->mean_count = options->std_count = 0;
    options->dtype = WPX_DTYPE_DEFAULT;
    options->layout = WPX_LAYOUT_DEFAULT;
    options->stack = plain->has_out = false;
    options->allocate = NULL;
    plain->keeps_fractions = true;
    take_values(plain, NULL);
    fill_table(plain);
}

size_t request_table_bytes(const read_request *request)
{
    wpx_dtype dtype = request_dtype(request, 8);
    return dtype <= WPX_FLOAT64 ? sizeof request->table.u8 * dtype_size(dtype) : 0;
}

convert_rule request_rule(const read_request *request)
{
    return (convert_rule){request->arithmetic,    request->values.to_unit_range,
                          request->values.factor, request->mean,
                          request->std,           request->means_count > 1};
}

wpx_status request_check_ranges(const wpx_region_ranges *ranges, wpx_error *error)
{
    if (!ranges)
        return WRONG(error, "the ranges of a random region are NULL");
    if (ranges->least_area >= 0 && ranges->least_area <= ranges->most_area &&
        isfinite(ranges->most_area) && ranges->least_ratio > 0 &&
        ranges->least_ratio <= ranges->most_ratio && isfinite(ranges->most_ratio))
        return WPX_OK;
    return WRONG(error,
                 "a random region's area is (%g, %g) and its ratio (%g, %g), but each must be two "
                 "positive numbers, the smaller first",
                 ranges->least_area, ranges->most_area, ranges->least_ratio, ranges->most_ratio);
}

uint32_t request_channels(const read_request *request, uint32_t samples)
{
    static const uint8_t of_mode[] = {[WPX_MODE_L] = 1, [WPX_MODE_RGB] = 3, [WPX_MODE_RGBA] = 4};
    return request->options.mode == WPX_MODE_DEFAULT ? samples : of_mode[request->options.mode];
}

wpx_status request_check_channels(const read_request *request, uint32_t channels, wpx_error *error)
{
    const wpx_read_options *options = &request->options;
    size_t count = request->means_count;
    if (count == 1 || count == channels)
        return WPX_OK;
    bool hint = options->mode == WPX_MODE_DEFAULT && count == 3;
    return WRONG(error, "%s has %zu values, but the image has %u channel%s%s",
                 options->mean_count > 1 ? "mean" : "std", count, channels,
                 channels == 1 ? "" : "s", hint ? "; a mode such as \"RGB\" converts it" : "");
}

wpx_status request_check_dtype(wpx_dtype dtype, wpx_error *error)
{
    if (dtype > WPX_FLOAT64)
        return WRONG(error, "pixels cannot be converted to %s", dtype_name(dtype));
    return WPX_OK;
}

wpx_dtype request_dtype(const read_request *request, int bits)
{
    if (request->options.dtype != WPX_DTYPE_DEFAULT)
        return request->options.dtype;
    return request->arithmetic ? WPX_FLOAT32 : bits > 8 ? WPX_UINT16 : WPX_UINT8;
}
