/* What OME-XML says about where its images' planes are. */
#ifndef WPX_FORMAT_TIFF_OME_XML_H
#define WPX_FORMAT_TIFF_OME_XML_H

#include "format/tiff/series.h"

/* The order of an image's `sizes` and a run's `first`. */
#define OME_AXES "XYZCT"
enum { OME_X, OME_Y, OME_Z, OME_C, OME_T, OME_AXIS_COUNT };

/* A file that UUID elements name. */
typedef struct ome_member {
    const char *uuid, *name;
    bool looked_for;
    tiff_file *file; /* NULL if it is missing */
    struct ome_member *next;
} ome_member;

/* A TiffData element: planes that are consecutive pages of one file. */
typedef struct ome_run {
    int64_t first[OME_AXIS_COUNT];
    int64_t page, count; /* a count of 0 means all */
    ome_member *member;  /* NULL for the file that holds the XML */

    /* These are set once the image is a series, whose runs are sorted by place. */
    int64_t place;
    size_t order;
    const struct ome_run *longest; /* of the runs up to this one, the one that ends last */
} ome_run;

/* A Modulo annotation: further axes folded into Z, C and T. */
typedef struct ome_modulo {
    char letters[OME_AXIS_COUNT];
    int64_t lengths[OME_AXIS_COUNT];
} ome_modulo;

typedef struct ome_image {
    struct ome_document *document;
    const char *name;
    char order[OME_AXIS_COUNT + 1]; /* the fastest axis first */
    int64_t sizes[OME_AXIS_COUNT], samples;
    series_facts facts;
    bool has_channel_names;
    ome_run *runs;
    size_t run_count;
    uint64_t *annotations; /* hashes of their IDs */
    size_t annotation_count;
    struct ome_image *next;
} ome_image;

typedef struct ome_document {
    tiff_catalog *catalog;
    const char *xml, *uuid;
    ome_image *images; /* the images that are not yet series */
    ome_member *members;
    uint64_t listed_end; /* see ome_listed_end */
    bool has_series, lacks_files;
    number_map modulos; /* by the hash of their ID */
} ome_document;

/* Reads document->xml. XML that is not well-formed, or that declares entities, has no images. */
wpx_status ome_parse(ome_document *document, wpx_error *error);

/* Finds out which member the file itself is, where neither a UUID nor a name tells. */
wpx_status ome_find_self(ome_document *document, wpx_error *error);

/* Whether a member is the file that holds the XML. `member` may be NULL, as in a run. */
bool ome_is_own_file(const ome_document *document, const ome_member *member);

/* Finds the file that a run's pages are in; NULL if it is missing. */
wpx_status ome_find_file(ome_document *document, ome_member *member, tiff_file **file,
                         wpx_error *error);

#endif
