/* The codec libraries' contexts take longer to make than a small chunk takes to code, so each
 * thread keeps its own. */
#ifndef WPX_CPU_CONTEXTS_H
#define WPX_CPU_CONTEXTS_H

#include <libdeflate.h>
#include <zstd.h>

/* One thread's contexts. Each is NULL until its user makes it, and is freed when the thread
 * ends. */
typedef struct thread_contexts {
    struct libdeflate_decompressor *deflate_decoder;
    struct libdeflate_compressor *deflate_encoder;
    int deflate_level; /* of that encoder */
    ZSTD_DCtx *zstd_decoder;
    ZSTD_CCtx *zstd_encoder;
} thread_contexts;

/* Returns this thread's contexts, or NULL if memory runs out. */
thread_contexts *own_contexts(void);

#endif
