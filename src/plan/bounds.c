#include "plan/bounds.h"

#include <math.h>

#include "base/error.h"
#include "plan/region.h"

#define WRONG(error, ...) FAIL(error, WPX_ERROR_ARGUMENT, __VA_ARGS__)

/* In pixels. Bounds that were computed from a pixel's edge may miss it by their rounding. */
#define SLACK 1e-5

static wpx_status check_source(const wpx_source *source, wpx_error *error)
{
    const double *b = source->bounds;
    if (source->has_region || source->mpp != 0)
        return WRONG(error, "give either bounds or %s", source->has_region ? "a region" : "mpp");
    if (!(b[0] < b[2] && b[1] < b[3] && isfinite(b[2] - b[0]) && isfinite(b[3] - b[1])))
        return WRONG(error,
                     "bounds are left, bottom, right and top, which must be finite and rise, but "
                     "are (%g, %g, %g, %g)",
                     b[0], b[1], b[2], b[3]);
    return WPX_OK;
}

/* Finds the rows and the columns between which the four corners lie. */
static void span_corners(const double t[6], const double bounds[4], double least[2], double most[2])
{
    double determinant = t[0] * t[4] - t[1] * t[3];
    for (int corner = 0; corner < 4; corner++) {
        double x = bounds[corner & 1 ? 2 : 0] - t[2], y = bounds[corner & 2 ? 3 : 1] - t[5];
        const double place[2] = {(t[0] * y - t[3] * x) / determinant,
                                 (t[4] * x - t[1] * y) / determinant};
        for (int i = 0; i < 2; i++) {
            least[i] = corner ? fmin(least[i], place[i]) : place[i];
            most[i] = corner ? fmax(most[i], place[i]) : place[i];
        }
    }
}

wpx_status bounds_plan(const read_request *request, wpx_file *file, const wpx_source *source,
                       const int64_t sides[2], wpx_source *plain, wpx_error *error)
{
    wpx_metadata metadata;
    const double *t = metadata.transform, *b = source->bounds;
    TRY(check_source(source, error));
    TRY(file_metadata(file, source, &metadata, error));
    if (!metadata.has_transform || !isnormal(t[0] * t[4] - t[1] * t[3]))
        return WRONG(error, "bounds need a transform, and the file has %s",
                     metadata.control_point_count ? "only ground control points" : "none");
    double least[2], most[2];
    region found;
    span_corners(t, b, least, most);
    for (int i = 0; i < 2; i++) {
        double start = floor(least[i] + SLACK), end = fmax(ceil(most[i] - SLACK), start + 1);
        if (!request->options.has_fill) {
            start = fmax(start, 0);
            end = fmin(end, (double)sides[i]);
        }
        if (!(start < end) || !isfinite(most[i] - least[i]))
            return WRONG(error,
                         "the bounds (%.10g, %.10g, %.10g, %.10g) miss the image, which starts at "
                         "(%.10g, %.10g); are they in its coordinate system?",
                         b[0], b[1], b[2], b[3], t[2], t[5]);
        if (end - start > (double)LONGEST_SIDE || fabs(start) > 0x1p53)
            return FAIL(error, WPX_ERROR_LIMIT, "the bounds lie 2^31 pixels or more apart or away");
        found.start[i] = (int64_t)start;
        found.length[i] = (int64_t)(end - start);
    }
    *plain = *source;
    plain->has_bounds = false;
    plain->has_region = plain->draw_within_region = true;
    plain->top = found.start[0];
    plain->left = found.start[1];
    plain->height = found.length[0];
    plain->width = found.length[1];
    return WPX_OK;
}
