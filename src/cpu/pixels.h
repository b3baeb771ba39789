/* The CPU's twin of write_pixels. */
#ifndef WPX_CPU_PIXELS_H
#define WPX_CPU_PIXELS_H

#include "cpu/clones.h"
#include "cpu/image.h"
#include "plan/picture.h"

/* Whether the target is just rows of the decoder's samples, which `rows` then describes. */
bool cpu_pixels_direct(const read_request *request, const picture *plan, sample_rows *rows);

/* Turns decoded samples into the elements of the target. */
void cpu_pixels_write(const read_request *request, const picture *plan, sample_rows from);

#endif
