#include "format/map.h"

#include <string.h>

#include "base/error.h"

/* Places in RPCCoefficientTag. Those of the columns come next. */
enum { RPC_ROW_OFFSET = 2, RPC_ROW_SCALE = 7 };

void move_transform(const pixel_move *move, const double from[6], double to[6])
{
    for (int at = 0; at < 6; at += 3) {
        double per_column = from[at + move->transposed], per_row = from[at + !move->transposed];
        to[at] = per_column * move->across.scale;
        to[at + 1] = per_row * move->down.scale;
        to[at + 2] = from[at + 2] + per_column * move->across.origin + per_row * move->down.origin;
    }
}

static double moved(line_map line, double position)
{
    return (position - line.origin) / line.scale;
}

static wpx_status move_points(const pixel_move *move, file_arena *arena, wpx_metadata *metadata,
                              wpx_error *error)
{
    size_t count = metadata->control_point_count;
    wpx_control_point *points = file_arena_take(arena, count, sizeof *points);
    if (!points)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < count; i++) {
        wpx_control_point old = points[i] = metadata->control_points[i];
        points[i].row = moved(move->down, move->transposed ? old.column : old.row);
        points[i].column = moved(move->across, move->transposed ? old.row : old.column);
    }
    metadata->control_points = points;
    return WPX_OK;
}

static wpx_status move_rpc(const pixel_move *move, file_arena *arena, wpx_metadata *metadata,
                           wpx_error *error)
{
    double *rpc = file_arena_take(arena, WPX_RPC_COUNT, sizeof *rpc);
    if (!rpc)
        return FAIL_MEMORY(error);
    metadata->rpc = memcpy(rpc, metadata->rpc, WPX_RPC_COUNT * sizeof *rpc);
    for (int i = 0; i < 2; i++) {
        line_map line = i ? move->across : move->down;
        /* RPCs count from the middle of the first pixel. */
        if (line.origin != 0 || line.scale != 1)
            rpc[RPC_ROW_OFFSET + i] = moved(line, rpc[RPC_ROW_OFFSET + i] + 0.5) - 0.5;
        rpc[RPC_ROW_SCALE + i] /= line.scale;
    }
    return WPX_OK;
}

wpx_status move_ties(const pixel_move *move, file_arena *arena, wpx_metadata *metadata,
                     wpx_error *error)
{
    if (metadata->control_point_count)
        TRY(move_points(move, arena, metadata, error));
    if (move->transposed)
        metadata->rpc = NULL;
    return metadata->rpc ? move_rpc(move, arena, metadata, error) : WPX_OK;
}
