/* Large blocks of host memory that downloads have had, kept for later ones: faulting fresh pages in
 * takes several times as long as the download. The system may take their pages back at any time. */
#ifndef WPX_ARRAY_SPARE_MEMORY_H
#define WPX_ARRAY_SPARE_MEMORY_H

#include <stddef.h>

/* Returns a block of `*bytes` or a little more, and sets `*bytes` to its size; or NULL. */
void *spare_memory_take(size_t *bytes);

/* Takes over a block that starts at a huge page, and that `free` would accept. All that are kept
 * stay within the scratch cap. */
void spare_memory_give(void *data, size_t bytes);

void spare_memory_free(void);

#endif
