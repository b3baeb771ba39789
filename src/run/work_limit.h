/* The limit on excess work: what a read costs beyond the pixels that its file really stores.
 *
 * That is pixels without data, bytes that are parsed again and again, tiles far larger than their
 * page, and the memory that a library holds for a nearly empty stream. Stored pixels are no excess
 * however well they compress, since blank pages, label masks and mosaics have no bound on that. */
#ifndef WPX_RUN_WORK_LIMIT_H
#define WPX_RUN_WORK_LIMIT_H

#include "format/file.h"
#include "format/image.h"
#include "plan/pieces.h"
#include "plan/request.h"

/* The work of one slice so far. It starts as zeros, but for `asked_bytes`, and for `file_bytes`
 * and `source`, which are those of the slice's first file. */
typedef struct work_tally {
    size_t excess_bytes;
    size_t asked_bytes; /* of the slice's samples; repeated chunks use them up before they count */
    /* The total sizes of the files that were met, and of the chunks in them. */
    size_t file_bytes, stored_bytes;
    const byte_source *source; /* the latest chunk's file */
    uint64_t offset;           /* the latest chunk's offset */
    const file_page *first_page;
} work_tally;

/* Counts a chunk, or a run of strips, that lies in the range `stored` and has so many rows within
 * its page. */
wpx_status work_limit_add_chunks(work_tally *tally, const read_request *request,
                                 const file_page *page, byte_range stored, size_t rows,
                                 wpx_error *error);

/* Counts a piece of a page that has `list_ranges`, whose chunks have no bytes of their own. */
wpx_status work_limit_add_piece(work_tally *tally, const read_request *request, const piece *part,
                                wpx_error *error);

/* Counts a plane or chunk that no file holds, of which the slice takes so many bytes. */
wpx_status work_limit_add_missing(work_tally *tally, const read_request *request, size_t bytes,
                                  wpx_error *error);

/* Applies the limit to a file of one image, of `size` bytes. */
wpx_status work_limit_check_image(const read_request *request, const image_facts *facts,
                                  size_t size, wpx_error *error);

/* The scans that a JPEG of so many pixels may have. A scan of a few bytes visits every pixel, so
 * without a max_scans a large image may have fewer. */
uint32_t work_limit_most_scans(const read_request *request, size_t pixels);

#endif
