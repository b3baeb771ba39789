/* A window: neighbouring images of a call, from their headers until their last wave has ended. */
#ifndef WPX_RUN_WINDOW_H
#define WPX_RUN_WINDOW_H

#include "run/wave.h"

#define WINDOW_CAPACITY 256

typedef struct window {
    read_call *call;
    size_t references; /* the scheduler's, and one for each wave */
    size_t first, count;
    size_t members_used;
    struct window *next;
    task headers;
    errand openings; /* in place of that, if it has steps */
    atomic_size_t fetched_bytes;
    image *chosen[WINDOW_CAPACITY];       /* the images of one route */
    wave_member members[WINDOW_CAPACITY]; /* the waves' shares, one after another */
    image images[WINDOW_CAPACITY];
} window;

/* An empty one, or NULL. */
window *window_make(read_call *call);

/* Fills it with these sources, whose headers the pool starts to read. */
void window_read_headers(window *images, size_t first, size_t count);
void window_await_headers(window *images);

void window_release(window *images);

/* Frees the windows that are kept between calls. */
void window_free_spares(void);

#endif
