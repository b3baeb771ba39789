/* Builds a wave's Huffman look-up tables, and clears the memory that must start as zero.
 * Grid:   a block for each pair of tables, then one for each CLEARED_PER_BLOCK bytes.
 * Thread: one entry of each of its pair's tables.
 * Trusts: the tables (the host checked that their codes fit their lengths). */
#include "gpu/jpeg/huffman.cuh"

static_assert((int)PREPARE_THREADS == (int)LOOKUP_SIZE, "a thread for each entry");

struct prepare_shared {
    huffman_ranges ranges[2];
    uint32_t code[2][LOOKUP_SIZE];
};
static_assert(sizeof(prepare_shared) <= sizeof(huffman_lookup), "what the host grants");

DEVICE void find_range(const huffman_table *table, uint32_t length, huffman_ranges *ranges)
{
    uint32_t next_code = 0, symbols = 0;
    for (uint32_t i = 0; i < 16; i++) {
        uint32_t count = table->counts[i];
        if (i < length) {
            next_code = 2 * next_code + count;
            symbols += count;
        }
    }
    ranges->limit[length - 1] = next_code << (16 - length);
    ranges->base[length - 1] = (int)symbols - (int)next_code;
}

/* Returns the skip entry for LOOKUP_BITS bits. Its long step takes symbols while their codes lie
 * within those bits and the unit goes on. */
DEVICE uint32_t skip_entry(const prepare_shared *shared, uint32_t kind, uint32_t index)
{
    uint32_t first = shared->code[kind][index];
    /* Invalid codes get an entry too, since a decoder that is out of step meets them often. */
    if (index << (16 - LOOKUP_BITS) >= shared->ranges[kind].limit[15])
        return skip_of_code(code_entry(kind, INVALID_LENGTH, 0));
    uint32_t advance = byte_of(first, 2), bits = byte_of(first, 3);
    while (first != 0 && advance < 64 && bits < LOOKUP_BITS) {
        uint32_t next = shared->code[HUFFMAN_AC][(index << bits) % LOOKUP_SIZE];
        uint32_t more = byte_of(next, 2);
        if (next == 0 || bits + code_length(next) > LOOKUP_BITS ||
            (more != END_OF_UNIT && advance + more > 64))
            break;
        advance += more;
        bits += byte_of(next, 3);
    }
    return bits | (skip_of_code(first) & 0xffff00) | advance << 24;
}

DEVICE void build_lookup(const huffman_pair *pair, huffman_lookup *lookup)
{
    prepare_shared *shared = (prepare_shared *)shared_memory();
    uint32_t thread = threadIdx.x;
    if (thread < 2 * 256)
        shared->ranges[thread / 256].symbols[thread % 256] =
            pair->tables[thread / 256].symbols[thread % 256];
    else if (thread < 2 * 256 + 2 * 16)
        find_range(&pair->tables[thread / 16 % 2], thread % 16 + 1,
                   &shared->ranges[thread / 16 % 2]);
    __syncthreads(); /* waits for the ranges */

    for (uint32_t kind = 0; kind < 2; kind++) {
        const huffman_ranges *ranges = &shared->ranges[kind];
        uint32_t entry = search_code(ranges, kind, thread << (16 - LOOKUP_BITS));
        lookup->code[kind][thread] = shared->code[kind][thread] =
            code_length(entry) <= LOOKUP_BITS ? entry : 0;
        uint32_t top = search_code(ranges, kind, TOP_PREFIX + thread);
        lookup->top[kind][thread] = top;
        if (kind == HUFFMAN_AC)
            lookup->skip_ac[TOP_ENTRY + thread] = skip_of_code(top);
    }
    block_copy(lookup->ranges, shared->ranges, sizeof shared->ranges, PREPARE_THREADS);
    __syncthreads(); /* waits for the code entries */

    lookup->skip_dc[thread] = skip_entry(shared, HUFFMAN_DC, thread);
    if (thread < TOP_ENTRY)
        lookup->skip_ac[thread] = skip_entry(shared, HUFFMAN_AC, thread);
}

KERNEL(PREPARE_THREADS, 1) jpeg_prepare(jpeg_args args)
{
    if (blockIdx.x < args.pair_count) {
        build_lookup(&args.pairs[blockIdx.x], &args.lookups[blockIdx.x]);
        return;
    }
    size_t first = (blockIdx.x - args.pair_count) * CLEARED_PER_BLOCK;
    for (size_t at = first + threadIdx.x * sizeof(uint4);
         at < first + CLEARED_PER_BLOCK && at < args.cleared_bytes;
         at += PREPARE_THREADS * sizeof(uint4))
        ((uint4 *)args.tickets)[at / sizeof(uint4)] = make_uint4(0, 0, 0, 0);
}
