/* Boxes of bool become rows of bits on the host, which are then encoded as bytes. */
#include <stdlib.h>

#include "array/array.h"
#include "base/error.h"
#include "base/sizes.h"
#include "run/write/encoder.h"

/* About this many bytes of packed boxes are encoded together. */
#define SET_BYTES (32 * MIB)

typedef struct bit_box_set {
    const encode_task *job;
    size_t first, count;
} bit_box_set;

static size_t packed_bytes(const encode_box *box)
{
    return box->rows * divide_up(box->columns, 8);
}

static void pack_rows(const wpx_view *from, uint8_t *to)
{
    int64_t columns = from->shape[1], step = from->strides[1];
    for (int64_t row = 0; row < from->shape[0]; row++) {
        const uint8_t *line = (const uint8_t *)from->data + row * from->strides[0];
        for (int64_t first = 0; first < columns; first += 8) {
            unsigned bits = 0;
            for (int64_t column = first; column < first + 8; column++)
                bits = bits << 1 | (column < columns && line[column * step]);
            *to++ = (uint8_t)bits;
        }
    }
}

static wpx_status pack_box(const encode_box *box, gpu_context *holder, uint8_t *to,
                           encode_box *packed, wpx_error *error)
{
    wpx_array own = {.view = {.data = (void *)box->data,
                              .device = device_of(holder),
                              .dtype = WPX_UINT8,
                              .ndim = 2,
                              .shape = {box->rows, box->columns},
                              .strides = {box->strides[0], box->strides[1]}}};
    wpx_array *copy = NULL;
    if (holder)
        TRY(wpx_array_copy(&own, device_of(NULL), &copy, error));
    pack_rows(copy ? &copy->view : &own.view, to);
    wpx_array_release(copy);
    uint32_t pitch = (uint32_t)divide_up(box->columns, 8);
    *packed = (encode_box){.data = (uintptr_t)to,
                           .strides = {pitch, 1, 1},
                           .rows = box->rows,
                           .columns = pitch,
                           .samples = 1,
                           .full_rows = box->full_rows,
                           .full_columns = (uint32_t)divide_up(box->full_columns, 8)};
    return WPX_OK;
}

static wpx_status take_packed(void *context, const encoded_run *run, wpx_error *error)
{
    const bit_box_set *set = context;
    encoded_run own = *run;
    own.first += set->first;
    own.route = run->route == WPX_ROUTE_CPU ? WPX_ROUTE_CPU : WPX_ROUTE_HYBRID;
    return set->job->take(set->job->context, &own, error);
}

static wpx_status encode_set(bit_box_set *set, size_t bytes, wpx_error *error)
{
    encode_box *packed = malloc(set->count * sizeof *packed + bytes);
    if (!packed)
        return FAIL_MEMORY(error);
    const encode_box *boxes = set->job->boxes + set->first;
    uint8_t *to = (uint8_t *)(packed + set->count);
    wpx_status status = WPX_OK;
    for (size_t i = 0; i < set->count && status == WPX_OK; to += packed_bytes(&boxes[i++]))
        status = pack_box(&boxes[i], set->job->holder, to, &packed[i], error);
    encode_task job = *set->job;
    job.boxes = packed;
    job.count = set->count;
    job.holder = NULL;
    job.take = take_packed;
    job.context = set;
    if (status == WPX_OK)
        status = encode_boxes(&job, error);
    free(packed);
    return status;
}

wpx_status encode_bit_boxes(const encode_task *job, wpx_error *error)
{
    if (job->no_fallback)
        return FAIL(error, WPX_ERROR_UNSUPPORTED,
                    "bool is packed into bits on the CPU only, and the fallback is turned off");
    for (bit_box_set set = {job, 0, 0}; set.first < job->count; set.first += set.count) {
        size_t bytes = 0;
        for (set.count = 0; set.first + set.count < job->count && bytes < SET_BYTES; set.count++)
            bytes += packed_bytes(&job->boxes[set.first + set.count]);
        TRY(encode_set(&set, bytes, error));
    }
    return WPX_OK;
}
