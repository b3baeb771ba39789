/* A page's codec and dtype, and what stands in the way of reading it. */
#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"
#include "base/sizes.h"
#include "base/view.h"
#include "format/tiff/record.h"
#include "format/tiff/tags.h"

enum { UNSIGNED = 1, SIGNED = 2, REAL = 3, UNTYPED = 4, COMPLEX_INTEGER = 5, COMPLEX = 6 };

typedef struct compression_facts {
    uint16_t number;
    codec_id codec;
    const char *name, *refusal;
} compression_facts;

#define REFUSED(number, name, title)                                                               \
    {number, CODEC_UNKNOWN, name, title " compression (" #number ") is not supported"}

static const compression_facts compressions[] = {
    {1, CODEC_NONE, "none"},
    {2, CODEC_CCITT, "ccitt-rle"},
    {3, CODEC_CCITT, "ccitt-g3"},
    {4, CODEC_CCITT, "ccitt-g4"},
    {5, CODEC_LZW, "lzw"},
    {6, CODEC_OLD_JPEG, "old-jpeg"},
    {7, CODEC_JPEG, "jpeg"},
    {8, CODEC_DEFLATE, "deflate"},
    {32771, CODEC_CCITT, "ccitt-rlew"},
    {32773, CODEC_PACKBITS, "packbits"},
    {32946, CODEC_DEFLATE, "deflate"},
    {33003, CODEC_JPEG_2000, "jpeg2000"},
    {33004, CODEC_JPEG_2000, "jpeg2000"},
    {33005, CODEC_JPEG_2000, "jpeg2000"},
    {33007, CODEC_JPEG, "jpeg"},
    {34712, CODEC_JPEG_2000, "jpeg2000"},
    {34887, CODEC_LERC, "lerc"},
    {34892, CODEC_JPEG, "jpeg"},
    {34925, CODEC_LZMA, "lzma"},
    {34926, CODEC_ZSTD, "zstd"},
    {34927, CODEC_WEBP, "webp"},
    {34933, CODEC_PNG, "png"},
    {50000, CODEC_ZSTD, "zstd"},
    {50001, CODEC_WEBP, "webp"},
    {50013, CODEC_DEFLATE, "deflate"},
    REFUSED(9, "jbig", "JBIG"),
    REFUSED(10, "jbig", "JBIG"),
    REFUSED(22610, "jpegxr", "JPEG XR"),
    REFUSED(32766, "next", "NeXT"),
    REFUSED(32767, "sony-arw", "Sony ARW"),
    REFUSED(32809, "thunderscan", "ThunderScan"),
    REFUSED(32908, "pixarfilm", "PixarFilm"),
    REFUSED(32909, "pixarlog", "PixarLog"),
    REFUSED(32947, "kodak-dcs", "Kodak DCS"),
    REFUSED(34661, "jbig", "JBIG"),
    REFUSED(34676, "sgilog", "SGILog"),
    REFUSED(34677, "sgilog24", "SGILog24"),
    REFUSED(34713, "nikon-nef", "Nikon NEF"),
    REFUSED(34715, "jbig2", "JBIG2"),
    REFUSED(34934, "jpegxr", "JPEG XR"),
    REFUSED(48124, "jetraw", "Jetraw"),
    REFUSED(50002, "jpegxl", "JPEG XL"),
    REFUSED(52546, "jpegxl", "JPEG XL"),
    REFUSED(65000, "eer", "EER"),
    REFUSED(65001, "eer", "EER"),
    REFUSED(65002, "eer", "EER"),
};

static const compression_facts *find_compression(uint16_t number)
{
    static const compression_facts unknown = {0, CODEC_UNKNOWN, "unknown"};
    for (size_t i = 0; i < COUNT_OF(compressions); i++)
        if (compressions[i].number == number)
            return &compressions[i];
    return &unknown;
}

static wpx_dtype find_dtype(uint16_t format, uint64_t bits)
{
    static const struct {
        uint8_t format, least, most;
        wpx_dtype dtype;
    } types[] = {
        {UNSIGNED, 1, 1, WPX_BOOL},
        {UNSIGNED, 2, 8, WPX_UINT8},
        {UNSIGNED, 9, 16, WPX_UINT16},
        {UNSIGNED, 17, 32, WPX_UINT32},
        {UNSIGNED, 33, 64, WPX_UINT64},
        {SIGNED, 1, 8, WPX_INT8},
        {SIGNED, 9, 16, WPX_INT16},
        {SIGNED, 17, 32, WPX_INT32},
        {SIGNED, 33, 64, WPX_INT64},
        {REAL, 16, 16, WPX_FLOAT16},
        {REAL, 24, 24, WPX_FLOAT32},
        {REAL, 32, 32, WPX_FLOAT32},
        {REAL, 64, 64, WPX_FLOAT64},
        {COMPLEX_INTEGER, 32, 32, WPX_COMPLEX64},
        {COMPLEX_INTEGER, 64, 64, WPX_COMPLEX128},
        {COMPLEX, 64, 64, WPX_COMPLEX64},
        {COMPLEX, 128, 128, WPX_COMPLEX128},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].format == (format == UNTYPED ? UNSIGNED : format) && bits >= types[i].least &&
            bits <= types[i].most)
            return types[i].dtype;
    return WPX_DTYPE_DEFAULT;
}

static bool predictor_fits(uint64_t predictor, uint16_t format, uint64_t bits)
{
    if (predictor == 2)
        return format <= UNTYPED && bits > 1 && (format != REAL || bits != 24);
    return predictor == 1 || (predictor == 3 && format == REAL);
}

/* Names a number in an obstacle, where there is memory for that. */
static const char *obstacle_with(page_record *record, const char *before, uint64_t number,
                                 const char *after)
{
    enum { LONGEST = 128 };
    char *text = file_arena_take(record->file->arena, LONGEST, 1);
    if (!text)
        return "its samples are stored in a way that is not supported";
    (void)snprintf(text, LONGEST, "%s %" PRIu64 " %s", before, number, after);
    return text;
}

wpx_status read_unknown_setup(page_record *record, wpx_error *error)
{
    enum { EER_8_BITS = 65000, EER_BY_TAGS = 65002 };
    if (record->compression < EER_8_BITS || record->compression > EER_BY_TAGS)
        return WPX_OK;
    for (size_t i = 0, count; i < COUNT_OF(record->unknown.parameters); i++) {
        uint64_t bits = i > 0 ? 2 : record->compression == EER_8_BITS ? 8 : 7;
        if (record->compression == EER_BY_TAGS)
            TRY(record_numbers(record, (uint16_t)(TAG_EER_FIRST_BITS + i), &bits, 1, &count,
                               error));
        record->unknown.parameters[i] = (uint16_t)min_size(bits, UINT16_MAX);
    }
    return WPX_OK;
}

void choose_samples(page_record *record, uint64_t bits, uint64_t predictor)
{
    file_page *page = &record->page;
    const compression_facts *compression = find_compression(record->compression);
    page->compression = compression->name;
    page->codec = compression->codec;
    bool finished = page_gives_samples(page);
    /* On raw whole bytes the tag is a leftover, as in LSM files. */
    if (finished || (page->codec == CODEC_NONE && (bits % 8 == 0 || bits == 1)) || predictor == 0)
        predictor = 1;
    wpx_dtype dtype = find_dtype(record->sample_format, bits);

    record->unknown = (unknown_setup){record->compression, .refusal = compression->refusal};
    if (page->codec == CODEC_UNKNOWN && !compression->refusal)
        record->unknown.refusal =
            obstacle_with(record, "compression", record->compression, "is unknown");
    if (!dtype && page->codec == CODEC_UNKNOWN)
        page->obstacle = record->unknown.refusal;
    else if (!dtype)
        page->obstacle = obstacle_with(record, "samples of", bits,
                                       "bits are not supported in this SampleFormat");
    else if (!predictor_fits(predictor, record->sample_format, bits))
        page->obstacle = obstacle_with(record, "predictor", predictor,
                                       "is not supported for samples of this depth and format");
    else if (page->codec == CODEC_CCITT && (bits != 1 || page->samples != 1))
        page->obstacle = "CCITT compression is supported only for one bit per pixel";
    else if (page->codec == CODEC_PNG && dtype != WPX_UINT8 && dtype != WPX_UINT16)
        page->obstacle = "PNG compression is supported only for samples of uint8 and uint16";

    page->dtype = dtype ? dtype : WPX_UINT8;
    page->value_bits = page->bits = dtype ? (uint8_t)bits : 8;
    page->predictor = page->obstacle ? 1 : (uint8_t)predictor;
    if (finished && page->codec != CODEC_CCITT)
        page->bits = (uint8_t)(8 * dtype_size(page->dtype));
    page->big_endian &= !finished;
    page->reversed_bits &= !codec_traits_of[page->codec].knows_colours;
}
