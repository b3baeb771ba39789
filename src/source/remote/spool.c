#include "source/remote/spool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/sizes.h"
#include "source/temporary.h"

#define MOST_IN_MEMORY (2 * MIB)

static wpx_status fail_file(wpx_error *error)
{
    char text[128];
    return FAIL(error, WPX_ERROR_SOURCE,
                "the server sends only the whole object, and a temporary file for it failed: %s",
                strerror_r(errno, text, sizeof text));
}

static wpx_status write_all(int descriptor, const uint8_t *bytes, size_t size, wpx_error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(descriptor, bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return fail_file(error);
        done += written > 0 ? (size_t)written : 0;
    }
    return WPX_OK;
}

static wpx_status move_to_disk(spool *kept, wpx_error *error)
{
    kept->descriptor = temporary_open();
    if (kept->descriptor < 0)
        return fail_file(error);
    kept->on_disk = true;
    TRY(write_all(kept->descriptor, kept->data, kept->size, error));
    free(kept->data);
    kept->data = NULL;
    return WPX_OK;
}

wpx_status spool_add(spool *kept, const void *bytes, size_t size, wpx_error *error)
{
    size_t total = kept->size + size;
    if (!kept->on_disk && total > MOST_IN_MEMORY)
        TRY(move_to_disk(kept, error));
    if (kept->on_disk) {
        TRY(write_all(kept->descriptor, bytes, size, error));
    } else if (size > 0) {
        if (total > kept->capacity) {
            size_t capacity = max_size(total, min_size(2 * kept->capacity, MOST_IN_MEMORY));
            uint8_t *grown = realloc(kept->data, capacity);
            if (!grown)
                return FAIL_MEMORY(error);
            kept->data = grown;
            kept->capacity = capacity;
        }
        memcpy(kept->data + kept->size, bytes, size);
    }
    kept->size = total;
    return WPX_OK;
}

wpx_status spool_read(const spool *kept, size_t offset, size_t size, void *to, wpx_error *error)
{
    if (!kept->on_disk && size > 0)
        memcpy(to, kept->data + offset, size);
    for (size_t done = 0; kept->on_disk && done < size;) {
        ssize_t got =
            pread(kept->descriptor, (uint8_t *)to + done, size - done, (off_t)(offset + done));
        if (got == 0 || (got < 0 && errno != EINTR))
            return fail_file(error);
        done += got > 0 ? (size_t)got : 0;
    }
    return WPX_OK;
}

void spool_clear(spool *kept)
{
    if (kept->on_disk)
        close(kept->descriptor);
    free(kept->data);
    *kept = (spool){0};
}
