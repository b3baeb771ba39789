/* Builds Huffman tables that suit one image (T.81, K.2), with libjpeg's choice at every tie.
 * jpeg_count:  a block for each unit_block, and a thread for each unit.
 * jpeg_tables: a block for each image, and a warp for each of its tables. */
#include "gpu/jpeg/encode/units.cuh"

KERNEL(ENCODE_THREADS, 8) jpeg_count(encode_args args)
{
    uint32_t *counts = (uint32_t *)shared_memory(), image = args.job_of_block[blockIdx.x];
    for (uint32_t i = threadIdx.x; i < 2 * TABLE_ENTRIES; i += ENCODE_THREADS)
        counts[i] = 0;
    __syncthreads(); /* waits until the counts are cleared */
    const encode_job *job = &args.jobs[image];
    const unit_block *units = &args.units[blockIdx.x];
    unit_place place = place_of_unit(job, blockIdx.x, threadIdx.x);
    symbol_sink sink = {counts + (place.chroma ? TABLE_ENTRIES : 0)};
    if (place.real)
        take_unit<COUNT_SYMBOLS>(&sink, units, dc_difference(units, &job->frame, place));
    __syncthreads(); /* waits until the counts are complete */
    for (uint32_t i = threadIdx.x; i < 2 * TABLE_ENTRIES; i += ENCODE_THREADS)
        if (counts[i])
            atomicAdd(&args.histograms[(size_t)image * 2 * TABLE_ENTRIES + i], counts[i]);
}

/* A tree has one symbol more than the real 256, which keeps the code of all ones from being used.
 * Counts of 32 bits make no code as long as DEEPEST. */
enum { TREE_SYMBOLS = 257, DEEPEST = 64 };

/* A lane reads and writes only its own symbols, until their depths are known. */
struct tree_shared {
    uint32_t weights[TREE_SYMBOLS]; /* of the tree that a symbol stands for; else 0 */
    uint16_t trees[TREE_SYMBOLS];
    uint8_t depths[TREE_SYMBOLS];
    uint16_t at_depth[DEEPEST], next_place[DEEPEST];
};
static_assert(4 * sizeof(tree_shared) <= TABLE_SHARED_BYTES, "what the host grants");

struct light_tree {
    uint32_t weight, symbol;
};

DEVICE light_tree lighter(light_tree one, light_tree other)
{
    bool first = one.weight != other.weight ? one.weight < other.weight : one.symbol > other.symbol;
    return first ? one : other;
}

/* Returns the lightest tree other than `but`, or a weight of UINT32_MAX if there is none. */
DEVICE light_tree lightest(const tree_shared *tree, uint32_t but)
{
    light_tree best = {UINT32_MAX, 0};
    for (uint32_t i = lane_number(); i < TREE_SYMBOLS; i += WARP)
        if (tree->weights[i] && i != but)
            best = lighter(best, {tree->weights[i], i});
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        best = lighter(best, {__shfl_xor_sync(WHOLE_WARP, best.weight, distance),
                              __shfl_xor_sync(WHOLE_WARP, best.symbol, distance)});
    return best;
}

DEVICE void find_depths(tree_shared *tree)
{
    for (;;) {
        light_tree first = lightest(tree, TREE_SYMBOLS), second = lightest(tree, first.symbol);
        if (second.weight == UINT32_MAX)
            return;
        for (uint32_t i = lane_number(); i < TREE_SYMBOLS; i += WARP) {
            if (tree->trees[i] == first.symbol || tree->trees[i] == second.symbol) {
                tree->trees[i] = (uint16_t)first.symbol;
                tree->depths[i]++;
                tree->weights[i] = i == first.symbol ? first.weight + second.weight : 0;
            }
        }
    }
}

/* Sorts the symbols by depth, and limits the codes to 16 bits (figures K.3 and K.4), on one
 * lane. */
DEVICE void list_symbols(tree_shared *tree, huffman_table *table)
{
    uint16_t *at_depth = tree->at_depth;
    for (uint32_t depth = 0; depth < DEEPEST; depth++)
        at_depth[depth] = 0;
    for (uint32_t i = 0; i < TREE_SYMBOLS; i++)
        at_depth[tree->depths[i]]++;
    for (uint32_t depth = 1, sum = 0; depth < DEEPEST; sum += at_depth[depth++])
        tree->next_place[depth] = (uint16_t)sum;
    for (uint32_t i = 0; i < TREE_SYMBOLS - 1; i++)
        if (tree->depths[i])
            table->symbols[tree->next_place[tree->depths[i]]++] = (uint8_t)i;

    uint32_t longest = DEEPEST - 1;
    while (longest > 16 || at_depth[longest] == 0) {
        if (at_depth[longest] == 0) {
            longest--;
            continue;
        }
        uint32_t shorter = longest - 2;
        while (at_depth[shorter] == 0)
            shorter--;
        at_depth[longest] -= 2;
        at_depth[longest - 1]++;
        at_depth[shorter + 1] += 2;
        at_depth[shorter]--;
    }
    at_depth[longest]--;
    for (uint32_t length = 1; length <= 16; length++)
        table->counts[length - 1] = (uint8_t)at_depth[length];
}

KERNEL(TABLE_THREADS, 4) jpeg_tables(encode_args args)
{
    int chroma = (int)warp_number() / 2, kind = (int)warp_number() % 2;
    if (chroma && args.jobs[blockIdx.x].frame.components == 1)
        return;
    tree_shared *tree = (tree_shared *)shared_memory() + warp_number();
    const uint32_t *counts = args.histograms + ((size_t)2 * blockIdx.x + chroma) * TABLE_ENTRIES +
                             (kind == HUFFMAN_AC ? FIRST_AC_ENTRY : 0);
    uint32_t symbols = kind == HUFFMAN_AC ? 256 : FIRST_AC_ENTRY;
    for (uint32_t i = lane_number(); i < TREE_SYMBOLS; i += WARP) {
        tree->weights[i] = i < symbols ? counts[i] : i == TREE_SYMBOLS - 1;
        tree->trees[i] = (uint16_t)i;
        tree->depths[i] = 0;
    }
    find_depths(tree);
    __syncwarp(); /* waits for all lanes' depths */
    if (lane_number() == 0) {
        coding_tables *set = &args.tables[blockIdx.x];
        list_symbols(tree, &set->tables[warp_number()]);
        assign_codes(set, chroma, kind);
    }
}
