/* What a task is given, and how it sums up all that it got, for comparing between runs. */
#ifndef WARPIX_TEST_TASK_RUN_H
#define WARPIX_TEST_TASK_RUN_H

#include "harness.h"

/* Tasks only read this. */
typedef struct {
    wpx_device device;
    char folder[32], tiff_path[64], jpeg_2000_path[64], png_path[64], map_path[64];
    jpeg_file jpegs[2];
    unsigned char *progressive;
    unsigned long progressive_size;
    wpx_array *picture, *planes, *jpeg_bytes, *tiff_bytes; /* on the device */
    wpx_array *slide_bytes;
    uint8_t *hybrid;
    size_t hybrid_size;
    wpx_file *tiff, *slide; /* the second has JPEG tiles */
} task_inputs;

typedef struct {
    const task_inputs *in;
    char path[64]; /* to write to */
    uint64_t digest;
    wpx_error error;
} task_run;

#define PASS_ON(call)                                                                              \
    do {                                                                                           \
        wpx_status failure = (call);                                                               \
        if (failure != WPX_OK)                                                                     \
            return failure;                                                                        \
    } while (0)

static void digest(task_run *run, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        run->digest = run->digest * 1000003 + ((const uint8_t *)bytes)[i] + 1;
}

/* Releases the array. */
static wpx_status digest_array(task_run *run, wpx_array *array)
{
    wpx_array *copy;
    wpx_status status = wpx_array_copy(array, CPU, &copy, &run->error);
    wpx_array_release(array);
    PASS_ON(status);
    const wpx_view *view = wpx_array_view(copy);
    digest(run, view->shape, (size_t)view->ndim * sizeof view->shape[0]);
    digest(run, view->data, (size_t)(view->shape[0] * view->strides[0]));
    wpx_array_release(copy);
    return WPX_OK;
}

/* Frees the batch. An image that is damaged counts as a result. */
static wpx_status digest_batch(task_run *run, wpx_batch *batch)
{
    wpx_status status = WPX_OK;
    for (size_t i = 0; i < wpx_batch_count(batch) && status == WPX_OK; i++) {
        wpx_array *array;
        status = wpx_batch_array(batch, i, &array, &run->error);
        digest(run, &status, sizeof status);
        if (status == WPX_OK)
            status = digest_array(run, array);
        else if (status == WPX_ERROR_CORRUPT)
            status = WPX_OK;
    }
    wpx_batch_free(batch);
    return status;
}

static wpx_status digest_read(task_run *run, const wpx_source *source, wpx_read_options options)
{
    wpx_array *array;
    PASS_ON(wpx_read(source, &options, &array, &run->error));
    return digest_array(run, array);
}

static wpx_source at_path(const char *path)
{
    return (wpx_source){.struct_size = sizeof(wpx_source), .path = path};
}

static wpx_source in_array(const wpx_array *bytes)
{
    const wpx_view *view = wpx_array_view(bytes);
    return (wpx_source){.struct_size = sizeof(wpx_source),
                        .data = view->data,
                        .size = (size_t)view->shape[0],
                        .data_device = view->device};
}

#endif
