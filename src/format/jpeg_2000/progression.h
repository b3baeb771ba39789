/* The order of a tile's packets (B.12). A packet is one layer of one precinct. */
#ifndef WPX_FORMAT_JPEG_2000_PROGRESSION_H
#define WPX_FORMAT_JPEG_2000_PROGRESSION_H

#include "format/jpeg_2000/tile.h"

typedef struct j2k_precinct {
    uint64_t keys[3]; /* sort it within the current progression */
    uint32_t column, row;
    uint16_t component;
    uint8_t resolution;
    bool wanted;
    uint16_t next_layer;
    void *state; /* the packet reader's own, at first NULL */
} j2k_precinct;

/* Reads the packet of a precinct's next layer. It sets `ended` instead if there are no more. */
typedef wpx_status j2k_packet_reader(void *context, j2k_precinct *precinct, bool *ended);

/* Has the tile's packets read in their order, up to the last one that is wanted. */
wpx_status j2k_visit_packets(const j2k_tile *tile, file_arena *arena, j2k_packet_reader *read,
                             void *context, wpx_error *error);

/* Returns what a precinct has of one of its resolution's subbands. */
j2k_area j2k_precinct_area(const j2k_resolution *resolution, const j2k_subband *subband,
                           const j2k_precinct *precinct);

#endif
