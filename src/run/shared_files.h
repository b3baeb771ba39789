/* Sources of one call that take parts of the same path, reader or bytes share one open file, since
 * each would otherwise walk the file's directories anew. Any thread may call these. */
#ifndef WPX_RUN_SHARED_FILES_H
#define WPX_RUN_SHARED_FILES_H

#include "run/call.h"

/* Lets one selection of a remote file open it for all. That one gets true, and must then call
 * shared_files_end_lead. The others wait for that. */
bool shared_files_lead(read_call *call, size_t index);
void shared_files_end_lead(read_call *call, size_t index);

/* Returns a reference to the file that another source has opened for this one, or NULL. A source
 * asks once. */
wpx_file *shared_files_take(read_call *call, size_t index);

/* Offers the file that this source has opened. If another was quicker, `*file` becomes that one's.
 */
void shared_files_offer(read_call *call, size_t index, wpx_file **file);

/* Whether other sources of the call share this source's file. It is known once the file is open. */
bool shared_files_has_others(const read_call *call, size_t index);

/* Frees the table and releases its files. Accepts NULL. */
void shared_files_free(struct shared_files *table);

#endif
