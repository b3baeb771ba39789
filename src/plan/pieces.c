#include "plan/pieces.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/sizes.h"
#include "base/view.h"

/* What is chosen along one role, in ascending order. */
typedef struct walk {
    int64_t first, step, count, stride;
} walk;

typedef struct cutter {
    const slice *plan;
    walk roles[AXIS_UNIT];
    uint64_t origin; /* the address of the first step of them all */
    /* An axis within the page that has a list is cut as one run of evenly spaced positions after
     * another. `run` is the present one, and `skipped` counts the steps before it. */
    const slice_axis *listed;
    selection run;
    int64_t skipped;
    piece part;
    piece_sink sink;
    wpx_error *error;
} cutter;

/* The steps of a walk that lie in one chunk. */
typedef struct span {
    int64_t index, count; /* of the steps */
    uint64_t chunk, offset;
} span;

/* Moves `at` to the walk's next span. Start with a zeroed span. */
static bool next_span(const walk *along, uint64_t chunk_length, span *at)
{
    at->index += at->count;
    if (at->index >= along->count)
        return false;
    uint64_t position = (uint64_t)(along->first + at->index * along->step);
    at->chunk = position / chunk_length;
    at->offset = position % chunk_length;
    at->count = (int64_t)min_size(divide_up(chunk_length - at->offset, (size_t)along->step),
                                  (size_t)(along->count - at->index));
    return true;
}

static value_format format_of(const file_page *page)
{
    uint8_t parts = page->dtype >= WPX_COMPLEX64 ? 2 : 1;
    uint8_t size = (uint8_t)(dtype_size(page->dtype) / parts), bits = page->bits / parts;
    bool narrow = bits < 8 * size;
    /* Only floats have a byte order at depths such as 24. */
    bool packed = bits % 8 || ((bits & (bits - 1)) && page->dtype != WPX_FLOAT32);
    return (value_format){.row_values = page->chunk_width * page->samples * parts,
                          .storage = page->predictor == 3 ? STORED_PLANES
                                     : packed             ? STORED_PACKED
                                                          : STORED_BYTES,
                          .summed_stride = page->predictor == 2 && !page_sums_in_place(page)
                                               ? page->samples * parts
                                               : 0,
                          .bits = bits,
                          .size = size,
                          .parts = parts,
                          .big_endian = page->big_endian,
                          .is_signed = narrow && (parts == 2 || is_signed_integer(page->dtype)),
                          .to_float = narrow && parts == 2,
                          .float24 = narrow && page->dtype == WPX_FLOAT32};
}

predictor_job page_predictor(const file_page *page, size_t rows)
{
    value_format format = format_of(page);
    bool bytewise = page->predictor == 3;
    return (predictor_job){.pitch = page_row_bytes(page),
                           .rows = (uint32_t)rows,
                           .row_values =
                               bytewise ? (uint32_t)page_row_bytes(page) : format.row_values,
                           .stride = page->samples * format.parts,
                           .size = bytewise ? 1 : format.bits / 8,
                           .big_endian = page->big_endian};
}

void piece_fill(piece *part, wpx_dtype dtype, long double value)
{
    uint8_t parts = dtype >= WPX_COMPLEX64 ? 2 : 1, size = (uint8_t)(dtype_size(dtype) / parts);
    wpx_dtype real = parts == 1 ? dtype : size == 4 ? WPX_FLOAT32 : WPX_FLOAT64;
    part->place.page = NULL;
    part->job.format = (value_format){.storage = STORED_NOWHERE, .size = size, .parts = parts};
    part->job.fill = dtype == WPX_BOOL ? value != 0 : exact_element(value, real);
}

static uint64_t chunks_across(const file_page *page)
{
    return divide_up(page->width, page->chunk_width);
}

static uint64_t chunks_down(const file_page *page)
{
    return divide_up(page->height, page->chunk_height);
}

static uint64_t chunks_deep(const file_page *page)
{
    return divide_up(page->depth, page->chunk_depth);
}

chunk_extent page_chunk_extent(const file_page *page, uint64_t chunk)
{
    uint64_t across = chunks_across(page), down = chunks_down(page);
    size_t left = chunk % across * page->chunk_width,
           top = chunk / across % down * page->chunk_height;
    size_t front =
        page->depth > 1 ? chunk / across / down % chunks_deep(page) * page->chunk_depth : 0;
    size_t depths = min_size(page->chunk_depth, page->depth - front);
    return (chunk_extent){(depths - 1) * page->chunk_height +
                              min_size(page->chunk_height, page->height - top),
                          min_size(page->chunk_width, page->width - left)};
}

uint64_t page_chunk_bottom(const file_page *page, uint64_t chunk)
{
    return (chunk / chunks_across(page) % chunks_down(page) + 1) * page->chunk_height;
}

/* Cuts one plane at one depth, whose first chunk is `chunk` and whose rows start at `row` in
 * each. */
static wpx_status cut_layer(cutter *state, uint64_t to, uint64_t chunk, uint64_t row)
{
    piece *part = &state->part;
    const file_page *page = part->place.page;
    const walk *rows = &state->roles[AXIS_ROW], *columns = &state->roles[AXIS_COLUMN];
    size_t run = page->tiled || rows->step > 1
                     ? 0
                     : state->sink.run_bytes / (page_row_bytes(page) * page->chunk_height);
    /* Rows that skip slats are cut at each slat, so that the skipped ones are not decoded. */
    uint64_t height =
        rows->step > page_least_rows(page) ? page_least_rows(page) : page->chunk_height;
    for (span down = {0}; next_span(rows, height, &down);) {
        if (height < page->chunk_height) {
            uint64_t top = down.chunk * height + down.offset;
            down.chunk = top / page->chunk_height;
            down.offset = top % page->chunk_height;
        }
        if (run > 1 && down.offset == 0)
            down.count = (int64_t)min_size(min_size(run, LONGEST_RUN) * page->chunk_height,
                                           (size_t)(rows->count - down.index));
        for (span across = {0}; next_span(columns, page->chunk_width, &across);) {
            part->chunk = chunk + down.chunk * chunks_across(page) + across.chunk;
            part->first_row = (uint32_t)(row + down.offset);
            part->job.to =
                to + (uint64_t)(down.index * rows->stride + across.index * columns->stride);
            part->job.rows = (uint32_t)down.count;
            part->job.columns = (uint32_t)across.count;
            part->job.first = (uint32_t)(across.offset * page->samples +
                                         (uint64_t)state->roles[AXIS_SAMPLE].first);
            TRY(state->sink.take(state->sink.context, part, state->error));
        }
    }
    return WPX_OK;
}

/* Fills a box of the rows and columns of the result, counted from the first that is chosen. */
static wpx_status fill_box(cutter *state, uint64_t to, const int64_t box[4], long double value)
{
    if (box[2] <= 0 || box[3] <= 0)
        return WPX_OK;
    piece part = state->part;
    piece_fill(&part, state->plan->array.key->dtype, value);
    part.job.to = to + (uint64_t)(box[0] * part.job.to_row + box[1] * part.job.to_column);
    part.job.rows = (uint32_t)box[2];
    part.job.columns = (uint32_t)box[3];
    return state->sink.take(state->sink.context, &part, state->error);
}

/* Counts the steps of fill before and after those that are chosen, in the direction of the walk. */
static void margins_of(const cutter *state, axis_role role, int64_t margins[2])
{
    const slice *plan = state->plan;
    margins[0] = margins[1] = 0;
    for (const slice_axis *axis = plan->axes; axis < plan->axes + plan->axis_count; axis++) {
        if (axis->source.role != role || plan->converted)
            continue;
        const selection *walked = axis == state->listed ? &state->run : &axis->chosen;
        int64_t skipped = axis == state->listed ? state->skipped : 0;
        bool backwards = walked->step < 0 && walked->count > 0;
        if (skipped == 0)
            margins[backwards] = axis->before;
        if (skipped + walked->count == axis->chosen.count)
            margins[!backwards] = axis->length - axis->before - axis->chosen.count;
    }
}

static wpx_status fill_margins(cutter *state, uint64_t to)
{
    int64_t down[2], across[2];
    margins_of(state, AXIS_ROW, down);
    margins_of(state, AXIS_COLUMN, across);
    int64_t rows = state->roles[AXIS_ROW].count, columns = state->roles[AXIS_COLUMN].count;
    int64_t width = across[0] + columns + across[1];
    const int64_t boxes[4][4] = {{-down[0], -across[0], down[0], width},
                                 {rows, -across[0], down[1], width},
                                 {0, -across[0], rows, across[0]},
                                 {0, columns, rows, across[1]}};
    for (int i = 0; i < 4; i++)
        TRY(fill_box(state, to, boxes[i], state->plan->fill));
    return WPX_OK;
}

static wpx_status check_page(const file_page *page, uint64_t number, wpx_error *error)
{
    if (page->obstacle)
        return FAIL(error, WPX_ERROR_UNSUPPORTED, "page %" PRIu64 ": %s", number, page->obstacle);
    if (page_row_bytes(page) > UINT32_MAX / 8 ||
        (uint64_t)page->chunk_height * page->chunk_depth > UINT32_MAX)
        return FAIL(error, WPX_ERROR_LIMIT,
                    "page %" PRIu64 ": a strip or tile may have 2^32 rows of 512 MiB", number);
    return WPX_OK;
}

/* Cuts what the walks choose of the page that state->part has. */
static wpx_status cut_walks(cutter *state, uint64_t origin)
{
    piece *part = &state->part;
    const file_page *page = part->place.page;
    if (page)
        part->job.column_step = (uint32_t)state->roles[AXIS_COLUMN].step * page->samples;
    const walk *planes = &state->roles[AXIS_PLANE], *depths = &state->roles[AXIS_DEPTH];
    const int64_t inside[4] = {0, 0, state->roles[AXIS_ROW].count, state->roles[AXIS_COLUMN].count};
    for (int64_t i = 0; i < planes->count; i++) {
        for (int64_t j = 0; j < depths->count; j++) {
            uint64_t to = origin + (uint64_t)(i * planes->stride + j * depths->stride);
            TRY(fill_margins(state, to));
            if (!page) {
                size_t bytes = (size_t)(inside[2] * inside[3]) * part->job.samples *
                               dtype_size(state->plan->array.key->dtype);
                TRY(state->sink.miss(state->sink.context, part->owner, bytes, state->error));
                TRY(fill_box(state, to, inside, 0));
                continue;
            }
            uint64_t plane = (uint64_t)(planes->first + i * planes->step);
            uint64_t depth = (uint64_t)(depths->first + j * depths->step);
            uint64_t layer = plane * chunks_deep(page) + depth / page->chunk_depth;
            TRY(cut_layer(state, to, layer * chunks_down(page) * chunks_across(page),
                          depth % page->chunk_depth * page->chunk_height));
        }
    }
    return WPX_OK;
}

static void find_walks(cutter *state)
{
    const slice *plan = state->plan;
    for (size_t role = 0; role < COUNT_OF(state->roles); role++)
        state->roles[role] = (walk){0, 1, 1, 0};
    state->origin = plan->samples;
    for (const slice_axis *axis = plan->axes; axis < plan->axes + plan->axis_count; axis++) {
        if (axis->source.role == AXIS_PAGE || axis->source.role == AXIS_UNIT)
            continue;
        const selection *walked = axis == state->listed ? &state->run : &axis->chosen;
        walk along = {walked->first, walked->step, walked->count, axis->stride};
        state->origin += (uint64_t)(axis == state->listed ? state->skipped * axis->stride : 0);
        if (along.step < 0 && along.count > 0) {
            state->origin += (uint64_t)((along.count - 1) * along.stride);
            along = (walk){along.first + (along.count - 1) * along.step, -along.step, along.count,
                           -along.stride};
        }
        state->roles[axis->source.role] = along;
    }
    const walk *roles = state->roles;
    place_job *job = &state->part.job;
    state->part.row_step = (uint32_t)roles[AXIS_ROW].step;
    job->to_row = roles[AXIS_ROW].stride;
    job->to_column = roles[AXIS_COLUMN].stride;
    job->to_sample = roles[AXIS_SAMPLE].stride;
    job->samples = (uint32_t)roles[AXIS_SAMPLE].count;
    job->sample_step = (uint32_t)roles[AXIS_SAMPLE].step;
}

/* `offset` is that of the page's part of the result. */
static wpx_status cut_page(cutter *state, int64_t place, uint64_t offset, bool *missing)
{
    piece *part = &state->part;
    TRY(file_page_at(&state->plan->array, place, &part->place, state->error));
    const file_page *page = part->place.page;
    *missing |= !page;
    if (page) {
        wpx_status status = check_page(page, part->place.number, state->error);
        if (status == WPX_OK && page != state->plan->array.key)
            status = slice_check_page(state->plan, page, state->error);
        if (status != WPX_OK && part->place.member)
            error_prefix(state->error, part->place.member);
        TRY(status);
        part->job.format = format_of(page);
    }
    if (!state->listed)
        return cut_walks(state, state->origin + offset);
    const selection *chosen = &state->listed->chosen;
    for (state->skipped = 0; state->skipped < chosen->count; state->skipped += state->run.count) {
        state->run = selection_run(chosen, state->skipped);
        find_walks(state);
        TRY(cut_walks(state, state->origin + offset));
    }
    return WPX_OK;
}

wpx_status pieces_cut(const slice *plan, void *owner, piece_sink sink, bool *missing,
                      wpx_error *error)
{
    cutter state = {.plan = plan,
                    .listed = slice_listed_axis(plan),
                    .part.owner = owner,
                    .part.job.mapped_size = plan->uses_table ? (uint8_t)dtype_size(plan->dtype) : 0,
                    .sink = sink,
                    .error = error};
    find_walks(&state);
    int64_t pages = (int64_t)slice_page_count(plan);
    for (const slice_axis *axis = plan->axes; pages > 1 && axis < plan->axes + plan->axis_count;
         axis++)
        if (axis->source.role == AXIS_PAGE && axis->source.letter == plan->array.axes[0].letter &&
            axis->source.page_stride == plan->array.axes[0].page_stride)
            file_open_ahead(&plan->array, &axis->chosen);
    for (int64_t next = 0; next < pages; next++) {
        int64_t place = 0, offset = 0, rest = next;
        for (int i = plan->axis_count - 1; i >= 0; i--) {
            /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): axis_count is within it */
            const slice_axis *axis = &plan->axes[i];
            if (axis->source.role != AXIS_PAGE)
                continue;
            int64_t index = rest % axis->chosen.count;
            rest /= axis->chosen.count;
            place += selection_at(&axis->chosen, index) * axis->source.page_stride;
            offset += index * axis->stride;
        }
        TRY(cut_page(&state, place, (uint64_t)offset, missing));
    }
    return WPX_OK;
}
