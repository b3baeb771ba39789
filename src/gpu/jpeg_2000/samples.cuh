/* Loads the samples of a subband or a resolution, and dequantises coefficients on the way (Annex E
 * of T.800). The arithmetic is OpenJPEG's, step by step, so that lossy images equal its own. */
#ifndef WPX_GPU_JPEG_2000_SAMPLES_CUH
#define WPX_GPU_JPEG_2000_SAMPLES_CUH

#include "gpu/device.cuh"
#include "gpu/jpeg_2000/jobs.h"

/* Returns a sample as an integer or as a float's bits. A place outside the rectangle gives any
 * value, and is only asked for by results that are not kept. */
DEVICE uint32_t j2k_load(const j2k_zone_args &args, const j2k_samples &from, bool reversible,
                         uint32_t x, uint32_t y)
{
    x -= from.left;
    y -= from.top;
    /* No branch comes between a thread's loads, so that they are all under way at once. */
    const uint32_t *words = from.coded ? args.coefficients : args.samples;
    uint32_t word =
        x < from.width && y < from.height ? __ldg(words + (from.place + y * from.width + x)) : 0;
    /* Coefficients in a region of interest have been shifted above all others (Annex H). */
    uint32_t magnitude = word & INT32_MAX;
    magnitude = magnitude >> from.roi_shift ? magnitude >> from.roi_shift : magnitude;
    magnitude >>= reversible;
    int value = word >> 31 ? -(int)magnitude : (int)magnitude;
    uint32_t sample = reversible ? (uint32_t)value : __float_as_uint((float)value * from.half_step);
    return from.coded ? sample : word;
}

#endif
