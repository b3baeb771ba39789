/* A few large blocks that are kept between calls, since faulting new pages in takes longer than the
 * work that fills them. No lock guards them, so a forked child can use them too. */
#ifndef WPX_BASE_SPARES_H
#define WPX_BASE_SPARES_H

#include <stdatomic.h>
#include <stdbool.h>

#include "base/sizes.h"

typedef struct spares {
    _Atomic(void *) slots[12];
} spares;

/* Takes a kept block, or returns NULL if there is none. */
static inline void *spares_take(spares *kept)
{
    void *block = NULL;
    for (size_t i = 0; i < COUNT_OF(kept->slots) && !block; i++)
        block = kept->slots[i] ? atomic_exchange(&kept->slots[i], NULL) : NULL;
    return block;
}

/* Keeps a block for later. Returns false if there is no room. */
static inline bool spares_keep(spares *kept, void *block)
{
    for (size_t i = 0; i < COUNT_OF(kept->slots); i++) {
        void *none = NULL;
        if (atomic_compare_exchange_strong(&kept->slots[i], &none, block))
            return true;
    }
    return false;
}

#endif
