/* Where a file's bytes go: into a file that is published at the end, or into an array. */
#ifndef WPX_RUN_WRITE_OUTPUT_H
#define WPX_RUN_WRITE_OUTPUT_H

#include "cuda/context.h"
#include "source/sink.h"

typedef struct output output;

/* Opens an output for the file at `path`, or for an array if `path` is NULL. */
wpx_status output_open(const char *path, output **made, wpx_error *error);

/* Returns the output's file, or NULL for an array. */
file_sink *output_file(const output *to);

/* Whether the output takes bytes in GPU memory, which is what an encode_task's keep_on_gpu should
 * be. */
bool output_takes_gpu_bytes(const output *to);

/* Writes bytes at any offset; later bytes replace earlier ones, and gaps read as zeros. `gpu` holds
 * `data`, or is NULL. It uses no scratch memory. */
wpx_status output_write(output *to, uint64_t offset, const void *data, size_t size,
                        gpu_context *gpu, wpx_error *error);

/* Either publishes the file, or makes the array on the options' device and with their allocator,
 * which gets this index. Frees the output, whatever it returns. */
wpx_status output_finish(output *to, const wpx_write_options *options, size_t index,
                         wpx_array **array, wpx_error *error);

/* Frees the output without publishing it. Accepts NULL. */
void output_discard(output *to);

#endif
