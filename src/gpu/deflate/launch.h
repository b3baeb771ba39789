/* For users of gpu_deflate that decide themselves which streams are spread over many blocks. */
#ifndef WPX_GPU_DEFLATE_LAUNCH_H
#define WPX_GPU_DEFLATE_LAUNCH_H

#include <stddef.h>

/* Returns the scratch that makes gpu_deflate spread a stream, a multiple of 16. It is 0 where the
 * stream is too short to gain, or too long for the scratch cap. */
size_t deflate_spread_bytes(size_t input_bytes, size_t capacity);

#endif
