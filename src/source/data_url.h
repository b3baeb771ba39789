/* URLs that hold their own bytes (RFC 2397), as browsers read them. */
#ifndef WPX_SOURCE_DATA_URL_H
#define WPX_SOURCE_DATA_URL_H

#include "warpix.h"

/* Whether a path is a data: URL. A file of that name stays a file. */
bool is_data_url(const char *path);

/* Gives the URL's bytes. The caller frees them, also after a failure. */
wpx_status data_url_decode(const char *url, uint8_t **bytes, size_t *size, wpx_error *error);

#endif
