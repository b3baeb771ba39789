/* Ops, pads, chosen sizes, views, wpx_transform and the geometry. */
#include "harness.h"

static jpeg_file file;
static const wpx_op invert = {.kind = WPX_OP_INVERT};

static void download_item(const wpx_batch *batch, size_t index, void *pixels, size_t size)
{
    wpx_array *array = NULL;
    CHECK(wpx_batch_array(batch, index, &array, NULL) == WPX_OK);
    download(array, pixels, size);
    wpx_array_release(array);
}

static void test_a_job_with_ops_and_a_pad(wpx_device device)
{
    wpx_read_options options = options_for(device);
    options.fill_colour_count = 3;
    options.fill_colour[1] = 200;
    wpx_source source = source_of(&file);
    source.ops = &invert;
    source.op_count = 1;
    source.pad_height = HEIGHT + 4;
    source.pad_width = WIDTH;
    wpx_job *job = NULL;
    wpx_batch *batch = NULL;
    CHECK(wpx_submit(&source, 1, &options, &job, NULL) == WPX_OK);
    CHECK(wpx_wait(job, &batch, NULL) == WPX_OK);
    uint8_t pixels[HEIGHT + 4][WIDTH][CHANNELS];
    download_item(batch, 0, pixels, sizeof pixels);
    for (int y = 0; y < HEIGHT + 4; y++)
        CHECK(pixels[y][9][1] == (y < 2 || y >= HEIGHT + 2 ? 200 : 255 - sample(0, y - 2, 9, 1)));
    wpx_geometry geometry = WPX_INIT(wpx_geometry);
    CHECK(wpx_batch_geometry(batch, 0, &geometry, NULL) == WPX_OK);
    CHECK(geometry.source_size[0] == HEIGHT && geometry.size[0] == HEIGHT + 4);
    CHECK(geometry.matrix[0][0] == 1 && geometry.matrix[0][2] == 2 && geometry.matrix[1][2] == 0);
    CHECK(wpx_batch_geometry(batch, 1, &geometry, NULL) == WPX_ERROR_INDEX);
    wpx_batch_free(batch);
}

static bool double_the_height(void *user, size_t count, const size_t *indices, int64_t (*sizes)[2])
{
    CHECK(count == 1 && indices[0] == 1 && sizes[0][1] == WIDTH);
    sizes[0][0] *= 2;
    return user == NULL;
}

static void test_views_and_a_chosen_size(wpx_device device)
{
    wpx_read_options plain = options_for(device);
    plain.no_fallback = false;
    wpx_read_options sized = plain;
    sized.choose_sizes = double_the_height;
    wpx_source whole[] = {truncated(&file), source_of(&file)}, tall[] = {whole[0], whole[1]};
    tall[0].size_is_chosen = tall[1].size_is_chosen = true;
    tall[1].interpolation = WPX_NEAREST;
    const wpx_source *sources[] = {whole, tall};
    const wpx_read_options *options[] = {&plain, &sized};
    wpx_batch *batches[2];
    CHECK(wpx_read_views(sources, 2, options, 2, batches, NULL) == WPX_OK);
    CHECK(batch_holds_picture(batches[0], 1, 0));
    uint8_t pixels[2 * HEIGHT][WIDTH][CHANNELS];
    download_item(batches[1], 1, pixels, sizeof pixels);
    for (int y = 0; y < 2 * HEIGHT; y++)
        CHECK(pixels[y][3][2] == sample(0, y / 2, 3, 2));
    for (int i = 0; i < 2; i++) {
        CHECK(wpx_batch_error(batches[i], 0)->status == WPX_ERROR_CORRUPT);
        wpx_batch_free(batches[i]);
    }
    sized.user = &sized;
    CHECK(wpx_read_views(sources, 2, options, 2, batches, NULL) == WPX_ERROR_CANCELLED);
    sized.choose_sizes = NULL;
    CHECK(wpx_read_views(sources, 2, options, 2, batches, NULL) == WPX_ERROR_ARGUMENT);
    CHECK(wpx_read_views(sources, 2, options, 0, batches, NULL) == WPX_ERROR_ARGUMENT);
}

static void test_transform(wpx_device device)
{
    wpx_read_options options = options_for(device);
    wpx_source source = source_of(&file), steps = WPX_INIT(wpx_source);
    wpx_array *array = NULL;
    CHECK(wpx_read(&source, &options, &array, NULL) == WPX_OK);
    const wpx_op twice[] = {invert, {.kind = WPX_OP_NONE}, invert};
    steps.ops = twice;
    steps.op_count = COUNT(twice);
    wpx_batch *batch = NULL;
    CHECK(wpx_transform(wpx_array_view(array), WPX_LAYOUT_HWC, &steps, 1, NULL, &batch, NULL) ==
          WPX_OK);
    CHECK(batch_holds_picture(batch, 0, 0));
    wpx_batch_free(batch);
    wpx_array_release(array);
}

static void test_wrong_steps(wpx_device device)
{
    const wpx_op wrong[] = {{.kind = (wpx_op_kind)99},
                            {.kind = WPX_OP_BLUR, .values = {-1}},
                            {.kind = WPX_OP_AFFINE, .interpolation = WPX_LANCZOS},
                            {.kind = WPX_OP_AFFINE, .fill_count = 5}};
    wpx_read_options options = options_for(device);
    wpx_source source = source_of(&file);
    source.op_count = 1;
    CHECK(wpx_read(&source, &options, NULL, NULL) == WPX_ERROR_ARGUMENT);
    for (source.ops = wrong; source.ops < wrong + COUNT(wrong); source.ops++)
        CHECK(wpx_read(&source, &options, NULL, NULL) == WPX_ERROR_ARGUMENT);
    source.ops = &invert;
    CHECK(wpx_convert(&source, &options, "unwritten.tif", NULL, NULL, NULL) == WPX_ERROR_ARGUMENT);
    source.pad_height = WPX_PAD_TO_BATCH;
    CHECK(wpx_read(&source, &options, NULL, NULL) == WPX_ERROR_ARGUMENT);
    source.pad_width = WPX_PAD_TO_BATCH;
    CHECK(wpx_read(&source, &options, NULL, NULL) == WPX_OK);
    CHECK(strcmp(wpx_op_name(WPX_OP_BLUR), "blur") == 0 && !wpx_op_name(WPX_OP_NONE));
}

int main(void)
{
    file = make_jpeg(0);
    on_each_device(test_a_job_with_ops_and_a_pad);
    on_each_device(test_views_and_a_chosen_size);
    on_each_device(test_transform);
    on_each_device(test_wrong_steps);
    return 0;
}
