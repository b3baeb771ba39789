#include "cpu/chunks/subsampled.h"

#include "base/error.h"
#include "base/sizes.h"

#define LARGEST_FACTOR 4

wpx_status page_chroma_unit(const file_page *page, chroma_unit *unit, wpx_error *error)
{
    *unit = (chroma_unit){1, 1};
    if (!page->subsampled)
        return WPX_OK;
    const uint8_t *factors = page->chroma_steps;
    if (min_size(factors[0], factors[1]) == 0 || max_size(factors[0], factors[1]) > LARGEST_FACTOR)
        return FAIL(error, WPX_ERROR_CORRUPT, "its YCbCrSubsampling is not between 1 and 4");
    if (page->samples != 3 || page->bits != 8 || page->predictor > 1 || page->chunk_depth > 1)
        return FAIL(error, WPX_ERROR_UNSUPPORTED,
                    "subsampled YCbCr is supported only with three interleaved 8-bit samples "
                    "and no predictor");
    *unit = (chroma_unit){factors[0], factors[1]};
    return WPX_OK;
}

size_t chroma_units_bytes(const file_page *page, chroma_unit unit, size_t rows)
{
    return divide_up(rows, unit.height) * divide_up(page->chunk_width, unit.width) *
           (unit.width * unit.height + 2);
}

void chroma_units_expand(const cpu_chunk *chunk, chroma_unit unit, const uint8_t *units)
{
    size_t lumas = unit.width * unit.height, pitch = chroma_units_bytes(chunk->page, unit, 1);
    for (size_t row = 0; row < chunk->rows; row++) {
        const uint8_t *from = units + row / unit.height * pitch;
        uint8_t *to = chunk->output + row * page_row_bytes(chunk->page);
        size_t first = row % unit.height * unit.width;
        for (size_t column = 0; column < chunk->columns; from += lumas + 2) {
            for (size_t i = 0; i < unit.width && column < chunk->columns; i++, column++) {
                *to++ = from[first + i];
                *to++ = from[lumas];
                *to++ = from[lumas + 1];
            }
        }
    }
}
