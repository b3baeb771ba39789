/* Deflate and Zstandard. */
#include <stdlib.h>

#include <libdeflate.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/error.h"
#include "base/sizes.h"
#include "cpu/contexts.h"
#include "cpu/encode/codec.h"

#define DEFAULT_DEFLATE_LEVEL 6
#define HIGHEST_DEFLATE_LEVEL 12

/* High levels on large chunks grow a context to hundreds of megabytes. */
#define LARGEST_KEPT_ZSTD_CONTEXT (16 * MIB)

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
    thread_contexts *state = own_contexts();
    if (state && (!state->deflate_encoder || state->deflate_level != level)) {
        libdeflate_free_compressor(state->deflate_encoder);
        state->deflate_encoder = libdeflate_alloc_compressor(level);
        state->deflate_level = level;
    }
    if (!state || !state->deflate_encoder)
        return FAIL_MEMORY(error);
    *size = libdeflate_zlib_compress(state->deflate_encoder, chunk->data, chunk->size, to,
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
    thread_contexts *state = own_contexts();
    if (state && !state->zstd_encoder)
        state->zstd_encoder = ZSTD_createCCtx();
    if (!state || !state->zstd_encoder)
        return FAIL_MEMORY(error);
    *size = ZSTD_compressCCtx(state->zstd_encoder, to, ZSTD_compressBound(chunk->size), chunk->data,
                              chunk->size, chunk->level);
    if (ZSTD_sizeof_CCtx(state->zstd_encoder) > LARGEST_KEPT_ZSTD_CONTEXT) {
        ZSTD_freeCCtx(state->zstd_encoder);
        state->zstd_encoder = NULL;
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
