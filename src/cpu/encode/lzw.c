/* TIFF's LZW. No library offers it apart from a file. */
#include <string.h>

#include "cpu/encode/codec.h"
#include "gpu/lzw/codes.h"

/* At most a quarter are in use, so that the first probe nearly always decides. */
#define SLOT_BITS 14
#define SLOTS (1U << SLOT_BITS)

typedef struct code_writer {
    uint8_t *to;
    uint64_t bits;
    uint32_t held, width;
} code_writer;

static inline void put_code(code_writer *out, uint32_t code)
{
    out->bits = out->bits << out->width | code;
    out->held += out->width;
    uint32_t word = __builtin_bswap32((uint32_t)(out->bits << (32 - out->held)));
    memcpy(out->to, &word, sizeof word);
    out->to += out->held / 8;
    out->held %= 8;
}

/* Writes codes until the table is full or the input ends, and tells where it stopped. */
static inline const uint8_t *put_segment(code_writer *out, const uint8_t *from, const uint8_t *end)
{
    /* A slot is 0, or has an entry's prefix, last byte and code. */
    uint32_t slots[SLOTS] = {0};
    out->width = 9;
    for (uint32_t entry = LZW_FIRST_ENTRY;
         from < end && entry < LZW_FIRST_ENTRY + LZW_SEGMENT_CODES; entry++) {
        /* Hashing the bytes, not the prefix's code, lets the probes of a string overlap. */
        uint32_t code = *from++, hash = (code + 1) * 0x9e3779b1U;
        for (; from < end; from++) {
            hash = (hash + *from + 1) * 0x9e3779b1U;
            uint32_t key = code << 8 | *from, slot = hash >> (32 - SLOT_BITS);
            while (slots[slot] && slots[slot] >> 12 != key)
                slot = (slot + 1) % SLOTS;
            if (!slots[slot]) {
                slots[slot] = key << 12 | entry;
                break;
            }
            code = slots[slot] & 0xfff;
        }
        put_code(out, code);
        out->width += (entry + 1) >> out->width;
    }
    return from;
}

static size_t bound(size_t size, size_t row_bytes)
{
    (void)row_bytes;
    return LZW_BOUND(size);
}

static wpx_status compress(const raw_chunk *chunk, uint8_t *to, size_t *size, wpx_error *error)
{
    (void)error;
    code_writer out = {.to = to, .width = 9};
    const uint8_t *from = chunk->data, *end = from + chunk->size;
    do {
        put_code(&out, LZW_CLEAR);
        from = put_segment(&out, from, end);
    } while (from < end);
    put_code(&out, LZW_END);
    *size = (size_t)(out.to - to) + (out.held > 0);
    return WPX_OK;
}

const cpu_compressor cpu_lzw_encoder = {.bound = bound, .compress = compress};
