/* Files without a name, for bytes that must wait. */
#ifndef WPX_SOURCE_TEMPORARY_H
#define WPX_SOURCE_TEMPORARY_H

/* Opens a nameless file in TMPDIR, for reading and writing. Gives its descriptor, or -1 and errno.
 */
int temporary_open(void);

#endif
