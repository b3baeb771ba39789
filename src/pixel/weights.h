/* Finds which pixels make a resized one, and with what weights. Every step is in double, unfused
 * and in Pillow's order, so that the weights round as Pillow's do. */
#ifndef WPX_PIXEL_WEIGHTS_H
#define WPX_PIXEL_WEIGHTS_H

#include <math.h>

#include "pixel/portable.h"
#include "warpix.h"

/* The fraction bits of a weight for 8-bit samples. Two of the 32 are left for overshoot and
 * sign. */
#define WEIGHT_FRACTION_BITS 22

typedef struct tap_span {
    uint32_t first, count;
} tap_span;

/* One axis: `length` pixels become `resized`, of which `count` from `first` on are wanted. */
typedef struct weights_job {
    uint64_t spans;   /* the address of `count` tap_spans */
    uint64_t weights; /* [tap][count]: int32_t if `whole`, else double; none for WPX_NEAREST */
    uint32_t length, resized, first, count;
    wpx_interpolation filter;
    bool whole;
} weights_job;

/* Returns the source pixels for each resized one. */
PORTABLE double resize_step(uint32_t length, uint32_t resized)
{
    return (double)length / resized;
}

/* Returns how far the filter reaches to either side, in source pixels. */
PORTABLE double filter_reach(wpx_interpolation filter, double step)
{
    double lobes = filter == WPX_LANCZOS ? 3 : filter == WPX_BICUBIC ? 2 : 1;
    return filter == WPX_NEAREST ? 1.5 : lobes * (step > 1 ? step : 1);
}

/* Returns the source pixels that make a resized `pixel`. For WPX_NEAREST, the span includes the one
 * that is picked. */
PORTABLE tap_span taps_of(wpx_interpolation filter, uint32_t length, double step, uint32_t pixel)
{
    double middle = (pixel + 0.5) * step, reach = filter_reach(filter, step);
    double first = fmin(fmax(middle - reach + 0.5, 0.0), length - 1.0);
    double end = fmin(middle + reach + 0.5, (double)length);
    tap_span span = {(uint32_t)first, (uint32_t)end - (uint32_t)first};
    return span;
}

PORTABLE double sinc(double x)
{
    double angle = x * 3.14159265358979323846;
    return x == 0 ? 1 : sin(angle) / angle;
}

PORTABLE double filter_value(wpx_interpolation filter, double x)
{
    double distance = fabs(x);
    if (filter == WPX_LANCZOS)
        return x >= -3 && x < 3 ? sinc(x) * sinc(x / 3) : 0;
    if (filter == WPX_BILINEAR)
        return distance < 1 ? 1 - distance : 0;
    /* Keys's cubic with a = -1/2. */
    if (distance < 1)
        return (1.5 * distance - 2.5) * distance * distance + 1;
    return distance < 2 ? (((distance - 5) * distance + 8) * distance - 4) * -0.5 : 0;
}

/* Writes the span and the weights of the `index`th pixel that is wanted. */
PORTABLE void weigh_pixel(const weights_job *job, uint32_t index)
{
    double step = resize_step(job->length, job->resized), sum = 0;
    double middle = (job->first + index + 0.5) * step, shrink = 1 / (step > 1 ? step : 1);
    tap_span span = taps_of(job->filter, job->length, step, job->first + index);
    ((tap_span *)job->spans)[index] = span;
    for (uint32_t tap = 0; tap < span.count; tap++)
        sum += filter_value(job->filter, (span.first + tap - middle + 0.5) * shrink);
    for (uint32_t tap = 0; tap < span.count; tap++) {
        double weight = filter_value(job->filter, (span.first + tap - middle + 0.5) * shrink);
        size_t place = (size_t)tap * job->count + index;
        weight = sum != 0 ? weight / sum : weight;
        if (job->whole)
            ((int32_t *)job->weights)[place] =
                (int32_t)(weight * (1 << WEIGHT_FRACTION_BITS) + (weight < 0 ? -0.5 : 0.5));
        else
            ((double *)job->weights)[place] = weight;
    }
}

/* Writes the spans for WPX_NEAREST. It adds the step up pixel by pixel, as Pillow does, since the
 * rounding errors of that sum decide ties. */
PORTABLE void pick_nearest(const weights_job *job)
{
    double step = resize_step(job->length, job->resized), position = step * 0.5;
    for (uint32_t pixel = 0; pixel < job->first + job->count; pixel++) {
        tap_span span = {(uint32_t)fmin(position, job->length - 1.0), 1};
        if (pixel >= job->first)
            ((tap_span *)job->spans)[pixel - job->first] = span;
        position += step;
    }
}

/* Writes one worker's share of the job's spans and weights. */
PORTABLE void weigh_axis(const weights_job *job, uint32_t worker, uint32_t workers)
{
    if (job->filter == WPX_NEAREST && worker == 0)
        pick_nearest(job);
    for (uint32_t index = worker; job->filter != WPX_NEAREST && index < job->count;
         index += workers)
        weigh_pixel(job, index);
}

#endif
