#include "cpu/jpeg/scan.h"

#include <string.h>

#include "base/sizes.h"
#include "cpu/clones.h"

#define INLINE static inline __attribute__((always_inline))
#define RUN_OF_ZEROS 15

bool scan_load_table(code_table *table, int kind, const uint8_t *counts, size_t size)
{
    huffman_table *all = &table->all;
    *all = (huffman_table){0};
    memcpy(all, counts, min_size(size, sizeof *all));
    size_t total = 0;
    for (int i = 0; i < 16; i++)
        total += all->counts[i];
    /* The file may have changed since its headers were checked. */
    if (total > sizeof all->symbols || !huffman_valid(all, kind))
        return false;
    memset(table->quick, 0, sizeof table->quick);
    uint16_t *entry = table->quick;
    const uint8_t *symbol = all->symbols;
    for (int length = 1; length <= QUICK_BITS; length++)
        for (int i = 0; i < all->counts[length - 1]; i++, symbol++)
            for (int j = 0; j < 1 << (QUICK_BITS - length); j++)
                *entry++ = (uint16_t)(*symbol << 8 | length);
    return true;
}

bool scan_begin_interval(scan_reader *reader)
{
    const uint8_t *at = reader->next, *end = reader->end;
    if (reader->intervals > 0) {
        while (at < end && *at == 0xff)
            at++;
        if (!scan_interval_is_used_up(reader) || at == end ||
            *at != 0xd0 + (reader->intervals - 1) % 8)
            return false;
        at++;
    }
    uint8_t *to = reader->bytes;
    for (;; at += 2) {
        const uint8_t *mark = memchr(at, 0xff, (size_t)(end - at));
        size_t plain = (size_t)((mark ? mark : end) - at);
        to = mempcpy(to, at, plain);
        at += plain;
        if (end - at < 2 || at[1] != 0)
            break;
        *to++ = 0xff;
    }
    memset(to, 0, SCAN_MARGIN);
    reader->next = at;
    reader->size = 8 * (size_t)(to - reader->bytes);
    reader->position = reader->ended = 0;
    reader->intervals++;
    memset(reader->last_dc, 0, sizeof reader->last_dc);
    return true;
}

/* Returns 57 or more of the bits from `position` on, the first highest. */
INLINE uint64_t peek(const uint8_t *bytes, size_t position)
{
    uint64_t word;
    memcpy(&word, bytes + position / 8, sizeof word);
    return __builtin_bswap64(word) << position % 8;
}

/* Returns the highest `count` bits, which may be 0 to 63. */
INLINE uint64_t leading(uint64_t bits, unsigned count)
{
    return bits >> 1 >> (63 - count);
}

/* Searches the codes by length (F.2.2.3). Returns an entry like those of `quick`, or 0. */
static unsigned search_code(const huffman_table *table, uint64_t bits)
{
    for (unsigned length = 1, first = 0, place = 0; length <= 16; length++) {
        unsigned count = table->counts[length - 1], code = (unsigned)leading(bits, length);
        if (code - first < count)
            return (unsigned)table->symbols[place + code - first] << 8 | length;
        first = 2 * (first + count);
        place += count;
    }
    return 0;
}

typedef struct coded_symbol {
    unsigned length, run, size; /* the length is 0 for an invalid code */
    uint64_t after;             /* 41 or more of the bits behind the code */
} coded_symbol;

/* `start` has the same QUICK_BITS highest bits as `bits`. A caller that shifts it out of the last
 * symbol's bits has it sooner than a load could give it. */
INLINE coded_symbol symbol_at(const code_table *table, uint64_t start, uint64_t bits)
{
    unsigned entry = table->quick[start >> (64 - QUICK_BITS)];
    if (__builtin_expect(entry == 0, 0))
        entry = search_code(&table->all, bits);
    return (coded_symbol){entry & 63, entry >> 12, entry >> 8 & 15, bits << (entry & 63)};
}

/* Returns the value that follows the code (F.2.2.1), in two's complement. */
INLINE uint32_t signed_value(coded_symbol code)
{
    uint32_t negative = (uint32_t)(code.after >> 63) - 1;
    return (uint32_t)leading(code.after, code.size) - (negative & ((1U << code.size) - 1));
}

/* Returns how many units a symbol ends, if it is one that ends the band. */
INLINE uint32_t ended_units(coded_symbol code)
{
    return (1U << code.run) + (uint32_t)leading(code.after, code.run);
}

bool scan_decode_dc(scan_reader *reader, int component, int16_t *dc)
{
    uint64_t bits = peek(reader->bytes, reader->position);
    if (reader->scan->refines) {
        *dc = (int16_t)(*dc | (int)(bits >> 63) << reader->scan->shift);
        return ++reader->position <= reader->size;
    }
    coded_symbol code = symbol_at(&reader->tables[component], bits, bits);
    reader->last_dc[component] += signed_value(code);
    *dc = (int16_t)(reader->last_dc[component] << reader->scan->shift);
    reader->position += code.length + code.size;
    return code.length > 0 && reader->position <= reader->size;
}

/* What the loops over a band keep in registers. */
typedef struct band_state {
    const uint8_t *bytes;
    const code_table *table;
    size_t position;
    uint32_t ended;
    unsigned first, last, shift;
} band_state;

/* Decodes a unit of a band's first scan (G.1.2.2). */
INLINE bool decode_band(band_state *band, int16_t *unit, uint64_t *nonzero)
{
    uint64_t marks = *nonzero, start = peek(band->bytes, band->position);
    for (unsigned place = band->first; band->ended == 0 && place <= band->last; place++) {
        coded_symbol code = symbol_at(band->table, start, peek(band->bytes, band->position));
        start = code.after << code.size;
        band->position += code.length + code.size;
        place += code.run;
        if (code.size > 0) {
            if (place > band->last)
                return false;
            unit[place] = (int16_t)(signed_value(code) << band->shift);
            marks |= (uint64_t)(unit[place] != 0) << place;
        } else if (code.run < RUN_OF_ZEROS) {
            if (code.length == 0)
                return false;
            band->position += code.run;
            band->ended = ended_units(code);
        }
    }
    *nonzero = marks;
    return true;
}

/* Appends the next `count` bits, which may be 0 to 63, to `bits`. */
INLINE uint64_t take_bits(band_state *band, uint64_t bits, unsigned count)
{
    if (__builtin_expect(count > 32, 0)) {
        bits = bits << 32 | leading(peek(band->bytes, band->position), 32);
        band->position += 32;
        count -= 32;
    }
    bits = bits << count | leading(peek(band->bytes, band->position), count);
    band->position += count;
    return bits;
}

/* Clears the lowest `count` bits that are set. The usual counts take no branch. */
INLINE uint64_t without_lowest(uint64_t bits, unsigned count)
{
    bits &= bits - (count > 0);
    bits &= bits - (count > 1);
    bits &= bits - (count > 2);
    for (; __builtin_expect(count > 3, 0); count--)
        bits &= bits - 1;
    return bits;
}

/* Decodes a unit of a refining scan (G.1.2.3). A symbol's run counts only the band's zeros, and
 * every other coefficient that it passes has a correction bit behind the symbol.
 *
 * Example: coefficients 2, 3 and 6 are nonzero already, so `zeros` has the bits 1, 4, 5, 7 and on.
 * A first symbol with the run 1 drops bit 1 and lands on 4. It has passed 4 - 1 places, one of them
 * a zero, so two corrections follow. They are collected, and applied when the unit has ended. */
INLINE bool refine_band(band_state *band, int16_t *unit, uint64_t *nonzero)
{
    uint64_t within = UINT64_MAX >> (63 - band->last) & UINT64_MAX << band->first;
    uint64_t others = *nonzero & within, zeros = within & ~others, fresh = 0, corrections = 0;
    uint64_t start = peek(band->bytes, band->position);
    unsigned left = (unsigned)__builtin_popcountll(others);
    for (unsigned place = band->first; band->ended == 0 && place <= band->last;) {
        coded_symbol code = symbol_at(band->table, start, peek(band->bytes, band->position));
        band->position += code.length + code.size;
        if (code.size == 0 && code.run < RUN_OF_ZEROS) {
            if (code.length == 0)
                return false;
            band->position += code.run;
            band->ended = ended_units(code);
            break;
        }
        zeros = without_lowest(zeros, code.run);
        if (zeros == 0 || code.size > 1)
            return false;
        unsigned target = (unsigned)__builtin_ctzll(zeros), passed = target - place - code.run;
        zeros &= zeros - 1;
        uint64_t rest = code.after << code.size;
        if (__builtin_expect(passed <= 40 - QUICK_BITS, 1)) {
            corrections = corrections << passed | leading(rest, passed);
            band->position += passed;
            start = rest << passed;
        } else {
            corrections = take_bits(band, corrections, passed);
            start = peek(band->bytes, band->position);
        }
        left -= passed;
        unit[target] = (int16_t)(((code.after >> 62 & 2) - 1) * code.size << band->shift);
        fresh |= (uint64_t)code.size << target;
        place = target + 1;
    }
    *nonzero |= fresh;
    corrections = take_bits(band, corrections, left) << 1 << (63 - __builtin_popcountll(others));
    for (; others; others &= others - 1, corrections <<= 1) {
        int16_t *value = &unit[__builtin_ctzll(others)];
        *value = (int16_t)(*value + (*value >> 15 | 1) * (int)(corrections >> 63 << band->shift));
    }
    return true;
}

WITH_BIT_INSTRUCTIONS static bool decode_bands(scan_reader *reader, int16_t (*units)[64],
                                               uint64_t *nonzero, size_t count)
{
    const progressive_scan *scan = reader->scan;
    band_state band = {reader->bytes, reader->tables, reader->position, reader->ended,
                       scan->first,   scan->last,     scan->shift};
    bool refines = scan->refines;
    for (size_t i = 0; i < count; i++) {
        bool regular = refines ? refine_band(&band, units[i], &nonzero[i])
                               : decode_band(&band, units[i], &nonzero[i]);
        if (!regular || band.position > reader->size)
            return false;
        band.ended -= band.ended > 0;
    }
    reader->position = band.position;
    reader->ended = band.ended;
    return true;
}

bool scan_decode_bands(scan_reader *reader, int16_t (*units)[64], uint64_t *nonzero, size_t count)
{
    return decode_bands(reader, units, nonzero, count);
}
