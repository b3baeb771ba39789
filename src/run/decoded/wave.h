/* Waves of decoded images. Their steps write the kernels' jobs, or on the CPU do the work. */
#ifndef WPX_RUN_DECODED_WAVE_H
#define WPX_RUN_DECODED_WAVE_H

#include "run/group.h"

/* Starts the waves for a group whose images have their places. */
wpx_status decoded_start_waves(wave_queue *waves, image_group *group, wpx_error *error);

#endif
