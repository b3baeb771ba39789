/* A baseline JPEG's headers, byte for byte as Pillow has libjpeg-turbo write them. */
#ifndef WPX_FORMAT_JPEG_WRITE_H
#define WPX_FORMAT_JPEG_WRITE_H

#include "format/jpeg/huffman.h"
#include "warpix.h"

/* The longest side that libjpeg accepts. */
#define JPEG_LONGEST_SIDE 65500

typedef struct jpeg_settings {
    int quality;
    wpx_subsampling subsampling;
    bool optimize;
    uint32_t restart_blocks, restart_rows;
    /* The segments between the start marker and the tables. */
    const uint8_t *preamble;
    size_t preamble_size;
} jpeg_settings;

/* Makes the segments for JFIF, EXIF, the ICC profile and the comment. The caller frees them. */
wpx_status jpeg_make_preamble(const wpx_write_options *options, const void *icc, size_t icc_size,
                              uint8_t **preamble, size_t *size, wpx_error *error);

/* How one image is cut into units. */
typedef struct jpeg_frame {
    uint32_t height, width, components;
    uint32_t factors;      /* luma's, as the frame header has them */
    uint32_t across, down; /* luma units in an MCU */
    uint32_t mcu_units, mcus_across, mcus_down;
    uint32_t restart_interval; /* in MCUs, or 0 */
} jpeg_frame;

jpeg_frame jpeg_frame_of(const jpeg_settings *settings, uint32_t height, uint32_t width,
                         uint32_t components);

/* Makes the quantisation tables for luma and for chroma, in zigzag order. */
void jpeg_quantisers(int quality, uint8_t tables[2][64]);

/* jpeg_write_frame writes what stands before the Huffman tables, but for the start marker and the
 * preamble. jpeg_write_scan writes what stands after them. Both return the size. */
#define JPEG_FRAME_BYTES 160
#define JPEG_SCAN_BYTES 20
size_t jpeg_write_frame(const jpeg_frame *frame, const uint8_t *quantisers,
                        uint8_t to[JPEG_FRAME_BYTES]);
size_t jpeg_write_scan(const jpeg_frame *frame, uint8_t to[JPEG_SCAN_BYTES]);

/* The most bytes of headers, without the preamble. */
#define JPEG_MOST_HEADER_BYTES 1400
/* The most bytes of a coded unit before stuffing: 27 bits of DC, 63 times 26 of AC, padding and a
 * marker. */
#define JPEG_LONGEST_UNIT 211

/* Returns a size that no file with these settings exceeds. */
size_t jpeg_bound(const jpeg_settings *settings, const jpeg_frame *frame);

#endif
