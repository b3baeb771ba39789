/* Moving bytes. */
#ifndef WPX_BASE_BYTES_H
#define WPX_BASE_BYTES_H

#include <stddef.h>

/* memcpy that leaves the bytes in memory. A GPU fetches lines that are still dirty in the cores'
 * caches at a fraction of the link's speed. */
void copy_past_cache(void *to, const void *from, size_t size);

/* Drops the bytes from all caches, where the processor can do that quickly. A GPU writes to lines
 * that a core has read at a third of the link's speed. */
void evict_from_cache(const void *bytes, size_t size);

#endif
