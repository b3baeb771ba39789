/* One image: pixels, options, errors, and structs of other sizes. */
#include "harness.h"

#include <errno.h>

static void test_info(void)
{
    jpeg_file file = make_jpeg(0);
    wpx_source source = source_of(&file);
    wpx_info info = WPX_INIT(wpx_info);
    CHECK(wpx_get_info(&source, &info, NULL) == WPX_OK);
    CHECK(!strcmp(info.format, "jpeg") && !strcmp(info.compression, "baseline"));
    CHECK(!strcmp(info.axes, "YXS") && info.ndim == 3 && info.dtype == WPX_UINT8);
    CHECK(info.shape[0] == HEIGHT && info.shape[1] == WIDTH && info.shape[2] == CHANNELS);
    CHECK(info.bits == 8 && info.orientation == 1 && info.page_count == 1);
}

static void test_names(void)
{
    CHECK(!strcmp(wpx_version(), WPX_VERSION));
    CHECK(wpx_dtype_size(WPX_BFLOAT16) == 2 && !strcmp(wpx_dtype_name(WPX_INT64), "int64"));
    CHECK(!wpx_dtype_size(WPX_DTYPE_DEFAULT) && !wpx_dtype_name(WPX_DTYPE_DEFAULT));
    CHECK(!strcmp(wpx_route_name(WPX_ROUTE_GPU), "gpu") && !wpx_route_name(WPX_ROUTE_NONE));
}

static void test_without_options(void)
{
    jpeg_file file = make_jpeg(1);
    wpx_source source = source_of(&file);
    wpx_array *array = NULL;
    wpx_device usual;
    CHECK(wpx_read(&source, NULL, &array, NULL) == WPX_OK);
    CHECK(wpx_device_resolve((wpx_device){WPX_DEVICE_AUTO, 0}, &usual, NULL) == WPX_OK);
    CHECK(wpx_array_view(array)->device.kind == usual.kind && holds_picture(array, 1));
    wpx_array_release(array);
}

static void test_without_an_array(void)
{
    static uint8_t pixels[HEIGHT][WIDTH][CHANNELS];
    wpx_view out = {.data = pixels,
                    .device = {WPX_DEVICE_CPU, 0},
                    .dtype = WPX_UINT8,
                    .ndim = 3,
                    .shape = {HEIGHT, WIDTH, CHANNELS},
                    .strides = {sizeof pixels[0], CHANNELS, 1}};
    jpeg_file file = make_jpeg(1);
    wpx_source source = source_of(&file);
    wpx_read_options options = options_for(out.device);
    options.out = &out;
    CHECK(wpx_read(&source, &options, NULL, NULL) == WPX_OK);
    wpx_array *array = NULL;
    CHECK(wpx_array_wrap(&out, NULL, NULL, &array, NULL) == WPX_OK && holds_picture(array, 1));
    wpx_array_release(array);
}

static void test_pixels(wpx_device device)
{
    jpeg_file file = make_jpeg(2);
    wpx_source source = source_of(&file);
    wpx_read_options options = options_for(device);
    wpx_array *array = NULL;
    wpx_error error = {.status = WPX_ERROR_MEMORY};
    CHECK(wpx_read(&source, &options, &array, &error) == WPX_OK && error.status == WPX_OK);
    const wpx_view *view = wpx_array_view(array);
    CHECK(view->device.kind == device.kind && view->dtype == WPX_UINT8 && view->ndim == 3);
    CHECK(view->shape[0] == HEIGHT && view->shape[1] == WIDTH && view->shape[2] == CHANNELS);
    CHECK(view->strides[0] == (int64_t)WIDTH * CHANNELS && view->strides[2] == 1 && !view->stream);
    CHECK(wpx_array_route(array) ==
          (device.kind == WPX_DEVICE_CPU ? WPX_ROUTE_CPU : WPX_ROUTE_GPU));
    CHECK(holds_picture(array, 2));
    wpx_array_release(array);
}

static void test_normalised_planes(wpx_device device)
{
    static const float mean[] = {0.1F, 0.2F, 0.3F}, std = 0.7F;
    jpeg_file file = make_jpeg(3);
    wpx_source source = source_of(&file);
    wpx_read_options options = options_for(device);
    options.layout = WPX_LAYOUT_CHW;
    options.mean = mean;
    options.mean_count = COUNT(mean);
    options.std = &std;
    options.std_count = 1;
    wpx_array *array = NULL;
    CHECK(wpx_read(&source, &options, &array, NULL) == WPX_OK);
    CHECK(wpx_array_view(array)->dtype == WPX_FLOAT32);
    float planes[CHANNELS][HEIGHT][WIDTH];
    download(array, planes, sizeof planes);
    for (int c = 0; c < CHANNELS; c++)
        for (int y = 0; y < HEIGHT; y++)
            for (int x = 0; x < WIDTH; x++)
                CHECK(planes[c][y][x] == ((float)sample(3, y, x, c) / 255 - mean[c]) / std);
    wpx_array_release(array);
}

/* The read must fail alike with and without a place for the error. */
static wpx_error refusal(wpx_source source, const wpx_read_options *options)
{
    wpx_array *array = NULL;
    wpx_error error = {WPX_OK};
    wpx_status status = wpx_read(&source, options, &array, &error);
    CHECK(status != WPX_OK && status == error.status && error.message[0]);
    CHECK(wpx_read(&source, options, &array, NULL) == status);
    return error;
}

static void test_errors(wpx_device device)
{
    jpeg_file file = make_jpeg(0);
    wpx_read_options options = options_for(device);
    wpx_source source = truncated(&file);
    source.name = "100%s cat";
    wpx_error error = refusal(source, &options);
    CHECK(error.status == WPX_ERROR_CORRUPT && !error.os_error);
    CHECK(strstr(error.message, "100%s cat: ") == error.message);

    source = (wpx_source){.struct_size = sizeof source, .path = "no such folder/cat.jpg"};
    error = refusal(source, &options);
    CHECK(error.status == WPX_ERROR_SOURCE && error.os_error == ENOENT);
    CHECK(strstr(error.message, source.path) == error.message);

    source = (wpx_source){.struct_size = sizeof source, .data = "GIF89a......", .size = 12};
    error = refusal(source, &options);
    CHECK(error.status == WPX_ERROR_UNSUPPORTED && strstr(error.message, "GIF"));

    char long_name[3000] = {0};
    memset(long_name, 'n', sizeof long_name - 1);
    source.name = long_name;
    error = refusal(source, &options);
    CHECK(memchr(error.message, 0, sizeof error.message) && strstr(error.message, "GIF"));

    options.max_pixels = HEIGHT * WIDTH - 1;
    CHECK(refusal(source_of(&file), &options).status == WPX_ERROR_LIMIT);
}

static void test_salvage(wpx_device device)
{
    jpeg_file file = make_jpeg(4);
    wpx_source source = truncated(&file);
    wpx_read_options options = options_for(device);
    options.salvage = true;
    wpx_array *array = NULL;
    wpx_error warning;
    CHECK(wpx_read(&source, &options, &array, &warning) == WPX_OK);
    CHECK(warning.status == WPX_ERROR_CORRUPT && warning.message[0]);
    uint8_t pixels[SAMPLES];
    download(array, pixels, sizeof pixels);
    CHECK(pixels[0] == sample(4, 0, 0, 0) && pixels[SAMPLES - 1] == 128);
    wpx_array_release(array);
}

static void test_wrong_options(void)
{
    static const float two[] = {1, 2};
    wpx_read_options wrong[5];
    for (size_t i = 0; i < COUNT(wrong); i++)
        wrong[i] = options_for(CPU);
    wrong[0].struct_size = 0;
    wrong[1].dtype = WPX_COMPLEX64;
    memset(&wrong[2].mode, 0x55, sizeof wrong[2].mode);
    wrong[3].std_count = 3; /* without values */
    wrong[4].mean = two;
    wrong[4].mean_count = COUNT(two);
    jpeg_file file = make_jpeg(0);
    for (size_t i = 0; i < COUNT(wrong); i++)
        CHECK(refusal(source_of(&file), &wrong[i]).status == WPX_ERROR_ARGUMENT);

    wpx_source source = source_of(&file);
    source.struct_size = 0;
    CHECK(refusal(source, NULL).status == WPX_ERROR_ARGUMENT);
}

/* A program built against a later header passes longer structs, whose new fields are zero. */
static void test_longer_structs(void)
{
    jpeg_file files[] = {make_jpeg(5), make_jpeg(6)};
    struct {
        wpx_source known;
        uint64_t later[3];
    } sources[] = {{source_of(&files[0]), {0}}, {source_of(&files[1]), {0}}};
    struct {
        wpx_read_options known;
        uint64_t later;
    } options = {options_for(CPU), 0};
    sources[0].known.struct_size = sources[1].known.struct_size = sizeof sources[0];
    options.known.struct_size = sizeof options;

    wpx_batch *batch = NULL;
    CHECK(wpx_read_batch(&sources[0].known, 2, &options.known, &batch, NULL) == WPX_OK);
    CHECK(batch_holds_picture(batch, 0, 5) && batch_holds_picture(batch, 1, 6));
    wpx_batch_free(batch);

    /* An option that this library does not know must not be ignored. */
    options.later = 1;
    CHECK(refusal(source_of(&files[0]), &options.known).status == WPX_ERROR_ARGUMENT);
}

int main(void)
{
    test_info();
    test_names();
    test_without_options();
    test_without_an_array();
    test_wrong_options();
    test_longer_structs();
    on_each_device(test_pixels);
    on_each_device(test_normalised_planes);
    on_each_device(test_errors);
    on_each_device(test_salvage);
    return 0;
}
