/* Counts a read's excess work, and refuses the read when that is above the limit. */
#include "run/work_limit.h"

#include "base/error.h"
#include "base/sizes.h"
#include "run/codecs.h"

/* A slice may have this much excess work, and so many times its files' size besides. */
#define FREE_EXCESS (128 * MIB)
#define EXCESS_PER_BYTE 1024

/* A tile may have this size, plus so many times the part of it that its page can fill. */
#define FREE_TILE (4 * MIB)
#define TILE_RATIO 4

/* Parsing a stored byte takes far longer than writing a decoded one. */
#define STORED_WEIGHT 8
/* Even the smallest plane takes as long as filling this. */
#define LEAST_PLANE KIB

/* The highest compression ratio that is believed of an image codec. JPEG's Huffman coding cannot
 * exceed it: that spends at least a bit on 64 pixels, which have at most 8 bytes each. */
#define HIGHEST_RATIO 4096
/* Beside each sample of a progressive image, its library keeps a coefficient of two bytes. */
#define PROGRESSIVE_WEIGHT 3

/* By default a JPEG may have FEWEST_SCANS, or as many as visit SCANNED_PIXELS in all. */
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

/* The memory that an image codec fills for a chunk, however little data it has. 0 for the codecs
 * and sizes in which real masks and mosaics are often blank. */
static size_t image_codec_bytes(codec_id id, size_t decoded)
{
    const codec *row = &codec_table[id];
    return row->often_blank && decoded <= FREE_TILE
               ? 0
               : multiply_saturating(decoded, row->fill_weight);
}

wpx_status work_limit_add_chunks(work_tally *tally, const read_request *request,
                                 const file_page *page, byte_range stored, size_t decoded,
                                 wpx_error *error)
{
    bool repeated =
        page->source == tally->source && stored.offset == tally->offset && tally->stored_bytes > 0;
    if (page->source != tally->source)
        tally->file_bytes += page->source->size;
    tally->source = page->source;
    tally->offset = stored.offset;
    tally->stored_bytes += stored.size;
    if (page->codec == CODEC_NONE)
        return tally->stored_bytes > tally->file_bytes ? add(tally, request, decoded, SHARED, error)
                                                       : WPX_OK;
    if (repeated || tally->stored_bytes > tally->file_bytes)
        TRY(add(tally, request, decoded + STORED_WEIGHT * stored.size, SHARED, error));
    if (decoded > FREE_TILE && page->tiled)
        TRY(add(tally, request, oversize(page, decoded),
                "its tiles are far larger than their pages", error));
    size_t filled = page->image ? 0 : image_codec_bytes(page->codec, decoded);
    return filled / HIGHEST_RATIO > stored.size ? add(tally, request, filled, TOO_SHORT, error)
                                                : WPX_OK;
}

wpx_status work_limit_add_missing(work_tally *tally, const read_request *request, size_t bytes,
                                  wpx_error *error)
{
    return add(tally, request, max_size(bytes, LEAST_PLANE), "planes that it declares are missing",
               error);
}

wpx_status work_limit_check_image(const read_request *request, const image_facts *facts,
                                  size_t size, wpx_error *error)
{
    size_t bytes =
        image_codec_bytes(facts->codec, (size_t)facts->width * facts->height * facts->samples);
    if (bytes / HIGHEST_RATIO <= size)
        return WPX_OK;
    return add(&(work_tally){.file_bytes = size}, request,
               facts->progressive ? PROGRESSIVE_WEIGHT * bytes : bytes, TOO_SHORT, error);
}

uint32_t work_limit_most_scans(const read_request *request, size_t pixels)
{
    uint32_t most = request->options.max_scans;
    if (most != WPX_DEFAULT_MAX_SCANS)
        return most;
    return (uint32_t)min_size(most, max_size(FEWEST_SCANS, SCANNED_PIXELS / max_size(pixels, 1)));
}
