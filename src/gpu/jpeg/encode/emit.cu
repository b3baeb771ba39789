/* Writes a wave's files one after another: headers, Huffman codes, restart markers and stuffing.
 * Grid:   a block for each unit_block, in ticket order. From the blocks before it, it learns at
 *         which bit of a byte it starts, that byte's first bits, and where its bytes go.
 * Block:  puts its bits together in shared memory, a part at a time, and is the sole writer of the
 *         bytes that they complete. An image's first block also writes its headers. It
 *         then copies its bytes to the twin of the output in pinned memory, if there is one.
 * Thread: one unit while coding, and one word at a time while stuffing. */
#include "gpu/jpeg/chain.cuh"
#include "gpu/jpeg/encode/units.cuh"

#define CHAIN_PRESENT (1ULL << 62)
#define CHAIN_ABSOLUTE (1ULL << 63) /* the value includes all records before it */
#define CHAIN_VALUE (CHAIN_PRESENT - 1)

/* Set in a sum of lengths that begins at a byte boundary. */
#define ALIGNED 0x80000000U

enum { ENCODE_WARPS = ENCODE_THREADS / WARP };

struct coder_shared {
    uint32_t codes[2][TABLE_ENTRIES];
    uint32_t words[PART_WORDS];
    uint32_t markers[PART_WORDS / 8]; /* a bit for each byte of `words`: an unstuffed FF */
    uint32_t places[ENCODE_THREADS];  /* in the order of the stream: lengths, then positions */
    uint32_t totals[2][ENCODE_WARPS];
    uint64_t before;
    uint32_t ticket;
};
static_assert(sizeof(coder_shared) <= EMIT_SHARED_BYTES, "what the host grants");

DEVICE uint32_t join_aligned(uint32_t earlier, uint32_t later)
{
    return later & ALIGNED ? later : earlier + later;
}

/* Publishes the block's own value, and returns the sum of the earlier blocks' values, back to an
 * absolute one. The first warp does the work. Has a barrier. */
DEVICE uint64_t chain_sum(coder_shared *shared, volatile uint64_t *record, uint32_t own,
                          bool absolute, bool wants_sum)
{
    enum { STEP = sizeof(block_records) / sizeof(uint64_t) };
    if (threadIdx.x == 0)
        *record = own | CHAIN_PRESENT | (absolute ? CHAIN_ABSOLUTE : 0);
    uint64_t sum = 0;
    if (warp_number() == 0 && wants_sum) {
        uint64_t share = share_of_chain<uint64_t, STEP>(record, shared->ticket) & CHAIN_VALUE;
        sum = warp_sum((uint32_t)share & 0xffffff) +
              ((uint64_t)warp_sum((uint32_t)(share >> 24)) << 24);
    }
    if (threadIdx.x == 0) {
        shared->before = sum;
        if (!absolute)
            *record = (sum + own) | CHAIN_PRESENT | CHAIN_ABSOLUTE;
    }
    __syncthreads();
    return shared->before;
}

/* Returns the restart or end marker that follows a unit, or 0. Ones up to a byte boundary come
 * before a marker. */
DEVICE uint32_t marker_after(const jpeg_frame *frame, uint32_t mcu, uint32_t slot)
{
    if (slot != frame->mcu_units - 1)
        return 0;
    if (mcu + 1 == frame->mcus_across * frame->mcus_down)
        return 0xffd9;
    return starts_interval(frame, mcu + 1) ? 0xffd0 + mcu / frame->restart_interval % 8 : 0;
}

/* Turns the units' lengths into positions, and returns the end of the last. Here thread t takes the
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

/* A thread's unit, and where its bits lie among the block's. */
struct coded_unit {
    const unit_block *units;
    uint32_t *codes;
    int dc;
    uint32_t marker, start, bits; /* `bits` is 0 for a thread past the image's last unit */
};

/* Writes a unit's bits and marker into the part that starts at word `first`. */
DEVICE void emit_unit(coder_shared *shared, const coded_unit &own, uint32_t first)
{
    symbol_sink sink = {own.codes, shared->words, own.start / 32 - first, 0, own.start % 32};
    take_unit<EMIT_SYMBOLS>(&sink, own.units, own.dc);
    if (own.marker) {
        uint32_t ones = (0 - sink.bits) % 8, byte = 4 * sink.word + (sink.bits + ones) / 8;
        if (byte < 4 * PART_WORDS) /* a word's first byte is its highest */
            atomicOr(&shared->markers[byte / 32], 1U << (byte % 32 ^ 3));
        put_bits<EMIT_SYMBOLS>(&sink, ((1U << ones) - 1) << 16 | own.marker, ones + 16);
    }
    if (sink.bits)
        put_word<EMIT_SYMBOLS>(&sink, (uint32_t)sink.pending << (32 - sink.bits));
}

/* Puts together the part from word `first` on, of a block whose bits end at `end`. Starts and ends
 * with a barrier. */
DEVICE void emit_part(coder_shared *shared, const coded_unit &own, uint32_t first, uint32_t end)
{
    __syncthreads();
    uint32_t words = min(end / 32 + 1 - first, (uint32_t)PART_WORDS);
    for (uint32_t i = threadIdx.x; i < words; i += ENCODE_THREADS)
        shared->words[i] = 0;
    for (uint32_t i = threadIdx.x; 8 * i < words; i += ENCODE_THREADS)
        shared->markers[i] = 0;
    __syncthreads(); /* waits until the words and markers are cleared */
    /* One more word is allowed for, since ones and a marker may follow the unit's bits. */
    if (own.bits && own.start / 32 < first + PART_WORDS && (own.start + own.bits) / 32 + 1 >= first)
        emit_unit(shared, own, first);
    __syncthreads();
}

/* Waits for the previous block's last bits, and returns them at the top of a word. A byte that two
 * blocks share is written by the later one. */
DEVICE uint32_t await_head(const coder_shared *shared, const volatile block_records *records)
{
    uint64_t tail = 0;
    while (shared->places[0] > 0 && !(tail = records[-1].tail))
        __nanosleep(50);
    return (uint32_t)tail << 24;
}

/* Returns the top bit of each byte of word `index` that a stuffed zero must follow. The block's
 * unfinished last byte ends in zeros, and so is never among them. */
DEVICE uint32_t stuffed_in(const coder_shared *shared, uint32_t index)
{
    uint32_t markers = shared->markers[index / 8] >> 4 * (index % 8) & 15;
    /* The product moves each of four bits to the top of its byte. */
    return ff_tops(shared->words[index]) & ~(markers * 0x10204080);
}

DEVICE uint32_t header_size(const encode_args *args, const encode_job *job,
                            const coding_tables *tables)
{
    uint32_t size = 2 + args->preamble_size + job->frame_size + job->scan_size;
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

/* Writes the low `size` bytes of a number, the highest first, and returns their end. */
DEVICE uint8_t *copy_number(uint8_t *to, uint64_t value, uint32_t size)
{
    if (threadIdx.x < size)
        to[threadIdx.x] = (uint8_t)(value >> 8 * (size - 1 - threadIdx.x));
    return to + size;
}

DEVICE void write_header(uint8_t *to, const encode_args *args, const encode_job *job,
                         const coding_tables *tables)
{
    to = copy_part(copy_number(to, 0xffd8, 2), args->preamble, args->preamble_size);
    to = copy_part(to, job->frame_bytes, job->frame_size);
    for (uint32_t i = 0; i < (job->frame.components == 1 ? 2U : 4U); i++) {
        uint32_t size = 16 + tables->symbol_counts[i];
        to = copy_number(to, 0xffc4000000ULL | (size + 3) << 8 | i % 2 << 4 | i / 2, 5);
        to = copy_part(to, (const uint8_t *)&tables->tables[i], size);
    }
    copy_part(to, job->scan_bytes, job->scan_size);
}

/* The words that a thread stuffs, within a part of `bytes` bytes. */
struct word_run {
    uint32_t first, end, bytes;
    scan_result stuffed; /* zeros to insert: before these words, and in the whole part */
};

/* Shares a part's words among the threads, and counts the zeros to insert. Has a barrier. Only
 * thread 0 reads the part's first word. */
DEVICE word_run count_stuffed(coder_shared *shared, uint32_t first, uint32_t end)
{
    uint32_t bytes = min(end / 8 - 4 * first, 4U * PART_WORDS), words = (bytes + 3) / 4,
             stuffed = 0;
    uint32_t each = (words + ENCODE_THREADS - 1) / ENCODE_THREADS | 1; /* odd: no bank conflicts */
    uint32_t from = min(threadIdx.x * each, words), to = min(from + each, words);
    for (uint32_t index = from; index < to; index++)
        stuffed += __popc(stuffed_in(shared, index));
    return {from, to, bytes, block_scan<join_by_adding, ENCODE_WARPS>(stuffed, shared->totals[0])};
}

DEVICE void write_stuffed(const coder_shared *shared, uint8_t *to, word_run run)
{
    to += 4 * run.first + run.stuffed.before;
    for (uint32_t index = run.first; index < run.end; index++, to += 4) {
        uint32_t word = shared->words[index], stuffed = stuffed_in(shared, index);
#pragma unroll
        for (uint32_t i = 0; i < 4; i++) {
            if (4 * index + i < run.bytes)
                to[i] = (uint8_t)byte_of(word, 3 - i);
            if (stuffed >> (31 - 8 * i) & 1) {
                to[i + 1] = 0;
                to++;
            }
        }
    }
}

/* Copies the bytes that the block has written, from `start` to `end`, to the same offsets in pinned
 * memory. The link is quick only for whole vectors. Has a barrier. */
DEVICE void copy_to_host(uint8_t *twin, const uint8_t *output, uint64_t start, uint64_t end)
{
    __syncthreads(); /* waits for the bytes */
    uint64_t first = min((start + 15) / 16 * 16, end), last = max(end / 16 * 16, first);
    for (uint64_t at = first / 128 * 128 + (uint64_t)16 * threadIdx.x; at < last;
         at += (uint64_t)16 * ENCODE_THREADS)
        if (at >= first)
            *(uint4 *)(twin + at) = *(const uint4 *)(output + at);
    uint64_t at = threadIdx.x < 16 ? start + threadIdx.x : last + threadIdx.x - 16;
    if (at < (threadIdx.x < 16 ? first : end))
        twin[at] = output[at];
}

KERNEL(ENCODE_THREADS, 8) jpeg_emit(encode_args args)
{
    coder_shared *shared = (coder_shared *)shared_memory();
    uint32_t ticket = take_ticket(args.tickets, &shared->ticket), image = args.job_of_block[ticket];
    const encode_job *job = &args.jobs[image];
    const jpeg_frame frame = job->frame;
    const coding_tables *tables = &args.tables[args.optimize ? image : 0];
    const unit_block *units = &args.units[ticket];
    block_records *records = &args.records[ticket];
    unit_place place = place_of_unit(job, ticket, threadIdx.x);
    int dc = place.real ? dc_difference(units, &frame, place) : 0;
    block_copy(shared->codes, tables->codes, sizeof shared->codes, ENCODE_THREADS);
    __syncthreads(); /* waits for the codes */

    uint32_t in_stream = threadIdx.x % place.mcus * frame.mcu_units + place.slot;
    symbol_sink sink = {shared->codes[place.chroma]};
    if (place.real)
        take_unit<MEASURE_SYMBOLS>(&sink, units, dc);
    shared->places[in_stream] = sink.bits;
    __syncthreads(); /* waits for the lengths */

    uint32_t end = find_places(shared, &frame, (ticket - job->first_block) * place.mcus, records);
    __syncthreads(); /* waits for the positions */
    coded_unit own = {units,
                      sink.table,
                      dc,
                      marker_after(&frame, place.mcu, place.slot),
                      shared->places[in_stream],
                      sink.bits};

    /* The block's size is counted from its last part to its first, since the next block waits for
     * the tail. The first part is then at hand to be written. */
    uint32_t last = end / 32 / PART_WORDS * PART_WORDS;
    uint32_t header = ticket == job->first_block ? header_size(&args, job, tables) : 0;
    uint32_t size = header + end / 8;
    uint64_t start = 0;
    uint8_t *to = nullptr;
    for (int step = -(int)last; step <= (int)last; step += PART_WORDS) {
        uint32_t first = (uint32_t)(step < 0 ? -step : step);
        emit_part(shared, own, first, end);
        if (threadIdx.x == 0 && step == -(int)last)
            *(volatile uint64_t *)&records->tail =
                byte_of(shared->words[end / 32 - last], 3 - end / 8 % 4) | CHAIN_PRESENT;
        if (threadIdx.x == 0 && step == 0)
            shared->words[0] |= await_head(shared, records);
        word_run run = count_stuffed(shared, first, end);
        size += run.stuffed.total;
        if (step == 0) {
            start = chain_sum(shared, &records->bytes, size, ticket == 0, ticket > 0);
            if (threadIdx.x == 0 && ticket == job->first_block + job->blocks - 1)
                args.ends[image] = start + size;
            if (start + size > args.capacity)
                return;
            if (header)
                write_header(args.output + start, &args, job, tables);
            to = args.output + start + header;
        }
        if (step >= 0) {
            write_stuffed(shared, to, run);
            to += run.bytes + run.stuffed.total;
        }
    }
    if (args.twin)
        copy_to_host(args.twin, args.output, start, (uint64_t)(to - args.output));
}
