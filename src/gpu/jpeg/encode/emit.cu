/* Huffman coding, restart markers, byte stuffing and headers: the wave's files, one after another.
 * Grid:   a block for each unit_block, in ticket order. From the blocks before it, it learns at
 *         which bit of a byte it starts, that byte's first bits, and where its bytes go.
 * Block:  puts its bits together in shared memory, and is the sole writer of the bytes that they
 *         complete. An image's first block also writes its headers.
 * Thread: one unit while coding, and one word at a time while stuffing. */
#include "gpu/jpeg/encode/units.cuh"

#define CHAIN_PRESENT (1ULL << 62)
#define CHAIN_ABSOLUTE (1ULL << 63) /* nothing before it counts */
#define CHAIN_VALUE (CHAIN_PRESENT - 1)

/* In a sum of lengths: it begins at a byte boundary. */
#define ALIGNED 0x80000000U

enum { ENCODE_WARPS = ENCODE_THREADS / WARP };

struct coder_shared {
    uint32_t codes[2][TABLE_ENTRIES];
    uint32_t words[STREAM_WORDS];
    uint32_t markers[STREAM_WORDS / 8]; /* a bit for each byte: an FF that is not stuffed */
    uint32_t places[ENCODE_THREADS];    /* in the order of the stream: lengths, then positions */
    uint32_t totals[2][ENCODE_WARPS];
    uint64_t before;
    uint32_t ticket;
};
static_assert(sizeof(coder_shared) <= EMIT_SHARED_BYTES, "what the host grants");

DEVICE uint32_t join_aligned(uint32_t earlier, uint32_t later)
{
    return later & ALIGNED ? later : earlier + later;
}

/* Publishes the block's own value, and gives the sum of those before it, back to one that is
 * absolute. The first warp does the work. Holds a barrier. */
DEVICE uint64_t chain_sum(coder_shared *shared, volatile uint64_t *record, uint32_t own,
                          bool absolute, bool wants_sum)
{
    enum { STEP = sizeof(block_records) / sizeof(uint64_t) };
    if (threadIdx.x == 0)
        *record = own | CHAIN_PRESENT | (absolute ? CHAIN_ABSOLUTE : 0);
    uint64_t sum = 0;
    for (uint32_t passed = 0; warp_number() == 0 && wants_sum;) {
        uint32_t back = passed + lane_number() + 1;
        uint64_t other = back <= shared->ticket ? *(record - (size_t)back * STEP) : 0;
        uint32_t anchors = __ballot_sync(WHOLE_WARP, (other & CHAIN_ABSOLUTE) != 0);
        uint32_t needed = lanes_through_first(anchors);
        if (needed & __ballot_sync(WHOLE_WARP, other == 0)) {
            __nanosleep(50);
            continue;
        }
        other = needed >> lane_number() & 1 ? other & CHAIN_VALUE : 0;
        sum += warp_sum((uint32_t)other & 0xffffff) +
               ((uint64_t)warp_sum((uint32_t)(other >> 24)) << 24);
        wants_sum = !anchors;
        passed += WARP;
    }
    if (threadIdx.x == 0) {
        shared->before = sum;
        if (!absolute)
            *record = (sum + own) | CHAIN_PRESENT | CHAIN_ABSOLUTE;
    }
    __syncthreads();
    return shared->before;
}

/* What follows a unit: ones up to a byte boundary, and then a marker. */
DEVICE uint32_t marker_after(const jpeg_frame *frame, uint32_t mcu, uint32_t slot)
{
    if (slot != frame->mcu_units - 1)
        return 0;
    if (mcu + 1 == frame->mcus_across * frame->mcus_down)
        return 0xffd9;
    return starts_interval(frame, mcu + 1) ? 0xffd0 + mcu / frame->restart_interval % 8 : 0;
}

/* Turns the units' lengths into positions, and gives the end of the last. Here thread t takes the
 * stream's unit t. */
DEVICE uint32_t find_places(coder_shared *shared, const jpeg_frame *frame, uint32_t first_mcu,
                            block_records *records)
{
    uint32_t mcu = first_mcu + threadIdx.x / frame->mcu_units,
             slot = threadIdx.x % frame->mcu_units;
    uint32_t length = shared->places[threadIdx.x];
    uint32_t own = length | (length && slot == 0 && starts_interval(frame, mcu) ? ALIGNED : 0);
    scan_result sums = block_scan<join_aligned, ENCODE_WARPS>(own, shared->totals[0]);
    uint32_t phase =
        (uint32_t)chain_sum(shared, &records->phase, sums.total % 8, (sums.total & ALIGNED) != 0,
                            !starts_interval(frame, first_mcu)) %
        8;
    if (length && marker_after(frame, mcu, slot))
        length += (0 - join_aligned(join_aligned(phase, sums.before), own)) % 8 + 16;
    sums = block_scan<join_by_adding, ENCODE_WARPS>(length, shared->totals[1]);
    shared->places[threadIdx.x] = phase + sums.before;
    return phase + sums.total;
}

DEVICE void emit_unit(coder_shared *shared, symbol_sink sink, const unit_block *units, int dc,
                      uint32_t start, uint32_t marker)
{
    sink.word = &shared->words[start / 32];
    sink.bits = start % 32;
    take_unit<EMIT_SYMBOLS>(&sink, units, dc);
    if (marker) {
        uint32_t ones = (0 - sink.bits) % 8;
        uint32_t byte = 4 * (uint32_t)(sink.word - shared->words) + (sink.bits + ones) / 8;
        atomicOr(&shared->markers[byte / 32], 1U << byte % 32);
        put_bits(&sink, ((1U << ones) - 1) << 16 | marker, ones + 16);
    }
    if (sink.bits)
        atomicOr(sink.word, (uint32_t)sink.pending << (32 - sink.bits));
}

/* On one thread. A byte that two blocks share is the later one's. */
DEVICE void pass_tail(coder_shared *shared, volatile block_records *records, uint32_t end)
{
    records->tail = byte_of(shared->words[end / 32], 3 - end / 8 % 4) | CHAIN_PRESENT;
    if (shared->places[0] == 0)
        return;
    uint64_t tail;
    while (!(tail = records[-1].tail))
        __nanosleep(50);
    shared->words[0] |= (uint32_t)tail << 24;
}

/* A bit for each of the word's bytes, from its first, that a zero must follow. */
DEVICE uint32_t stuffed_in(const coder_shared *shared, uint32_t index, uint32_t bytes)
{
    uint32_t word = shared->words[index], found = 0;
    for (uint32_t i = 0; i < 4; i++)
        found |= byte_of(word, 3 - i) == 0xff && 4 * index + i < bytes ? 1U << i : 0;
    return found & ~(shared->markers[index / 8] >> 4 * (index % 8));
}

DEVICE uint32_t header_size(const encode_wave *wave, const encode_job *job,
                            const coding_tables *tables)
{
    uint32_t size = 2 + wave->preamble_size + job->frame_size + job->scan_size;
    for (uint32_t i = 0; i < (job->frame.components == 1 ? 2U : 4U); i++)
        size += 21 + tables->symbol_counts[i];
    return size;
}

DEVICE uint8_t *copy_part(uint8_t *to, const uint8_t *from, uint32_t size)
{
    for (uint32_t i = threadIdx.x; i < size; i += ENCODE_THREADS)
        to[i] = from[i];
    return to + size;
}

/* The low `size` bytes of a number, the highest first. */
DEVICE uint8_t *copy_number(uint8_t *to, uint64_t value, uint32_t size)
{
    if (threadIdx.x < size)
        to[threadIdx.x] = (uint8_t)(value >> 8 * (size - 1 - threadIdx.x));
    return to + size;
}

DEVICE void write_header(uint8_t *to, const encode_wave *wave, const encode_job *job,
                         const coding_tables *tables)
{
    to = copy_part(copy_number(to, 0xffd8, 2), wave->preamble, wave->preamble_size);
    to = copy_part(to, job->frame_bytes, job->frame_size);
    for (uint32_t i = 0; i < (job->frame.components == 1 ? 2U : 4U); i++) {
        uint32_t size = 16 + tables->symbol_counts[i];
        to = copy_number(to, 0xffc4000000ULL | (size + 3) << 8 | i % 2 << 4 | i / 2, 5);
        to = copy_part(to, (const uint8_t *)&tables->tables[i], size);
    }
    copy_part(to, job->scan_bytes, job->scan_size);
}

/* Each thread takes a run of words, from `first` to `end`. */
DEVICE void write_stuffed(const coder_shared *shared, uint8_t *to, uint32_t first, uint32_t end,
                          uint32_t bytes)
{
    for (uint32_t index = first; index < end; index++) {
        uint32_t word = shared->words[index], stuffed = stuffed_in(shared, index, bytes);
        for (uint32_t i = 0; i < 4 && 4 * index + i < bytes; i++) {
            *to++ = (uint8_t)byte_of(word, 3 - i);
            if (stuffed >> i & 1)
                *to++ = 0;
        }
    }
}

KERNEL(ENCODE_THREADS, 4) jpeg_emit(encode_wave wave)
{
    coder_shared *shared = (coder_shared *)shared_memory();
    uint32_t ticket = take_ticket(wave.tickets, &shared->ticket), image = wave.job_of_block[ticket];
    const encode_job *job = &wave.jobs[image];
    const jpeg_frame frame = job->frame;
    const coding_tables *tables = &wave.tables[wave.optimize ? image : 0];
    const unit_block *units = &wave.units[ticket];
    block_records *records = &wave.records[ticket];
    unit_place place = place_of_thread(job, ticket);
    int dc = place.real ? dc_difference(units, &frame, place) : 0;
    block_copy(shared->codes, tables->codes, sizeof shared->codes, ENCODE_THREADS);
    __syncthreads(); /* the codes */

    uint32_t own = threadIdx.x % place.mcus * frame.mcu_units + place.slot;
    symbol_sink sink = {shared->codes[place.chroma], nullptr, 0, 0};
    if (place.real)
        take_unit<MEASURE_SYMBOLS>(&sink, units, dc);
    shared->places[own] = sink.bits;
    __syncthreads(); /* the lengths */

    uint32_t end = find_places(shared, &frame, (ticket - job->first_block) * place.mcus, records);
    for (uint32_t i = threadIdx.x; i <= end / 32; i += ENCODE_THREADS)
        shared->words[i] = 0;
    for (uint32_t i = threadIdx.x; i <= end / 256; i += ENCODE_THREADS)
        shared->markers[i] = 0;
    __syncthreads(); /* the positions, and the cleared stream */

    if (place.real)
        emit_unit(shared, sink, units, dc, shared->places[own],
                  marker_after(&frame, place.mcu, place.slot));
    __syncthreads(); /* the stream */

    /* Only thread 0 goes on to read the first word, which this changes. */
    if (threadIdx.x == 0)
        pass_tail(shared, records, end);
    uint32_t bytes = end / 8, words = (bytes + 3) / 4, stuffed = 0;
    uint32_t each = (words + ENCODE_THREADS - 1) / ENCODE_THREADS | 1; /* odd, for the banks */
    uint32_t first = min(threadIdx.x * each, words), last = min(first + each, words);
    for (uint32_t index = first; index < last; index++)
        stuffed += __popc(stuffed_in(shared, index, bytes));
    scan_result sums = block_scan<join_by_adding, ENCODE_WARPS>(stuffed, shared->totals[0]);

    uint32_t header = ticket == job->first_block ? header_size(&wave, job, tables) : 0;
    uint32_t size = header + bytes + sums.total;
    uint64_t start = chain_sum(shared, &records->bytes, size, ticket == 0, ticket > 0);
    if (threadIdx.x == 0 && ticket == job->first_block + job->blocks - 1)
        wave.ends[image] = start + size;
    if (start + size > wave.capacity)
        return;
    if (header)
        write_header(wave.output + start, &wave, job, tables);
    write_stuffed(shared, wave.output + start + header + (size_t)4 * first + sums.before, first,
                  last, bytes);
}
