/* A codestream's main header, and where the parts of its tiles lie (Annex A). */
#ifndef WPX_FORMAT_JPEG_2000_CODESTREAM_H
#define WPX_FORMAT_JPEG_2000_CODESTREAM_H

#include "format/file_arena.h"
#include "format/jpeg_2000/area.h"
#include "format/jpeg_2000/boxes.h"

enum {
    J2K_SOC = 0xff4f,
    J2K_CAP = 0xff50,
    J2K_SIZ = 0xff51,
    J2K_COD = 0xff52,
    J2K_COC = 0xff53,
    J2K_TLM = 0xff55,
    J2K_QCD = 0xff5c,
    J2K_QCC = 0xff5d,
    J2K_RGN = 0xff5e,
    J2K_POC = 0xff5f,
    J2K_PPM = 0xff60,
    J2K_PPT = 0xff61,
    J2K_SOT = 0xff90,
    J2K_SOP = 0xff91,
    J2K_EPH = 0xff92,
    J2K_SOD = 0xff93,
    J2K_EOC = 0xffd9
};

#define J2K_MOST_LEVELS 32

typedef struct j2k_component {
    uint8_t bits, across, down; /* it has a sample for each `across` by `down` pixels */
    bool is_signed;
} j2k_component;

typedef struct j2k_tile_part {
    byte_range range;     /* from its SOT marker on */
    byte_range in_packed; /* its share of the main header's `packed` */
    uint32_t next;        /* the tile's next part, counted from 1; or 0 */
    bool cut_short;
} j2k_tile_part;

/* The most that any COD or COC segment asks for: parts and precincts are for one component. */
typedef struct j2k_demand {
    size_t parts, precincts, layers;
} j2k_demand;

/* What the main header has, or the headers of all of a tile's parts together. */
typedef struct j2k_headers {
    byte_list segments; /* those that say how samples are coded, each with its marker */
    size_t segment_count;
    bool has_packed;
    byte_list packed;      /* packet headers that are stored here, and not before their packets */
    bool mixes_components; /* it has a component transform of Part 2 */
} j2k_headers;

typedef struct j2k_codestream {
    byte_range range;
    uint16_t capabilities;
    j2k_area image, first_tile; /* the first tile may reach outside the image */
    uint32_t tiles_across, tiles_down;
    uint32_t component_count;
    const j2k_component *components;
    j2k_headers main;
    j2k_demand demand;      /* of the main header */
    byte_list part_lengths; /* the TLM segments, each with its marker */
    size_t first_part;      /* its offset */

    /* j2k_find_parts sets these. */
    const j2k_tile_part *parts;
    const uint32_t *first_of_tile; /* counted from 1; 0 for a tile without parts */
    bool has_end;
} j2k_codestream;

/* The headers and the data of one tile. */
typedef struct j2k_stored_tile {
    j2k_headers headers;
    byte_range *bodies; /* its packets, part by part */
    size_t body_count;
    bool cut_short;
} j2k_stored_tile;

/* All three take their memory from `arena`. j2k_read_tile needs the parts. */
wpx_status j2k_read_main_header(byte_source *stream, byte_range range, file_arena *arena,
                                j2k_codestream *codestream, wpx_error *error);
wpx_status j2k_find_parts(byte_source *stream, file_arena *arena, j2k_codestream *codestream,
                          wpx_error *error);
wpx_status j2k_read_tile(byte_source *stream, const j2k_codestream *codestream, size_t number,
                         file_arena *arena, j2k_stored_tile *tile, wpx_error *error);

/* Returns the length of the SIZ segment, without its marker. */
static inline size_t j2k_size_length(const j2k_codestream *codestream)
{
    return 38 + 3 * (size_t)codestream->component_count;
}

static inline reader j2k_segments_of(const j2k_headers *headers)
{
    return (reader){headers->segments.data, headers->segments.size};
}

/* Takes the next of a header's segments, and returns its marker; 0 at the end. */
unsigned j2k_next_segment(reader *segments, reader *contents);

/* Reads a component's number, as COC, QCC, RGN and POC segments store it. */
static inline size_t j2k_read_component(const j2k_codestream *codestream, reader *from)
{
    return read_number(from, codestream->component_count > 256 ? 2 : 1);
}

/* Returns the part of the image that a block of tiles covers. */
j2k_area j2k_area_of_tiles(const j2k_codestream *codestream, j2k_area tiles);

/* Returns the part of the full image's grid whose samples make up some pixels of the image, after
 * that has been halved `level` times. */
j2k_area j2k_grid_of_pixels(const j2k_codestream *codestream, j2k_area pixels, unsigned level);

/* Returns the block of tiles whose samples make up those pixels. */
j2k_area j2k_tiles_of_pixels(const j2k_codestream *codestream, j2k_area pixels, unsigned level);

/* Returns the samples of a component that make up those pixels. A subsampled component's samples
 * are repeated, from the image's corner on. */
j2k_area j2k_samples_of_pixels(const j2k_codestream *codestream, j2k_component component,
                               j2k_area pixels, unsigned level);

/* Returns a box of that level as an area. */
static inline j2k_area j2k_pixels_of_box(const j2k_codestream *codestream, pixel_box box,
                                         unsigned level)
{
    j2k_area image = area_halved(codestream->image, level);
    uint32_t left = image.left + box.left, top = image.top + box.top;
    return (j2k_area){left, top, left + box.width, top + box.height};
}

#endif
