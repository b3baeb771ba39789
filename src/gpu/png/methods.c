#include "gpu/png/methods.h"

#include "base/error.h"
#include "gpu/chunks/codec.h"
#include "gpu/deflate/launch.h"
#include "gpu/png/jobs.h"

/* The wavefront of png_unfilter takes a step for each row, and for each 16 bytes of one. */
#define LONGEST_SIDE (1U << 17)
/* Spreading a stream over many blocks takes over twice the work. It is for streams that would hold
 * up their batch, and for batches that would leave most of the GPU idle. */
#define LONG_STREAM (768 * KIB)
#define SMALL_BATCH 32
/* Each block of png_join takes a microsecond for each run of chunks before its own, so a flood of
 * them is left to the CPU. */
#define MOST_RUNS 8192

/* What an image takes beside its jobs. */
typedef struct png_sizes {
    png_pass_rows passes[ADAM7_PASSES];
    size_t strips, plane_width, plane_bytes;
    /* One buffer holds the zlib stream and then the stored rows, and the other the filtered rows
     * and then the planes. */
    size_t first_buffer, second_buffer;
} png_sizes;

static png_sizes sizes_of(const image_header *header, size_t first_strip)
{
    const png_stream *png = &header->png;
    png_sizes sizes = {.plane_width = round_up(png->box.width, 8)};
    size_t filtered = 0, stored = 0;
    for (uint32_t i = 0; i < png_pass_count(&png->form); i++) {
        png_pass pass = png_pass_at(&png->form, i);
        size_t row_bytes =
            png_row_bytes(&png->form, png_pass_length(header->facts.width, pass.left, pass.across));
        size_t pitch = round_up(row_bytes, FILTER_BYTES);
        uint32_t rows = pitch ? png_pass_length(header->facts.height, pass.top, pass.down) : 0;
        sizes.passes[i] = (png_pass_rows){
            (uint32_t)filtered,  (uint32_t)stored, rows,
            (uint32_t)row_bytes, (uint32_t)pitch,  (uint32_t)(first_strip + sizes.strips)};
        filtered += rows * (row_bytes + 1);
        stored += rows * pitch;
        sizes.strips += divide_up(rows, STRIP_ROWS);
    }
    sizes.plane_bytes = sizes.plane_width * png->box.height * png->form.sample_bytes;
    size_t stream = png->data.size + (size_t)2 * CHUNK_INPUT_MARGIN;
    size_t planes = sizes.plane_bytes * png->form.samples;
    sizes.first_buffer = round_up(max_size(stream, stored), ARENA_ALIGNMENT);
    sizes.second_buffer = round_up(max_size(filtered + FILTERED_MARGIN, planes), ARENA_ALIGNMENT);
    return sizes;
}

static size_t join_blocks(const png_stream *png)
{
    return divide_up(png->data.size, JOIN_BLOCK_BYTES);
}

static size_t sample_blocks(const png_sizes *sizes, pixel_box box)
{
    return divide_up(sizes->plane_width * box.height, SAMPLES_BLOCK_PIXELS);
}

static wpx_status measure(image_header *header, const image_wish *wish, image_load *load,
                          size_t *staged_bytes, wpx_error *error)
{
    png_stream *png = &header->png;
    if (max_size(header->facts.width, header->facts.height) > LONGEST_SIDE ||
        max_size(png->filtered_bytes, png->data.size) > LARGEST_GPU_CHUNK)
        return FAIL(error, WPX_ERROR_LIMIT,
                    "the kernels take PNGs of up to %zu bytes and %u pixels a side, and the "
                    "fallback is turned off",
                    LARGEST_GPU_CHUNK, LONGEST_SIDE);
    png->box = wish->box;
    bool spreads = png->filtered_bytes > LONG_STREAM || wish->batch_count <= SMALL_BATCH;
    png->spread_bytes = spreads ? deflate_spread_bytes(png->data.size, png->filtered_bytes) : 0;
    png_sizes sizes = sizes_of(header, 0);
    load->png =
        (png_load){.images = 1,
                   .palettes = png->form.looks_up,
                   .join_blocks = join_blocks(png),
                   .strips = sizes.strips,
                   .sample_blocks = sample_blocks(&sizes, png->box),
                   .work_bytes = sizes.first_buffer + sizes.second_buffer + png->spread_bytes};
    load->ranges = 1;
    load->long_running = true;
    *staged_bytes = round_up(png->data.size, 16);
    return WPX_OK;
}

static void add_load(image_load *sum, const image_load *more)
{
    sum->png.images += more->png.images;
    sum->png.palettes += more->png.palettes;
    sum->png.join_blocks += more->png.join_blocks;
    sum->png.strips += more->png.strips;
    sum->png.sample_blocks += more->png.sample_blocks;
    sum->png.work_bytes += more->png.work_bytes;
}

static void lay_out_upload(const image_load *load, arena *room, image_layout *layout)
{
    const png_load *png = &load->png;
    png_layout *at = &layout->png;
    at->jobs = arena_take(room, png->images * sizeof(png_job));
    at->streams = arena_take(room, png->images * sizeof(chunk_job));
    at->palettes = arena_take(room, png->palettes * PALETTE_ENTRIES * sizeof(uint32_t));
    at->image_of_join = arena_take(room, png->join_blocks * sizeof(uint32_t));
    at->image_of_strip = arena_take(room, png->strips * sizeof(uint32_t));
    at->image_of_block = arena_take(room, png->sample_blocks * sizeof(uint32_t));
    at->progress = arena_take(room, png->strips * sizeof(uint32_t));
    at->ticket = arena_take(room, sizeof(uint32_t));
}

static void lay_out_device(const image_load *load, arena *room, image_layout *layout)
{
    layout->png.work = arena_take(room, load->png.work_bytes);
}

static scratch_need need(const image_load *load)
{
    arena room = {0};
    image_layout layout;
    lay_out_upload(load, &room, &layout);
    return (scratch_need){room.size, load->png.work_bytes};
}

static void describe_planes(const png_job *job, size_t plane_bytes, pixel_job *pixels)
{
    uint8_t size = job->form.sample_bytes;
    for (size_t i = 0; i < job->form.samples; i++)
        pixels->planes[i] = (sample_plane){.offset = job->planes + i * plane_bytes,
                                           .pitch = job->plane_width * size,
                                           .width = job->width,
                                           .height = job->height,
                                           .step = size,
                                           .across = 1,
                                           .down = 1};
}

static void describe(const image_header *header, const image_place *place, pixel_job *pixels)
{
    const png_stream *png = &header->png;
    const png_layout *at = &place->layout->png;
    const png_load *before = &place->before->png;
    png_sizes sizes = sizes_of(header, before->strips);
    size_t first = at->work + before->work_bytes, second = first + sizes.first_buffer;
    png_job *job = (png_job *)(place->pinned + at->jobs) + place->image;
    *job = (png_job){.chunks = place->data,
                     .stored = first,
                     .planes = second,
                     .palette = at->palettes + before->palettes * sizeof png->palette,
                     .chunk_bytes = (uint32_t)png->data.size,
                     .most_runs = MOST_RUNS,
                     .top = png->box.top,
                     .left = png->box.left,
                     .height = png->box.height,
                     .width = png->box.width,
                     .plane_width = (uint32_t)sizes.plane_width,
                     .first_join = (uint32_t)before->join_blocks,
                     .first_block = (uint32_t)before->sample_blocks,
                     .form = png->form};
    memcpy(job->passes, sizes.passes, sizeof job->passes);
    ((chunk_job *)(place->pinned + at->streams))[place->image] =
        (chunk_job){.input = first + CHUNK_INPUT_MARGIN,
                    .output = second,
                    .scratch = second + sizes.second_buffer,
                    .scratch_bytes = png->spread_bytes,
                    .input_bytes = (uint32_t)png->data.size, /* png_join lowers it */
                    .output_bytes = (uint32_t)png->filtered_bytes,
                    .capacity = (uint32_t)png->filtered_bytes};
    if (png->form.looks_up)
        memcpy(place->pinned + job->palette, png->palette, sizeof png->palette);
    map_blocks(place->pinned + at->image_of_join, before->join_blocks, join_blocks(png),
               place->image);
    map_blocks(place->pinned + at->image_of_strip, before->strips, sizes.strips, place->image);
    map_blocks(place->pinned + at->image_of_block, before->sample_blocks,
               sample_blocks(&sizes, png->box), place->image);
    describe_planes(job, sizes.plane_bytes, pixels);
}

static void describe_fetch(const image_header *header, const byte_source *source, size_t base,
                           size_t to, fetch_job *jobs)
{
    *jobs = fetch_job_of(source, base + header->png.data.offset, header->png.data.size, to);
}

static wpx_status stage(direct_reader *direct, const image_header *header,
                        const byte_source *source, size_t base, size_t from, size_t to,
                        uint8_t *staged, wpx_error *error)
{
    byte_range data = header->png.data;
    size_t end = min_size(to, data.size);
    return from < end ? stage_range(direct, source, base + data.offset + from, end - from,
                                    staged + from, error)
                      : WPX_OK;
}

/* The ticket lies behind the strips' progress. */
static void describe_wave(const image_layout *layout, uint8_t *pinned)
{
    const png_layout *at = &layout->png;
    memset(pinned + at->progress, 0, at->ticket + sizeof(uint32_t) - at->progress);
}

static wpx_status launch(const workspace *space, const image_load *load, const image_layout *layout,
                         size_t damage, wpx_error *error)
{
    const png_load *png = &load->png;
    const png_layout *at = &layout->png;
    uint8_t *memory = (uint8_t *)space->device;
    png_args args = {.memory = memory,
                     .jobs = (const png_job *)(memory + at->jobs),
                     .streams = (chunk_job *)(memory + at->streams),
                     .image_of_join = (const uint32_t *)(memory + at->image_of_join),
                     .image_of_strip = (const uint32_t *)(memory + at->image_of_strip),
                     .image_of_block = (const uint32_t *)(memory + at->image_of_block),
                     .ticket = (uint32_t *)(memory + at->ticket),
                     .progress = (uint32_t *)(memory + at->progress),
                     .damage = (uint32_t *)(memory + damage)};
    chunk_args streams = {memory, args.streams, (uint32_t)png->images};
    TRY(gpu_launch(space->gpu, KERNEL_png_join, png->join_blocks, FETCH_THREADS, 0, space->stream,
                   &args, error));
    TRY(gpu_deflate.launch(space, &streams, (const chunk_job *)(space->pinned + at->streams),
                           error));
    TRY(gpu_launch(space->gpu, KERNEL_png_unfilter, png->strips, STRIP_ROWS,
                   (size_t)STRIP_ROWS * FILTER_BYTES, space->stream, &args, error));
    return gpu_launch(space->gpu, KERNEL_png_samples, png->sample_blocks, SAMPLES_THREADS, 0,
                      space->stream, &args, error);
}

static void explain(uint32_t damage, wpx_error *error)
{
    if (damage & (PNG_MANY_CHUNKS | 1U << CHUNK_FOREIGN)) {
        error_set(error, WPX_ERROR_UNSUPPORTED,
                  "a PNG whose data is too long or in very many parts is decoded on the CPU only, "
                  "and the fallback is turned off");
        return;
    }
    error_set(error, WPX_ERROR_CORRUPT, "the PNG is truncated or damaged: %s",
              damage & 1U << CHUNK_SHORT      ? "its image data ends too soon"
              : damage & 1U << CHUNK_CHECKSUM ? "the checksum of its image data is wrong"
              : damage & 1U << CHUNK_CORRUPT  ? "its image data is invalid"
                                              : "a row has an unknown filter");
}

const image_kernels gpu_png = {.measure = measure,
                               .add_load = add_load,
                               .need = need,
                               .lay_out_upload = lay_out_upload,
                               .lay_out_device = lay_out_device,
                               .describe = describe,
                               .describe_fetch = describe_fetch,
                               .stage = stage,
                               .describe_wave = describe_wave,
                               .launch = launch,
                               .explain = explain,
                               .long_wave_factor = 2};
