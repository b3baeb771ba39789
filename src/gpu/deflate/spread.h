/* What the host tells the kernels that spread one long zlib stream over many blocks.
 *
 * The input is cut into sectors. A sector's span is the sections from its first dynamic header up
 * to the first one in a later sector.
 *
 *   deflate_survey  guesses where each span starts, and counts its bytes
 *   deflate_chain   keeps the spans that continue each other from the stream's start
 *   deflate_expand  decodes each to cells: bytes, and pointers into the unknown window before it
 *   deflate_tails   resolves the cells that windows consist of, in two launches
 *   deflate_gather  makes bytes of all cells, and compares the checksum
 *
 * These kernels report no fault. Whatever they do not finish, deflate_decode decodes from the
 * start, so no result depends on a guess. */
#ifndef WPX_GPU_DEFLATE_SPREAD_H
#define WPX_GPU_DEFLATE_SPREAD_H

#include "gpu/deflate/jobs.h"

enum {
    SPREAD_SMALLEST_SECTOR = 8 << 10,
    SPREAD_LARGEST_SECTOR = 64 << 10,
    SPREAD_STREAMS = 64, /* for one launch */
    TAIL_THREADS = 1024,
    SPAN_PARTS = 4 /* the blocks of deflate_gather that share a span */
};

/* deflate_gather leaves this as a job's fault, and deflate_decode then only clears it. */
#define DEFLATE_FINISHED 0xffU

typedef struct deflate_span {
    uint32_t start, end; /* bits, as in input_stream; both 0 if the sector has no span */
    uint32_t bytes;      /* after deflate_chain, 0 if the span is not part of the stream */
    uint32_t offset;     /* of its output; set by deflate_chain */
    uint32_t is_last;
} deflate_span;

/* A job's scratch starts with this. A span for each SPREAD_SMALLEST_SECTOR follows, and then a
 * 16-bit cell for each byte of the capacity. */
typedef struct spread_record {
    uint32_t failed; /* the spans do not make up a sound stream */
    uint32_t bytes, checksum;
    uint32_t sum, weighted_sum, blocks_done; /* of deflate_gather */
} spread_record;

typedef struct spread_stream {
    uint32_t job;
    uint32_t first_sector, sectors; /* `first_sector` counts through the launch's streams */
    uint32_t cells;                 /* their offset in the job's scratch */
} spread_stream;

typedef struct spread_args {
    deflate_args deflate;
    uint32_t sector_bytes;
    uint32_t group_sectors, groups; /* of deflate_tails; `groups` is the most that a stream has */
    uint32_t across_groups;         /* its second launch */
    uint32_t count;
    spread_stream streams[SPREAD_STREAMS];
} spread_args;

/* What deflate_survey has in shared memory behind deflate_shared. */
typedef struct survey_shared {
    uint32_t candidates[DEFLATE_THREADS];
    /* For each thread, a look-up table of its candidate's own code: 8 * symbol + length. */
    uint8_t tables[128][DEFLATE_THREADS];
    uint32_t count, nearest;
} survey_shared;

#endif
