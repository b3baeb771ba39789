/* How a tile is coded and divided (Annex B), and which of its coefficients some pixels need. */
#ifndef WPX_FORMAT_JPEG_2000_TILE_H
#define WPX_FORMAT_JPEG_2000_TILE_H

#include "format/jpeg_2000/code_blocks.h"
#include "format/jpeg_2000/codestream.h"

typedef struct j2k_subband {
    j2k_area extent;
    j2k_area wanted; /* whole code-blocks */
    size_t place;    /* of the wanted coefficients, which lie row by row */
    uint8_t orientation;
    int planes; /* the most bit-planes of a coefficient */
    float step; /* of the quantiser */
} j2k_subband;

typedef struct j2k_resolution {
    j2k_area extent, wanted;
    /* These four are the exponents of sizes that are powers of two. */
    uint8_t precinct_width, precinct_height, block_width, block_height;
    uint8_t subband_count; /* LL alone in the first resolution, and the other three later */
    j2k_subband subbands[3];
} j2k_resolution;

/* What a tile has of one component. */
typedef struct j2k_plane {
    uint8_t levels, switches, roi_shift;
    bool reversible;             /* the wavelet is 5/3, and not 9/7 */
    j2k_resolution *resolutions; /* levels + 1 of them, the smallest first */

    /* The parts of the COD or COC and the QCD or QCC segment that hold for the plane. */
    reader style, quantisation;
    bool has_precincts;
} j2k_plane;

typedef struct j2k_tile {
    const j2k_codestream *codestream;
    j2k_stored_tile stored;
    j2k_area extent;
    uint8_t progression;
    uint16_t layers;
    bool colour_transform, has_sop, has_eph;
    j2k_plane *planes;
} j2k_tile;

/* Reads a tile's headers, with memory from `arena`. Nothing of the tile is wanted yet. */
wpx_status j2k_open_tile(byte_source *stream, const j2k_codestream *codestream, size_t number,
                         file_arena *arena, j2k_tile *tile, wpx_error *error);

/* Wants some samples of a plane's resolution, and so all coefficients that they are made of. Those
 * get their places from `*coefficients` on, which grows by their number. */
void j2k_want_samples(j2k_plane *plane, unsigned resolution, j2k_area samples,
                      size_t *coefficients);

/* Returns how often the main header lets all components be halved. */
unsigned j2k_count_levels(const j2k_codestream *codestream);

/* Whether a stream has HT code-blocks, by its main header. A `rare` one allows what neither route
 * decodes: classic code-blocks among them, a region of interest, or layers, which may hold passes
 * that are mere placeholders. */
typedef enum j2k_ht_use { J2K_NO_HT, J2K_PLAIN_HT, J2K_RARE_HT } j2k_ht_use;
j2k_ht_use j2k_ht_use_of(const j2k_codestream *codestream);

/* Sets the error for a stream that has a feature which the kernels lack. */
wpx_status j2k_decline(const char *feature, wpx_error *error);

#endif
