/* Encodes JPEG files through libjpeg-turbo. */
#ifndef WPX_CPU_ENCODE_JPEG_H
#define WPX_CPU_ENCODE_JPEG_H

#include "format/jpeg/write.h"
#include "pixel/cut.h"

/* Encodes a box as a JPEG file. The caller frees `*file`, also after a failure. */
wpx_status cpu_jpeg_encode(const jpeg_settings *settings, const encode_box *box, uint8_t **file,
                           size_t *size, wpx_error *error);

#endif
