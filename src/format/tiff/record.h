/* A page with what only the parser needs. The caller holds the open file's lock. */
#ifndef WPX_FORMAT_TIFF_RECORD_H
#define WPX_FORMAT_TIFF_RECORD_H

#include <stdatomic.h>

#include "format/jpeg/parse.h"
#include "format/tiff/directory.h"

enum { SUBFILE_REDUCED = 1, SUBFILE_MASK = 4 };

struct page_record {
    file_page page; /* first, so that a page leads to its record; all zero sizes without an image */
    tiff_file *file;
    uint64_t directory; /* the offset of the page's directory */
    uint16_t compression;
    jpeg_setup jpeg;       /* what page.setup points to, */
    unknown_setup unknown; /* or else this */
    tiff_entry offsets, sizes, sub_pages;
    tiff_entry high_offsets;          /* of the tiles of an NDPI file above 4 GiB */
    struct ndpi_intervals *intervals; /* for page.slats */
    const page_record *stored; /* the page as its tags give it, if record_resize made this one */
    uint64_t palette_offset, tables_offset;
    uint64_t next;      /* the offset of the directory after this one */
    uint64_t wrap_base; /* added to the 32-bit offsets of an LSM file past 4 GiB */
    uint32_t subfile_type;
    uint16_t sample_format;
    bool is_sub_page;

    /* What repair_strips has found. */
    uint32_t declared_rows; /* of a strip, by the tags; 0 for tiles */
    /* The first raw strip of this page, or of an earlier one like it, has just those rows. */
    bool exact_strips;
    bool unmeasured;               /* only the earlier page was measured */
    atomic_bool *height_confirmed; /* for page.confirm_height */

    /* The texts and the profile are read on demand. */
    bool texts_known;
    const char *descriptions[2], *icc_profile;
    const struct axis_step *electron_steps; /* along Y and X */
    /* So are its place on the Earth and its bands: by its own tags, and as a smaller level. */
    const wpx_metadata *own_map, *level_map;
};

/* Returns the record of a TIFF's page. */
static inline const page_record *record_of(const file_page *page)
{
    return (const page_record *)page;
}

/* Gives a top-level page's record, or NULL if the chain ends before that page. */
wpx_status record_at(tiff_file *file, uint64_t number, page_record **record, wpx_error *error);

/* Like record_at, for a page that a series declares. If damage has ended the chain, that is an
 * error. */
wpx_status record_declared(tiff_file *file, uint64_t number, page_record **record,
                           wpx_error *error);

/* Gives the record of a page's SubIFD, or NULL if it has none at that position. */
wpx_status record_below(const page_record *parent, uint64_t position, page_record **record,
                        wpx_error *error);

/* Makes a record of the directory at an offset, which stands for the page with this number. */
wpx_status record_of_directory(tiff_file *file, uint64_t offset, uint64_t number,
                               page_record **record, wpx_error *error);

wpx_status record_find(const page_record *record, uint16_t code, tiff_entry *entry,
                       wpx_error *error);

/* Finds out whether a tag's text has this start, of up to 32 bytes. */
wpx_status record_text_starts(const page_record *record, uint16_t code, const char *start,
                              bool *starts, wpx_error *error);

/* Sets `descriptions`: the first two ImageDescription tags, or "". */
wpx_status record_read_texts(page_record *record, wpx_error *error);

/* Sets the three fields for nodata. */
wpx_status record_nodata(const page_record *record, wpx_metadata *metadata, wpx_error *error);

/* Points the page's `setup` into the record, which must not move afterwards. */
static inline void record_set_up_codec(page_record *record)
{
    if (record->page.codec == CODEC_JPEG)
        record->page.setup = &record->jpeg;
    if (record->page.codec == CODEC_UNKNOWN)
        record->page.setup = &record->unknown;
}

static inline bool record_has_image(const page_record *record)
{
    return record->page.width > 0;
}

/* Whether the sizes of the page's chunks follow from the page's own size. */
static inline bool record_is_raw(const page_record *record)
{
    return record->page.codec == CODEC_NONE && !record->page.subsampled;
}

/* Finds chunks like file_page.locate, but a sparse chunk may have a size, with the offset 0. It
 * needs no lock. */
wpx_status record_chunks(const page_record *record, uint64_t first, size_t count,
                         byte_range *ranges, wpx_error *error);

/* Sets the page's `locate` and `listed_chunks`. */
void record_list_chunks(page_record *record);

/* Makes a copy of a tiled page with another size. The tiles that it gains are sparse. */
wpx_status record_resize(const page_record *stored, uint32_t height, uint32_t width,
                         page_record **resized, wpx_error *error);

/* Reads the first `most` values of an integer tag, and how many of those it has: 0 if it is absent.
 * It needs no lock. */
wpx_status record_numbers(const page_record *record, uint16_t tag, uint64_t *values, size_t most,
                          size_t *count, wpx_error *error);

/* Returns how many samples the page has in all. */
uint64_t page_values(const file_page *page);

/* Finds out whether none of the chunks that the page lists was cut off by the file's end. */
wpx_status record_is_complete(const page_record *record, bool *complete, wpx_error *error);

/* Finds where the page's samples are stored as one plain array; a size of 0 if they are not. */
wpx_status record_plain_range(const page_record *record, byte_range *range, wpx_error *error);

/* Fills in a record that has its file, and its page's source, number and directory. */
wpx_status record_parse(page_record *record, wpx_error *error);

/* Corrects what the tags of an NDPI file's page say of its samples and offsets. */
wpx_status ndpi_correct_page(page_record *record, wpx_error *error);

/* Makes an NDPI file's page a tiled one with slats, if its JPEG's restart intervals allow that. */
wpx_status ndpi_cut_into_slats(page_record *record, wpx_error *error);

/* Tells the codec of JPEG 2000 tiles that their components are YCbCr, where Aperio means that. */
wpx_status svs_set_up_colours(page_record *record, wpx_error *error);

/* Sets the page's sparse_value from GDAL_NODATA, if its dtype holds that. */
wpx_status choose_sparse_value(page_record *record, const tiff_entry *nodata, wpx_error *error);

/* Corrects the page's chunk_height where its strips show that RowsPerStrip is wrong. */
wpx_status repair_strips(page_record *record, wpx_error *error);

/* Refuses a raw strip whose size shows that the page has other strips than the pages before it. */
wpx_status check_raw_strip(const page_record *record, uint64_t size, wpx_error *error);

/* For a compression that only the caller may decode: reads the tags that its decoder needs. */
wpx_status read_unknown_setup(page_record *record, wpx_error *error);

/* Sets the page's codec, dtype, bits, predictor and obstacle from the fields that its tags gave. */
void choose_samples(page_record *record, uint64_t bits, uint64_t predictor);

#endif
