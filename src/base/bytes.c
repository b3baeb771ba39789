#include "base/bytes.h"

#include <stdbool.h>
#include <string.h>

#include "base/sizes.h"

#ifdef __SSE2__
#include <cpuid.h>
#include <immintrin.h>
#include <stdatomic.h>

/* Whether the processor has a quick flush. Asking it is slow in a virtual machine. */
static bool has_quick_flush(void)
{
    enum { UNKNOWN, NO, YES };
    static atomic_int answer;
    unsigned a, b, c, d;
    if (answer == UNKNOWN)
        answer = __get_cpuid_count(7, 0, &a, &b, &c, &d) && b & bit_CLFLUSHOPT ? YES : NO;
    return answer == YES;
}

__attribute__((target("clflushopt"))) void evict_from_cache(const void *bytes, size_t size)
{
    size_t end = has_quick_flush() ? size : 0;
    for (size_t done = 0; done < end; done += CACHE_LINE)
        _mm_clflushopt((char *)bytes + done);
}

void copy_past_cache(void *to, const void *from, size_t size)
{
    enum { PREFETCH_DISTANCE = 2048 }; /* the hardware's own stops at each page's end */
    size_t done = min_size((0 - (uintptr_t)to) % CACHE_LINE, size);
    memcpy(to, from, done);
    for (; size - done >= CACHE_LINE; done += CACHE_LINE) {
        const __m128i *source = (const __m128i *)((const char *)from + done);
        __m128i *line = (__m128i *)((char *)to + done);
        if (size - done > PREFETCH_DISTANCE)
            __builtin_prefetch((const char *)source + PREFETCH_DISTANCE, 0, 2);
        for (size_t i = 0; i < CACHE_LINE / sizeof *line; i++)
            _mm_stream_si128(line + i, _mm_loadu_si128(source + i));
    }
    memcpy((char *)to + done, (const char *)from + done, size - done);
    _mm_sfence();
}
#else
void evict_from_cache(const void *bytes, size_t size)
{
    (void)bytes;
    (void)size;
}

void copy_past_cache(void *to, const void *from, size_t size)
{
    memcpy(to, from, size);
}
#endif
