/* What some writers put between a TIFF's header and its first directory. */
#include "base/error.h"
#include "format/tiff/series.h"

wpx_status read_header_numbers(tiff_file *file, uint64_t offset, size_t count, uint32_t *numbers,
                               wpx_error *error)
{
    reader from = tiff_reader(file, NULL, 0);
    TRY(source_peek(file->source, offset, 4 * count, &from.at, &from.left, error));
    for (size_t i = 0; i < count; i++)
        numbers[i] = from.left >= 4 ? read_number(&from, 4) : 0;
    return WPX_OK;
}

wpx_status keep_header_text(tiff_file *file, uint64_t offset, uint64_t size, const char **text,
                            wpx_error *error)
{
    *text = NULL;
    if (!tiff_holds(file, offset, size) || size > file->limits.metadata_bytes)
        return WPX_OK;
    char *copy = file_arena_take(file->arena, size + 1, 1);
    if (!copy)
        return FAIL_MEMORY(error);
    *text = copy;
    return source_read(file->source, offset, size, copy, error);
}
