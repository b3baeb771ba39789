/* Moving bytes. */
#ifndef WPX_BASE_BYTES_H
#define WPX_BASE_BYTES_H

#include <stddef.h>

/* memcpy that leaves the bytes in memory. A GPU fetches lines that are still dirty in the cores'
 * caches at a fraction of the link's speed. */
void copy_past_cache(void *to, const void *from, size_t size);

#endif
