/* Encodes PNG files, with libdeflate for their compression. */
#ifndef WPX_CPU_ENCODE_PNG_H
#define WPX_CPU_ENCODE_PNG_H

#include "format/png/write.h"

/* Encodes a box as a PNG file. `level` is Deflate's, or 0 for the default. The caller frees
 * `*file`, also after a failure. */
wpx_status cpu_png_encode(const png_settings *settings, int level, const encode_box *box,
                          uint8_t **file, size_t *size, wpx_error *error);

#endif
