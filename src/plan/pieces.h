/* Cuts a slice along the file's chunks. */
#ifndef WPX_PLAN_PIECES_H
#define WPX_PLAN_PIECES_H

#include "base/sizes.h"
#include "base/view.h"
#include "pixel/unpack.h"
#include "plan/slice.h"

/* The most strips that a piece spans. */
#define LONGEST_RUN 256

/* The part of a slice that lies in one chunk, or in a run of strips from the first one's top on, or
 * a part that is only filled. */
typedef struct piece {
    page_place place; /* without a page, the job only fills */
    uint64_t chunk;
    uint32_t first_row, row_step; /* within the chunk, whose depths count as one run of rows */
    place_job job;                /* but for its source rows and its blocks */
    void *owner;
} piece;

typedef struct piece_sink {
    wpx_status (*take)(void *context, const piece *part, wpx_error *error);
    void *context;
    /* Called for each plane that no file holds, before its pieces. */
    wpx_status (*miss)(void *context, void *owner, size_t bytes, wpx_error *error);
    size_t run_bytes; /* a piece may span as many strips as fit in this, decompressed */
} piece_sink;

/* Hands over the pieces of an aimed slice, in the order of its pages and their chunks. `missing` is
 * set if a page is not in the file. */
wpx_status pieces_cut(const slice *plan, void *owner, piece_sink sink, bool *missing,
                      wpx_error *error);

/* Returns how many strips the piece spans. */
static inline size_t piece_strips(const piece *part)
{
    const file_page *page = part->place.page;
    bool run = page && part->job.rows > page->chunk_height;
    return run ? divide_up(part->job.rows, page->chunk_height) : 1;
}

/* Returns the pixels of its chunk that the piece spans. */
static inline pixel_box piece_box(const piece *part)
{
    uint32_t samples = part->place.page->samples;
    return (pixel_box){part->first_row, part->job.first / samples,
                       (part->job.rows - 1) * part->row_step + 1,
                       (part->job.columns - 1) * (part->job.column_step / samples) + 1};
}

/* Makes the piece one that fills its box with this value. */
void piece_fill(piece *part, wpx_dtype dtype, long double value);

/* The part of a chunk that lies within the page. */
typedef struct chunk_extent {
    size_t rows, columns;
} chunk_extent;

chunk_extent page_chunk_extent(const file_page *page, uint64_t chunk);

/* Returns the row of the page after the chunk's last one. */
uint64_t page_chunk_bottom(const file_page *page, uint64_t chunk);

/* Whether a predictor_job must run before its chunks are placed. */
static inline bool page_sums_in_place(const file_page *page)
{
    return page->predictor == 3 ||
           (page->predictor == 2 && page->bits == 8 * dtype_size(page->dtype));
}

/* Describes the predictor of `rows` rows of the page's, but for their place and their blocks. */
predictor_job page_predictor(const file_page *page, size_t rows);

#endif
