/* Where a scan's units keep their coefficients. */
#ifndef WPX_GPU_JPEG_PROGRESSIVE_UNITS_CUH
#define WPX_GPU_JPEG_PROGRESSIVE_UNITS_CUH

#include "gpu/device.cuh"
#include "gpu/jpeg/progressive/jobs.h"

struct scan_unit {
    int16_t *first;
    uint32_t component; /* its index among the scan's components */
};

DEVICE uint32_t units_in_mcu(const progressive_job *job, const progressive_scan *scan, uint32_t i)
{
    const unit_grid *grid = &job->grids[scan->components[i]];
    return scan->component_count == 1 ? 1 : grid->across * grid->down;
}

DEVICE scan_unit find_unit(uint8_t *memory, const progressive_job *job,
                           const progressive_scan *scan, uint32_t mcu, uint32_t slot)
{
    uint32_t component = 0, row = mcu / scan->mcus_across, column = mcu % scan->mcus_across;
    while (slot >= units_in_mcu(job, scan, component))
        slot -= units_in_mcu(job, scan, component++);
    const unit_grid *grid = &job->grids[scan->components[component]];
    if (scan->component_count > 1) {
        row = row * grid->down + slot / grid->across;
        column = column * grid->across + slot % grid->across;
    }
    return {(int16_t *)(memory + grid->coefficients) +
                ((size_t)row * grid->width * 16 + column) * 4,
            component};
}

/* The range of each unit's coefficients that a scan holds, and the bit at which it holds them. */
struct scan_band {
    uint32_t first, last, shift;
    uint32_t line; /* the distance from four coefficients of a unit to its next four */
};

DEVICE uint32_t offset_of(scan_band band, uint32_t place)
{
    return place / 4 * band.line + place % 4;
}

#endif
