#include "cpu/rows.h"

/* With a constant size and order, the loads and stores become single instructions. */
static inline __attribute__((always_inline)) void sum_row(const predictor_job *job, uint8_t *row,
                                                          uint32_t size, bool big_endian)
{
    size_t count = job->row_values, stride = job->stride;
    for (size_t sample = 0; sample < stride; sample++) {
        uint64_t sum = 0;
        for (size_t i = sample; i < count; i += stride) {
            sum += load_bytes(row + i * size, size, 1, big_endian);
            store_bytes_in_order(row + i * size, sum, size, big_endian);
        }
    }
}

void cpu_undo_predictor(const predictor_job *job)
{
    for (size_t i = 0; i < job->rows; i++) {
        uint8_t *row = (uint8_t *)job->data + i * job->pitch;
        if (job->size == 1)
            sum_row(job, row, 1, false);
        else if (job->size == 2 && !job->big_endian)
            sum_row(job, row, 2, false);
        else if (job->size == 4 && !job->big_endian)
            sum_row(job, row, 4, false);
        else
            sum_row(job, row, job->size, job->big_endian);
    }
}

void cpu_place_rows(const place_job *job, const element_table *table)
{
    size_t element = (size_t)job->format.size * job->format.parts;
    bool plain = is_plain_copy(job);
    for (int64_t row = 0; row < job->rows; row++) {
        const uint8_t *from = (const uint8_t *)(job->from + (uint64_t)row * job->from_row);
        uint8_t *to = (uint8_t *)job->to + row * job->to_row;
        if (plain)
            memcpy(to, from + job->first * element, element * job->columns * job->samples);
        else
            place_columns(job, table, from, to, 0, 1);
    }
}

void cpu_reverse_bits(uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        unsigned byte = bytes[i];
        byte = (byte & 0x55) << 1 | (byte >> 1 & 0x55);
        byte = (byte & 0x33) << 2 | (byte >> 2 & 0x33);
        bytes[i] = (uint8_t)(byte << 4 | byte >> 4);
    }
}
