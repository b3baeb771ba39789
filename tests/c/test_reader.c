/* Sources that a callback of the caller's reads. */
#include <errno.h>
#include <sched.h>
#include <stdatomic.h>

#include "harness.h"

/* A TIFF of one uncompressed strip for each row, with its directory at the end. */
enum { SIDE = 2048, TABLES = 8 + SIDE * SIDE, DIRECTORY = TABLES + 8 * SIDE, TAGS = 7 };
static uint8_t tiff[DIRECTORY + 2 + 12 * TAGS + 4];

typedef struct {
    const uint8_t *bytes;
    size_t size, bad_byte;
    atomic_size_t calls, moved;
} store;

static bool read_store(void *user, uint64_t offset, size_t size, void *to, wpx_error *error)
{
    store *own = user;
    CHECK(offset + size <= own->size);
    own->calls++;
    own->moved += size;
    if (own->bad_byte && own->bad_byte - offset < size) {
        *error = (wpx_error){WPX_ERROR_CORRUPT, EIO, "the tape tore"};
        return false;
    }
    memcpy(to, own->bytes + offset, size);
    return true;
}

static uint8_t *put(uint8_t *at, uint32_t value, int bytes)
{
    for (int i = 0; i < bytes; i++)
        *at++ = (uint8_t)(value >> 8 * i);
    return at;
}

static void make_tiff(void)
{
    static const uint32_t tags[TAGS][3] = {{256, 1, SIDE},
                                           {257, 1, SIDE},
                                           {258, 1, 8},
                                           {262, 1, 1},
                                           {273, SIDE, TABLES},
                                           {278, 1, 1},
                                           {279, SIDE, TABLES + 4 * SIDE}};
    uint8_t *at = put(put(tiff, 0x002A4949, 4), DIRECTORY, 4);
    for (uint32_t i = 0; i < SIDE * SIDE; i++)
        *at++ = (uint8_t)(i % 251);
    for (uint32_t i = 0; i < 2 * SIDE; i++)
        at = put(at, i < SIDE ? 8 + i * SIDE : SIDE, 4);
    at = put(at, TAGS, 2);
    for (int i = 0; i < TAGS; i++)
        at = put(put(put(put(at, tags[i][0], 2), 4, 2), tags[i][1], 4), tags[i][2], 4);
}

static wpx_status read_through(store *own, wpx_device device, wpx_array **array, wpx_error *error)
{
    wpx_reader reader = {sizeof reader, own->size, read_store, own};
    wpx_source source = {.struct_size = sizeof source, .reader = &reader, .name = "tape"};
    wpx_read_options options = options_for(device);
    options.salvage = true;
    return wpx_read(&source, &options, array, error);
}

static void test_a_small_file_takes_one_call(wpx_device device)
{
    jpeg_file file = make_jpeg(3);
    store own = {file.bytes, file.size};
    wpx_array *array = NULL;
    CHECK(read_through(&own, device, &array, NULL) == WPX_OK && holds_picture(array, 3));
    CHECK(own.calls == 1);
    wpx_array_release(array);
}

static void test_strips_are_merged_and_read_once(wpx_device device)
{
    static uint8_t pixels[SIDE * SIDE];
    store own = {tiff, sizeof tiff};
    wpx_array *array = NULL;
    CHECK(read_through(&own, device, &array, NULL) == WPX_OK);
    download(array, pixels, sizeof pixels);
    CHECK(memcmp(pixels, tiff + 8, sizeof pixels) == 0);
    CHECK(own.calls <= 8 && own.moved == sizeof tiff);
    wpx_array_release(array);
}

static void test_a_failure_is_the_sources(wpx_device device)
{
    static const size_t bad_bytes[] = {1, TABLES / 2, TABLES + 5, DIRECTORY + 5};
    for (size_t i = 0; i < COUNT(bad_bytes); i++) {
        store own = {tiff, sizeof tiff, bad_bytes[i]};
        wpx_array *array = NULL;
        wpx_error error;
        CHECK(read_through(&own, device, &array, &error) == WPX_ERROR_SOURCE);
        CHECK(error.os_error == EIO && strncmp(error.message, "tape: ", 6) == 0 &&
              strstr(error.message, "the tape tore"));
    }
}

static void test_a_reader_needs_its_function(void)
{
    wpx_reader reader = {sizeof reader, 100};
    wpx_source source = {.struct_size = sizeof source, .reader = &reader};
    wpx_file *file = NULL;
    CHECK(wpx_open(&source, false, &file, NULL) == WPX_ERROR_ARGUMENT);
}

static void test_a_reader_of_the_first_release(void)
{
    store own = {tiff, sizeof tiff};
    wpx_reader reader = {offsetof(wpx_reader, retain), own.size, read_store, &own};
    memset((char *)&reader + reader.struct_size, 0xff, sizeof reader - reader.struct_size);
    wpx_source source = {.struct_size = sizeof source, .reader = &reader};
    wpx_file *file = NULL;
    CHECK(wpx_open(&source, false, &file, NULL) == WPX_OK && !*wpx_file_version(file));
    wpx_file_release(file);
}

static atomic_int references;
static atomic_bool stalls, stalled;

static void retain(void *user)
{
    (void)user;
    references++;
}

static void release(void *user)
{
    (void)user;
    CHECK(references-- > 0);
}

static bool open_store(void *user, const char *beside, wpx_reader *opened, wpx_error *error)
{
    (void)error;
    CHECK(!beside && opened->struct_size == sizeof *opened);
    for (stalled = stalls; stalls;)
        sched_yield();
    retain(user);
    *opened =
        (wpx_reader){sizeof *opened, sizeof tiff, read_store, user, retain, release, NULL, "7"};
    return true;
}

static bool until_stalled(void *user)
{
    (void)user;
    return !stalled;
}

static void test_a_reader_that_opens_late_and_can_be_left_behind(void)
{
    store own = {tiff, sizeof tiff};
    wpx_reader reader = {sizeof reader, 0, NULL, &own, retain, release, open_store};
    wpx_source source = {.struct_size = sizeof source, .reader = &reader};
    wpx_file *file = NULL;
    CHECK(wpx_open(&source, false, &file, NULL) == WPX_OK && references > 0);
    CHECK(strcmp(wpx_file_version(file), "7") == 0);
    const char *version = "";
    CHECK(wpx_file_probe_version(file, &version, NULL) == WPX_OK && strcmp(version, "7") == 0);
    wpx_file_release(file);
    CHECK(references == 0);

    stalls = true;
    wpx_set_wait_callback(until_stalled, NULL);
    CHECK(wpx_open(&source, false, &file, NULL) == WPX_ERROR_CANCELLED && references > 0);
    wpx_set_wait_callback(NULL, NULL);
    stalls = false;
    while (references > 0)
        sched_yield();
}

int main(void)
{
    make_tiff();
    on_each_device(test_a_small_file_takes_one_call);
    on_each_device(test_strips_are_merged_and_read_once);
    on_each_device(test_a_failure_is_the_sources);
    test_a_reader_needs_its_function();
    test_a_reader_of_the_first_release();
    test_a_reader_that_opens_late_and_can_be_left_behind();
    return 0;
}
