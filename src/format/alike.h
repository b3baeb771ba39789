/* Compares what two files say of their pixels. */
#ifndef WPX_FORMAT_ALIKE_H
#define WPX_FORMAT_ALIKE_H

#include "format/file.h"

/* Refuses `own` if it differs from `first` in one of the ALIKE_ `facts`. Both are the arrays that
 * `part` names in their files. */
wpx_status check_alike(const file_array *own, const file_array *first, const wpx_source *part,
                       unsigned facts, wpx_error *error);

#endif
