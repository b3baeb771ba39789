/* Batches: each image's own status, submit and wait, the callbacks, and destinations. */
#include "harness.h"

enum { IMAGES = 6, BAD = 2, MARK = 77 };

static jpeg_file files[IMAGES];
static wpx_source sources[IMAGES]; /* image i has seed i, and image BAD is truncated */

static void check_mixed_batch(const wpx_batch *batch)
{
    CHECK(wpx_batch_count(batch) == IMAGES && wpx_batch_error_count(batch) == 1);
    CHECK(wpx_batch_warning_count(batch) == 0);
    for (int i = 0; i < IMAGES; i++) {
        CHECK((wpx_batch_error(batch, (size_t)i) != NULL) == (i == BAD));
        CHECK((wpx_batch_route(batch, (size_t)i) == WPX_ROUTE_NONE) == (i == BAD));
        CHECK(i == BAD || batch_holds_picture(batch, (size_t)i, i));
    }
}

static void check_stack(const wpx_array *stack)
{
    static const uint8_t blank[SAMPLES];
    uint8_t pixels[IMAGES][SAMPLES];
    download(stack, pixels, sizeof pixels);
    for (int i = 0; i < IMAGES; i++)
        CHECK(i == BAD ? !memcmp(pixels[i], blank, SAMPLES) : is_picture(pixels[i], i));
}

static void test_own_status(wpx_device device)
{
    wpx_read_options options = options_for(device);
    wpx_batch *batch = NULL;
    wpx_array *array = NULL;
    wpx_error error;
    CHECK(wpx_read_batch(sources, IMAGES, &options, &batch, NULL) == WPX_OK);
    check_mixed_batch(batch);
    CHECK(wpx_batch_array(batch, BAD, &array, &error) == WPX_ERROR_CORRUPT);
    CHECK(!strcmp(error.message, wpx_batch_error(batch, BAD)->message));
    CHECK(wpx_batch_array(batch, IMAGES, &array, NULL) == WPX_ERROR_INDEX);
    CHECK(wpx_batch_stacked(batch, &array, NULL) == WPX_ERROR_ARGUMENT);

    CHECK(wpx_batch_array(batch, 4, &array, NULL) == WPX_OK);
    wpx_batch_free(batch);
    wpx_batch_free(NULL);
    wpx_release_scratch();
    CHECK(holds_picture(array, 4));
    wpx_array_release(array);

    options.salvage = true;
    CHECK(wpx_read_batch(sources, IMAGES, &options, &batch, NULL) == WPX_OK);
    CHECK(wpx_batch_error_count(batch) == 0 && wpx_batch_warning_count(batch) == 1);
    CHECK(wpx_batch_warning(batch, BAD) && !wpx_batch_warning(batch, 0));
    CHECK(wpx_batch_is_damaged(batch, BAD) && !wpx_batch_is_damaged(batch, 0));
    wpx_batch_free(batch);
}

static void test_stop_on_error(wpx_device device)
{
    wpx_read_options options = options_for(device);
    options.stop_on_error = true;
    wpx_batch *batch = NULL;
    CHECK(wpx_read_batch(sources, IMAGES, &options, &batch, NULL) == WPX_OK);
    for (int i = 0; i < IMAGES; i++) {
        const wpx_error *error = wpx_batch_error(batch, (size_t)i);
        if (i == BAD)
            CHECK(error && error->status == WPX_ERROR_CORRUPT);
        else if (error)
            CHECK(i > BAD && error->status == WPX_ERROR_CANCELLED);
        else
            CHECK(batch_holds_picture(batch, (size_t)i, i));
    }
    wpx_batch_free(batch);
}

static void test_submit_copies_its_arguments(wpx_device device)
{
    wpx_job *jobs[3];
    for (size_t i = 0; i < COUNT(jobs); i++) {
        wpx_source copies[IMAGES];
        memcpy(copies, sources, sizeof copies);
        float mean = 0;
        wpx_read_options options = options_for(device);
        options.scaling = WPX_SCALE_NONE;
        options.mean = &mean;
        options.mean_count = 1;
        options.dtype = WPX_UINT8;
        CHECK(wpx_submit(copies, IMAGES, &options, &jobs[i], NULL) == WPX_OK);
        memset(copies, 0x55, sizeof copies);
        memset(&options, 0x55, sizeof options);
        memset(&mean, 0x55, sizeof mean);
    }
    for (size_t i = COUNT(jobs); i-- > 0;) {
        wpx_batch *batch = NULL;
        CHECK(wpx_wait(jobs[i], &batch, NULL) == WPX_OK);
        check_mixed_batch(batch);
        wpx_batch_free(batch);
    }
}

static void test_stack(wpx_device device)
{
    wpx_read_options options = options_for(device);
    options.stack = true;
    wpx_batch *batch = NULL;
    wpx_array *stack = NULL;
    CHECK(wpx_read_batch(sources, IMAGES, &options, &batch, NULL) == WPX_OK);
    check_mixed_batch(batch);
    CHECK(wpx_batch_stacked(batch, &stack, NULL) == WPX_OK);
    wpx_batch_free(batch);
    check_stack(stack);
    wpx_array_release(stack);
}

static void test_out(wpx_device device)
{
    wpx_array *memory = filled(device, (size_t)IMAGES * SAMPLES, MARK);
    wpx_view out = {.data = wpx_array_view(memory)->data,
                    .device = device,
                    .dtype = WPX_UINT8,
                    .ndim = 3,
                    .shape = {HEIGHT, WIDTH, CHANNELS},
                    .strides = {(int64_t)WIDTH * CHANNELS, CHANNELS, 1}};
    wpx_read_options options = options_for((wpx_device){WPX_DEVICE_AUTO, 0});
    options.out = &out;
    wpx_array *array = NULL;
    uint8_t pixels[IMAGES * SAMPLES];
    CHECK(wpx_read(&sources[1], &options, &array, NULL) == WPX_OK);
    CHECK(wpx_array_view(array)->data == out.data);
    wpx_array_release(array);
    CHECK(wpx_read(&sources[BAD], &options, &array, NULL) == WPX_ERROR_CORRUPT);
    download(memory, pixels, sizeof pixels);
    CHECK(is_picture(pixels, 1) && pixels[SAMPLES] == MARK);

    wpx_batch *batch = NULL;
    memmove(out.shape + 1, out.shape, 3 * sizeof out.shape[0]);
    memmove(out.strides + 1, out.strides, 3 * sizeof out.strides[0]);
    out.ndim = 4;
    out.shape[0] = IMAGES;
    out.strides[0] = SAMPLES;
    CHECK(wpx_read_batch(sources, IMAGES - 1, &options, &batch, NULL) == WPX_ERROR_ARGUMENT);
    CHECK(wpx_read_batch(sources, IMAGES, &options, &batch, NULL) == WPX_OK);
    check_mixed_batch(batch);
    wpx_batch_free(batch);
    check_stack(memory);
    wpx_array_release(memory);
}

typedef struct {
    wpx_array *memory; /* room for all the images */
    bool refuse;
    size_t calls, last_index, done;
    int refusals;
} caller;

static void place(caller *state, size_t index, wpx_view *view)
{
    bool stacked = index == WPX_STACKED;
    CHECK(view->device.kind == wpx_array_view(state->memory)->device.kind);
    CHECK(view->dtype == WPX_UINT8 && view->ndim == (stacked ? 4 : 3));
    CHECK(view->shape[0] * view->strides[0] == (int64_t)SAMPLES * (stacked ? IMAGES : 1));
    state->calls++;
    state->last_index = index;
    uint8_t *start = wpx_array_view(state->memory)->data;
    view->data = start + (stacked ? 0 : index * SAMPLES);
}

static bool allocate(void *user, size_t count, const size_t *indices, wpx_view *views)
{
    caller *state = user;
    for (size_t i = 0; i < count; i++)
        place(state, indices[i], &views[i]);
    return !state->refuse;
}

static void test_allocator(wpx_device device)
{
    caller state = {.memory = filled(device, (size_t)IMAGES * SAMPLES, MARK)};
    wpx_read_options options = options_for(device);
    options.allocate = allocate;
    options.user = &state;
    wpx_batch *batch = NULL;
    CHECK(wpx_read_batch(sources, IMAGES, &options, &batch, NULL) == WPX_OK);
    check_mixed_batch(batch);
    wpx_batch_free(batch);
    CHECK(state.calls == IMAGES || state.calls == IMAGES - 1);
    uint8_t pixels[IMAGES][SAMPLES];
    download(state.memory, pixels, sizeof pixels);
    for (int i = 0; i < IMAGES; i++)
        CHECK(i == BAD || is_picture(pixels[i], i));

    state.calls = 0;
    options.stack = true;
    CHECK(wpx_read_batch(sources, IMAGES, &options, &batch, NULL) == WPX_OK);
    wpx_batch_free(batch);
    CHECK(state.calls == 1 && state.last_index == WPX_STACKED);
    check_stack(state.memory);

    state.refuse = true;
    CHECK(wpx_read_batch(sources, IMAGES, &options, &batch, NULL) == WPX_ERROR_CANCELLED);
    options.stack = false;
    CHECK(wpx_read_batch(sources, IMAGES, &options, &batch, NULL) == WPX_ERROR_CANCELLED);

    /* The pixel limit applies before any allocation. */
    state.calls = 0;
    options.max_pixels = 1;
    CHECK(wpx_read_batch(sources, IMAGES, &options, &batch, NULL) == WPX_OK);
    CHECK(wpx_batch_error_count(batch) == IMAGES && state.calls == 0);
    wpx_batch_free(batch);
    wpx_array_release(state.memory);
}

/* Has memory for every image but the first. */
static bool allocate_but_first(void *user, size_t count, const size_t *indices, wpx_view *views)
{
    for (size_t i = 0; i < count; i++)
        if (indices[i] != 0)
            place(user, indices[i], &views[i]);
    return true;
}

static void test_allocator_without_memory_for_one(wpx_device device)
{
    caller state = {.memory = filled(device, (size_t)IMAGES * SAMPLES, MARK)};
    wpx_read_options options = options_for(device);
    options.allocate = allocate_but_first;
    options.user = &state;
    wpx_status lack = device.kind == WPX_DEVICE_CPU ? WPX_ERROR_MEMORY : WPX_ERROR_DEVICE;
    wpx_batch *batch = NULL;
    CHECK(wpx_read_batch(sources, 2, &options, &batch, NULL) == WPX_OK);
    CHECK(wpx_batch_error(batch, 0)->status == lack && batch_holds_picture(batch, 1, 1));
    wpx_batch_free(batch);
    CHECK(wpx_read_batch(sources, 1, &options, &batch, NULL) == lack);
    wpx_array_release(state.memory);
}

/* Has no memory at the first two requests. */
static bool allocate_late(void *user, size_t count, const size_t *indices, wpx_view *views)
{
    caller *state = user;
    return ++state->refusals <= 2 || allocate(user, count, indices, views);
}

/* The first sound image must not fail for want of a stack that later ones get. */
static void test_allocator_without_memory_at_first(wpx_device device)
{
    enum { COUNT = 20 };
    caller state = {.memory = filled(device, (size_t)COUNT * SAMPLES, MARK)};
    wpx_read_options options = options_for(device);
    options.allocate = allocate_late;
    options.user = &state;
    options.stack = true;
    wpx_source same[COUNT];
    for (int i = 0; i < COUNT; i++)
        same[i] = sources[0];
    wpx_status lack = device.kind == WPX_DEVICE_CPU ? WPX_ERROR_MEMORY : WPX_ERROR_DEVICE;
    wpx_batch *batch = NULL;
    CHECK(wpx_read_batch(same, COUNT, &options, &batch, NULL) == lack);
    wpx_array_release(state.memory);
}

static void test_bad_files_lead_a_stack(wpx_device device)
{
    enum { LEADING = 40 };
    wpx_source mixed[LEADING + 1];
    for (int i = 0; i < LEADING; i++) {
        mixed[i] = i % 2 ? (wpx_source)WPX_INIT(wpx_source) : sources[BAD];
        mixed[i].resize_height = mixed[i].resize_width = 8;
    }
    mixed[LEADING] = sources[0];
    wpx_read_options options = options_for(device);
    options.stack = true;
    wpx_batch *batch = NULL;
    CHECK(wpx_read_batch(mixed, COUNT(mixed), &options, &batch, NULL) == WPX_OK);
    CHECK(wpx_batch_error_count(batch) == LEADING && batch_holds_picture(batch, LEADING, 0));
    CHECK(wpx_batch_error(batch, 0)->status == WPX_ERROR_CORRUPT);
    CHECK(wpx_batch_error(batch, 1)->status == WPX_ERROR_CORRUPT);
    wpx_batch_free(batch);
}

enum { MANY = 600 };

static bool progress(void *user, size_t done, size_t count)
{
    caller *state = user;
    CHECK(count == MANY && state->done <= done && done <= count);
    state->done = done;
    state->calls++;
    return !state->refuse;
}

static void test_progress(wpx_device device)
{
    static wpx_source many[MANY];
    for (size_t i = 0; i < MANY; i++)
        many[i] = sources[0];
    caller state = {.refuse = true};
    wpx_read_options options = options_for(device);
    options.progress = progress;
    options.user = &state;
    wpx_batch *batch = NULL;
    wpx_job *job = NULL;
    CHECK(wpx_submit(many, MANY, &options, &job, NULL) == WPX_OK);
    CHECK(wpx_wait(job, &batch, NULL) == WPX_ERROR_CANCELLED && state.calls == 1);

    state = (caller){.refuse = false};
    CHECK(wpx_read_batch(many, MANY, &options, &batch, NULL) == WPX_OK);
    CHECK(state.done > 0 && batch_holds_picture(batch, MANY - 1, 0));
    wpx_batch_free(batch);
}

static void test_callers_stream(wpx_device device)
{
    if (device.kind != WPX_DEVICE_CUDA)
        return;
    void *streams[] = {WPX_STREAM_LEGACY, WPX_STREAM_PER_THREAD, NULL};
    CHECK(wpx_stream_acquire(device, &streams[2], NULL) == WPX_OK && streams[2]);
    for (size_t i = 0; i < COUNT(streams); i++) {
        wpx_read_options options = options_for(device);
        options.stream = streams[i];
        wpx_job *job = NULL;
        wpx_batch *batch = NULL;
        CHECK(wpx_submit(sources, IMAGES, &options, &job, NULL) == WPX_OK);
        CHECK(wpx_wait(job, &batch, NULL) == WPX_OK);
        check_mixed_batch(batch);
        wpx_batch_free(batch);
    }
    wpx_stream_release(device, streams[2]);
}

int main(void)
{
    for (int i = 0; i < IMAGES; i++) {
        files[i] = make_jpeg(i);
        sources[i] = i == BAD ? truncated(&files[i]) : source_of(&files[i]);
    }
    on_each_device(test_own_status);
    on_each_device(test_stop_on_error);
    on_each_device(test_submit_copies_its_arguments);
    on_each_device(test_stack);
    on_each_device(test_out);
    on_each_device(test_allocator);
    on_each_device(test_allocator_without_memory_for_one);
    on_each_device(test_allocator_without_memory_at_first);
    on_each_device(test_bad_files_lead_a_stack);
    on_each_device(test_progress);
    on_each_device(test_callers_stream);
    return 0;
}
