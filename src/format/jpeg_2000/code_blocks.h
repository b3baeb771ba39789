/* The code-blocks that a tile's packets hold, in the form in which the kernels take them. */
#ifndef WPX_FORMAT_JPEG_2000_CODE_BLOCKS_H
#define WPX_FORMAT_JPEG_2000_CODE_BLOCKS_H

#include "pixel/portable.h"

/* The switches of a code-block's style (Table A.19, and T.814's Table A.3). */
enum {
    J2K_BYPASS = 1,
    J2K_RESET = 2,
    J2K_TERMINATE_ALL = 4,
    J2K_CAUSAL = 8,
    J2K_SEGMENT_SYMBOLS = 32,
    J2K_HT = 64,
    J2K_MIXED = 128
};

/* Bit 0 says that a subband is high-pass across, and bit 1 that it is high-pass down. */
enum { J2K_LL, J2K_HL, J2K_LH, J2K_HH };

/* A coefficient has a sign in its top bit and a fraction in its lowest, which leaves this many. */
#define J2K_MOST_PLANES 30
/* With J2K_BYPASS, this many passes come before the first raw one (D.6). */
#define J2K_PASSES_BEFORE_BYPASS 10
#define J2K_NO_CONTRIBUTION UINT32_MAX

/* The bytes that one packet adds to one of a code-block's segments. */
typedef struct j2k_contribution {
    uint32_t offset, size; /* among the staged bytes; the size is not 0 */
    uint32_t segment;
    uint32_t next; /* the code-block's next one */
} j2k_contribution;

typedef struct j2k_code_block {
    uint32_t place, pitch; /* among the coefficients */
    uint32_t first;        /* its first contribution */
    uint32_t bytes;        /* of all its contributions */
    uint32_t image;
    uint16_t width, height;
    uint8_t planes;      /* 1 to J2K_MOST_PLANES: the bit-planes from the first coded one down */
    uint8_t zero_planes; /* those above them */
    uint8_t passes, switches, orientation;
} j2k_code_block;

/* Returns which of a code-block's segments holds a pass. Each segment's decoding starts anew. */
PORTABLE uint32_t j2k_segment_of_pass(uint32_t switches, uint32_t pass)
{
    if (switches & J2K_HT)
        return pass > 0;
    if (switches & J2K_TERMINATE_ALL)
        return pass;
    if (!(switches & J2K_BYPASS) || pass < J2K_PASSES_BEFORE_BYPASS)
        return 0;
    /* Two raw passes share a segment, and the cleanup pass after them has its own. */
    uint32_t later = pass - J2K_PASSES_BEFORE_BYPASS;
    return 1 + 2 * (later / 3) + (later % 3 == 2);
}

#endif
