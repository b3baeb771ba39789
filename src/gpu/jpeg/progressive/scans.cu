/* Decodes the scans of progressive files to coefficients (T.81, G.2).
 * Grid:   a block for each image.
 * Warp:   one scan at a time, and in order, so it waits only for scans that are running or done. It
 *         follows those that it refines a row behind. All its lanes decode alike.
 * Thread: in a refining scan, two coefficients of each unit.
 * Trusts: the jobs. The bits may be anything: a scan ends at its first fault. */
#include "gpu/jpeg/progressive/stream.cuh"

/* What is reset at a restart marker. */
struct scan_state {
    uint32_t ended; /* this many more units have no new coefficient in the band */
    uint32_t dc;    /* lane i has that of the scan's component i */
};

DEVICE int16_t *unit_at(uint8_t *memory, const unit_grid *grid, uint32_t row, uint32_t column)
{
    return (int16_t *)(memory + grid->coefficients) + ((size_t)row * grid->width * 16 + column) * 4;
}

DEVICE void decode_dc_mcu(scan_stream *stream, scan_state *state, uint8_t *memory,
                          const progressive_job *job, const progressive_scan *scan, uint32_t row,
                          uint32_t column)
{
    bool alone = scan->component_count == 1, refines = scan->refines;
    for (uint32_t i = 0; i < scan->component_count; i++) {
        const unit_grid grid = job->grids[scan->components[i]];
        uint32_t across = alone ? 1 : grid.across, down = alone ? 1 : grid.down;
        for (uint32_t y = row * down; y < (row + 1) * down; y++) {
            for (uint32_t x = column * across; x < (column + 1) * across; x++) {
                int16_t *dc = unit_at(memory, &grid, y, x);
                if (refines) {
                    if (take_bits(stream, bits_at(stream, stream->position), 1) &&
                        lane_number() == 0)
                        *dc = (int16_t)(*dc | 1 << scan->shift);
                    continue;
                }
                coded_symbol code = take_code<DC_LOOKUP_BITS>(stream, i);
                uint32_t difference = take_signed(stream, code.after, code.symbol % 16);
                if (lane_number() == i) {
                    state->dc += difference;
                    *dc = (int16_t)(state->dc << scan->shift);
                }
            }
        }
    }
}

struct scan_band {
    uint32_t first, last, shift;
    uint32_t line; /* in coefficients */
};

DEVICE uint32_t offset_of(scan_band band, uint32_t place)
{
    return place / 4 * band.line + place % 4;
}

/* G.1.2.2 */
DEVICE void decode_band(scan_stream *stream, scan_state *state, scan_band band, int16_t *unit)
{
    for (uint32_t place = band.first; place <= band.last; place++) {
        coded_symbol code = take_code<AC_LOOKUP_BITS>(stream, 0);
        uint32_t run = code.symbol / 16, size = code.symbol % 16;
        if (size == 0 && run < 15) {
            state->ended = (1U << run) + take_bits(stream, code.after, run) - 1;
            return;
        }
        place += run;
        uint32_t value = take_signed(stream, code.after, size) << band.shift;
        if (size && place > band.last)
            stream->damage |= DAMAGE_CODE;
        else if (size && lane_number() == 0)
            unit[offset_of(band, place)] = (int16_t)value;
    }
}

/* One of a lane's two coefficients, while a unit is refined. */
struct refined {
    uint32_t place;
    int before, after;
    uint32_t rank; /* among the band's zeros if it is one of them; else too high for that */
    uint32_t bit;  /* less the number of the band's others before it: where its correction is */
};

/* G.1.2.3. Runs count only zeros, and each other coefficient that they pass has a bit behind the
 * symbol. So the symbols alone are walked, and those bits are read side by side at the end. */
DEVICE void refine_band(scan_stream *stream, scan_state *state, scan_band band, int16_t *unit,
                        int low, int high)
{
    refined own[2] = {{lane_number(), low, low, 0, 0}, {WARP + lane_number(), high, high, 0, 0}};
    uint32_t zeros = 0, low_zeros = 0, zeros_before[2];
#pragma unroll
    for (int i = 0; i < 2; i++) {
        bool zero = own[i].before == 0 && own[i].place >= band.first && own[i].place <= band.last;
        uint32_t lanes = __ballot_sync(WHOLE_WARP, zero);
        zeros_before[i] = zeros + __popc(lanes & ((1U << lane_number()) - 1));
        own[i].rank = zero ? zeros_before[i] : UINT32_MAX;
        low_zeros = zeros;
        zeros += __popc(lanes);
    }

    /* `place` and `passed` count coefficients and zeros, so their difference counts the others. */
    uint32_t place = band.first, passed = 0;
    while (state->ended == 0 && place <= band.last) {
        coded_symbol code = take_code<AC_LOOKUP_BITS>(stream, 0);
        uint32_t run = code.symbol / 16, size = code.symbol % 16, target = passed + run;
        if (size == 0 && run < 15) {
            state->ended = (1U << run) + take_bits(stream, code.after, run);
            break;
        }
        if (size > 1 || target >= zeros) {
            stream->damage |= DAMAGE_CODE;
            return;
        }
        uint32_t lanes = __ballot_sync(WHOLE_WARP, own[0].rank == target || own[1].rank == target);
        uint32_t base = stream->position + size - (place - passed);
#pragma unroll
        for (int i = 0; i < 2; i++) {
            own[i].bit = own[i].place >= place ? base : own[i].bit;
            if (size && own[i].rank == target)
                own[i].after = (code.after >> 31 ? 1 : -1) * (1 << band.shift);
        }
        place = (target >= low_zeros ? 2 * WARP : WARP) - __clz((int)lanes);
        passed = target + 1;
        stream->position = base + place - passed;
    }
    uint32_t base = stream->position - (place - passed);
    stream->position = base + band.last + 1 - zeros;
    state->ended -= state->ended > 0;

#pragma unroll
    for (int i = 0; i < 2; i++) {
        int value = own[i].before, step = 1 << band.shift;
        uint32_t bit = (own[i].place >= place ? base : own[i].bit) + own[i].place - zeros_before[i];
        if (value && bits_at(stream, bit) >> 31 && !(value & step))
            own[i].after += value > 0 ? step : -step;
        if (own[i].after != value)
            unit[offset_of(band, own[i].place)] = (int16_t)own[i].after;
    }
}

/* Other scans may be writing outside the band. */
DEVICE int load_in_band(const int16_t *unit, scan_band band, uint32_t place)
{
    return place >= band.first && place <= band.last ? unit[offset_of(band, place)] : 0;
}

struct restart_count {
    uint32_t interval, left, number;
};

DEVICE void start_mcu(scan_stream *stream, scan_state *state, restart_count *restarts)
{
    if (restarts->interval && restarts->left-- == 0) {
        pass_restart(stream, restarts->number++);
        restarts->left = restarts->interval - 1;
        *state = {};
    }
    top_up(stream);
}

DEVICE bool is_sound(scan_stream *stream)
{
    if (bits_left(stream) < 0)
        stream->damage = DAMAGE_SHORT;
    return !stream->damage;
}

DEVICE void decode_ac_row(scan_stream *stream, scan_state *state, restart_count *restarts,
                          const progressive_scan *scan, int16_t *unit, uint32_t width)
{
    scan_band band = {scan->first, scan->last, scan->shift, 4 * width};
    uint32_t left = scan->mcus_across, lane = lane_number();
    if (!scan->refines) {
        for (; left > 0 && is_sound(stream); left--, unit += 4) {
            start_mcu(stream, state, restarts);
            if (state->ended > 0)
                state->ended--;
            else
                decode_band(stream, state, band, unit);
        }
        return;
    }
    /* The next unit is on its way while this one is refined. */
    int low = load_in_band(unit, band, lane), high = load_in_band(unit, band, WARP + lane);
    for (; left > 0 && is_sound(stream); left--, unit += 4) {
        int next_low = left > 1 ? load_in_band(unit + 4, band, lane) : 0;
        int next_high = left > 1 ? load_in_band(unit + 4, band, WARP + lane) : 0;
        start_mcu(stream, state, restarts);
        refine_band(stream, state, band, unit, low, high);
        low = next_low;
        high = next_high;
    }
}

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
    __syncwarp(); /* all lanes' coefficients */
    if (lane_number() == 0)
        *progress = rows;
}

DEVICE uint32_t decode_scan(uint8_t *memory, progressive_job *job, uint32_t number,
                            scan_shared *shared)
{
    const progressive_scan *scan = &job->progression.scans[number];
    const uint8_t *file = (const uint8_t *)((uintptr_t)memory + job->file);
    __syncwarp(); /* the last scan has done with the tables */
    if (scan->first > 0)
        load_table<AC_LOOKUP_BITS>(shared, file + scan->tables[0], 0);
    for (uint32_t i = 0; scan->first == 0 && !scan->refines && i < scan->component_count; i++)
        load_table<DC_LOOKUP_BITS>(shared, file + scan->tables[i], i);

    scan_stream stream = {
        shared, file + scan->offset, file + scan->offset + scan->size, 0, 0, false, 0};
    scan_state state = {};
    restart_count restarts = {scan->restart_interval, scan->restart_interval, 0};
    const unit_grid *grid = &job->grids[scan->components[0]];
    uint32_t height = grid->row_height * (scan->component_count == 1 ? 1 : grid->down);
    for (uint32_t row = 0; row < scan->mcus_down && is_sound(&stream); row++) {
        await_rows(job->progress, scan->follows, (row + 1) * height);
        if (scan->first > 0)
            decode_ac_row(&stream, &state, &restarts, scan, unit_at(memory, grid, row, 0),
                          grid->width);
        for (uint32_t column = 0;
             scan->first == 0 && column < scan->mcus_across && is_sound(&stream); column++) {
            start_mcu(&stream, &state, &restarts);
            decode_dc_mcu(&stream, &state, memory, job, scan, row, column);
        }
        announce_rows(&job->progress[number], (row + 1) * height);
    }
    announce_rows(&job->progress[number], UINT32_MAX);
    is_sound(&stream);
    return stream.damage;
}

KERNEL(SCAN_WARPS *WARP, 3) jpeg_scans(progressive_wave wave)
{
    progressive_job *job = &wave.jobs[blockIdx.x];
    uint4 *coefficients = (uint4 *)(wave.memory + job->coefficients);
    for (size_t i = threadIdx.x, end = job->coefficient_bytes / 16; i < end;
         i += (size_t)SCAN_WARPS * WARP)
        coefficients[i] = make_uint4(0, 0, 0, 0);
    __syncthreads(); /* they are cleared */
    scan_shared *shared =
        (scan_shared *)((uint8_t *)shared_memory() + (size_t)warp_number() * SCAN_SHARED_BYTES);
    for (uint32_t number = warp_number(); number < job->progression.count; number += SCAN_WARPS) {
        uint32_t damage = decode_scan(wave.memory, job, number, shared);
        if (damage && lane_number() == 0)
            atomicOr(&wave.damage[job->image], damage);
    }
}
