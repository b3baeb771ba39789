/* What the host and the Zstandard encoder's kernels agree on.
 *
 * A chunk becomes one frame, with a part for each 128 KiB. zstd_clear and zstd_index note
 * where strings first occur, zstd_match turns each portion into
 * tokens with the Deflate encoder's matcher, zstd_code makes each part from the tokens of its
 * portions, and zstd_join lays the parts end to end. */
#ifndef WPX_GPU_ZSTD_ENCODE_LAYOUT_H
#define WPX_GPU_ZSTD_ENCODE_LAYOUT_H

#include "gpu/deflate/encode.h"
#include "gpu/zstd/jobs.h"

#define PART_PORTIONS (ZSTD_LARGEST_PART / PORTION_BYTES)
#define PARTS_OF(bytes) (((bytes) + ZSTD_LARGEST_PART - 1) / ZSTD_LARGEST_PART)
#define PART_HEADER_BYTES 3U
#define LONGEST_FRAME_HEADER 10U
#define FRAME_WINDOW_BITS 21U

#define PART_SHORTEST_MATCH 4U
#define PART_GROUP_MATCHES (32 / PART_SHORTEST_MATCH)

#define PART_THREADS 256U /* one for each value of a byte */
#define INDEX_SHARED_BYTES (2U << 10)
#define PART_SHARED_BYTES (20U << 10)

/* The room by which a part's headers and tables can exceed the size of its input. */
#define PART_SLACK 512U

typedef struct part_form {
    uint32_t type, stored_bytes;
} part_form;

/* A chunk's scratch has PART_SCRATCH for each part, and then LIST_BYTES for each. The first holds:
 *   a part_record;
 *   256 counts of literals for each portion;
 *   the marks of each group;
 *   PART_GROUP_MATCHES rows of a distance for each group, and PART_SLACK: later the coded part.
 * The lists have 8 bytes for each sequence and for the part's end. Until zstd_code writes them,
 * their room holds the indexes. */
typedef struct part_record {
    part_form form;
    uint8_t dense[PART_PORTIONS]; /* whether each portion has more of its strings indexed */
} part_record;

#define PART_SCRATCH(bytes)                                                                        \
    (sizeof(part_record) + PORTIONS_OF(bytes) * 256UL * sizeof(uint16_t) +                         \
     ((bytes) + 31) / 32 * (sizeof(portion_marks) + PART_GROUP_MATCHES * 4UL) + PART_SLACK)
#define LIST_BYTES(bytes) (((bytes) / PART_SHORTEST_MATCH + 1) * 8UL)
/* Sums one of those two over a chunk's parts. */
#define OVER_PARTS(size, bytes)                                                                    \
    ((PARTS_OF(bytes) - 1) * size(ZSTD_LARGEST_PART) + size(((bytes) - 1) % ZSTD_LARGEST_PART + 1))

#endif
