#include "run/slices/stage.h"

#include "cpu/rows.h"
#include "run/slices/slats.h"

/* Neighbouring image chunks are read through a buffer of this size, which stays in the cache. */
#define JOINED_BYTES (64 * KIB)

/* Bytes of the chunks from `first` to `last`, which lie alike in the file and in pinned memory. */
typedef struct stretch {
    const chunk *first, *last;
    size_t from, to; /* offsets from the start of `first` */
} stretch;

static wpx_status stage_image(direct_reader *direct, const chunk *one_chunk, stretch bytes,
                              uint8_t *staged, wpx_error *error)
{
    const image_header *header = &one_chunk->image->header;
    if (!one_chunk->slat_count)
        return decode_stage(direct, header, one_chunk->place.page->source, one_chunk->range.offset,
                            bytes.from, bytes.to, staged, error);
    chunk_stream stream;
    chunk_stream_open(one_chunk, FOR_GPU, &stream);
    wpx_status status =
        decode_stage(NULL, header, &stream.source, 0, bytes.from, bytes.to, staged, error);
    source_close(&stream.source);
    return status;
}

static void stage_stretch(const slice_wave *one_wave, direct_reader *direct, stretch bytes)
{
    if (bytes.to <= bytes.from)
        return;
    const chunk *one_chunk = bytes.first;
    const byte_source *source = one_chunk->place.page->source;
    const workspace *space = one_wave->base.space;
    uint8_t *staged = (direct ? (uint8_t *)space->device : space->pinned) +
                      one_wave->layout.staged + one_chunk->staged;
    wpx_error error;
    wpx_status status = one_chunk->image
                            ? stage_image(direct, one_chunk, bytes, staged, &error)
                            : stage_range(direct, source, one_chunk->range.offset + bytes.from,
                                          bytes.to - bytes.from, staged + bytes.from, &error);
    if (one_chunk->place.page->reversed_bits && !direct)
        cpu_reverse_bits(staged + bytes.from, bytes.to - bytes.from);
    for (; status != WPX_OK && one_chunk <= bytes.last; one_chunk++)
        chunk_report(one_wave->base.call, one_chunk, chunk_pieces(&one_wave->list, one_chunk),
                     &error);
}

static bool continues(stretch bytes, const chunk *next)
{
    const chunk *one_chunk = bytes.first;
    return one_chunk && !next->image && next == bytes.last + 1 &&
           next->place.page->source == one_chunk->place.page->source &&
           next->place.page->reversed_bits == one_chunk->place.page->reversed_bits &&
           next->range.offset - one_chunk->range.offset == next->staged - one_chunk->staged;
}

static size_t weight_before(const slice_wave *one_wave, size_t number)
{
    return one_wave->list.chunks[number].staged + number * CHUNK_WEIGHT;
}

size_t chunk_at_weight(const slice_wave *one_wave, size_t weight)
{
    size_t first = 0;
    for (size_t end = one_wave->list.count; first < end;) {
        size_t middle = (first + end) / 2;
        if (weight_before(one_wave, middle) < weight)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

/* Stages image chunks that are neighbours in their file with one read, and says whether it could.
 * Not inlined, so that its buffer is never on the stack beside that of source_copy. */
__attribute__((noinline)) static bool stage_joined(const slice_wave *one_wave, const chunk *first,
                                                   const chunk *end)
{
    _Alignas(CACHE_LINE) uint8_t joined[JOINED_BYTES];
    size_t offset = first->range.offset, size = end[-1].range.offset + end[-1].range.size - offset;
    byte_source source = {.data = joined, .size = size, .descriptor = -1};
    wpx_status status = source_read(first->place.page->source, offset, size, joined, NULL);
    uint8_t *staged = one_wave->base.space->pinned + one_wave->layout.staged;
    for (const chunk *one = first; one < end && status == WPX_OK; one++)
        status = decode_stage(NULL, &one->image->header, &source, one->range.offset - offset, 0,
                              one->image->staged_bytes, staged + one->staged, NULL);
    return status == WPX_OK;
}

/* Returns how many of the chunks from `first` to `end` stage_joined can take at once. */
static size_t count_joinable(const chunk *first, const chunk *end)
{
    const file_page *page = first->place.page;
    if (!first->image || !page->source->path || page_decodes_boxes(page))
        return 0;
    return (size_t)(chunks_end_of_neighbours(first, end, JOINED_BYTES) - first);
}

void stage_stored(const slice_wave *one_wave, size_t first, size_t end, size_t from, size_t to)
{
    const chunk *chunks = one_wave->list.chunks;
    direct_reader reader = {.gpu = one_wave->base.call->gpu},
                  *direct = one_wave->direct ? &reader : NULL;
    stretch bytes = {0};
    bool joins = !direct;
    /* The chunk before `first` may reach into the step, and the one before `end` out of it. Only
     * those between them are surely whole, and can be joined. */
    for (size_t i = first - (first > 0); i < end; i++) {
        const chunk *one_chunk = &chunks[i];
        size_t count = joins && i >= first ? count_joinable(one_chunk, &chunks[end - 1]) : 0;
        /* After a failure each chunk is read by itself, and gets its own error. */
        joins &= count < 2 || stage_joined(one_wave, one_chunk, one_chunk + count);
        if (joins && count >= 2) {
            i += count - 1;
            continue;
        }
        size_t start = weight_before(one_wave, i), skipped = max_size(from, start) - start;
        size_t last = min_size(to - start, chunk_staged_size(one_wave->codec, one_chunk));
        if (skipped >= last)
            continue;
        if (continues(bytes, one_chunk)) {
            bytes.last = one_chunk;
            bytes.to = one_chunk->staged - bytes.first->staged + last;
        } else {
            stage_stretch(one_wave, direct, bytes);
            bytes = (stretch){one_chunk, one_chunk, skipped, last};
        }
    }
    stage_stretch(one_wave, direct, bytes);
    direct_end(&reader);
}
