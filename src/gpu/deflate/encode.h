/* What the host and the Deflate encoder's kernels agree on, and all that can be tuned.
 *
 * A chunk is cut into portions. deflate_match turns each into tokens, deflate_plan joins portions
 * into sections (the format's blocks) and gives each its codes, deflate_place finds the bit at
 * which each portion starts, and deflate_emit writes it there. */
#ifndef WPX_GPU_DEFLATE_ENCODE_H
#define WPX_GPU_DEFLATE_ENCODE_H

#include "gpu/encode/jobs.h"

/* A group is 32 bytes: a warp's share of a step of matching, and a thread's share of a portion. */
#define PORTION_THREADS 512U
#define PORTION_BYTES (PORTION_THREADS * 32)
#define PORTION_HISTORY 16384U /* how far before a portion the hashes reach; whole steps */
#define GROUP_MATCHES 11U

/* The sizes of the two hash tables, whose keys are a few and 8 bytes of input. */
#define SHORT_HASH_BITS 11U
#define LONG_HASH_BITS 11U
#define LONG_HASH_STRIDE 4U /* entering fewer places keeps them for longer */

/* Distances that are tried everywhere: one byte, the likeliest size of a pixel, and one row. */
#define FIXED_DISTANCES 3U
#define PIXEL_SIZES {2, 3, 4, 6, 8, 12, 16}
#define PIXEL_SIZE_COUNT 7U
/* How many of the matches of 8 bytes or more that hashes find in a group are extended. */
#define GROUP_EXTENSIONS 4U
#define COVERING_MATCH 8U /* a lane drops its own match once another's gives it this much */
#define RECENT_MATCH 32U
#define AMPLE_MATCH 258U /* with a match this long, the hashes are not asked */

/* Estimated costs, in eighths of a bit. A match also costs its distance's extra bits. */
#define HASHED_MATCH_COST 76
#define FIXED_MATCH_COST 56
#define LEAST_LITERAL_COST 4U

/* A section ends at each multiple of SPAN_PORTIONS portions, and before it exceeds
 * SECTION_TOKENS. */
#define SPAN_PORTIONS 32U
#define SECTION_TOKENS 24576U
#define PLAN_THREADS 128U

/* One numbering holds the symbols of literals and lengths, and then those of distances. */
#define FIRST_DISTANCE_SYMBOL 288U
#define ALL_SYMBOLS (FIRST_DISTANCE_SYMBOL + 32)
#define SECTION_HEADER_WORDS 76U

/* A portion's part of the scratch. After it come a portion_marks for each group, and GROUP_MATCHES
 * rows of a word for each group. */
typedef struct portion_record {
    uint32_t counts[ALL_SYMBOLS];
    uint32_t tokens, sum, weighted_sum; /* the sums are Adler-32's */

    uint32_t leader; /* the first portion of its section */
    uint32_t bits;   /* with the section's header and end, where it has them; 0 if it is stored */
    uint32_t ends_section;

    uint32_t first_bit, end_bit;
    uint32_t checksum; /* set only in the last portion */

    /* These are set only in the first portion of a section. */
    uint32_t header_bits, header[SECTION_HEADER_WORDS];
    uint32_t codes[ALL_SYMBOLS];
} portion_record;

/* A bit for each byte of a group at which a token starts, and for each at which a match does. */
typedef struct portion_marks {
    uint32_t tokens, matches;
} portion_marks;

#define PORTIONS_OF(bytes) (((bytes) + PORTION_BYTES - 1) / PORTION_BYTES)
#define PORTION_SCRATCH(bytes)                                                                     \
    (sizeof(portion_record) + ((bytes) + 31) / 32 * (sizeof(portion_marks) + GROUP_MATCHES * 4UL))

typedef struct match_memory {
    /* The history, then the portion. A comparison may run 12 bytes for each lane past the end. */
    uint32_t window[(PORTION_HISTORY + PORTION_BYTES + 400) / 4];
    uint32_t short_table[1 << SHORT_HASH_BITS], long_table[1 << LONG_HASH_BITS];
    /* For each fixed distance: which bytes of a group differ from those that far back, the first in
     * the top bit; and how many bytes after the group are the same. */
    uint32_t changes[FIXED_DISTANCES][PORTION_THREADS];
    uint16_t same_after[FIXED_DISTANCES][PORTION_THREADS];

    uint16_t exits[PORTION_THREADS]; /* where a parse that gets to this byte leaves its group */
    uint32_t entries[PORTION_THREADS / 32];
    uint32_t walked; /* where the first token begins that is not in an earlier step */

    uint32_t counts[ALL_SYMBOLS], byte_counts[256];
    uint8_t literal_costs[256];
    uint32_t pixel_votes[PIXEL_SIZE_COUNT], sampled, sampled_cost, tokens, sum, weighted_sum;
} match_memory;

/* What finding a Huffman code's lengths needs. */
typedef struct tree_memory {
    uint32_t keys[FIRST_DISTANCE_SYMBOL], sorted[FIRST_DISTANCE_SYMBOL];
    uint32_t weights[FIRST_DISTANCE_SYMBOL];
    uint16_t parents[2 * FIRST_DISTANCE_SYMBOL];
    uint32_t used;
} tree_memory;

typedef struct plan_memory {
    uint32_t counts[ALL_SYMBOLS], codes[ALL_SYMBOLS];
    tree_memory tree;
    uint8_t lengths[ALL_SYMBOLS];

    /* The header's own code, and what it encodes: a symbol, with its extra bits above. */
    uint32_t item_counts[20], item_codes[20];
    uint8_t item_lengths[20];
    uint16_t items[ALL_SYMBOLS];

    uint32_t header[SECTION_HEADER_WORDS], header_bits;
    uint32_t dynamic_bits, fixed_bits;
} plan_memory;

typedef struct emit_memory {
    /* No byte takes more than 16 bits. */
    uint32_t words[PORTION_BYTES / 2 + SECTION_HEADER_WORDS + 8];
    uint32_t codes[ALL_SYMBOLS];
    uint32_t totals[PORTION_THREADS / 32];
} emit_memory;

#endif
