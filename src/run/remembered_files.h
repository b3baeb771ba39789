/* Keeps the parsed directories of local files from call to call, for sources that ask for that.
 * Between calls a file holds no descriptor. Any thread may call these. */
#ifndef WPX_RUN_REMEMBERED_FILES_H
#define WPX_RUN_REMEMBERED_FILES_H

#include "format/file.h"

/* The files that one call uses. The list starts as NULL. */
typedef struct file_loan file_loan;

/* Does what file_open does, for a regular file whose descriptor is open; but a file that has not
 * changed since an earlier call is not parsed again. It adds a loan to the list. */
wpx_status remembered_open(byte_source *bytes, const wpx_source *spec, bool salvage,
                           file_loan **loans, wpx_file **file, wpx_error *error);

/* Calls `report` for each of the files that has been written to during its loan, with the path that
 * it was opened by. */
void remembered_check(const file_loan *loans,
                      void (*report)(void *context, const char *path, const wpx_error *error),
                      void *context);

/* Ends the loans. Nothing may read their files any longer. */
void remembered_return(file_loan *loans);

/* Forgets all files that no call is using. */
void remembered_forget(void);

#endif
