/* XXH64 with seed 0, of which a frame stores the low half. */
#ifndef WPX_GPU_ZSTD_CHECKSUM_CUH
#define WPX_GPU_ZSTD_CHECKSUM_CUH

#include "gpu/device.cuh"

namespace zstd
{

constexpr uint64_t PRIME_1 = 0x9e3779b185ebca87, PRIME_2 = 0xc2b2ae3d27d4eb4f,
                   PRIME_3 = 0x165667b19e3779f9, PRIME_4 = 0x85ebca77c2b2ae63,
                   PRIME_5 = 0x27d4eb2f165667c5;
constexpr uint32_t HASHED_WORDS = 2048;

struct checksum_memory {
    uint64_t products[HASHED_WORDS], sums[4];
    uint32_t result;
};

DEVICE uint64_t rotate(uint64_t value, uint32_t distance)
{
    return value << distance | value >> (64 - distance);
}

DEVICE uint64_t mix(uint64_t sum, uint64_t product)
{
    return rotate(sum + product, 31) * PRIME_1;
}

DEVICE uint64_t load_number(const uint8_t *from, uint32_t bytes)
{
    if (bytes == 8 && (uintptr_t)from % 8 == 0)
        return *(const uint64_t *)from;
    uint64_t number = 0;
    for (uint32_t i = 0; i < bytes; i++)
        number |= (uint64_t)from[i] << 8 * i;
    return number;
}

/* Joins the four sums, and takes in the bytes after the last whole 32. */
DEVICE uint32_t finish_hash(const uint64_t *sums, const uint8_t *bytes, uint32_t size)
{
    uint64_t hash = PRIME_5;
    if (size >= 32) {
        hash = rotate(sums[0], 1) + rotate(sums[1], 7) + rotate(sums[2], 12) + rotate(sums[3], 18);
        for (uint32_t i = 0; i < 4; i++)
            hash = (hash ^ mix(0, sums[i] * PRIME_2)) * PRIME_1 + PRIME_4;
    }
    hash += size;
    uint32_t at = size & ~31U;
    for (; size - at >= 8; at += 8)
        hash = rotate(hash ^ mix(0, load_number(bytes + at, 8) * PRIME_2), 27) * PRIME_1 + PRIME_4;
    for (; size - at >= 4; at += 4)
        hash = rotate(hash ^ load_number(bytes + at, 4) * PRIME_1, 23) * PRIME_2 + PRIME_3;
    for (; at < size; at++)
        hash = rotate(hash ^ bytes[at] * PRIME_5, 11) * PRIME_1;
    hash = (hash ^ hash >> 33) * PRIME_2;
    hash = (hash ^ hash >> 29) * PRIME_3;
    return (uint32_t)(hash ^ hash >> 32);
}

/* Returns the checksum of `size` bytes, with the whole block. The four sums are serial, so all
 * threads load and multiply, and four of them add. */
DEVICE uint32_t checksum(checksum_memory &shared, const uint8_t *bytes, uint32_t size,
                         uint32_t threads)
{
    uint32_t thread = threadIdx.x, words = size / 32 * 4;
    uint64_t sum = thread == 0   ? PRIME_1 + PRIME_2
                   : thread == 1 ? PRIME_2
                   : thread == 2 ? 0
                                 : 0 - PRIME_1;
    __syncthreads(); /* the bytes are written, and the shared memory is free */
    for (uint32_t done = 0; done < words; done += HASHED_WORDS) {
        uint32_t count = min(words - done, HASHED_WORDS);
#pragma unroll 4
        for (uint32_t i = thread; i < count; i += threads)
            shared.products[i] = load_number(bytes + (done + i) * 8, 8) * PRIME_2;
        __syncthreads();
        if (thread < 4) {
#pragma unroll 8
            for (uint32_t i = thread; i < count; i += 4)
                sum = mix(sum, shared.products[i]);
        }
        __syncthreads();
    }
    if (thread < 4)
        shared.sums[thread] = sum;
    __syncthreads();
    if (thread == 0)
        shared.result = finish_hash(shared.sums, bytes, size);
    __syncthreads();
    uint32_t result = shared.result;
    __syncthreads(); /* the shared memory is free again */
    return result;
}

} // namespace zstd

#endif
