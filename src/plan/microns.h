/* A source's `mpp`, as a level, a region of that level and a size to resize it to. */
#ifndef WPX_PLAN_MICRONS_H
#define WPX_PLAN_MICRONS_H

#include "format/file.h"
#include "plan/point_map.h"
#include "plan/request.h"

/* Makes `plain`, a source without `mpp` that gives the pixels which `source` asks for. `asked` is
 * the array that `source` names, and `sides` are its axes along the result's rows and columns.
 * `map` leads from the points of `asked` to those of the level that `plain` names. */
wpx_status microns_plan(const read_request *request, const wpx_source *source,
                        const file_array *asked, const array_axis sides[2], wpx_source *plain,
                        point_map *map, wpx_error *error);

#endif
