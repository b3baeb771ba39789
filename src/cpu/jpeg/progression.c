/* A scan stays a row of units behind the earlier ones that use the same memory. The pool starts
 * steps in order, so a scan waits only for scans that are running or done. */
#include "cpu/jpeg/progression.h"

#include <stdlib.h>
#include <time.h>

#include "base/error.h"
#include "base/pool.h"
#include "cpu/jpeg/scan.h"
#include "format/jpeg/coefficients.h"

/* About what a scan takes for a row of a large image. */
#define PAUSE_NANOSECONDS 40000

typedef struct component_grid {
    size_t first, width, height; /* in units */
    uint32_t across, down;       /* the component's units in an MCU of several components */
    uint32_t row_height;         /* of a row of units, in pixels */
} component_grid;

typedef struct progression_work {
    const jpeg_header *header;
    const uint8_t *data; /* the file from scans[0].offset on */
    component_grid grids[JPEG_MOST_COMPONENTS];
    int16_t (*units)[64], *dc;
    uint64_t *nonzero;
    atomic_bool irregular, starved;
    struct {
        _Alignas(CACHE_LINE) atomic_uint rows; /* of pixels */
    } done[MOST_PROGRESSIVE_SCANS];
} progression_work;

/* Returns a bit for each scan that scan `number` stays behind. All bands of a component share its
 * words of `nonzero`. */
static uint32_t leaders_of(const jpeg_progression *all, size_t number)
{
    const progressive_scan *scan = &all->scans[number];
    uint32_t leaders = scan->follows;
    for (size_t i = 0; i < number && scan->first > 0; i++)
        if (all->scans[i].first > 0 && all->scans[i].components[0] == scan->components[0])
            leaders |= 1U << i;
    return leaders;
}

static void await_rows(progression_work *work, uint32_t leaders, uint32_t rows)
{
    for (; leaders; leaders &= leaders - 1)
        while (atomic_load(&work->done[__builtin_ctz(leaders)].rows) < rows)
            nanosleep(&(struct timespec){0, PAUSE_NANOSECONDS}, NULL);
}

static bool decode_dc_mcus(progression_work *work, scan_reader *reader, size_t row, size_t column,
                           size_t count)
{
    const progressive_scan *scan = reader->scan;
    bool alone = scan->component_count == 1, regular = true;
    for (; count > 0 && regular; count--, column++) {
        for (int i = 0; i < scan->component_count; i++) {
            const component_grid *grid = &work->grids[scan->components[i]];
            size_t across = alone ? 1 : grid->across, down = alone ? 1 : grid->down;
            int16_t *dc = work->dc + grid->first + row * down * grid->width + column * across;
            for (size_t y = 0; y < down; y++, dc += grid->width)
                for (size_t x = 0; x < across; x++)
                    regular = regular && scan_decode_dc(reader, i, dc + x);
        }
    }
    return regular;
}

static bool decode_row(progression_work *work, scan_reader *reader, size_t row)
{
    const progressive_scan *scan = reader->scan;
    const component_grid *grid = &work->grids[scan->components[0]];
    size_t interval = scan->restart_interval ? scan->restart_interval : SIZE_MAX;
    for (size_t column = 0, count; column < scan->mcus_across; column += count) {
        size_t passed = (row * scan->mcus_across + column) % interval;
        size_t unit = grid->first + row * grid->width + column;
        count = min_size(scan->mcus_across - column, interval - passed);
        if ((passed == 0 && !scan_begin_interval(reader)) ||
            !(scan->first == 0
                  ? decode_dc_mcus(work, reader, row, column, count)
                  : scan_decode_bands(reader, work->units + unit, work->nonzero + unit, count)))
            return false;
    }
    return true;
}

static void clear_rows(progression_work *work, const component_grid *grid, size_t row, size_t count)
{
    size_t first = grid->first + row * grid->width;
    memset(work->units + first, 0, count * grid->width * sizeof *work->units);
    memset(work->nonzero + first, 0, count * grid->width * sizeof *work->nonzero);
}

static bool decode_scan(progression_work *work, size_t number, scan_reader *reader)
{
    const jpeg_scan *whole = &work->header->scans[0];
    const progressive_scan *scan = reader->scan;
    for (int i = 0; i < scan->component_count && (scan->first > 0 || !scan->refines); i++) {
        size_t at = scan->tables[i] - whole->offset;
        if (!scan_load_table(&reader->tables[i], scan->first > 0 ? HUFFMAN_AC : HUFFMAN_DC,
                             work->data + at, whole->size - at))
            return false;
    }
    const component_grid *grid = &work->grids[scan->components[0]];
    uint32_t leaders = leaders_of(&work->header->progression, number);
    uint32_t height = grid->row_height * (scan->component_count == 1 ? 1 : grid->down);
    /* A component's first band clears each row just before use, and at last the padding's. */
    bool clears = scan->first > 0 && !leaders;
    for (uint32_t row = 0; row < scan->mcus_down; row++) {
        await_rows(work, leaders, (row + 1) * height);
        if (work->irregular || work->starved)
            return true;
        if (clears)
            clear_rows(work, grid, row, row + 1 < scan->mcus_down ? 1 : grid->height - row);
        if (!decode_row(work, reader, row))
            return false;
        atomic_store(&work->done[number].rows, (row + 1) * height);
    }
    return scan_interval_is_used_up(reader);
}

static void run_scan(void *context, size_t number)
{
    progression_work *work = context;
    const progressive_scan *scan = &work->header->progression.scans[number];
    const uint8_t *data = work->data + (scan->offset - work->header->scans[0].offset);
    scan_reader reader = {scan, data, data + scan->size, malloc(scan->size + SCAN_MARGIN)};
    if (!reader.bytes)
        work->starved = true;
    else if (!decode_scan(work, number, &reader))
        work->irregular = true;
    free(reader.bytes);
    atomic_store(&work->done[number].rows, UINT32_MAX);
}

static void lay_out_grids(progression_work *work)
{
    const jpeg_header *header = work->header;
    for (size_t i = 0, first = 0; i < header->component_count; i++) {
        const jpeg_component *component = &header->components[i];
        bool alone = header->component_count == 1;
        component_grid *grid = &work->grids[i];
        *grid = (component_grid){.first = first,
                                 .across = alone ? 1 : component->across,
                                 .down = alone ? 1 : component->down,
                                 .row_height = 8U * header->most_down / component->down};
        grid->width = (size_t)header->scans[0].mcus_across * grid->across;
        grid->height = (size_t)header->scans[0].mcus_down * grid->down;
        first += grid->width * grid->height;
    }
}

wpx_status cpu_jpeg_decode_scans(const image_header *image, const byte_source *source, size_t base,
                                 uint8_t *to, wpx_error *error)
{
    const jpeg_header *header = &image->jpeg;
    const jpeg_scan *whole = &header->scans[0];
    coefficient_layout layout = coefficient_layout_of(header);
    size_t mark_bytes = layout.units * sizeof(uint64_t);
    uint8_t *memory = malloc(mark_bytes + whole->size);
    if (!memory)
        return FAIL_MEMORY(error);
    progression_work work = {.header = header,
                             .data = memory + mark_bytes,
                             .units = (int16_t (*)[64])(to + layout.ac),
                             .dc = memset(to + layout.dc, 0, layout.end - layout.dc),
                             .nonzero = (uint64_t *)memory};
    lay_out_grids(&work);
    wpx_status status =
        source_read(source, base + whole->offset, whole->size, memory + mark_bytes, error);
    if (status == WPX_OK)
        pool_run(&(task){.run = run_scan, .context = &work, .steps = header->progression.count});
    free(memory);
    *(uint32_t *)to = work.irregular;
    return work.starved ? FAIL_MEMORY(error) : status;
}
