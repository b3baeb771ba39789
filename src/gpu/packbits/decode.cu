/* Decompresses PackBits (TIFF 6.0, section 9), staging 4 KiB of input at a time.
 * Grid:   a block for each chunk.
 * Block:  takes every byte of the staged input for a header, and lists the true ones by pointer
 *         jumping; places their runs by a prefix sum; then writes them.
 * Thread: a column of bytes in the first step, consecutive headers in the second, and 16 bytes of
 *         output at a time in the third.
 * Trusts: the job.
 * Edge:   like libtiff, it lets runs cross rows, and ignores all that follows the last byte that is
 *         needed, even within a run. */
#include "gpu/chunks/jobs.h"
#include "gpu/device.cuh"
#include "gpu/packbits/layout.h"

namespace packbits
{

constexpr uint32_t THREADS = PACKBITS_THREADS, STAGED_BYTES = PACKBITS_STAGED_BYTES;
constexpr uint32_t BYTES_PER_THREAD = STAGED_BYTES / THREADS;
/* A header below this is followed by literal bytes, one above it by a byte to repeat. */
constexpr uint32_t NO_OPERATION = 128;

/* Returns the bytes of input that a run takes, with its header. */
DEVICE uint32_t stored_bytes(uint32_t header)
{
    if (header < NO_OPERATION)
        return header + 2;
    return header == NO_OPERATION ? 1 : 2;
}

/* Returns the bytes of output of the run at `position`, as far as the input up to `end` holds
 * it. */
DEVICE uint32_t run_bytes(const packbits_shared *shared, uint32_t position, uint32_t end)
{
    if (position == STAGED_BYTES)
        return 0;
    uint32_t header = shared->staged_input[position], left = end - position - 1;
    if (header < NO_OPERATION)
        return min(header + 1, left);
    return header == NO_OPERATION || left == 0 ? 0 : 257 - header;
}

/* Lists the staged input's true headers, from `first` on, and returns the list's length. Its last
 * entries may lie outside the staged input. Each round doubles both the list and the span of a
 * jump: 5 or 6 rounds for literal runs, 12 at most. */
DEVICE uint32_t list_headers(packbits_shared *shared, uint32_t first, uint32_t end)
{
    uint32_t targets[BYTES_PER_THREAD];
#pragma unroll
    for (uint32_t i = 0; i < BYTES_PER_THREAD; i++) {
        uint32_t position = i * THREADS + threadIdx.x;
        uint32_t next =
            position < end ? position + stored_bytes(shared->staged_input[position]) : end;
        targets[i] = next < min(end, STAGED_BYTES) ? next : STAGED_BYTES;
    }
    if (threadIdx.x == 0)
        shared->headers[0] = (uint16_t)first;
    for (uint32_t count = 1, turn = 0;; count *= 2, turn ^= 1) {
        uint16_t *jumps = shared->jumps[turn];
#pragma unroll
        for (uint32_t i = 0; i < BYTES_PER_THREAD; i++)
            jumps[i * THREADS + threadIdx.x] = (uint16_t)targets[i];
        __syncthreads(); /* `count` headers are listed, and the jumps span as many */
        if (jumps[first] == STAGED_BYTES)
            return count;
        for (uint32_t i = threadIdx.x; i < count; i += THREADS)
            shared->headers[count + i] = jumps[shared->headers[i]];
#pragma unroll
        for (uint32_t i = 0; i < BYTES_PER_THREAD; i++)
            targets[i] = jumps[targets[i]];
    }
}

struct run_list {
    uint32_t count, bytes;
};

/* Fills `runs` and `next_header`. One sum holds bytes (2^18 at most) times STAGED_BYTES, plus
 * runs. */
DEVICE run_list place_runs(packbits_shared *shared, uint32_t headers, uint32_t end)
{
    uint32_t share = (headers + THREADS - 1) / THREADS, own = 0;
    uint32_t first = threadIdx.x * share, last = min(first + share, headers);
    for (uint32_t i = first; i < last; i++) {
        uint32_t bytes = run_bytes(shared, shared->headers[i], end);
        own += bytes * STAGED_BYTES + (bytes > 0);
    }
    scan_result sum = block_scan<join_by_adding, THREADS / WARP>(own, shared->totals);
    uint32_t run = sum.before % STAGED_BYTES, output = sum.before / STAGED_BYTES;
    for (uint32_t i = first; i < last && shared->headers[i] < STAGED_BYTES; i++) {
        uint32_t position = shared->headers[i], bytes = run_bytes(shared, position, end);
        uint32_t next = position + stored_bytes(shared->staged_input[position]);
        output += bytes;
        if (bytes > 0)
            shared->runs[run++] = output * STAGED_BYTES + position;
        if (next >= min(end, STAGED_BYTES))
            shared->next_header = next;
    }
    return {sum.total % STAGED_BYTES, sum.total / STAGED_BYTES};
}

/* A place in the staged input's output, which is read forwards. */
struct cursor {
    uint32_t run, end; /* the current run, and where its output ends */
    uint32_t source, step;
};

DEVICE cursor start_of_run(const packbits_shared *shared, uint32_t run)
{
    uint32_t position = shared->runs[run] % STAGED_BYTES;
    return {run, shared->runs[run] / STAGED_BYTES, position + 1,
            shared->staged_input[position] < NO_OPERATION};
}

/* Returns a cursor at `byte`, which lies within the output of the `count` runs. */
DEVICE cursor seek(const packbits_shared *shared, uint32_t count, uint32_t byte)
{
    uint32_t run = 0;
    for (uint32_t left = count; left > 1; left -= left / 2)
        if (shared->runs[run + left / 2 - 1] / STAGED_BYTES <= byte)
            run += left / 2;
    cursor at = start_of_run(shared, run);
    at.source += at.step * (byte - (run > 0 ? shared->runs[run - 1] / STAGED_BYTES : 0));
    return at;
}

/* Returns the four bytes from `byte` on, which is where the cursor stands, and moves past them. */
DEVICE uint32_t next_word(const packbits_shared *shared, cursor *at, uint32_t byte)
{
    uint32_t word = 0;
#pragma unroll
    for (uint32_t i = 0; i < 4; i++) {
        if (byte + i == at->end)
            *at = start_of_run(shared, at->run + 1);
        word |= (uint32_t)shared->staged_input[at->source] << 8 * i;
        at->source += at->step;
    }
    return word;
}

/* Writes the staged input's output in vectors of 16 bytes. The last warp also writes the bytes
 * before and after the whole vectors, a lane for each. */
DEVICE void write_runs(const packbits_shared *shared, run_list runs, uint8_t *output)
{
    uint32_t head = min((uint32_t)(-(uintptr_t)output % 16), runs.bytes);
    uint32_t vectors = (runs.bytes - head) / 16;
    for (uint32_t i = threadIdx.x; i < vectors; i += THREADS) {
        uint32_t byte = head + 16 * i;
        cursor at = seek(shared, runs.count, byte);
        uint4 vector;
        vector.x = next_word(shared, &at, byte);
        vector.y = next_word(shared, &at, byte + 4);
        vector.z = next_word(shared, &at, byte + 8);
        vector.w = next_word(shared, &at, byte + 12);
        ((uint4 *)(output + head))[i] = vector;
    }
    uint32_t byte = lane_number() + (lane_number() < head ? 0 : 16 * vectors);
    if (threadIdx.x >= THREADS - WARP && byte < runs.bytes)
        output[byte] = shared->staged_input[seek(shared, runs.count, byte).source];
}

DEVICE chunk_fault decode_chunk(packbits_shared *shared, uint8_t *memory, const chunk_job *job)
{
    const uint8_t *input = memory + job->input;
    uint8_t *output = memory + job->output;
    uint32_t input_bytes = job->input_bytes, missing = job->output_bytes;
    if (threadIdx.x < 2)
        shared->jumps[threadIdx.x][STAGED_BYTES] = STAGED_BYTES;
    for (uint32_t used = 0; used < input_bytes;) {
        /* The staged input is aligned, so it starts up to 15 bytes before its first header. */
        uint32_t first = (uint32_t)((uintptr_t)(input + used) % 16);
        uint32_t end = min(first + input_bytes - used, (uint32_t)sizeof shared->staged_input);
        block_copy(shared->staged_input, input + used - first, (end + 15) / 16 * 16, THREADS);
        __syncthreads(); /* waits for the input */
        run_list runs = place_runs(shared, list_headers(shared, first, end), end);
        __syncthreads(); /* waits for the runs */
        runs.bytes = min(runs.bytes, missing);
        write_runs(shared, runs, output);
        output += runs.bytes;
        missing -= runs.bytes;
        if (missing == 0)
            return CHUNK_SOUND;
        used += shared->next_header - first;
        __syncthreads(); /* the staged input has been read */
    }
    return CHUNK_SHORT;
}

} // namespace packbits

KERNEL(PACKBITS_THREADS, 4) packbits_decode(chunk_args args)
{
    chunk_job *job = &args.jobs[blockIdx.x];
    chunk_fault fault =
        packbits::decode_chunk((packbits_shared *)shared_memory(), args.memory, job);
    if (threadIdx.x == 0)
        job->fault = fault;
}
