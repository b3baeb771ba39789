/* From pixels to quantised coefficients, exact to libjpeg-turbo: colour, downsampling, and the
 * accurate integer DCT. It goes on to the AC coefficients' codes where it can; see unit_block.
 * Grid:   TRANSFORM_SPLIT blocks for each unit_block.
 * Thread: one unit, whose rows it keeps in its own column of shared memory. There is no barrier.
 * Edge:   pixels beyond the image repeat its last column and row. */
#include "gpu/jpeg/encode/units.cuh"

/* The weights that make one component from red, green and blue, with 16 fraction bits. They are
 * unsigned, so that one instruction can scale and add two bytes. A colour whose weight would be
 * negative is inverted first, and the bias makes up for that. */
struct colour_mix {
    uint32_t red, green, blue, bias;
    uint32_t inverted; /* a mask for the bytes red, green, blue and red again */
};

DEVICE colour_mix mix_of(uint32_t component)
{
    /* The two inverted weights add up to 32768. */
    const uint32_t chroma_bias = (128 << 16) + 32767 - 255 * 32768;
    if (component == 0)
        return {19595, 38470, 7471, 32768, 0};
    if (component == 1)
        return {11059, 21709, 32768, chroma_bias, 0xff00ffff};
    return {32768, 27439, 5329, chroma_bias, 0x00ffff00};
}

/* Converts four RGB pixels, which fill three words, to one component. */
DEVICE void mix_four(colour_mix mix, const uint32_t words[3], uint32_t samples[4])
{
    uint32_t rgbr = words[0] ^ mix.inverted;
    uint32_t gbrg = words[1] ^ __byte_perm(mix.inverted, 0, 0x1021);
    uint32_t brgb = words[2] ^ __byte_perm(mix.inverted, 0, 0x2102);
    uint32_t red_green = mix.red | mix.green << 16, green_blue = mix.green | mix.blue << 16;
    samples[0] = __dp2a_lo(red_green, rgbr, __dp2a_hi(mix.blue, rgbr, mix.bias)) >> 16;
    samples[1] = __dp2a_hi(mix.red << 16, rgbr, __dp2a_lo(green_blue, gbrg, mix.bias)) >> 16;
    samples[2] = __dp2a_hi(red_green, gbrg, __dp2a_lo(mix.blue, brgb, mix.bias)) >> 16;
    samples[3] = __dp2a_lo(mix.red << 16, brgb, __dp2a_hi(green_blue, brgb, mix.bias)) >> 16;
}

/* Loads WORDS words from any alignment. It reads only the aligned words that hold these bytes. */
template <uint32_t WORDS> DEVICE void load_words(const uint8_t *bytes, uint32_t words[WORDS])
{
    uint32_t skew = (uintptr_t)bytes % 4, aligned[WORDS + 1];
#pragma unroll
    for (uint32_t i = 0; i <= WORDS; i++)
        aligned[i] = i < WORDS || skew ? __ldg((const uint32_t *)(bytes - skew) + i) : 0;
#pragma unroll
    for (uint32_t i = 0; i < WORDS; i++)
        words[i] = __funnelshift_r(aligned[i], aligned[i + 1], 8 * skew);
}

/* How a thread loads the pixels of its unit. */
enum pixel_access { INTERLEAVED_WORDS, PLANAR_WORDS, SINGLE_BYTES };

DEVICE int64_t sample_stride(const encode_box *box)
{
    return box->samples == 1 ? 0 : box->strides[2];
}

/* Returns how to load `width` pixels from `column` on. Words that are not aligned take up to 3 more
 * bytes on either side. Those must lie within the row, since the caller's memory may end there. */
DEVICE pixel_access access_of(const encode_box *box, uint32_t column, uint32_t width)
{
    bool interleaved = box->strides[1] == 3 && sample_stride(box) == 1;
    bool aligned = (box->data | box->strides[0] | (interleaved ? 0 : sample_stride(box))) % 4 == 0;
    bool inner =
        aligned ? column + width <= box->columns : column > 0 && column + width + 3 <= box->columns;
    if (inner && interleaved)
        return INTERLEAVED_WORDS;
    return inner && box->strides[1] == 1 ? PLANAR_WORDS : SINGLE_BYTES;
}

/* Loads 4 * GROUPS pixels of a row as RGB, in pixel order. */
template <uint32_t GROUPS>
DEVICE void load_pixels(const encode_box *box, pixel_access access, uint32_t row, uint32_t column,
                        uint32_t words[3 * GROUPS])
{
    const uint8_t *pixels = (const uint8_t *)box->data + min(row, box->rows - 1) * box->strides[0];
    if (access == INTERLEAVED_WORDS) {
        load_words<3 * GROUPS>(pixels + (size_t)3 * column, words);
    } else if (access == PLANAR_WORDS) {
        uint32_t planes[3][GROUPS];
#pragma unroll
        for (uint32_t i = 0; i < 3; i++)
            load_words<GROUPS>(pixels + column + i * sample_stride(box), planes[i]);
#pragma unroll
        for (size_t i = 0; i < GROUPS; i++)
            interleave_three(planes[0][i], planes[1][i], planes[2][i], words + 3 * i);
    } else {
        column = opaque(column); /* or each byte's offset is kept in a register across the rows */
#pragma unroll
        for (uint32_t i = 0; i < 12 * GROUPS; i++) {
            const uint8_t *pixel = pixels + min(column + i / 3, box->columns - 1) * box->strides[1];
            uint32_t sample = __ldg(pixel + i % 3 * sample_stride(box));
            words[i / 4] = (i % 4 ? words[i / 4] : 0) | sample << 8 * (i % 4);
        }
    }
}

/* Converts 8 * ACROSS pixels of a row to one component, and adds each ACROSS of them to a sum. */
template <uint32_t ACROSS>
DEVICE void add_row(const encode_box *box, pixel_access access, colour_mix mix, uint32_t row,
                    uint32_t column, int sums[8])
{
    uint32_t words[6 * ACROSS], samples[8 * ACROSS];
    load_pixels<2 * ACROSS>(box, access, row, column, words);
#pragma unroll
    for (size_t i = 0; i < (size_t)2 * ACROSS; i++)
        mix_four(mix, words + 3 * i, samples + 4 * i);
#pragma unroll
    for (uint32_t i = 0; i < 8 * ACROSS; i++)
        sums[i / ACROSS] += (int)samples[i];
}

/* Transforms eight values in place. The constants have 13 fraction bits; SHIFT bits are dropped. */
template <int SHIFT> DEVICE void forward_line(int line[8])
{
    int sums[4], odd[4];
#pragma unroll
    for (int i = 0; i < 4; i++) {
        sums[i] = line[i] + line[7 - i];
        odd[i] = line[i] - line[7 - i];
    }
    int outer = sums[0] - sums[3], inner = sums[1] - sums[2];
    int sum_13 = odd[1] + odd[3], sum_02 = odd[0] + odd[2];
    int turn_13 = sum_02 * 9633 - sum_13 * (16069 - 9633);
    int turn_02 = sum_13 * 9633 + sum_02 * (9633 - 3196);
    const int exact[8] = {(sums[0] + sums[3] + sums[1] + sums[2]) * 8192,
                          turn_02 + odd[0] * (12299 - 7373) - odd[3] * 7373,
                          outer * (4433 + 6270) + inner * 4433,
                          turn_13 + odd[1] * (25172 - 20995) - odd[2] * 20995,
                          (sums[0] + sums[3] - sums[1] - sums[2]) * 8192,
                          turn_02 - odd[2] * (20995 - 16819) - odd[1] * 20995,
                          outer * 4433 - inner * (15137 - 4433),
                          turn_13 - odd[3] * (7373 - 2446) - odd[0] * 7373};
#pragma unroll
    for (int i = 0; i < 8; i++)
        line[i] = (exact[i] + (1 << (SHIFT - 1))) >> SHIFT;
}

/* A unit's row and column in its component. */
struct unit_position {
    uint32_t row, column;
    bool dummy;
};

/* Returns the position of the unit whose pixels a thread reads. A luma unit that only fills out an
 * MCU is a dummy: it has the DC of the last real unit before it, and no AC. */
DEVICE unit_position position_of(const jpeg_frame *frame, unit_place place)
{
    uint32_t row = place.mcu / frame->mcus_across, column = place.mcu % frame->mcus_across;
    if (place.chroma)
        return {row, column, false};
    uint32_t last_row = (frame->height - 1) / 8, last_column = (frame->width - 1) / 8;
    row = row * frame->down + place.slot / frame->across;
    column =
        column * frame->across + (row > last_row ? frame->across - 1 : place.slot % frame->across);
    return {min(row, last_row), min(column, last_column), row > last_row || column > last_column};
}

/* The loop over a unit's rows would wait for each in turn. */
DEVICE void prefetch_unit(const encode_box *box, unit_position unit)
{
    const uint8_t *pixels = (const uint8_t *)box->data + 8 * box->strides[1] * unit.column;
    uint32_t planes = box->strides[1] == 1 ? box->samples : 1;
    for (uint32_t plane = 0; plane < planes; plane++, pixels += box->strides[2])
#pragma unroll
        for (uint32_t row = 8 * unit.row; row < 8 * unit.row + 8; row++)
            prefetch(pixels + min(row, box->rows - 1) * box->strides[0]);
}

DEVICE void transform_rows(const encode_job *job, unit_place place, unit_position unit,
                           int16_t *kept)
{
    const encode_box box = job->box;
    uint32_t luma_units = job->frame.across * job->frame.down;
    colour_mix mix = mix_of(place.chroma ? place.slot - luma_units + 1 : 0);
    uint32_t merged = place.chroma ? luma_units : 1, last_pair = (job->frame.height - 1) / 2;
    uint32_t width = merged == 1 ? 8 : 16, column = width * unit.column;
    pixel_access access = access_of(&box, column, width);
    if (merged == 1)
        prefetch_unit(&box, unit);
#pragma unroll 1
    for (uint32_t row = 8 * unit.row; row < 8 * unit.row + 8; row++) {
        int line[8] = {};
        if (merged == 1)
            add_row<1>(&box, access, mix, row, column, line);
#pragma unroll 1
        for (uint32_t i = 0; i < merged / 2; i++)
            add_row<2>(&box, access, mix, merged == 2 ? row : 2 * min(row, last_pair) + i, column,
                       line);
        /* The bias of a mean alternates from column to column. */
        if (merged > 1)
#pragma unroll
            for (int i = 0; i < 8; i++)
                line[i] = (line[i] + (int)merged / 4 + i % 2) >> merged / 2;
        forward_line<11>(line);
        line[0] -= 128 * 8 * 4; /* as if 128 had been taken from each of the 8 samples */
#pragma unroll
        for (uint32_t i = 0; i < 8; i++)
            kept[(size_t)(row % 8 * 8 + i) * TRANSFORM_THREADS] = (int16_t)line[i];
    }
}

/* A number that is added to this is rounded to an integer, which is then the float's low bits. */
#define ROUNDER 0x1.8p23F

/* Leaves the coefficients in `kept`, in zigzag order, and returns a bit for each AC coefficient
 * that is not 0. */
DEVICE uint64_t quantise(const int columns[8][8], const float *reciprocals, int16_t *kept)
{
    const uint8_t natural[64] = ZIGZAG_ORDER;
    uint64_t nonzero = 0;
#pragma unroll
    for (uint32_t first = 0; first < 64; first += 4) {
        float4 vector = __ldg((const float4 *)(reciprocals + first));
        const float by[4] = {vector.x, vector.y, vector.z, vector.w};
#pragma unroll
        for (uint32_t i = first; i < first + 4; i++) {
            int value = columns[natural[i] % 8][natural[i] / 8];
            float sum = __fmaf_rn((float)value, by[i % 4], ROUNDER);
            kept[(size_t)i * TRANSFORM_THREADS] = (int16_t)__float_as_uint(sum);
            nonzero |= i > 0 && sum != ROUNDER ? 1ULL << i : 0;
        }
    }
    return nonzero;
}

/* Stores a coded unit, and returns whether it had room. */
DEVICE bool store_codes(const int16_t *kept, uint64_t nonzero, uint32_t *codes, unit_block *units,
                        uint32_t number)
{
    symbol_sink sink = {codes};
    sink.words = &units->words[0][number];
    put_word<KEEP_SYMBOLS>(&sink, (uint16_t)kept[0]);
    take_coefficients<KEEP_SYMBOLS>(&sink, kept, nonzero);
    units->contents[number] = 2 * (32 * (sink.word - 1) + sink.bits) | UNIT_CODED;
    put_word<KEEP_SYMBOLS>(&sink, (uint32_t)sink.pending & ((1U << sink.bits) - 1));
    return sink.word <= UNIT_WORDS;
}

DEVICE void store_coefficients(const int16_t *kept, uint64_t nonzero, unit_block *units,
                               uint32_t number)
{
#pragma unroll
    for (size_t word = 0; word < UNIT_WORDS; word++) {
        const uint16_t *pair = (const uint16_t *)kept + 2 * word * TRANSFORM_THREADS;
        if (word == 0 || nonzero >> 2 * word & 3)
            units->words[word][number] = pair[0] | (uint32_t)pair[TRANSFORM_THREADS] << 16;
    }
    units->contents[number] = nonzero;
}

KERNEL(TRANSFORM_THREADS, 12) jpeg_transform(encode_args args)
{
    /* The thread has unit `number` of the unit_block `index`. */
    uint32_t index = blockIdx.x / TRANSFORM_SPLIT, image = args.job_of_block[index];
    uint32_t number = blockIdx.x % TRANSFORM_SPLIT * TRANSFORM_THREADS + threadIdx.x;
    const encode_job *job = &args.jobs[image];
    if (number < 2)
        args.records[number * (gridDim.x / TRANSFORM_SPLIT) + index] = {};
    if (args.optimize && index == job->first_block)
        for (uint32_t i = number; i < 2 * TABLE_ENTRIES; i += ENCODE_THREADS)
            args.histograms[(size_t)image * 2 * TABLE_ENTRIES + i] = 0;
    unit_place place = place_of_unit(job, index, number);
    if (!place.real)
        return;
    unit_position unit = position_of(&job->frame, place);
    int16_t *kept = (int16_t *)shared_memory() + threadIdx.x;
    transform_rows(job, place, unit, kept);

    int columns[8][8];
#pragma unroll
    for (size_t column = 0; column < 8; column++) {
#pragma unroll
        for (size_t row = 0; row < 8; row++)
            columns[column][row] = kept[(8 * row + column) * TRANSFORM_THREADS];
        forward_line<15>(columns[column]);
    }
    uint64_t nonzero = quantise(columns, args.reciprocals + (place.chroma ? 64 : 0), kept);
    nonzero = unit.dummy ? 0 : nonzero;
    unit_block *units = &args.units[index];
    if (args.optimize ||
        !store_codes(kept, nonzero, args.tables->codes[place.chroma], units, number))
        store_coefficients(kept, nonzero, units, number);
}
