/* Makes a chunk's output from its literals and sequences (RFC 8878, 3.1.1.4), and checks it.
 * Block:  one chunk, a sheet of up to 8 KiB at a time. Sole writer of its output.
 * Warp:   16 rows of the sheet, of 32 bytes each.
 * Thread: one byte of each row, so the lengths of the sequences do not matter. It finds the byte's
 *         sequence by counting marks, and loads a literal or an earlier sheet's byte. A byte that
 *         comes from this sheet is a link, and each round follows three links of a chain.
 * Trusts: the parts, and their sequences' ends. It checks the offsets.
 *
 * Example. The literals are abc. Sequence 0 has 2 literals and a match of 3 at offset 2; sequence 1
 * has 1 literal and a match of 4 at offset 3. So their matches start at bytes 2 and 6, and sequence
 * 1 has its mark at byte 5. With >n for a link to cell n:
 *
 *   byte              0  1  2   3   4   5  6   7   8   9
 *   marks up to it    0  0  0   0   0   1  1   1   1   1    which is its sequence
 *   after gather      a  b  >0  >1  >2  c  >3  >4  >5  >6   a link is the byte less the offset
 *   hop 1             a  b  a   b   >0  c  >1  >2  c   >3
 *   hop 2             a  b  a   b   a   c  b   >0  c   >1
 *   hop 3             a  b  a   b   a   c  b   a   c   b
 *
 * The three hops of a round read the cells as they were at its start, so they need no barrier. */
#include "gpu/zstd/checksum.cuh"
#include "gpu/zstd/sequence.cuh"

namespace zstd
{

constexpr uint32_t THREADS = ZSTD_EXECUTE_THREADS, ROWS = 16, SHEET = THREADS * ROWS;
/* A sheet ends early if it would need more sequences. Noisy 16-bit images have 600 to 1300. */
constexpr uint32_t SEQUENCES_PER_THREAD = 3, SHEET_SEQUENCES = THREADS * SEQUENCES_PER_THREAD;
/* A cell holds a byte, or LINK plus the place of an earlier cell. */
constexpr uint32_t LINK = 256;

struct sheet_memory {
    /* x: the offset. y: in 14 bits the match's start in the sheet; above that, SHEET plus the
     * number of the literal that would lie at the sheet's start. */
    uint2 sequences[SHEET_SEQUENCES];
    uint16_t cells[SHEET];
    /* A bit at each sequence's start but the first; 0 between sheets. */
    uint32_t marks[SHEET / WARP];
    uint32_t has_runs; /* a match is far longer than its offset; reset with marks */
    uint32_t next_sequence;
};

/* The checksum reuses this memory, and must leave the marks clear. */
static_assert(sizeof(checksum_memory) <= offsetof(sheet_memory, marks));
static_assert(sizeof(sheet_memory) <= ZSTD_EXECUTE_SHARED_BYTES);

struct part_view {
    uint8_t *output;
    const uint8_t *literals;
    uint32_t literal_mask; /* 0 if all literals are the one byte */
    const uint2 *sequences;
    uint32_t sequence_count; /* with the closing one */
    uint32_t history;        /* the frame's bytes before the part */
    recent_offsets recent;
};

/* The sequences that a thread has loaded for a sheet. */
struct loaded_sequences {
    uint2 own[SEQUENCES_PER_THREAD], before[SEQUENCES_PER_THREAD];
    uint2 last; /* the last sequence that the sheet has room for */
};

DEVICE loaded_sequences load_sequences(const part_view &part, uint32_t first)
{
    loaded_sequences loaded;
    uint32_t last = part.sequence_count - 1;
#pragma unroll
    for (uint32_t i = 0; i < SEQUENCES_PER_THREAD; i++) {
        /* Sequences past the part's last one come out empty. */
        uint32_t index = first + i * THREADS + threadIdx.x;
        loaded.own[i] = __ldg(part.sequences + min(index, last));
        loaded.before[i] = index ? __ldg(part.sequences + min(index - 1, last)) : make_uint2(0, 0);
    }
    loaded.last = __ldg(part.sequences + min(first + SHEET_SEQUENCES - 1, last));
    return loaded;
}

/* Writes the sequences and marks of the sheet from `start` to `end` of the part. Tells whether this
 * thread saw a bad offset. */
DEVICE bool place_sequences(sheet_memory &shared, const part_view &part,
                            const loaded_sequences &loaded, uint32_t first, uint32_t start,
                            uint32_t end)
{
    bool wrong = false;
#pragma unroll
    for (uint32_t i = 0; i < SEQUENCES_PER_THREAD; i++) {
        sequence own = unpack(loaded.own[i]), before = unpack(loaded.before[i]);
        if (before.output_end >= end)
            break;
        uint32_t slot = i * THREADS + threadIdx.x, offset = resolve(own.offset, part.recent);
        uint32_t match = before.output_end + own.literals_end - before.literals_end;
        wrong |= offset - 1 >= part.history + match;
        uint32_t literal = SHEET + own.literals_end + start - match;
        shared.sequences[slot] =
            make_uint2(offset, (min(max(match, start), end) - start) | literal << 14);
        if (slot > 0) {
            uint32_t place = before.output_end - start;
            atomicOr(&shared.marks[place / WARP], 1U << place % WARP);
        }
        if ((own.output_end - match) / 8 > offset && offset < SHEET / 8)
            atomicOr(&shared.has_runs, 1U);
        if (own.output_end >= end)
            shared.next_sequence = first + slot + (own.output_end == end);
    }
    return wrong;
}

DEVICE void clear_marks(sheet_memory &shared)
{
    if (threadIdx.x < SHEET / WARP)
        shared.marks[threadIdx.x] = 0;
    if (threadIdx.x == 0)
        shared.has_runs = 0;
}

DEVICE uint32_t marks_before_warp(const sheet_memory &shared)
{
    static_assert(SHEET / WARP == 8 * WARP && ROWS % 8 == 0);
    const uint4 *marks = (const uint4 *)shared.marks + 2 * lane_number();
    uint32_t count = 0;
    if (8 * lane_number() < ROWS * warp_number())
        for (uint32_t i = 0; i < 2; i++)
            count +=
                __popc(marks[i].x) + __popc(marks[i].y) + __popc(marks[i].z) + __popc(marks[i].w);
    return warp_sum(count);
}

DEVICE uint32_t first_place()
{
    return warp_number() * ROWS * WARP + lane_number();
}

/* Fills the thread's cells with bytes or links, and those past `size` with 0. With RUNS, a match
 * that overlaps itself links straight to the bytes before its start; that doubles the work here,
 * and saves rounds. */
template <bool RUNS>
DEVICE void gather(const sheet_memory &shared, const part_view &part, const uint8_t *sheet,
                   uint32_t size, uint32_t (&cells)[ROWS])
{
    uint32_t passed = marks_before_warp(shared), through_lane = 2 * earlier_lanes() + 1;
#pragma unroll
    for (uint32_t row = 0; row < ROWS; row++) {
        uint32_t place = first_place() + row * WARP;
        uint32_t marks = shared.marks[warp_number() * ROWS + row];
        uint2 own = shared.sequences[passed + __popc(marks & through_lane)];
        passed += __popc(marks);
        uint32_t offset = own.x, match = low_bits(own.y, 14);
        int source = (int)(place - offset);
        if (RUNS && source >= (int)match)
            source = (int)(match - offset + (place - match) % offset);
        bool is_literal = place < match;
        uint32_t literal = ((own.y >> 14) + place - SHEET) & part.literal_mask;
        const uint8_t *from =
            (is_literal ? part.literals : sheet) + (is_literal ? (int)literal : source);
        cells[row] = place < size ? LINK + source : 0;
        if (place < size && (is_literal || source < 0))
            cells[row] = *from;
    }
}

DEVICE bool has_links(const uint32_t (&cells)[ROWS])
{
    uint32_t all = 0;
#pragma unroll
    for (uint32_t cell : cells)
        all |= cell;
    return all >= LINK;
}

/* Replaces every link by its byte. Links lead to earlier cells, so log2(SHEET) rounds are
 * enough. */
DEVICE void follow_links(sheet_memory &shared, uint32_t (&cells)[ROWS])
{
    bool changed = true;
    while (__syncthreads_or(has_links(cells))) {
        if (changed) {
#pragma unroll
            for (uint32_t row = 0; row < ROWS; row++)
                shared.cells[first_place() + row * WARP] = (uint16_t)cells[row];
        }
        __syncthreads();
        changed = has_links(cells);
        for (uint32_t hop = 0; hop < 3 && has_links(cells); hop++) {
#pragma unroll
            for (uint32_t &cell : cells)
                if (cell >= LINK)
                    cell = shared.cells[cell - LINK];
        }
    }
}

/* Writes the part's first `size` bytes. Returns false if an offset is bad. */
DEVICE bool execute_sequences(sheet_memory &shared, const part_view &part, uint32_t size)
{
    for (uint32_t start = 0, first = 0; start < size;) {
        loaded_sequences loaded = load_sequences(part, first);
        uint32_t end = min(min(start + SHEET, size), unpack(loaded.last).output_end);
        __syncthreads(); /* the marks are clear, and all earlier output is written */
        if (__syncthreads_or(place_sequences(shared, part, loaded, first, start, end)))
            return false;
        first = shared.next_sequence;

        uint8_t *sheet = part.output + start;
        uint32_t cells[ROWS] = {};
        if (warp_number() * ROWS * WARP < end - start) {
            if (shared.has_runs)
                gather<true>(shared, part, sheet, end - start, cells);
            else
                gather<false>(shared, part, sheet, end - start, cells);
        }
        follow_links(shared, cells);
        clear_marks(shared);
#pragma unroll
        for (uint32_t row = 0; row < ROWS; row++)
            if (first_place() + row * WARP < end - start)
                sheet[first_place() + row * WARP] = (uint8_t)cells[row];
        start = end;
    }
    return true;
}

DEVICE void copy_literals(const part_view &part, uint32_t size)
{
    uint32_t head = min((uint32_t)(0 - (uintptr_t)part.output) % 4, size);
    uint32_t words = (size - head) / 4, tail = head + 4 * words;
    uint32_t repeated = part.literal_mask ? 0 : part.literals[0] * 0x01010101U;
#pragma unroll 8
    for (uint32_t i = threadIdx.x; i < words; i += THREADS)
        ((uint32_t *)(part.output + head))[i] =
            part.literal_mask ? load_bits(part.literals + head + 4 * i) : repeated;
    uint32_t place = threadIdx.x < head ? threadIdx.x : tail + threadIdx.x - head;
    if (place < size)
        part.output[place] = part.literals[place & part.literal_mask];
}

DEVICE chunk_fault execute_parts(const chunk &from, uint8_t *output)
{
    constexpr recent_offsets AT_FRAME_START = {1, 4, 8};
    sheet_memory &shared = *(sheet_memory *)shared_memory();
    uint32_t written = 0, frame = 0, capacity = from.job->capacity;
    recent_offsets recent = AT_FRAME_START;
    for (uint32_t i = 0; i < from.list->count; i++) {
        const zstd_part &part = from.parts[i];
        uint32_t flags = part.flags, count = part.sequence_count;
        const uint8_t *pool = from.scratch + part.pool;
        part_view view = {output + written,
                          flags & HUFFMAN ? pool + sequence_bytes(count)
                                          : from.input + part.literals,
                          flags & ONE_BYTE ? 0 : ~0U,
                          (const uint2 *)pool,
                          count + 1,
                          written - frame,
                          recent};
        uint32_t size = count ? part.output_bytes : part.literal_count;
        uint32_t kept = min(size, capacity - written);
        if (count == 0)
            copy_literals(view, kept);
        else if (execute_sequences(shared, view, kept))
            recent = resolve({part.recent[0], part.recent[1], part.recent[2]}, recent);
        else
            return CHUNK_CORRUPT;
        if (kept < size)
            return flags & HAS_CHECKSUM ? CHUNK_FOREIGN : CHUNK_SOUND;
        written += size;
        if (!(flags & ENDS_FRAME))
            continue;
        if (flags & HAS_SIZE && part.content_bytes != written - frame)
            return CHUNK_CORRUPT;
        if (flags & HAS_CHECKSUM &&
            checksum(*(checksum_memory *)shared_memory(), output + frame, written - frame,
                     THREADS) != load_bits(from.input + part.end))
            return CHUNK_CHECKSUM;
        frame = written;
        recent = AT_FRAME_START;
    }
    return written < from.job->output_bytes ? CHUNK_SHORT : CHUNK_SOUND;
}

} // namespace zstd

KERNEL(ZSTD_EXECUTE_THREADS, 2) zstd_execute(zstd_args args)
{
    zstd::chunk chunk = zstd::chunk_of(args, blockIdx.x);
    zstd::clear_marks(*(zstd::sheet_memory *)shared_memory());
    if (__syncthreads_or(chunk.job->fault != CHUNK_SOUND))
        return;
    chunk_fault fault = zstd::execute_parts(chunk, args.chunks.memory + chunk.job->output);
    if (fault && threadIdx.x == 0)
        chunk.job->fault = fault;
}
