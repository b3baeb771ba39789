#include "format/jpeg/write.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/sizes.h"
#include "format/jpeg/markers.h"

#define LONGEST_CONTENT ((size_t)65533)
#define ICC_LABEL "ICC_PROFILE"
#define ICC_PER_SEGMENT (LONGEST_CONTENT - sizeof ICC_LABEL - 2)

static uint8_t *put(uint8_t *to, const void *bytes, size_t size)
{
    memcpy(to, bytes, size);
    return to + size;
}

static uint8_t *put_u16(uint8_t *to, size_t value)
{
    return put(to, (uint8_t[]){(uint8_t)(value >> 8), (uint8_t)value}, 2);
}

static uint8_t *start_segment(uint8_t *to, int marker, size_t content)
{
    return put_u16(put_u16(to, 0xff00 | (size_t)marker), content + 2);
}

static wpx_status check_size(const char *name, size_t size, size_t most, wpx_error *error)
{
    if (size <= most)
        return WPX_OK;
    return FAIL(error, WPX_ERROR_ARGUMENT, "%s has %zu bytes, but a JPEG holds %zu at most", name,
                size, most);
}

wpx_status jpeg_make_preamble(const wpx_write_options *options, const void *icc, size_t icc_size,
                              uint8_t **preamble, size_t *size, wpx_error *error)
{
    size_t exif = options->exif ? options->exif_size : 0;
    size_t comment = options->comment ? options->comment_size : 0;
    double across = rint(options->resolution[0]), down = rint(options->resolution[1]);
    TRY(check_size("exif", exif, LONGEST_CONTENT, error));
    TRY(check_size("the comment", comment, LONGEST_CONTENT, error));
    TRY(check_size("the ICC profile", icc_size, 255 * ICC_PER_SEGMENT, error));
    if (!(across >= 0 && across <= UINT16_MAX && down >= 0 && down <= UINT16_MAX))
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "the resolution is %g x %g, but a JPEG holds 0 to 65535 pixels an inch", across,
                    down);
    size_t icc_segments = divide_up(icc_size, ICC_PER_SEGMENT);
    uint8_t *to = *preamble = malloc(32 + exif + comment + icc_size + 32 * icc_segments);
    if (!to)
        return FAIL_MEMORY(error);

    bool dense = across > 0 && down > 0;
    to =
        put(start_segment(to, MARKER_APP0, 14), (uint8_t[]){'J', 'F', 'I', 'F', 0, 1, 1, dense}, 8);
    to = put_u16(put_u16(to, dense ? (size_t)across : 1), dense ? (size_t)down : 1);
    to = put_u16(to, 0); /* no thumbnail */
    if (exif > 0)
        to = put(start_segment(to, MARKER_APP1, exif), options->exif, exif);
    for (size_t i = 0; i < icc_segments; i++) {
        size_t part = min_size(icc_size - i * ICC_PER_SEGMENT, ICC_PER_SEGMENT);
        to = start_segment(to, MARKER_APP0 + 2, sizeof ICC_LABEL + 2 + part);
        to = put_u16(put(to, ICC_LABEL, sizeof ICC_LABEL), (i + 1) << 8 | icc_segments);
        to = put(to, (const uint8_t *)icc + i * ICC_PER_SEGMENT, part);
    }
    if (comment > 0)
        to = put(start_segment(to, MARKER_COM, comment), options->comment, comment);
    *size = (size_t)(to - *preamble);
    return WPX_OK;
}

/* Returns luma's sampling factors, as in a frame header. */
static uint8_t luma_factors(const jpeg_settings *settings, uint32_t components)
{
    static const uint8_t factors[] = {0x22, 0x11, 0x21, 0x22};
    return components == 1 && settings->subsampling == WPX_SUBSAMPLING_DEFAULT
               ? 0x11
               : factors[settings->subsampling];
}

jpeg_frame jpeg_frame_of(const jpeg_settings *settings, uint32_t height, uint32_t width,
                         uint32_t components)
{
    jpeg_frame frame = {.height = height, .width = width, .components = components};
    frame.factors = luma_factors(settings, components);
    /* A.2.2: a lone component's MCU is one unit, whatever its factors. */
    frame.across = components == 1 ? 1 : frame.factors >> 4;
    frame.down = components == 1 ? 1 : frame.factors & 15;
    frame.mcu_units = frame.across * frame.down + components - 1;
    frame.mcus_across = (uint32_t)divide_up(width, (size_t)8 * frame.across);
    frame.mcus_down = (uint32_t)divide_up(height, (size_t)8 * frame.down);
    frame.restart_interval =
        settings->restart_rows
            ? (uint32_t)min_size((size_t)settings->restart_rows * frame.mcus_across, UINT16_MAX)
            : settings->restart_blocks;
    return frame;
}

void jpeg_quantisers(int quality, uint8_t tables[2][64])
{
    /* T.81, K.1 and K.2, in zigzag order. Chroma's other entries are 99. */
    static const uint8_t luma[64] = {16,  11, 12, 14,  12,  10,  16,  14,  13, 14,  18,  17,  16,
                                     19,  24, 40, 26,  24,  22,  22,  24,  49, 35,  37,  29,  40,
                                     58,  51, 61, 60,  57,  51,  56,  55,  64, 72,  92,  78,  64,
                                     68,  87, 69, 55,  56,  80,  109, 81,  87, 95,  98,  103, 104,
                                     103, 62, 77, 113, 121, 112, 100, 120, 92, 101, 103, 99};
    static const uint8_t chroma[15] = {17, 18, 18, 24, 21, 24, 47, 26, 26, 47, 99, 66, 56, 66, 99};
    size_t percent = (size_t)(quality < 50 ? 5000 / quality : 200 - 2 * quality);
    for (size_t i = 0; i < 64; i++) {
        const size_t bases[2] = {luma[i], i < sizeof chroma ? chroma[i] : 99};
        for (int j = 0; j < 2; j++)
            tables[j][i] = (uint8_t)min_size(max_size((bases[j] * percent + 50) / 100, 1), 255);
    }
}

size_t jpeg_write_frame(const jpeg_frame *frame, const uint8_t *quantisers,
                        uint8_t start[JPEG_FRAME_BYTES])
{
    uint8_t *to = start;
    uint8_t tables = frame->components == 1 ? 1 : 2;
    for (uint8_t table = 0; table < tables; table++)
        to = put(put(start_segment(to, MARKER_DQT, 65), &table, 1), quantisers + (size_t)64 * table,
                 64);
    to = start_segment(to, MARKER_SOF0, 6 + (size_t)3 * frame->components);
    *to++ = 8;
    to = put_u16(put_u16(to, frame->height), frame->width);
    *to++ = (uint8_t)frame->components;
    for (uint32_t i = 0; i < frame->components; i++)
        to = put(to, (uint8_t[]){(uint8_t)(i + 1), i == 0 ? (uint8_t)frame->factors : 0x11, i > 0},
                 3);
    return (size_t)(to - start);
}

size_t jpeg_write_scan(const jpeg_frame *frame, uint8_t start[JPEG_SCAN_BYTES])
{
    uint8_t *to = start;
    if (frame->restart_interval)
        to = put_u16(start_segment(to, MARKER_DRI, 2), frame->restart_interval);
    to = start_segment(to, MARKER_SOS, 4 + (size_t)2 * frame->components);
    *to++ = (uint8_t)frame->components;
    for (size_t i = 0; i < frame->components; i++)
        to = put_u16(to, (i + 1) << 8 | (i > 0 ? 0x11 : 0));
    return (size_t)(put(to, (uint8_t[]){0, 63, 0}, 3) - start);
}

size_t jpeg_bound(const jpeg_settings *settings, const jpeg_frame *frame)
{
    return JPEG_MOST_HEADER_BYTES + settings->preamble_size +
           (size_t)frame->mcus_across * frame->mcus_down * frame->mcu_units * 2 * JPEG_LONGEST_UNIT;
}
