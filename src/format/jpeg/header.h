/* A JPEG's headers as plain data. Clause numbers are those of ITU-T T.81. Where files bend the
 * rules, the parser accepts what libjpeg-turbo accepts, so that both routes agree. */
#ifndef WPX_FORMAT_JPEG_HEADER_H
#define WPX_FORMAT_JPEG_HEADER_H

#include "base/sizes.h"
#include "format/jpeg/huffman.h"
#include "format/jpeg/progression.h"
#include "source/source.h"

#define JPEG_MOST_COMPONENTS 4

typedef enum jpeg_process {
    JPEG_BASELINE,
    JPEG_EXTENDED,
    JPEG_PROGRESSIVE,
    JPEG_LOSSLESS
} jpeg_process;

typedef enum jpeg_colour {
    JPEG_PLAIN, /* grey, RGB, or two components without a meaning */
    JPEG_YCBCR,
    JPEG_CMYK,
    JPEG_YCCK
} jpeg_colour;

typedef struct jpeg_component {
    uint8_t id, across, down, quant_slot; /* across and down are the sampling factors */
    /* The component's tables, as they stood at the component's scan. */
    uint8_t pair;       /* into standard_huffman, or STANDARD_PAIRS + an index into own_pairs */
    uint16_t quant[64]; /* in zigzag order */
} jpeg_component;

typedef struct jpeg_scan {
    size_t offset, size;       /* of the entropy-coded data; the last scan's may run past its end */
    uint32_t restart_interval; /* in MCUs, or 0 */
    uint32_t mcus_across, mcus_down;
    uint8_t mcu_units; /* 8x8 units in an MCU */
    uint8_t component_count, components[JPEG_MOST_COMPONENTS];
} jpeg_scan;

typedef struct jpeg_header {
    uint32_t width, height;
    jpeg_process process;
    jpeg_colour colour;
    bool arithmetic, jfif;
    bool colour_overruled; /* the page has set `colour`, against the stream's own markers */
    uint8_t bits, orientation;
    uint8_t component_count, most_across, most_down;
    /* The data is too short for the first scan, whatever it holds. */
    bool too_short;

    /* Set with JPEG_READ_SCANS: every component's scan was found, and the rest is filled in. */
    bool scans_known;
    uint8_t scan_count, own_pair_count;
    const struct gpu_traits *gpu; /* jpeg_measure sets these three; they are not from the file */
    size_t batch_count;
    pixel_box wanted;
    jpeg_scan scans[JPEG_MOST_COMPONENTS];
    jpeg_component components[JPEG_MOST_COMPONENTS];
    union {
        huffman_pair own_pairs[JPEG_MOST_COMPONENTS];
        /* The scans of a progressive file. scans[0] then spans them all, with their tables, and has
         * the MCUs of all components. */
        jpeg_progression progression;
    };
} jpeg_header;

enum {
    JPEG_READ_ORIENTATION = 1,
    JPEG_READ_SCANS = 2, /* finds the scans of a file for which jpeg_is_sequential_huffman holds */
    /* Finds the scans of a file for which jpeg_is_progressive_huffman holds. They are known only if
     * they are in order, complete and few. This searches the whole file. */
    JPEG_READ_PROGRESSION = 4
};

wpx_status jpeg_parse(byte_source *source, unsigned flags, jpeg_header *header, wpx_error *error);

/* Parses the headers of a TIFF's strip or tile, after the tables-only stream of its JPEGTables, if
 * any. */
wpx_status jpeg_parse_after_tables(byte_source *source, const uint8_t *tables, size_t tables_size,
                                   unsigned flags, jpeg_header *header, wpx_error *error);

/* Whether the image is sequential, Huffman-coded and has 8-bit samples, which the kernels
 * decode. */
bool jpeg_is_sequential_huffman(const jpeg_header *header);
bool jpeg_is_progressive_huffman(const jpeg_header *header);

/* Returns the name of the image's coding process, as wpx_info.compression gives it. */
const char *jpeg_process_name(const jpeg_header *header);

/* These return a component's size in samples (A.1.1). */
uint32_t jpeg_component_width(const jpeg_header *header, const jpeg_component *component);
uint32_t jpeg_component_height(const jpeg_header *header, const jpeg_component *component);

#endif
