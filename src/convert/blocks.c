/* Cuts an array into blocks along one axis, and reads each while the one before is written. */
#include <stdlib.h>

#include "base/error.h"
#include "base/sizes.h"
#include "base/view.h"
#include "convert/conversion.h"

/* A block is larger only where a row of chunks is, or a plane that is resized. */
#define BLOCK_BYTES ((size_t)64 << 20)

typedef struct cutter {
    conversion *c;
    const int *order;
    int axis;              /* in the new file's order; those before it go one by one */
    int64_t step, offset;  /* blocks end where position + offset is a multiple of step */
    resolved_index chosen; /* the source's own index */
} cutter;

typedef struct block {
    int64_t start[WPX_MAX_DIMS], count; /* in the new file's order, up to the cut axis */
    wpx_index index[2 * WPX_MAX_DIMS + 1];
    wpx_job *job;
} block;

static int64_t length_at(const cutter *cut, int axis)
{
    return cut->c->whole.shape[cut->order[axis]];
}

static int place_at(const cutter *cut, int axis)
{
    return cut->c->planned[cut->order[axis]];
}

/* Whether an axis can be read in parts. If not, all of the axis is read, since the result depends
 * on that. */
static bool reads_in_parts(const conversion *c, int place)
{
    const slice *plan = &c->plan;
    if (place == plan->row_axis || place == plan->column_axis)
        return !plan->resized && !c->request.random_region;
    if (place == plan->channel_axis)
        return !c->reading.mode && c->request.means_count == 1 &&
               !(plan->resized && plan->resize.alpha);
    return true;
}

/* Returns how many steps along the axis are decoded together. */
static int64_t chunk_steps(const conversion *c, int place)
{
    const slice_axis *axis = &c->plan.axes[place];
    const file_page *page = c->plan.array.key;
    if (!reads_in_parts(c, place) || axis->source.role == AXIS_SAMPLE)
        return 1;
    int64_t side = axis->source.role == AXIS_COLUMN  ? page->chunk_width
                   : page->codec == CODEC_NONE       ? 1
                   : axis->source.role == AXIS_ROW   ? page->chunk_height
                   : axis->source.role == AXIS_DEPTH ? page->chunk_depth
                                                     : 1;
    int64_t stride = llabs(axis->chosen.step);
    return (side + stride - 1) / stride;
}

static void choose_cut(cutter *cut, int row)
{
    const conversion *c = cut->c;
    size_t bytes = max_size(dtype_size(c->whole.dtype), dtype_size(c->plan.array.key->dtype));
    cut->axis = 0;
    for (int i = c->whole.ndim - 1; i > 0; i--) {
        /* What is read for a smaller result counts too. */
        size_t read = (size_t)c->plan.axes[place_at(cut, i)].chosen.count;
        size_t more = multiply_saturating(bytes, max_size(read, (size_t)length_at(cut, i)));
        if (more > BLOCK_BYTES && (i < row || (i == row && reads_in_parts(c, place_at(cut, i))))) {
            cut->axis = i;
            break;
        }
        bytes = more;
    }
    int place = place_at(cut, cut->axis);
    const slice_axis *axis = &c->plan.axes[place];
    int64_t chunk = chunk_steps(c, place), fitting = (int64_t)(BLOCK_BYTES / bytes);
    cut->step = fitting > chunk ? fitting - fitting % chunk : chunk;
    if (axis->chosen.step == 1 && !axis->chosen.list)
        cut->offset = ((axis->chosen.first - axis->before) % chunk + chunk) % chunk;
    if (cut->step >= length_at(cut, cut->axis) || (cut->axis == row && !reads_in_parts(c, place))) {
        cut->step = length_at(cut, cut->axis);
        cut->offset = 0;
    }
}

static bool same_axis(const array_axis *a, const array_axis *b)
{
    return a->role == b->role && a->letter == b->letter && a->length == b->length &&
           a->page_stride == b->page_stride;
}

/* Rows and columns are narrowed by a region, which comes after the orientation. */
static void narrow_region(const conversion *c, bool rows, int64_t start, int64_t count,
                          wpx_source *part)
{
    if (!part->has_region) {
        part->has_region = true;
        part->top = part->left = 0;
        part->height = c->plan.axes[c->plan.row_axis].length;
        part->width = c->plan.axes[c->plan.column_axis].length;
    }
    *(rows ? &part->top : &part->left) += start;
    *(rows ? &part->height : &part->width) = count;
}

static wpx_status begin_read(const cutter *cut, block *b, wpx_error *error)
{
    const conversion *c = cut->c;
    const indexed_axis *chosen = cut->chosen.axes;
    wpx_source part = c->source;
    int64_t start = b->start[cut->axis], left = length_at(cut, cut->axis) - start;
    b->count = cut->step - (start + cut->offset) % cut->step;
    b->count = b->count < left ? b->count : left;
    for (int i = 0; i < cut->chosen.count; i++)
        b->index[i] = index_for_steps(&chosen[i], 0, chosen[i].chosen.count, &part);
    for (int axis = 0; axis <= cut->axis; axis++) {
        int place = place_at(cut, axis);
        int64_t count = axis == cut->axis ? b->count : 1;
        if (count == length_at(cut, axis) || !reads_in_parts(c, place))
            continue;
        if (place == c->plan.row_axis || place == c->plan.column_axis) {
            narrow_region(c, place == c->plan.row_axis, b->start[axis], count, &part);
            continue;
        }
        for (int i = 0; i < cut->chosen.count; i++)
            if (chosen[i].axis != NEW_AXIS &&
                same_axis(&c->plan.array.axes[chosen[i].axis], &c->plan.axes[place].source))
                b->index[i] = index_for_steps(&chosen[i], b->start[axis], count, &part);
    }
    part.index = b->index;
    part.index_count = (size_t)cut->chosen.count;
    /* Even an ellipsis that stands for no axis can bring a list's axis to the front. */
    if (cut->chosen.ellipsis >= 0) {
        wpx_index *place = b->index + cut->chosen.ellipsis;
        memmove(place + 1, place, (size_t)(b->index + part.index_count++ - place) * sizeof *place);
        *place = (wpx_index){.kind = WPX_INDEX_ELLIPSIS};
    }
    return wpx_submit(&part, 1, &c->reading, &b->job, error);
}

static wpx_status end_read(conversion *c, block *b, wpx_array **array, wpx_error *error)
{
    wpx_batch *batch;
    wpx_job *job = b->job;
    b->job = NULL;
    TRY(wpx_wait(job, &batch, error));
    wpx_status status = wpx_batch_array(batch, 0, array, error);
    const wpx_error *warning = wpx_batch_warning(batch, 0);
    if (warning && c->warning.status != WPX_ERROR_CORRUPT)
        conversion_warn_of_damage(c, warning);
    wpx_batch_free(batch);
    return status;
}

/* Sets `to` to the block after `from`. Returns false after the last. */
static bool step_on(const cutter *cut, const block *from, block *to)
{
    memcpy(to->start, from->start, sizeof to->start);
    for (int axis = cut->axis; axis >= 0; axis--) {
        to->start[axis] += axis == cut->axis ? from->count : 1;
        if (to->start[axis] < length_at(cut, axis))
            return true;
        to->start[axis] = 0;
    }
    return false;
}

static wpx_view view_of(const cutter *cut, const block *b, const wpx_view *read)
{
    wpx_view view = *read;
    view.ndim = 0;
    for (int axis = 0; axis < read->ndim; axis++) {
        int own = cut->order[axis];
        if (axis <= cut->axis && !reads_in_parts(cut->c, place_at(cut, axis)))
            view.data = (char *)view.data + b->start[axis] * read->strides[own];
        if (axis >= cut->axis) {
            view.shape[view.ndim] = axis == cut->axis ? b->count : read->shape[own];
            view.strides[view.ndim++] = read->strides[own];
        }
    }
    return view;
}

wpx_status convert_blocks(conversion *c, const int *order, int row, wpx_writer *writer,
                          wpx_error *error)
{
    cutter cut = {.c = c, .order = order};
    TRY(index_resolve(c->described.shape, c->described.ndim, &c->source, &cut.chosen, error));
    choose_cut(&cut, row);

    block blocks[2] = {0};
    size_t done = 0;
    wpx_status status = begin_read(&cut, &blocks[0], error);
    for (int turn = 0; blocks[turn].job; turn = !turn) {
        wpx_array *array = NULL;
        if (status != WPX_OK) {
            if (end_read(c, &blocks[turn], &array, NULL) == WPX_OK)
                wpx_array_release(array);
            break;
        }
        TRY(end_read(c, &blocks[turn], &array, error));
        if (step_on(&cut, &blocks[turn], &blocks[!turn]))
            status = begin_read(&cut, &blocks[!turn], error);
        wpx_view view = view_of(&cut, &blocks[turn], wpx_array_view(array));
        if (status == WPX_OK)
            status = (c->is_mask_band ? wpx_writer_append_mask : wpx_writer_append)(writer, &view,
                                                                                    error);
        wpx_array_release(array);
        done += view_bytes(&view);
        if (status == WPX_OK && c->writing.progress &&
            !c->writing.progress(c->writing.user, done, view_bytes(&c->whole)))
            status = FAIL(error, WPX_ERROR_CANCELLED, "the progress callback cancelled the call");
    }
    return status;
}
