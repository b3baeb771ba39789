/* What the LZW encoders of both routes know of the format. */
#ifndef WPX_GPU_LZW_CODES_H
#define WPX_GPU_LZW_CODES_H

#define LZW_CLEAR 256U
#define LZW_END 257U
#define LZW_FIRST_ENTRY 258U
/* The codes between two clears, as libtiff writes them. */
#define LZW_SEGMENT_CODES 3836U

/* The largest stream for `bytes` of input: a 12-bit code for each byte, and a clear for each
 * segment and each portion of a chunk. */
#define LZW_BOUND(bytes) ((bytes) + (bytes) / 2 + (bytes) / 1024 + 16)

#endif
