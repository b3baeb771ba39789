/* A sweep is one pass of an image's ops over its pixels. It takes each pixel from the sweep before,
 * as it is or made from its neighbours, applies point ops to it, and stores it as a word. The
 * arithmetic is Pillow's. */
#ifndef WPX_PIXEL_SWEEP_H
#define WPX_PIXEL_SWEEP_H

#include "pixel/point_ops.h"

typedef enum sweep_kind {
    SWEEP_PLAIN,
    SWEEP_SHARPEN,
    SWEEP_BOX,           /* one of the six box filters that make a blur */
    SWEEP_NEAREST_FIXED, /* the four kinds of affine map */
    SWEEP_NEAREST_SUMMED,
    SWEEP_BILINEAR,
    SWEEP_BICUBIC,
    SWEEP_TABLE /* has no pixels: it turns `histogram` into the table at `to` */
} sweep_kind;

enum { SWEEP_THREADS = LEVELS, SWEEP_PIXELS_PER_THREAD = 8 };

#define BOX_FRACTION_BITS 24
#define FIXED_FRACTION_BITS 16

/* 8-bit pixels of 1 to 4 channels, or with `channels` 0 the words that a sweep has written. */
typedef struct sweep_source {
    uint64_t address;
    int64_t strides[2], channel_stride;
    uint32_t channels;
} sweep_source;

typedef struct sweep_job {
    sweep_source from;
    uint64_t to;        /* 0 if the pixels are only counted */
    uint64_t histogram; /* the address of COLOUR_LEVELS counts, or 0 */
    uint64_t points;    /* the address of `point_count` point_ops */
    uint32_t point_count, height, width;
    /* A thread takes an item at a time, which is `run` pixels of one row or column. */
    uint32_t items, run;
    uint32_t first_block, blocks;
    uint8_t kind;
    bool follows; /* the job before this one must end first */
    bool counts_luma, has_alpha;

    uint8_t table_of; /* the op's kind */
    bool vertical;
    float factor;
    uint32_t radius, weight, far_weight; /* the last is for the two pixels just beyond the radius */
    uint32_t fill;
    uint64_t row_starts; /* the address of two doubles for each row, for SWEEP_NEAREST_SUMMED */
    union {
        double map[6];
        int64_t fixed_map[6];
    };
} sweep_job;

/* Returns how many of a job's items a block takes. */
PORTABLE uint32_t sweep_block_items(const sweep_job *job)
{
    return SWEEP_THREADS * (job->run == 1 ? SWEEP_PIXELS_PER_THREAD : 1);
}

PORTABLE op_pixel unpack_word(uint32_t word)
{
    op_pixel pixel = {{word & 255, word >> 8 & 255, word >> 16 & 255, word >> 24}};
    return pixel;
}

PORTABLE op_pixel sweep_load(const sweep_job *job, uint32_t row, uint32_t column)
{
    const sweep_source *from = &job->from;
    if (from->channels == 0)
        return unpack_word(((const uint32_t *)from->address)[row * job->width + column]);
    const uint8_t *at =
        (const uint8_t *)from->address + row * from->strides[0] + column * from->strides[1];
    int64_t step = from->channels >= 3 ? from->channel_stride : 0;
    op_pixel pixel = {{at[0], at[step], at[2 * step],
                       job->has_alpha ? at[(from->channels - 1) * from->channel_stride] : 0U}};
    return pixel;
}

/* `histogram` stands in for the job's. */
PORTABLE void sweep_store(const sweep_job *job, uint32_t index, op_pixel pixel, uint32_t *histogram)
{
    for (uint32_t i = 0; i < job->point_count; i++) {
        point_op op = ((const point_op *)job->points)[i];
        pixel = point_apply(&op, pixel);
    }
    if (job->to)
        ((uint32_t *)job->to)[index] =
            pixel.at[0] | pixel.at[1] << 8 | pixel.at[2] << 16 | pixel.at[3] << 24;
    if (job->histogram && job->counts_luma)
        COUNT_UP(&histogram[luma_of(pixel)]);
    else if (job->histogram)
        for (uint32_t i = 0; i < 3; i++)
            COUNT_UP(&histogram[i * LEVELS + pixel.at[i]]);
}

/* Blends with a smoothed pixel, in which the middle one of nine counts five times. */
PORTABLE op_pixel sharpen_pixel(const sweep_job *job, uint32_t row, uint32_t column)
{
    op_pixel pixel = sweep_load(job, row, column), sums = {{0, 0, 0, 0}};
    if (row == 0 || column == 0 || row + 1 == job->height || column + 1 == job->width)
        return pixel;
    for (uint32_t i = 0; i < 9; i++) {
        op_pixel near = sweep_load(job, row + i / 3 - 1, column + i % 3 - 1);
        for (int c = 0; c < 3; c++)
            sums.at[c] += near.at[c];
    }
    for (int c = 0; c < 3; c++)
        pixel.at[c] =
            blend_level((sums.at[c] + 4 * pixel.at[c] + 6) / 13, pixel.at[c], job->factor);
    return pixel;
}

PORTABLE uint32_t clamp_place(int64_t place, uint32_t length)
{
    return place < 0 ? 0 : place < length ? (uint32_t)place : length - 1;
}

PORTABLE op_pixel box_load(const sweep_job *job, uint32_t line, int64_t place)
{
    return job->vertical ? sweep_load(job, clamp_place(place, job->height), line)
                         : sweep_load(job, line, clamp_place(place, job->width));
}

PORTABLE void add_pixel(op_pixel *sums, op_pixel pixel, uint32_t times)
{
    for (int c = 0; c < 4; c++)
        sums->at[c] += times * pixel.at[c];
}

/* Slides the box along one run of a line. The line's ends repeat beyond it. */
PORTABLE void box_run(const sweep_job *job, uint32_t item, uint32_t *histogram)
{
    uint32_t length = job->vertical ? job->height : job->width;
    uint32_t across = job->vertical ? job->width : (length + job->run - 1) / job->run;
    uint32_t line = job->vertical ? item % across : item / across;
    uint32_t start = (job->vertical ? item / across : item % across) * job->run;
    int64_t reach = job->radius, low = start - reach, high = start + reach;
    uint32_t first = clamp_place(low, length), last = clamp_place(high, length);
    op_pixel sums = {{0, 0, 0, 0}}, before = box_load(job, line, low - 1);
    for (uint32_t i = first; i <= last; i++)
        add_pixel(&sums, box_load(job, line, i),
                  (uint32_t)(1 + (i == first ? first - low : 0) + (i == last ? high - last : 0)));
    for (uint32_t place = start;;) {
        op_pixel after = box_load(job, line, place + reach + 1), pixel;
        for (int c = 0; c < 4; c++)
            pixel.at[c] =
                (sums.at[c] * job->weight + (before.at[c] + after.at[c]) * job->far_weight +
                 (1U << (BOX_FRACTION_BITS - 1))) >>
                BOX_FRACTION_BITS;
        sweep_store(job, job->vertical ? place * job->width + line : line * job->width + place,
                    pixel, histogram);
        place++;
        if (place == length || place - start == job->run)
            return;
        before = box_load(job, line, place - reach - 1);
        for (int c = 0; c < 4; c++)
            sums.at[c] += after.at[c] - before.at[c];
    }
}

PORTABLE bool lies_inside(const sweep_job *job, double x, double y)
{
    return x >= 0 && x < job->width && y >= 0 && y < job->height;
}

PORTABLE op_pixel nearest_fixed(const sweep_job *job, uint32_t row, uint32_t column)
{
    const int64_t *map = job->fixed_map;
    int64_t x = (map[0] * column + map[1] * row + map[2]) >> FIXED_FRACTION_BITS;
    int64_t y = (map[3] * column + map[4] * row + map[5]) >> FIXED_FRACTION_BITS;
    return (uint64_t)x < job->width && (uint64_t)y < job->height
               ? sweep_load(job, (uint32_t)y, (uint32_t)x)
               : unpack_word(job->fill);
}

/* Adds the step up pixel by pixel, since the rounding errors of that sum decide ties. */
PORTABLE void nearest_row(const sweep_job *job, uint32_t row, uint32_t *histogram)
{
    const double *start = (const double *)job->row_starts + 2 * (uint64_t)row;
    double x = start[0], y = start[1];
    for (uint32_t column = 0; column < job->width; column++) {
        op_pixel pixel = lies_inside(job, x, y) ? sweep_load(job, (uint32_t)y, (uint32_t)x)
                                                : unpack_word(job->fill);
        sweep_store(job, row * job->width + column, pixel, histogram);
        x += job->map[0];
        y += job->map[3];
    }
}

/* Interpolates between the middle ones of 2 or 4 values. */
PORTABLE double between_taps(const double *v, int taps, double share)
{
    if (taps == 2)
        return v[0] + (v[1] - v[0]) * share;
    double square = 2 * (v[0] - v[1]) + v[2] - v[3], cube = v[1] - v[0] - v[2] + v[3];
    return v[1] + share * (v[2] - v[0] + share * (square + share * cube));
}

PORTABLE_INLINE op_pixel interpolate_pixel(const sweep_job *job, uint32_t row, uint32_t column,
                                           int taps)
{
    const double *map = job->map;
    double x = map[0] * (column + 0.5) + map[1] * (row + 0.5) + map[2];
    double y = map[3] * (column + 0.5) + map[4] * (row + 0.5) + map[5];
    op_pixel pixel = unpack_word(job->fill);
    if (!lies_inside(job, x, y))
        return pixel;
    double left = floor(x - 0.5), top = floor(y - 0.5), lines[4][4] = {{0}};
    for (int i = 0; i < taps; i++) {
        double values[4][4];
        for (int j = 0; j < taps; j++) {
            op_pixel tap =
                sweep_load(job, clamp_place((int64_t)top + i + 1 - taps / 2, job->height),
                           clamp_place((int64_t)left + j + 1 - taps / 2, job->width));
            for (int c = 0; c < 4; c++)
                values[c][j] = tap.at[c];
        }
        for (int c = 0; c < 4; c++)
            if (c < 3 || job->has_alpha)
                lines[c][i] = between_taps(values[c], taps, x - 0.5 - left);
    }
    for (int c = 0; c < 4; c++)
        if (c < 3 || job->has_alpha)
            pixel.at[c] =
                (uint32_t)fmin(fmax(between_taps(lines[c], taps, y - 0.5 - top), 0.0), 255.0);
    return pixel;
}

/* Does one item of any sweep but SWEEP_TABLE. `kind` is the job's, passed as a constant where that
 * pays. */
PORTABLE_INLINE void sweep_item(const sweep_job *job, sweep_kind kind, uint32_t item,
                                uint32_t *histogram)
{
    uint32_t row = item / job->width, column = item % job->width;
    if (kind == SWEEP_BOX)
        box_run(job, item, histogram);
    else if (kind == SWEEP_NEAREST_SUMMED)
        nearest_row(job, item, histogram);
    else
        sweep_store(job, item,
                    kind == SWEEP_PLAIN           ? sweep_load(job, row, column)
                    : kind == SWEEP_SHARPEN       ? sharpen_pixel(job, row, column)
                    : kind == SWEEP_NEAREST_FIXED ? nearest_fixed(job, row, column)
                    : kind == SWEEP_BILINEAR      ? interpolate_pixel(job, row, column, 2)
                                                  : interpolate_pixel(job, row, column, 4),
                    histogram);
}

/* Returns the part of a SWEEP_TABLE's histogram that one colour's entries are made of. */
PORTABLE const uint32_t *histogram_of(const sweep_job *job, const uint32_t *all, uint32_t colour)
{
    return all + (job->table_of == WPX_OP_CONTRAST ? 0 : colour * LEVELS);
}

#endif
