/* Opens the other files of a data set. What names them is not trusted. */
#ifndef WPX_FORMAT_TIFF_BESIDE_H
#define WPX_FORMAT_TIFF_BESIDE_H

#include "format/tiff/directory.h"

/* Returns the length of a path's folder, with its last slash. */
size_t folder_length(const char *path);

/* Whether the source is the file of this name. */
bool source_is_named(const byte_source *source, const char *name);

/* Opens a file in the folder of `own`, in memory of its arena; the caller closes it. It gives NULL
 * if there is none, or if the name has a path. `is_linked` says whether a symbolic link has led out
 * of the folder. */
wpx_status open_beside(const tiff_file *own, const char *name, byte_source **source,
                       bool *is_linked, wpx_error *error);

/* The same for a TIFF, which holds no descriptor. It gives NULL for any other file too. */
wpx_status open_tiff_beside(const tiff_file *own, const char *name, tiff_file **file,
                            bool *is_linked, wpx_error *error);

#endif
