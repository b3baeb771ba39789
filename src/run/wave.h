/* A wave of whole files of one route. Its steps stage their compressed data on the GPU
 * route, and their decoded samples on the CPU route. */
#ifndef WPX_RUN_WAVE_H
#define WPX_RUN_WAVE_H

#include "run/flight.h"
#include "run/image.h"

typedef struct wave_member {
    image *entry;
    wave_load before;
} wave_member;

typedef struct wave {
    flight base;
    wpx_route route;
    wave_member *members;
    wave_load load;
    wave_layout layout;
    /* For a lone member on the CPU route: its samples, if they are decoded already. */
    const uint8_t *decoded;
} wave;

/* Takes the first of the images, and as many after it as make a good wave. `members` has room for
 * them all. */
void wave_gather(wave *work, read_call *call, image *const *images, size_t count,
                 wave_member *members);

/* Starts it, once base.land is set. If this fails, it has not begun. */
wpx_status wave_start(wave *work, flights *all, wpx_error *error);

/* As it lands: whether the kernels found a member damaged, and then how. */
static inline bool wave_found_damage(const wave *work, size_t member, wpx_error *cause)
{
    return decode_found_damage(work->base.space, &work->load.decode, &work->layout.decode, member,
                               cause);
}

#endif
