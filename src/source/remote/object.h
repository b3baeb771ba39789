/* One version of the object behind a URL. Threads may share it. */
#ifndef WPX_SOURCE_REMOTE_OBJECT_H
#define WPX_SOURCE_REMOTE_OBJECT_H

#include "warpix.h"

typedef struct remote_object remote_object;

typedef struct object_facts {
    size_t size;
    size_t resident; /* the bytes at its start that can be read without a request */
    size_t connections;
} object_facts;

/* Makes the first request, for `head` bytes. */
wpx_status object_open(const char *url, wpx_storage *storage, size_t head, remote_object **object,
                       object_facts *facts, wpx_error *error);
void object_close(remote_object *object);

/* Its size and what else tells it from other versions. */
const char *object_version_text(const remote_object *object);

/* Of a range that lies within it. Faults that may pass are retried. */
wpx_status object_read(remote_object *object, size_t offset, size_t size, void *to,
                       wpx_error *error);

#endif
