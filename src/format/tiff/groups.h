/* Pages sorted by a key into groups, which keep the order of their first pages. */
#ifndef WPX_FORMAT_TIFF_GROUPS_H
#define WPX_FORMAT_TIFF_GROUPS_H

#include "format/tiff/record.h"

typedef struct page_group {
    page_record **pages;
    size_t count;
    struct page_group *next;
} page_group;

/* A set of groups, which starts zeroed. Its memory comes from the arena of the pages' file. */
typedef struct page_groups {
    number_map by_key;
    page_group *first, *last;
} page_groups;

wpx_status page_groups_add(page_groups *groups, uint64_t key, page_record *record,
                           wpx_error *error);

#endif
