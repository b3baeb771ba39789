/* The scans of a progressive JPEG (T.81, G.1), as the kernels take them. */
#ifndef WPX_FORMAT_JPEG_PROGRESSION_H
#define WPX_FORMAT_JPEG_PROGRESSION_H

#include <stdbool.h>
#include <stdint.h>

/* The most scans that the kernels take. Writers use 6 to 18. */
#define MOST_PROGRESSIVE_SCANS 32
#define MOST_DC_SYMBOLS 64

/* One scan of a progressive file. Its offsets count from the file's start. */
typedef struct progressive_scan {
    uint32_t offset, size;
    uint32_t tables[4]; /* for each of its components: where a DHT segment has its counts */
    uint32_t follows;   /* a bit for each earlier scan that has some of the same coefficients */
    uint32_t restart_interval, mcus_across, mcus_down;
    uint8_t component_count, components[4];
    uint8_t first, last; /* of its coefficients, in zigzag order */
    uint8_t shift;       /* the lowest bit of the coefficients that the scan holds */
    bool refines;        /* the scan adds that one bit to earlier scans */
} progressive_scan;

typedef struct jpeg_progression {
    uint32_t count;
    progressive_scan scans[MOST_PROGRESSIVE_SCANS];
} jpeg_progression;

/* For each component and coefficient: 1 + the lowest bit so far, or 0. Starts zeroed. */
typedef uint8_t progression_state[4][64];

/* Appends the scan, and sets its `follows`. `high` is the bit at which it says the last one ended.
 * False if there is no room, or it does not go on from the scans before. */
bool progression_add(jpeg_progression *all, progression_state state, progressive_scan scan,
                     unsigned high);

/* Whether the scans hold every bit of every coefficient. libjpeg-turbo smooths an image whose scans
 * do not. */
bool progression_is_complete(progression_state state, int components);

#endif
