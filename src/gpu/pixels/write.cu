/* The last kernel: upsampling, colour, scaling, dtype, layout and orientation in one pass.
 * Grid:   a block for each patch of PATCH_HEIGHT x PATCH_WIDTH decoded pixels, of whose elements
 *         it is the sole writer.
 * Warp:   a row of the patch at a time, through its own row of shared memory.
 * Thread: computes 8 neighbouring pixels, then stores whichever elements fall to it.
 * Trusts: the jobs. No address depends on a sample, but for the table, which has all 256. */
#include "gpu/pixels/store.cuh"
#include "gpu/pixels/upsample.cuh"

enum { PIXEL_WARPS = PIXEL_THREADS / WARP };

/* The element table follows. */
struct pixel_shared {
    uint8_t rows[PIXEL_WARPS][STAGED_ROW_BYTES];
    pixel_job job;
};
static_assert(sizeof(pixel_shared) <= PIXEL_FIXED_SHARED_BYTES, "what the host grants");
static_assert(sizeof(pixel_job) % 16 == 0, "it is copied as vectors");

/* Four pixels in place; each word holds one sample of them all, and then one channel. */
DEVICE void convert_four(colour_rule rule, uint32_t words[MOST_CHANNELS])
{
    if (rule.ycbcr && rule.samples == 3 && rule.channels >= 3) {
        int red[4], green[4], blue[4];
#pragma unroll
        for (uint32_t i = 0; i < 4; i++) {
            int y = (int)byte_of(words[0], i);
            int cb = (int)byte_of(words[1], i), cr = (int)byte_of(words[2], i);
            red[i] = ycbcr_red(y, cr);
            green[i] = ycbcr_green(y, cb, cr);
            blue[i] = ycbcr_blue(y, cb);
        }
        words[0] = pack_clamped(red[0], red[1], red[2], red[3]);
        words[1] = pack_clamped(green[0], green[1], green[2], green[3]);
        words[2] = pack_clamped(blue[0], blue[1], blue[2], blue[3]);
        words[3] = ~0U;
    } else if (!colour_unchanged(rule)) {
        /* Each pass takes the lowest bytes out, and puts their results in at the top. */
#pragma unroll 1
        for (int i = 0; i < 4; i++) {
            uint32_t pixel[MOST_CHANNELS];
            for (int channel = 0; channel < MOST_CHANNELS; channel++)
                pixel[channel] = words[channel] & 255;
            colour_convert(rule, pixel);
            for (int channel = 0; channel < MOST_CHANNELS; channel++)
                words[channel] = __byte_perm(words[channel], pixel[channel], 0x4321);
        }
    }
}

/* Puts four pixels, the `group`th of the row, into shared memory in the order of the result. */
DEVICE void stage_four(uint8_t *row, uint32_t group, const uint32_t words[MOST_CHANNELS],
                       uint32_t channels, bool interleaved)
{
    if (interleaved && channels == 3) {
        uint32_t *to = (uint32_t *)row + (size_t)3 * group;
        to[0] = __byte_perm(__byte_perm(words[0], words[1], 0x1040), words[2], 0x3410);
        to[1] = __byte_perm(__byte_perm(words[0], words[1], 0x6205), words[2], 0x3250);
        to[2] = __byte_perm(__byte_perm(words[0], words[1], 0x0730), words[2], 0x7216);
        return;
    }
#pragma unroll
    for (uint32_t channel = 0; channel < MOST_CHANNELS; channel++) {
        if (channel < channels && !interleaved)
            ((uint32_t *)row)[channel * PATCH_WIDTH / 4 + group] = words[channel];
        for (uint32_t i = 0; channel < channels && interleaved && i < 4; i++)
            row[(4 * group + i) * channels + channel] = (uint8_t)(words[channel] >> 8 * i);
    }
}

DEVICE void write_row(const pixel_wave *wave, pixel_shared *shared, uint32_t row, uint32_t first)
{
    const pixel_job *job = &shared->job;
    const pixel_target *target = &job->target;
    uint8_t *staged = shared->rows[warp_number()];
    uint32_t channels = job->colour.channels, size = target->element_size;
    uint32_t count = min(job->width - first, (uint32_t)PATCH_WIDTH);
    bool interleaved = channels > 1 && target->channel_stride == size &&
                       target->column_stride == (int64_t)size * channels;

    if (8 * lane_number() < count) {
        uint32_t left[MOST_CHANNELS] = {0}, right[MOST_CHANNELS] = {0};
#pragma unroll
        for (int i = 0; i < MOST_CHANNELS; i++) {
            if (i < job->colour.samples) {
                uint2 eight =
                    fetch_samples(wave->memory, &job->planes[i], row, first + 8 * lane_number());
                left[i] = eight.x;
                right[i] = eight.y;
            }
        }
        convert_four(job->colour, left);
        convert_four(job->colour, right);
        stage_four(staged, 2 * lane_number(), left, channels, interleaved);
        stage_four(staged, 2 * lane_number() + 1, right, channels, interleaved);
    }
    __syncwarp(); /* the staged row */

    uint8_t *to =
        (uint8_t *)target->address + row * target->row_stride + first * target->column_stride;
    element_run run = {to, target->column_stride, staged, count, 0, 1};
    if (interleaved)
        run = {to, size, staged, count * channels, 0, channels};
    for (; run.first_channel < channels; run.first_channel += run.channels) {
        store_run(run, (const element_table *)((uint8_t *)shared + PIXEL_FIXED_SHARED_BYTES),
                  wave->mapped, size);
        run.to += target->channel_stride;
        run.staged += PATCH_WIDTH;
    }
    __syncwarp(); /* all have read it */
}

/* Samples of another depth, which a codec library has decoded: a thread for each pixel. */
DEVICE void write_deep_row(const pixel_wave *wave, const pixel_job *job, uint32_t row,
                           uint32_t first)
{
    uint32_t end = min(first + PATCH_WIDTH, job->width);
#pragma unroll 1
    for (uint32_t column = first + lane_number(); column < end; column += WARP) {
        uint32_t pixel[MOST_CHANNELS] = {0};
        for (int i = 0; i < MOST_CHANNELS && i < job->colour.samples; i++) {
            const sample_plane *plane = &job->planes[i];
            const uint8_t *sample = wave->memory + plane->offset + (size_t)row * plane->pitch +
                                    (size_t)column * plane->step;
            pixel[i] = job->colour.bits > 8 ? *(const uint16_t *)sample : *sample;
        }
        colour_convert(job->colour, pixel);
        store_pixel(&wave->values, &job->target, row, column, pixel, job->colour.channels,
                    job->colour.bits);
    }
}

KERNEL(PIXEL_THREADS, 4) write_pixels(pixel_wave wave)
{
    pixel_shared *shared = (pixel_shared *)shared_memory();
    uint32_t image = wave.job_of_block[blockIdx.x], damage = wave.damage[image];
    block_copy(&shared->job, &wave.jobs[image], sizeof(pixel_job), PIXEL_THREADS);
    block_copy((uint8_t *)shared + PIXEL_FIXED_SHARED_BYTES, wave.table, wave.table_bytes,
               PIXEL_THREADS);
    __syncthreads(); /* the job and the table */

    const pixel_job *job = &shared->job;
    uint32_t patch = blockIdx.x - job->first_block;
    if (damage && patch == 0 && threadIdx.x == 0)
        wave.report[image] = damage;
    if (damage && !wave.salvage)
        return;
    uint32_t patches_across = (job->width + PATCH_WIDTH - 1) / PATCH_WIDTH;
    uint32_t top = patch / patches_across * PATCH_HEIGHT,
             left = patch % patches_across * PATCH_WIDTH;
    uint32_t bottom = min(top + PATCH_HEIGHT, job->height);
    for (uint32_t row = top + warp_number(); row < bottom; row += PIXEL_WARPS) {
        if (job->colour.bits == 8)
            write_row(&wave, shared, row, left);
        else
            write_deep_row(&wave, job, row, left);
    }
}
