/* A body of unknown length: in memory while it is small, and then in a nameless temporary file. */
#ifndef WPX_SOURCE_REMOTE_SPOOL_H
#define WPX_SOURCE_REMOTE_SPOOL_H

#include "warpix.h"

/* A spool is empty when it is all zeros. */
typedef struct spool {
    size_t size, capacity;
    uint8_t *data;
    bool on_disk;
    int descriptor;
} spool;

wpx_status spool_add(spool *kept, const void *bytes, size_t size, wpx_error *error);
wpx_status spool_read(const spool *kept, size_t offset, size_t size, void *to, wpx_error *error);
void spool_clear(spool *kept);

#endif
