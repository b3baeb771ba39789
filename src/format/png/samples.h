/* Chooses the samples that a PNG is decoded to. */
#ifndef WPX_FORMAT_PNG_SAMPLES_H
#define WPX_FORMAT_PNG_SAMPLES_H

#include "format/image.h"

/* What the IHDR and tRNS chunks say of a stored pixel, beside its depth and number of samples. */
typedef struct stored_colours {
    bool indexed;
    bool transparent; /* there is a colour key, or a palette with alpha */
} stored_colours;

/* Completes `form`, whose depth and stored_samples are set, and the facts of the samples. */
void png_choose_samples(stored_colours stored, unsigned wants, png_form *form, image_facts *facts);

#endif
