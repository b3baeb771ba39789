/* What the host tells a kernel that decompresses strips and tiles. */
#ifndef WPX_GPU_CHUNKS_JOBS_H
#define WPX_GPU_CHUNKS_JOBS_H

#include <stddef.h>
#include <stdint.h>

/* This many bytes before and after a chunk's input may be read. Their values are undefined. */
#define CHUNK_INPUT_MARGIN 256
#define CHUNK_OUTPUT_ALIGNMENT 16
/* No chunk's input or output is larger than this, so bit positions fit 32 bits. */
#define LARGEST_GPU_CHUNK ((size_t)256 << 20)

typedef enum chunk_fault {
    CHUNK_SOUND,
    CHUNK_SHORT,    /* the stream ends before output_bytes */
    CHUNK_CORRUPT,  /* it breaks the format's rules */
    CHUNK_CHECKSUM, /* it does not match its checksum */
    CHUNK_FOREIGN   /* it may be valid, but is of a kind that only the CPU route takes */
} chunk_fault;

/* One chunk to decompress. Its first three fields are offsets into the wave's workspace. */
typedef struct chunk_job {
    size_t input;  /* at any alignment */
    size_t output; /* aligned to 16; `capacity` bytes, rounded up to 16, may be written */
    size_t
        scratch; /* aligned to 16, and not cleared; `scratch_bytes` is what the codec asked for */
    size_t scratch_bytes;
    uint32_t input_bytes;
    uint32_t output_bytes; /* the bytes that are needed; at least 1 */
    uint32_t capacity;     /* a whole chunk's bytes; more than output_bytes in a short last strip */
    uint32_t fault;        /* uploaded as CHUNK_SOUND; the kernel sets it */
} chunk_job;

typedef struct chunk_args {
    uint8_t *memory;
    chunk_job *jobs;
    uint32_t count;
} chunk_args;

#endif
