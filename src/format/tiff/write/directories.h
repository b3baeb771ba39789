/* Writes a TIFF's header and directories. */
#ifndef WPX_FORMAT_TIFF_WRITE_DIRECTORIES_H
#define WPX_FORMAT_TIFF_WRITE_DIRECTORIES_H

#include "format/tiff/write/tag_set.h"

/* Room for the header of either kind of TIFF. */
#define HEADER_ROOM 16
#define MOST_CLASSIC_BYTES ((uint64_t)UINT32_MAX)

typedef struct chunk_place {
    uint64_t offset, size;
} chunk_place;

typedef struct directory_request {
    const tiff_plan *plan;
    tag_set *tags;
    chunk_place *const *places; /* for each level: by page, plane, row and column */
    size_t pages;               /* the pages before this one get a directory, */
    size_t first_page;          /* from this one on */
    uint64_t start;             /* of the directories in the file; even */
    uint64_t shift;             /* is added to the chunks' offsets */
    bool big;
    /* The plan, tags and places of the mask band, whose directories come last; or NULL. */
    const struct directory_request *mask;
} directory_request;

/* Adds the header, which takes 8 bytes, or 16 if the file is big. */
void draft_header(draft *to, bool big, uint64_t first_directory);

/* Replaces the draft's content with the directories. Their size depends on neither `start` nor the
 * places. */
wpx_status draft_directories(draft *to, const directory_request *request, wpx_error *error);
/* The same, which also gives the place in the draft of the last page's link to a next one. */
wpx_status draft_linked_directories(draft *to, const directory_request *request, size_t *link,
                                    wpx_error *error);

#endif
