/* Every kind of call at once, on shared files and arrays. `make test-threads` runs this under
 * ThreadSanitizer. */
#include <pthread.h>
#include <unistd.h>

#include "tasks.h"

enum { THREADS = 6, FILES = 48, SIDE = 768 };

typedef struct {
    task_inputs in;
    pthread_barrier_t start;
    wpx_array *large, *large_tiff; /* enough for the pool's threads to share */
    wpx_array *slide_bytes;
    wpx_file *large_file, *slide;
    char slide_path[64];
} shared;

typedef struct {
    shared *all;
    int number;
    pthread_t thread;
    uint64_t digests[COUNT(TASKS)];
} worker;

static void read_many(const task_inputs *in)
{
    wpx_source sources[FILES];
    for (size_t i = 0; i < FILES; i++)
        sources[i] = i % 8 == 7 ? truncated(in->jpegs) : source_of(&in->jpegs[i % 2]);
    wpx_read_options options = options_for(in->device);
    options.no_fallback = false;
    wpx_batch *batch;
    CHECK(wpx_read_batch(sources, FILES, &options, &batch, NULL) == WPX_OK);
    CHECK(wpx_batch_error_count(batch) == FILES / 8 && batch_holds_picture(batch, FILES - 2, 1));
    wpx_batch_free(batch);
}

static wpx_array *encode_large(const shared *all)
{
    wpx_write_options options = writing(CPU, WPX_TIFF_SHAPED, WPX_COMPRESSION_ZSTD);
    options.tile_height = options.tile_width = 256;
    options.levels = 2;
    wpx_array *bytes;
    CHECK(wpx_encode(wpx_array_view(all->large), &options, &bytes, NULL) == WPX_OK);
    return bytes;
}

static void read_large(const shared *all)
{
    wpx_source source = {.struct_size = sizeof source, .file = all->large_file};
    wpx_read_options options = options_for(all->in.device);
    options.no_fallback = false;
    wpx_array *array;
    CHECK(wpx_read(&source, &options, &array, NULL) == WPX_OK);
    array = moved(array, CPU);
    const void *right = wpx_array_view(all->large)->data;
    CHECK(memcmp(wpx_array_view(array)->data, right, (size_t)SIDE * SIDE * CHANNELS) == 0);
    wpx_array_release(array);
}

/* More tiles than one group of headers. */
static void read_slide(const shared *all)
{
    wpx_source source = patch_of(all->slide, 0, 0, 12 * 16, SIDE);
    wpx_read_options options = options_for(all->in.device);
    wpx_array *array;
    CHECK(wpx_read(&source, &options, &array, NULL) == WPX_OK);
    wpx_array_release(array);
}

/* Patches at two scales, from a file that is borrowed, returned and forgotten meanwhile. */
static void read_remembered(const shared *all)
{
    wpx_source sources[FILES];
    for (int i = 0; i < FILES; i++) {
        sources[i] = patch_of(NULL, 8 * i, 0, 8, 8);
        sources[i].path = all->slide_path;
        sources[i].mpp = 1 + i % 2;
        sources[i].is_selection = true;
    }
    wpx_read_options options = options_for(all->in.device);
    options.no_fallback = false;
    wpx_batch *batch;
    CHECK(wpx_read_batch(sources, FILES, &options, &batch, NULL) == WPX_OK);
    CHECK(wpx_batch_error_count(batch) == 0);
    wpx_batch_free(batch);
}

static void write_slide(shared *all)
{
    wpx_metadata scale = {sizeof scale, "YX", {0.75, 0.75}, {"um", "um"}};
    wpx_write_options options = writing(CPU, WPX_TIFF_SHAPED, WPX_COMPRESSION_LZW);
    options.tile_height = options.tile_width = 32;
    options.levels = 2;
    options.metadata = &scale;
    (void)snprintf(all->slide_path, sizeof all->slide_path, "%s/slide.tif", all->in.folder);
    CHECK(wpx_write(all->slide_path, wpx_array_view(all->large), &options, NULL, NULL) == WPX_OK);
}

static void *work(void *user)
{
    worker *self = user;
    const task_inputs *in = &self->all->in;
    pthread_barrier_wait(&self->all->start);
    for (size_t step = 0; step < COUNT(TASKS); step++) {
        /* Two threads are at each task together. */
        size_t i = (step + (size_t)self->number / 2 * 5) % COUNT(TASKS);
        task_run run = new_run(in, self->number);
        wpx_array *held = wpx_array_retain(in->picture);
        wpx_array_use_on_stream(held, WPX_STREAM_LEGACY_ONLY);
        CHECK(TASKS[i].run(&run) == WPX_OK);
        wpx_array_release(held);
        self->digests[i] = run.digest;
        read_remembered(self->all);
        CHECK(wpx_set_scratch_limit((size_t)(i % 2 ? 16 : 1024) << 20, NULL) == WPX_OK);
        if (i % 4 == 0)
            wpx_release_scratch();
    }
    read_many(in);
    read_large(self->all);
    if (self->number < 2)
        read_slide(self->all);
    wpx_array_release(encode_large(self->all));
    return NULL;
}

static void test_side_by_side(wpx_device device)
{
    shared all;
    make_inputs(&all.in, device);
    wpx_source source = source_of(all.in.jpegs);
    source.resize_height = source.resize_width = SIDE;
    source.interpolation = WPX_NEAREST;
    wpx_read_options options = options_for(CPU);
    CHECK(wpx_read(&source, &options, &all.large, NULL) == WPX_OK);
    all.large_tiff = encode_large(&all);
    source = in_array(all.large_tiff);
    CHECK(wpx_open(&source, false, &all.large_file, NULL) == WPX_OK);
    all.slide = make_slide(all.large, &all.slide_bytes);
    write_slide(&all);

    worker workers[THREADS];
    CHECK(pthread_barrier_init(&all.start, NULL, THREADS) == 0);
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker){&all, i};
        CHECK(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(workers[i].thread, NULL) == 0);
    for (size_t i = 0; i < COUNT(TASKS); i++) {
        task_run alone = new_run(&all.in, 0);
        CHECK(TASKS[i].run(&alone) == WPX_OK);
        for (int thread = 0; thread < THREADS; thread++)
            CHECK(workers[thread].digests[i] == alone.digest);
    }
    CHECK(pthread_barrier_destroy(&all.start) == 0);
    wpx_file_release(all.slide);
    wpx_array_release(all.slide_bytes);
    wpx_file_release(all.large_file);
    wpx_array_release(all.large_tiff);
    wpx_array_release(all.large);
    CHECK(unlink(all.slide_path) == 0);
    free_inputs(&all.in);
}

int main(void)
{
    CHECK(setenv("WARPIX_THREADS", "4", false) == 0);
    on_each_device(test_side_by_side);
    return 0;
}
