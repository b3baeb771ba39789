/* A TIFF file as a chain of directories of tags (TIFF 6.0, section 2, and BigTIFF).
 * The caller holds the open file's lock, except where a function takes a const tiff_file. */
#ifndef WPX_FORMAT_TIFF_DIRECTORY_H
#define WPX_FORMAT_TIFF_DIRECTORY_H

#include "base/reader.h"
#include "format/open_file.h"

typedef struct page_record page_record;

typedef struct chain_link {
    uint64_t offset;
    page_record *record; /* once it has been parsed */
} chain_link;

typedef struct tiff_file {
    byte_source *source;
    file_arena *arena;
    file_limits limits;
    row_counter *count_rows;
    bool strict; /* tiff_walk fails at a damaged link, and does not end the chain there */

    /* Parsing fills in all fields from here on, which start as zero. */
    bool big_endian, big_tiff, lsm, ndpi;
    /* An NDPI file above 4 GiB. Its links have 8 bytes, and behind each lie the high halves of its
     * directory's values and offsets. */
    bool high_halves;
    uint16_t capture_mode;        /* of an NDPI file */
    bool writer_known, by_aperio; /* see svs_set_up_colours */

    /* The top-level pages found so far, and where the next one is: 0 at the end. */
    chain_link *links;
    uint64_t link_count, next;
    const char *bad_link; /* the damage at which the chain was ended, or NULL */
    uint64_t furthest;    /* the largest of the links' offsets */
    number_map seen;      /* the first few of those offsets; see check_for_loop */
    number_map sub_pages;
    uint64_t sub_page_count;
    const page_record *latest; /* parsed last; the next page may share its tables */
    uint64_t spent;            /* see tiff_spend */
    /* A copy of the values that lie right behind the first directory. It is made before any page is
     * parsed and never changes, so reading it needs no lock. */
    const uint8_t *near_values;
    uint64_t near_offset, near_size;
} tiff_file;

typedef struct tiff_entry {
    uint16_t code, type;
    bool inside;   /* the values are in `field`, not at `offset` */
    bool readable; /* the type is known, and the values lie within the file */
    uint64_t count, offset;
    uint8_t field[8];
} tiff_entry;

/* A directory's entries, which are valid until the file's next directory is read. */
typedef struct tiff_directory {
    const tiff_file *file;
    const uint8_t *entries;
    size_t count, bytes;
    uint64_t next;
    bool lacks_link; /* the file ends within the offset of the next one, so `next` is 0 */
    const uint8_t *high_halves; /* 4 bytes for each entry, or NULL */
} tiff_directory;

/* Whether a file starts with TIFF's signature, or ends within it. */
bool tiff_probe(const uint8_t *start, size_t size);

/* Reads the header of file->source, if it has TIFF's signature. */
wpx_status tiff_start(tiff_file *file, bool *is_tiff, wpx_error *error);

/* Counts bytes of directories and tables that were gone through. A file whose parts overlap so
 * often that this far outgrows its size is corrupt; that keeps time and memory linear. */
wpx_status tiff_spend(tiff_file *file, uint64_t bytes, uint64_t page, wpx_error *error);

/* Refuses one more of `what` where there are `count`, and the limit on pages allows no more. */
wpx_status tiff_check_count(const tiff_file *file, uint64_t count, const char *what,
                            wpx_error *error);
/* Refuses metadata of this size, from the tag with this code, if it is above the limit. */
wpx_status tiff_check_metadata(const tiff_file *file, uint16_t code, uint64_t bytes,
                               wpx_error *error);

/* Follows the chain until link_count is `count`, or to its end. */
wpx_status tiff_walk(tiff_file *file, uint64_t count, wpx_error *error);

/* Reads the directory at `offset`. `page` is for messages. */
wpx_status directory_read(tiff_file *file, uint64_t offset, uint64_t page,
                          tiff_directory *directory, wpx_error *error);
tiff_entry directory_entry(const tiff_directory *directory, size_t position);

/* Returns the readable entry with this code, after `skip` others. Its count is 0 if there is
 * none. */
tiff_entry directory_find(const tiff_directory *directory, uint16_t code, size_t skip);

uint64_t entry_bytes(const tiff_entry *entry);

/* These read an entry's values as numbers. They take a readable entry, and a range within its
 * count. */
wpx_status entry_integers(const tiff_file *file, const tiff_entry *entry, uint64_t first,
                          size_t count, uint64_t *values, wpx_error *error);
wpx_status entry_reals(const tiff_file *file, const tiff_entry *entry, size_t count, double *values,
                       wpx_error *error);
/* Reads an entry's first `size` bytes as they are stored. */
wpx_status entry_read(const tiff_file *file, const tiff_entry *entry, size_t size, void *to,
                      wpx_error *error);
/* Reads all of an entry's values, in this machine's byte order. The limit on metadata applies here
 * and in entry_keep. */
wpx_status entry_read_native(const tiff_file *file, const tiff_entry *entry, void *to,
                             wpx_error *error);
/* Gives all of an entry's bytes and a NUL, kept with the file; NULL for an entry without values. */
wpx_status entry_keep(tiff_file *file, const tiff_entry *entry, uint64_t page, const char **bytes,
                      wpx_error *error);

reader tiff_reader(const tiff_file *file, const void *bytes, size_t size);
/* Reads an unsigned number of 1, 2, 4 or 8 bytes. */
uint64_t read_wide(reader *from, size_t size);
double read_double(reader *from);

static inline bool tiff_holds(const tiff_file *file, uint64_t offset, uint64_t size)
{
    return offset <= file->source->size && size <= file->source->size - offset;
}

#endif
