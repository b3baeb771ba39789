/* The bit streams of an HT code-block (7.1 of T.814). The cleanup segment holds three:
 *
 *     | magnitudes and signs -> | runs (MEL) ->      <- codewords (VLC) | size of the last two |
 *
 * The refinement segment holds the propagation pass's bits forwards, and the refinement pass's
 * backwards from its end. Past its end a stream repeats one byte, so no data can overrun it. */
#ifndef WPX_GPU_JPEG_2000_HT_STREAMS_CUH
#define WPX_GPU_JPEG_2000_HT_STREAMS_CUH

#include "gpu/jpeg_2000/masks.cuh"

/* A stream whose bits are taken from the lowest on. */
struct ht_bits {
    uint64_t bits;
    uint32_t count;
    uint32_t at, left; /* the offset of the unread bytes' near end, and their number */
    bool stuffed;      /* the next byte may have only seven bits */
};

/* These two fill a stream to 32 bits or more. Forwards, a byte after 0xff has seven. */
DEVICE void ht_fill_forwards(const uint8_t *memory, ht_bits *from, uint32_t beyond)
{
    while (from->count < 32) {
        uint32_t bytes = from->left >= 4 ? j2k_four_bytes(memory + from->at) : UINT32_MAX,
                 taken = 4;
        uint32_t width = 32;
        if (from->stuffed || j2k_has_ff_byte(bytes)) {
            taken = from->left > 0;
            bytes = taken ? __ldg(memory + from->at) : beyond;
            width = from->stuffed ? 7 : 8;
            from->stuffed = bytes == 0xff;
        }
        from->bits |= (uint64_t)bytes << from->count;
        from->count += width;
        from->at += taken;
        from->left -= taken;
    }
}

/* Backwards, a byte has seven if those are all ones and it comes after one above 0x8f. */
DEVICE void ht_fill_backwards(const uint8_t *memory, ht_bits *from)
{
    while (from->count < 32) {
        uint32_t byte = from->left > 0 ? __ldg(memory + --from->at) : 0;
        from->left -= from->left > 0;
        from->bits |= (uint64_t)byte << from->count;
        from->count += from->stuffed && (byte & 0x7f) == 0x7f ? 7 : 8;
        from->stuffed = byte > 0x8f;
    }
}

/* Takes up to 31 bits, which the stream must have. */
DEVICE uint32_t ht_take(ht_bits *from, uint32_t count)
{
    uint32_t value = (uint32_t)from->bits & ((1U << count) - 1);
    from->bits >>= count;
    from->count -= count;
    return value;
}

/* The adaptive code for runs of zeros (7.3.3), whose bits are taken from the highest on. */
struct ht_runs {
    uint32_t at, left;
    uint32_t byte, bits_left;
    uint32_t state, zeros;
    bool one_follows;
};

DEVICE uint32_t ht_run_bit(const uint8_t *memory, ht_runs *from)
{
    if (from->bits_left == 0) {
        from->bits_left = from->byte == 0xff ? 7 : 8;
        /* The low half of the last byte belongs to the size, and counts as ones. */
        from->byte =
            from->left > 0 ? __ldg(memory + from->at++) | (from->left == 1 ? 15 : 0) : 0xff;
        from->left -= from->left > 0;
    }
    return from->byte >> --from->bits_left & 1;
}

/* A 1 stands for 2^e zeros, and a 0 for as many as its next e bits say, and then a one. The
 * exponent e follows a state, which a full run raises and any other lowers. */
DEVICE bool ht_run_symbol(const uint8_t *memory, ht_runs *from)
{
    if (from->zeros == 0 && !from->one_follows) {
        uint32_t exponent = (uint32_t)(0x5433222111000ULL >> 4 * from->state) & 15;
        from->one_follows = !ht_run_bit(memory, from);
        from->zeros = from->one_follows ? 0 : 1U << exponent;
        for (uint32_t i = 0; from->one_follows && i < exponent; i++)
            from->zeros = 2 * from->zeros + ht_run_bit(memory, from);
        from->state = from->one_follows ? max(from->state, 1U) - 1 : min(from->state + 1, 12U);
    }
    bool one = from->zeros == 0;
    from->zeros -= !one;
    from->one_follows &= !one;
    return one;
}

#endif
