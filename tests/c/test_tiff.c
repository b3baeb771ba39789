/* TIFF: open files, tags, pages, slices, regions and errors. */
#include <math.h>

#include "harness.h"

/* A big-endian stack of 16-bit pages in PackBits strips. */
enum { PAGES = 3, STRIP_ROWS = 4, STRIPS = (HEIGHT + STRIP_ROWS - 1) / STRIP_ROWS };
enum { TYPE_SHORT = 3, TYPE_LONG = 4, TAG_COUNT = 8, TAG_STRIP_SIZES = 279 };
enum { ROW_BYTES = 1 + 2 * WIDTH, DIRECTORY_BYTES = 2 + 12 * TAG_COUNT + 4 };
enum { PAGE_BYTES = (DIRECTORY_BYTES + 8 * STRIPS + HEIGHT * ROW_BYTES + 1) / 2 * 2 };

typedef struct {
    uint8_t bytes[8 + PAGES * PAGE_BYTES];
    uint32_t size;
} tiff_bytes;

static uint16_t value_at(int page, int y, int x)
{
    return (uint16_t)(page * 20011 + y * 523 + x * 7);
}

static void put(tiff_bytes *file, uint32_t value, int bytes)
{
    while (bytes--)
        file->bytes[file->size++] = (uint8_t)(value >> 8 * bytes);
}

static void put_tag(tiff_bytes *file, uint32_t code, uint32_t type, uint32_t count, uint32_t value)
{
    put(file, code, 2);
    put(file, type, 2);
    put(file, count, 4);
    put(file, type == TYPE_SHORT ? value << 16 : value, 4);
}

static void put_page(tiff_bytes *file, int page)
{
    uint32_t end = file->size + PAGE_BYTES, offsets = file->size + DIRECTORY_BYTES;
    put(file, TAG_COUNT, 2);
    put_tag(file, 256, TYPE_SHORT, 1, WIDTH);
    put_tag(file, 257, TYPE_SHORT, 1, HEIGHT);
    put_tag(file, 258, TYPE_SHORT, 1, 16);
    put_tag(file, 259, TYPE_SHORT, 1, 32773);
    put_tag(file, 262, TYPE_SHORT, 1, 1);
    put_tag(file, 273, TYPE_LONG, STRIPS, offsets);
    put_tag(file, 278, TYPE_SHORT, 1, STRIP_ROWS);
    put_tag(file, TAG_STRIP_SIZES, TYPE_LONG, STRIPS, offsets + 4 * STRIPS);
    put(file, page + 1 < PAGES ? end : 0, 4);
    for (uint32_t y = 0; y < HEIGHT; y += STRIP_ROWS)
        put(file, offsets + 8 * STRIPS + y * ROW_BYTES, 4);
    for (uint32_t y = 0; y < HEIGHT; y += STRIP_ROWS)
        put(file, (HEIGHT - y < STRIP_ROWS ? HEIGHT - y : STRIP_ROWS) * ROW_BYTES, 4);
    for (int y = 0; y < HEIGHT; y++) {
        put(file, 2 * WIDTH - 1, 1); /* the row is one literal run */
        for (int x = 0; x < WIDTH; x++)
            put(file, value_at(page, y, x), 2);
    }
    file->size = end;
}

/* The stack without its last `missing` bytes. */
static wpx_source stack_source(size_t missing)
{
    static tiff_bytes file;
    if (!file.size) {
        put(&file, 0x4D4D002A, 4);
        put(&file, 8, 4);
        for (int page = 0; page < PAGES; page++)
            put_page(&file, page);
    }
    return (wpx_source){
        .struct_size = sizeof(wpx_source), .data = file.bytes, .size = file.size - missing};
}

/* Whether the array is `count` whole pages from `first` on. */
static bool holds_pages(const wpx_array *array, int first, int count)
{
    uint16_t values[PAGES][HEIGHT][WIDTH];
    download(array, values, (size_t)count * sizeof values[0]);
    for (int page = 0; page < count; page++)
        for (int i = 0; i < HEIGHT * WIDTH; i++)
            if (values[page][i / WIDTH][i % WIDTH] != value_at(first + page, i / WIDTH, i % WIDTH))
                return false;
    return true;
}

static wpx_source opened_stack(void)
{
    wpx_source source = stack_source(0), part = WPX_INIT(wpx_source);
    CHECK(wpx_open(&source, false, &part.file, NULL) == WPX_OK);
    return part;
}

static void test_descriptions(void)
{
    wpx_source part = opened_stack();
    wpx_info info = WPX_INIT(wpx_info);
    CHECK(wpx_get_info(&part, &info, NULL) == WPX_OK);
    CHECK(!strcmp(info.format, "tiff") && !strcmp(info.compression, "packbits"));
    CHECK(!strcmp(info.axes, "IYX") && info.dtype == WPX_UINT16 && info.page_count == PAGES);

    wpx_description series = WPX_INIT(wpx_description);
    CHECK(wpx_describe(&part, &series, NULL) == WPX_OK);
    CHECK(!strcmp(series.kind, "generic") && series.ndim == 3 && series.level_count == 1);
    CHECK(series.shape[0] == PAGES && series.shape[1] == HEIGHT && series.shape[2] == WIDTH);
    CHECK(series.chunk_shape[0] == 1 && series.chunk_shape[1] == STRIP_ROWS);
    part.level = 1;
    CHECK(wpx_describe(&part, &series, NULL) == WPX_ERROR_INDEX);
    wpx_file_release(part.file);
}

static void test_tags(void)
{
    wpx_file *file = opened_stack().file;
    size_t count = 0;
    wpx_tag tag = WPX_INIT(wpx_tag);
    uint32_t sizes[STRIPS];
    CHECK(wpx_tag_count(file, -1, &count, NULL) == WPX_OK && count == TAG_COUNT);
    CHECK(wpx_tag_at(file, -1, count - 1, &tag, NULL) == WPX_OK);
    CHECK(tag.code == TAG_STRIP_SIZES && tag.count == STRIPS && tag.bytes == sizeof sizes);
    CHECK(wpx_tag_read(file, -1, count - 1, sizes, NULL) == WPX_OK);
    CHECK(sizes[0] == STRIP_ROWS * ROW_BYTES);
    CHECK(wpx_tag_at(file, 0, count, &tag, NULL) != WPX_OK);
    wpx_file_release(file);
}

static void test_whole_and_by_page(wpx_device device)
{
    wpx_source source = stack_source(0);
    wpx_read_options options = options_for(device);
    wpx_array *array = NULL;
    CHECK(wpx_read(&source, &options, &array, NULL) == WPX_OK && holds_pages(array, 0, PAGES));
    CHECK(wpx_array_route(array) ==
          (device.kind == WPX_DEVICE_CPU ? WPX_ROUTE_CPU : WPX_ROUTE_GPU));
    wpx_array_release(array);
    source.by_page = true;
    source.page = -2;
    CHECK(wpx_read(&source, &options, &array, NULL) == WPX_OK && holds_pages(array, PAGES - 2, 1));
    wpx_array_release(array);
    source.page = PAGES;
    CHECK(wpx_read(&source, &options, &array, NULL) == WPX_ERROR_INDEX);
}

static void test_a_slice_outlives_its_file(wpx_device device)
{
    const wpx_index index[] = {{WPX_INDEX_SLICE, WPX_INDEX_OPEN, WPX_INDEX_OPEN, -2},
                               {WPX_INDEX_ELLIPSIS, 0, 0, 0},
                               {WPX_INDEX_INTEGER, -1, 0, 0}};
    wpx_source part = opened_stack();
    part.index = index;
    part.index_count = COUNT(index);
    wpx_read_options options = options_for(device);
    wpx_array *array = NULL;
    CHECK(wpx_read(&part, &options, &array, NULL) == WPX_OK);
    wpx_file_release(part.file);
    uint16_t values[2][HEIGHT];
    download(array, values, sizeof values);
    for (int y = 0; y < HEIGHT; y++)
        CHECK(values[0][y] == value_at(2, y, WIDTH - 1) &&
              values[1][y] == value_at(0, y, WIDTH - 1));
    wpx_array_release(array);
}

static void test_a_filled_region(wpx_device device)
{
    enum { SIDE = 6, OUTSIDE = 2, FILL = 77 };
    wpx_source source = stack_source(0);
    source.by_page = source.has_region = true;
    source.top = source.left = -OUTSIDE;
    source.height = source.width = SIDE;
    wpx_read_options options = options_for(device);
    wpx_array *array = NULL;
    CHECK(wpx_read(&source, &options, &array, NULL) != WPX_OK);
    options.has_fill = true;
    options.fill = FILL;
    CHECK(wpx_read(&source, &options, &array, NULL) == WPX_OK);
    uint16_t values[SIDE][SIDE];
    download(array, values, sizeof values);
    for (int y = -OUTSIDE; y < SIDE - OUTSIDE; y++)
        for (int x = -OUTSIDE; x < SIDE - OUTSIDE; x++)
            CHECK(values[y + OUTSIDE][x + OUTSIDE] == (y < 0 || x < 0 ? FILL : value_at(0, y, x)));
    wpx_array_release(array);
}

static void test_a_mixed_job_with_a_cut_file(wpx_device device)
{
    jpeg_file photo = make_jpeg(3);
    wpx_source sources[] = {opened_stack(), stack_source(40), source_of(&photo)};
    wpx_read_options options = options_for(device);
    wpx_job *job = NULL;
    wpx_batch *batch = NULL;
    wpx_array *array = NULL;
    CHECK(wpx_submit(sources, COUNT(sources), &options, &job, NULL) == WPX_OK);
    CHECK(wpx_wait(job, &batch, NULL) == WPX_OK && wpx_batch_error_count(batch) == 1);
    const wpx_error *error = wpx_batch_error(batch, 1);
    CHECK(error && error->status == WPX_ERROR_CORRUPT && strstr(error->message, "page 2"));
    CHECK(wpx_batch_array(batch, 0, &array, NULL) == WPX_OK && holds_pages(array, 0, PAGES));
    CHECK(batch_holds_picture(batch, 2, 3));
    wpx_array_release(array);
    wpx_batch_free(batch);
    wpx_file_release(sources[0].file);
}

static void test_salvage(wpx_device device)
{
    wpx_source source = stack_source(40);
    wpx_read_options options = options_for(device);
    options.salvage = true;
    wpx_array *array = NULL;
    wpx_error warning;
    CHECK(wpx_read(&source, &options, &array, &warning) == WPX_OK);
    CHECK(warning.status == WPX_ERROR_CORRUPT && holds_pages(array, 0, PAGES - 1));
    wpx_array_release(array);
}

static void test_a_wrong_mpp(void)
{
    const double wrong[] = {-1, NAN, INFINITY, 0.5};
    wpx_source source = stack_source(0);
    wpx_read_options options = options_for(CPU);
    for (size_t i = 0; i < COUNT(wrong); i++) {
        wpx_error error;
        source.mpp = wrong[i];
        CHECK(wpx_read(&source, &options, NULL, &error) == WPX_ERROR_ARGUMENT);
        CHECK(strstr(error.message, source.mpp == 0.5 ? "needs a pixel size" : "must be positive"));
    }
}

int main(void)
{
    test_descriptions();
    test_tags();
    test_a_wrong_mpp();
    on_each_device(test_whole_and_by_page);
    on_each_device(test_a_slice_outlives_its_file);
    on_each_device(test_a_filled_region);
    on_each_device(test_a_mixed_job_with_a_cut_file);
    on_each_device(test_salvage);
    return 0;
}
