/* Writers often repeat parts of a system's definition beside its code, and a part that differs
 * overrides the code. So a code counts only if each such part is known to agree with it. */
#include "format/tiff/geo_keys.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/sizes.h"
#include "format/tiff/epsg.h"
#include "format/tiff/tags.h"
#include "format/tiff/text.h"

enum {
    KEY_DATUM = 2050,
    KEY_MERIDIAN = 2051,
    KEY_ANGULAR_UNIT = 2054,
    KEY_ANGULAR_UNIT_SIZE = 2055,
    KEY_ELLIPSOID = 2056,
    KEY_MAJOR_AXIS = 2057,
    KEY_MINOR_AXIS = 2058,
    KEY_INVERSE_FLATTENING = 2059,
    KEY_MERIDIAN_LONGITUDE = 2061,
    KEY_PROJECTED_CITATION = 3073,
    KEY_PROJECTION = 3074,
    KEY_METHOD = 3075,
    KEY_LINEAR_UNIT = 3076,
    KEY_LINEAR_UNIT_SIZE = 3077,
    KEY_FIRST_PARAMETER = 3078,
    KEY_ORIGIN_LONGITUDE = 3080,
    KEY_FALSE_EASTING = 3082,
    KEY_FALSE_NORTHING = 3083,
    KEY_ORIGIN_SCALE = 3092,
    KEY_LAST_PARAMETER = 3096
};
enum { METRE = 9001, DEGREE = 9102, GRAD = 9105 };
enum { ANY_DEGREE = 9122, GREENWICH = 8901, TRANSVERSE_MERCATOR = 1, USER_DEFINED = 32767 };

enum { WEB_MERCATOR = 3857 };

/* Looks at the start of the citation that lies at `place` in the keys' text. */
static esri_system esri_system_at(const wpx_metadata *metadata, size_t place)
{
    char start[65] = "";
    if (place < metadata->geo_text_size)
        memcpy(start, metadata->geo_text + place,
               min_size(metadata->geo_text_size - place, sizeof start - 1));
    if (text_starts(start, "ESRI PE String = GEOGCS["))
        return ESRI_GEOGRAPHIC;
    return text_starts(start, "ESRI PE String = PROJCS[\"WGS_1984_Web_Mercator_Auxiliary_Sphere\"")
               ? ESRI_WEB_MERCATOR
               : ESRI_OTHER;
}

void geo_keys_parse(const wpx_metadata *metadata, geo_keys *keys)
{
    const uint16_t *shorts = metadata->geo_keys;
    size_t count = min_size(metadata->geo_key_count, 4 + 4 * MOST_GEO_KEYS);
    keys->count = 0;
    keys->esri = ESRI_OTHER;
    /* A header ends with the number of keys. Each key is its own number, the tag with its value or
     * 0, a count, and the value or its place in that tag. */
    for (size_t at = 4; at + 4 <= count && at / 4 <= shorts[3]; at += 4) {
        size_t tag = shorts[at + 1], place = shorts[at + 3];
        if (tag == TAG_GEO_TEXT && shorts[at] == KEY_PROJECTED_CITATION)
            keys->esri = esri_system_at(metadata, place);
        if (tag == TAG_GEO_TEXT)
            continue;
        double value = tag == 0 ? (double)place : NAN;
        if (tag == TAG_GEO_KEYS && place < count)
            value = shorts[place];
        if (tag == TAG_GEO_DOUBLES && place < metadata->geo_double_count)
            value = metadata->geo_doubles[place];
        keys->codes[keys->count] = shorts[at];
        keys->values[keys->count++] = value;
    }
}

void geo_keys_for_code(int code, uint16_t numbers[PLAIN_KEY_NUMBERS])
{
    bool geographic = epsg_find_geographic(code) != NULL;
    const uint16_t keys[PLAIN_KEY_NUMBERS / 4][4] = {
        {1, 1, 0, 3},
        {KEY_MODEL, 0, 1, geographic ? MODEL_GEOGRAPHIC : MODEL_PROJECTED},
        {KEY_RASTER, 0, 1, PIXEL_IS_AREA},
        {geographic ? KEY_GEOGRAPHIC : KEY_PROJECTED, 0, 1, (uint16_t)code}};
    memcpy(numbers, keys, sizeof keys);
}

static double value_of(const geo_keys *keys, int key, double otherwise)
{
    for (size_t i = keys->count; i > 0; i--)
        if (keys->codes[i - 1] == key)
            return keys->values[i - 1];
    return otherwise;
}

int geo_keys_code(const geo_keys *keys, int key)
{
    double value = value_of(keys, key, 0);
    return value >= 0 && value < USER_DEFINED ? (int)value : USER_DEFINED;
}

static bool code_agrees(const geo_keys *keys, int key, int wanted)
{
    int code = geo_keys_code(keys, key);
    return code == 0 || code == wanted;
}

/* "User-defined" contradicts no code by itself: it leaves the definition to other keys. */
static bool part_agrees(const geo_keys *keys, int key, int wanted)
{
    return code_agrees(keys, key, wanted) || value_of(keys, key, 0) == USER_DEFINED;
}

static bool value_agrees(const geo_keys *keys, int key, double wanted, double tolerance)
{
    return fabs(value_of(keys, key, wanted) - wanted) <= tolerance;
}

/* A unit is given by its code, or as user-defined with a size. */
static bool unit_agrees(const geo_keys *keys, int key, int size_key, int unit, double size)
{
    return code_agrees(keys, key, unit) ||
           (part_agrees(keys, key, unit) && value_agrees(keys, size_key, size, size * 1e-9));
}

static bool ellipsoid_agrees(const geo_keys *keys, int code)
{
    const epsg_ellipsoid *known = epsg_find_ellipsoid(code);
    if (!known || !part_agrees(keys, KEY_ELLIPSOID, code))
        return false;
    /* The tolerance is in metres. Writers round the axes, and a sphere has an inverse flattening of
     * 0. */
    double tolerance = 0.01, inverse = value_of(keys, KEY_INVERSE_FLATTENING, 0);
    bool is_sphere = inverse == 0 && value_of(keys, KEY_INVERSE_FLATTENING, 1) == 0;
    double minor = is_sphere      ? known->major
                   : inverse == 0 ? known->minor
                                  : known->major * (1 - 1 / inverse);
    return value_agrees(keys, KEY_MAJOR_AXIS, known->major, tolerance) &&
           value_agrees(keys, KEY_MINOR_AXIS, known->minor, tolerance) &&
           fabs(minor - known->minor) <= tolerance;
}

static bool has_key_among(const geo_keys *keys, int first, int last)
{
    for (size_t i = 0; i < keys->count; i++)
        if (keys->codes[i] >= first && keys->codes[i] <= last)
            return true;
    return false;
}

/* Whether the keys describe the datum of this geographic system. */
static bool datum_agrees(const geo_keys *keys, int code)
{
    const epsg_geographic *known = epsg_find_geographic(code);
    if (!known)
        return !has_key_among(keys, KEY_DATUM, KEY_MERIDIAN) &&
               !has_key_among(keys, KEY_ELLIPSOID, KEY_MERIDIAN_LONGITUDE);
    return part_agrees(keys, KEY_DATUM, known->datum) &&
           part_agrees(keys, KEY_MERIDIAN, known->meridian) &&
           (known->meridian == GREENWICH ? value_of(keys, KEY_MERIDIAN_LONGITUDE, 0) == 0
                                         : value_of(keys, KEY_MERIDIAN_LONGITUDE, 1) != 0) &&
           ellipsoid_agrees(keys, known->ellipsoid);
}

static bool geographic_agrees(const geo_keys *keys, int code)
{
    const epsg_geographic *known = epsg_find_geographic(code);
    bool in_grads = known && known->in_grads;
    return (known || !epsg_find_projected(code)) && datum_agrees(keys, code) &&
           (unit_agrees(keys, KEY_ANGULAR_UNIT, KEY_ANGULAR_UNIT_SIZE, in_grads ? GRAD : DEGREE,
                        M_PI / (in_grads ? 200 : 180)) ||
            (!in_grads && geo_keys_code(keys, KEY_ANGULAR_UNIT) == ANY_DEGREE));
}

/* Returns the zone of a UTM projection, negative in the south; else 0. */
static int utm_zone(int projection)
{
    int zone = projection % 100;
    if (zone > 60)
        return 0;
    return projection - zone == 16000 ? zone : projection - zone == 16100 ? -zone : 0;
}

static double utm_parameter(int zone, int key)
{
    switch (key) {
    case KEY_ORIGIN_LONGITUDE:
        return 6 * abs(zone) - 183;
    case KEY_FALSE_EASTING:
        return 500000;
    case KEY_FALSE_NORTHING:
        return zone < 0 ? 10000000 : 0;
    case KEY_ORIGIN_SCALE:
        return 0.9996;
    default:
        return 0;
    }
}

/* Of all projections, only UTM's parameters are known here. */
static bool projection_agrees(const geo_keys *keys, int projection, int unit)
{
    int zone = unit == METRE ? utm_zone(projection) : 0;
    if (!part_agrees(keys, KEY_PROJECTION, projection))
        return false;
    if (zone == 0)
        return part_agrees(keys, KEY_METHOD, 0) &&
               !has_key_among(keys, KEY_FIRST_PARAMETER, KEY_LAST_PARAMETER);
    for (int key = KEY_FIRST_PARAMETER; key <= KEY_LAST_PARAMETER; key++)
        if (!value_agrees(keys, key, utm_parameter(zone, key), 1e-9))
            return false;
    return code_agrees(keys, KEY_METHOD, TRANSVERSE_MERCATOR);
}

static bool projected_agrees(const geo_keys *keys, int code)
{
    const epsg_projected *known = epsg_find_projected(code);
    int unit = known ? known->unit : METRE, geographic = known ? known->geographic : 0;
    return (known || !epsg_find_geographic(code)) &&
           unit_agrees(keys, KEY_LINEAR_UNIT, KEY_LINEAR_UNIT_SIZE, unit, epsg_metres_in(unit)) &&
           part_agrees(keys, KEY_GEOGRAPHIC, geographic) && datum_agrees(keys, geographic) &&
           projection_agrees(keys, epsg_projection_of(code), unit);
}

int geo_keys_epsg(const geo_keys *keys)
{
    int projected = geo_keys_code(keys, KEY_PROJECTED);
    bool own_model = value_of(keys, KEY_MODEL, 0) == USER_DEFINED;
    /* ESRI's text is all that names this system; the geographic key has only its base. */
    if (own_model && part_agrees(keys, KEY_PROJECTED, 0) && keys->esri == ESRI_WEB_MERCATOR)
        projected = WEB_MERCATOR;
    int code = projected ? projected : geo_keys_code(keys, KEY_GEOGRAPHIC);
    if (code == 0 || code == USER_DEFINED ||
        !part_agrees(keys, KEY_MODEL, projected ? MODEL_PROJECTED : MODEL_GEOGRAPHIC))
        return 0;
    if (projected)
        return projected_agrees(keys, code) ? code : 0;
    /* Unless the model is geographic, a projection of the writer's own may start from the code. */
    bool has_projection = geo_keys_code(keys, KEY_PROJECTION) || !projection_agrees(keys, 0, METRE);
    bool is_base = own_model ? keys->esri != ESRI_GEOGRAPHIC
                             : geo_keys_code(keys, KEY_MODEL) == 0 && has_projection;
    return !is_base && geographic_agrees(keys, code) ? code : 0;
}
