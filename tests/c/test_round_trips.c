/* Maps and movies, through the C API. */
#include <unistd.h>

#include "harness.h"

enum { FRAMES = 3, ROWS = 6, COLUMNS = 8, FRAME_BYTES = ROWS * COLUMNS };

static uint8_t frames[FRAMES][ROWS][COLUMNS];
static char path[64];

static wpx_view frame(int number)
{
    return (wpx_view){.data = frames[number],
                      .device = CPU,
                      .dtype = WPX_UINT8,
                      .ndim = 2,
                      .shape = {ROWS, COLUMNS},
                      .strides = {COLUMNS, 1}};
}

static void read_into(const wpx_source *source, wpx_device device, void *pixels, size_t size)
{
    wpx_read_options options = options_for(device);
    wpx_array *array = NULL;
    CHECK(wpx_read(source, &options, &array, NULL) == WPX_OK);
    download(array, pixels, size);
    wpx_array_release(array);
}

static void test_a_map(wpx_device device)
{
    wpx_metadata given = WPX_INIT(wpx_metadata), found = WPX_INIT(wpx_metadata);
    given.has_transform = true;
    memcpy(given.transform, (double[]){10, 0, 500, 0, -10, 900}, sizeof given.transform);
    given.epsg = 32633;
    given.band_count = 1;
    given.scales = (const double[]){0.5};
    wpx_view image = frame(0), mask = frame(1);
    wpx_write_options writing = WPX_INIT(wpx_write_options);
    writing.metadata = &given;
    writing.mask = &mask;
    CHECK(wpx_write(path, &image, &writing, NULL, NULL) == WPX_OK);

    wpx_source source = WPX_INIT(wpx_source), part = WPX_INIT(wpx_source);
    source.path = path;
    CHECK(wpx_open(&source, false, &part.file, NULL) == WPX_OK);
    CHECK(wpx_get_metadata(&part, &found, NULL) == WPX_OK);
    CHECK(found.epsg == 32633 && found.has_mask_band && found.scales[0] == 0.5);
    part.has_bounds = true;
    memcpy(part.bounds, (double[]){520, 880, 550, 890}, sizeof part.bounds);
    double transform[6];
    CHECK(wpx_get_transform(&part, NULL, transform, NULL) == WPX_OK);
    CHECK(transform[2] == 520 && transform[5] == 890);
    uint8_t window[3];
    read_into(&part, device, window, sizeof window);
    CHECK(memcmp(window, &frames[0][1][2], sizeof window) == 0);
    part.mask = true;
    read_into(&part, device, window, sizeof window);
    for (int i = 0; i < 3; i++)
        CHECK(!window[i] == !frames[1][1][2 + i]);
    wpx_file_release(part.file);
    CHECK(unlink(path) == 0);
}

static void test_a_movie(wpx_device device)
{
    wpx_write_options writing = WPX_INIT(wpx_write_options);
    writing.keep_partial = true;
    wpx_writer *writer = NULL;
    const int64_t shape[] = {WPX_GROWING, ROWS, COLUMNS};
    CHECK(wpx_writer_open(path, 3, shape, WPX_UINT8, &writing, &writer, NULL) == WPX_OK);
    for (int i = 0; i < FRAMES; i++) {
        wpx_view next = frame(i);
        CHECK(wpx_writer_append(writer, &next, NULL) == WPX_OK);
    }
    wpx_writer_abort(writer);

    wpx_source files[] = {WPX_INIT(wpx_source), WPX_INIT(wpx_source)}, part = WPX_INIT(wpx_source);
    char *folder = strndup(path, (size_t)(strrchr(path, '/') - path));
    CHECK(folder && chdir(folder) == 0);
    free(folder);
    files[0].path = files[1].path = strrchr(path, '/') + 1;
    CHECK(wpx_open_sequence(files, 0, false, &part.file, NULL) == WPX_ERROR_ARGUMENT);
    CHECK(wpx_open_sequence(files, COUNT(files), false, &part.file, NULL) == WPX_OK);
    CHECK(chdir("/") == 0);
    part.listed_axis_length = FRAMES;
    part.index = (const wpx_index[]){{WPX_INDEX_INTEGER, 1}, {WPX_INDEX_LIST}};
    part.positions = (const int64_t[]){-1, 0};
    part.index_count = part.position_count = 2;
    uint8_t picked[2][FRAME_BYTES];
    read_into(&part, device, picked, sizeof picked);
    CHECK(memcmp(picked[0], frames[FRAMES - 1], FRAME_BYTES) == 0);
    CHECK(memcmp(picked[1], frames[0], FRAME_BYTES) == 0);
    wpx_file_release(part.file);
    CHECK(unlink(path) == 0);
}

int main(void)
{
    char folder[] = "/tmp/warpix-XXXXXX";
    CHECK(mkdtemp(folder));
    (void)snprintf(path, sizeof path, "%s/a.tif", folder);
    for (size_t i = 0; i < (size_t)FRAMES * FRAME_BYTES; i++)
        ((uint8_t *)frames)[i] = (uint8_t)(i % 2 * i);
    on_each_device(test_a_map);
    on_each_device(test_a_movie);
    CHECK(rmdir(folder) == 0);
    return 0;
}
