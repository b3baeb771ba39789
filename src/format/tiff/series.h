/* Pages grouped into arrays with named axes, as tifffile groups them. The caller holds the open
 * file's lock. */
#ifndef WPX_FORMAT_TIFF_SERIES_H
#define WPX_FORMAT_TIFF_SERIES_H

#include "format/file.h"
#include "format/tiff/record.h"

/* A shape as metadata declares it. An axis past WPX_MAX_DIMS is counted, but not stored. */
typedef struct named_shape {
    int ndim;
    char letters[WPX_MAX_DIMS + 1];
    int64_t lengths[WPX_MAX_DIMS];
} named_shape;

/* How a level finds the page at a place, which is a plane's number within the level. */
typedef enum page_order {
    PAGES_LISTED,  /* list[place] */
    PAGES_CHAINED, /* top-level page first + place * step */
    PAGES_PACKED,  /* the key page, with its chunks place * step bytes further on */
    PAGES_OME,     /* by the image's TiffData elements */
    PAGES_INDEXED, /* the indexed_plane that `index` has for the place, if any */
    PAGES_BELOW    /* SubIFD `first` of the parent's page */
} page_order;

/* A plane that an index of its data set lists. It has a directory of its own, which is parsed when
 * the plane is first asked for; or it is stored as `record` is, `shift` bytes further on. */
typedef struct indexed_plane {
    tiff_file *file;
    uint64_t number, directory, shift;
    page_record *record;
} indexed_plane;

typedef struct tiff_level {
    int ndim;
    array_axis axes[WPX_MAX_DIMS]; /* including the axes of length 1 */
    page_record *key;
    int64_t page_count;
    int64_t present; /* the pages from this place on are missing */

    page_order order;
    uint64_t first, step;
    page_record **list;
    const number_map *index;
    const struct ome_image *image;
    const struct tiff_level *parent;

    double downsample;          /* 0 where the ratio of the sizes gives it */
    struct tiff_level *smaller; /* the pyramid's next level */
} tiff_level;

typedef struct axis_step {
    double size; /* 0 if it is unknown; NaN if the resolution tags cannot tell it either */
    const char *unit;
} axis_step;

/* The steps are along these axes, at full size. */
#define STEP_AXES "TZYX"
enum { STEP_T, STEP_Z, STEP_Y, STEP_X, STEP_COUNT };

typedef struct series_facts {
    axis_step steps[STEP_COUNT];
    const char *description; /* where it is not the key page's */
    size_t channel_count;
    const char **channel_names;
} series_facts;

typedef struct tiff_series {
    const char *kind, *name;
    tiff_level base;
    const tiff_level **below; /* the smaller levels by number, once series_level has listed them */
    size_t below_count;
    bool keeps_axes; /* axes of length 1 stay, even without keep_axes */
    bool is_slide;   /* as in file_array */
    /* Completes `facts` when they are first asked for; NULL if there is nothing to add. */
    wpx_status (*read_facts)(struct tiff_series *series, wpx_error *error);
    series_facts facts;
    /* Why the series may not be the stack that the file's writer meant. A read of all its pages
     * gives this warning; if the series is `doubtful`, any read does. */
    const char *warning;
    bool doubtful;
    bool checked; /* warn_of_unlisted_frames has run */
} tiff_series;

typedef struct tiff_catalog {
    tiff_file *file;
    bool salvage;
    const char *warning; /* what was salvaged */
    tiff_series **series;
    size_t count;
    bool started;
    bool complete;             /* every page with an image is part of a series */
    bool has_unreadable_pages; /* outside the series */
    struct ome_document *ome;  /* its images become series one by one */
    tiff_file **others;        /* the files that catalog_open_other has opened */
    size_t other_count;
} tiff_catalog;

/* Walks the whole chain, and tells whether it ends at damage or with an incomplete page. */
wpx_status chain_is_cut_short(tiff_file *file, bool *cut, wpx_error *error);

/* Reads the first page. With salvage, it also cuts the chain after the last complete one. */
wpx_status catalog_open(tiff_catalog *catalog, wpx_error *error);
/* Finds series until there are `count`, or no more. There is at least one. */
wpx_status catalog_fill(tiff_catalog *catalog, size_t count, wpx_error *error);
void catalog_close(tiff_catalog *catalog);

/* Gives a series' level, or NULL if there is no such level. Afterwards the series has 1 +
 * below_count levels. */
wpx_status series_level(tiff_series *series, size_t number, const tiff_level **level,
                        wpx_error *error);

/* Gives the record of the page at a place, or NULL for a plane that is missing. */
wpx_status level_record_at(const tiff_level *level, int64_t place, page_record **record,
                           wpx_error *error);
/* Whether a plane of a PAGES_PACKED level has a directory too, `place` pages after the key. */
wpx_status has_own_directory(const tiff_level *level, uint64_t place, bool *has, wpx_error *error);
/* Finds a page as level_record_at does, and checks that it fits the level. */
wpx_status level_page_at(const tiff_level *level, int64_t place, page_place *found,
                         wpx_error *error);

/* ---- For the conventions: the ways in which writers describe a series ---- */

void shape_add(named_shape *shape, char letter, int64_t length);
void shape_add_page(named_shape *shape, const file_page *page);

/* Sets the axes, key and counts. False if the shape is not a stack of such pages. */
bool level_shape(tiff_level *level, const named_shape *shape, page_record *key);

/* Gives a level the axes of `model`, with the rows and columns of `key`. False if the pages differ
 * in more than those, and their dtype. */
bool level_shape_like(tiff_level *level, const tiff_level *model, page_record *key);

/* Adds a copy of `level` after `*last`, and points `*last` to the copy. */
wpx_status level_append(tiff_level **last, const tiff_level *level, wpx_error *error);

/* Adds a series of one level. */
wpx_status catalog_add(tiff_catalog *catalog, const char *kind, const char *name,
                       const tiff_level *level, wpx_error *error);

/* Opens another TIFF of the data set for as long as the catalog lasts; NULL if it is not there. */
wpx_status catalog_open_other(tiff_catalog *catalog, const char *name, tiff_file **file,
                              wpx_error *error);

/* Lists a plane for a PAGES_INDEXED level, in place of an earlier one at that place. */
wpx_status index_add_plane(number_map *index, int64_t place, indexed_plane plane, wpx_error *error);

/* Handles a level of which the file holds only the first `present` pages: fails or, with salvage,
 * shortens the first axis. */
wpx_status level_cut_short(tiff_catalog *catalog, tiff_level *level, uint64_t present,
                           wpx_error *error);

/* Makes the level PAGES_PACKED if its planes follow those of the key page, before any other
 * directory. `certain` says that a file which is too short for that was cut. */
wpx_status level_try_packed(tiff_catalog *catalog, tiff_level *level, bool certain, bool *packed,
                            wpx_error *error);

/* Whether two pages have the same shape and dtype. */
bool pages_stack(const file_page *a, const file_page *b);

/* Whether a top-level page can be a further frame after `key`. `otherwise` is the answer for one
 * that is missing or damaged. */
wpx_status is_frame(const page_record *key, uint64_t number, bool otherwise, bool *is,
                    wpx_error *error);

/* Whether a page has the key's width and height, and is no overview or mask of it. */
bool could_be_frame(const page_record *key, const page_record *record);

/* Finds out whether the file is large enough for one more frame after `frames` like the raw `key`,
 * each with its directory. That spares a walk through those directories. */
wpx_status has_room_for_frame(const page_record *key, uint64_t frames, bool *has, wpx_error *error);

/* Among the series from number `first` on, turns some into levels of earlier ones. */
void link_pyramids(tiff_catalog *catalog, size_t first, bool only_reduced);

/* Adds generic series for the top-level pages whose byte in `taken` is 0; with NULL, for all. */
wpx_status add_generic_series(tiff_catalog *catalog, const uint8_t *taken, wpx_error *error);

/* Adds series for the pages that the file's convention leaves out. It walks the whole chain. */
wpx_status add_unlisted_pages(tiff_catalog *catalog, wpx_error *error);

/* Sets the series' warning if frames like its own follow all that the file's header declares. It
 * walks the chain up to the series' last page. */
wpx_status warn_of_unlisted_frames(tiff_catalog *catalog, tiff_series *series, wpx_error *error);

/* Each of these adds the file's series, or none if the file does not follow its convention. `first`
 * is the first page, with its texts. */
wpx_status find_shaped(tiff_catalog *catalog, page_record *first, wpx_error *error);
wpx_status find_lsm(tiff_catalog *catalog, page_record *first, wpx_error *error);
wpx_status find_ome(tiff_catalog *catalog, page_record *first, wpx_error *error);
wpx_status find_imagej(tiff_catalog *catalog, page_record *first, wpx_error *error);
wpx_status find_stk(tiff_catalog *catalog, page_record *first, wpx_error *error);
wpx_status find_svs(tiff_catalog *catalog, page_record *first, wpx_error *error);
wpx_status find_scn(tiff_catalog *catalog, page_record *first, wpx_error *error);
wpx_status find_qpi(tiff_catalog *catalog, page_record *first, wpx_error *error);
wpx_status find_ndpi(tiff_catalog *catalog, page_record *first, wpx_error *error);
wpx_status find_philips(tiff_catalog *catalog, page_record *first, wpx_error *error);
wpx_status find_mmstack(tiff_catalog *catalog, page_record *first, wpx_error *error);
wpx_status find_ndtiff(tiff_catalog *catalog, page_record *first, wpx_error *error);
wpx_status find_scanimage(tiff_catalog *catalog, page_record *first, wpx_error *error);
wpx_status find_eer(tiff_catalog *catalog, page_record *first, wpx_error *error);
wpx_status find_generic(tiff_catalog *catalog, wpx_error *error);

/* Marks `length` of a file's `count` pages, from number `first` on. `changes` has count + 1 items,
 * whose sum up to a page's is how often that was marked. */
void mark_pages(int64_t *changes, uint64_t count, uint64_t first, uint64_t length);

/* Adds to a series what Micro-Manager's summary says and the series does not know yet. */
wpx_status take_summary(tiff_series *series, const char *summary, wpx_error *error);

/* Reads text from the file's header into its arena. It gives NULL if the file does not hold it. */
wpx_status keep_header_text(tiff_file *file, uint64_t offset, uint64_t size, const char **text,
                            wpx_error *error);
/* Reads `count` numbers of 32 bits. Those that the file does not hold are 0. */
wpx_status read_header_numbers(tiff_file *file, uint64_t offset, size_t count, uint32_t *numbers,
                               wpx_error *error);

/* Sets every page's wrap_base. */
wpx_status lsm_unwrap_offsets(tiff_file *file, wpx_error *error);

/* Adds series until there are `count`, or the document has no more images. */
wpx_status ome_continue(tiff_catalog *catalog, size_t count, wpx_error *error);
/* Gives the record of the image's page at a place, or NULL for a plane that is missing. */
wpx_status ome_page_at(const struct ome_image *image, int64_t place, page_record **record,
                       wpx_error *error);
/* Whether the image lists planes in other files, or behind the chain, which has been walked. */
bool ome_may_lack_planes(const struct ome_image *image);
/* Returns the number of the page after the last one of this file that the XML lists. */
uint64_t ome_listed_end(const struct ome_document *document);
/* Calls mark_pages for those of the file's own pages that the image lists. */
void ome_mark_pages(const struct ome_image *image, int64_t *changes, uint64_t count);
/* Returns why a file with OME-XML has none of its images as a series; NULL if that needs no
 * warning. */
const char *ome_failure(const struct ome_document *document);
void ome_close(struct ome_document *document);

#endif
