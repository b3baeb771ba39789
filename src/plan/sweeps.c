/* One walk through the ops both measures their sweeps and, if it has a place, writes them. A point
 * op joins the sweep before it, so a chain takes few. */
#include "plan/sweeps.h"

#include "base/sizes.h"
#include "plan/fill.h"

#define BLUR_BOXES 3
/* Pillow maps to the nearest pixel in fixed point while all coordinates stay below this. */
#define LARGEST_FIXED 32768.0

typedef struct builder {
    const op_chain *chain;
    const sweep_place *place; /* NULL while measuring */
    sweep_counts counts;
    sweep_source from; /* where the finished sweeps leave the pixels */
    sweep_job open;    /* the sweep that takes the next point op, if it has items */
    size_t written;    /* how many sweeps have stored their pixels */
} builder;

/* Appends bytes to the extra ones, or zeros if `data` is NULL. Returns their address. */
static uint64_t add_extra(builder *b, const void *data, size_t bytes)
{
    size_t offset = b->counts.extra_bytes;
    b->counts.extra_bytes += bytes;
    if (!b->place)
        return 1;
    if (data)
        memcpy(b->place->extra + offset, data, bytes);
    else
        memset(b->place->extra + offset, 0, bytes);
    return b->place->extra_address + offset;
}

static void add_job(builder *b, sweep_job job)
{
    job.blocks = (uint32_t)divide_up(job.items, sweep_block_items(&job));
    job.follows = b->counts.jobs > 0;
    if (b->place)
        b->place->jobs[b->counts.jobs] = job;
    b->counts.jobs++;
    b->counts.blocks += job.blocks;
}

static void close_sweep(builder *b)
{
    sweep_job *job = &b->open;
    if (job->items == 0)
        return;
    if (job->kind != SWEEP_PLAIN || job->point_count > 0) {
        job->to = b->place ? b->place->words[b->written++ % 2] : 1;
        b->from = (sweep_source){.address = job->to};
    }
    add_job(b, *job);
    job->items = 0;
}

static sweep_job *open_sweep(builder *b, sweep_kind kind)
{
    close_sweep(b);
    const op_chain *chain = b->chain;
    b->open = (sweep_job){.from = b->from,
                          .height = chain->height,
                          .width = chain->width,
                          .items = chain->height * chain->width,
                          .run = 1,
                          .kind = (uint8_t)kind,
                          .has_alpha = chain->alpha};
    return &b->open;
}

static sweep_job *current_sweep(builder *b)
{
    return b->open.items > 0 ? &b->open : open_sweep(b, SWEEP_PLAIN);
}

static void add_point(builder *b, point_op op)
{
    sweep_job *job = current_sweep(b);
    uint64_t address = add_extra(b, &op, sizeof op);
    job->points = job->point_count++ == 0 ? address : job->points;
}

/* One sweep counts the levels, a second makes a table of them, and a third applies that. */
static void add_table(builder *b, const wpx_op *op)
{
    sweep_job *counting = current_sweep(b);
    uint64_t histogram = counting->histogram = add_extra(b, NULL, COLOUR_LEVELS * sizeof(uint32_t));
    uint64_t table = add_extra(b, NULL, COLOUR_LEVELS);
    counting->counts_luma = op->kind == WPX_OP_CONTRAST;
    close_sweep(b);
    add_job(b, (sweep_job){.to = table,
                           .histogram = histogram,
                           .items = 1,
                           .run = 1,
                           .kind = SWEEP_TABLE,
                           .table_of = (uint8_t)op->kind,
                           .factor = op->kind == WPX_OP_CONTRAST ? (float)op->values[0] : 0});
    add_point(b, (point_op){.kind = POINT_TABLE, .table = table});
}

/* Returns the radius of the boxes that together have a Gaussian's variance (Gwosdek and others,
 * "Theoretical foundations of Gaussian convolution by extended box filtering", 2011). */
static float box_radius(float sigma)
{
    float variance = sigma * sigma / BLUR_BOXES;
    float ideal = (float)sqrt(12 * (double)variance + 1);
    float whole = (float)floor(((double)ideal - 1) / 2);
    return whole + (2 * whole + 1) * (whole * (whole + 1) - 3 * variance) /
                       (6 * (variance - (whole + 1) * (whole + 1)));
}

static void add_blur(builder *b, float sigma)
{
    float radius = box_radius(sigma);
    uint32_t one = 1U << BOX_FRACTION_BITS, weight = (uint32_t)((float)one / (2 * radius + 1));
    for (int i = 0; radius > 0 && i < 2 * BLUR_BOXES; i++) {
        sweep_job *job = open_sweep(b, SWEEP_BOX);
        job->vertical = i >= BLUR_BOXES;
        job->radius = (uint32_t)radius;
        job->weight = weight;
        job->far_weight = (one - (2 * job->radius + 1) * weight) / 2;
        /* Summing the first box then costs no more than sliding it. */
        job->run = job->radius < 2 ? 1 : 2 * job->radius;
        job->items = job->vertical ? (uint32_t)divide_up(job->height, job->run) * job->width
                                   : (uint32_t)divide_up(job->width, job->run) * job->height;
    }
}

/* Pillow sums in double if the map only scales and shifts. For round numbers, such as a shift by
 * whole pixels, fixed point gives the same. */
static bool suits_fixed_point(const op_chain *chain, const double map[6])
{
    bool round = true;
    for (int i = 0; i < 6; i++)
        round &=
            ldexp(map[i], FIXED_FRACTION_BITS - 1) == rint(ldexp(map[i], FIXED_FRACTION_BITS - 1));
    bool suits = round || map[1] != 0 || map[3] != 0;
    for (int corner = 0; corner < 4; corner++) {
        double x = corner & 1 ? chain->width : 0, y = corner & 2 ? chain->height : 0;
        suits &= fabs(x * map[0] + y * map[1] + map[2]) < LARGEST_FIXED &&
                 fabs(x * map[3] + y * map[4] + map[5]) < LARGEST_FIXED;
    }
    return suits;
}

static sweep_job *open_nearest(builder *b, const double map[6])
{
    if (suits_fixed_point(b->chain, map)) {
        sweep_job *job = open_sweep(b, SWEEP_NEAREST_FIXED);
        for (int i = 0; i < 6; i++) {
            double value = i % 3 < 2 ? map[i] : map[i] + map[i - 2] * 0.5 + map[i - 1] * 0.5;
            job->fixed_map[i] = (int64_t)floor(ldexp(value, FIXED_FRACTION_BITS) + 0.5);
        }
        return job;
    }
    sweep_job *job = open_sweep(b, SWEEP_NEAREST_SUMMED);
    memcpy(job->map, map, sizeof job->map);
    job->items = job->height;
    job->run = job->width;
    double start[2] = {map[2] + map[1] * 0.5 + map[0] * 0.5, map[5] + map[4] * 0.5 + map[3] * 0.5};
    for (uint32_t row = 0; row < job->height; row++) {
        uint64_t address = add_extra(b, start, sizeof start);
        job->row_starts = row == 0 ? address : job->row_starts;
        start[0] += map[1];
        start[1] += map[4];
    }
    return job;
}

/* Pillow interpolates colours that are multiplied by alpha, and takes the fill for such. */
static wpx_status add_affine(builder *b, const wpx_op *op, wpx_error *error)
{
    const op_chain *chain = b->chain;
    double fill[MOST_CHANNELS] = {op->fill[0], op->fill[1], op->fill[2], op->fill[3]};
    TRY(fill_spread(fill, op->fill_count, chain->channels, chain->alpha ? 255 : 0, error));
    fill[0] = chain->boolean ? fill[0] != 0 : fill[0];
    bool nearest = op->interpolation == WPX_NEAREST || chain->indexed;
    if (chain->alpha && !nearest)
        add_point(b, (point_op){.kind = POINT_PREMULTIPLY});
    sweep_job *job =
        nearest ? open_nearest(b, op->values)
                : open_sweep(b, op->interpolation == WPX_BICUBIC ? SWEEP_BICUBIC : SWEEP_BILINEAR);
    if (!nearest)
        memcpy(job->map, op->values, sizeof job->map);
    for (uint32_t i = 0; i < MOST_CHANNELS; i++)
        job->fill |= (uint32_t)fill[chain->channels >= 3 ? i : i / 3] << 8 * i;
    if (chain->alpha && !nearest)
        add_point(b, (point_op){.kind = POINT_DIVIDE});
    return WPX_OK;
}

static point_op point_of(const wpx_op *op)
{
    double value = op->values[0];
    switch (op->kind) {
    case WPX_OP_BRIGHTNESS:
        return (point_op){.kind = POINT_BRIGHTNESS, .factor = (float)value};
    case WPX_OP_COLOR:
        return (point_op){.kind = POINT_SATURATION, .factor = (float)value};
    case WPX_OP_GRAYSCALE:
        return (point_op){.kind = POINT_SATURATION};
    case WPX_OP_HUE:
        return (point_op){.kind = POINT_HUE, .number = (uint8_t)(int)(value * 255)};
    case WPX_OP_POSTERIZE:
        return (point_op){.kind = POINT_MASK, .number = (uint16_t)(0xff00 >> (int)value)};
    case WPX_OP_SOLARIZE:
        return (point_op){.kind = POINT_SOLARIZE,
                          .number = (uint16_t)fmin(fmax(ceil(value), 0), LEVELS)};
    case WPX_OP_SOLARIZE_ADD:
        return (point_op){.kind = POINT_ADD, .number = (uint16_t)value};
    default: /* to invert is to solarize from 0 on */
        return (point_op){.kind = POINT_SOLARIZE};
    }
}

static wpx_status add_op(builder *b, const wpx_op *op, wpx_error *error)
{
    if (op->kind == WPX_OP_AFFINE)
        return add_affine(b, op, error);
    if (b->chain->indexed)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "%s needs colours, and the image has a palette or single bits; a mode such as "
                    "\"RGB\" converts it",
                    wpx_op_name(op->kind));
    if (op->kind == WPX_OP_BLUR)
        add_blur(b, (float)op->values[0]);
    else if (op->kind == WPX_OP_SHARPNESS)
        open_sweep(b, SWEEP_SHARPEN)->factor = (float)op->values[0];
    else if (op->kind == WPX_OP_CONTRAST || op->kind == WPX_OP_AUTOCONTRAST ||
             op->kind == WPX_OP_EQUALIZE)
        add_table(b, op);
    else
        add_point(b, point_of(op));
    return WPX_OK;
}

static wpx_status build(builder *b, wpx_error *error)
{
    for (const wpx_op *op = b->chain->ops; op < b->chain->ops + b->chain->count; op++)
        if (op->kind != WPX_OP_NONE)
            TRY(add_op(b, op, error));
    close_sweep(b);
    return WPX_OK;
}

wpx_status sweeps_measure(const op_chain *chain, sweep_counts *counts, wpx_error *error)
{
    if (chain->channels - chain->alpha != 1 && chain->channels - chain->alpha != 3)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "ops need grey or RGB, with or without alpha, and the image has %u other "
                    "channels; a mode such as \"RGB\" converts it",
                    chain->channels);
    if ((uint64_t)chain->height * chain->width > INT32_MAX)
        return FAIL(error, WPX_ERROR_LIMIT, "ops take fewer than 2^31 pixels, not %u x %u",
                    chain->height, chain->width);
    builder b = {chain};
    TRY(build(&b, error));
    *counts = b.counts;
    return WPX_OK;
}

plane_place sweeps_describe(const op_chain *chain, const plane_place *from,
                            const sweep_place *place)
{
    builder b = {chain, place,
                 .from = {from->address,
                          {from->strides[0], from->strides[1]},
                          from->channel_stride,
                          chain->channels}};
    /* Colours that lie as a sweep leaves them are loaded as words. */
    if (from->address == place->words[1] && chain->channels >= 3)
        b.from.channels = 0;
    build(&b, NULL);
    return (plane_place){b.from.address,
                         {(int64_t)sizeof(uint32_t) * chain->width, sizeof(uint32_t)},
                         chain->channels == 2 ? 3 : 1};
}
