/* What GDAL makes of a TIFF's tags, for reading and for writing. */
#ifndef WPX_FORMAT_TIFF_GDAL_H
#define WPX_FORMAT_TIFF_GDAL_H

#include "warpix.h"

/* A standard tag of text, which GDAL shows as an item. */
typedef struct text_item {
    uint16_t code;
    const char *name;
} text_item;

#define TEXT_ITEM_COUNT 8
extern const text_item text_items[TEXT_ITEM_COUNT];

#define AREA_OR_POINT "AREA_OR_POINT"

/* Returns what a sample means by the page's photometric interpretation alone. */
const char *implied_meaning(uint16_t photometric, size_t sample);

/* Returns the value of ExtraSamples for a band's meaning, which may be NULL. */
uint16_t alpha_of_meaning(const char *meaning);

#endif
