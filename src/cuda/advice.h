/* Errors that say why a GPU cannot be used, and what the user can do about it. Each is a
 * WPX_ERROR_DEVICE. */
#ifndef WPX_CUDA_ADVICE_H
#define WPX_CUDA_ADVICE_H

#include "warpix.h"

/* Returns WPX_OK if a driver for this CUDA version, such as 12040, can load the embedded
 * kernels. */
wpx_status advise_on_version(int driver_version, wpx_error *error);

/* Explains a failure of cuInit. */
wpx_status advise_on_start(int result, wpx_error *error);

/* Explains a failure to retain the primary context. */
wpx_status advise_on_context(int index, int result, wpx_error *error);

/* Explains a failure to load the kernels. `capability` is 86 for sm_86. */
wpx_status advise_on_kernels(int index, int capability, int result, wpx_error *error);

#endif
