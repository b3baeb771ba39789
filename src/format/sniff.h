/* Tells formats apart by their first bytes. */
#ifndef WPX_FORMAT_SNIFF_H
#define WPX_FORMAT_SNIFF_H

#include "source/source.h"

/* Succeeds for a JPEG, and otherwise says what the source holds instead. */
wpx_status sniff_jpeg(byte_source *source, wpx_error *error);

#endif
