/* The one excuse for a JPEG whose pixels differ between the routes. */
#include <math.h>
#include <setjmp.h>

#include "fuzz.h"

#include <jpeglib.h>

/* libjpeg-turbo's own C and SIMD transforms agree only on units within two bounds. The SIMD code
 * adds pairs of first-pass results in 16 bits, and such a sum is at most 16 times the unit's
 * Euclidean norm. The C code wraps samples beyond 512. Both bounds leave room for rounding; an
 * 8-bit picture has norms up to 1,024 and samples up to 128. */
#define MOST_NORM 2040.0
#define MOST_SAMPLE 508.0

static bool unit_overflows(const JCOEF *unit, const UINT16 *steps)
{
    double squares = 0, samples[DCTSIZE2] = {0};
    for (int k = 0; k < DCTSIZE2; k++) {
        int u = k % DCTSIZE, v = k / DCTSIZE;
        double value = (double)unit[k] * steps[k];
        squares += value * value;
        value *= (u ? 1 : M_SQRT1_2) * (v ? 1 : M_SQRT1_2) / 4;
        for (int y = 0; y < DCTSIZE && unit[k] != 0; y++)
            for (int x = 0; x < DCTSIZE; x++)
                samples[y * DCTSIZE + x] +=
                    value * cos((2 * x + 1) * u * M_PI / 16) * cos((2 * y + 1) * v * M_PI / 16);
    }
    for (int i = 0; i < DCTSIZE2; i++)
        if (fabs(samples[i]) > MOST_SAMPLE)
            return true;
    return squares > MOST_NORM * MOST_NORM;
}

static bool component_overflows(j_decompress_ptr jpeg, int index, jvirt_barray_ptr units)
{
    const jpeg_component_info *component = &jpeg->comp_info[index];
    for (JDIMENSION y = 0; component->quant_table && y < component->height_in_blocks; y++) {
        JBLOCKROW row = *jpeg->mem->access_virt_barray((j_common_ptr)jpeg, units, y, 1, FALSE);
        for (JDIMENSION x = 0; x < component->width_in_blocks; x++)
            if (unit_overflows(row[x], component->quant_table->quantval))
                return true;
    }
    return false;
}

static void escape(j_common_ptr jpeg)
{
    longjmp(*(jmp_buf *)jpeg->client_data, 1);
}

static void stay_silent(j_common_ptr jpeg)
{
    (void)jpeg;
}

/* Asks libjpeg-turbo for the coefficients, so a fault of the kernels cannot excuse itself. It stops
 * where the picture is complete, as a read does: what follows may be anything. */
bool jpeg_overflows(input tables, input file)
{
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    jmp_buf failed;
    jpeg.err = jpeg_std_error(&errors);
    jpeg.client_data = &failed;
    errors.error_exit = escape;
    errors.output_message = stay_silent;
    if (setjmp(failed)) {
        jpeg_destroy_decompress(&jpeg);
        return false;
    }
    jpeg_create_decompress(&jpeg);
    if (tables.size > 0) {
        jpeg_mem_src(&jpeg, tables.data, tables.size);
        jpeg_read_header(&jpeg, FALSE);
    }
    jpeg_mem_src(&jpeg, file.data, file.size);
    jpeg_read_header(&jpeg, TRUE);
    jpeg.buffered_image = TRUE;
    jpeg_start_decompress(&jpeg);
    int last = jpeg_has_multiple_scans(&jpeg) ? JPEG_REACHED_EOI : JPEG_SCAN_COMPLETED;
    while (jpeg_consume_input(&jpeg) != last)
        continue;
    jvirt_barray_ptr *components = jpeg_read_coefficients(&jpeg);
    int index = 0;
    while (index < jpeg.num_components && !component_overflows(&jpeg, index, components[index]))
        index++;
    bool found = index < jpeg.num_components;
    jpeg_destroy_decompress(&jpeg);
    return found;
}
