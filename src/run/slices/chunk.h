/* Strips and tiles, each with the pieces that are cut from it. */
#ifndef WPX_RUN_SLICES_CHUNK_H
#define WPX_RUN_SLICES_CHUNK_H

#include "gpu/chunks/jobs.h"
#include "plan/pieces.h"
#include "run/decode.h"
#include "run/slices/slice_read.h"

/* Chunks no further apart than this are read at once. Cloud-Optimized GeoTIFF leaves 8 bytes. */
#define WIDEST_GAP 256

/* A chunk whose stream is an image that the kernels decode. */
typedef struct image_chunk {
    /* The chunk's own load, and the sum of the chunks before it in its wave. */
    decode_load load, before;
    size_t staged_bytes;
    image_header header;
} image_chunk;

#define IMAGE_CHUNK_USUAL_BYTES (offsetof(image_chunk, header) + USUAL_HEADER_BYTES)

/* Compressed strips that go to the kernels as one chunk. */
typedef struct strip_run {
    size_t count;
    size_t capacity, largest; /* one strip's decompressed size, and the largest stored size */
    struct {
        uint32_t offset, size; /* the strip's place within the chunk's range */
    } strips[];
} strip_run;

typedef struct chunk {
    page_place place; /* without a page, the chunk's pieces are fills */
    uint64_t number;
    byte_range range;
    chunk_extent extent;
    size_t capacity; /* room for the decompressed bytes */
    /* For a stack of slats, and a codec that `decodes_boxes`: the pixels of the chunk's stream that
     * the pieces need, and where those begin among the decompressed bytes. Otherwise zeros. */
    pixel_box box;
    size_t box_offset;
    bool is_band; /* the chunk is some rows out of an uncompressed one */
    /* Set for a stack of slats. `number` is then the first slat's, and `range` has the size of the
     * stack's stream. */
    uint32_t slat_count;
    size_t first_piece, piece_count;
    /* The chunk owns these two, which are set only on the GPU route. */
    image_chunk *image;
    strip_run *run;

    /* The chunk's place in its wave. */
    size_t staged, output, scratch, first_job;
    size_t stream_scratch; /* the scratch bytes of each of its streams */
    uint32_t predictor_number, predictor_block, predictor_rows;
} chunk;

/* Returns how many streams the chunk has. A kernel decodes each by itself. */
static inline size_t chunk_streams(const chunk *one_chunk)
{
    return one_chunk->run ? one_chunk->run->count : 1;
}

/* Sets the box of a chunk whose codec `decodes_boxes`. If its page has `list_ranges`, the chunk
 * keeps only the box's rows, and the pieces' rows then count from there. */
void chunk_find_box(chunk *one_chunk, piece *pieces);

/* Frees what the header of the chunk's `image` owns, unless that has been done. */
void chunk_release_header(const chunk *one_chunk);

/* Frees the chunk's `image`, which may be NULL. */
void chunk_drop_image(chunk *one_chunk);

/* Finds the slat at this place in a stack. */
static inline wpx_status chunk_locate_slat(const chunk *stack, uint32_t place, byte_range *range,
                                           wpx_error *error)
{
    const file_page *page = stack->place.page;
    uint64_t slat = stack_slat(page, (slat_stack){.first = stack->number}, place);
    return page->slats.methods->locate(page, slat, range, error);
}

/* Returns the plan by which write_pixels puts an image chunk's samples, as they are, in rows at
 * `output`. With `luma`, an image that has a luma gives that in each of its samples. */
picture chunk_picture(const chunk *one_chunk, const image_facts *facts, bool luma, uint64_t output);

/* Whether the call wants the luma of this page's chunks. */
static inline bool chunk_wants_luma(const read_call *call, const file_page *page)
{
    return call->request.luma && page->image;
}

typedef struct chunk_list {
    chunk *chunks;
    piece *pieces;
    size_t count, piece_count;
    size_t room, piece_room;
} chunk_list;

static inline piece *chunk_pieces(const chunk_list *list, const chunk *one_chunk)
{
    return &list->pieces[one_chunk->first_piece];
}

/* Returns the end of the chunks from `first` on, and before `end`, that one read of at most `most`
 * bytes can fetch. That is at least the first. */
const chunk *chunks_end_of_neighbours(const chunk *first, const chunk *end, size_t most);

/* Copies the chunk, whose first_piece it sets, and its piece_count pieces. */
wpx_status chunk_list_add(chunk_list *list, const chunk *added, const piece *pieces,
                          wpx_error *error);
wpx_status chunk_list_add_pieces(chunk_list *list, const piece *added, size_t count,
                                 wpx_error *error);
void chunk_list_clear(chunk_list *list);
void chunk_list_free(chunk_list *list);

/* Gives the error, with the chunk's page and number, to each image that needs the chunk. With
 * `salvage`, damage is only a warning: it then returns true, and the pieces should be zero. Any
 * thread may call it. */
bool chunk_report(read_call *call, const chunk *one_chunk, const piece *pieces,
                  const wpx_error *cause);
/* Gives a warning of tolerated damage to each image that needs the chunk. */
void chunk_warn(read_call *call, const chunk *one_chunk, const piece *pieces,
                const wpx_error *cause);

/* Whether an image that needs the chunk has not yet failed. Any thread may call this. */
bool chunk_is_wanted(const read_call *call, const chunk *one_chunk, const piece *pieces);

/* Decompresses the chunk on this thread, or reports why not and returns false. `stored` is its
 * bytes if the caller has read them, or NULL. */
bool chunk_decode(read_call *call, const chunk *one_chunk, const piece *pieces,
                  const uint8_t *stored, uint8_t *output);

/* Decodes the list's chunks from `first` to `end` on this thread: each to its place among the
 * `staged` bytes or, if that is NULL, all the way into its results in host memory. */
void chunks_decode(read_call *call, const chunk_list *list, size_t first, size_t end,
                   uint8_t *staged);

/* The piece's job, for a chunk whose rows begin at `rows`. */
place_job chunk_place_job(const piece *one_piece, uint64_t rows);

#endif
