/* Joins portions into sections, and gives each the smallest form: its own codes, the fixed codes,
 * or stored. A block starts for each portion, and stays if that portion leads a section. */
#include "gpu/deflate/lengths.cuh"

namespace deflating
{

constexpr uint32_t REPEAT_ITEM = 16, FEW_ZEROS_ITEM = 17, MANY_ZEROS_ITEM = 18, ITEM_SYMBOLS = 19;
constexpr uint32_t FIXED_SECTION = 1, DYNAMIC_SECTION = 2;
static_assert(SPAN_PORTIONS <= WARP, "a lane looks at each portion of a span");

/* Returns the portion after the section that starts with `own`, or 0 if none starts there. */
DEVICE uint32_t section_end(const portion &own)
{
    uint32_t span = own.index - own.index % SPAN_PORTIONS;
    uint32_t end = min(span + SPAN_PORTIONS, PORTIONS_OF(own.chunk_bytes));
    uint32_t tokens = span + lane_number() < end ? own.record_of(span + lane_number())->tokens : 0;
    uint32_t leader = span, held = 0;
    for (uint32_t i = span; i < end; i++) {
        uint32_t more = __shfl_sync(WHOLE_WARP, tokens, i - span);
        if (held + more > SECTION_TOKENS) {
            if (leader == own.index)
                return i;
            leader = i;
            held = 0;
        }
        if (i == own.index && leader != i)
            return 0;
        held += more;
    }
    return end;
}

struct length_list {
    uint32_t literals, distances, items;
};

DEVICE void add_item(plan_memory *shared, length_list &list, uint32_t symbol, uint32_t extra)
{
    shared->items[list.items++] = (uint16_t)(symbol | extra << 8);
    atomicAdd(&shared->item_counts[symbol], 1U);
}

DEVICE void add_lengths(plan_memory *shared, length_list &list, const uint8_t *lengths,
                        uint32_t count)
{
    for (uint32_t i = 0; i < count;) {
        uint32_t length = lengths[i], run = 1;
        while (i + run < count && lengths[i + run] == length)
            run++;
        i += run;
        if (length) {
            add_item(shared, list, length, 0);
            run--;
        }
        while (run >= 3) {
            uint32_t taken = min(run, length ? 6U : 138U);
            if (taken >= 11)
                add_item(shared, list, MANY_ZEROS_ITEM, taken - 11);
            else
                add_item(shared, list, length ? REPEAT_ITEM : FEW_ZEROS_ITEM, taken - 3);
            run -= taken;
        }
        for (; run > 0; run--)
            add_item(shared, list, length, 0);
    }
}

/* Turns the code lengths into the header's items, on one thread. */
DEVICE length_list list_lengths(plan_memory *shared)
{
    const uint8_t *distance_lengths = shared->lengths + FIRST_DISTANCE_SYMBOL;
    length_list list = {FIRST_DISTANCE_SYMBOL, ALL_SYMBOLS - FIRST_DISTANCE_SYMBOL, 0};
    while (!shared->lengths[list.literals - 1])
        list.literals--;
    while (!distance_lengths[list.distances - 1])
        list.distances--;
    add_lengths(shared, list, shared->lengths, list.literals);
    add_lengths(shared, list, distance_lengths, list.distances);
    return list;
}

/* Returns the header's i-th item symbol. The order is 16, 17, 18, 0, and then outwards from 8. */
DEVICE uint32_t item_in_order(uint32_t i)
{
    return i < 3 ? REPEAT_ITEM + i : i == 3 ? 0 : i % 2 ? 9 - i / 2 : 6 + i / 2;
}

/* Writes a dynamic section's header, on one thread. */
DEVICE void write_header(plan_memory *shared, length_list list, bool last)
{
    uint32_t listed = ITEM_SYMBOLS;
    while (listed > 4 && !shared->item_lengths[item_in_order(listed - 1)])
        listed--;
    bit_writer to = {shared->header, 0, 0};
    to.put(last | DYNAMIC_SECTION << 1, 3);
    to.put(list.literals - FIRST_LENGTH_SYMBOL, 5);
    to.put(list.distances - 1, 5);
    to.put(listed - 4, 4);
    for (uint32_t i = 0; i < listed; i++)
        to.put(shared->item_lengths[item_in_order(i)], 3);
    for (uint32_t i = 0; i < list.items; i++)
        to.put_code(shared->item_codes[shared->items[i] & 255], shared->items[i] >> 8);
    to.finish();
    shared->header_bits = to.at;
}

DEVICE void design_dynamic(plan_memory *shared, bool last)
{
    find_lengths<PLAN_THREADS>(&shared->tree, shared->counts, FIRST_DISTANCE_SYMBOL, 15,
                               shared->lengths);
    find_lengths<PLAN_THREADS>(&shared->tree, shared->counts + FIRST_DISTANCE_SYMBOL,
                               ALL_SYMBOLS - FIRST_DISTANCE_SYMBOL, 15,
                               shared->lengths + FIRST_DISTANCE_SYMBOL);
    length_list list = {};
    if (threadIdx.x == 0)
        list = list_lengths(shared);
    find_lengths<PLAN_THREADS>(&shared->tree, shared->item_counts, ITEM_SYMBOLS, 7,
                               shared->item_lengths);
    assign_codes(shared->item_lengths, ITEM_SYMBOLS, shared->item_codes, [](uint32_t item) {
        return item < REPEAT_ITEM ? 0 : item == MANY_ZEROS_ITEM ? 7 : item - 14;
    });
    if (threadIdx.x == 0)
        write_header(shared, list, last);
}

DEVICE uint32_t fixed_length(uint32_t symbol)
{
    if (symbol >= FIRST_DISTANCE_SYMBOL)
        return 5;
    return symbol < 144 || symbol >= 280 ? 8 : symbol < END_SYMBOL ? 9 : 7;
}

DEVICE void gather_counts(plan_memory *shared, const portion &own, uint32_t end)
{
    for (uint32_t symbol = threadIdx.x; symbol < ALL_SYMBOLS; symbol += PLAN_THREADS) {
        uint32_t count = symbol == END_SYMBOL;
        for (uint32_t i = own.index; i < end; i++)
            count += own.record_of(i)->counts[symbol];
        shared->counts[symbol] = count;
    }
    if (threadIdx.x < SECTION_HEADER_WORDS)
        shared->header[threadIdx.x] = 0;
    if (threadIdx.x < ITEM_SYMBOLS)
        shared->item_counts[threadIdx.x] = 0;
    if (threadIdx.x == 0)
        shared->dynamic_bits = shared->fixed_bits = 0;
}

DEVICE void measure_forms(plan_memory *shared)
{
    uint32_t dynamic_bits = 0, fixed_bits = 0;
    for (uint32_t symbol = threadIdx.x; symbol < ALL_SYMBOLS; symbol += PLAN_THREADS) {
        dynamic_bits += shared->counts[symbol] * (shared->lengths[symbol] + extra_bits_of(symbol));
        fixed_bits += shared->counts[symbol] * (fixed_length(symbol) + extra_bits_of(symbol));
    }
    add_warp_sum(&shared->dynamic_bits, dynamic_bits);
    add_warp_sum(&shared->fixed_bits, fixed_bits);
    __syncthreads();
}

DEVICE void publish_codes(plan_memory *shared, const portion &own, uint32_t end,
                          uint32_t header_bits)
{
    assign_codes(shared->lengths, FIRST_DISTANCE_SYMBOL, shared->codes,
                 [](uint32_t i) { return extra_bits_of(i); });
    assign_codes(shared->lengths + FIRST_DISTANCE_SYMBOL, ALL_SYMBOLS - FIRST_DISTANCE_SYMBOL,
                 shared->codes + FIRST_DISTANCE_SYMBOL,
                 [](uint32_t i) { return extra_bits_of(FIRST_DISTANCE_SYMBOL + i); });
    portion_record *leader = own.record();
    for (uint32_t symbol = threadIdx.x; symbol < ALL_SYMBOLS; symbol += PLAN_THREADS)
        leader->codes[symbol] = shared->codes[symbol];
    if (threadIdx.x < SECTION_HEADER_WORDS)
        leader->header[threadIdx.x] = shared->header[threadIdx.x];
    if (threadIdx.x == 0)
        leader->header_bits = header_bits;

    for (uint32_t i = own.index + warp_number(); i < end; i += PLAN_THREADS / WARP) {
        portion_record *record = own.record_of(i);
        uint32_t bits = 0;
        for (uint32_t symbol = lane_number(); symbol < ALL_SYMBOLS; symbol += WARP)
            bits += record->counts[symbol] * bits_of(shared->codes[symbol]);
        bits = warp_sum(bits) + (i == own.index ? header_bits : 0);
        if (lane_number() == 0) {
            record->leader = own.index;
            record->ends_section = i + 1 == end;
            record->bits = bits + (i + 1 == end ? bits_of(shared->codes[END_SYMBOL]) : 0);
        }
    }
}

DEVICE void plan_section(plan_memory *shared, const portion &own)
{
    uint32_t end = section_end(own);
    if (end == 0)
        return;
    bool last = end == PORTIONS_OF(own.chunk_bytes);
    gather_counts(shared, own, end);
    design_dynamic(shared, last);
    measure_forms(shared);

    uint32_t header_bits = shared->header_bits;
    uint32_t dynamic_bits = header_bits + shared->dynamic_bits, fixed_bits = 3 + shared->fixed_bits;
    uint32_t bytes = min(end * PORTION_BYTES, own.chunk_bytes) - own.offset();
    if (min(dynamic_bits, fixed_bits) >= 8 * (bytes + 5 * (end - own.index))) {
        if (own.index + threadIdx.x < end)
            own.record_of(own.index + threadIdx.x)->bits = 0;
        return;
    }
    if (fixed_bits <= dynamic_bits) {
        for (uint32_t symbol = threadIdx.x; symbol < ALL_SYMBOLS; symbol += PLAN_THREADS)
            shared->lengths[symbol] = (uint8_t)fixed_length(symbol);
        if (threadIdx.x == 0)
            shared->header[0] = last | FIXED_SECTION << 1;
        header_bits = 3;
        __syncthreads();
    }
    publish_codes(shared, own, end, header_bits);
}

} // namespace deflating

KERNEL(PLAN_THREADS, 8) deflate_plan(compress_args args)
{
    const compress_job &job = args.jobs[args.job_of_portion[blockIdx.x]];
    deflating::plan_section((plan_memory *)shared_memory(),
                            deflating::portion_of(args, job, blockIdx.x - job.first_portion));
}
