/* What the host tells the JPEG encoder's kernels, and what they tell each other.
 *
 * A unit_block holds ENCODE_THREADS units, which make m whole MCUs. Its unit number n is unit n / m
 * of MCU n % m, so that a warp's units are of one component, and alike. */
#ifndef WPX_GPU_JPEG_ENCODE_JOBS_H
#define WPX_GPU_JPEG_ENCODE_JOBS_H

#include <assert.h>

#include "format/jpeg/write.h"
#include "pixel/cut.h"

/* An MCU has 1, 3, 4 or 6 units. */
enum { ENCODE_THREADS = 192, TABLE_THREADS = 128 };

/* Several blocks of jpeg_transform share a unit_block, each with fewer components. Chroma has fewer
 * coefficients to code than luma, and its blocks then make room as soon as they are done. On an
 * H200, blocks of 32 threads are no quicker. */
enum { TRANSFORM_THREADS = 64, TRANSFORM_SPLIT = ENCODE_THREADS / TRANSFORM_THREADS };
static_assert(ENCODE_THREADS % TRANSFORM_THREADS == 0, "the blocks fill a unit_block");

/* A table's entries are DC sizes and then AC symbols. */
enum { FIRST_AC_ENTRY = 16, TABLE_ENTRIES = FIRST_AC_ENTRY + 256 };

typedef struct coding_tables {
    uint32_t codes[2][TABLE_ENTRIES]; /* for luma and chroma: code << 8 | length */
    huffman_table tables[4];          /* in the order of the file: DC, AC, DC, AC */
    uint32_t symbol_counts[4];
} coding_tables;

typedef struct encode_job {
    encode_box box;
    jpeg_frame frame;
    uint32_t first_block, blocks;
    uint32_t frame_size, scan_size;
    uint8_t frame_bytes[JPEG_FRAME_BYTES], scan_bytes[JPEG_SCAN_BYTES];
} encode_job;

/* What a block publishes for the blocks after it. Each field is 0 until it is published. */
typedef struct block_records {
    uint64_t phase; /* bits since a byte boundary that is known */
    uint64_t tail;  /* the block's last bits, which do not fill a byte */
    uint64_t bytes;
} block_records;

enum { UNIT_CODED = 1, UNIT_WORDS = 32 };

/* What jpeg_transform leaves of each unit. Where the Huffman tables are known by then, it codes the
 * AC coefficients at once: blocks of jpeg_emit wait for each other, and so should all be quick. */
typedef struct unit_block {
    /* The coefficients in zigzag order, two to a word. A word of zeros is left unwritten, unless it
     * is the unit's first. A coded unit has its DC, and from the second word on its codes; the last
     * of those are the low bits of their word. */
    uint32_t words[UNIT_WORDS][ENCODE_THREADS];
    /* A bit for each AC coefficient that is not 0; or for a coded unit, UNIT_CODED and above it the
     * number of bits. */
    uint64_t contents[ENCODE_THREADS];
} unit_block;

typedef struct encode_args {
    const encode_job *jobs;
    const uint32_t *job_of_block;
    /* [2][64], in zigzag order: of 8 times each quantiser, and just large enough that a half
     * rounds away from zero. */
    const float *reciprocals;
    unit_block *units;
    uint32_t *histograms;  /* [image][2][TABLE_ENTRIES], if `optimize` */
    coding_tables *tables; /* for each image if `optimize`, else one */
    bool optimize;

    /* jpeg_transform clears two records for each unit_block: these, and a set for a second run. */
    block_records *records;
    uint32_t *tickets; /* uploaded as 0 */
    const uint8_t *preamble;
    uint32_t preamble_size;
    uint8_t *output; /* the files, one after another; nothing is written past `capacity` */
    uint64_t capacity;
    uint8_t *twin;  /* pinned memory that gets a copy of `output`, or NULL */
    uint64_t *ends; /* where each file ends in `output`; in host memory */
} encode_args;

enum {
    TRANSFORM_SHARED_BYTES = 64 * TRANSFORM_THREADS * 2,
    COUNT_SHARED_BYTES = 2 * TABLE_ENTRIES * 4,
    TABLE_SHARED_BYTES = 4 * 2064,
    /* A block's bits are put together a part at a time. Few blocks have a second part. */
    PART_WORDS = ENCODE_THREADS * 16,
    EMIT_SHARED_BYTES = PART_WORDS * 4 + PART_WORDS / 2 + 3328
};

/* Fills `codes` from one of the set's tables (T.81, C.2). `kind` is HUFFMAN_DC or HUFFMAN_AC. */
PORTABLE void assign_codes(coding_tables *set, int chroma, int kind)
{
    const huffman_table *table = &set->tables[2 * chroma + kind];
    uint32_t *codes = set->codes[chroma] + (kind == HUFFMAN_AC ? FIRST_AC_ENTRY : 0);
    uint32_t code = 0, next = 0;
    for (uint32_t length = 1; length <= 16; length++, code *= 2)
        for (uint32_t i = 0; i < table->counts[length - 1]; i++)
            codes[table->symbols[next++]] = code++ << 8 | length;
    set->symbol_counts[2 * chroma + kind] = next;
}

#endif
