#include "format/tiff/groups.h"

#include "base/error.h"

wpx_status page_groups_add(page_groups *groups, uint64_t key, page_record *record, wpx_error *error)
{
    file_store *store = record->file->store;
    void **known = map_place(store, &groups->by_key, key);
    if (!known)
        return FAIL_MEMORY(error);
    page_group *group = *known;
    if (!group) {
        group = store_take(store, 1, sizeof *group);
        if (!group)
            return FAIL_MEMORY(error);
        *(groups->last ? &groups->last->next : &groups->first) = group;
        *known = groups->last = group;
    }
    group->pages = store_grow(store, group->pages, group->count, sizeof(page_record *));
    if (!group->pages)
        return FAIL_MEMORY(error);
    group->pages[group->count++] = record;
    return WPX_OK;
}
