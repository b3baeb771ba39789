#include "cpu/contexts.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

static pthread_key_t state_key;
static bool has_state_key;

static void free_state(void *pointer)
{
    thread_contexts *state = pointer;
    libdeflate_free_decompressor(state->deflate_decoder);
    libdeflate_free_compressor(state->deflate_encoder);
    ZSTD_freeDCtx(state->zstd_decoder);
    ZSTD_freeCCtx(state->zstd_encoder);
    free(state);
}

static void make_state_key(void)
{
    has_state_key = pthread_key_create(&state_key, free_state) == 0;
}

thread_contexts *own_contexts(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_state_key);
    if (!has_state_key)
        return NULL;
    thread_contexts *state = pthread_getspecific(state_key);
    if (state || !(state = calloc(1, sizeof *state)))
        return state;
    if (pthread_setspecific(state_key, state) == 0)
        return state;
    free(state);
    return NULL;
}
