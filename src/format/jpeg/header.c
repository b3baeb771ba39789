#include "format/jpeg/header.h"

#include "base/error.h"
#include "base/sizes.h"
#include "format/jpeg/markers.h"
#include "format/orientation.h"

#define TABLE_SLOTS 4
#define LONGEST_SIDE 65500 /* libjpeg-turbo's, and so Pillow's */
#define MOST_MCU_UNITS 10

#define DAMAGED(parser, ...)                                                                       \
    FAIL((parser)->error, WPX_ERROR_CORRUPT, "the JPEG is damaged: " __VA_ARGS__)
#define UNSUPPORTED(parser, ...) FAIL((parser)->error, WPX_ERROR_UNSUPPORTED, __VA_ARGS__)

typedef struct jpeg_parser {
    marker_cursor cursor;
    jpeg_header *header;
    wpx_error *error;
    unsigned flags;
    bool jfif, adobe;
    uint8_t adobe_transform;
    uint32_t restart_interval;
    orientation_search orientation;
    unsigned scanned;                           /* a bit per component */
    unsigned quant_defined, huffman_defined[2]; /* a bit per slot */
    struct table_slots {
        uint16_t quant[TABLE_SLOTS][64];
        huffman_table huffman[2][TABLE_SLOTS];
        size_t huffman_offsets[2][TABLE_SLOTS];
    } *slots;
    /* These fields come from the last scan header. */
    uint8_t selectors[JPEG_MOST_COMPONENTS], band[3];
} jpeg_parser;

bool jpeg_is_sequential_huffman(const jpeg_header *header)
{
    return header->process <= JPEG_EXTENDED && !header->arithmetic && header->bits == 8;
}

bool jpeg_is_progressive_huffman(const jpeg_header *header)
{
    return header->process == JPEG_PROGRESSIVE && !header->arithmetic && header->bits == 8;
}

const char *jpeg_process_name(const jpeg_header *header)
{
    static const char *const names[2][4] = {
        {"baseline", "extended", "progressive", "lossless"},
        {"", "extended-arithmetic", "progressive-arithmetic", "lossless-arithmetic"}};
    return names[header->arithmetic][header->process];
}

uint32_t jpeg_component_width(const jpeg_header *header, const jpeg_component *component)
{
    return (header->width * component->across + header->most_across - 1) / header->most_across;
}

uint32_t jpeg_component_height(const jpeg_header *header, const jpeg_component *component)
{
    return (header->height * component->down + header->most_down - 1) / header->most_down;
}

static wpx_status read_frame_components(jpeg_parser *parser, reader *segment)
{
    jpeg_header *header = parser->header;
    header->most_across = header->most_down = 1;
    for (int i = 0; i < header->component_count; i++) {
        jpeg_component *component = &header->components[i];
        component->id = read_u8(segment);
        uint8_t factors = read_u8(segment);
        component->across = factors >> 4;
        component->down = factors & 15;
        component->quant_slot = read_u8(segment);
        if (component->across < 1 || component->across > 4 || component->down < 1 ||
            component->down > 4)
            return DAMAGED(parser, "component %d has the sampling factors %dx%d", i,
                           component->across, component->down);
        header->most_across = (uint8_t)max_size(header->most_across, component->across);
        header->most_down = (uint8_t)max_size(header->most_down, component->down);
    }
    for (int i = 0; i < header->component_count; i++) {
        const jpeg_component *component = &header->components[i];
        if (header->most_across % component->across || header->most_down % component->down)
            return UNSUPPORTED(parser,
                               "fractional JPEG sampling (%dx%d beside %dx%d) is not "
                               "supported",
                               component->across, component->down, header->most_across,
                               header->most_down);
    }
    return WPX_OK;
}

/* Reads a frame header (B.2.2). */
static wpx_status read_frame(jpeg_parser *parser, uint8_t marker, reader *segment)
{
    jpeg_header *header = parser->header;
    if (header->component_count)
        return DAMAGED(parser, "it has a second frame header");
    if (marker & 4)
        return UNSUPPORTED(parser, "hierarchical JPEG is not supported");
    header->process = (jpeg_process)(marker & 3);
    header->arithmetic = marker & 8;
    header->bits = read_u8(segment);
    header->height = read_u16(segment);
    header->width = read_u16(segment);
    size_t count = read_u8(segment);
    if (segment->overrun || count == 0 || segment->left != 3 * count)
        return DAMAGED(parser, "the frame header has the wrong length");
    if (header->width == 0)
        return DAMAGED(parser, "its width is 0");
    if (header->height == 0)
        return UNSUPPORTED(parser, "a JPEG whose height is 0 in the header and left to a DNL "
                                   "marker is not supported");
    if (header->process == JPEG_LOSSLESS ? header->bits < 2 || header->bits > 16
                                         : header->bits != 8 && header->bits != 12)
        return DAMAGED(parser, "it declares %d bits a sample", header->bits);
    if (header->width > LONGEST_SIDE || header->height > LONGEST_SIDE)
        return FAIL(parser->error, WPX_ERROR_LIMIT,
                    "%u x %u pixels is above the limit of %d pixels a side for JPEG",
                    header->height, header->width, LONGEST_SIDE);
    if (count > JPEG_MOST_COMPONENTS)
        return UNSUPPORTED(parser, "a JPEG with %zu components is not supported", count);
    header->component_count = (uint8_t)count;
    return read_frame_components(parser, segment);
}

/* Reads a DQT segment (B.2.4.1). */
static wpx_status read_quant_tables(jpeg_parser *parser, reader *segment)
{
    while (segment->left > 0) {
        unsigned label = read_u8(segment), slot = label & 15;
        bool wide = label >> 4;
        const uint8_t *bytes = read_bytes(segment, wide ? 128 : 64);
        if (!bytes || slot >= TABLE_SLOTS)
            return DAMAGED(parser, "a quantisation table is malformed");
        uint16_t *table = parser->slots->quant[slot];
        for (size_t i = 0; i < 64; i++)
            table[i] = wide ? (uint16_t)(bytes[2 * i] << 8 | bytes[2 * i + 1]) : bytes[i];
        parser->quant_defined |= 1U << slot;
    }
    return WPX_OK;
}

/* Reads a DHT segment (B.2.4.2). */
static wpx_status read_huffman_tables(jpeg_parser *parser, reader *segment)
{
    while (segment->left > 0) {
        unsigned label = read_u8(segment), kind = label >> 4, slot = label & 15;
        const uint8_t *counts = read_bytes(segment, 16);
        size_t count = 0;
        for (int i = 0; counts && i < 16; i++)
            count += counts[i];
        const uint8_t *symbols = read_bytes(segment, count);
        if (!counts || !symbols || count > 256 || kind > HUFFMAN_AC || slot >= TABLE_SLOTS)
            return DAMAGED(parser, "a Huffman table is malformed");
        huffman_table *table = &parser->slots->huffman[kind][slot];
        parser->slots->huffman_offsets[kind][slot] =
            parser->cursor.offset - segment->left - count - 16;
        memcpy(table->counts, counts, 16);
        memcpy(table->symbols, symbols, count);
        memset(table->symbols + count, 0, sizeof table->symbols - count);
        parser->huffman_defined[kind] |= 1U << slot;
    }
    return WPX_OK;
}

/* Checks a DAC segment (B.2.4.3) as strictly as libjpeg. The kernels have no use for it, but its
 * marker is one bit from that of Huffman tables. */
static wpx_status check_conditioning(jpeg_parser *parser, reader *segment)
{
    while (segment->left > 0) {
        const uint8_t *entry = read_bytes(segment, 2);
        if (!entry || entry[0] >= 32 || (entry[0] < 16 && (entry[1] & 15) > entry[1] >> 4))
            return DAMAGED(parser, "an arithmetic conditioning table is malformed");
    }
    return WPX_OK;
}

static void read_app1(orientation_search *search, reader segment)
{
    static const char xmp[] = "http://ns.adobe.com/xap/1.0/";
    if (read_match(&segment, EXIF_LABEL, sizeof EXIF_LABEL))
        orientation_look_in_exif(search, segment);
    else if (read_match(&segment, xmp, sizeof xmp))
        orientation_look_in_xmp(search, segment);
}

static wpx_status read_application(jpeg_parser *parser, uint8_t marker)
{
    bool metadata = marker == MARKER_APP1 && parser->flags & JPEG_READ_ORIENTATION;
    reader segment;
    TRY(next_segment(&parser->cursor, metadata ? SIZE_MAX : 14, &segment, parser->error));
    if (metadata) {
        read_app1(&parser->orientation, segment);
    } else if (marker == MARKER_APP0 && segment.left >= 14 && read_match(&segment, "JFIF", 5)) {
        parser->jfif = true;
    } else if (marker == MARKER_APP14 && segment.left >= 12 && read_match(&segment, "Adobe", 5)) {
        read_bytes(&segment, 6);
        parser->adobe = true;
        parser->adobe_transform = read_u8(&segment);
    }
    return WPX_OK;
}

static wpx_status read_segment(jpeg_parser *parser, uint8_t marker)
{
    if (marker == MARKER_TEM)
        return WPX_OK;
    if ((marker >= MARKER_APP0 && marker <= MARKER_APP15) || marker == MARKER_COM ||
        marker == MARKER_DNL)
        return read_application(parser, marker);
    if (marker == MARKER_JPEG_LS)
        return UNSUPPORTED(parser, "JPEG-LS is not supported");
    if (marker == MARKER_DHP)
        return UNSUPPORTED(parser, "hierarchical JPEG is not supported");
    bool frame_or_huffman = marker >= MARKER_SOF0 && marker <= MARKER_SOF15 && marker != MARKER_JPG;
    if (!frame_or_huffman && marker != MARKER_DQT && marker != MARKER_DRI)
        return DAMAGED(parser, "the marker FF %02X at byte %zu is out of place", marker,
                       parser->cursor.offset - 2);
    reader segment;
    TRY(next_segment(&parser->cursor, SIZE_MAX, &segment, parser->error));
    if (parser->cursor.bad_length)
        return DAMAGED(parser, "the segment FF %02X has an impossible length", marker);
    if (marker == MARKER_DQT)
        return read_quant_tables(parser, &segment);
    if (marker == MARKER_DHT)
        return read_huffman_tables(parser, &segment);
    if (marker == MARKER_DAC)
        return check_conditioning(parser, &segment);
    if (marker != MARKER_DRI)
        return read_frame(parser, marker, &segment);
    if (segment.left != 2)
        return DAMAGED(parser, "the restart interval is malformed");
    parser->restart_interval = read_u16(&segment);
    return WPX_OK;
}

/* Reads segments from `marker`, which the cursor has just passed, to the next scan or the end, and
 * leaves that marker there. */
static wpx_status read_segments(jpeg_parser *parser, uint8_t *marker)
{
    while (*marker != MARKER_SOS && *marker != MARKER_EOI && *marker != MARKER_NONE) {
        TRY(read_segment(parser, *marker));
        TRY(next_marker(&parser->cursor, marker, parser->error));
    }
    return WPX_OK;
}

static wpx_status read_until_scan(jpeg_parser *parser, uint8_t marker)
{
    TRY(read_segments(parser, &marker));
    if (marker != MARKER_SOS)
        return FAIL(parser->error, WPX_ERROR_CORRUPT,
                    "the JPEG is truncated: it ends before its first scan of image data");
    return WPX_OK;
}

/* Motion JPEG leaves the standard tables out. */
static const huffman_table *table_in_slot(const jpeg_parser *parser, int kind, unsigned slot)
{
    if (parser->huffman_defined[kind] >> slot & 1)
        return &parser->slots->huffman[kind][slot];
    return slot < STANDARD_PAIRS ? &standard_huffman[slot].tables[kind] : NULL;
}

/* Copies a component's tables out of the slots, which a later segment may redefine. Equal Huffman
 * tables get one number, whichever slots they came in. */
static wpx_status bind_tables(jpeg_parser *parser, jpeg_component *component, uint8_t selectors)
{
    jpeg_header *header = parser->header;
    if (component->quant_slot >= TABLE_SLOTS ||
        !(parser->quant_defined >> component->quant_slot & 1))
        return DAMAGED(parser, "quantisation table %d is missing", component->quant_slot);
    memcpy(component->quant, parser->slots->quant[component->quant_slot], sizeof component->quant);

    const huffman_table *dc = table_in_slot(parser, HUFFMAN_DC, selectors >> 4);
    const huffman_table *ac = table_in_slot(parser, HUFFMAN_AC, selectors & 15);
    if (!dc || !ac)
        return DAMAGED(parser, "a Huffman table is missing");
    uint8_t pair = 0;
    for (; pair < STANDARD_PAIRS + header->own_pair_count; pair++) {
        const huffman_pair *known = pair < STANDARD_PAIRS
                                        ? &standard_huffman[pair]
                                        : &header->own_pairs[pair - STANDARD_PAIRS];
        if (memcmp(&known->tables[HUFFMAN_DC], dc, sizeof *dc) == 0 &&
            memcmp(&known->tables[HUFFMAN_AC], ac, sizeof *ac) == 0) {
            component->pair = pair;
            return WPX_OK;
        }
    }
    if (!huffman_valid(dc, HUFFMAN_DC) || !huffman_valid(ac, HUFFMAN_AC))
        return DAMAGED(parser, "a Huffman table is invalid");
    header->own_pairs[header->own_pair_count++] = (huffman_pair){{*dc, *ac}};
    component->pair = pair;
    return WPX_OK;
}

/* A.2: a lone component has no MCU padding, whatever its sampling factors. */
static wpx_status lay_out_scan(jpeg_parser *parser, jpeg_scan *scan)
{
    const jpeg_header *header = parser->header;
    if (scan->component_count == 1) {
        const jpeg_component *component = &header->components[scan->components[0]];
        scan->mcus_across = (jpeg_component_width(header, component) + 7) / 8;
        scan->mcus_down = (jpeg_component_height(header, component) + 7) / 8;
        scan->mcu_units = 1;
        return WPX_OK;
    }
    scan->mcus_across = (uint32_t)divide_up(header->width, (size_t)8 * header->most_across);
    scan->mcus_down = (uint32_t)divide_up(header->height, (size_t)8 * header->most_down);
    for (int i = 0; i < scan->component_count; i++) {
        const jpeg_component *component = &header->components[scan->components[i]];
        scan->mcu_units += component->across * component->down;
    }
    if (scan->mcu_units > MOST_MCU_UNITS)
        return DAMAGED(parser, "its sampling factors put %d blocks in an MCU", scan->mcu_units);
    return WPX_OK;
}

/* Reads a scan header (B.2.3). */
static wpx_status read_scan(jpeg_parser *parser)
{
    jpeg_header *header = parser->header;
    reader segment;
    TRY(next_segment(&parser->cursor, SIZE_MAX, &segment, parser->error));
    size_t count = read_u8(&segment);
    if (header->component_count == 0)
        return DAMAGED(parser, "its image data comes before the frame header");
    if (count < 1 || count > header->component_count || segment.left != 2 * count + 3)
        return DAMAGED(parser, "a scan header is malformed");
    jpeg_scan *scan = &header->scans[header->scan_count];
    *scan = (jpeg_scan){.offset = parser->cursor.offset,
                        .size = parser->cursor.source->size - parser->cursor.offset,
                        .restart_interval = parser->restart_interval,
                        .component_count = (uint8_t)count};
    for (size_t i = 0; i < count; i++) {
        uint8_t id = read_u8(&segment), selectors = read_u8(&segment);
        /* Some writers give all components one id, so the search starts at this position. */
        size_t found = i;
        while (found < header->component_count && header->components[found].id != id)
            found++;
        if (found == header->component_count || parser->scanned >> found & 1)
            return DAMAGED(parser, "a scan names the component %d, which is not due", id);
        parser->scanned |= 1U << found;
        scan->components[i] = (uint8_t)found;
        parser->selectors[i] = selectors;
        if (jpeg_is_sequential_huffman(header))
            TRY(bind_tables(parser, &header->components[found], selectors));
    }
    for (size_t i = 0; i < sizeof parser->band; i++)
        parser->band[i] = read_u8(&segment);
    TRY(lay_out_scan(parser, scan));
    /* Each unit's DC coefficient takes a bit at least. */
    size_t units = (size_t)scan->mcus_across * scan->mcus_down * scan->mcu_units;
    if (header->scan_count++ == 0)
        header->too_short = !header->arithmetic && scan->size < units / 8;
    return WPX_OK;
}

/* libjpeg reads all of a file that has several scans, and one scan too many changes the picture. */
static wpx_status read_to_end(jpeg_parser *parser, uint8_t marker)
{
    TRY(read_segments(parser, &marker));
    return marker == MARKER_SOS ? DAMAGED(parser, "a component has two scans") : WPX_OK;
}

/* The kernels find the end of an only scan themselves, so most files are not searched here. */
static wpx_status read_later_scans(jpeg_parser *parser)
{
    jpeg_header *header = parser->header;
    for (;;) {
        jpeg_scan *scan = &header->scans[header->scan_count - 1];
        bool last = parser->scanned == (1U << header->component_count) - 1;
        /* Photographs at quality 100 take about half of this. More is probably a trailer. */
        size_t plausible = (size_t)scan->mcus_across * scan->mcus_down * scan->mcu_units * 64;
        /* Searching bytes on a GPU would bring them all to the host. */
        if (parser->cursor.source->gpu && plausible < 64 * MIB)
            plausible = 64 * MIB;
        if (last && header->scan_count == 1 && scan->size <= plausible)
            return WPX_OK;
        uint8_t marker;
        TRY(next_marker(&parser->cursor, &marker, parser->error));
        scan->size = parser->cursor.offset - scan->offset;
        if (last)
            return header->scan_count == 1 ? WPX_OK : read_to_end(parser, marker);
        TRY(read_until_scan(parser, marker));
        TRY(read_scan(parser));
    }
}

/* Notes where the scan's table for component `i` is, and takes the quantiser at its first scan. */
static bool bind_progressive(jpeg_parser *parser, progressive_scan *scan, int i, unsigned *seen)
{
    jpeg_component *component = &parser->header->components[scan->components[i]];
    if (component->quant_slot >= TABLE_SLOTS ||
        !(parser->quant_defined >> component->quant_slot & 1))
        return false;
    if (!(*seen >> scan->components[i] & 1))
        memcpy(component->quant, parser->slots->quant[component->quant_slot],
               sizeof component->quant);
    *seen |= 1U << scan->components[i];
    int kind = scan->first == 0 ? HUFFMAN_DC : HUFFMAN_AC;
    unsigned slot = kind == HUFFMAN_DC ? parser->selectors[i] >> 4 : parser->selectors[i] & 15;
    if (kind == HUFFMAN_DC && parser->band[2] >> 4)
        return true;
    if (!(parser->huffman_defined[kind] >> slot & 1))
        return false;
    const huffman_table *table = &parser->slots->huffman[kind][slot];
    size_t symbols = 0;
    for (int j = 0; j < 16; j++)
        symbols += table->counts[j];
    scan->tables[i] = (uint32_t)parser->slots->huffman_offsets[kind][slot];
    return huffman_valid(table, kind) && (kind == HUFFMAN_AC || symbols <= MOST_DC_SYMBOLS);
}

/* Sets scans_known. The first scan's header has been read. */
static wpx_status read_progression(jpeg_parser *parser)
{
    jpeg_header *header = parser->header;
    progression_state state = {0};
    jpeg_scan *whole = &header->scans[0];
    size_t start = whole->offset;
    header->progression.count = 0;
    for (unsigned seen = 0;;) {
        const jpeg_scan *plain = &header->scans[header->scan_count - 1];
        uint8_t marker;
        TRY(next_marker(&parser->cursor, &marker, parser->error));
        progressive_scan scan = {.offset = (uint32_t)plain->offset,
                                 .size = (uint32_t)(parser->cursor.offset - plain->offset),
                                 .restart_interval = plain->restart_interval,
                                 .mcus_across = plain->mcus_across,
                                 .mcus_down = plain->mcus_down,
                                 .component_count = plain->component_count,
                                 .first = parser->band[0],
                                 .last = parser->band[1],
                                 .shift = parser->band[2] & 15};
        memcpy(scan.components, plain->components, sizeof scan.components);
        for (int i = 0; i < scan.component_count; i++) {
            if (!bind_progressive(parser, &scan, i, &seen))
                return WPX_OK;
            start = scan.tables[i] ? min_size(start, scan.tables[i]) : start;
        }
        if (parser->cursor.offset > INT32_MAX ||
            !progression_add(&header->progression, state, scan, parser->band[2] >> 4))
            return WPX_OK;
        header->scan_count = 1;
        if (progression_is_complete(state, header->component_count)) {
            header->scans_known = marker == MARKER_EOI || marker == MARKER_NONE;
            break;
        }
        parser->scanned = 0;
        TRY(read_until_scan(parser, marker));
        TRY(read_scan(parser));
    }
    *whole = (jpeg_scan){.offset = start,
                         .size = parser->cursor.offset - start,
                         .component_count = header->component_count,
                         .components = {0, 1, 2, 3}};
    return lay_out_scan(parser, whole);
}

static jpeg_colour colour_of(const jpeg_parser *parser)
{
    const jpeg_header *header = parser->header;
    if (header->component_count == 4)
        return parser->adobe && parser->adobe_transform != 0 ? JPEG_YCCK : JPEG_CMYK;
    if (header->component_count != 3)
        return JPEG_PLAIN;
    if (parser->jfif)
        return JPEG_YCBCR;
    if (parser->adobe)
        return parser->adobe_transform == 0 ? JPEG_PLAIN : JPEG_YCBCR;
    const jpeg_component *components = header->components;
    bool lettered = components[0].id == 'R' && components[1].id == 'G' && components[2].id == 'B';
    return lettered || header->process == JPEG_LOSSLESS ? JPEG_PLAIN : JPEG_YCBCR;
}

static wpx_status read_tables(jpeg_parser *parser, const uint8_t *tables, size_t size)
{
    byte_source stream = {.data = tables, .size = size, .descriptor = -1};
    marker_cursor image = parser->cursor;
    parser->cursor = (marker_cursor){&stream, min_size(2, size)};
    uint8_t marker;
    wpx_status status;
    while ((status = next_marker(&parser->cursor, &marker, parser->error)) == WPX_OK &&
           marker != MARKER_NONE && marker != MARKER_EOI &&
           (status = read_segment(parser, marker)) == WPX_OK)
        continue;
    /* Only tables outlast the next start of an image. */
    parser->cursor = image;
    parser->restart_interval = 0;
    parser->jfif = parser->adobe = false;
    return status;
}

wpx_status jpeg_parse(byte_source *source, unsigned flags, jpeg_header *header, wpx_error *error)
{
    return jpeg_parse_after_tables(source, NULL, 0, flags, header, error);
}

wpx_status jpeg_parse_after_tables(byte_source *source, const uint8_t *tables, size_t tables_size,
                                   unsigned flags, jpeg_header *header, wpx_error *error)
{
    struct table_slots slots;
    jpeg_parser parser = {.cursor = {source, min_size(2, source->size)},
                          .header = header,
                          .error = error,
                          .flags = flags,
                          .slots = &slots};
    memset(header, 0, offsetof(jpeg_header, scans));
    if (tables_size > 0)
        TRY(read_tables(&parser, tables, tables_size));
    uint8_t marker;
    TRY(next_marker(&parser.cursor, &marker, error));
    TRY(read_until_scan(&parser, marker));
    TRY(read_scan(&parser));
    header->colour = colour_of(&parser);
    header->jfif = parser.jfif;
    header->orientation = orientation_result(&parser.orientation);
    /* A file whose later scans are damaged still has something to salvage. */
    wpx_status status = WPX_OK;
    if (flags & JPEG_READ_SCANS && jpeg_is_sequential_huffman(header)) {
        status = read_later_scans(&parser);
        header->scans_known = status == WPX_OK;
    } else if (flags & JPEG_READ_PROGRESSION && jpeg_is_progressive_huffman(header) &&
               !header->too_short) {
        status = read_progression(&parser);
        header->scans_known &= status == WPX_OK;
    }
    return status == WPX_ERROR_SOURCE || status == WPX_ERROR_MEMORY || status == WPX_ERROR_CANCELLED
               ? status
               : WPX_OK;
}
