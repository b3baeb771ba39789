/* Why a GPU cannot be used, and what the user can do about it. Each gives WPX_ERROR_DEVICE. */
#ifndef WPX_CUDA_ADVICE_H
#define WPX_CUDA_ADVICE_H

#include "warpix.h"

/* WPX_OK if a driver for this CUDA version, such as 12040, can load the embedded kernels. */
wpx_status advise_on_version(int driver_version, wpx_error *error);

/* For a result of cuInit that is not 0. */
wpx_status advise_on_start(int result, wpx_error *error);

/* For a result of retaining the primary context that is not 0. */
wpx_status advise_on_context(int index, int result, wpx_error *error);

/* For a result of loading the kernels that is not 0. `capability` is 86 for sm_86. */
wpx_status advise_on_kernels(int index, int capability, int result, wpx_error *error);

#endif
