/* One version of the object behind a URL. Threads may share it. */
#ifndef WPX_SOURCE_REMOTE_OBJECT_H
#define WPX_SOURCE_REMOTE_OBJECT_H

#include "warpix.h"

typedef struct remote_object remote_object;

typedef struct object_facts {
    size_t size;
    size_t resident; /* the bytes at its start that can be read without a request */
} object_facts;

/* What is wanted of an object. From a server that ignores Range, the object ends where the rest is
 * known to be of no use. */
typedef struct object_wish {
    size_t head;   /* the bytes to ask for at first */
    size_t enough; /* no byte past these is read; 0 if any may be */
    bool (*recognises)(const uint8_t *start, size_t size); /* NULL if any content is wanted */
} object_wish;

/* Opens an object, which makes the first request. */
wpx_status object_open(const char *url, wpx_storage *storage, const object_wish *wish,
                       remote_object **object, object_facts *facts, wpx_error *error);
void object_close(remote_object *object);

/* Returns a text of the object's size and whatever else tells it from other versions. */
const char *object_version_text(const remote_object *object);
/* Gives the text of object_version_text without a date that proves to be the present time. It may
 * make requests. */
wpx_status object_probe_version(remote_object *object, const char **version, wpx_error *error);

/* Reads a range that lies within the object. Faults that may pass are retried. */
wpx_status object_read(remote_object *object, size_t offset, size_t size, void *to,
                       wpx_error *error);

#endif
