/* Checks a JPEG 2000 stream's headers, from which alone OpenJPEG allocates and plans its work.
 * Clauses are those of ITU-T T.800. */
#include "format/jpeg_2000/header.h"

#include "base/error.h"
#include "base/reader.h"

#define LEAST_TILE_BYTES 14 /* SOT and SOD */
#define MOST_LEVELS 32

/* Each code-block and precinct of a tile takes some hundred bytes of memory, and each component of
 * each tile as much as several of those. Encoders make one for 1,024 samples or more. */
#define FREE_PARTS 16384
#define SAMPLES_PER_PART 64
#define PARTS_PER_COMPONENT 4
#define PARTS_PER_TILE 16
/* A packet has at least one byte (B.10), but a stream may have lost its last layers. */
#define FREE_PACKETS 65536

enum { COD = 0xff52, COC = 0xff53, SOT = 0xff90, SOD = 0xff93 };

typedef struct grid {
    size_t width, height; /* of a tile, as far as the image fills it */
    size_t tiles, components, samples;
} grid;

/* The most that any COD or COC segment asks for: parts and precincts are for one component. */
typedef struct demand {
    size_t parts, precincts, layers;
} demand;

wpx_status jpeg_2000_fail(const char *cause, wpx_error *error)
{
    return FAIL(error, WPX_ERROR_CORRUPT, "its jpeg2000 data is truncated or damaged: %s", cause);
}

/* Steps over a JP2 file's boxes (I.4) to the contents of its first codestream box. */
static void find_codestream(reader *from)
{
    while (!from->overrun) {
        size_t size = read_number(from, 4), header = size == 1 ? 16 : 8;
        bool found = read_number(from, 4) == 0x6a703263; /* "jp2c" */
        if (size == 1) {
            read_bytes(from, 4);
            size = read_number(from, 4);
        }
        if (found)
            return;
        read_bytes(from, size < header ? SIZE_MAX : size - header);
    }
}

/* Reads the SIZ segment (A.5.1). */
static wpx_status read_grid(reader *from, grid *found, image_facts *facts, wpx_error *error)
{
    bool starts = read_match(from, JPEG_2000_START, 4);
    read_bytes(from, 4);
    enum { RIGHT, BOTTOM, LEFT, TOP, TILE_WIDTH, TILE_HEIGHT, TILE_LEFT, TILE_TOP, FIELDS };
    uint32_t size[FIELDS];
    for (int i = 0; i < FIELDS; i++)
        size[i] = read_number(from, 4);
    size_t components = read_u16(from);
    reader first = *from;
    read_bytes(from, 3 * components);
    if (!starts || from->overrun || size[TILE_WIDTH] == 0 || size[TILE_HEIGHT] == 0)
        return jpeg_2000_fail("it has no valid header", error);
    size_t width = size[RIGHT] - size[LEFT], height = size[BOTTOM] - size[TOP];
    static const wpx_dtype dtypes[][2] = {
        {WPX_UINT8, WPX_INT8}, {WPX_UINT16, WPX_INT16}, {WPX_UINT32, WPX_INT32}};
    unsigned depth = read_u8(&first), bits = (depth & 127) + 1;
    *facts = (image_facts){.codec = CODEC_JPEG_2000,
                           .compression = "jpeg2000",
                           .width = (uint32_t)width,
                           .height = (uint32_t)height,
                           .samples = (uint32_t)components,
                           .dtype = dtypes[(bits > 8) + (bits > 16)][depth >> 7],
                           .bits = (uint8_t)bits,
                           .orientation = 1};
    *found = (grid){min_size(width, size[TILE_WIDTH]), min_size(height, size[TILE_HEIGHT]),
                    divide_up(size[RIGHT] - size[TILE_LEFT], size[TILE_WIDTH]) *
                        divide_up(size[BOTTOM] - size[TILE_TOP], size[TILE_HEIGHT]),
                    components, width * height * components};
    return found->tiles <= from->left / LEAST_TILE_BYTES
               ? WPX_OK
               : jpeg_2000_fail("it is too short for its tiles", error);
}

/* Returns how many cells of 2^across by 2^down cover a tile that is halved `halvings` times. */
static size_t cells(const grid *image, size_t halvings, size_t across, size_t down)
{
    return divide_up(image->width, (size_t)1 << (halvings + across)) *
           divide_up(image->height, (size_t)1 << (halvings + down));
}

/* Reads the parameters that COD and COC have in common (A.6.1). */
static void read_style(reader *from, bool has_precincts, const grid *image, demand *most)
{
    size_t levels = min_size(read_number(from, 1), MOST_LEVELS);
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
static demand read_styles(reader from, const grid *image)
{
    demand most = {0};
    size_t after_part = 0; /* the bytes that follow the current tile-part */
    while (from.left >= 4) {
        size_t left = from.left;
        unsigned marker = read_u16(&from);
        if (marker == SOD)
            read_bytes(&from, from.left - min_size(after_part, from.left));
        bool known = (marker >= COD && marker <= 0xff64 && marker != 0xff54 && marker != 0xff56 &&
                      marker != 0xff5a && marker != 0xff5b && marker != 0xff62) ||
                     marker == SOT;
        if (!known)
            continue;
        size_t length = max_size(read_u16(&from), 2) - 2;
        reader segment = from;
        read_bytes(&from, min_size(length, from.left));
        if (marker == SOT) {
            read_bytes(&segment, 2);
            size_t part_bytes = read_number(&segment, 4);
            after_part = part_bytes ? left - min_size(part_bytes, left) : 0;
        } else if (marker == COD) {
            bool has_precincts = read_number(&segment, 2) >> 8 & 1;
            most.layers = max_size(most.layers, read_u16(&segment));
            read_bytes(&segment, 1);
            read_style(&segment, has_precincts, image, &most);
        } else if (marker == COC) {
            read_bytes(&segment, image->components > 256 ? 2 : 1);
            bool has_precincts = read_number(&segment, 1) & 1;
            read_style(&segment, has_precincts, image, &most);
        }
    }
    return most;
}

wpx_status jpeg_2000_parse_image(byte_source *stream, const void *setup, unsigned wants,
                                 image_header *header, wpx_error *error)
{
    (void)setup;
    reader from = {0};
    TRY(source_peek(stream, 0, stream->size, &from.at, &from.left, error));
    grid image;
    if (!read_match(&(reader){from.at, from.left}, JPEG_2000_START, 4))
        find_codestream(&from);
    TRY(read_grid(&from, &image, &header->facts, error));
    header->facts.is_chunk = wants & PARSE_CHUNK;
    demand most = read_styles(from, &image);
    size_t planes = image.tiles * image.components;
    size_t parts = multiply_saturating(most.parts, image.components) +
                   planes * PARTS_PER_COMPONENT + image.tiles * PARTS_PER_TILE;
    size_t allowed = FREE_PARTS + image.samples / SAMPLES_PER_PART;
    if (parts > allowed)
        return FAIL(error, WPX_ERROR_LIMIT,
                    "its jpeg2000 data has %zu code-blocks, precincts and tiles, and the limit for "
                    "its size is %zu",
                    parts, allowed);
    size_t packets = multiply_saturating(multiply_saturating(most.precincts, planes), most.layers);
    /* Components may be subsampled, and tiles at the edges small. */
    if (packets / 4 > from.left + FREE_PACKETS / 4)
        return jpeg_2000_fail("it is too short for its layers and precincts", error);
    return WPX_OK;
}
