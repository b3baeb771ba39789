/* JPEG through libjpeg-turbo. */
#ifndef WPX_CPU_JPEG_H
#define WPX_CPU_JPEG_H

#include "format/jpeg/header.h"
#include "plan/request.h"

/* Pixel by pixel, a byte for each sample of up to 8 bits and two for a deeper one. */
typedef struct sample_rows {
    uint8_t *data;
    size_t pitch;
} sample_rows;

/* The bytes of one such pixel. */
size_t cpu_jpeg_pixel_bytes(const jpeg_header *header);

/* Refuses what the linked library cannot decode. */
wpx_status cpu_jpeg_check(const jpeg_header *header, wpx_error *error);

/* Gives grey, RGB or CMYK as stored, for a box that starts at an MCU's left edge. The source's
 * bytes must be loaded. On success, error->status is WPX_ERROR_CORRUPT if the image was salvaged,
 * and otherwise WPX_OK. */
wpx_status cpu_jpeg_decode(const byte_source *source, const jpeg_header *header, pixel_box box,
                           const read_request *request, sample_rows to, wpx_error *error);

/* Which damage gives a warning, and not an error. Each level includes those before it. */
typedef enum jpeg_tolerance {
    TOLERATE_NONE,
    TOLERATE_BAD_DATA,  /* within scans, if the stream is not cut short: what Pillow reads */
    TOLERATE_EARLY_END, /* what tifffile reads of a strip or tile */
    TOLERATE_ALL        /* also damage in the headers of later scans */
} jpeg_tolerance;

/* `in_tiff` is for a strip or tile. */
static inline jpeg_tolerance jpeg_tolerance_of(bool salvage, bool strict, bool in_tiff)
{
    if (salvage || strict)
        return salvage ? TOLERATE_ALL : TOLERATE_NONE;
    return in_tiff ? TOLERATE_EARLY_END : TOLERATE_BAD_DATA;
}

/* A JPEG in memory, and how to read it. */
typedef struct jpeg_stream {
    const uint8_t *data, *tables; /* the second is a tables-only stream to read first, or NULL */
    size_t size, tables_size;
    const jpeg_header *header;
    jpeg_colour colour; /* of the components, whatever the header says */
    uint32_t rows;      /* wanted, from the top */
    pixel_box box;      /* if it has a width, only this is stored; all the rows are still checked */
    bool luma;          /* only the first component is stored */
    jpeg_tolerance tolerance;
    uint32_t max_scans;
} jpeg_stream;

/* As cpu_jpeg_decode. */
wpx_status cpu_jpeg_decode_stream(const jpeg_stream *stream, sample_rows to, wpx_error *error);

/* Fills in the fields about JPEG. */
void cpu_jpeg_describe(wpx_system_info *info);

#endif
