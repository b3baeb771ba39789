/* Deflate and Zstandard. Their contexts take longer to make than a small chunk takes to compress,
 * so each thread keeps its own. */
#include <pthread.h>
#include <stdlib.h>

#include <libdeflate.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/error.h"
#include "base/sizes.h"
#include "cpu/encode/codec.h"

#define DEFAULT_DEFLATE_LEVEL 6
#define HIGHEST_DEFLATE_LEVEL 12

/* High levels on large chunks grow a context to hundreds of megabytes. */
#define LARGEST_KEPT_ZSTD_CONTEXT (16 * MIB)

typedef struct thread_state {
    struct libdeflate_compressor *deflate;
    int deflate_level;
    ZSTD_CCtx *zstd;
} thread_state;

static pthread_key_t state_key;
static bool has_state_key;

static void free_state(void *pointer)
{
    thread_state *state = pointer;
    libdeflate_free_compressor(state->deflate);
    ZSTD_freeCCtx(state->zstd);
    free(state);
}

static void make_state_key(void)
{
    has_state_key = pthread_key_create(&state_key, free_state) == 0;
}

/* NULL without memory. */
static thread_state *own_state(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_state_key);
    if (!has_state_key)
        return NULL;
    thread_state *state = pthread_getspecific(state_key);
    if (state || !(state = calloc(1, sizeof *state)))
        return state;
    if (pthread_setspecific(state_key, state) == 0)
        return state;
    free(state);
    return NULL;
}

static size_t deflate_bound(size_t size, size_t row_bytes)
{
    (void)row_bytes;
    return libdeflate_zlib_compress_bound(NULL, size);
}

static wpx_status compress_deflate(const raw_chunk *chunk, uint8_t *to, size_t *size,
                                   wpx_error *error)
{
    int level = chunk->level ? chunk->level : DEFAULT_DEFLATE_LEVEL;
    if (level < 1 || level > HIGHEST_DEFLATE_LEVEL)
        return FAIL(error, WPX_ERROR_ARGUMENT, "the level of deflate is from 1 to %d, not %d",
                    HIGHEST_DEFLATE_LEVEL, level);
    thread_state *state = own_state();
    if (state && (!state->deflate || state->deflate_level != level)) {
        libdeflate_free_compressor(state->deflate);
        state->deflate = libdeflate_alloc_compressor(level);
        state->deflate_level = level;
    }
    if (!state || !state->deflate)
        return FAIL_MEMORY(error);
    *size = libdeflate_zlib_compress(state->deflate, chunk->data, chunk->size, to,
                                     deflate_bound(chunk->size, chunk->row_bytes));
    return *size ? WPX_OK : FAIL(error, WPX_ERROR_LIMIT, "libdeflate outran its own bound");
}

static size_t zstd_bound(size_t size, size_t row_bytes)
{
    (void)row_bytes;
    return ZSTD_compressBound(size);
}

static wpx_status compress_zstd(const raw_chunk *chunk, uint8_t *to, size_t *size, wpx_error *error)
{
    thread_state *state = own_state();
    if (state && !state->zstd)
        state->zstd = ZSTD_createCCtx();
    if (!state || !state->zstd)
        return FAIL_MEMORY(error);
    *size = ZSTD_compressCCtx(state->zstd, to, ZSTD_compressBound(chunk->size), chunk->data,
                              chunk->size, chunk->level);
    if (ZSTD_sizeof_CCtx(state->zstd) > LARGEST_KEPT_ZSTD_CONTEXT) {
        ZSTD_freeCCtx(state->zstd);
        state->zstd = NULL;
    }
    if (ZSTD_getErrorCode(*size) == ZSTD_error_memory_allocation)
        return FAIL_MEMORY(error);
    if (ZSTD_isError(*size))
        return FAIL(error, WPX_ERROR_ARGUMENT, "zstd cannot compress a chunk: %s",
                    ZSTD_getErrorName(*size));
    return WPX_OK;
}

const cpu_compressor cpu_deflate_encoder = {.bound = deflate_bound, .compress = compress_deflate};
const cpu_compressor cpu_zstd_encoder = {.bound = zstd_bound, .compress = compress_zstd};
