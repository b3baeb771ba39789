/* The JPEG kernels as a row's image_kernels. */
#ifndef WPX_GPU_JPEG_METHODS_H
#define WPX_GPU_JPEG_METHODS_H

#include "gpu/image_kernels.h"

extern const image_kernels gpu_jpeg;

#endif
