/* The JPEG kernels against libjpeg-turbo. An input is a byte of flags, four for a crop, and a file.
 */
#include <math.h>
#include <setjmp.h>

#include "fuzz.h"

#include <jpeglib.h>

enum { CROP = 1, ORIENT = 2, SALVAGE = 4, LUMA = 8, PLANES = 16 };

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
static bool overflows(input file)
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

/* Each pair of bytes gives a start and a length, as shares of the room that there is. */
static void choose_span(input *shares, int64_t side, int64_t *start, int64_t *length)
{
    *start = side * take_byte(shares) / 256;
    *length = 1 + (side - *start) * take_byte(shares) / 256;
}

verdict compare_jpeg(input reading, input file)
{
    unsigned flags = take_byte(&reading);
    wpx_source source = source_in(file);
    wpx_info info = WPX_INIT(wpx_info);
    wpx_error error;
    if (!succeeded(wpx_get_info(&source, &info, &error), &error) ||
        strcmp(info.format, "jpeg") != 0)
        return REFUSED;

    wpx_read_options options = WPX_INIT(wpx_read_options);
    options.orient = flags & ORIENT;
    options.salvage = flags & SALVAGE;
    options.mode = flags & LUMA ? WPX_MODE_Y : WPX_MODE_DEFAULT;
    options.layout = flags & PLANES ? WPX_LAYOUT_CHW : WPX_LAYOUT_DEFAULT;
    bool turned = options.orient && info.orientation > 4;
    source.has_region = flags & CROP;
    if (source.has_region) {
        choose_span(&reading, info.shape[turned], &source.top, &source.height);
        choose_span(&reading, info.shape[!turned], &source.left, &source.width);
    }
    verdict result = compare_routes(&source, options);
    CHECK(result != DIFFERENT || overflows(file));
    return result;
}

bool fuzz_jpeg(input in)
{
    input reading = take(&in, JPEG_OPTION_BYTES);
    return compare_jpeg(reading, in) == SAME;
}
