/* How large a GPU is, and the sizes that follow from that. */
#ifndef WPX_CUDA_TRAITS_H
#define WPX_CUDA_TRAITS_H

#include "warpix.h"

/* The most blocks on one multiprocessor that a kernel sizes its shared memory for. */
#define MOST_SHARING_BLOCKS 4

typedef struct gpu_traits {
    size_t memory_bytes;
    int capability; /* 86 for sm_86 */
    size_t multiprocessors;
    /* [n - 1]: the most shared memory that a block may take if n are to fit a multiprocessor. */
    size_t shared_bytes[MOST_SHARING_BLOCKS];
} gpu_traits;

/* Reads a GPU's traits, for which no context is needed. */
wpx_status traits_read(int device, gpu_traits *traits, wpx_error *error);

/* Returns the room for a buffer of at least `least` bytes in a kernel whose blocks also need
 * `fixed` bytes of shared memory, with as many blocks on a multiprocessor as can have such a
 * buffer. Where only one block fits, that is all the room there is, even if it is less than
 * `least`. */
static inline size_t traits_shared_room(const gpu_traits *traits, size_t fixed, size_t least)
{
    int blocks = MOST_SHARING_BLOCKS;
    while (blocks > 1 && traits->shared_bytes[blocks - 1] < fixed + least)
        blocks--;
    return traits->shared_bytes[blocks - 1] - fixed;
}

/* Returns how many bytes of freed results stay in the pool. They are kept since mapping them again
 * takes longer than decoding into them. */
size_t traits_pool_bytes(const gpu_traits *traits);

#endif
