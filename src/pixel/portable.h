/* Macros that let this folder's headers compile twice: as C for the CPU route, and as CUDA. */
#ifndef WPX_PIXEL_PORTABLE_H
#define WPX_PIXEL_PORTABLE_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __CUDACC__
#define PORTABLE static __device__ __forceinline__
#define PORTABLE_INLINE PORTABLE
/* These operations are never fused, so each step rounds as it does on the CPU. */
#define FLOAT_MULTIPLY(a, b) __fmul_rn(a, b)
#define FLOAT_DIVIDE(a, b) __fdiv_rn(a, b)
#define FLOAT_SUBTRACT(a, b) __fsub_rn(a, b)
/* Only on a GPU do threads share a counter. */
#define COUNT_UP(counter) atomicAdd(counter, 1U)
#else
#define PORTABLE static inline
#define PORTABLE_INLINE static inline __attribute__((always_inline))
#define FLOAT_MULTIPLY(a, b) ((a) * (b))
#define FLOAT_DIVIDE(a, b) ((a) / (b))
#define FLOAT_SUBTRACT(a, b) ((a) - (b))
#define COUNT_UP(counter) (++*(counter))
#endif

#define MOST_CHANNELS 4

#endif
