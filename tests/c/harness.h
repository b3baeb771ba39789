/* What the C tests share: checks, the devices to test on, and JPEG files with known pixels. */
#ifndef WARPIX_TEST_HARNESS_H
#define WARPIX_TEST_HARNESS_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warpix.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CHECK(condition) check((condition), #condition, __FILE__, __LINE__)

static inline void check(bool holds, const char *condition, const char *file, int line)
{
    if (!holds) {
        (void)fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
        abort();
    }
}

static const wpx_device CPU = {WPX_DEVICE_CPU, 0};

/* Runs `test` on the CPU, and on a GPU if there is one. A driver that was named must work. */
static inline void on_each_device(void (*test)(wpx_device device))
{
    test(CPU);
    wpx_device gpu;
    wpx_error error;
    if (wpx_device_resolve((wpx_device){WPX_DEVICE_CUDA, 0}, &gpu, &error) == WPX_OK) {
        test(gpu);
        return;
    }
    (void)printf("skipped on the GPU: %s\n", error.message);
    CHECK(!getenv("WARPIX_CUDA_DRIVER"));
}

/* Options that take our kernels on a GPU. */
static inline wpx_read_options options_for(wpx_device device)
{
    wpx_read_options options = WPX_INIT(wpx_read_options);
    options.device = device;
    options.no_fallback = true;
    return options;
}

/* ---- An RGB-coded picture of flat 8x8 units, which JPEG keeps exactly -------------------------
 */

enum { HEIGHT = 19, WIDTH = 30, CHANNELS = 3, SAMPLES = HEIGHT * WIDTH * CHANNELS };

static inline uint8_t sample(int seed, int y, int x, int channel)
{
    return (uint8_t)(seed * 29 + y / 8 * 101 + x / 8 * 37 + channel * 71);
}

typedef struct {
    uint8_t bytes[400];
    size_t size;
    unsigned pending, pending_bits;
} jpeg_file;

static inline void put_bytes(jpeg_file *file, const uint8_t *bytes, size_t count)
{
    CHECK(count <= sizeof file->bytes - file->size);
    memcpy(file->bytes + file->size, bytes, count);
    file->size += count;
}

static inline void put_bits(jpeg_file *file, unsigned bits, unsigned count)
{
    while (count--) {
        file->pending = file->pending << 1 | (bits >> count & 1);
        if (++file->pending_bits == 8) {
            uint8_t stuffed[] = {(uint8_t)file->pending, 0};
            put_bytes(file, stuffed, stuffed[0] == 0xFF ? 2 : 1);
            file->pending = file->pending_bits = 0;
        }
    }
}

/* A DC size is its own 4-bit code, and the only AC code, 0, ends the unit. */
static inline void put_unit(jpeg_file *file, int difference)
{
    unsigned size = 0;
    while (abs(difference) >> size)
        size++;
    put_bits(file, size, 4);
    put_bits(file, (unsigned)(difference < 0 ? difference - 1 : difference), size);
    put_bits(file, 0, 1);
}

static inline jpeg_file make_jpeg(int seed)
{
    // clang-format off
    static const uint8_t start[] = {0xFF, 0xD8, 0xFF, 0xDB, 0, 67, 0};
    static const uint8_t headers[] = {
        0xFF, 0xC0, 0, 17, 8, 0, HEIGHT, 0, WIDTH, 3, 'R', 0x11, 0, 'G', 0x11, 0, 'B', 0x11, 0,
        0xFF, 0xC4, 0, 28, 0x00, 0, 0, 0, 9, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
            0, 1, 2, 3, 4, 5, 6, 7, 8,
        0xFF, 0xC4, 0, 20, 0x10, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
        0xFF, 0xDA, 0, 12, 3, 'R', 0, 'G', 0, 'B', 0, 0, 63, 0};
    // clang-format on
    jpeg_file file = {0};
    uint8_t steps[64];
    memset(steps, 8, sizeof steps); /* makes one step of DC one grey level */
    put_bytes(&file, start, sizeof start);
    put_bytes(&file, steps, sizeof steps);
    put_bytes(&file, headers, sizeof headers);
    int previous[CHANNELS] = {128, 128, 128};
    for (int y = 0; y < HEIGHT; y += 8)
        for (int x = 0; x < WIDTH; x += 8)
            for (int c = 0; c < CHANNELS; c++) {
                put_unit(&file, sample(seed, y, x, c) - previous[c]);
                previous[c] = sample(seed, y, x, c);
            }
    put_bits(&file, 0xFF, (8 - file.pending_bits) % 8);
    put_bytes(&file, (const uint8_t[]){0xFF, 0xD9}, 2);
    return file;
}

static inline wpx_source source_of(const jpeg_file *file)
{
    return (wpx_source){.struct_size = sizeof(wpx_source), .data = file->bytes, .size = file->size};
}

/* The file without the end of its entropy-coded data. */
static inline wpx_source truncated(const jpeg_file *file)
{
    wpx_source source = source_of(file);
    source.size -= 20;
    return source;
}

/* ---- Looking at results ---------------------------------------------------------------------- */

/* Copies the array's elements in C order. They must take exactly `size` bytes. */
static inline void download(const wpx_array *array, void *elements, size_t size)
{
    wpx_array *copy = NULL;
    CHECK(wpx_array_copy(array, CPU, &copy, NULL) == WPX_OK);
    const wpx_view *view = wpx_array_view(copy);
    CHECK((size_t)(view->shape[0] * view->strides[0]) == size);
    memcpy(elements, view->data, size);
    wpx_array_release(copy);
}

static inline bool is_picture(const uint8_t *pixels, int seed)
{
    for (int i = 0; i < SAMPLES; i++)
        if (pixels[i] != sample(seed, i / CHANNELS / WIDTH, i / CHANNELS % WIDTH, i % CHANNELS))
            return false;
    return true;
}

static inline bool holds_picture(const wpx_array *array, int seed)
{
    uint8_t pixels[SAMPLES];
    download(array, pixels, sizeof pixels);
    return is_picture(pixels, seed);
}

static inline bool batch_holds_picture(const wpx_batch *batch, size_t index, int seed)
{
    wpx_array *array = NULL;
    CHECK(wpx_batch_array(batch, index, &array, NULL) == WPX_OK);
    bool holds = holds_picture(array, seed);
    wpx_array_release(array);
    return holds;
}

/* A one-dimensional array of `size` bytes that are all `value`. */
static inline wpx_array *filled(wpx_device device, size_t size, uint8_t value)
{
    wpx_view view = {.data = malloc(size), .device = CPU, .dtype = WPX_UINT8, .ndim = 1};
    CHECK(view.data != NULL);
    memset(view.data, value, size);
    view.shape[0] = (int64_t)size;
    view.strides[0] = 1;
    wpx_array *host = NULL, *array = NULL;
    CHECK(wpx_array_wrap(&view, free, view.data, &host, NULL) == WPX_OK);
    CHECK(wpx_array_copy(host, device, &array, NULL) == WPX_OK);
    wpx_array_release(host);
    return array;
}

/* Copies a progressive JPEG, with comments before its last scan that make it large enough for the
 * route hybrid. The caller frees the copy. */
static inline uint8_t *pad_for_hybrid(const uint8_t *file, size_t *size)
{
    enum { COMMENT_BYTES = 0x10001, PADDING = 4 * COMMENT_BYTES };
    size_t last = *size < 2 ? 0 : *size - 2;
    while (last > 0 && memcmp(file + last, "\xff\xda", 2) != 0)
        last--;
    uint8_t *padded = calloc(*size + PADDING, 1);
    CHECK(padded != NULL);
    memcpy(padded, file, last);
    for (size_t at = 0; at < PADDING; at += COMMENT_BYTES)
        memcpy(padded + last + at, (uint8_t[]){0xff, 0xfe, 0xff, 0xff}, 4);
    memcpy(padded + last + PADDING, file + last, *size - last);
    *size += PADDING;
    return padded;
}

#endif
