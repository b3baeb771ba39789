/* The units in which files state their pixel sizes. */
#ifndef WPX_FORMAT_UNITS_H
#define WPX_FORMAT_UNITS_H

#define INCH 0.0254 /* in metres */

/* These return OME's symbol for a unit of length or of time, or NULL if it is unknown. length_unit
 * also gives the unit's size in metres. */
const char *length_unit(const char *name, double *metres);
const char *time_unit(const char *name);

#endif
