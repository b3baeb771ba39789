/* What the Zstandard kernels (RFC 8878) share with each other and with the host.
 *
 * A Zstandard block is a "part" here, so that "block" always means CUDA's. zstd_survey lists the
 * parts of each chunk, zstd_entropy decodes the literals and sequences of all parts side by side,
 * and zstd_execute makes the output from them.
 *
 * A chunk's scratch memory holds a zstd_list, room for its parts, and a pool for their sequences
 * and decoded literals. */
#ifndef WPX_GPU_ZSTD_JOBS_H
#define WPX_GPU_ZSTD_JOBS_H

#include "gpu/chunks/jobs.h"

#define ZSTD_LARGEST_PART (128U << 10)

/* The parts that a chunk may have. The format's smallest window makes parts of 1 KiB, and libzstd
 * splits none much finer. */
#define ZSTD_MOST_PARTS(capacity) ((capacity) / 1024 + 32)
/* The size of a chunk's pool. A sequence takes 8 bytes and yields 3 or more; a literal takes 1 and
 * yields 1. A part adds a closing sequence, and padding. */
#define ZSTD_POOL_BYTES(capacity) (((capacity) / 3 + 2 * ZSTD_MOST_PARTS(capacity)) * 8)

#define ZSTD_SURVEY_THREADS 32
#define ZSTD_ENTROPY_WARPS 4
#define ZSTD_ENTROPY_SHARED_BYTES (27 << 10)
#define ZSTD_EXECUTE_THREADS 512
#define ZSTD_EXECUTE_SHARED_BYTES (30 << 10)

/* One part, as zstd_survey lists it. Places are offsets into the chunk's input. */
typedef struct zstd_part {
    uint32_t flags;
    uint32_t literals, literal_count; /* the place of the literals, and their number */
    uint32_t literals_end;
    uint32_t tree;                      /* its own Huffman tree, or the one that it reuses */
    uint32_t sequences, sequence_count; /* the place of the byte of modes, and their count */
    uint32_t tables[3];                 /* for each table, the byte of modes that last set it */
    uint32_t end;
    uint32_t pool;          /* an offset into the scratch memory: sequences, then literals */
    uint32_t content_bytes; /* the size that the frame's header states */
    /* zstd_entropy sets these two if there are sequences. */
    uint32_t output_bytes;
    uint32_t recent[3]; /* the repeat offsets after it; see sequence.cuh */
} zstd_part;

typedef struct zstd_list {
    uint32_t count;
    uint32_t padding;
} zstd_list;

typedef struct zstd_args {
    chunk_args chunks;
    uint32_t shares; /* a chunk's parts are dealt out in turn to this many decoders of each kind */
    uint32_t sequence_blocks; /* zstd_entropy's blocks for sequences; the rest take literals */
} zstd_args;

#endif
