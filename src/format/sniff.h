/* Tells formats apart by their first bytes. */
#ifndef WPX_FORMAT_SNIFF_H
#define WPX_FORMAT_SNIFF_H

#include "source/source.h"

typedef enum file_format { FORMAT_JPEG, FORMAT_TIFF } file_format;

/* Says what the source holds, if it is neither. */
wpx_status sniff_format(byte_source *source, file_format *format, wpx_error *error);

/* Succeeds for a JPEG, and otherwise says what the source holds instead. */
wpx_status sniff_jpeg(byte_source *source, wpx_error *error);

#endif
