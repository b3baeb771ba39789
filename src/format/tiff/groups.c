#include "format/tiff/groups.h"

#include "base/error.h"

wpx_status page_groups_add(page_groups *groups, uint64_t key, page_record *record, wpx_error *error)
{
    file_arena *arena = record->file->arena;
    void **known = map_place(arena, &groups->by_key, key);
    if (!known)
        return FAIL_MEMORY(error);
    page_group *group = *known;
    if (!group) {
        group = file_arena_take(arena, 1, sizeof *group);
        if (!group)
            return FAIL_MEMORY(error);
        *(groups->last ? &groups->last->next : &groups->first) = group;
        *known = groups->last = group;
    }
    group->pages = file_arena_grow(arena, group->pages, group->count, sizeof(page_record *));
    if (!group->pages)
        return FAIL_MEMORY(error);
    group->pages[group->count++] = record;
    return WPX_OK;
}
