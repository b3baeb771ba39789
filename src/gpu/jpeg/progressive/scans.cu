/* Decodes the scans of progressive files to coefficients (T.81, G.2).
 * Grid:   a block for each image.
 * Warp:   one scan at a time, in ticket order, so it waits only for scans that are running or done.
 *         It takes 32 units at a time, once the scans that it refines are past their rows.
 * Thread: one of those units. All lanes run the same walk to find where the units start.
 * Trusts: the jobs. The bits may be anything: a scan ends with the group of its first fault. */
#include "gpu/jpeg/progressive/bands.cuh"
#include "gpu/jpeg/progressive/dc.cuh"

/* Tells whether no lane has met damage, and the scan has not run out of bits. */
DEVICE bool is_sound(scan_stream *stream)
{
    if (bits_left(stream) < 0)
        stream->damage = DAMAGE_SHORT;
    return !__ballot_sync(WHOLE_WARP, stream->damage != 0);
}

/* Waits until each scan that has a bit in `follows` has finished `rows` rows of pixels. */
DEVICE void await_rows(const volatile uint32_t *progress, uint32_t follows, uint32_t rows)
{
    while (
        __ballot_sync(WHOLE_WARP, follows >> lane_number() & 1 && progress[lane_number()] < rows))
        __nanosleep(2000);
    __threadfence_block();
}

DEVICE void announce_rows(volatile uint32_t *progress, uint32_t rows)
{
    __threadfence_block();
    __syncwarp(); /* waits for all lanes' coefficients */
    if (lane_number() == 0)
        *progress = rows;
}

DEVICE void load_tables(scan_shared *shared, const uint8_t *file, const progressive_scan *scan)
{
    __syncwarp(); /* the previous scan is done with the tables */
    close_step_table(shared);
    if (scan->first > 0)
        load_table<AC_LOOKUP_BITS>(shared, file + scan->tables[0], 0);
    for (uint32_t i = 0; scan->first == 0 && !scan->refines && i < scan->component_count; i++)
        load_table<DC_LOOKUP_BITS>(shared, file + scan->tables[i], i);
}

/* Decodes the units from `unit` to `end`, which lie between two restart markers. */
DEVICE void decode_interval(uint8_t *memory, progressive_job *job, uint32_t number,
                            scan_stream *stream, uint32_t mcu_units, uint32_t unit, uint32_t end)
{
    const progressive_scan *scan = &job->progression.scans[number];
    const unit_grid *grid = &job->grids[scan->components[0]];
    scan_band band = {scan->first, scan->last, scan->shift, 4 * grid->width};
    uint32_t height = grid->row_height * (scan->component_count == 1 ? 1 : grid->down);
    uint32_t row_units = scan->mcus_across * mcu_units, awaited = 0, last_dc = 0;
    band_walk walk = {0, stream->position - STEP_TABLE_BITS};
    while (unit < end && is_sound(stream)) {
        uint32_t count = min(end - unit, (uint32_t)WARP);
        uint32_t index = unit + min(lane_number(), count - 1);
        scan_unit own = find_unit(memory, job, scan, index / mcu_units, index % mcu_units);
        top_up(stream);
        if (unit + count > awaited) {
            uint32_t rows = (unit + count - 1) / row_units + 1;
            await_rows(job->progress, scan->follows, rows * height);
            awaited = rows * row_units;
        }
        if (band.first == 0 && scan->refines)
            refine_dc(stream, own, count, band.shift);
        else if (band.first == 0)
            decode_dc(stream, own, count, scan->component_count, band.shift, &last_dc);
        else if (scan->refines)
            count = refine_bands(stream, &walk, band, own.first, count);
        else
            count = decode_bands(stream, &walk, band, own.first, count);
        unit += count;
        __syncwarp(); /* all lanes are done with `ring` and `others` */
        if (unit % row_units < count)
            announce_rows(&job->progress[number], unit / row_units * height);
    }
}

/* Decodes scan `number` with one warp, and returns the damage that this lane has met. */
DEVICE uint32_t decode_scan(uint8_t *memory, progressive_job *job, uint32_t number,
                            scan_shared *shared)
{
    const progressive_scan *scan = &job->progression.scans[number];
    const uint8_t *file = (const uint8_t *)((uintptr_t)memory + job->file);
    /* A damaged scan reads past its data, and must find the same bits there each time. */
    for (uint32_t word = lane_number(); word <= RING_WORDS; word += WARP)
        shared->ring[word] = 0;
    load_tables(shared, file, scan);
    scan_stream stream = {
        shared, file + scan->offset, file + scan->offset + scan->size, 0, 0, false, 0};
    uint32_t mcu_units = 0;
    for (uint32_t i = 0; i < scan->component_count; i++)
        mcu_units += units_in_mcu(job, scan, i);
    uint32_t units = scan->mcus_across * scan->mcus_down * mcu_units;
    uint32_t interval = scan->restart_interval ? scan->restart_interval * mcu_units : units;
    for (uint32_t unit = 0; is_sound(&stream) && unit < units; unit += interval) {
        if (unit > 0)
            pass_restart(&stream, unit / interval - 1);
        decode_interval(memory, job, number, &stream, mcu_units, unit, min(unit + interval, units));
    }
    announce_rows(&job->progress[number], UINT32_MAX);
    return stream.damage;
}

KERNEL(SCAN_WARPS *WARP, 3) jpeg_scans(progressive_args args)
{
    progressive_job *job = &args.jobs[blockIdx.x];
    if (job->verdict) {
        if (threadIdx.x == 0 && *(const uint32_t *)(args.memory + job->verdict))
            args.damage[job->image] = DAMAGE_CODE;
        return;
    }
    uint4 *coefficients = (uint4 *)(args.memory + job->coefficients);
    for (size_t i = threadIdx.x, end = job->coefficient_bytes / 16; i < end;
         i += (size_t)SCAN_WARPS * WARP)
        coefficients[i] = make_uint4(0, 0, 0, 0);
    __syncthreads(); /* waits until the coefficients are cleared */
    scan_shared *shared =
        (scan_shared *)((uint8_t *)shared_memory() + (size_t)warp_number() * SCAN_SHARED_BYTES);
    for (;;) {
        uint32_t number = lane_number() == 0 ? atomicAdd(&job->tickets, 1U) : 0;
        number = __shfl_sync(WHOLE_WARP, number, 0);
        if (number >= job->progression.count)
            return;
        uint32_t damage = decode_scan(args.memory, job, number, shared);
        if (damage)
            atomicOr(&args.damage[job->image], damage);
    }
}
