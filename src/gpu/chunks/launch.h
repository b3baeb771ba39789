/* The host's side of the kernels in this folder. */
#ifndef WPX_GPU_CHUNKS_LAUNCH_H
#define WPX_GPU_CHUNKS_LAUNCH_H

#include "cuda/scratch.h"
#include "gpu/arena.h"
#include "gpu/chunks/rows.h"

/* The jobs of one row kernel, and a map from its blocks to them. */
typedef struct row_list {
    size_t count, blocks;
    size_t jobs, map, table; /* offsets in the workspace */
} row_list;

/* These set a job's first_block and block_rows, and add it to the list's counts. */
void rows_count_predictor(row_list *list, predictor_job *job);
void rows_count_place(row_list *list, place_job *job);

/* `table_bytes` are for the element table of mapped jobs. */
void rows_lay_out(row_list *predictors, row_list *places, size_t table_bytes, arena *room);

/* These write a job, which has been counted, into pinned memory as the list's job `number`. */
void rows_describe_predictor(const row_list *list, uint8_t *pinned, size_t number,
                             const predictor_job *job);
void rows_describe_place(const row_list *list, uint8_t *pinned, size_t number,
                         const place_job *job);

/* Queues `kernel`, which is undo_predictor or place_rows, for the list's jobs. */
wpx_status rows_launch(const workspace *space, kernel_id kernel, const row_list *list,
                       wpx_error *error);

/* Queues convert_arrays for `count` jobs, which lie in GPU memory. The largest has `pixels`. */
wpx_status convert_launch(gpu_context *gpu, const convert_job *jobs, size_t count, uint64_t pixels,
                          convert_rule rule, void *stream, wpx_error *error);

#endif
