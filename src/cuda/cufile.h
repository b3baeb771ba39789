/* libcufile, which is opened at run time. */
#ifndef WPX_CUDA_CUFILE_H
#define WPX_CUDA_CUFILE_H

#include "cuda/context.h"
#include "cuda/cufile_api.h"

typedef struct cufile_library {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are declarators */
#define X(result, field, symbol, parameters) result(*field) parameters;
    CUFILE_FUNCTIONS(X)
    CUFILE_OPTIONAL_FUNCTIONS(X)
#undef X
} cufile_library;

/* The library's functions, valid once cufile_start has succeeded. */
extern cufile_library cufile;

/* Opens the library and its driver, once, which takes about half a second. */
wpx_status cufile_start(gpu_context *gpu, wpx_error *error);

/* Whether the machine is set up for DMA at all. This does not open the library. */
bool cufile_may_be_direct(void);

#endif
