/* What the host tells the kernels for progressive JPEG. Every size_t is an offset into the wave's
 * workspace. */
#ifndef WPX_GPU_JPEG_PROGRESSIVE_JOBS_H
#define WPX_GPU_JPEG_PROGRESSIVE_JOBS_H

#include "format/jpeg/progression.h"
#include "gpu/jpeg/jobs.h"

/* A file usually has ten scans, but the short ones can share a warp, one after another. */
enum { SCAN_WARPS = 6, SCAN_SHARED_BYTES = 7248, RESTORE_THREADS = 128 };

/* A component's coefficients, as int16_t in zigzag order, with the MCUs' padding. A row of units is
 * 16 lines, and a unit has four coefficients in each. Its samples then replace its even lines, so
 * they need no memory of their own. */
typedef struct unit_grid {
    size_t coefficients;
    uint32_t width;        /* in units */
    uint32_t across, down; /* the component's units in an MCU of several components */
    uint32_t row_height;   /* the height of a row of units, in pixels */
} unit_grid;

typedef struct progressive_job {
    size_t file; /* where the file's byte 0 would be staged */
    size_t coefficients, coefficient_bytes;
    /* If not 0, the CPU has decoded the scans, and left its damage word here. */
    size_t verdict;
    uint32_t image;
    uint32_t tickets;                          /* uploaded as 0 */
    uint32_t progress[MOST_PROGRESSIVE_SCANS]; /* by scan: pixel rows done; uploaded as 0 */
    unit_grid grids[4];
    jpeg_progression progression;
} progressive_job;

typedef struct progressive_args {
    uint8_t *memory;
    progressive_job *jobs;
    const plane_job *planes; /* their pitch spans two lines of a unit_grid */
    const uint32_t *plane_of_block;
    uint32_t *damage;
} progressive_args;

#endif
