/* GeoTIFF's keys (OGC 19-008r4), which describe the coordinate system. */
#ifndef WPX_FORMAT_TIFF_GEO_KEYS_H
#define WPX_FORMAT_TIFF_GEO_KEYS_H

#include "warpix.h"

enum { KEY_MODEL = 1024, KEY_RASTER = 1025, KEY_GEOGRAPHIC = 2048, KEY_PROJECTED = 3072 };
enum { KEY_VERTICAL = 4096 };
enum { MODEL_PROJECTED = 1, MODEL_GEOGRAPHIC = 2 };
enum { PIXEL_IS_AREA = 1, PIXEL_IS_POINT = 2 };

/* The most keys that are read. The standard defines fewer than 60. */
#define MOST_GEO_KEYS 128

/* The kind of system in ESRI's own text, which ArcGIS and GDAL put into a citation key. */
typedef enum esri_system { ESRI_OTHER, ESRI_GEOGRAPHIC, ESRI_WEB_MERCATOR } esri_system;

/* The keys that hold a number, and what matters of those that hold text. */
typedef struct geo_keys {
    size_t count;
    uint16_t codes[MOST_GEO_KEYS];
    double values[MOST_GEO_KEYS];
    esri_system esri;
} geo_keys;

/* Takes the keys from the metadata's three GeoTIFF tags. */
void geo_keys_parse(const wpx_metadata *metadata, geo_keys *keys);

/* Makes the shortest key directory for an EPSG code. */
#define PLAIN_KEY_NUMBERS 16
void geo_keys_for_code(int code, uint16_t numbers[PLAIN_KEY_NUMBERS]);

/* Returns the value of a key that holds a code; 0, which means "undefined", if the key is
 * absent. */
int geo_keys_code(const geo_keys *keys, int key);

/* Returns the system's EPSG code, or 0 if there is none, or if other keys may change its
 * meaning. */
int geo_keys_epsg(const geo_keys *keys);

#endif
