/* The binary layout of DLPack 1.0, and the names of its Python capsules. */
#ifndef WARPIX_PYTHON_DLPACK_H
#define WARPIX_PYTHON_DLPACK_H

#include <stdint.h>

enum { DL_CPU = 1, DL_CUDA = 2, DL_CUDA_HOST = 3, DL_CUDA_MANAGED = 13 };
enum { DL_INT = 0, DL_UINT = 1, DL_FLOAT = 2, DL_BFLOAT = 4, DL_COMPLEX = 5, DL_BOOL = 6 };
enum { DL_READ_ONLY = 1, DL_IS_COPIED = 2 };

typedef struct dl_tensor {
    void *data;
    int32_t device_type, device_id;
    int32_t ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape;
    int64_t *strides; /* in elements; older producers give NULL for C order */
    uint64_t byte_offset;
} dl_tensor;

#define DL_LEGACY_NAME "dltensor"

typedef struct dl_legacy {
    dl_tensor tensor;
    void *context;
    void (*deleter)(struct dl_legacy *self);
} dl_legacy;

#define DL_VERSIONED_NAME "dltensor_versioned"

typedef struct dl_versioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct dl_versioned *self);
    uint64_t flags;
    dl_tensor tensor;
} dl_versioned;

#define DL_EXCHANGE_NAME "dlpack_exchange_api"

/* The start of the table of C functions that DLPack 1.3 gives a producer's type. */
typedef struct dl_exchange {
    uint32_t major, minor;
    const void *older_table;
    void (*unused[3])(void);
    /* May be NULL. Orders no stream, and `tensor` borrows. Fails with a Python exception. */
    int (*describe)(void *object, dl_tensor *tensor);
} dl_exchange;

#endif
