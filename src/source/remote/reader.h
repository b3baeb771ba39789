/* Calls of a caller's wpx_reader. A cancelled call leaves them behind where the reader allows. */
#ifndef WPX_SOURCE_REMOTE_READER_H
#define WPX_SOURCE_REMOTE_READER_H

#include "warpix.h"

/* Checks the caller's reader, and takes a reference to it. On failure `own` is left as it was. */
wpx_status reader_adopt(const wpx_reader *theirs, wpx_reader *own, wpx_error *error);
/* Drops the reference to a reader. Accepts a reader that is all zeros. */
void reader_release(wpx_reader *own);

/* Opens a reader through its `open`. A reader without `open` is its own result. */
wpx_status reader_open(const wpx_reader *own, const char *beside, wpx_reader *opened,
                       wpx_error *error);

wpx_status reader_read(const wpx_reader *own, size_t offset, size_t size, void *to,
                       wpx_error *error);

#endif
