/* How the LZW encoder shares a chunk among warps, and its tuning. */
#ifndef WPX_GPU_LZW_ENCODE_H
#define WPX_GPU_LZW_ENCODE_H

#include <stdint.h>

#include "gpu/lzw/codes.h"

/* A chunk is cut into equal portions of at most this size. */
#define LZW_ENCODE_PORTION 44000U
/* Portions are joined until they would fill about this many tables. */
#define LZW_GROUP_TABLES 10U
/* A portion is flat if no more than one word in this many differs from the one before. */
#define LZW_FLAT_WORDS 16U
/* The hash table's buckets, of four entries each. Fewer let more warps run, and take more
 * probes. */
#define LZW_BUCKETS 1472U
/* The input that a warp keeps in shared memory; a multiple of 512. */
#define LZW_STAGE_BYTES 1024U
/* A lane leaves a string of this length to the whole warp. */
#define LZW_LANE_STRING 24U
/* Strings are taken one by one while the recent ones average this length. */
#define LZW_LONG_AVERAGE 20U
/* The long strings that a warp remembers, and the bytes between the codes that it keeps of them. */
#define LZW_TRAILS 8U
#define LZW_TRAIL_STEP 8U
#define LZW_PACK_THREADS 256U

#define LZW_PORTIONS(bytes) (((bytes) + LZW_ENCODE_PORTION - 1) / LZW_ENCODE_PORTION)
#define LZW_TRAIL_MARKS(bytes)                                                                     \
    (((bytes) < LZW_SEGMENT_CODES ? (bytes) : LZW_SEGMENT_CODES) / LZW_TRAIL_STEP + 1)

/* The code counts of one portion. A chunk's scratch holds a tally for each portion, then a uint16_t
 * for each byte, which receives the codes, then each portion's marks. */
typedef struct lzw_tally {
    uint32_t alone; /* codes of the portion by itself; an estimate if it is flat */
    uint32_t codes; /* of the group that it starts; 0 inside a group, or while it is not parsed */
} lzw_tally;

typedef struct lzw_encode_shared {
    uint32_t slots[4 * LZW_BUCKETS];
    uint8_t stage[LZW_STAGE_BYTES];
} lzw_encode_shared;

#endif
