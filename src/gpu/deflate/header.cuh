/* Finds the code lengths of a section: fixed (RFC 1951, 3.2.6), or from its header (3.2.7). */
#ifndef WPX_GPU_DEFLATE_HEADER_CUH
#define WPX_GPU_DEFLATE_HEADER_CUH

#include "gpu/deflate/codes.cuh"

namespace deflate
{

/* A position in a chunk's input, which is the same in all threads. While bit <= end, the
 * CHUNK_INPUT_MARGIN bytes around it may be read. */
struct input_stream {
    const uint32_t *words; /* aligned to 16 bytes, so the stream starts within the first four */
    uint32_t bit, end;
};

constexpr uint32_t FIXED_LITERALS = 288, FIXED_DISTANCES = 32;

/* Sets the lengths of the fixed codes. Ends with a barrier. */
DEVICE void set_fixed_lengths()
{
    for (uint32_t i = threadIdx.x; i < FIXED_LITERALS + FIXED_DISTANCES; i += THREADS)
        shared()->lengths[i] = i < 144 ? 8 : i < 256 ? 9 : i < 280 ? 7 : i < 288 ? 8 : 5;
    __syncthreads();
}

/* Returns where a symbol's length lies in the header. They come in the order 16, 17, 18, 0, 8, 7,
 * 9, 6, 10, ..., 1, 15. */
DEVICE uint32_t header_place(uint32_t symbol)
{
    return symbol >= 16  ? symbol - 16
           : symbol >= 8 ? 2 * symbol - 12
           : symbol > 0  ? 19 - 2 * symbol
                         : 3;
}

/* Builds the code in which the header states its lengths, with one warp, and tells whether it is
 * valid. It borrows the memory of the distance code. */
DEVICE bool sort_header_code(const input_stream *in, uint32_t count)
{
    uint32_t place = lane_number() > 18 ? count : header_place(lane_number());
    uint32_t length = place < count ? peek(in->words, in->bit + 3 * place) & 7 : 0;
    return sort_symbols<1>(&length, false, &shared()->distance_code, shared()->distance_symbols);
}

/* A stretch of code lengths is a word: their count in the low half, a flag if the stretch states a
 * length rather than only repeats one, and above that the last length stated. */
constexpr uint32_t LENGTHS_COUNT = 0xffff, LENGTHS_STATED = 1 << 16, LENGTHS_SHIFT = 17;

DEVICE uint32_t join_lengths(uint32_t earlier, uint32_t later)
{
    return later + (later & LENGTHS_STATED ? earlier & LENGTHS_COUNT : earlier);
}

struct header_item {
    uint32_t bits, lengths;
};

/* `bits` start with the code of `found`. */
DEVICE header_item header_item_of(coded_symbol found, uint32_t bits)
{
    bits >>= found.length;
    if (found.symbol == 16)
        return {found.length + 2, 3 + (bits & 3)};
    if (found.symbol == 17)
        return {found.length + 3, (3 + (bits & 7)) | LENGTHS_STATED};
    if (found.symbol == 18)
        return {found.length + 7, (11 + (bits & 127)) | LENGTHS_STATED};
    return {found.length, 1 | LENGTHS_STATED | found.symbol << LENGTHS_SHIFT};
}

DEVICE header_item read_header_item(uint32_t bits)
{
    return header_item_of(find_symbol(&shared()->distance_code, shared()->distance_symbols, bits),
                          bits);
}

/* Tells whether the chain of items from thread 0 meets this thread's, and sets `taken` to where the
 * chain leaves the block. Each thread has read an item of `bits` bits at its own bit. Has one
 * barrier. */
DEVICE bool on_chain(uint32_t bits, uint32_t *taken)
{
    uint32_t next = lane_number() + bits, met = 1U << lane_number();
    for (uint32_t hops = 1; hops < WARP; hops *= 2) {
        uint32_t then_met = __shfl_sync(WHOLE_WARP, met, next % WARP);
        uint32_t then_next = __shfl_sync(WHOLE_WARP, next, next % WARP);
        if (next < WARP) {
            met |= then_met;
            next = then_next;
        }
    }
    shared()->header_exits[threadIdx.x] = (uint8_t)(next - WARP);
    __syncthreads();
    uint32_t entry = 0, own_entry = 0;
    for (uint32_t warp = 0; warp < WARPS; warp++) {
        if (warp == warp_number())
            own_entry = entry;
        entry = shared()->header_exits[warp * WARP + entry];
    }
    *taken = THREADS + entry;
    return __shfl_sync(WHOLE_WARP, met, own_entry) >> lane_number() & 1;
}

/* Reads `count` code lengths, 256 bits at a time with a thread on each bit. Ends with a barrier. */
DEVICE chunk_fault read_lengths(input_stream *in, uint32_t count)
{
    bool invalid = false;
    for (uint32_t so_far = 0, taken; (so_far & LENGTHS_COUNT) < count; in->bit += taken) {
        if (in->bit > in->end)
            return CHUNK_SHORT;
        header_item item = read_header_item(peek(in->words, in->bit + threadIdx.x));
        bool real = on_chain(item.bits, &taken);
        scan_result scan =
            block_scan<join_lengths, WARPS>(real ? item.lengths : 0, shared()->totals);
        uint32_t before = join_lengths(so_far, scan.before);
        uint32_t after = join_lengths(before, item.lengths);
        uint32_t first = before & LENGTHS_COUNT, end = after & LENGTHS_COUNT;
        if (real && first < count) {
            invalid |= end > count || !(after & LENGTHS_STATED);
            for (uint32_t i = first; after >> LENGTHS_SHIFT && i < min(end, count); i++)
                shared()->lengths[i] = (uint8_t)(after >> LENGTHS_SHIFT);
            if (end >= count)
                shared()->header_end = in->bit + threadIdx.x + item.bits;
        }
        so_far = join_lengths(so_far, scan.total);
    }
    if (__syncthreads_or(invalid))
        return CHUNK_CORRUPT;
    in->bit = shared()->header_end;
    return CHUNK_SOUND;
}

DEVICE chunk_fault read_dynamic_header(input_stream *in, uint32_t *literals, uint32_t *distances)
{
    uint32_t counts = peek(in->words, in->bit), own_lengths = 4 + (counts >> 10 & 15);
    *literals = 257 + (counts & 31);
    *distances = 1 + (counts >> 5 & 31);
    in->bit += 14;
    for (uint32_t i = threadIdx.x; i < sizeof shared()->lengths; i += THREADS)
        shared()->lengths[i] = 0;
    bool invalid = warp_number() == 0 && !sort_header_code(in, own_lengths);
    if (__syncthreads_or(invalid) || *literals > 286 || *distances > 30)
        return CHUNK_CORRUPT;
    in->bit += 3 * own_lengths;
    return read_lengths(in, *literals + *distances);
}

} // namespace deflate

#endif
