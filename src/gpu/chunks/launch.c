/* Writes the jobs of undo_predictor and place_rows, and launches those and convert_arrays. */
#include "gpu/chunks/launch.h"

/* A block takes rows worth about this much, and at least one for each warp. */
#define BLOCK_BYTES (8 * KIB)
#define CONVERT_BLOCKS 8192

static void count_job(row_list *list, size_t rows, size_t row_bytes, uint32_t *first_block,
                      uint32_t *block_rows)
{
    *first_block = (uint32_t)list->blocks;
    *block_rows = (uint32_t)max_size(BLOCK_BYTES / max_size(row_bytes, 128), ROW_THREADS / 32);
    list->count++;
    list->blocks += divide_up(rows, *block_rows);
}

void rows_count_predictor(row_list *list, predictor_job *job)
{
    count_job(list, job->rows, job->pitch, &job->first_block, &job->block_rows);
}

void rows_count_place(row_list *list, place_job *job)
{
    count_job(list, job->rows, (size_t)job->columns * job->samples * job->format.size,
              &job->first_block, &job->block_rows);
}

void rows_lay_out(row_list *predictors, row_list *places, size_t table_bytes, arena *room)
{
    predictors->jobs = arena_take(room, predictors->count * sizeof(predictor_job));
    predictors->map = arena_take(room, predictors->blocks * sizeof(uint32_t));
    places->jobs = arena_take(room, places->count * sizeof(place_job));
    places->map = arena_take(room, places->blocks * sizeof(uint32_t));
    places->table = arena_take(room, table_bytes);
}

void rows_describe_predictor(const row_list *list, uint8_t *pinned, size_t number,
                             const predictor_job *job)
{
    ((predictor_job *)(pinned + list->jobs))[number] = *job;
    map_blocks(pinned + list->map, job->first_block, divide_up(job->rows, job->block_rows), number);
}

void rows_describe_place(const row_list *list, uint8_t *pinned, size_t number, const place_job *job)
{
    ((place_job *)(pinned + list->jobs))[number] = *job;
    map_blocks(pinned + list->map, job->first_block, divide_up(job->rows, job->block_rows), number);
}

wpx_status rows_launch(const workspace *space, kernel_id kernel, const row_list *list,
                       wpx_error *error)
{
    uint8_t *memory = (uint8_t *)space->device;
    row_args args = {memory, (predictor_job *)(memory + list->jobs),
                     (place_job *)(memory + list->jobs), (uint32_t *)(memory + list->map),
                     (element_table *)(memory + list->table)};
    return gpu_launch(space->gpu, kernel, list->blocks, ROW_THREADS, 0, space->stream, &args,
                      error);
}

wpx_status convert_launch(gpu_context *gpu, const convert_job *jobs, size_t count, uint64_t pixels,
                          convert_rule rule, void *stream, wpx_error *error)
{
    size_t each = min_size(divide_up(pixels, (size_t)CONVERT_THREADS * CONVERTED_PER_THREAD),
                           divide_up(CONVERT_BLOCKS, count));
    convert_args args = {jobs, (uint32_t)each, rule};
    return gpu_launch(gpu, KERNEL_convert_arrays, count * each, CONVERT_THREADS, 0, stream, &args,
                      error);
}
