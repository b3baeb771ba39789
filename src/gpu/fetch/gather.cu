/* Brings the headers of files in GPU memory to the host: what the parsers will ask for, as a rule.
 * Whatever else they want they fetch themselves, so no result depends on this.
 * Warp:   one file, which all its lanes walk alike: once to measure, and once to copy.
 * Trusts: the jobs. Every offset from a file is held against its size. */
#include "gpu/device.cuh"
#include "gpu/fetch/jobs.h"

enum {
    MOST_SEGMENTS = 512,
    SEGMENT_START = 32, /* the bytes taken of a segment that the parser only identifies */
    WIDEST_SKIP = 64,   /* ranges that are closer than this become one */
    NEAR_DIRECTORY = 1024
};

struct gatherer {
    const uint8_t *data;
    uint64_t size;
    uint64_t first, end; /* the excerpt that is growing */
    excerpt *to;         /* NULL to measure */
    uint32_t heads;      /* the room taken so far, in units of sizeof(excerpt) */
};

DEVICE void flush(gatherer *state)
{
    uint32_t size = (uint32_t)(state->end - state->first);
    if (state->to && lane_number() == 0)
        state->to[state->heads] = {state->first, size};
    for (uint32_t at = 4 * lane_number(); state->to && at < size; at += 4 * WARP) {
        uint32_t word = 0;
        for (uint32_t i = 0; i < 4; i++)
            word |= at + i < size ? (uint32_t)state->data[state->first + at + i] << 8 * i : 0;
        ((uint32_t *)&state->to[state->heads + 1])[at / 4] = word;
    }
    state->heads += 1 + (size + sizeof(excerpt) - 1) / sizeof(excerpt);
    state->first = state->end;
}

/* Adds a range to the excerpts. Ranges come in the order of `first`, which lies within the file. */
DEVICE void take(gatherer *state, uint64_t first, uint64_t size)
{
    if (first > state->end + WIDEST_SKIP) {
        flush(state);
        state->first = first;
    }
    uint64_t end = size < state->size - first ? first + size : state->size;
    state->end = end > state->end ? end : state->end;
}

DEVICE void walk_jpeg(gatherer *state, bool metadata)
{
    uint64_t at = 2;
    for (int i = 0; i < MOST_SEGMENTS && at + 4 <= state->size; i++) {
        const uint8_t *segment = state->data + at;
        uint32_t start = segment[0], marker = segment[1];
        uint32_t length = 2 + (segment[2] << 8 | segment[3]);
        bool fill = start != 0xff || marker == 0xff || marker < 0xc0;
        bool skipped = marker >= 0xe0 && !(metadata && marker == 0xe1);
        take(state, at, fill || skipped ? (uint32_t)SEGMENT_START : length);
        if (!fill && marker == 0xda)
            return;
        at += fill ? 1 : length;
    }
}

/* Takes a TIFF's header, its first directory, and the values that usually lie around that. */
DEVICE void walk_tiff(gatherer *state)
{
    bool big_endian = state->data[0] == 'M';
    uint32_t width = state->data[2 + big_endian] == 43 ? 8 : 4;
    uint64_t directory = 0;
    for (uint32_t i = 0; i < width; i++)
        directory = directory << 8 | state->data[width + (big_endian ? i : width - 1 - i)];
    take(state, 0, NEAR_DIRECTORY);
    if (directory < state->size)
        take(state, directory > NEAR_DIRECTORY ? directory - NEAR_DIRECTORY : 0,
             (uint64_t)3 * NEAR_DIRECTORY);
}

DEVICE uint32_t walk(gather_job job, bool metadata, excerpt *to)
{
    gatherer state = {(const uint8_t *)job.data, job.size, 0, 0, to, 0};
    if (job.size > 0) {
        take(&state, 0, SEGMENT_START);
        if (state.data[0] == 0xff)
            walk_jpeg(&state, metadata);
        else if (job.size >= 16)
            walk_tiff(&state);
        flush(&state);
    }
    flush(&state); /* an empty excerpt ends the list */
    return state.heads;
}

KERNEL(GATHER_THREADS, 8) gather_headers(gather_args args)
{
    uint32_t number = blockIdx.x * (GATHER_THREADS / WARP) + warp_number();
    if (number >= args.count)
        return;
    const gather_job job = args.jobs[number];
    uint32_t heads = walk(job, args.metadata, nullptr), position = 0;
    if (lane_number() == 0)
        position = atomicAdd(args.used, min(heads, args.room));
    position = __shfl_sync(WHOLE_WARP, position, 0);
    bool fits = position + heads <= args.room;
    if (lane_number() == 0)
        args.positions[number] = fits ? position : GATHER_NO_ROOM;
    if (fits)
        walk(job, args.metadata, args.excerpts + position);
}
