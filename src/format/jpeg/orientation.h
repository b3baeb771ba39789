/* The orientation in a JPEG's APP1 segments. */
#ifndef WPX_FORMAT_JPEG_ORIENTATION_H
#define WPX_FORMAT_JPEG_ORIENTATION_H

#include "base/reader.h"

typedef struct orientation_search {
    bool exif_seen, exif_has_tag;
    uint32_t exif, xmp; /* 0 until found */
} orientation_search;

/* Looks for the orientation in one APP1 segment. Damaged metadata is ignored: the pixels do not
 * depend on it. */
void orientation_look(orientation_search *search, reader app1);

/* Returns the orientation that was found, 1 to 8. As in Pillow, XMP's value counts where EXIF has
 * none. */
uint8_t orientation_result(const orientation_search *search);

#endif
