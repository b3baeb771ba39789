/* A group: neighbouring images of a call, from their headers until their last wave has ended. */
#ifndef WPX_RUN_GROUP_H
#define WPX_RUN_GROUP_H

#include "run/whole/wave.h"

#define GROUP_CAPACITY 256

typedef struct image_group {
    read_call *call;
    size_t references; /* the scheduler's, and one for each wave */
    size_t first, count;
    size_t members_used;
    struct image_group *next;
    task headers;
    io_task openings; /* runs on the I/O pool in place of `headers`, if it has steps */
    atomic_size_t fetched_bytes;
    image *chosen[GROUP_CAPACITY];       /* the images of one route */
    wave_member members[GROUP_CAPACITY]; /* the waves' shares, one after another */
    image images[GROUP_CAPACITY];
} image_group;

/* Returns an empty group, or NULL if there is no memory. */
image_group *group_make(read_call *call);

/* Fills the group with `count` sources from `first` on, and starts to read their headers. */
void group_read_headers(image_group *group, size_t first, size_t count);
void group_await_headers(image_group *group);

void group_release(image_group *group);

/* Frees the groups that are kept between calls. */
void group_free_spares(void);

#endif
