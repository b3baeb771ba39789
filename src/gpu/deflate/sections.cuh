/* Decodes a stream's sections in turn, staging up to 9 KiB of their input at a time. All threads of
 * the block hold the same stream positions, and take the same branches in this file. */
#ifndef WPX_GPU_DEFLATE_SECTIONS_CUH
#define WPX_GPU_DEFLATE_SECTIONS_CUH

#include "gpu/deflate/converge.cuh"
#include "gpu/deflate/header.cuh"
#include "gpu/deflate/sheet.cuh"

namespace deflate
{

enum section_type { STORED, FIXED, DYNAMIC };

/* Subsequences are multiples of this, so that codes of 2, 3, 4, 6, 8 or 12 bits are guessed
 * right. */
constexpr uint32_t SHORTEST_SUBSEQUENCE = DEFLATE_SUBSEQUENCE_BITS / 3;

DEVICE uint32_t whole_bytes(uint32_t bit)
{
    return (bit + 7) & ~7U;
}

template <output_kind KIND> DEVICE chunk_fault copy_stored(input_stream *in, output_stream *out)
{
    in->bit = whole_bytes(in->bit) + 32;
    uint32_t lengths = peek(in->words, in->bit - 32), length = lengths & 0xffff;
    if (in->bit + 8 * length > in->end)
        return CHUNK_SHORT;
    if (length != ~lengths >> 16)
        return CHUNK_CORRUPT;
    if (length > out->capacity - out->produced)
        return CHUNK_FOREIGN;
    const uint8_t *from = (const uint8_t *)in->words + in->bit / 8;
    uint32_t start = out->produced;
    in->bit += 8 * length;
    out->produced += length;
    for (bool done = KIND == COUNTED; !done; done = flush_sheet<KIND>(out)) {
        uint32_t end = min(out->produced, out->stored + out->sheet_cells);
        for (uint32_t place = max(start, out->stored) + threadIdx.x; place < end; place += THREADS)
            cells()[place - out->stored] = (uint16_t)(LITERAL + __ldg(from + (place - start)));
    }
    return CHUNK_SOUND;
}

/* Copies up to `wanted` bits of the stream, which has some left, into shared memory. */
DEVICE input_cut stage_input(const input_stream *in, uint32_t wanted)
{
    uint32_t bits = min(min(wanted, in->end - in->bit), THREADS * DEFLATE_SUBSEQUENCE_BITS);
    input_cut cut;
    cut.start = in->bit % 128;
    cut.end = cut.start + bits;
    cut.subsequence_bits =
        ((bits - 1) / (THREADS * SHORTEST_SUBSEQUENCE) + 1) * SHORTEST_SUBSEQUENCE;
    cut.subsequences = (bits - 1) / cut.subsequence_bits + 1;
    const uint4 *from = (const uint4 *)in->words + in->bit / 128;
#pragma unroll
    for (uint32_t first = 0; first < DEFLATE_STAGED_INPUT_BYTES / 16; first += THREADS)
        if ((first + threadIdx.x) * 128 < cut.end + 64)
            ((uint4 *)shared()->staged_input)[first + threadIdx.x] =
                __ldg(from + first + threadIdx.x);
    return cut;
}

/* Writes the tokens of the subsequences up to `last`, in as many sheets as they need. Returns false
 * if they exceed the capacity. */
template <output_kind KIND>
DEVICE bool write_subsequences(const input_cut *cut, uint32_t last, output_stream *out)
{
    uint32_t bytes = threadIdx.x <= last ? run_bytes(shared()->runs[threadIdx.x]) : 0;
    scan_result scan = block_scan<join_by_adding, WARPS>(bytes, shared()->totals);
    if (scan.total > out->capacity - out->produced)
        return false;
    uint32_t bit = subsequence_start(cut, threadIdx.x) + shared()->entries[threadIdx.x];
    uint32_t place = out->produced + scan.before, end = place + bytes;
    out->produced += scan.total;
    for (bool done = KIND == COUNTED; !done; done = flush_sheet<KIND>(out)) {
        if (place < end) {
            uint32_t cell = place - out->stored, limit = min(end - out->stored, out->sheet_cells);
            while (cell < limit) {
                token found = read_token(bit);
                mark_token(out, cell, found);
                bit += found.bits;
                cell += found.bytes;
            }
            place = out->stored + cell;
        }
    }
    return true;
}

/* Decodes a section's tokens. Work on bits past the section's end is lost, so the staged input
 * first reaches only a little beyond the previous section's size, `usual_bits`, and then grows. */
template <output_kind KIND>
DEVICE chunk_fault decode_tokens(input_stream *in, output_stream *out, uint32_t *usual_bits)
{
    uint32_t start = in->bit, expected = *usual_bits + *usual_bits / 8 + 1024;
    for (outcome next = GOES_ON; next == GOES_ON;) {
        if (in->bit >= in->end)
            return CHUNK_SHORT;
        uint32_t done = in->bit - start;
        input_cut cut =
            stage_input(in, done < expected ? expected - done : 2 * min(done, 1U << 20));
        uint32_t last = converge(&cut), run = shared()->runs[last];
        next = run_outcome(run);
        in->bit += last * cut.subsequence_bits + run_exit(run);
        if (in->bit > in->end)
            return CHUNK_SHORT;
        if (next == INVALID)
            return CHUNK_CORRUPT;
        if (!write_subsequences<KIND>(&cut, last, out))
            return CHUNK_FOREIGN;
    }
    *usual_bits = in->bit - start;
    return CHUNK_SOUND;
}

/* Decodes through the last section, or up to a dynamic one that starts at `stop` or later. */
template <output_kind KIND>
DEVICE chunk_fault decode_sections(input_stream *in, output_stream *out, uint32_t stop,
                                   bool *is_last)
{
    uint32_t usual_bits = in->end;
    *is_last = false;
    for (uint32_t sections = 0; !*is_last; sections++) {
        if (in->bit + 3 > in->end)
            return CHUNK_SHORT;
        /* Even an empty section takes microseconds, so a flood of them is left to the CPU. */
        if (sections > 1024 + out->produced / 16)
            return CHUNK_FOREIGN;
        uint32_t head = peek(in->words, in->bit), type = head >> 1 & 3;
        if (type == DYNAMIC && in->bit >= stop)
            break;
        *is_last = head & 1;
        in->bit += 3;

        chunk_fault fault = CHUNK_SOUND;
        uint32_t literals = FIXED_LITERALS, distances = FIXED_DISTANCES;
        if (type == STORED)
            fault = copy_stored<KIND>(in, out);
        else if (type == FIXED)
            set_fixed_lengths();
        else
            fault =
                type == DYNAMIC ? read_dynamic_header(in, &literals, &distances) : CHUNK_CORRUPT;
        if (type != STORED && fault == CHUNK_SOUND)
            fault = build_tables(literals, distances) ? decode_tokens<KIND>(in, out, &usual_bits)
                                                      : CHUNK_CORRUPT;
        if (fault != CHUNK_SOUND)
            return fault;
    }
    return CHUNK_SOUND;
}

DEVICE input_stream input_of(const chunk_args &args, const chunk_job *job)
{
    const uint8_t *input = args.memory + job->input;
    uint32_t lead = (uint32_t)((uintptr_t)input % 16);
    return {(const uint32_t *)(input - lead), 8 * lead, 8 * (lead + job->input_bytes)};
}

/* The header must state method 8, a history of at most 32 KiB and no preset dictionary, and its
 * check bits must fit. */
DEVICE bool has_zlib_header(const input_stream *in)
{
    uint32_t header = __byte_perm(peek(in->words, in->bit), 0, 0x4401);
    return (header & 0x8f20) == 0x0800 && header % 31 == 0;
}

DEVICE uint32_t stated_checksum(const input_stream *in, uint32_t bit)
{
    return __byte_perm(peek(in->words, bit), 0, 0x0123);
}

} // namespace deflate

#endif
