#include "format/pyramid.h"

#include <string.h>

#include "base/error.h"
#include "format/open_file.h"

static wpx_status describe_level(wpx_file *file, const wpx_source *part, pyramid_level *level,
                                 wpx_error *error)
{
    wpx_metadata metadata = {0};
    TRY(file_select_locked(file, part, &level->array, error));
    if (file->format->methods->pixel_sizes)
        TRY(file->format->methods->pixel_sizes(file, part, &metadata, error));
    for (size_t i = 0; metadata.size_axes[i]; i++)
        if (strchr("YX", metadata.size_axes[i]))
            level->steps[metadata.size_axes[i] == 'X'] =
                (pixel_step){metadata.pixel_size[i], metadata.units[i]};
    return WPX_OK;
}

static wpx_status make_pyramid(wpx_file *file, wpx_source *part, pyramid **made, wpx_error *error)
{
    file_array full;
    TRY(file_select_locked(file, part, &full, error));
    pyramid *all = *made =
        file_arena_take(&file->arena, 1, sizeof *all + full.level_count * sizeof *all->levels);
    if (!all)
        return FAIL_MEMORY(error);
    all->count = full.level_count;
    for (; part->level < all->count; part->level++)
        TRY(describe_level(file, part, &all->levels[part->level], error));
    return WPX_OK;
}

static wpx_status find_locked(wpx_file *file, const wpx_source *part, const pyramid **found,
                              wpx_error *error)
{
    uint64_t key = part->by_page ? 2 * (uint64_t)part->page + 1 : 2 * (uint64_t)part->series;
    if ((*found = map_find(&file->pyramids, key)))
        return WPX_OK;
    wpx_source first = {
        .series = part->series, .by_page = part->by_page, .page = part->page, .keep_axes = true};
    pyramid *made;
    TRY(make_pyramid(file, &first, &made, error));
    void **place = map_place(&file->arena, &file->pyramids, key);
    if (!place)
        return FAIL_MEMORY(error);
    *found = *place = made;
    return WPX_OK;
}

wpx_status file_pyramid(wpx_file *file, const wpx_source *part, const pyramid **found,
                        wpx_error *error)
{
    TRY(file_lock(file, error));
    wpx_status status = find_locked(file, part, found, error);
    file_unlock(file);
    return status;
}
