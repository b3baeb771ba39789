/* Makes a tile's pixels from its planes: repeats subsampled ones, undoes the colour transform, and
 * rounds, shifts and clamps (Annex G of T.800).
 * Grid:   a block for each zone of each tile.
 * Thread: a pixel at a time, with all its samples.
 * Trusts: the jobs. */
#include "gpu/jpeg_2000/samples.cuh"

DEVICE uint32_t j2k_plane_word(const j2k_zone_args &args, const j2k_plane_job &plane, uint32_t x,
                               uint32_t y)
{
    const j2k_samples &from = plane.samples;
    if (plane.across > 1)
        x = min((x + plane.skipped_across) / plane.across, from.left + from.width - 1 - plane.left);
    if (plane.down > 1)
        y = min((y + plane.skipped_down) / plane.down, from.top + from.height - 1 - plane.top);
    return j2k_load(args, from, plane.reversible, plane.left + x, plane.top + y);
}

DEVICE void j2k_undo_colour_transform(uint32_t (&words)[MOST_CHANNELS], bool reversible)
{
    if (reversible) {
        uint32_t green = words[0] - (uint32_t)((int)(words[1] + words[2]) >> 2);
        words[0] = words[2] + green;
        words[2] = words[1] + green;
        words[1] = green;
        return;
    }
    float y = __uint_as_float(words[0]), cb = __uint_as_float(words[1]),
          cr = __uint_as_float(words[2]);
    words[0] = __float_as_uint(y + cr * 1.402F);
    words[1] = __float_as_uint((y - cb * 0.34413F) - cr * 0.71414F);
    words[2] = __float_as_uint(y + cb * 1.772F);
}

template <typename plane_job>
DEVICE int32_t j2k_finish_sample(const plane_job &plane, uint32_t word)
{
    int half = 1 << (plane.bits - 1), value = (int)word;
    if (!plane.reversible) {
        float real = __uint_as_float(word);
        value = real > (float)half ? half : real >= (float)-half ? __float2int_rn(real) : -half;
    }
    return min(max(value, -half), half - 1) + (plane.is_signed ? 0 : half);
}

DEVICE void j2k_store_sample(uint8_t *pixel, uint32_t size, uint32_t sample, int32_t value)
{
    if (size == 1)
        pixel[sample] = (uint8_t)value;
    else
        ((uint16_t *)pixel)[sample] = (uint16_t)value;
}

/* Serves any tile. */
DEVICE void j2k_write_pixel(const j2k_zone_args &args, const j2k_tile_job &job, uint32_t x,
                            uint32_t y)
{
    const j2k_plane_job *first = &args.planes[job.first_plane];
    uint32_t words[MOST_CHANNELS];
    int32_t values[MOST_CHANNELS], ordered[MOST_CHANNELS];
#pragma unroll
    for (uint32_t i = 0; i < MOST_CHANNELS; i++)
        words[i] = i < job.plane_count ? j2k_plane_word(args, first[i], x, y) : 0;
    if (job.colour_transform)
        j2k_undo_colour_transform(words, first[0].reversible);
#pragma unroll
    for (uint32_t i = 0; i < MOST_CHANNELS; i++)
        values[i] = i < job.plane_count ? j2k_finish_sample(first[i], words[i]) : 0;
#pragma unroll
    for (uint32_t i = 0; i < MOST_CHANNELS; i++) {
        uint32_t from = job.colours.order[i];
        ordered[i] = from == 0   ? values[0]
                     : from == 1 ? values[1]
                     : from == 2 ? values[2]
                                 : values[3];
    }
    if (job.colours.ycbcr)
        j2k_ycbcr_to_rgb(ordered, first[0].bits);
    uint8_t *pixel =
        (uint8_t *)job.to + y * job.pitch + (size_t)x * job.plane_count * job.sample_bytes;
#pragma unroll
    for (uint32_t i = 0; i < MOST_CHANNELS; i++)
        if (i < job.plane_count)
            j2k_store_sample(pixel, job.sample_bytes, i,
                             job.colours.alpha_bits && i + 1 == job.plane_count
                                 ? j2k_stretch_alpha(ordered[i], job.colours)
                                 : ordered[i]);
    for (uint32_t i = MOST_CHANNELS; i < job.plane_count; i++) {
        const j2k_plane_job &plane = args.planes[job.first_plane + i];
        j2k_store_sample(pixel, job.sample_bytes, i,
                         j2k_finish_sample(plane, j2k_plane_word(args, plane, x, y)));
    }
}

/* Whether a tile is grey or has three colours in their order, all of one depth and made by the same
 * wavelet, with at most the last two halved across. Nearly all tiles are. */
DEVICE bool j2k_is_usual(const j2k_tile_job &job, const j2k_plane_job *planes)
{
    bool usual = (job.plane_count == 1 || job.plane_count == 3) && !job.colours.alpha_bits;
    for (uint32_t i = 0; usual && i < job.plane_count; i++)
        usual = job.colours.order[i] == i && !planes[i].samples.coded && planes[i].down == 1 &&
                planes[i].across <= 2 && planes[i].bits == planes->bits &&
                planes[i].is_signed == planes->is_signed &&
                planes[i].reversible == planes->reversible;
    return usual;
}

/* Does what j2k_write_pixel does, for a usual tile, with its jobs in few registers. */
template <int PLANES>
DEVICE void j2k_write_usual(const j2k_zone_args &args, const j2k_tile_job &job, uint32_t start,
                            uint32_t end)
{
    const j2k_plane_job *planes = &args.planes[job.first_plane];
    const struct {
        uint32_t bits;
        bool is_signed, reversible;
    } depth = {planes->bits, planes->is_signed, planes->reversible};
    uint32_t origin[PLANES], pitch[PLANES], skipped[PLANES], halved[PLANES], last[PLANES];
#pragma unroll
    for (int i = 0; i < PLANES; i++) {
        const j2k_samples &from = planes[i].samples;
        origin[i] =
            from.place + (planes[i].top - from.top) * from.width + planes[i].left - from.left;
        pitch[i] = from.width;
        skipped[i] = planes[i].skipped_across;
        halved[i] = planes[i].across - 1U;
        last[i] = from.left + from.width - 1 - planes[i].left;
    }
    const uint32_t width = job.width, size = job.sample_bytes;
    const bool transforms = PLANES == 3 && job.colour_transform;
    const bool ycbcr = PLANES == 3 && job.colours.ycbcr;
    uint8_t *const to = (uint8_t *)job.to;
    const size_t to_pitch = job.pitch;
#pragma unroll 2
    for (uint32_t pixel = start; pixel < end; pixel += J2K_COLOUR_THREADS) {
        uint32_t x = pixel % width, y = pixel / width, words[MOST_CHANNELS] = {0};
        int32_t values[MOST_CHANNELS] = {0};
#pragma unroll
        for (int i = 0; i < PLANES; i++)
            words[i] = __ldg(args.samples + (origin[i] + y * pitch[i] +
                                             min((x + skipped[i]) >> halved[i], last[i])));
        if (transforms)
            j2k_undo_colour_transform(words, depth.reversible);
#pragma unroll
        for (int i = 0; i < PLANES; i++)
            values[i] = j2k_finish_sample(depth, words[i]);
        if (ycbcr)
            j2k_ycbcr_to_rgb(values, depth.bits);
#pragma unroll
        for (int i = 0; i < PLANES; i++)
            j2k_store_sample(to + y * to_pitch + (size_t)x * PLANES * size, size, i, values[i]);
    }
}

KERNEL(J2K_COLOUR_THREADS, 4) j2k_colour(j2k_zone_args args)
{
    uint32_t zone = args.first_zone + blockIdx.x;
    const j2k_tile_job &job = args.tiles[args.job_of_zone[zone]];
    uint32_t start = (zone - job.first_zone) * J2K_COLOUR_PIXELS;
    uint32_t end = min(start + J2K_COLOUR_PIXELS, job.width * job.height);
    start += threadIdx.x;
    if (!j2k_is_usual(job, &args.planes[job.first_plane]))
        for (uint32_t pixel = start; pixel < end; pixel += J2K_COLOUR_THREADS)
            j2k_write_pixel(args, job, pixel % job.width, pixel / job.width);
    else if (job.plane_count == 1)
        j2k_write_usual<1>(args, job, start, end);
    else
        j2k_write_usual<3>(args, job, start, end);
}
