/* Decodes files into one CUDA buffer that the program owns, as a normalised (N, 3, 224, 224)
 * float32 batch, and prints each image's channel means.
 *
 *     cc own_buffer.c $(pkg-config --cflags --libs warpix) -l:libcuda.so.1 -o own_buffer
 *     ./own_buffer cat.jpg dog.jpg
 *
 * Memory from cudaMalloc and a cudaStream_t work the same way.
 */
#include <stdio.h>
#include <stdlib.h>
#include <warpix.h>

/* The part of <cuda.h> that is used here, so that this builds without the CUDA toolkit. */
typedef unsigned long long CUdeviceptr;
int cuInit(unsigned flags);
int cuDeviceGet(int *device, int ordinal);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxPushCurrent_v2(void *context);
int cuStreamCreate(void **stream, unsigned flags);
int cuStreamSynchronize(void *stream);
int cuStreamDestroy_v2(void *stream);
int cuMemAlloc_v2(CUdeviceptr *address, size_t bytes);
int cuMemFree_v2(CUdeviceptr address);
int cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, void *stream);

enum { SIDE = 224, PLANE = SIDE * SIDE, IMAGE = 3 * PLANE };

static void check(int result, const char *call)
{
    if (result != 0) {
        fprintf(stderr, "%s failed with CUDA error %d\n", call, result);
        exit(2);
    }
}
#define CHECK(call) check(call, #call)

/* NULL if the whole call failed. */
static wpx_batch *decode(char **paths, size_t count, CUdeviceptr buffer, void *stream)
{
    wpx_source *sources = calloc(count, sizeof *sources);
    if (!sources)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        sources[i] = (wpx_source)WPX_INIT(wpx_source);
        sources[i].path = paths[i];
        sources[i].resize_shorter = 256;
        sources[i].center_height = sources[i].center_width = SIDE;
    }

    const int64_t item = sizeof(float);
    wpx_view out = {
        .data = (void *)(uintptr_t)buffer,
        .device = {WPX_DEVICE_CUDA, 0},
        .stream = stream, /* what is queued here may still use the buffer */
        .dtype = WPX_FLOAT32,
        .ndim = 4,
        .shape = {(int64_t)count, 3, SIDE, SIDE},
        .strides = {IMAGE * item, PLANE * item, SIDE * item, item},
    };
    static const float mean[] = {0.485F, 0.456F, 0.406F}, std[] = {0.229F, 0.224F, 0.225F};
    wpx_read_options options = WPX_INIT(wpx_read_options);
    options.mode = WPX_MODE_RGB;
    options.layout = WPX_LAYOUT_CHW;
    options.mean = mean;
    options.std = std;
    options.mean_count = options.std_count = 3;
    options.out = &out;

    wpx_batch *batch;
    wpx_error error;
    if (wpx_read_batch(sources, count, &options, &batch, &error) != WPX_OK) {
        fprintf(stderr, "%s\n", error.message);
        batch = NULL;
    }
    free(sources);
    return batch;
}

/* Stands for the program's own kernels. */
static void print_means(const char *path, CUdeviceptr image, void *stream)
{
    static float pixels[IMAGE];
    CHECK(cuMemcpyDtoHAsync_v2(pixels, image, sizeof pixels, stream));
    CHECK(cuStreamSynchronize(stream));
    double sums[3] = {0};
    for (int i = 0; i < IMAGE; i++)
        sums[i / PLANE] += pixels[i];
    printf("%s: %.4f %.4f %.4f\n", path, sums[0] / PLANE, sums[1] / PLANE, sums[2] / PLANE);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fprintf(stderr, "usage: own_buffer FILE...\n");
        return 2;
    }
    size_t count = (size_t)argc - 1, image_bytes = IMAGE * sizeof(float);

    /* warpix works in the primary context, as the CUDA runtime does. */
    int device;
    void *context, *stream;
    CUdeviceptr buffer;
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, 0));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxPushCurrent_v2(context));
    CHECK(cuStreamCreate(&stream, 1 /* CU_STREAM_NON_BLOCKING */));
    CHECK(cuMemAlloc_v2(&buffer, count * image_bytes));

    wpx_batch *batch = decode(argv + 1, count, buffer, stream);
    for (size_t i = 0; batch && i < count; i++) {
        const wpx_error *error = wpx_batch_error(batch, i);
        if (error)
            fprintf(stderr, "%s\n", error->message); /* its slot holds zeros */
        else
            print_means(argv[i + 1], buffer + i * image_bytes, stream);
    }
    int status = !batch ? 2 : wpx_batch_error_count(batch) > 0;

    wpx_batch_free(batch);
    CHECK(cuMemFree_v2(buffer));
    CHECK(cuStreamDestroy_v2(stream));
    return status;
}
