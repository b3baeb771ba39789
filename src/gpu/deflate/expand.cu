/* The last three kernels for a spread stream (spread.h), which decode its spans.
 *
 * A cell is LITERAL + byte, or POINTER + a negative place: at first, from the start of its span. A
 * window consists of tails, the last 32 KiB of spans, so only those must be resolved in order. That
 * takes two short chains in place of one long one:
 *
 *   1. The spans of a group take turns, and make their tails point before the group.
 *   2. The groups take turns, and make bytes of their last 32 KiB.
 *
 * Any cell is then at most two hops from its byte. */
#include "gpu/deflate/spread.cuh"

namespace deflate
{

DEVICE uint32_t tail_start(uint32_t start, uint32_t end)
{
    return end - min(end - start, WINDOW);
}

/* Returns where the output of the sectors before this one ends. */
DEVICE uint32_t offset_of(const spread_view &view, uint32_t sector)
{
    return sector < view.sectors ? view.spans[sector].offset : view.record->bytes;
}

/* Takes one hop for a cell that points before `start`. A source before `known` is not ready, and
 * the cell then points before `known`. */
DEVICE uint32_t hop(const uint16_t *cells, uint32_t cell, uint32_t start, uint32_t known)
{
    if (cell <= MATCH)
        return cell;
    uint32_t source = start + cell - POINTER;
    return source >= known ? cells[source] : POINTER + source - known;
}

/* Takes one hop for the last 32 KiB from `start` to `end`. Ends with a barrier. */
DEVICE void hop_tail(uint16_t *cells, uint32_t start, uint32_t end, uint32_t known)
{
    constexpr uint32_t AT_ONCE = 16;
    for (uint32_t first = tail_start(start, end) + threadIdx.x; first < end;
         first += AT_ONCE * TAIL_THREADS) {
        uint32_t own[AT_ONCE];
#pragma unroll
        for (uint32_t i = 0; i < AT_ONCE; i++)
            own[i] = first + i * TAIL_THREADS < end ? cells[first + i * TAIL_THREADS] : 0;
#pragma unroll
        for (uint32_t &cell : own)
            cell = cell > MATCH ? hop(cells, cell, start, known) : 0;
#pragma unroll
        for (uint32_t i = 0; i < AT_ONCE; i++)
            if (own[i])
                cells[first + i * TAIL_THREADS] = (uint16_t)own[i];
    }
    __syncthreads();
}

/* Adds a block's sums to the record. The last block of the stream compares the checksum. */
DEVICE void finish_gathering(const spread_view &view, uint32_t sum, uint64_t weighted_sum)
{
    uint32_t *totals = (uint32_t *)shared_memory();
    sum = block_scan<join_by_adding, WARPS>(sum % ADLER_MODULUS, totals).total;
    uint32_t weighted = (uint32_t)(weighted_sum % ADLER_MODULUS);
    weighted = block_scan<join_by_adding, WARPS>(weighted, totals + WARPS).total;
    if (threadIdx.x > 0)
        return;
    spread_record *record = view.record;
    atomicAdd(&record->sum, sum % ADLER_MODULUS);
    atomicAdd(&record->weighted_sum, weighted % ADLER_MODULUS);
    __threadfence();
    if (atomicAdd(&record->blocks_done, 1U) + 1 < view.sectors * SPAN_PARTS)
        return;
    __threadfence();
    const volatile spread_record *all = record;
    if (adler_of(all->bytes, all->sum, all->weighted_sum) == all->checksum)
        view.job->fault = DEFLATE_FINISHED;
}

} // namespace deflate

/* Grid:   a block for each sector. Sole writer of its span's cells.
 * Shared: deflate_shared, then the sheet.
 * Trusts: the jobs and the spans. A match that reaches before the stream's start fails the record.
 */
KERNEL(DEFLATE_THREADS, 4) deflate_expand(spread_args args)
{
    using namespace deflate;
    const spread_view view = view_of_sector(args, blockIdx.x);
    const deflate_span span = view.spans[view.sector];
    /* Another block may fail the record meanwhile, and all threads must agree. */
    if (__syncthreads_or(span.bytes == 0 || *(volatile uint32_t *)&view.record->failed))
        return;
    input_stream in = input_of(args.deflate.chunks, view.job);
    in.bit = span.start;
    output_stream out = {(uint8_t *)(view.cells + span.offset), span.bytes,
                         args.deflate.sheet_cells, min(span.offset, WINDOW)};
    clear_sheet(&out);
    __syncthreads();
    bool is_last;
    bool sound = decode_sections<CELLS>(&in, &out, span.end, &is_last) == CHUNK_SOUND;
    if (sound)
        flush_rest<CELLS>(&out);
    if (!sound || out.too_far || out.produced != span.bytes)
        atomicOr(&view.record->failed, 1U);
}

/* Grid:   a block for each group of each stream; across groups, a block for each stream.
 * Trusts: the jobs, the spans and the cells, which point nowhere before the stream's start. */
KERNEL(TAIL_THREADS, 1) deflate_tails(spread_args args)
{
    using namespace deflate;
    uint32_t group = args.group_sectors, groups = args.across_groups ? 1 : args.groups;
    const spread_view view = view_of_stream(args, blockIdx.x / groups);
    if (view.record->failed)
        return;
    uint32_t step = args.across_groups ? group : 1, first = blockIdx.x % groups * group;
    uint32_t end = args.across_groups ? view.sectors : min(first + group, view.sectors);
    uint32_t known = offset_of(view, first), start = offset_of(view, first + step);
    for (uint32_t sector = first + step; sector < end; sector += step) {
        uint32_t stop = offset_of(view, sector + step);
        if (stop > start)
            hop_tail(view.cells, start, stop, known);
        start = stop;
    }
}

/* Grid:   SPAN_PARTS blocks for each sector, which take its span's output in turns.
 * Thread: four bytes at a time, aligned in the output.
 * Shared: the totals of two scans.
 * Trusts: as deflate_tails. */
KERNEL(DEFLATE_THREADS, 8) deflate_gather(spread_args args)
{
    using namespace deflate;
    const spread_view view = view_of_sector(args, blockIdx.x / SPAN_PARTS);
    if (view.record->failed)
        return;
    uint32_t start = view.spans[view.sector].offset, end = start + view.spans[view.sector].bytes;
    uint32_t group_start = view.spans[view.sector - view.sector % args.group_sectors].offset;
    uint32_t tail = tail_start(start, end), sum = 0;
    uint64_t weighted_sum = 0;
    uint8_t *output = args.deflate.chunks.memory + view.job->output;
    for (uint32_t place = start / 4 * 4 + 4 * (blockIdx.x % SPAN_PARTS * THREADS + threadIdx.x);
         place < end; place += 4 * SPAN_PARTS * THREADS) {
        uint2 four = *(const uint2 *)(view.cells + place);
        uint32_t own[4] = {four.x & 0xffff, four.x >> 16, four.y & 0xffff, four.y >> 16};
#pragma unroll
        for (uint32_t i = 0; i < 4; i++) {
            own[i] = place + i >= start && place + i < end ? own[i] : 0;
            own[i] = place + i < tail ? hop(view.cells, own[i], start, group_start) : own[i];
        }
#pragma unroll
        for (uint32_t &cell : own)
            cell = hop(view.cells, cell, group_start, 0);
        uint32_t word = pack_low_bytes(own), word_sum = __dp4a(word, 0x01010101U, 0U);
        sum += word_sum;
        weighted_sum += (uint64_t)place * word_sum + __dp4a(word, 0x03020100U, 0U);
        if (place >= start && place + 4 <= end)
            *(uint32_t *)(output + place) = word;
        else
            for (uint32_t at = max(place, start); at < min(place + 4, end); at++)
                output[at] = (uint8_t)(word >> 8 * (at - place));
    }
    finish_gathering(view, sum, weighted_sum);
}
