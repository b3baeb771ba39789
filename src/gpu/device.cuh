/* What all kernels share. The stand-in driver compiles them as C++ with WPX_EMULATED set. */
#ifndef WPX_GPU_DEVICE_CUH
#define WPX_GPU_DEVICE_CUH

#include <stdint.h>

#define DEVICE static __device__ __forceinline__

/* The threads that a multiprocessor holds. */
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ == 800 || __CUDA_ARCH__ / 100 == 9 ||                 \
    __CUDA_ARCH__ / 100 == 10
#define RESIDENT_THREADS 2048
#elif __CUDA_ARCH__ == 750
#define RESIDENT_THREADS 1024
#else
#define RESIDENT_THREADS 1536
#endif
/* Declares a kernel of `threads` threads, with few enough registers that a multiprocessor holds
 * `blocks` blocks of it, or as many as it has threads for. */
#define KERNEL(threads, blocks)                                                                    \
    extern "C" __global__ __launch_bounds__(threads, (threads) * (blocks) > RESIDENT_THREADS       \
                                                         ? RESIDENT_THREADS / (threads)            \
                                                         : (blocks)) void

#define LIKELY(condition) __builtin_expect(condition, 1)

#define WARP 32
#define WHOLE_WARP 0xffffffffU

#ifndef WPX_EMULATED
DEVICE void *shared_memory()
{
    extern __shared__ uint4 shared_vectors[];
    return shared_vectors;
}
#endif

/* Returns an address in shared memory as a number, which a hot loop can fold into its other sums.
 * shared_word loads from such an address. */
DEVICE uint32_t shared_address(const void *word)
{
#ifdef WPX_EMULATED
    return (uint32_t)((const uint8_t *)word - (const uint8_t *)shared_memory());
#else
    return (uint32_t)__cvta_generic_to_shared(word);
#endif
}

DEVICE uint32_t shared_word(uint32_t address)
{
#ifdef WPX_EMULATED
    return *(const uint32_t *)((const uint8_t *)shared_memory() + address);
#else
    return *(const uint32_t *)__cvta_shared_to_generic(address);
#endif
}

DEVICE uint32_t lane_number()
{
    return threadIdx.x % WARP;
}

DEVICE uint32_t warp_number()
{
    return threadIdx.x / WARP;
}

/* Returns a mask of the lanes through the first one in `lanes`, or of all if `lanes` is 0. */
DEVICE uint32_t lanes_through_first(uint32_t lanes)
{
    return lanes ^ (lanes - 1);
}

DEVICE uint32_t warp_sum(uint32_t value)
{
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(WHOLE_WARP, value, distance);
    return value;
}

DEVICE uint32_t join_by_adding(uint32_t earlier, uint32_t later)
{
    return earlier + later;
}

/* Returns the join of the values of this lane and all earlier ones. `join(earlier, later)` must be
 * associative. */
template <uint32_t join(uint32_t, uint32_t)> DEVICE uint32_t warp_scan(uint32_t value)
{
    for (uint32_t distance = 1; distance < WARP; distance *= 2) {
        uint32_t earlier = __shfl_up_sync(WHOLE_WARP, value, distance);
        if (lane_number() >= distance)
            value = join(earlier, value);
    }
    return value;
}

struct scan_result {
    uint32_t before; /* the join of the values of all earlier threads */
    uint32_t total;
};

/* Joins the values of a block of WARPS warps, in thread order. Joining 0 must change nothing. The
 * scan has one barrier, so another one must come before `totals` is used again. */
template <uint32_t join(uint32_t, uint32_t), uint32_t WARPS>
DEVICE scan_result block_scan(uint32_t value, uint32_t *totals)
{
    uint32_t inclusive = warp_scan<join>(value);
    uint32_t in_warp = __shfl_up_sync(WHOLE_WARP, inclusive, 1);
    if (lane_number() == WARP - 1)
        totals[warp_number()] = inclusive;
    __syncthreads();
    scan_result result = {0, 0};
    for (uint32_t warp = 0; warp < WARPS; warp++) {
        if (warp == warp_number())
            result.before = result.total;
        result.total = join(result.total, totals[warp]);
    }
    if (lane_number() > 0)
        result.before = join(result.before, in_warp);
    return result;
}

/* Returns the block's ticket: its place in the order in which blocks really started. A block may
 * wait for those with earlier tickets, since they are running or done. Has a barrier. */
DEVICE uint32_t take_ticket(uint32_t *counter, uint32_t *shared_slot)
{
    if (threadIdx.x == 0)
        *shared_slot = atomicAdd(counter, 1U);
    __syncthreads();
    return *shared_slot;
}

/* Copies with all `threads` of a block. The addresses and `bytes` are multiples of 16. */
DEVICE void block_copy(void *to, const void *from, uint32_t bytes, uint32_t threads)
{
    for (uint32_t i = threadIdx.x; i < bytes / 16; i += threads)
        ((uint4 *)to)[i] = ((const uint4 *)from)[i];
}

/* Hints that these 32 bytes of global memory will soon be loaded. */
DEVICE void prefetch(const void *bytes)
{
#ifdef WPX_EMULATED
    (void)bytes;
#else
    asm volatile("prefetch.global.L1 [%0];" : : "l"(bytes));
#endif
}

/* Keeps the compiler from rearranging the arithmetic on either side of the value. */
DEVICE uint32_t opaque(uint32_t value)
{
#ifndef WPX_EMULATED
    asm("" : "+r"(value));
#endif
    return value;
}

/* Returns the 8 bytes at any offset `at` of word-aligned memory. It reads three words. */
DEVICE uint2 eight_bytes(const void *aligned, uint32_t at)
{
    const uint32_t *words = (const uint32_t *)aligned + at / 4;
    return make_uint2(__funnelshift_r(words[0], words[1], 8 * at),
                      __funnelshift_r(words[1], words[2], 8 * at));
}

DEVICE uint32_t byte_of(uint32_t word, uint32_t index)
{
    return __byte_perm(word, 0, 0x4440 + index);
}

/* Returns the top bit of each byte that is FF. Only seven low ones carry into that bit. */
DEVICE uint32_t ff_tops(uint32_t word)
{
    return ((word & 0x7f7f7f7f) + 0x01010101) & word & 0x80808080;
}

/* Turns four pixels from a word for each of three channels into three words in pixel order. */
DEVICE void interleave_three(uint32_t first, uint32_t second, uint32_t third, uint32_t words[3])
{
    words[0] = __byte_perm(__byte_perm(first, second, 0x1040), third, 0x3410);
    words[1] = __byte_perm(__byte_perm(first, second, 0x6205), third, 0x3250);
    words[2] = __byte_perm(__byte_perm(first, second, 0x0730), third, 0x7216);
}

/* Returns `sum` plus two bytes of a word times their 16-bit weights: bytes 0 and 1, or with HIGH
 * bytes 2 and 3. */
template <bool HIGH, int FIRST, int SECOND> DEVICE int add_weighted(uint32_t bytes, int sum)
{
    static_assert(FIRST >= 0 && SECOND >= 0 ? (FIRST | SECOND) <= UINT16_MAX
                                            : FIRST == (int16_t)FIRST && SECOND == (int16_t)SECOND,
                  "the weights fit");
    const uint32_t weights = (uint32_t)SECOND << 16 | (uint16_t)FIRST;
    if (FIRST >= 0 && SECOND >= 0)
        return (int)(HIGH ? __dp2a_hi(weights, bytes, (uint32_t)sum)
                          : __dp2a_lo(weights, bytes, (uint32_t)sum));
#ifdef WPX_EMULATED
    return sum + FIRST * (int)byte_of(bytes, 2 * HIGH) + SECOND * (int)byte_of(bytes, 2 * HIGH + 1);
#else
    /* The intrinsics do not mix signed weights with unsigned bytes. */
    if (HIGH)
        asm("dp2a.hi.s32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(weights), "r"(bytes));
    else
        asm("dp2a.lo.s32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(weights), "r"(bytes));
    return sum;
#endif
}

/* Clamps four values to 0..255, and returns them as the bytes of a word, `first` lowest. */
DEVICE uint32_t pack_clamped(int first, int second, int third, int fourth)
{
#if defined(WPX_EMULATED) || __CUDA_ARCH__ < 720 /* cvt.pack came with sm_72 */
    const int values[] = {fourth, third, second, first};
    uint32_t word = 0;
    for (int value : values)
        word = word << 8 | (uint32_t)min(max(value, 0), 255);
    return word;
#else
    uint32_t upper, word;
    asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, 0;" : "=r"(upper) : "r"(fourth), "r"(third));
    asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %3;"
        : "=r"(word)
        : "r"(second), "r"(first), "r"(upper));
    return word;
#endif
}

#endif
