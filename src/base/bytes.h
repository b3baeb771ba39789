/* Copies and hints that control what stays in the processor's caches. */
#ifndef WPX_BASE_BYTES_H
#define WPX_BASE_BYTES_H

#include <stddef.h>
#include <stdint.h>

#include "base/sizes.h"

/* memcpy that leaves the bytes in memory. A GPU fetches lines that are still dirty in the cores'
 * caches at a fraction of the link's speed. */
void copy_past_cache(void *to, const void *from, size_t size);

/* Drops the bytes from all caches, where the processor can do that quickly. A GPU writes to lines
 * that a core has read at a third of the link's speed. */
void evict_from_cache(const void *bytes, size_t size);

/* Hints that this core will soon read the range. */
static inline void prefetch_lines(const void *bytes, size_t size)
{
    for (size_t offset = 0; offset < size; offset += CACHE_LINE)
        __builtin_prefetch((const char *)bytes + offset);
}

/* Hints that this core will soon write to the range, which may be any address. Where other cores
 * have used the memory, each write would otherwise wait for them to let go. */
static inline void claim_lines(const void *bytes, size_t size)
{
    for (uintptr_t line = (uintptr_t)bytes & -(uintptr_t)CACHE_LINE; line < (uintptr_t)bytes + size;
         line += CACHE_LINE) {
#ifdef __x86_64__
        __asm__("prefetchw (%0)" : : "r"(line));
#else
        __builtin_prefetch((const void *)line, 1);
#endif
    }
}

#endif
