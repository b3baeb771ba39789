/* Lays the portions of each chunk end to end, bit against bit, and writes them. */
#include "gpu/deflate/portion.cuh"

namespace deflating
{

/* zlib's header for a history of 32 KiB and a fast method, with its first byte lowest. */
constexpr uint32_t ZLIB_HEADER = 0x5e78, ZLIB_HEADER_BITS = 16;

DEVICE uint32_t whole_bytes(uint32_t bits)
{
    return (bits + 7) & ~7U;
}

/* Returns the bit at which a stored portion's bytes start, if its header starts at bit `at`. */
DEVICE uint32_t after_stored_header(uint32_t at)
{
    return whole_bytes(at + 3) + 32;
}

DEVICE uint32_t find_checksum(portion own)
{
    uint32_t sum = 0, weighted_sum = 0;
    for (own.index = lane_number(); own.offset() < own.chunk_bytes; own.index += WARP) {
        const portion_record *record = own.record();
        uint32_t after = (own.chunk_bytes - own.offset() - own.bytes()) % ADLER_PRIME;
        sum += record->sum;
        weighted_sum += (record->weighted_sum + record->sum * after) % ADLER_PRIME;
    }
    return (warp_sum(weighted_sum) + own.chunk_bytes) % ADLER_PRIME << 16 |
           (warp_sum(sum) + 1) % ADLER_PRIME;
}

/* Finds the first and last bit of each portion of a chunk, with one warp. It zeroes each portion's
 * first and last word of output, which neighbours share. */
DEVICE void place_portions(const compress_args &args, compress_job &job)
{
    portion own = portion_of(args, job, 0);
    uint32_t *output = (uint32_t *)(args.memory + job.output);
    uint32_t portions = PORTIONS_OF(own.chunk_bytes), checksum = find_checksum(own);
    uint32_t at = ZLIB_HEADER_BITS;
    for (uint32_t base = 0; base < portions; base += WARP) {
        own.index = min(base + lane_number(), portions - 1);
        portion_record *record = own.record();
        uint32_t own_bits = record->bits, first = 0, end = 0;
        for (uint32_t lane = 0; lane < min(portions - base, (uint32_t)WARP); lane++) {
            uint32_t bits = __shfl_sync(WHOLE_WARP, own_bits, lane);
            uint32_t bytes = __shfl_sync(WHOLE_WARP, own.bytes(), lane);
            uint32_t next = bits ? at + bits : after_stored_header(at) + 8 * bytes;
            if (lane == lane_number()) {
                first = own.index ? at : 0;
                end = next;
            }
            at = next;
        }
        if (end == 0)
            continue;
        if (own.is_last()) {
            end = whole_bytes(end) + 32;
            record->checksum = checksum;
            job.output_bytes = end / 8;
        }
        record->first_bit = first;
        record->end_bit = end;
        output[first / 32] = output[(end - 1) / 32] = 0;
    }
}

/* Writes a stored portion into the shared words, from bit `at` on. */
DEVICE void emit_stored(emit_memory *shared, const portion &own, uint32_t at)
{
    uint32_t bytes = own.bytes(), start = after_stored_header(at) / 8;
    if (threadIdx.x == 0) {
        bit_writer to = {shared->words, at, 0};
        to.put(own.is_last(), 3);
        to.align();
        to.put(bytes, 16);
        to.put(bytes ^ 0xffff, 16);
        to.finish();
    }
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < bytes; i += PORTION_THREADS)
        ((uint8_t *)shared->words)[start + i] = __ldg(own.chunk + own.offset() + i);
    __syncthreads();
}

DEVICE uint32_t group_bits(const emit_memory *shared, const portion &own, portion_marks marks)
{
    uint32_t bits = 0, literals = marks.tokens & ~marks.matches;
    const uint4 *vectors = (const uint4 *)(own.chunk + own.offset()) + 2 * (size_t)threadIdx.x;
    for (; literals; literals >>= 16) {
        uint4 part = __ldg(vectors++);
        uint32_t words[] = {part.x, part.y, part.z, part.w};
#pragma unroll
        for (uint32_t i = 0; i < 16; i++)
            if (literals >> i & 1)
                bits += bits_of(shared->codes[byte_of(words[i / 4], i % 4)]);
    }
    const uint32_t *matches = own.matches() + threadIdx.x;
    for (int left = __popc(marks.matches); left > 0; left--, matches += own.groups()) {
        uint32_t match = __ldg(matches);
        bits += bits_of(shared->codes[length_symbol(match)]) +
                bits_of(shared->codes[distance_symbol(match)]);
    }
    return bits;
}

DEVICE void emit_group(const emit_memory *shared, const portion &own, portion_marks marks,
                       bit_writer &to)
{
    const uint8_t *bytes = own.chunk + own.offset() + (size_t)threadIdx.x * WARP;
    const uint32_t *matches = own.matches() + threadIdx.x;
    for (uint32_t left = marks.tokens; left; left &= left - 1) {
        uint32_t i = trailing_zeros(left), symbol, extra = 0;
        if (marks.matches >> i & 1) {
            uint32_t match = __ldg(matches);
            matches += own.groups();
            to.put_code(shared->codes[length_symbol(match)], match >> 10 & 31);
            symbol = distance_symbol(match);
            extra = match >> 15;
        } else {
            symbol = __ldg(bytes + i);
        }
        to.put_code(shared->codes[symbol], extra);
    }
}

/* Writes a coded portion into the shared words, from bit `at` on. */
DEVICE void emit_tokens(emit_memory *shared, const portion &own, uint32_t at)
{
    const portion_record *record = own.record(), *leader = own.record_of(record->leader);
    if (threadIdx.x < ALL_SYMBOLS)
        shared->codes[threadIdx.x] = leader->codes[threadIdx.x];
    portion_marks marks =
        threadIdx.x < own.groups() ? own.marks()[threadIdx.x] : portion_marks{0, 0};
    if (record == leader) {
        if (threadIdx.x * 16 < leader->header_bits) {
            bit_writer to = {shared->words, at + threadIdx.x * 16, 0};
            to.put(leader->header[threadIdx.x / 2] >> threadIdx.x % 2 * 16 & 0xffff, 16);
            to.finish();
        }
        at += leader->header_bits;
    }
    __syncthreads();
    scan_result place = block_scan<join_by_adding, PORTION_THREADS / WARP>(
        group_bits(shared, own, marks), shared->totals);
    bit_writer to = {shared->words, at + place.before, 0};
    emit_group(shared, own, marks, to);
    if (threadIdx.x == PORTION_THREADS - 1 && record->ends_section)
        to.put_code(shared->codes[END_SYMBOL], 0);
    to.finish();
}

DEVICE void emit_portion(emit_memory *shared, const portion &own, uint32_t *output)
{
    const portion_record *record = own.record();
    uint32_t first = record->first_bit, end = record->end_bit - first / 32 * 32;
    uint32_t words = (end + 31) / 32, at = own.index ? first % 32 : ZLIB_HEADER_BITS;
    for (uint32_t i = threadIdx.x; i < words; i += PORTION_THREADS)
        shared->words[i] = i == 0 && own.index == 0 ? ZLIB_HEADER : 0;
    __syncthreads();
    if (record->bits)
        emit_tokens(shared, own, at);
    else
        emit_stored(shared, own, at);
    if (threadIdx.x < 4 && own.is_last()) {
        bit_writer to = {shared->words, end - 8 - 8 * threadIdx.x, 0};
        to.put(byte_of(record->checksum, threadIdx.x), 8);
        to.finish();
    }
    __syncthreads();
    output += first / 32;
    for (uint32_t i = threadIdx.x; i < words; i += PORTION_THREADS) {
        if (i == 0 || i == words - 1)
            atomicOr(&output[i], shared->words[i]);
        else
            output[i] = shared->words[i];
    }
}

} // namespace deflating

KERNEL(WARP, 1) deflate_place(compress_args args)
{
    deflating::place_portions(args, args.jobs[blockIdx.x]);
}

KERNEL(PORTION_THREADS, PORTION_BLOCKS) deflate_emit(compress_args args)
{
    const compress_job &job = args.jobs[args.job_of_portion[blockIdx.x]];
    deflating::emit_portion((emit_memory *)shared_memory(),
                            deflating::portion_of(args, job, blockIdx.x - job.first_portion),
                            (uint32_t *)(args.memory + job.output));
}
