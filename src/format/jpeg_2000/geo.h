/* A JP2 file's place on the Earth. */
#ifndef WPX_FORMAT_JPEG_2000_GEO_H
#define WPX_FORMAT_JPEG_2000_GEO_H

#include "format/open_file.h"

/* Sets the transform and the EPSG code from GeoJP2 or, failing that, from GMLJP2, as GDAL does.
 * Damaged boxes give no value. */
wpx_status j2k_read_geo(wpx_file *file, wpx_metadata *metadata, wpx_error *error);

#endif
