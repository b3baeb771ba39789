/* What we need of cufile.h 1.15. */
#ifndef WPX_CUDA_CUFILE_API_H
#define WPX_CUDA_CUFILE_API_H

#include <stdint.h>
#include <sys/types.h>

typedef struct cufile_result {
    int code, cuda_code;
} cufile_result;

enum { CUFILE_OPAQUE_DESCRIPTOR = 1, CUFILE_STATISTICS_BY_GPU = 3 };

typedef struct cufile_description {
    int type;
    union {
        int descriptor;
        void *unused;
    } handle;
    const void *operations;
} cufile_description;

/* How one GPU's statistics begin. What lies before them differs from release to release. */
typedef struct cufile_statistics {
    char uuid[16];
    uint64_t bytes, rate, utilisation, duration;
    uint64_t reads, peer_reads, module_reads, posix_reads;
} cufile_statistics;

/* X(result, field, symbol, parameters) */
/* clang-format off */
#define CUFILE_FUNCTIONS(X)                                                                        \
    X(cufile_result, start, cuFileDriverOpen, (void))                                              \
    X(cufile_result, adopt, cuFileHandleRegister, (void **handle, cufile_description *file))       \
    X(void, disown, cuFileHandleDeregister, (void *handle))                                        \
    X(ssize_t, read, cuFileRead, (void *handle, void *to, size_t size, off_t offset, off_t skip))
/* These functions are NULL in older releases. */
#define CUFILE_OPTIONAL_FUNCTIONS(X)                                                               \
    X(cufile_result, level, cuFileGetStatsLevel, (int *level))                                     \
    X(cufile_result, set_level, cuFileSetStatsLevel, (int level))                                  \
    X(cufile_result, statistics, cuFileGetStatsL3, (void *statistics))
/* clang-format on */

#endif
