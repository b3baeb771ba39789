/* Parts of a source in GPU memory that have been brought to the host: each is this head and then
 * its bytes, padded to a multiple of 16. One of the size 0 is the last. */
#ifndef WPX_SOURCE_EXCERPT_H
#define WPX_SOURCE_EXCERPT_H

#include <stdint.h>

typedef struct excerpt {
    uint64_t offset, size;
} excerpt;

#endif
