/* JPEG 2000's kernels, as the scheduler sees them. */
#ifndef WPX_GPU_JPEG_2000_METHODS_H
#define WPX_GPU_JPEG_2000_METHODS_H

#include "gpu/image_kernels.h"

extern const image_kernels gpu_jpeg_2000;

#endif
