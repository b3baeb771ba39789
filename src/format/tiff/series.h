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

/* How a level finds the page at a place. */
typedef enum page_order {
    PAGES_LISTED,  /* list[place] */
    PAGES_CHAINED, /* top-level page first + place * step */
    PAGES_PACKED,  /* the key page, with its chunks place * step bytes further on */
    PAGES_OME,     /* by the image's TiffData elements */
    PAGES_BELOW    /* SubIFD `first` of the parent's page */
} page_order;

typedef struct tiff_level {
    int ndim;
    array_axis axes[WPX_MAX_DIMS]; /* with those of length 1 */
    page_record *key;
    int64_t page_count;
    int64_t present; /* the pages from this place on are missing */

    page_order order;
    uint64_t first, step;
    page_record **list;
    const struct ome_image *image;
    const struct tiff_level *parent;

    struct tiff_level *smaller; /* the pyramid's next level */
} tiff_level;

typedef struct axis_step {
    double size; /* 0 if it is unknown */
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
    bool keeps_axes; /* those of length 1, also unasked */
    /* Completes `facts` when they are first asked for; NULL if there is nothing to add. */
    wpx_status (*read_facts)(struct tiff_series *series, wpx_error *error);
    series_facts facts;
} tiff_series;

typedef struct tiff_catalog {
    tiff_file *file;
    bool salvage;
    const char *warning; /* what was salvaged */
    tiff_series **series;
    size_t count;
    bool started;
    struct ome_document *ome; /* its images become series one by one */
} tiff_catalog;

/* Reads the first page. With salvage, it also cuts the chain after the last complete one. */
wpx_status catalog_open(tiff_catalog *catalog, wpx_error *error);
/* Finds series until there are `count`, or no more. There is at least one. */
wpx_status catalog_fill(tiff_catalog *catalog, size_t count, wpx_error *error);
void catalog_close(tiff_catalog *catalog);

/* NULL if it has no such level. The series has 1 + below_count of them afterwards. */
wpx_status series_level(tiff_series *series, size_t number, const tiff_level **level,
                        wpx_error *error);

wpx_status level_page_at(const tiff_level *level, int64_t place, page_place *found,
                         wpx_error *error);

/* ---- For the conventions ---- */

void shape_add(named_shape *shape, char letter, int64_t length);
void shape_add_page(named_shape *shape, const tiff_page *page);

/* Sets the axes, key and counts. False if the shape is not a stack of such pages. */
bool level_shape(tiff_level *level, const named_shape *shape, page_record *key);

/* Keeps a level after `*last`, which then is that one. */
wpx_status level_append(tiff_level **last, const tiff_level *level, wpx_error *error);

/* Keeps a series of one level. */
wpx_status catalog_add(tiff_catalog *catalog, const char *kind, const char *name,
                       const tiff_level *level, wpx_error *error);

/* For a level of which the file holds only the first `present` pages: an error or, with salvage,
 * a shorter first axis. */
wpx_status level_cut_short(tiff_catalog *catalog, tiff_level *level, uint64_t present,
                           wpx_error *error);

/* Makes the level PAGES_PACKED if its planes follow those of the key page, before any other
 * directory. `certain` says that a file which is too short for that was cut. */
wpx_status level_try_packed(tiff_catalog *catalog, tiff_level *level, bool certain, bool *packed,
                            wpx_error *error);

/* Turns series into levels of earlier ones, where each is 2, 3 or 4 times smaller than the last. */
void link_pyramids(tiff_catalog *catalog, bool only_reduced);

/* Each adds the file's series, or none if the file does not follow its convention. `first` is the
 * first page, with its texts. */
wpx_status find_shaped(tiff_catalog *catalog, page_record *first, wpx_error *error);
wpx_status find_lsm(tiff_catalog *catalog, page_record *first, wpx_error *error);
wpx_status find_ome(tiff_catalog *catalog, page_record *first, wpx_error *error);
wpx_status find_imagej(tiff_catalog *catalog, page_record *first, wpx_error *error);
wpx_status find_stk(tiff_catalog *catalog, page_record *first, wpx_error *error);
wpx_status find_svs(tiff_catalog *catalog, page_record *first, wpx_error *error);
wpx_status find_generic(tiff_catalog *catalog, page_record *first, wpx_error *error);

/* Sets every page's wrap_base. */
wpx_status lsm_unwrap_offsets(tiff_file *file, wpx_error *error);

/* Adds series until there are `count`, or the document has no more images. */
wpx_status ome_continue(tiff_catalog *catalog, size_t count, wpx_error *error);
/* NULL for a plane that is missing. */
wpx_status ome_page_at(const struct ome_image *image, int64_t place, page_record **record,
                       wpx_error *error);
void ome_close(struct ome_document *document);

#endif
