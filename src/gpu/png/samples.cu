/* Makes a plane of each sample from a PNG's stored rows, for write_pixels. It unpacks bits, looks
 * up the palette, applies the colour key and undoes interlacing.
 * Grid:   a block for each SAMPLES_BLOCK_PIXELS of an image's planes, of which it is the sole
 * writer. Thread: four neighbouring pixels at a time. Trusts: the jobs. Only a palette's address
 * depends on the data, and it has all 256 entries. */
#include "gpu/device.cuh"
#include "gpu/png/jobs.h"

DEVICE void png_write_four(const png_args &args, const png_job *job, const png_form &form,
                           uint32_t place)
{
    const uint32_t *palette = (const uint32_t *)(args.memory + job->palette);
    uint32_t y = job->top + place / job->plane_width, pixels[4][MOST_CHANNELS];
#pragma unroll
    for (uint32_t i = 0; i < 4; i++) {
        uint32_t x = job->left + min(place % job->plane_width + i, job->width - 1);
        uint32_t number = png_pass_of_pixel(&form, y, x);
        png_pass pass = png_pass_at(&form, number);
        const png_pass_rows *rows = &job->passes[number];
        size_t row = job->stored + rows->stored + (size_t)(y >> pass.down) * rows->pitch;
        png_pixel(&form, palette, args.memory + row, x >> pass.across, pixels[i]);
    }
    size_t plane_samples = (size_t)job->plane_width * job->height;
#pragma unroll
    for (uint32_t sample = 0; sample < MOST_CHANNELS; sample++) {
        if (sample >= form.samples)
            break;
        uint32_t first = pixels[0][sample] | pixels[1][sample] << 16;
        uint32_t second = pixels[2][sample] | pixels[3][sample] << 16;
        uint8_t *to =
            args.memory + job->planes + (sample * plane_samples + place) * form.sample_bytes;
        if (form.sample_bytes == 1)
            *(uint32_t *)to = __byte_perm(first, second, 0x6420);
        else
            *(uint2 *)to = make_uint2(first, second);
    }
}

DEVICE void png_write_planes(const png_args &args, const png_job *job, const png_form &form)
{
    uint32_t first = (blockIdx.x - job->first_block) * SAMPLES_BLOCK_PIXELS;
    uint32_t end = min(first + SAMPLES_BLOCK_PIXELS, job->plane_width * job->height);
    for (uint32_t place = first + 4 * threadIdx.x; place < end; place += 4 * SAMPLES_THREADS)
        png_write_four(args, job, form, place);
}

KERNEL(SAMPLES_THREADS, 4) png_samples(png_args args)
{
    const png_job *job = &args.jobs[args.image_of_block[blockIdx.x]];
    const png_form form = job->form;
    /* With the form as a constant, the commonest files leave no choices to make. */
    bool plain = form.depth == 8 && !form.interlaced && form.samples == form.stored_samples;
    if (plain && form.samples == 3)
        png_write_planes(args, job, {8, 3, 3, 1, 1});
    else if (plain && form.samples == 1)
        png_write_planes(args, job, {8, 1, 1, 1, 1});
    else
        png_write_planes(args, job, form);
}
