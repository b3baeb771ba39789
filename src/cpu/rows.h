/* The CPU's twins of undo_predictor and place_rows. */
#ifndef WPX_CPU_ROWS_H
#define WPX_CPU_ROWS_H

#include "pixel/unpack.h"

void cpu_undo_predictor(const predictor_job *job);
void cpu_place_rows(const place_job *job, const element_table *table);

/* Reverses the bits of each byte, for TIFF's FillOrder 2. */
void cpu_reverse_bits(uint8_t *bytes, size_t size);

#endif
