/* Lists the parts of each chunk from its frame, block and section headers (RFC 8878, 3.1).
 * Thread: one chunk.
 * Trusts: nothing. Every place that it lists lies inside the input, and every share of the pool
 *         inside the pool. A header is read before its end is checked; the margin covers that. */
#include "gpu/zstd/chunk.cuh"

namespace zstd
{

constexpr uint32_t FRAME_MAGIC = 0xfd2fb528, SKIPPABLE_MAGIC = 0x184d2a50;

struct survey {
    const uint8_t *input;
    uint32_t at, size;
    zstd_part *next;
    uint32_t parts_left, pool, pool_end;
};

/* Reads the header of a part's literals (3.1.1.3.1.1), and tells whether it is valid. `part.tree`
 * is 0 until the frame has had a tree. */
DEVICE bool survey_literals(const uint8_t *input, uint32_t at, zstd_part &part)
{
    uint32_t header = load_bits(input + at), type = header & 3, format = header >> 2 & 3;
    uint32_t stored;
    if (type < 2) {
        uint32_t bytes = format % 2 ? 2 + format / 2 : 1;
        part.literal_count = low_bits(header, 8 * bytes) >> (bytes == 1 ? 3 : 4);
        part.literals = at + bytes;
        part.flags |= type ? ONE_BYTE : 0U;
        stored = type ? 1 : part.literal_count;
    } else {
        uint32_t bytes = 2 + max(format, 1U), width = 4 * bytes - 2;
        part.literal_count = low_bits(header >> 4, width);
        part.literals = at + bytes;
        part.flags |= HUFFMAN | (format ? FOUR_STREAMS : 0U);
        stored = low_bits(load_bits(input + at, 4 + width), width);
        if (type == 2)
            part.tree = part.literals;
        if (!part.tree)
            return false;
    }
    part.literals_end = part.literals + stored;
    return part.literals_end < part.end && part.literal_count <= ZSTD_LARGEST_PART;
}

/* Reads the header of a part's sequences (3.1.1.3.2.1), and tells whether it is valid. Each of
 * `part.tables` is 0 until the frame has had that table. */
DEVICE bool survey_sequences(const uint8_t *input, zstd_part &part)
{
    uint32_t header = load_bits(input + part.literals_end), first = byte_of(header, 0);
    uint32_t bytes = first < 128 ? 1 : first < 255 ? 2 : 3;
    part.sequence_count = bytes == 1   ? first
                          : bytes == 2 ? (first - 128) << 8 | byte_of(header, 1)
                                       : 0x7f00 + (header >> 8 & 0xffff);
    part.sequences = part.literals_end + bytes;
    if (part.sequence_count == 0)
        return part.sequences == part.end;
    uint32_t modes = byte_of(header, bytes);
#pragma unroll
    for (uint32_t kind = 0; kind < 3; kind++) {
        if (mode_of(modes, kind) != REPEATED)
            part.tables[kind] = part.sequences;
        if (!part.tables[kind])
            return false;
    }
    return part.sequences < part.end && modes % 4 == 0 &&
           part.literal_count + 3 * part.sequence_count <= ZSTD_LARGEST_PART;
}

/* Lists the next part (3.1.1.2). `part` comes in as the frame's previous one. */
DEVICE chunk_fault survey_part(survey &walk, zstd_part &part, uint32_t frame_flags)
{
    uint32_t header = low_bits(load_bits(walk.input + walk.at), 24);
    uint32_t type = header >> 1 & 3, size = header >> 3, start = walk.at + 3;
    if (start > walk.size)
        return CHUNK_SHORT;
    if (type == 3 || size > ZSTD_LARGEST_PART)
        return CHUNK_CORRUPT;
    part.flags = frame_flags | (header & 1 ? ENDS_FRAME : 0U) | (type == 1 ? ONE_BYTE : 0U);
    part.end = start + (type == 1 ? 1 : size);
    walk.at = part.end + (header & 1 && frame_flags & HAS_CHECKSUM ? 4 : 0);
    if (walk.at > walk.size)
        return CHUNK_SHORT;

    part.literals = start;
    part.literal_count = size;
    part.sequence_count = 0;
    if (type == 2 &&
        !(survey_literals(walk.input, start, part) && survey_sequences(walk.input, part)))
        return CHUNK_CORRUPT;
    part.pool = walk.pool;
    walk.pool += sequence_bytes(part.sequence_count);
    if (part.flags & HUFFMAN)
        walk.pool += (part.literal_count + 7) & ~7U;
    if (walk.parts_left == 0 || walk.pool > walk.pool_end)
        return CHUNK_FOREIGN;
    walk.parts_left--;
    *walk.next++ = part;
    return CHUNK_SOUND;
}

/* Lists a frame's parts (3.1.1.1). Its window size does not matter, as all output stays in
 * reach. */
DEVICE chunk_fault survey_frame(survey &walk)
{
    uint32_t descriptor = walk.input[walk.at + 4], single_segment = descriptor >> 5 & 1;
    uint32_t id_bytes = (1U << descriptor % 4) / 2;
    uint32_t size_bytes = descriptor >> 6 ? 1U << (descriptor >> 6) : single_segment;
    const uint8_t *id = walk.input + walk.at + 6 - single_segment, *size = id + id_bytes;
    walk.at += 6 - single_segment + id_bytes + size_bytes;
    if (walk.at > walk.size)
        return CHUNK_SHORT;
    if (descriptor & 8)
        return CHUNK_CORRUPT;
    if ((id_bytes && load_bits(id) << (32 - 8 * id_bytes)) ||
        (size_bytes == 8 && load_bits(size + 4)))
        return CHUNK_FOREIGN;

    zstd_part part = {};
    part.content_bytes = load_bits(size);
    if (size_bytes < 4)
        part.content_bytes =
            low_bits(part.content_bytes, 8 * size_bytes) + (size_bytes == 2 ? 256 : 0);
    uint32_t frame_flags = (size_bytes ? HAS_SIZE : 0U) | (descriptor & 4 ? HAS_CHECKSUM : 0U);
    chunk_fault fault = CHUNK_SOUND;
    while (!fault && !(part.flags & ENDS_FRAME))
        fault = survey_part(walk, part, frame_flags);
    return fault;
}

/* Lists the parts of all frames. Padding may follow the last frame. */
DEVICE chunk_fault survey_frames(survey &walk)
{
    while (walk.size - walk.at >= 8) {
        uint32_t magic = load_bits(walk.input + walk.at);
        if (magic == FRAME_MAGIC) {
            if (chunk_fault fault = survey_frame(walk))
                return fault;
        } else if ((magic & ~15U) == SKIPPABLE_MAGIC) {
            if (walk.parts_left == 0)
                return CHUNK_FOREIGN;
            walk.parts_left--;
            walk.at += 8 + min(load_bits(walk.input + walk.at + 4), walk.size - walk.at - 8);
        } else {
            return walk.at ? CHUNK_SOUND : CHUNK_CORRUPT;
        }
    }
    return CHUNK_SOUND;
}

} // namespace zstd

KERNEL(ZSTD_SURVEY_THREADS, 1) zstd_survey(zstd_args args)
{
    uint32_t index = blockIdx.x * ZSTD_SURVEY_THREADS + threadIdx.x;
    if (index >= args.chunks.count)
        return;
    zstd::chunk chunk = zstd::chunk_of(args, index);
    uint32_t capacity = chunk.job->capacity, most_parts = ZSTD_MOST_PARTS(capacity);
    uint32_t pool = (sizeof(zstd_list) + most_parts * sizeof(zstd_part) + 7) / 8 * 8;
    zstd::survey walk = {chunk.input, 0,    chunk.job->input_bytes,          chunk.parts,
                         most_parts,  pool, pool + ZSTD_POOL_BYTES(capacity)};
    chunk_fault fault = zstd::survey_frames(walk);
    chunk.list->count = fault ? 0 : (uint32_t)(walk.next - chunk.parts);
    if (fault)
        chunk.job->fault = fault;
}
