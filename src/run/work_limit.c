/* Counts a read's excess work, and refuses the read when that is above the limit. */
#include "run/work_limit.h"

#include "base/error.h"
#include "base/sizes.h"
#include "base/view.h"
#include "run/codecs.h"

/* A slice may have this much excess work, and so many times its files' size besides. */
#define FREE_EXCESS (128 * MIB)
#define EXCESS_PER_BYTE 1024

/* A tile may have this size, plus so many times the part of it that its page can fill. */
#define FREE_TILE (4 * MIB)
#define TILE_RATIO 4

/* Parsing a stored byte takes far longer than writing a decoded one. */
#define STORED_WEIGHT 8
/* Even the smallest plane or chunk takes as long as filling this. */
#define LEAST_MISSING KIB

/* A small file can declare a vast blank image, through which an index may step. */
#define SKIPPED_PER_EXCESS 8

/* No codec's limit is as low as this ratio of decoded to stored bytes. */
#define HIGHEST_USUAL_RATIO 256
/* A library may hold max_pixels bytes for a chunk, or this many for each byte of its stream. */
#define HELD_PER_BYTE 4096
/* Beside each sample of a progressive image, its library keeps a coefficient of two bytes. */
#define PROGRESSIVE_WEIGHT 3

/* By default an image may have FEWEST_SCANS, or as many as visit SCANNED_PIXELS in all. */
#define FEWEST_SCANS 32
#define SCANNED_PIXELS ((size_t)1 << 29)

#define SHARED "its strips or tiles share their bytes"
#define TOO_SHORT "its compressed data is too short for its size"

/* The allowance grows with max_pixels above that limit's default. */
static size_t free_excess(const read_request *request)
{
    return max_size(FREE_EXCESS,
                    request->options.max_pixels / (WPX_DEFAULT_MAX_PIXELS / FREE_EXCESS));
}

static size_t above(size_t bytes, size_t allowed)
{
    return bytes - min_size(bytes, allowed);
}

static wpx_status add(work_tally *tally, const read_request *request, size_t bytes,
                      const char *cause, wpx_error *error)
{
    tally->excess_bytes += min_size(bytes, SIZE_MAX - tally->excess_bytes);
    size_t earned = multiply_saturating(tally->file_bytes, EXCESS_PER_BYTE);
    if (above(tally->excess_bytes, earned) <= free_excess(request))
        return WPX_OK;
    return FAIL(error, WPX_ERROR_LIMIT,
                "%s, so that the read exceeds the limit of %zu bytes that a file of %zu bytes may "
                "give beyond its own data; read a slice, or raise max_pixels",
                cause, free_excess(request) + earned, tally->file_bytes);
}

static size_t oversize(const file_page *page, size_t decoded)
{
    size_t columns = min_size(page->chunk_width, page->width);
    size_t inside = divide_up(columns * page->samples * page->bits, 8) *
                    min_size(page->chunk_height, page->height) *
                    min_size(page->chunk_depth, page->depth);
    return above(above(decoded, FREE_TILE), multiply_saturating(inside, TILE_RATIO));
}

/* Whether a stream cannot hold so many rows and bytes, so that its library makes pixels up. */
static bool lacks_data(const codec *coding, size_t stored, size_t rows, size_t bytes)
{
    return (coding->most_bytes_per_byte && bytes / coding->most_bytes_per_byte > stored) ||
           (coding->most_rows_per_byte && rows / coding->most_rows_per_byte > stored);
}

/* A library frees this memory after each chunk, so it does not add up over a read. */
static wpx_status check_held(const read_request *request, const codec *coding, size_t stored,
                             size_t samples, wpx_error *error)
{
    size_t held = multiply_saturating(samples, coding->held_per_sample);
    size_t most = max_size(request->options.max_pixels, WPX_DEFAULT_MAX_PIXELS);
    if (held <= most || held / HELD_PER_BYTE <= stored)
        return WPX_OK;
    return FAIL(error, WPX_ERROR_LIMIT,
                TOO_SHORT ": its decoder would hold %zu bytes for %zu bytes of data, above the "
                          "limit of %zu; max_pixels raises it",
                held, stored, most);
}

/* Notes a chunk's place. Returns whether the read is known to take some bytes a second time. */
static bool is_repeated(work_tally *tally, const file_page *page, byte_range stored)
{
    bool same =
        tally->first_page && page->source == tally->source && stored.offset == tally->offset;
    if (page->source != tally->source)
        tally->file_bytes += page->source->size;
    tally->first_page = tally->first_page ? tally->first_page : page;
    tally->source = page->source;
    tally->offset = stored.offset;
    tally->stored_bytes += stored.size;
    return same || tally->stored_bytes > tally->file_bytes;
}

wpx_status work_limit_add_chunks(work_tally *tally, const read_request *request,
                                 const file_page *page, byte_range stored, size_t rows,
                                 wpx_error *error)
{
    const codec *coding = &codec_table[page->codec];
    bool repeated = is_repeated(tally, page, stored);
    /* Of an uncompressed chunk only the needed rows are read. */
    if (page->codec == CODEC_NONE || page->image)
        return WPX_OK;
    size_t whole_rows = page->tiled ? (size_t)page->chunk_height * page->chunk_depth : rows;
    size_t decoded = multiply_saturating(page_row_bytes(page), whole_rows);
    /* Nearly every chunk ends here, and every patch counts several. */
    if (!repeated && decoded <= FREE_TILE && !coding->most_rows_per_byte &&
        decoded <= multiply_saturating(stored.size, HIGHEST_USUAL_RATIO))
        return WPX_OK;
    if (repeated) {
        /* Writers let equal tiles share their bytes. So their pixels count only where the slice
         * drops them, and only after the first page, which max_pixels bounds. */
        size_t pixels = page == tally->first_page ? 0 : decoded;
        size_t dropped = above(pixels, tally->asked_bytes);
        tally->asked_bytes -= pixels - dropped;
        size_t padding = above(stored.size, decoded);
        TRY(add(tally, request, dropped + STORED_WEIGHT * padding, SHARED, error));
    }
    if (decoded > FREE_TILE && page->tiled)
        TRY(add(tally, request, oversize(page, decoded),
                "its tiles are far larger than their pages", error));
    size_t row_samples = (size_t)page->chunk_width * page->samples;
    size_t bytes = multiply_saturating(row_samples * dtype_size(page->dtype), rows);
    if (lacks_data(coding, stored.size, rows, bytes))
        TRY(add(tally, request, bytes, TOO_SHORT, error));
    return check_held(request, coding, stored.size, multiply_saturating(row_samples, whole_rows),
                      error);
}

wpx_status work_limit_add_piece(work_tally *tally, const read_request *request, const piece *part,
                                wpx_error *error)
{
    const file_page *page = part->place.page;
    pixel_box box = piece_box(part);
    size_t skipped = (size_t)box.height * box.width - (size_t)part->job.rows * part->job.columns;
    TRY(add(tally, request, skipped * page->samples / SKIPPED_PER_EXCESS,
            "the index steps over most of the pixels that must be decoded", error));
    size_t pixels = (size_t)page->chunk_width * page->chunk_height;
    return check_held(request, &codec_table[page->codec], page->source->size,
                      multiply_saturating(pixels, page->samples), error);
}

wpx_status work_limit_add_missing(work_tally *tally, const read_request *request, size_t bytes,
                                  wpx_error *error)
{
    return add(tally, request, max_size(bytes, LEAST_MISSING),
               "planes, strips or tiles that it declares are missing", error);
}

wpx_status work_limit_check_image(const read_request *request, const image_facts *facts,
                                  size_t size, wpx_error *error)
{
    const codec *coding = &codec_table[facts->codec];
    size_t samples = (size_t)facts->width * facts->height * facts->samples;
    if (lacks_data(coding, size, facts->height, samples))
        TRY(add(&(work_tally){.file_bytes = size}, request,
                facts->progressive ? PROGRESSIVE_WEIGHT * samples : samples, TOO_SHORT, error));
    if (facts->blank_pixels > 0)
        TRY(add(&(work_tally){.file_bytes = size}, request, facts->blank_pixels * facts->samples,
                "most of its pixels have no data", error));
    return check_held(request, coding, size, samples, error);
}

uint32_t work_limit_most_scans(const read_request *request, size_t pixels)
{
    if (request->options.max_scans != 0)
        return request->options.max_scans;
    return (uint32_t)min_size(WPX_DEFAULT_MAX_SCANS,
                              max_size(FEWEST_SCANS, SCANNED_PIXELS / max_size(pixels, 1)));
}
