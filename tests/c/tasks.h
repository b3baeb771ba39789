/* A read or a write of each kind. A task sums up all that it got, for comparing between runs. */
#ifndef WARPIX_TEST_TASKS_H
#define WARPIX_TEST_TASKS_H

#include <unistd.h>

#include "harness.h"
#include "jpeg_2000.h"
/* After stdio.h, which it needs. */
#include <jpeglib.h>

/* Tasks only read this. */
typedef struct {
    wpx_device device;
    char folder[32], tiff_path[64], jpeg_2000_path[64];
    jpeg_file jpegs[2];
    unsigned char *progressive;
    unsigned long progressive_size;
    wpx_array *picture, *planes, *jpeg_bytes, *tiff_bytes; /* on the device */
    wpx_array *slide_bytes;
    uint8_t *hybrid;
    size_t hybrid_size;
    wpx_file *tiff, *slide; /* the second has JPEG tiles */
} task_inputs;

typedef struct {
    const task_inputs *in;
    char path[64]; /* to write to */
    uint64_t digest;
    wpx_error error;
} task_run;

#define PASS_ON(call)                                                                              \
    do {                                                                                           \
        wpx_status failure = (call);                                                               \
        if (failure != WPX_OK)                                                                     \
            return failure;                                                                        \
    } while (0)

static void digest(task_run *run, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        run->digest = run->digest * 1000003 + ((const uint8_t *)bytes)[i] + 1;
}

/* Releases the array. */
static wpx_status digest_array(task_run *run, wpx_array *array)
{
    wpx_array *copy;
    wpx_status status = wpx_array_copy(array, CPU, &copy, &run->error);
    wpx_array_release(array);
    PASS_ON(status);
    const wpx_view *view = wpx_array_view(copy);
    digest(run, view->shape, (size_t)view->ndim * sizeof view->shape[0]);
    digest(run, view->data, (size_t)(view->shape[0] * view->strides[0]));
    wpx_array_release(copy);
    return WPX_OK;
}

/* Frees the batch. An image that is damaged counts as a result. */
static wpx_status digest_batch(task_run *run, wpx_batch *batch)
{
    wpx_status status = WPX_OK;
    for (size_t i = 0; i < wpx_batch_count(batch) && status == WPX_OK; i++) {
        wpx_array *array;
        status = wpx_batch_array(batch, i, &array, &run->error);
        digest(run, &status, sizeof status);
        if (status == WPX_OK)
            status = digest_array(run, array);
        else if (status == WPX_ERROR_CORRUPT)
            status = WPX_OK;
    }
    wpx_batch_free(batch);
    return status;
}

static wpx_status digest_read(task_run *run, const wpx_source *source, wpx_read_options options)
{
    wpx_array *array;
    PASS_ON(wpx_read(source, &options, &array, &run->error));
    return digest_array(run, array);
}

static wpx_source at_path(const char *path)
{
    return (wpx_source){.struct_size = sizeof(wpx_source), .path = path};
}

static wpx_source in_array(const wpx_array *bytes)
{
    const wpx_view *view = wpx_array_view(bytes);
    return (wpx_source){.struct_size = sizeof(wpx_source),
                        .data = view->data,
                        .size = (size_t)view->shape[0],
                        .data_device = view->device};
}

/* ---- Reads ----------------------------------------------------------------------------------- */

static wpx_status read_one_jpeg(task_run *run)
{
    wpx_source source = source_of(&run->in->jpegs[0]);
    return digest_read(run, &source, options_for(run->in->device));
}

static wpx_status read_progressive_jpeg(task_run *run)
{
    wpx_source source = {.struct_size = sizeof source,
                         .data = run->in->progressive,
                         .size = run->in->progressive_size};
    return digest_read(run, &source, options_for(run->in->device));
}

static wpx_status read_hybrid_jpeg(task_run *run)
{
    wpx_source source = {
        .struct_size = sizeof source, .data = run->in->hybrid, .size = run->in->hybrid_size};
    wpx_read_options options = options_for(run->in->device);
    options.no_fallback = false;
    return digest_read(run, &source, options);
}

static wpx_status read_jpeg_2000(task_run *run)
{
    wpx_source source = at_path(run->in->jpeg_2000_path);
    return digest_read(run, &source, options_for(run->in->device));
}

static wpx_status read_resized_jpegs(task_run *run)
{
    const jpeg_file *files = run->in->jpegs;
    wpx_source sources[] = {source_of(files), truncated(files), source_of(files + 1)};
    for (size_t i = 0; i < COUNT(sources); i++)
        sources[i].resize_height = sources[i].resize_width = 11;
    wpx_read_options options = options_for(run->in->device);
    options.no_fallback = false;
    options.stack = true;
    wpx_batch *batch;
    PASS_ON(wpx_read_batch(sources, COUNT(sources), &options, &batch, &run->error));
    return digest_batch(run, batch);
}

static const wpx_op SOME_OPS[] = {{.kind = WPX_OP_EQUALIZE}, {.kind = WPX_OP_BLUR, .values = {1}}};

static wpx_status read_two_views(task_run *run)
{
    const jpeg_file *files = run->in->jpegs;
    wpx_source plain[] = {source_of(files), source_of(files + 1)}, changed[] = {plain[0], plain[1]};
    for (size_t i = 0; i < COUNT(changed); i++) {
        changed[i].fit_height = changed[i].fit_width = changed[i].pad_height =
            changed[i].pad_width = 9;
        changed[i].ops = SOME_OPS;
        changed[i].op_count = COUNT(SOME_OPS);
    }
    wpx_read_options options = options_for(run->in->device);
    wpx_batch *batches[2];
    PASS_ON(wpx_read_views((const wpx_source *[]){plain, changed}, COUNT(plain),
                           (const wpx_read_options *[]){&options, &options}, 2, batches,
                           &run->error));
    wpx_status status = digest_batch(run, batches[0]);
    if (status == WPX_OK)
        return digest_batch(run, batches[1]);
    wpx_batch_free(batches[1]);
    return status;
}

static wpx_status transform_to_grey(task_run *run)
{
    wpx_source steps = {.struct_size = sizeof steps, .ops = SOME_OPS, .op_count = 1};
    wpx_read_options options = options_for(run->in->device);
    options.mode = WPX_MODE_L;
    wpx_batch *batch;
    PASS_ON(wpx_transform(wpx_array_view(run->in->picture), WPX_LAYOUT_HWC, &steps, 1, &options,
                          &batch, &run->error));
    return digest_batch(run, batch);
}

static wpx_status read_converted_slice(task_run *run)
{
    const wpx_index index[] = {{WPX_INDEX_INTEGER, 1}, {WPX_INDEX_SLICE, 18, 2, -3}};
    wpx_source source = at_path(run->in->tiff_path);
    source.index = index;
    source.index_count = COUNT(index);
    wpx_read_options options = options_for(run->in->device);
    options.scaling = WPX_SCALE_UNIT;
    options.dtype = WPX_FLOAT16;
    return digest_read(run, &source, options);
}

static wpx_source patch_of(wpx_file *file, int64_t top, int64_t left, int64_t height, int64_t width)
{
    return (wpx_source){.struct_size = sizeof(wpx_source),
                        .file = file,
                        .has_region = true,
                        .top = top,
                        .left = left,
                        .height = height,
                        .width = width};
}

static wpx_status submit_windows_of_an_open_file(task_run *run)
{
    wpx_source sources[2];
    for (size_t i = 0; i < COUNT(sources); i++) {
        sources[i] = patch_of(run->in->tiff, (int64_t)i, 0, 9, 12);
        sources[i].by_page = true;
        sources[i].page = 2;
        sources[i].resize_shorter = i ? 5 : 0;
    }
    wpx_read_options options = options_for(run->in->device);
    wpx_job *job;
    wpx_batch *batch;
    PASS_ON(wpx_submit(sources, COUNT(sources), &options, &job, &run->error));
    PASS_ON(wpx_wait(job, &batch, &run->error));
    return digest_batch(run, batch);
}

static wpx_status read_patches_backwards(task_run *run)
{
    wpx_source sources[3];
    for (size_t i = 0; i < COUNT(sources); i++)
        sources[i] = patch_of(run->in->slide, 10 - 5 * (int64_t)i, 18 - 9 * (int64_t)i, 9, 12);
    wpx_read_options options = options_for(run->in->device);
    wpx_batch *batch;
    PASS_ON(wpx_read_batch(sources, COUNT(sources), &options, &batch, &run->error));
    return digest_batch(run, batch);
}

/* Enough of them to be taken from the top down, and for strips to leave before the last is cut. */
static wpx_status stack_many_converted_patches(task_run *run)
{
    wpx_source sources[80];
    for (size_t i = 0; i < COUNT(sources); i++)
        sources[i] = patch_of(run->in->tiff, (int64_t)(i * 5 % 11), (int64_t)(i % WIDTH), 9, 1);
    wpx_read_options options = options_for(run->in->device);
    options.stack = options.stop_on_error = true;
    options.dtype = WPX_FLOAT32;
    wpx_batch *batch;
    wpx_array *stack;
    PASS_ON(wpx_read_batch(sources, COUNT(sources), &options, &batch, &run->error));
    const wpx_error *first = NULL;
    for (size_t i = 0; i < COUNT(sources) && !first; i++)
        first = wpx_batch_error(batch, i);
    if (first)
        run->error = *first;
    wpx_status status = first ? first->status : wpx_batch_stacked(batch, &stack, &run->error);
    wpx_batch_free(batch);
    PASS_ON(status);
    return digest_array(run, stack);
}

static wpx_status digest_facts(task_run *run, wpx_file *file)
{
    wpx_source part = {.struct_size = sizeof part, .file = file};
    wpx_description description = WPX_INIT(wpx_description);
    wpx_metadata metadata = WPX_INIT(wpx_metadata);
    size_t tags;
    PASS_ON(wpx_describe(&part, &description, &run->error));
    PASS_ON(wpx_get_metadata(&part, &metadata, &run->error));
    PASS_ON(wpx_tag_count(file, -1, &tags, &run->error));
    digest(run, description.kind, strlen(description.kind));
    digest(run, description.axes, strlen(description.axes));
    digest(run, &description.level_count, sizeof description.level_count);
    digest(run, metadata.size_axes, strlen(metadata.size_axes));
    digest(run, &metadata.epsg, sizeof metadata.epsg);
    digest(run, &tags, sizeof tags);
    for (size_t i = 0; i < metadata.channel_name_count; i++)
        digest(run, metadata.channel_names[i], strlen(metadata.channel_names[i]));
    return digest_read(run, &part, options_for(CPU));
}

static wpx_status digest_file(task_run *run, const char *path)
{
    wpx_source source = at_path(path);
    wpx_file *file;
    PASS_ON(wpx_open(&source, false, &file, &run->error));
    wpx_status status = digest_facts(run, file);
    wpx_file_release(file);
    return status;
}

static wpx_status open_ome(task_run *run)
{
    return digest_file(run, run->in->tiff_path);
}

static wpx_status read_from_the_device(task_run *run)
{
    wpx_source sources[] = {in_array(run->in->jpeg_bytes), in_array(run->in->tiff_bytes)};
    wpx_read_options options = options_for(run->in->device);
    wpx_batch *batch;
    PASS_ON(wpx_read_batch(sources, COUNT(sources), &options, &batch, &run->error));
    return digest_batch(run, batch);
}

static wpx_status read_bytes(task_run *run)
{
    wpx_source source = at_path(run->in->tiff_path);
    wpx_read_options options = options_for(run->in->device);
    wpx_array *array;
    PASS_ON(wpx_read_bytes(&source, 3, 500, &options, &array, &run->error));
    return digest_array(run, array);
}

/* ---- Writes ---------------------------------------------------------------------------------- */

static wpx_write_options writing(wpx_device device, wpx_tiff_kind kind, wpx_compression compression)
{
    static const char *const names[] = {"one", "two", "three"};
    static const wpx_metadata channels = {.struct_size = sizeof channels,
                                          .size_axes = "YX",
                                          .pixel_size = {2, 2},
                                          .units = {"um", "um"},
                                          .channel_name_count = COUNT(names),
                                          .channel_names = names};
    static const wpx_metadata map = {.struct_size = sizeof map,
                                     .has_transform = true,
                                     .transform = {1, 0, 5, 0, -1, 7},
                                     .epsg = 4326};
    bool of_channels = kind == WPX_TIFF_OME || kind == WPX_TIFF_IMAGEJ;
    return (wpx_write_options){.struct_size = sizeof(wpx_write_options),
                               .format = WPX_FORMAT_TIFF,
                               .device = device.kind == WPX_DEVICE_CPU ? CPU : (wpx_device){0},
                               .kind = kind,
                               .compression = compression,
                               .axes = of_channels ? "CYX" : NULL,
                               .metadata = of_channels ? &channels : &map};
}

/* After a failure, there must be no file. */
static wpx_status digest_written(task_run *run, wpx_status status)
{
    CHECK((access(run->path, F_OK) == 0) == (status == WPX_OK));
    PASS_ON(status);
    status = digest_file(run, run->path);
    CHECK(unlink(run->path) == 0);
    return status;
}

static wpx_status encode_jpegs(task_run *run)
{
    wpx_view images[] = {*wpx_array_view(run->in->picture), *wpx_array_view(run->in->picture)};
    images[1].shape[0] = 5;
    wpx_write_options options = WPX_INIT(wpx_write_options);
    options.format = WPX_FORMAT_JPEG;
    options.device = run->in->device;
    options.optimize = true;
    wpx_batch *batch;
    PASS_ON(wpx_encode_batch(images, COUNT(images), &options, &batch, &run->error));
    return digest_batch(run, batch);
}

static wpx_status encode_png_of_a_range(task_run *run)
{
    wpx_metadata metadata = WPX_INIT(wpx_metadata);
    metadata.icc_profile = "profile";
    metadata.icc_profile_size = 7;
    wpx_write_options options = WPX_INIT(wpx_write_options);
    options.format = WPX_FORMAT_PNG;
    options.device = run->in->device;
    options.metadata = &metadata;
    options.comment = "note";
    options.comment_size = 4;
    options.value_range[1] = 200;
    wpx_array *bytes;
    PASS_ON(wpx_encode(wpx_array_view(run->in->picture), &options, &bytes, &run->error));
    return digest_array(run, bytes);
}

static wpx_status encode_tiff_with(task_run *run, wpx_compression compression)
{
    wpx_write_options options = writing(run->in->device, WPX_TIFF_SHAPED, compression);
    options.device = run->in->device;
    wpx_array *bytes;
    PASS_ON(wpx_encode(wpx_array_view(run->in->picture), &options, &bytes, &run->error));
    return digest_array(run, bytes);
}

static wpx_status encode_tiff(task_run *run)
{
    return encode_tiff_with(run, WPX_COMPRESSION_DEFLATE);
}

static wpx_status encode_zstd_tiff(task_run *run)
{
    return encode_tiff_with(run, WPX_COMPRESSION_ZSTD);
}

static wpx_status write_cog(task_run *run)
{
    wpx_write_options options = writing(run->in->device, WPX_TIFF_COG, WPX_COMPRESSION_PACKBITS);
    options.tile_height = 32;
    options.tile_width = 16;
    const wpx_view *image = wpx_array_view(run->in->picture);
    return digest_written(run, wpx_write(run->path, image, &options, NULL, &run->error));
}

static wpx_status append_to_imagej(task_run *run)
{
    wpx_write_options options = writing(run->in->device, WPX_TIFF_IMAGEJ, WPX_COMPRESSION_NONE);
    const wpx_view *planes = wpx_array_view(run->in->planes);
    wpx_writer *writer;
    PASS_ON(
        wpx_writer_open(run->path, 3, planes->shape, WPX_UINT8, &options, &writer, &run->error));
    wpx_status status = wpx_writer_append(writer, planes, &run->error);
    if (status == WPX_OK)
        status = wpx_writer_finish(writer, NULL, &run->error);
    else
        wpx_writer_abort(writer);
    return digest_written(run, status);
}

static wpx_status convert_ome(task_run *run)
{
    wpx_source source = at_path(run->in->tiff_path);
    wpx_read_options reading = options_for(run->in->device);
    wpx_write_options options = writing(run->in->device, WPX_TIFF_DEFAULT, WPX_COMPRESSION_ZSTD);
    options.metadata = NULL;
    options.compression_level = 3;
    return digest_written(run,
                          wpx_convert(&source, &reading, run->path, &options, NULL, &run->error));
}

/* ---- Running them ---------------------------------------------------------------------------- */

typedef struct {
    const char *name;
    wpx_status (*run)(task_run *run);
} task;

#define TASK(name) {#name, name}
static const task TASKS[] = {TASK(read_one_jpeg),
                             TASK(read_resized_jpegs),
                             TASK(read_two_views),
                             TASK(transform_to_grey),
                             TASK(read_converted_slice),
                             TASK(open_ome),
                             TASK(read_from_the_device),
                             TASK(submit_windows_of_an_open_file),
                             TASK(read_bytes),
                             TASK(encode_jpegs),
                             TASK(encode_png_of_a_range),
                             TASK(encode_tiff),
                             TASK(encode_zstd_tiff),
                             TASK(write_cog),
                             TASK(append_to_imagej),
                             TASK(convert_ome),
                             TASK(read_progressive_jpeg),
                             TASK(read_hybrid_jpeg),
                             TASK(read_jpeg_2000),
                             TASK(read_patches_backwards),
                             TASK(stack_many_converted_patches)};

/* Runs that go on at one time need different numbers. */
static task_run new_run(const task_inputs *in, int number)
{
    task_run run = {.in = in};
    (void)snprintf(run.path, sizeof run.path, "%s/%d.tif", in->folder, number);
    return run;
}

static wpx_array *moved(wpx_array *array, wpx_device device)
{
    wpx_array *copy;
    CHECK(wpx_array_copy(array, device, &copy, NULL) == WPX_OK);
    wpx_array_release(array);
    return copy;
}

static void make_progressive(task_inputs *in)
{
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &in->progressive, &in->progressive_size);
    jpeg.image_width = WIDTH;
    jpeg.image_height = HEIGHT;
    jpeg.input_components = 1;
    jpeg.in_color_space = JCS_GRAYSCALE;
    jpeg_set_defaults(&jpeg);
    jpeg_simple_progression(&jpeg);
    jpeg_start_compress(&jpeg, TRUE);
    for (int y = 0; y < HEIGHT; y++) {
        JSAMPLE row[WIDTH];
        for (int x = 0; x < WIDTH; x++)
            row[x] = (JSAMPLE)(x * y);
        jpeg_write_scanlines(&jpeg, (JSAMPROW[]){row}, 1);
    }
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    in->hybrid_size = in->progressive_size;
    in->hybrid = pad_for_hybrid(in->progressive, &in->hybrid_size);
}

/* `bytes` must outlive it. */
static wpx_file *make_slide(const wpx_array *pixels, wpx_array **bytes)
{
    wpx_write_options options = writing(CPU, WPX_TIFF_SHAPED, WPX_COMPRESSION_JPEG);
    options.tile_height = options.tile_width = 16;
    CHECK(wpx_encode(wpx_array_view(pixels), &options, bytes, NULL) == WPX_OK);
    wpx_source source = in_array(*bytes);
    wpx_file *slide;
    CHECK(wpx_open(&source, false, &slide, NULL) == WPX_OK);
    return slide;
}

static void make_inputs(task_inputs *in, wpx_device device)
{
    *in = (task_inputs){device, "/tmp/warpix-XXXXXX", .jpegs = {make_jpeg(1), make_jpeg(2)}};
    CHECK(mkdtemp(in->folder));
    make_progressive(in);
    (void)snprintf(in->jpeg_2000_path, sizeof in->jpeg_2000_path, "%s/in.jp2", in->folder);
    write_jpeg_2000(in->jpeg_2000_path);
    (void)snprintf(in->tiff_path, sizeof in->tiff_path, "%s/in.tif", in->folder);
    wpx_source jpeg = source_of(&in->jpegs[0]), tiff = at_path(in->tiff_path);
    wpx_read_options options = options_for(device);
    CHECK(wpx_read(&jpeg, &options, &in->picture, NULL) == WPX_OK);
    CHECK(wpx_read_bytes(&jpeg, 0, WPX_TO_END, &options, &in->jpeg_bytes, NULL) == WPX_OK);

    wpx_read_options planar = options_for(CPU);
    planar.layout = WPX_LAYOUT_CHW;
    wpx_write_options ome = writing(CPU, WPX_TIFF_OME, WPX_COMPRESSION_LZW);
    ome.predictor = 2;
    ome.rows_per_strip = 7;
    CHECK(wpx_read(&jpeg, &planar, &in->planes, NULL) == WPX_OK);
    CHECK(wpx_write(in->tiff_path, wpx_array_view(in->planes), &ome, NULL, NULL) == WPX_OK);
    in->planes = moved(in->planes, device);
    CHECK(wpx_read_bytes(&tiff, 0, WPX_TO_END, &options, &in->tiff_bytes, NULL) == WPX_OK);
    CHECK(wpx_open(&tiff, false, &in->tiff, NULL) == WPX_OK);
    in->slide = make_slide(in->picture, &in->slide_bytes);
}

/* Fails if a task has left a file behind. */
static void free_inputs(task_inputs *in)
{
    wpx_array_release(in->picture);
    wpx_array_release(in->planes);
    wpx_array_release(in->jpeg_bytes);
    wpx_array_release(in->tiff_bytes);
    wpx_file_release(in->tiff);
    wpx_file_release(in->slide);
    wpx_array_release(in->slide_bytes);
    free(in->progressive);
    free(in->hybrid);
    CHECK(unlink(in->tiff_path) == 0 && unlink(in->jpeg_2000_path) == 0 && rmdir(in->folder) == 0);
}

#endif
