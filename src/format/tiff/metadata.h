/* What a file says about its pixels. The caller holds the open file's lock. */
#ifndef WPX_FORMAT_TIFF_METADATA_H
#define WPX_FORMAT_TIFF_METADATA_H

#include "format/tiff/series.h"

/* Gives the metadata of a level of `series`, or of a lone page if `series` is NULL. */
wpx_status level_metadata(tiff_series *series, const tiff_level *level, wpx_metadata *metadata,
                          wpx_error *error);

/* Reads a tag's first value. Without the tag, `value` stays as it is. */
wpx_status record_real(const page_record *record, uint16_t code, double *value, wpx_error *error);

/* Sets the pixel size that XResolution and YResolution give, in `unit`; with NULL, in
 * ResolutionUnit's. */
wpx_status resolution_steps(const page_record *record, const char *unit, series_facts *facts,
                            wpx_error *error);

/* Sets the pixel size that an electron microscope's tag gives; NaN if there is such a tag without
 * one, since the resolution tags are then a screen's. */
wpx_status electron_steps(page_record *record, series_facts *facts, wpx_error *error);

/* Sets the transform or the control points, for the page's own size, and the coordinate system. */
wpx_status geo_metadata(const page_record *record, wpx_metadata *metadata, wpx_error *error);

/* After geo_metadata: sets the colour table, what is known of the bands, and the items. */
wpx_status gdal_metadata(const page_record *record, wpx_metadata *metadata, wpx_error *error);

/* Gives the record of a level's mask band, or NULL. `series` is NULL for a lone page. */
wpx_status find_mask_band(const tiff_series *series, const tiff_level *level, page_record **mask,
                          wpx_error *error);

/* The part of level_metadata that fills in the pixel sizes. */
wpx_status level_pixel_sizes(tiff_series *series, const tiff_level *level, wpx_metadata *metadata,
                             wpx_error *error);

#endif
