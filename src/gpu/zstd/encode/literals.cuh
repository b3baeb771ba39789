/* Writes a part's literals (RFC 8878, 3.1.1.3.1). They are not gathered first: each thread takes
 * those of its stretch from the input, and prefix sums tell where their bits go. */
#ifndef WPX_GPU_ZSTD_ENCODE_LITERALS_CUH
#define WPX_GPU_ZSTD_ENCODE_LITERALS_CUH

#include "gpu/zstd/encode/tree.cuh"

namespace zstd_writing
{

constexpr uint32_t MOST_STREAMS = 4, JUMP_TABLE_BYTES = 6;
/* Fewer literals than the first are not worth a tree, and fewer than the second are one stream. */
constexpr uint32_t FEWEST_CODED = 16, FEWEST_IN_FOUR_STREAMS = 1024;

struct literal_memory {
    literal_code code;
    uint32_t bits_before[MOST_STREAMS + 1]; /* of the literals before each stream, and of all */
    uint32_t starts[MOST_STREAMS + 1];      /* each stream's first byte, and the section's end */
};

/* Calls `visit` with each literal of a stretch. */
template <bool BACKWARDS, typename function>
DEVICE void visit_literals(const part &own, const stretch &mine, function visit)
{
    for (uint32_t done = 0; done < mine.end - mine.first; done++) {
        uint32_t group = BACKWARDS ? mine.end - 1 - done : mine.first + done;
        portion_marks marks = own.marks()[group];
#pragma unroll 1
        for (uint32_t turn = 0; turn < 2; turn++) {
            uint32_t half = BACKWARDS ? 1 - turn : turn;
            uint32_t literals = (marks.tokens & ~marks.matches) >> 16 * half & 0xffff;
            if (!literals)
                continue;
            uint4 vector = __ldg((const uint4 *)own.input + 2 * (size_t)group + half);
            uint32_t words[] = {vector.x, vector.y, vector.z, vector.w};
#pragma unroll
            for (uint32_t step = 0; step < 16; step++) {
                uint32_t i = BACKWARDS ? 15 - step : step;
                if (literals >> i & 1)
                    visit(byte_of(words[i / 4], i % 4));
            }
        }
    }
}

DEVICE uint32_t plain_header_bytes(uint32_t literals)
{
    return literals < 32 ? 1 : literals < 4096 ? 2 : 3;
}

/* Writes the header of raw literals or of a repeated one, and returns its bytes. */
DEVICE uint32_t put_plain_header(const part &own, form_type type, uint32_t literals)
{
    uint32_t bytes = plain_header_bytes(literals);
    uint32_t size = bytes == 1 ? literals << 1 : literals << 2 | (bytes == 2 ? 1 : 3);
    if (threadIdx.x == 0)
        put_at(own.coded(), 0, size << 2 | type, 8 * bytes);
    return bytes;
}

DEVICE uint32_t put_raw_literals(const part &own, const stretch &mine, uint32_t literals)
{
    uint32_t start = put_plain_header(own, RAW, literals);
    bit_writer to = {own.coded(), 8 * (start + mine.literals_before), 0};
    visit_literals<false>(own, mine, [&](uint32_t byte) { to.put(byte, 8); });
    to.finish();
    return start + literals;
}

struct stream_plan {
    uint32_t literals, streams, each, header_bytes;
};

DEVICE stream_plan plan_streams(uint32_t literals)
{
    if (literals < FEWEST_IN_FOUR_STREAMS)
        return {literals, 1, literals, 3};
    return {literals, MOST_STREAMS, (literals + 3) / 4, literals < 1U << 14 ? 4U : 5U};
}

/* Fills in bits_before and starts. Returns the bits of the literals up to the stretch's end. */
DEVICE uint32_t place_streams(literal_memory &shared, const part &own, const stretch &mine,
                              const stream_plan &plan, uint32_t *totals)
{
    const uint32_t *codes = shared.code.codes;
    uint32_t bits = 0;
    visit_literals<false>(own, mine, [&](uint32_t byte) { bits += codes[byte] & 255; });
    scan_result place = part_scan(bits, totals);
    for (uint32_t stream = 1; stream < plan.streams; stream++) {
        uint32_t earlier = stream * plan.each - mine.literals_before, seen = 0, sum = place.before;
        if (earlier >= mine.literals)
            continue;
        visit_literals<false>(
            own, mine, [&](uint32_t byte) { sum += seen++ < earlier ? codes[byte] & 255 : 0; });
        shared.bits_before[stream] = sum;
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        shared.bits_before[0] = 0;
        shared.bits_before[plan.streams] = place.total;
        shared.starts[0] = plan.header_bytes + 1 + shared.code.coder.description_bytes +
                           (plan.streams > 1 ? JUMP_TABLE_BYTES : 0);
        for (uint32_t i = 0; i < plan.streams; i++)
            shared.starts[i + 1] =
                shared.starts[i] + bytes_for(shared.bits_before[i + 1] - shared.bits_before[i] + 1);
    }
    __syncthreads();
    return place.before + bits;
}

/* Writes all but the literals' codes: the header, the tree, the jump table and the end marks. */
DEVICE void frame_streams(const literal_memory &shared, const part &own, const stream_plan &plan)
{
    const fse_encoder &coder = shared.code.coder;
    uint32_t stream = threadIdx.x, width = 4 * plan.header_bytes - 2;
    if (threadIdx.x == 0) {
        bit_writer to = {own.coded(), 0, 0};
        to.put(CODED | (plan.streams > 1 ? plan.header_bytes - 2 : 0) << 2, 4);
        to.put(plan.literals, width);
        to.put(shared.starts[plan.streams] - plan.header_bytes, width);
        to.put(shared.code.header, 8);
        to.finish();
    }
    put_bytes(own.coded(), plan.header_bytes + 1, coder.description, coder.description_bytes);
    if (stream + 1 < plan.streams)
        put_at(own.coded(), 8 * (shared.starts[0] - JUMP_TABLE_BYTES + 2 * stream),
               shared.starts[stream + 1] - shared.starts[stream], 16);
    if (stream < plan.streams)
        put_at(own.coded(),
               8 * shared.starts[stream] + shared.bits_before[stream + 1] -
                   shared.bits_before[stream],
               1, 1);
}

/* A stream is read from its end, so its last literal is written first. */
DEVICE void put_codes(const literal_memory &shared, const part &own, const stretch &mine,
                      const stream_plan &plan, uint32_t bits_through)
{
    if (mine.literals == 0)
        return;
    uint32_t through = mine.literals_before + mine.literals, stream = (through - 1) / plan.each;
    uint32_t left = through - stream * plan.each;
    bit_writer to = {own.coded(),
                     8 * shared.starts[stream] + shared.bits_before[stream + 1] - bits_through, 0};
    visit_literals<true>(own, mine, [&](uint32_t byte) {
        if (left == 0) {
            to.finish();
            to = {to.words, 8 * shared.starts[--stream], 0};
            left = plan.each;
        }
        left--;
        uint32_t code = shared.code.codes[byte];
        to.put(code >> 8, code & 255);
    });
    to.finish();
}

/* Writes the section in its shortest form, with the whole block, and returns its bytes. */
DEVICE uint32_t put_literals(literal_memory &shared, const part &own, const stretch &mine,
                             uint32_t literals, uint32_t *totals)
{
    uint32_t count = 0;
    for (uint32_t portion = 0; portion < PORTIONS_OF(own.bytes); portion++)
        count += own.counts(portion)[threadIdx.x];
    shared.code.counts[threadIdx.x] = count;
    if (__syncthreads_or(count == literals) && literals > 1) {
        uint32_t start = put_plain_header(own, ONE_BYTE, literals);
        if (count)
            put_at(own.coded(), 8 * start, threadIdx.x, 8);
        return start + 1;
    }
    if (literals >= FEWEST_CODED) {
        design_code(shared.code, literals, totals);
        stream_plan plan = plan_streams(literals);
        uint32_t bits_through = place_streams(shared, own, mine, plan, totals);
        /* Raw literals are read faster, so a code has to save a little. */
        if (shared.code.header && shared.starts[plan.streams] <= literals - literals / 256) {
            frame_streams(shared, own, plan);
            put_codes(shared, own, mine, plan, bits_through);
            return shared.starts[plan.streams];
        }
    }
    return put_raw_literals(own, mine, literals);
}

} // namespace zstd_writing

#endif
