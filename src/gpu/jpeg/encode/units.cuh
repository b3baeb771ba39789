/* Which unit a thread has, and the symbols that code it. */
#ifndef WPX_GPU_JPEG_ENCODE_UNITS_CUH
#define WPX_GPU_JPEG_ENCODE_UNITS_CUH

#include "gpu/device.cuh"
#include "gpu/jpeg/encode/jobs.h"

struct unit_place {
    uint32_t mcus;      /* the MCUs in a unit_block */
    uint32_t mcu, slot; /* the MCU in the image, and the unit in that MCU */
    bool real, chroma;
};

/* Locates unit `number` of the wave's unit_block `index`. */
DEVICE unit_place place_of_unit(const encode_job *job, uint32_t index, uint32_t number)
{
    const jpeg_frame *frame = &job->frame;
    uint32_t mcus = ENCODE_THREADS / frame->mcu_units, slot = number / mcus;
    uint32_t mcu = (index - job->first_block) * mcus + number % mcus;
    return {mcus, mcu, slot, mcu < frame->mcus_across * frame->mcus_down,
            slot >= frame->across * frame->down};
}

DEVICE bool starts_interval(const jpeg_frame *frame, uint32_t mcu)
{
    return frame->restart_interval ? mcu % frame->restart_interval == 0 : mcu == 0;
}

/* Returns the DC of the thread's unit, less that of the component's previous unit. */
DEVICE int dc_difference(const unit_block *units, const jpeg_frame *frame, unit_place place)
{
    int dc = (int16_t)units->words[0][threadIdx.x];
    if (!place.chroma && place.slot > 0)
        return dc - (int16_t)units->words[0][threadIdx.x - place.mcus];
    if (starts_interval(frame, place.mcu))
        return dc;
    uint32_t slot = place.chroma ? place.slot : frame->across * frame->down - 1;
    uint32_t own = threadIdx.x % place.mcus;
    const unit_block *holder = own == 0 ? units - 1 : units;
    return dc - (int16_t)holder->words[0][slot * place.mcus + (own == 0 ? place.mcus : own) - 1];
}

/* KEEP_SYMBOLS writes to the thread's unit, and EMIT_SYMBOLS to a part of the stream. */
enum symbol_use { COUNT_SYMBOLS, MEASURE_SYMBOLS, KEEP_SYMBOLS, EMIT_SYMBOLS };

struct symbol_sink {
    uint32_t *table; /* counts, or codes */
    /* The part's words, or the unit's, which lie ENCODE_THREADS apart. A word's first bit is its
     * highest. */
    uint32_t *words;
    uint32_t word; /* the word that the pending bits go to; it may lie outside the part or unit */
    uint64_t pending;
    uint32_t bits;
};

/* Adding to a part is atomic, as neighbouring units share their first and last words. */
template <symbol_use USE> DEVICE void put_word(symbol_sink *sink, uint32_t word)
{
    if (USE == KEEP_SYMBOLS && sink->word < UNIT_WORDS)
        sink->words[(size_t)sink->word * ENCODE_THREADS] = word;
    if (USE == EMIT_SYMBOLS && sink->word < PART_WORDS)
        atomicOr(&sink->words[sink->word], word);
    sink->word++;
}

/* Appends `count` bits, at most 32. */
template <symbol_use USE> DEVICE void put_bits(symbol_sink *sink, uint32_t value, uint32_t count)
{
    sink->bits += count;
    if (USE == MEASURE_SYMBOLS)
        return;
    sink->pending = sink->pending << count | value;
    if (sink->bits >= 32) {
        sink->bits -= 32;
        put_word<USE>(sink, (uint32_t)(sink->pending >> sink->bits));
    }
}

/* Counts, measures or writes one symbol and its value (F.1.2). The symbol's place in the table is
 * `entry` plus the value's size in bits. */
template <symbol_use USE> DEVICE void take_symbol(symbol_sink *sink, uint32_t entry, int value)
{
    uint32_t size = 32 - __clz(value < 0 ? -value : value);
    if (USE == COUNT_SYMBOLS) {
        atomicAdd(&sink->table[entry + size], 1U);
        return;
    }
    uint32_t code = sink->table[entry + size], length = (code & 255) + size;
    put_bits<USE>(
        sink, (code >> 8 << size) | ((uint32_t)(value - (value < 0)) & ((1U << size) - 1)), length);
}

/* Takes the AC coefficients that have a bit in `nonzero`. With KEEP_SYMBOLS they lie
 * TRANSFORM_THREADS apart from `first` on, and else as in a unit_block. */
template <symbol_use USE>
DEVICE void take_coefficients(symbol_sink *sink, const int16_t *first, uint64_t nonzero)
{
    uint32_t next = 1;
#pragma unroll 1
    for (uint32_t half = 0; half < 64; half += 32) {
        for (uint32_t left = (uint32_t)(nonzero >> half); left; left &= left - 1) {
            uint32_t position = half + __ffs((int)left) - 1, run = position - next;
            int value =
                USE == KEEP_SYMBOLS
                    ? first[(size_t)position * TRANSFORM_THREADS]
                    : __ldg(first + (size_t)(position / 2) * 2 * ENCODE_THREADS + position % 2);
            for (; run >= 16; run -= 16)
                take_symbol<USE>(sink, FIRST_AC_ENTRY + 0xf0, 0);
            take_symbol<USE>(sink, FIRST_AC_ENTRY + 16 * run, value);
            next = position + 1;
        }
    }
    if (next < 64)
        take_symbol<USE>(sink, FIRST_AC_ENTRY, 0);
}

template <symbol_use USE> DEVICE void take_unit(symbol_sink *sink, const unit_block *units, int dc)
{
    take_symbol<USE>(sink, 0, dc);
    uint64_t contents = units->contents[threadIdx.x];
    uint32_t bits = (uint32_t)contents / 2;
    if (USE == COUNT_SYMBOLS || !(contents & UNIT_CODED))
        take_coefficients<USE>(sink, (const int16_t *)&units->words[0][threadIdx.x], contents);
    else if (USE == MEASURE_SYMBOLS)
        sink->bits += bits;
    else
        for (uint32_t done = 0; done < bits; done += 32)
            put_bits<USE>(sink, __ldg(&units->words[1 + done / 32][threadIdx.x]),
                          min(bits - done, 32U));
}

#endif
