/* The three tables of a sequences section (RFC 8878, 3.1.1.3.2). */
#ifndef WPX_GPU_ZSTD_CODES_CUH
#define WPX_GPU_ZSTD_CODES_CUH

#include "gpu/zstd/fse.cuh"

namespace zstd
{

struct code_rules {
    uint8_t symbols, most_accuracy, predefined_accuracy;
    uint8_t extra_bits[FSE_SYMBOLS];
    int16_t predefined[FSE_SYMBOLS];
};

/* clang-format off */
static __device__ const code_rules rules_of[3] = {
    {36, 9, 6,
     {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
      1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16},
     {4, 3, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 1, 1, 1,
      2, 2, 2, 2, 2, 2, 2, 2, 2, 3, 2, 1, 1, 1, 1, 1, -1, -1, -1, -1}},
    {32, 8, 5,
     {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15,
      16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31},
     {1, 1, 1, 1, 1, 1, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1,
      1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1}},
    {53, 9, 6,
     {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
      0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
      1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16},
     {1, 4, 3, 2, 2, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1,
      1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
      1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1, -1, -1}}};
/* clang-format on */

/* A part's three tables lie in one array: 512 entries for literal lengths, 256 for offsets, and 512
 * for match lengths. */
constexpr uint32_t CODE_ENTRIES = 1280;

DEVICE uint32_t table_start(uint32_t kind)
{
    return kind == LITERAL_LENGTHS ? 0 : kind == OFFSETS ? 512 : 768;
}

/* Writes each symbol's least length. A symbol's range starts where the previous symbol's ends. */
DEVICE void find_baselines(uint32_t kind, uint32_t least, uint32_t *baselines)
{
    for (uint32_t symbol = lane_number(); symbol < FSE_SYMBOLS; symbol += WARP) {
        uint32_t range = 1U << rules_of[kind].extra_bits[symbol];
        uint32_t end = least + warp_scan<plus>(range);
        baselines[symbol] = end - range;
        least = last_lane_of(end);
    }
}

/* Reads a table's description in this `mode` at `at`, and moves past it. Tells whether it is
 * valid. */
DEVICE bool read_mode(const chunk &from, uint32_t kind, uint32_t mode, uint32_t &at,
                      distribution &shares, uint32_t &accuracy)
{
    const code_rules &rules = rules_of[kind];
    accuracy = mode == PREDEFINED ? rules.predefined_accuracy : 0;
    if (mode == ONE_SYMBOL && from.input[at++] >= rules.symbols)
        return false;
    if (mode == DESCRIBED) {
        description found =
            read_counts(from.input + at, rules.symbols, rules.most_accuracy, shares);
        if (!found.bytes)
            return false;
        accuracy = found.accuracy;
        at += found.bytes;
    }
    return at <= from.job->input_bytes;
}

/* Builds one of a part's tables with a warp, and tells whether it is valid. `at` is where the
 * part's own description of the table would be, and moves past it. A repeated table is built again
 * from the part that set it, where it lies behind the descriptions of the earlier kinds. */
DEVICE bool load_table(const chunk &from, const zstd_part &part, uint32_t kind, uint32_t &at,
                       distribution &shares, uint32_t *table, uint32_t &accuracy)
{
    const code_rules &rules = rules_of[kind];
    uint32_t source = part.tables[kind], modes = from.input[source];
    bool own = source == part.sequences;
    uint32_t place = own ? at : source + 1;
    for (uint32_t passed = own ? kind : 0; passed <= kind; passed++)
        if (!read_mode(from, passed, mode_of(modes, passed), place, shares, accuracy))
            return false;
    if (own)
        at = place;

    __syncwarp(); /* the previous table and counts have been used */
    if (mode_of(modes, kind) == PREDEFINED)
        for (uint32_t symbol = lane_number(); symbol < FSE_SYMBOLS; symbol += WARP)
            shares.counts[symbol] = rules.predefined[symbol];
    if (mode_of(modes, kind) != ONE_SYMBOL)
        build_table(shares, accuracy, table);
    else if (lane_number() == 0)
        table[0] = from.input[place - 1] << 16;
    for (uint32_t state = lane_number(); state < 1U << accuracy; state += WARP)
        table[state] |= rules.extra_bits[symbol_of(table[state])] << 8;
    return true;
}

} // namespace zstd

#endif
