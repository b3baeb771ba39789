#include "format/tiff/epsg.h"

#include "base/sizes.h"

static const epsg_projected projected[] = {
#include "format/tiff/epsg_projected.inc"
};

/* Neighbouring systems, such as UTM's zones, often have neighbouring projections. */
static const struct {
    uint16_t first, last;
    int16_t offset; /* from a system's code to its projection's */
} projections[] = {
#include "format/tiff/epsg_projections.inc"
};

static const epsg_geographic geographic[] = {
#include "format/tiff/epsg_geographic.inc"
};

static const epsg_ellipsoid ellipsoids[] = {
#include "format/tiff/epsg_ellipsoids.inc"
};

static const struct {
    uint16_t code;
    double metres;
} lengths[] = {
#include "format/tiff/epsg_lengths.inc"
};

const epsg_projected *epsg_find_projected(int code)
{
    for (size_t i = 0; i < COUNT_OF(projected) && projected[i].first <= code; i++)
        if (code <= projected[i].last)
            return &projected[i];
    return NULL;
}

int epsg_projection_of(int code)
{
    for (size_t i = 0; i < COUNT_OF(projections) && projections[i].first <= code; i++)
        if (code <= projections[i].last)
            return code + projections[i].offset;
    return 0;
}

const epsg_geographic *epsg_find_geographic(int code)
{
    for (size_t i = 0; i < COUNT_OF(geographic) && geographic[i].first <= code; i++)
        if (code <= geographic[i].last)
            return &geographic[i];
    return NULL;
}

const epsg_ellipsoid *epsg_find_ellipsoid(int code)
{
    for (size_t i = 0; i < COUNT_OF(ellipsoids); i++)
        if (ellipsoids[i].code == code)
            return &ellipsoids[i];
    return NULL;
}

double epsg_metres_in(int unit)
{
    for (size_t i = 0; i < COUNT_OF(lengths); i++)
        if (lengths[i].code == unit)
            return lengths[i].metres;
    return 0;
}
