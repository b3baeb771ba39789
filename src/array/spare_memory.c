#include "array/spare_memory.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "cuda/scratch.h"

#define MOST_BLOCKS 64

typedef struct spare {
    void *data;
    size_t bytes;
} spare;

/* Nobody waits for this lock, which a fork may leave taken. */
static atomic_flag busy = ATOMIC_FLAG_INIT;
static spare blocks[MOST_BLOCKS]; /* the oldest first */
static size_t count, held;

static void *remove_block(size_t index)
{
    void *data = blocks[index].data;
    held -= blocks[index].bytes;
    memmove(&blocks[index], &blocks[index + 1], (--count - index) * sizeof *blocks);
    return data;
}

void *spare_memory_take(size_t *bytes)
{
    if (atomic_flag_test_and_set(&busy))
        return NULL;
    size_t best = count;
    for (size_t i = 0; i < count; i++)
        if (blocks[i].bytes >= *bytes && blocks[i].bytes - *bytes <= *bytes / 4 &&
            (best == count || blocks[i].bytes < blocks[best].bytes))
            best = i;
    *bytes = best < count ? blocks[best].bytes : *bytes;
    void *data = best < count ? remove_block(best) : NULL;
    atomic_flag_clear(&busy);
    return data;
}

void spare_memory_give(void *data, size_t bytes)
{
    size_t most = scratch_limit();
    if (bytes > most || madvise(data, bytes / HUGE_PAGE * HUGE_PAGE, MADV_FREE) != 0 ||
        atomic_flag_test_and_set(&busy)) {
        free(data);
        return;
    }
    while (count == MOST_BLOCKS || held + bytes > most)
        free(remove_block(0));
    blocks[count++] = (spare){data, bytes};
    held += bytes;
    atomic_flag_clear(&busy);
}

void spare_memory_free(void)
{
    if (atomic_flag_test_and_set(&busy))
        return;
    while (count > 0)
        free(remove_block(count - 1));
    atomic_flag_clear(&busy);
}
