/* What an image's place on the Earth becomes when its pixels move. */
#ifndef WPX_FORMAT_MAP_H
#define WPX_FORMAT_MAP_H

#include "format/file_arena.h"

/* Whether the metadata says where the image lies. */
static inline bool metadata_is_map(const wpx_metadata *metadata)
{
    return metadata && (metadata->has_transform || metadata->epsg || metadata->geo_key_count ||
                        metadata->control_point_count || metadata->rpc);
}

/* An old position is origin + scale * the new one; pixel 0 reaches from 0 to 1. */
typedef struct line_map {
    double origin, scale;
} line_map;

typedef struct pixel_move {
    line_map down, across; /* along the new rows and columns */
    bool transposed;       /* the new rows were columns */
} pixel_move;

void move_transform(const pixel_move *move, const double from[6], double to[6]);

/* Points the metadata to moved copies of its control points and RPCs. RPCs cannot be transposed,
 * and are then dropped. */
wpx_status move_ties(const pixel_move *move, file_arena *arena, wpx_metadata *metadata,
                     wpx_error *error);

#endif
