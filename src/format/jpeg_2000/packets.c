#include "format/jpeg_2000/packets.h"

#include "base/error.h"
#include "format/jpeg_2000/header_bits.h"
#include "format/jpeg_2000/progression.h"

/* Unwanted bytes are staged too, rather than starting a new range, up to this many in a row. */
#define WIDEST_GAP (4 * KIB)
/* Offsets among the staged bytes have 32 bits. */
#define MOST_STAGED_BYTES (1024 * MIB)

#define MOST_PASSES 109 /* for 37 bit-planes (B.10.6) */
#define MOST_HT_PASSES 3
#define MOST_ZERO_PLANES 255
#define SOP_BYTES 6

/* What a precinct's packets have said of a code-block so far. */
typedef struct block_state {
    uint32_t number; /* among coded->blocks, counted from 1; 0 if it is not wanted */
    uint32_t last;   /* its latest contribution */
    uint8_t passes, length_bits;
} block_state;

/* A precinct's code-blocks in one subband. */
typedef struct block_grid {
    j2k_area cells;
    tag_shape shape;
    block_state *blocks;
    tag_node *first_layers, *zero_planes;
} block_grid;

/* A wanted contribution whose packet's header is being read. */
typedef struct announced {
    block_state *block;
    size_t offset; /* within the packet's body */
    uint32_t size, segment;
} announced;

typedef struct packet_reader {
    const j2k_tile *tile;
    file_arena *arena;
    j2k_coded *coded;
    header_bits body, packed;
    header_bits *header; /* one of those two */
    size_t next_body;
    wpx_error *error;

    /* These fields are about the current packet. */
    const j2k_plane *plane;
    const j2k_resolution *resolution;
    unsigned layer;
    size_t body_bytes;
    byte_list announced;
} packet_reader;

static j2k_code_block *block_of(const j2k_coded *coded, const block_state *state)
{
    return (j2k_code_block *)coded->blocks.data + state->number - 1;
}

static block_grid *make_grids(packet_reader *packets, const j2k_precinct *precinct)
{
    const j2k_resolution *resolution = packets->resolution;
    block_grid grids[3] = {0};
    size_t nodes[3] = {0}, bytes = sizeof grids;
    for (size_t i = 0; i < resolution->subband_count; i++) {
        j2k_area cells =
            area_cells(j2k_precinct_area(resolution, &resolution->subbands[i], precinct),
                       resolution->block_width, resolution->block_height);
        grids[i].cells = cells;
        if (area_samples(cells) > 0)
            grids[i].shape = tag_shape_of(area_width(cells), area_height(cells), &nodes[i]);
        bytes += area_samples(cells) * sizeof(block_state) + 2 * nodes[i] * sizeof(tag_node);
    }
    block_grid *made = file_arena_take(packets->arena, bytes, 1);
    if (!made)
        return NULL;
    void *next = made + COUNT_OF(grids);
    for (size_t i = 0; i < resolution->subband_count; i++) {
        grids[i].blocks = next;
        grids[i].first_layers = (tag_node *)(grids[i].blocks + area_samples(grids[i].cells));
        grids[i].zero_planes = grids[i].first_layers + nodes[i];
        next = grids[i].zero_planes + nodes[i];
    }
    return memcpy(made, grids, sizeof grids);
}

/* Lists a code-block that a packet includes for the first time, if it is wanted. */
static wpx_status add_block(packet_reader *packets, const j2k_subband *subband, j2k_area cell,
                            unsigned zero_planes, block_state *state)
{
    j2k_area area = area_in_cells(subband->wanted, cell, packets->resolution->block_width,
                                  packets->resolution->block_height);
    int planes = subband->planes - (int)zero_planes;
    bool is_ht = packets->plane->switches & J2K_HT;
    if (area_samples(area) == 0 || (planes < 1 && !is_ht))
        return WPX_OK;
    if (planes < 1 || (is_ht ? subband->planes : planes) > J2K_MOST_PLANES)
        return jpeg_2000_fail("a code-block's bit-planes are not valid", packets->error);
    size_t pitch = area_width(subband->wanted);
    j2k_code_block block = {.place = (uint32_t)(subband->place +
                                                (area.top - subband->wanted.top) * pitch +
                                                (area.left - subband->wanted.left)),
                            .pitch = (uint32_t)pitch,
                            .first = J2K_NO_CONTRIBUTION,
                            .width = (uint16_t)area_width(area),
                            .height = (uint16_t)area_height(area),
                            .planes = (uint8_t)planes,
                            .zero_planes = (uint8_t)zero_planes,
                            .switches = packets->plane->switches,
                            .orientation = subband->orientation};
    j2k_coded *coded = packets->coded;
    TRY(byte_list_add(&coded->blocks, coded->arena, &block, sizeof block, packets->error));
    state->number = (uint32_t)(coded->blocks.size / sizeof block);
    return WPX_OK;
}

/* Reads the code of Table B.4, in which a field of all ones leads to a further one. */
static unsigned read_pass_count(header_bits *header)
{
    static const uint8_t field_bits[] = {1, 1, 2, 5, 7};
    unsigned passes = 1;
    for (size_t i = 0; i < COUNT_OF(field_bits); i++) {
        unsigned field = header_number(header, field_bits[i]);
        passes += field;
        if (field + 1 < 1U << field_bits[i])
            break;
    }
    return passes;
}

static wpx_status refuse_ht(wpx_error *error)
{
    return FAIL(error, WPX_ERROR_UNSUPPORTED,
                "its HTJ2K data is damaged, or has placeholder passes or several sets of passes, "
                "which are not supported");
}

/* Reads how many passes the packet adds to a code-block, and their lengths (B.10.7). */
static wpx_status read_lengths(packet_reader *packets, block_state *state)
{
    header_bits *header = packets->header;
    unsigned switches = packets->plane->switches, end = state->passes + read_pass_count(header);
    if (switches & J2K_HT && end > MOST_HT_PASSES)
        return refuse_ht(packets->error);
    while (state->length_bits <= 32 && header_bit(header))
        state->length_bits++;
    while (state->passes < end) {
        unsigned first = state->passes, segment = j2k_segment_of_pass(switches, first);
        while (state->passes < end && j2k_segment_of_pass(switches, state->passes) == segment &&
               state->passes <= MOST_PASSES)
            state->passes++;
        unsigned bits = state->length_bits + 31U - (unsigned)__builtin_clz(state->passes - first);
        if (bits > 32 || state->passes > MOST_PASSES)
            return jpeg_2000_fail("a packet's header is not valid", packets->error);
        announced added = {state, packets->body_bytes, header_number(header, bits), segment};
        if (switches & J2K_HT && segment == 0 && added.size < 2)
            return refuse_ht(packets->error);
        packets->body_bytes += added.size;
        if (state->number && added.size > 0)
            TRY(byte_list_add(&packets->announced, packets->arena, &added, sizeof added,
                              packets->error));
    }
    if (state->number)
        block_of(packets->coded, state)->passes = state->passes;
    return WPX_OK;
}

static wpx_status read_block(packet_reader *packets, const j2k_subband *subband,
                             const block_grid *grid, uint32_t column, uint32_t row)
{
    header_bits *header = packets->header;
    block_state *state = &grid->blocks[(size_t)row * grid->shape.width + column];
    if (state->passes > 0)
        return header_bit(header) ? read_lengths(packets, state) : WPX_OK;
    if (tag_read(header, grid->shape, grid->first_layers, column, row, packets->layer + 1) >
        packets->layer)
        return WPX_OK;
    unsigned zero_planes =
        tag_read(header, grid->shape, grid->zero_planes, column, row, MOST_ZERO_PLANES);
    if (zero_planes >= MOST_ZERO_PLANES)
        return jpeg_2000_fail("a packet's header is not valid", packets->error);
    column += grid->cells.left;
    row += grid->cells.top;
    state->length_bits = 3;
    TRY(add_block(packets, subband, (j2k_area){column, row, column + 1, row + 1}, zero_planes,
                  state));
    return read_lengths(packets, state);
}

static wpx_status read_blocks(packet_reader *packets, j2k_precinct *precinct)
{
    if (!precinct->state && !(precinct->state = make_grids(packets, precinct)))
        return FAIL_MEMORY(packets->error);
    for (size_t i = 0; i < packets->resolution->subband_count; i++) {
        const block_grid *grid = (const block_grid *)precinct->state + i;
        for (uint32_t row = 0; row < grid->shape.height; row++)
            for (uint32_t column = 0; column < grid->shape.width; column++) {
                TRY(packets->header->status);
                TRY(read_block(packets, &packets->resolution->subbands[i], grid, column, row));
            }
    }
    return WPX_OK;
}

/* Has some bytes of the stream staged, and tells where they will be. */
static wpx_status stage_bytes(j2k_coded *coded, byte_range bytes, uint32_t *offset,
                              wpx_error *error)
{
    byte_range *last =
        coded->ranges.size > 0 ? (byte_range *)(coded->ranges.data + coded->ranges.size) - 1 : NULL;
    size_t gap = last ? bytes.offset - (last->offset + last->size) : SIZE_MAX;
    if (last && gap <= WIDEST_GAP) {
        last->size += gap + bytes.size;
        coded->staged_bytes += gap;
    } else {
        TRY(byte_list_add(&coded->ranges, coded->arena, &bytes, sizeof bytes, error));
        coded->staged_bytes = round_up(coded->staged_bytes, J2K_RANGE_ALIGNMENT);
    }
    *offset = (uint32_t)coded->staged_bytes;
    coded->staged_bytes += bytes.size;
    return coded->staged_bytes <= MOST_STAGED_BYTES ? WPX_OK
                                                    : j2k_decline("a tile above 1 GiB", error);
}

static wpx_status add_contribution(j2k_coded *coded, const announced *added, size_t body,
                                   wpx_error *error)
{
    j2k_contribution made = {0, added->size, added->segment, J2K_NO_CONTRIBUTION};
    TRY(stage_bytes(coded, (byte_range){body + added->offset, added->size}, &made.offset, error));
    uint32_t number = (uint32_t)(coded->contributions.size / sizeof made);
    TRY(byte_list_add(&coded->contributions, coded->arena, &made, sizeof made, error));
    j2k_code_block *block = block_of(coded, added->block);
    j2k_contribution *all = (j2k_contribution *)coded->contributions.data;
    *(block->bytes ? &all[added->block->last].next : &block->first) = number;
    added->block->last = number;
    block->bytes += added->size;
    return WPX_OK;
}

/* A stream may end before its last packets, which then are empty. */
static bool has_packet(packet_reader *packets)
{
    const j2k_stored_tile *stored = &packets->tile->stored;
    header_bits *body = &packets->body;
    while (body->offset == body->end && packets->next_body < stored->body_count) {
        byte_range next = stored->bodies[packets->next_body++];
        *body =
            (header_bits){body->stream, next.offset, next.offset + next.size, .error = body->error};
    }
    return packets->header->offset < packets->header->end;
}

static wpx_status read_packet(void *context, j2k_precinct *precinct, bool *ended)
{
    packet_reader *packets = context;
    header_bits *header = packets->header, *body = &packets->body;
    *ended = !has_packet(packets);
    if (*ended)
        return WPX_OK;
    packets->plane = &packets->tile->planes[precinct->component];
    packets->resolution = &packets->plane->resolutions[precinct->resolution];
    packets->layer = precinct->next_layer;
    packets->body_bytes = packets->announced.size = 0;
    if (packets->tile->has_sop && header_has_marker(body, J2K_SOP))
        header_skip(body, SOP_BYTES);
    if (header_bit(header))
        TRY(read_blocks(packets, precinct));
    header_finish(header);
    if (packets->tile->has_eph && !header_has_marker(header, J2K_EPH) && header->status == WPX_OK)
        return jpeg_2000_fail("a packet's header lacks its end marker", packets->error);
    header_skip(header, packets->tile->has_eph ? 2 : 0);
    TRY(header->status);
    size_t start = body->offset;
    header_skip(body, packets->body_bytes);
    TRY(body->status);
    const announced *all = (const announced *)packets->announced.data;
    for (size_t i = 0; i < packets->announced.size / sizeof *all; i++)
        TRY(add_contribution(packets->coded, &all[i], start, packets->error));
    return WPX_OK;
}

wpx_status j2k_read_packets(byte_source *stream, const j2k_tile *tile, file_arena *arena,
                            j2k_coded *coded, wpx_error *error)
{
    const j2k_headers *headers = &tile->stored.headers;
    byte_source packed = {
        .data = headers->packed.data, .size = headers->packed.size, .descriptor = -1};
    wpx_error failed_read;
    packet_reader packets = {
        .tile = tile,
        .arena = arena,
        .coded = coded,
        .body = {.stream = stream, .error = &failed_read},
        .packed = {.stream = &packed, .end = packed.size, .error = &failed_read},
        .error = error};
    packets.header = headers->has_packed ? &packets.packed : &packets.body;
    wpx_status status = j2k_visit_packets(tile, arena, read_packet, &packets, error);
    /* The zeros that follow a failed read can look like other damage. */
    if (packets.body.status != WPX_OK || packets.packed.status != WPX_OK)
        return error_copy(error, &failed_read);
    return status;
}
