/* The inside of a wpx_file, for the formats and for the functions of warpix.h that describe files.
 */
#ifndef WPX_FORMAT_OPEN_FILE_H
#define WPX_FORMAT_OPEN_FILE_H

#include "base/fork_lock.h"
#include "base/sizes.h"
#include "base/watch.h"
#include "format/file_arena.h"
#include "format/format.h"

/* The limits of a wpx_source, with the defaults filled in. */
typedef struct file_limits {
    uint64_t pages, tags, metadata_bytes;
} file_limits;

struct wpx_file {
    const char *name;
    const file_format *format;
    file_limits limits;
    row_counter *count_rows;
    bool strict, salvage; /* as the caller opened it */
    /* The same bytes, opened with `strict` [0] and with `salvage` [1] when a read first needs that.
     * The file owns them, and they borrow its source. */
    wpx_file *_Atomic twins[2];
    /* Set if the file is several files. Its source is then the first's, and its twins have their
     * own. */
    struct file_sequence *sequence;

    byte_source source; /* guarded by the lock too */
    /* Other threads read the source for each chunk, while the lock is taken for each patch.
     * Processors fetch cache lines in pairs. */
    char apart[2 * CACHE_LINE];
    atomic_size_t references;
    fork_lock lock; /* guards all that follows, but for what a file_page leads to */
    file_arena arena;
    number_map pyramids;   /* what file_pyramid has found */
    void *state;           /* the format's own, or NULL */
    watch waiting, *outer; /* the watches of the query that holds the lock */
};

/* Makes a file without a format or a name, or returns NULL. Takes an open source over, also if it
 * fails. */
wpx_file *file_make(byte_source *source, const wpx_source *spec, bool salvage);

/* Takes the file's lock. Fails, without the lock, if the call is cancelled while it waits. In a
 * child that was forked while another thread held the lock, this reads the file's start anew, which
 * may fail too. */
wpx_status file_lock(wpx_file *file, wpx_error *error);
void file_unlock(wpx_file *file);

/* file_select and file_metadata, for a caller that holds the lock. */
wpx_status file_metadata_locked(wpx_file *file, const wpx_source *part, wpx_metadata *metadata,
                                wpx_error *error);
wpx_status file_select_locked(wpx_file *file, const wpx_source *part, file_array *array,
                              wpx_error *error);

/* These refuse a number that is out of range, in the same words for every format. A negative `page`
 * counts from the end. */
wpx_status file_page_number(int64_t page, uint64_t count, uint64_t *number, wpx_error *error);
wpx_status file_check_series(const wpx_source *part, size_t count, wpx_error *error);
wpx_status file_check_level(const wpx_source *part, size_t count, wpx_error *error);

#endif
