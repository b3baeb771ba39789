/* Finds an image's orientation in its EXIF or XMP. Damaged metadata is ignored, since the pixels do
 * not depend on it. */
#ifndef WPX_FORMAT_ORIENTATION_H
#define WPX_FORMAT_ORIENTATION_H

#include "base/reader.h"

/* The label that a JPEG puts before its EXIF, with the NUL that ends this text. */
#define EXIF_LABEL "Exif\0"

/* A search starts as zeros. */
typedef struct orientation_search {
    bool exif_seen, exif_has_tag;
    uint32_t exif, xmp; /* 0 until found */
} orientation_search;

/* Only a file's first EXIF block counts. It may start with the label. */
void orientation_look_in_exif(orientation_search *search, reader exif);
void orientation_look_in_xmp(orientation_search *search, reader xmp);

/* Returns 1 to 8. As in Pillow, XMP's value counts where EXIF has none. */
uint8_t orientation_result(const orientation_search *search);

#endif
