/* GDAL_NODATA: the text of the value that marks pixels without data. */
#include <stdlib.h>

#include "base/error.h"
#include "base/exact.h"
#include "base/sizes.h"
#include "base/view.h"
#include "format/tiff/record.h"
#include "format/tiff/tags.h"
#include "format/tiff/text.h"

static bool is_signed(wpx_dtype dtype)
{
    return dtype == WPX_INT8 || dtype == WPX_INT16 || dtype == WPX_INT32 || dtype == WPX_INT64;
}

/* Plain digits count in full. Text with an exponent was printed from a double, and means that. */
static long double wide_integer(const char *text, double rounded, wpx_dtype dtype)
{
    long double end = dtype == WPX_INT64 ? 0x1p63L : 0x1p64L, number = rounded;
    if (isnan(rounded) || fabs(rounded) < 0x1p53 || rounded < -0x1p63 || rounded > end)
        return number;
    if (!strpbrk(text, "eExX"))
        number = copysignl(strtoull(text + strspn(text, " \t\r\n+-"), NULL, 10), rounded);
    /* The largest integer becomes `end` on its way through a double. */
    return fmaxl(fminl(number, end - 1), -0x1p63L);
}

static wpx_status read_nodata(const page_record *record, const tiff_entry *entry, bool *known,
                              long double *number, wpx_error *error)
{
    char text[LONGEST_NUMBER + 1];
    size_t length = entry_bytes(entry) == entry->count ? min_size(entry->count, LONGEST_NUMBER) : 0;
    TRY(entry_read(record->file, entry, length, text, error));
    text[length] = '\0';
    double value = 0;
    *known = text[0] && text_real(text, &value);
    wpx_dtype dtype = record->page.dtype;
    if (dtype == WPX_INT64 || dtype == WPX_UINT64)
        *number = wide_integer(text, value, dtype);
    else /* It is rounded as the pixels that have it were. */
        *number = dtype == WPX_FLOAT32 || dtype == WPX_COMPLEX64 ? (float)value : value;
    return WPX_OK;
}

wpx_status record_nodata(const page_record *record, wpx_metadata *metadata, wpx_error *error)
{
    tiff_entry entry;
    long double number;
    TRY(record_find(record, TAG_NODATA, &entry, error));
    TRY(read_nodata(record, &entry, &metadata->has_nodata, &number, error));
    metadata->nodata = (double)number;
    metadata->nodata_bits = exact_bits(number);
    return WPX_OK;
}

wpx_status choose_sparse_value(page_record *record, const tiff_entry *nodata, wpx_error *error)
{
    file_page *page = &record->page;
    bool known;
    long double number;
    TRY(read_nodata(record, nodata, &known, &number, error));
    bool is_integer = page->dtype < WPX_FLOAT16 || page->dtype == WPX_BOOL;
    int bits = page->dtype == WPX_BOOL ? 1 : 8 * (int)dtype_size(page->dtype);
    if (known && (!is_integer || exact_fits(number, bits, is_signed(page->dtype))))
        page->sparse_value = number;
    return WPX_OK;
}
