/* Orders a JPEG 2000 wave's jobs, and queues its kernels. */
#ifndef WPX_GPU_JPEG_2000_LAUNCH_H
#define WPX_GPU_JPEG_2000_LAUNCH_H

#include "cuda/scratch.h"
#include "format/jpeg_2000/codestream.h"
#include "gpu/jpeg_2000/load.h"

/* What j2k_schedule_wave leaves in pinned memory for j2k_launch. */
typedef struct j2k_schedule {
    /* For the classic code-blocks and then the HT ones, which lie in this order. */
    struct {
        uint32_t warps, shared_words;
    } coders[2];
    uint32_t zones[J2K_MOST_LEVELS]; /* of the wavelets, by their later_levels */
} j2k_schedule;

/* Call it once all of the wave's jobs are in pinned memory. */
void j2k_schedule_wave(const j2k_layout *layout, uint8_t *pinned);

wpx_status j2k_launch(const workspace *space, const j2k_layout *layout, size_t damage,
                      wpx_error *error);

#endif
