#include "format/jpeg_2000/limits.h"

#include "base/error.h"

#define LEAST_TILE_BYTES 14 /* SOT and SOD */

/* In OpenJPEG, each code-block and precinct of a tile takes some hundred bytes of memory, and each
 * component of each tile as much as several of those. The smallest code-blocks have 16 samples. */
#define FREE_PARTS 16384
#define SAMPLES_PER_PART 12
#define PARTS_PER_COMPONENT 4
#define PARTS_PER_TILE 16
/* A blank image may have this many parts, and each byte of data earns a few more. */
#define BLANK_PARTS ((size_t)1 << 20)
#define PARTS_PER_BYTE 8
/* A packet has at least one byte (B.10), but a stream may have lost its last layers. */
#define FREE_PACKETS 65536
/* Each layer's packets visit all code-blocks. */
#define FREE_VISITS ((size_t)1 << 24)
#define VISITS_PER_SAMPLE 8

typedef struct grid {
    size_t width, height; /* of a tile, as far as the image fills it */
} grid;

/* Returns how many cells of 2^across by 2^down cover a tile that is halved `halvings` times. */
static size_t cells(const grid *image, size_t halvings, size_t across, size_t down)
{
    return divide_up(image->width, (size_t)1 << (halvings + across)) *
           divide_up(image->height, (size_t)1 << (halvings + down));
}

/* Reads the parameters that COD and COC have in common (A.6.1). */
static void read_style(reader *from, bool has_precincts, const grid *image, j2k_demand *most)
{
    size_t levels = min_size(read_number(from, 1), J2K_MOST_LEVELS);
    size_t block_width = (read_number(from, 1) & 15) + 2;
    size_t block_height = (read_number(from, 1) & 15) + 2;
    read_bytes(from, 2);
    size_t precincts = 0, blocks = 0;
    for (size_t resolution = 0; resolution <= levels; resolution++) {
        size_t sides = has_precincts ? read_number(from, 1) : 0xff;
        size_t across = sides & 15, down = sides >> 4;
        precincts += cells(image, levels - resolution, across, down);
        /* A code-block ends at its precinct's edge (B.7). */
        blocks += cells(image, levels - resolution, min_size(across, block_width + !!resolution),
                        min_size(down, block_height + !!resolution)) *
                  (resolution ? 3 : 1);
    }
    most->parts = max_size(most->parts, precincts + blocks);
    most->precincts = max_size(most->precincts, precincts);
}

/* Any tile-part's header may bring a style of its own (A.4.2). OpenJPEG looks for markers within
 * segments that it does not know, so this does too. */
j2k_demand j2k_raise_demand(const j2k_codestream *codestream, reader segments)
{
    j2k_area first = codestream->first_tile;
    grid tile = {min_size(area_width(codestream->image), area_width(first)),
                 min_size(area_height(codestream->image), area_height(first))};
    j2k_demand most = codestream->demand;
    reader from = segments;
    size_t after_part = 0; /* the bytes that follow the current tile-part */
    while (from.left >= 4) {
        size_t left = from.left;
        unsigned marker = read_u16(&from);
        if (marker == J2K_SOD)
            read_bytes(&from, from.left - min_size(after_part, from.left));
        bool known =
            (marker >= J2K_COD && marker <= 0xff64 && marker != 0xff54 && marker != 0xff56 &&
             marker != 0xff5a && marker != 0xff5b && marker != 0xff62) ||
            marker == J2K_SOT || marker == J2K_CAP;
        if (!known)
            continue;
        size_t length = max_size(read_u16(&from), 2) - 2;
        reader segment = from;
        read_bytes(&from, min_size(length, from.left));
        if (marker == J2K_SOT) {
            read_bytes(&segment, 2);
            size_t part_bytes = read_number(&segment, 4);
            after_part = part_bytes ? left - min_size(part_bytes, left) : 0;
        } else if (marker == J2K_COD) {
            bool has_precincts = read_number(&segment, 2) >> 8 & 1;
            most.layers = max_size(most.layers, read_u16(&segment));
            read_bytes(&segment, 1);
            read_style(&segment, has_precincts, &tile, &most);
        } else if (marker == J2K_COC) {
            j2k_read_component(codestream, &segment);
            bool has_precincts = read_number(&segment, 1) & 1;
            read_style(&segment, has_precincts, &tile, &most);
        }
    }
    return most;
}

wpx_status j2k_check_limits(const j2k_codestream *codestream, reader segments, wpx_error *error)
{
    size_t tiles = (size_t)codestream->tiles_across * codestream->tiles_down;
    size_t components = codestream->component_count, bytes = codestream->range.size;
    if (tiles > FREE_PARTS / PARTS_PER_TILE + bytes / LEAST_TILE_BYTES)
        return jpeg_2000_fail("it is too short for its tiles", error);
    j2k_demand most = j2k_raise_demand(codestream, segments);
    size_t planes = tiles * components;
    size_t samples = multiply_saturating(area_samples(codestream->image), components);
    size_t parts = multiply_saturating(most.parts, components) + planes * PARTS_PER_COMPONENT +
                   tiles * PARTS_PER_TILE;
    size_t allowed =
        FREE_PARTS + min_size(samples / SAMPLES_PER_PART, BLANK_PARTS + PARTS_PER_BYTE * bytes);
    if (parts > allowed)
        return FAIL(error, WPX_ERROR_LIMIT,
                    "its jpeg2000 data has %zu code-blocks, precincts and tiles, and the limit for "
                    "its size is %zu",
                    parts, allowed);
    size_t packets = multiply_saturating(multiply_saturating(most.precincts, planes), most.layers);
    /* Components may be subsampled, and tiles at the edges small. */
    if (packets / 4 > bytes + FREE_PACKETS / 4)
        return jpeg_2000_fail("it is too short for its layers and precincts", error);
    size_t visits = multiply_saturating(multiply_saturating(most.parts, planes), most.layers);
    if (visits > FREE_VISITS && visits / VISITS_PER_SAMPLE > samples)
        return FAIL(error, WPX_ERROR_LIMIT,
                    "its jpeg2000 data has %zu layers, which is above the limit for code-blocks of "
                    "that size",
                    most.layers);
    return WPX_OK;
}
