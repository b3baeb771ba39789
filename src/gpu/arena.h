/* Lays out a workspace. The same calls first measure a wave and then place its parts.
 *
 * Parts are named by their offset. The first ones are written in pinned memory and uploaded in
 * one copy to the same offsets in GPU memory; the rest exist only on the GPU. */
#ifndef WPX_GPU_ARENA_H
#define WPX_GPU_ARENA_H

#include "base/poison.h"
#include "base/sizes.h"

#define ARENA_ALIGNMENT 256

typedef struct arena {
    size_t size;
    /* If this is set, AddressSanitizer guards the gaps between parts (on the stand-in driver). */
    uint64_t guarded_address;
} arena;

/* Reserves `bytes` and a gap behind them, and returns their offset. */
static inline size_t arena_take(arena *from, size_t bytes)
{
    size_t offset = from->size;
    from->size = round_up(offset + bytes + 1, ARENA_ALIGNMENT);
    if (from->guarded_address)
        ASAN_POISON_MEMORY_REGION((char *)from->guarded_address + offset + bytes,
                                  from->size - offset - bytes);
    return offset;
}

/* Lifts an earlier wave's guards from this memory, and guards the parts taken from now on. */
static inline void arena_guard(arena *room, uint64_t address, size_t bytes)
{
    ASAN_UNPOISON_MEMORY_REGION((char *)address, bytes);
    room->guarded_address = address;
    (void)bytes;
}

/* Writes `job` into `count` entries of a map from blocks to jobs. */
static inline void map_blocks(void *map, size_t first, size_t count, size_t job)
{
    for (size_t i = 0; i < count; i++)
        ((uint32_t *)map)[first + i] = (uint32_t)job;
}

#endif
