/* The host's side of the PNG kernels. */
#ifndef WPX_GPU_PNG_METHODS_H
#define WPX_GPU_PNG_METHODS_H

#include "gpu/image_kernels.h"

extern const image_kernels gpu_png;

#endif
