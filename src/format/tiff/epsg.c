#include "format/tiff/epsg.h"

#include "base/sizes.h"

static const epsg_projected projected[] = {
#include "format/tiff/epsg_projected.inc"
};

static const epsg_geographic geographic[] = {
#include "format/tiff/epsg_geographic.inc"
};

static const epsg_ellipsoid ellipsoids[] = {
#include "format/tiff/epsg_ellipsoids.inc"
};

const epsg_projected *epsg_find_projected(int code)
{
    for (size_t i = 0; i < COUNT_OF(projected) && projected[i].first <= code; i++)
        if (code <= projected[i].last)
            return &projected[i];
    return NULL;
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
