/* Decompresses LZW (TIFF 6.0, section 13), a segment at a time: the codes between two clears.
 * Grid:   a block for each chunk.
 * Block:  extracts all codes of a segment, as their widths depend only on their number; finds each
 *         string's length and first byte, which complete the table; then writes the strings.
 * Thread: a column of codes in the first step, consecutive codes in the second, and an equal share
 *         of the output in the third, however long the strings are.
 * Trusts: the job. A code that is used refers to an earlier slot, so every chain ends.
 * Edge:   like libtiff, it ignores all that follows the last byte that is needed. */
#include "gpu/chunks/jobs.h"
#include "gpu/device.cuh"
#include "gpu/lzw/layout.h"

namespace lzw
{

constexpr uint32_t CLEAR = 256, END = 257, FIRST_ENTRY = 258;
/* libtiff lets a clear be late until its table has 5,119 entries; the last code completes none. */
constexpr uint32_t LAST_STOP = 5120;
/* Odd, so that a warp's consecutive shares start in different banks. */
constexpr uint32_t CODES_PER_THREAD = 19;
static_assert(FIRST_ENTRY + CODES_PER_THREAD * LZW_THREADS >= LAST_STOP && LAST_STOP < LZW_SLOTS);

/* A link says that a string is that of the code in its low half, and then some more bytes: its
 * high half, less one. Once that code is a literal, they are the first byte and the length. */
constexpr uint32_t CODE_MASK = 0xffff, ONE_BYTE = 0x10000;

/* A segment costs about the same however short it is. Writers clear after 286 bytes at the soonest
 * (to keep codes at 9 bits); a stream that does so far more often is quicker on the CPU. */
constexpr uint32_t FREE_SEGMENTS = 4096, BYTES_PER_SEGMENT = 128;

struct bit_stream {
    const uint32_t *words;
    uint32_t at, end; /* in bits */
};

/* Starts a word early, as the two slots before a segment's first are extracted too. */
DEVICE bit_stream open_stream(const uint8_t *input, uint32_t bytes)
{
    uint32_t lead = 4 + (uint32_t)((uintptr_t)input % 4);
    return {(const uint32_t *)(input - lead), 8 * lead, 8 * (lead + bytes)};
}

/* A code that the input does not hold in full reads as END. */
DEVICE uint32_t code_at(const bit_stream &in, uint32_t bit, uint32_t width)
{
    const uint32_t *pair = in.words + min(bit, in.end) / 32;
    uint32_t bits = __byte_perm(__ldg(pair), __ldg(pair + 1), 0x0123 + 0x1111 * (bit / 8 % 4));
    return bit + width <= in.end ? bits << bit % 8 >> (32 - width) : END;
}

/* Codes widen at slots 512, 1024 and 2048, so all of a row have one width. */
DEVICE uint32_t slot_width(uint32_t slot)
{
    return 9 + (slot >= 512) + (slot >= 1024) + (slot >= 2048);
}

/* The bits from the start of a segment to a slot's code. */
DEVICE uint32_t slot_offset(uint32_t slot)
{
    return 9 * (slot - FIRST_ENTRY) + (max(slot, 512U) - 512) + (max(slot, 1024U) - 1024) +
           (max(slot, 2048U) - 2048);
}

/* Fills every slot, and lowers `stop` to the first clear, end or code without an entry. */
DEVICE void extract_codes(lzw_shared *shared, const bit_stream &in)
{
    uint32_t stop = LAST_STOP;
#pragma unroll
    for (uint32_t row = LZW_ROWS; row > 0; row--) {
        uint32_t first = row * LZW_THREADS, slot = first + threadIdx.x, width = slot_width(first);
        uint32_t code = code_at(in, in.at + slot_offset(first) + threadIdx.x * width, width);
        shared->entries[slot] = code;
        shared->reach[slot] = code + ONE_BYTE;
        if (slot >= FIRST_ENTRY && (code == CLEAR || code == END || code >= slot))
            stop = slot;
    }
    if (stop < LAST_STOP)
        atomicMin(&shared->stop, stop);
}

DEVICE uint32_t follow(const lzw_shared *shared, uint32_t link)
{
    uint32_t code = link & CODE_MASK;
    return code < CLEAR ? link : link - code + shared->reach[code];
}

/* Pointer jumping. Each round triples the span of a link, and no string has more than 3,839
 * bytes, so 8 rounds are the most; camera noise takes 2. */
DEVICE void resolve_links(lzw_shared *shared, uint32_t first, uint32_t stop, uint32_t *links)
{
#pragma unroll
    for (uint32_t i = 0; i < CODES_PER_THREAD; i++)
        links[i] = first + i < stop ? shared->reach[first + i] : 0;
    bool open = first < stop;
    for (uint32_t round = 1;; round *= 2) {
        bool moved = open;
        if (moved) {
            uint32_t all = 0;
#pragma unroll
            for (uint32_t i = 0; i < CODES_PER_THREAD; i++) {
                links[i] = follow(shared, follow(shared, links[i]));
                all |= links[i];
            }
            open = (all & CODE_MASK) >= CLEAR;
            if (open)
                atomicOr(&shared->open_rounds, round);
        }
        __syncthreads(); /* the old links have been read */
        if (!(shared->open_rounds & round))
            return;
        if (moved) {
#pragma unroll
            for (uint32_t i = 0; i < CODES_PER_THREAD; i++)
                shared->reach[first + i] = links[i];
        }
        __syncthreads(); /* the new ones are there */
    }
}

DEVICE uint32_t add(uint32_t earlier, uint32_t later)
{
    return earlier + later;
}

/* Completes the entries, and turns `reach` into the strings' ends. Gives the segment's bytes. */
DEVICE uint32_t build_table(lzw_shared *shared, uint32_t stop)
{
    uint32_t first = FIRST_ENTRY + threadIdx.x * CODES_PER_THREAD, links[CODES_PER_THREAD];
    resolve_links(shared, first, stop, links);
    uint32_t bytes = 0;
#pragma unroll
    for (uint32_t i = 0; i < CODES_PER_THREAD; i++)
        bytes += links[i] / ONE_BYTE;
    scan_result sum = block_scan<add, LZW_THREADS / WARP>(bytes, shared->totals);
    if (first < stop) {
#pragma unroll
        for (uint32_t i = 0; i < CODES_PER_THREAD; i++) {
            sum.before += links[i] / ONE_BYTE;
            shared->reach[first + i] = sum.before;
            ((uint8_t *)&shared->entries[first + i - 1])[2] = (uint8_t)links[i];
        }
    }
    return sum.total;
}

/* Reads a segment's output backwards: what is left of `slot`'s string is that of `code`. */
struct cursor {
    uint32_t slot, code;
};

/* `end` is from 1 to the segment's bytes. */
DEVICE cursor seek(const lzw_shared *shared, uint32_t stop, uint32_t end)
{
    uint32_t slot = FIRST_ENTRY;
    for (uint32_t left = stop - FIRST_ENTRY; left > 1; left -= left / 2)
        if (shared->reach[slot + left / 2 - 1] < end)
            slot += left / 2;
    uint32_t code = shared->entries[slot] & CODE_MASK;
    for (uint32_t surplus = shared->reach[slot] - end; surplus > 0; surplus--)
        code = shared->entries[code] & CODE_MASK;
    return {slot, code};
}

/* Moves the bytes of `word` up, and puts the cursor's previous byte below them. */
DEVICE uint32_t prepend_byte(const lzw_shared *shared, cursor *at, uint32_t word)
{
    bool literal = at->code < CLEAR;
    at->slot -= literal;
    uint32_t entry = shared->entries[literal ? at->slot : at->code];
    word = literal ? __byte_perm(word, at->code, 0x2104) : __byte_perm(word, entry, 0x2106);
    at->code = entry & CODE_MASK;
    return word;
}

DEVICE uint32_t previous_word(const lzw_shared *shared, cursor *at)
{
    uint32_t word = 0;
#pragma unroll
    for (int i = 0; i < 4; i++)
        word = prepend_byte(shared, at, word);
    return word;
}

/* The last warp writes the bytes before and after the whole vectors, a lane for each. The other
 * threads share the vectors. */
DEVICE void write_strings(const lzw_shared *shared, uint32_t stop, uint8_t *output, uint32_t bytes)
{
    constexpr uint32_t WRITERS = LZW_THREADS - WARP;
    uint32_t head = min((uint32_t)(-(uintptr_t)output % 16), bytes), vectors = (bytes - head) / 16;
    if (threadIdx.x >= WRITERS) {
        uint32_t byte = lane_number() + (lane_number() < head ? 0 : 16 * vectors);
        if (byte < bytes) {
            cursor at = seek(shared, stop, byte + 1);
            output[byte] = (uint8_t)prepend_byte(shared, &at, 0);
        }
        return;
    }
    uint32_t share = (vectors + WRITERS - 1) / WRITERS;
    uint32_t first = threadIdx.x * share, end = min(first + share, vectors);
    if (first >= end)
        return;
    cursor at = seek(shared, stop, head + 16 * end);
    for (; end > first; end--) {
        uint4 vector;
        vector.w = previous_word(shared, &at);
        vector.z = previous_word(shared, &at);
        vector.y = previous_word(shared, &at);
        vector.x = previous_word(shared, &at);
        ((uint4 *)(output + head))[end - 1] = vector;
    }
}

DEVICE chunk_fault decode_chunk(lzw_shared *shared, uint8_t *memory, const chunk_job *job)
{
    const uint8_t *input = memory + job->input;
    uint8_t *output = memory + job->output;
    uint32_t missing = job->output_bytes;
    bit_stream in = open_stream(input, job->input_bytes);
    if (job->input_bytes < 2)
        return CHUNK_SHORT;
    /* The old style has the least significant bit first, so its first clear looks like this. */
    if (input[0] == 0 && input[1] & 1)
        return CHUNK_FOREIGN;
    if (code_at(in, in.at, 9) != CLEAR)
        return CHUNK_CORRUPT;
    in.at += 9;

    for (uint32_t left = FREE_SEGMENTS + job->input_bytes / BYTES_PER_SEGMENT; left > 0; left--) {
        if (threadIdx.x == 0) {
            shared->stop = LAST_STOP;
            shared->open_rounds = 0;
        }
        __syncthreads(); /* that is done, and the previous segment is written */
        extract_codes(shared, in);
        __syncthreads(); /* all codes are there */
        uint32_t stop = shared->stop, last_code = shared->entries[stop];
        uint32_t bytes = min(build_table(shared, stop), missing);
        __syncthreads(); /* the table is complete */
        write_strings(shared, stop, output, bytes);
        output += bytes;
        missing -= bytes;
        if (missing == 0)
            return CHUNK_SOUND;
        if (last_code != CLEAR)
            return last_code == END ? CHUNK_SHORT : CHUNK_CORRUPT;
        in.at += slot_offset(stop + 1);
    }
    return CHUNK_FOREIGN;
}

} // namespace lzw

KERNEL(LZW_THREADS, 4) lzw_decode(chunk_wave wave)
{
    chunk_job *job = &wave.jobs[blockIdx.x];
    chunk_fault fault = lzw::decode_chunk((lzw_shared *)shared_memory(), wave.memory, job);
    if (threadIdx.x == 0)
        job->fault = fault;
}
