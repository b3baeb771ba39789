/* Undoes one level of the wavelet (Annex F of T.800): first along the rows, then along the columns.
 * Grid:   a block for each zone of each job that has the same number of levels after it.
 * Thread: a run of a row, from global to shared memory; then a run of a column, back again. It does
 *         all lifting steps of a run in registers, so the block needs only one barrier.
 * Trusts: the jobs. Integers wrap, so any coefficients are safe. */
#include "gpu/jpeg_2000/samples.cuh"

#define LIFTED (WAVELET_RUN + 2 * WAVELET_REACH)

/* Returns the place within `first` to `end` that a line's mirrored extension repeats at `place`. */
DEVICE uint32_t j2k_mirror(int64_t place, uint32_t first, uint32_t end)
{
    if (LIKELY(place >= first && place < end))
        return (uint32_t)place;
    if (end - first == 1)
        return first;
    while (place < first || place >= end)
        place = place < first ? 2 * (int64_t)first - place : 2 * (int64_t)(end - 1) - place;
    return (uint32_t)place;
}

/* The even words are low-pass. Each step leaves one more word at either end unfinished. */
DEVICE void j2k_lift_5_3(uint32_t (&words)[LIFTED])
{
#pragma unroll
    for (int i = WAVELET_REACH; i <= WAVELET_REACH + WAVELET_RUN; i += 2)
        words[i] -= (uint32_t)((int)(words[i - 1] + words[i + 1] + 2) >> 2);
#pragma unroll
    for (int i = WAVELET_REACH + 1; i < WAVELET_REACH + WAVELET_RUN; i += 2)
        words[i] += (uint32_t)((int)(words[i - 1] + words[i + 1]) >> 1);
}

/* The constants are OpenJPEG's, whose high-pass factor is not exactly 2 / K. */
DEVICE void j2k_lift_9_7(uint32_t (&words)[LIFTED])
{
    const float factors[] = {-0.443506852F, -0.882911075F, 0.052980118F, 1.586134342F};
    float values[LIFTED];
#pragma unroll
    for (int i = 0; i < LIFTED; i++)
        values[i] = __uint_as_float(words[i]) * (i % 2 ? 1.625732422F : 1.230174105F);
#pragma unroll
    for (int step = 0; step < 4; step++) {
#pragma unroll
        for (int i = 2 + step; i < LIFTED - 1 - step; i += 2)
            values[i] += (values[i - 1] + values[i + 1]) * factors[step];
    }
#pragma unroll
    for (int i = 0; i < LIFTED; i++)
        words[i] = __float_as_uint(values[i]);
}

/* Lifts a run of a line that goes from `first` to `end`. */
template <bool REVERSIBLE>
DEVICE void j2k_lift(uint32_t (&words)[LIFTED], uint32_t first, uint32_t end)
{
    if (LIKELY(end - first > 1) && REVERSIBLE) {
        j2k_lift_5_3(words);
    } else if (LIKELY(end - first > 1)) {
        j2k_lift_9_7(words);
    } else if (REVERSIBLE && first % 2) {
        /* A lone high-pass sample was doubled (F.3.7). */
        words[WAVELET_REACH + 1] = (uint32_t)((int)words[WAVELET_REACH + 1] / 2);
    }
}

/* Does what j2k_mirror does for the places that count, in a line that one reflection serves. */
DEVICE uint32_t j2k_reflect(int offset, uint32_t first, uint32_t length)
{
    offset = max(offset, -offset);
    return first + (uint32_t)min(offset, 2 * (int)(length - 1) - offset);
}

template <bool REVERSIBLE>
DEVICE void j2k_lift_row(const j2k_zone_args &args, const j2k_wavelet_job *job, int64_t left,
                         int64_t row, uint32_t *to)
{
    uint32_t y = j2k_mirror(row, job->top, job->bottom), words[LIFTED];
    uint32_t first = job->left, end = job->right;
    const j2k_samples low = job->subbands[y % 2 * 2], high = job->subbands[y % 2 * 2 + 1];
    /* Mirroring keeps a place's parity, unless the line has one sample, which is then the only one
     * that counts. */
    if (LIKELY(end - first > WAVELET_REACH && end - first < 1U << 30)) {
#pragma unroll
        for (int i = 0; i < LIFTED; i++) {
            uint32_t x = j2k_reflect((int)(left - first) - WAVELET_REACH + i, first, end - first);
            words[i] = j2k_load(args, i % 2 ? high : low, REVERSIBLE, x / 2, y / 2);
        }
    } else {
#pragma unroll
        for (int i = 0; i < LIFTED; i++) {
            uint32_t x = j2k_mirror(left - WAVELET_REACH + i, first, end);
            words[i] = j2k_load(args, i % 2 ? high : low, REVERSIBLE, x / 2, y / 2);
        }
    }
    j2k_lift<REVERSIBLE>(words, first, end);
#pragma unroll
    for (int i = 0; i < WAVELET_RUN; i++)
        to[i] = words[WAVELET_REACH + i];
}

template <bool REVERSIBLE>
DEVICE void j2k_lift_zone(const j2k_zone_args &args, const j2k_wavelet_job *job, uint32_t zone)
{
    uint32_t *rows = (uint32_t *)shared_memory();
    const j2k_samples made = job->made;
    int64_t left = (made.left & ~1U) + (int64_t)(zone % job->zones_across) * WAVELET_WIDTH;
    int64_t top = (made.top & ~1U) + (int64_t)(zone / job->zones_across) * WAVELET_HEIGHT;
    int64_t right = (int64_t)made.left + made.width, bottom = (int64_t)made.top + made.height;
    uint32_t row = threadIdx.x / (WAVELET_WIDTH / WAVELET_RUN);
    uint32_t column = threadIdx.x % (WAVELET_WIDTH / WAVELET_RUN) * WAVELET_RUN;
    if (left + column < right && top + row - WAVELET_REACH < bottom + WAVELET_REACH)
        j2k_lift_row<REVERSIBLE>(args, job, left + column, top + row - WAVELET_REACH,
                                 &rows[row * WAVELET_PITCH + column]);
    __syncthreads(); /* waits for the rows */

    row = threadIdx.x / WAVELET_WIDTH * WAVELET_RUN;
    column = threadIdx.x % WAVELET_WIDTH;
    int64_t x = left + column, y = top + row;
    if (row >= WAVELET_HEIGHT || x < made.left || x >= right || y >= bottom)
        return;
    uint32_t words[LIFTED];
#pragma unroll
    for (int i = 0; i < LIFTED; i++)
        words[i] = y + i - WAVELET_REACH < bottom + WAVELET_REACH
                       ? rows[(row + i) * WAVELET_PITCH + column]
                       : 0;
    j2k_lift<REVERSIBLE>(words, job->top, job->bottom);
    uint32_t *to = args.samples + made.place + (x - made.left);
#pragma unroll
    for (int i = 0; i < WAVELET_RUN; i++)
        if (y + i >= made.top && y + i < bottom)
            to[(y + i - made.top) * made.width] = words[WAVELET_REACH + i];
}

KERNEL(WAVELET_THREADS, 3) j2k_wavelet(j2k_zone_args args)
{
    uint32_t zone = args.first_zone + blockIdx.x;
    const j2k_wavelet_job *job = &args.wavelets[args.job_of_zone[zone]];
    if (job->reversible)
        j2k_lift_zone<true>(args, job, zone - job->first_zone);
    else
        j2k_lift_zone<false>(args, job, zone - job->first_zone);
}
