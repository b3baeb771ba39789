/* Resizing, center crops, flips, random regions and the caller's decoder. */
#include "harness.h"

static jpeg_file file;

static void read_into(const wpx_source *source, const wpx_read_options *options, void *pixels,
                      size_t size)
{
    wpx_array *array = NULL;
    CHECK(wpx_read(source, options, &array, NULL) == WPX_OK);
    download(array, pixels, size);
    wpx_array_release(array);
}

static void test_enlarge_crop_and_flip(wpx_device device)
{
    enum { ROWS = 2 * HEIGHT + 4, COLUMNS = 2 * WIDTH - 10 };
    wpx_read_options options = options_for(device);
    wpx_source source = source_of(&file);
    source.resize_shorter = 2 * HEIGHT;
    source.interpolation = WPX_NEAREST;
    source.center_height = ROWS;
    source.center_width = COLUMNS;
    source.flip = true;
    uint8_t pixels[ROWS][COLUMNS][CHANNELS];
    read_into(&source, &options, pixels, sizeof pixels);
    for (int y = 0; y < ROWS; y++)
        for (int x = 0; x < COLUMNS; x++) {
            bool border = y < 2 || y >= ROWS - 2;
            CHECK(pixels[y][COLUMNS - 1 - x][1] ==
                  (border ? 0 : sample(0, (y - 2) / 2, (x + 5) / 2, 1)));
        }
}

/* The region lies in one flat unit, so any pixel from beyond it would show. */
static void test_filters_stay_within_the_region(wpx_device device)
{
    wpx_read_options options = options_for(device);
    wpx_source source = source_of(&file);
    source.has_region = true;
    source.top = source.left = source.height = source.width = 8;
    source.resize_height = 3;
    source.resize_width = 13;
    for (int filter = WPX_BILINEAR; filter <= WPX_NEAREST; filter++) {
        source.interpolation = (wpx_interpolation)filter;
        uint8_t pixels[3 * 13 * CHANNELS];
        read_into(&source, &options, pixels, sizeof pixels);
        for (size_t i = 0; i < sizeof pixels; i++)
            CHECK(pixels[i] == sample(0, 8, 8, (int)i % CHANNELS));
    }
}

static void test_random_regions(wpx_device device)
{
    wpx_region_ranges ranges = {0.08, 1, 0.75, 4.0 / 3};
    wpx_read_options options = options_for(device);
    options.random_region = &ranges;
    wpx_source source = source_of(&file);
    for (source.seed = 0; source.seed < 8; source.seed++) {
        int64_t at[4];
        CHECK(wpx_random_region(&ranges, source.seed, HEIGHT, WIDTH, at, NULL) == WPX_OK);
        CHECK(at[0] >= 0 && at[1] >= 0 && at[0] + at[2] <= HEIGHT && at[1] + at[3] <= WIDTH);
        uint8_t pixels[SAMPLES];
        read_into(&source, &options, pixels, (size_t)(at[2] * at[3] * CHANNELS));
        for (int64_t i = 0; i < at[2] * at[3]; i++)
            CHECK(pixels[i * CHANNELS] ==
                  sample(0, (int)(at[0] + i / at[3]), (int)(at[1] + i % at[3]), 0));
    }
    ranges.least_area = 2;
    CHECK(wpx_read(&source, &options, NULL, NULL) == WPX_ERROR_ARGUMENT);
}

static void test_wrong_values(wpx_device device)
{
    wpx_read_options options = options_for(device);
    wpx_source sources[7];
    for (size_t i = 0; i < COUNT(sources); i++)
        sources[i] = source_of(&file);
    sources[1].resize_height = 5;
    sources[2].resize_shorter = -1;
    sources[3].resize_shorter = sources[3].resize_height = sources[3].resize_width = 5;
    sources[4].center_width = 5;
    sources[5].center_height = sources[5].center_width = -5;
    sources[6].resize_shorter = 5;
    sources[6].interpolation = (wpx_interpolation)(WPX_NEAREST + 1);
    wpx_batch *batch = NULL;
    CHECK(wpx_read_batch(sources, COUNT(sources), &options, &batch, NULL) == WPX_OK);
    CHECK(batch_holds_picture(batch, 0, 0));
    for (size_t i = 1; i < COUNT(sources); i++)
        CHECK(wpx_batch_error(batch, i) && wpx_batch_error(batch, i)->status == WPX_ERROR_ARGUMENT);
    wpx_batch_free(batch);
}

/* The format is one letter: decode, leave it, give a wrong shape, or cancel. */
static bool decode_letters(void *user, size_t count, wpx_other *const *files)
{
    for (size_t i = 0; i < count; i++) {
        char letter = *(const char *)files[i]->data;
        CHECK(files[i]->size == 1);
        if (letter == 'c')
            return false;
        if (letter != 'l')
            files[i]->pixels = (wpx_view){.data = user,
                                          .device = CPU,
                                          .dtype = WPX_UINT8,
                                          .ndim = letter == 'w' ? 1 : 3,
                                          .shape = {HEIGHT, WIDTH, CHANNELS},
                                          .strides = {(int64_t)WIDTH * CHANNELS, CHANNELS, 1}};
    }
    return true;
}

static void test_other(wpx_device device)
{
    enum { IMAGES = 40, LEFT = IMAGES - 2, WRONG = IMAGES - 1 };
    uint8_t pixels[SAMPLES];
    for (int i = 0; i < SAMPLES; i++)
        pixels[i] = sample(1, i / CHANNELS / WIDTH, i / CHANNELS % WIDTH, i % CHANNELS);
    wpx_source sources[IMAGES];
    for (size_t i = 0; i < IMAGES; i++)
        sources[i] = i % 3 == 1
                         ? source_of(&file)
                         : (wpx_source){.struct_size = sizeof *sources, .data = "d", .size = 1};
    sources[LEFT].data = "l";
    sources[WRONG].data = "w";
    wpx_read_options options = options_for(device);
    options.other = decode_letters;
    options.user = pixels;
    options.stop_on_error = true;

    wpx_job *job = NULL;
    wpx_batch *batch = NULL;
    CHECK(wpx_submit(sources, IMAGES, &options, &job, NULL) == WPX_OK);
    CHECK(wpx_wait(job, &batch, NULL) == WPX_OK);
    for (size_t i = 0; i < LEFT; i++) {
        CHECK(batch_holds_picture(batch, i, i % 3 != 1));
        CHECK(i % 3 == 1 || wpx_batch_route(batch, i) == WPX_ROUTE_CPU);
    }
    CHECK(wpx_batch_error_count(batch) == 2);
    CHECK(wpx_batch_error(batch, LEFT)->status == WPX_ERROR_UNSUPPORTED);
    CHECK(wpx_batch_error(batch, WRONG)->status == WPX_ERROR_ARGUMENT);
    wpx_batch_free(batch);

    sources[9].data = "c";
    CHECK(wpx_read_batch(sources, IMAGES, &options, &batch, NULL) == WPX_ERROR_CANCELLED);
}

int main(void)
{
    file = make_jpeg(0);
    on_each_device(test_enlarge_crop_and_flip);
    on_each_device(test_filters_stay_within_the_region);
    on_each_device(test_random_regions);
    on_each_device(test_wrong_values);
    on_each_device(test_other);
    return 0;
}
