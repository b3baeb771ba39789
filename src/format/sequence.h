/* Files of any format as one, along a new first axis. */
#ifndef WPX_FORMAT_SEQUENCE_H
#define WPX_FORMAT_SEQUENCE_H

#include "format/file.h"

/* Opens one source as wpx_open does. Its errors name the source. */
typedef wpx_status member_opener(const wpx_source *source, bool salvage, wpx_file **file,
                                 wpx_error *error);

/* Opens the first of the sources, which have the library's own struct_size. */
wpx_status sequence_open(const wpx_source *sources, size_t count, bool salvage,
                         member_opener *opener, wpx_file **file, wpx_error *error);

/* Opens the same sources again, with salvage or else strictly. */
wpx_status sequence_open_twin(const wpx_file *file, bool salvage, wpx_file **twin,
                              wpx_error *error);

/* Returns the path, or else the name, of a sequence's file; NULL past the last one. */
const char *sequence_member_path(const wpx_file *file, size_t number);

#endif
