/* Micro-Manager's image stacks. An index in each file gives every plane's channel, slice, frame and
 * position, in whatever order they were acquired. */
#include <dirent.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>

#include "base/error.h"
#include "format/tiff/beside.h"
#include "format/tiff/series.h"
#include "format/tiff/tags.h"
#include "format/tiff/text.h"

/* The numbers that stand before the parts of the header. */
enum { INDEX_POINTER = 54773648, INDEX_START = 3453623, SUMMARY_START = 2355492, NDTIFF = 483729 };
enum { SUMMARY_AT = 40 };

/* An entry of the index is a plane's place on these axes, and the offset of its directory. */
#define ENTRY_AXES "CZTR"
enum { AXES = 4, ENTRY_NUMBERS = 5 };

typedef struct plane_index {
    tiff_file *file;
    uint32_t (*entries)[ENTRY_NUMBERS];
    size_t count;
} plane_index;

typedef struct stack_builder {
    tiff_catalog *catalog;
    const char *summary;
    int order[AXES]; /* the series' axes, as places in an entry */
    int64_t least[AXES], lengths[AXES];
    number_map *planes;
} stack_builder;

/* Gives no entries if the file has no index. */
static wpx_status read_index(tiff_file *file, plane_index *index, wpx_error *error)
{
    uint32_t pointer[2], start[2];
    *index = (plane_index){file};
    TRY(read_header_numbers(file, 8, COUNT_OF(pointer), pointer, error));
    if (pointer[0] != INDEX_POINTER)
        return WPX_OK;
    TRY(read_header_numbers(file, pointer[1], COUNT_OF(start), start, error));
    uint64_t offset = pointer[1] + sizeof start;
    if (start[0] != INDEX_START || !start[1] ||
        !tiff_holds(file, offset, start[1] * sizeof *index->entries))
        return WPX_OK;
    TRY(tiff_check_count(file, start[1] - 1, "pages", error));
    if (!(index->entries = file_arena_take(file->arena, start[1], sizeof *index->entries)))
        return FAIL_MEMORY(error);
    TRY(read_header_numbers(file, offset, (size_t)start[1] * ENTRY_NUMBERS,
                            (uint32_t *)index->entries, error));
    /* An acquisition that was cut short leaves entries that are empty. */
    for (size_t i = 0; i < start[1]; i++)
        if (index->entries[i][AXES] != 0)
            memmove(index->entries[index->count++], index->entries[i], sizeof *index->entries);
    return WPX_OK;
}

static bool summary_says(const char *summary, const char *key)
{
    const char *value = json_member(summary, key);
    return !value || !text_starts(value, "false");
}

static int64_t summary_count(const char *summary, const char *key)
{
    const char *value = json_member(summary, key);
    int64_t count = text_integer(value ? value + (*value == '"') : NULL, 1);
    return count < 1 ? 1 : count > INT32_MAX ? INT32_MAX : count;
}

/* Sets the axes to what the index spans; with `planned`, to all that the acquisition was to have.
 * Returns how many planes that makes. */
static size_t measure(stack_builder *stack, const plane_index *index, bool planned)
{
    static const char *const keys[AXES] = {"Channels", "Slices", "Frames", "Positions"};
    size_t planes = 1;
    for (int axis = 0; axis < AXES; axis++) {
        int64_t least = planned ? 0 : INT64_MAX;
        int64_t most = planned ? summary_count(stack->summary, keys[axis]) - 1 : 0;
        for (size_t i = 0; i < index->count; i++) {
            least = index->entries[i][axis] < least ? index->entries[i][axis] : least;
            most = index->entries[i][axis] > most ? index->entries[i][axis] : most;
        }
        stack->least[axis] = least;
        stack->lengths[axis] = most - least + 1;
        planes = multiply_saturating(planes, (size_t)stack->lengths[axis]);
    }
    return planes;
}

static wpx_status add_planes(const stack_builder *stack, const plane_index *index, wpx_error *error)
{
    for (size_t i = 0; i < index->count; i++) {
        const uint32_t *entry = index->entries[i];
        bool inside = entry[AXES] < index->file->source->size;
        int64_t place = 0;
        for (const int *axis = stack->order; inside && axis < stack->order + AXES; axis++) {
            int64_t step = entry[*axis] - stack->least[*axis];
            inside = step < stack->lengths[*axis];
            place = place * stack->lengths[*axis] + (inside ? step : 0);
        }
        page_record *first = NULL;
        if (inside && index->file->link_count && index->file->links[0].offset == entry[AXES])
            first = index->file->links[0].record;
        if (inside)
            TRY(index_add_plane(stack->planes, place,
                                (indexed_plane){index->file, i, entry[AXES], 0, first}, error));
    }
    return WPX_OK;
}

/* The files of one acquisition are named PREFIX_MMStack*.tif. */
static wpx_status open_siblings(stack_builder *stack, wpx_error *error)
{
    static const char mark[] = "_MMStack";
    byte_source *source = stack->catalog->file->source;
    const char *path = source->path, *own = path + folder_length(path), *end = strstr(own, mark);
    char folder[PATH_MAX];
    (void)snprintf(folder, sizeof folder, "%.*s.", (int)(own - path), path);
    DIR *listing = end ? opendir(folder) : NULL;
    if (!listing)
        return WPX_OK;
    source->looked_beside = true;
    wpx_status status = WPX_OK;
    tiff_file *file;
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this listing */
    for (const struct dirent *entry; status == WPX_OK && (entry = readdir(listing));) {
        const char *name = entry->d_name, *suffix = strrchr(name, '.');
        if (strncmp(name, own, (size_t)(end - own) + strlen(mark)) == 0 && strcmp(name, own) != 0 &&
            suffix && strcmp(suffix, ".tif") == 0)
            status = catalog_open_other(stack->catalog, name, &file, error);
    }
    closedir(listing);
    return status;
}

static void take_step(axis_step *step, const char *summary, const char *key, const char *unit)
{
    double size = 0;
    if (step->size == 0 && text_real(json_member(summary, key), &size))
        *step = (axis_step){fabs(size), unit};
}

static wpx_status take_names(tiff_series *series, const char *list, wpx_error *error)
{
    file_arena *arena = series->base.key->file->arena;
    const char **names = NULL;
    size_t count = 0;
    for (const char *at = list; at && (at = json_next_string(at)); count++) {
        names = (const char **)file_arena_grow(arena, (void *)names, count, sizeof *names);
        if (!names || !(names[count] = text_unescape(arena, at + 1, json_string_length(at))))
            return FAIL_MEMORY(error);
    }
    series->facts.channel_names = names;
    series->facts.channel_count = count;
    return WPX_OK;
}

wpx_status take_summary(tiff_series *series, const char *summary, wpx_error *error)
{
    series_facts *facts = &series->facts;
    take_step(&facts->steps[STEP_X], summary, "PixelSize_um", "µm");
    take_step(&facts->steps[STEP_Y], summary, "PixelSize_um", "µm");
    take_step(&facts->steps[STEP_Z], summary, "z-step_um", "µm");
    take_step(&facts->steps[STEP_T], summary, "Interval_ms", "ms");
    size_t channels = 1;
    for (int i = 0; i < series->base.ndim; i++)
        if (series->base.axes[i].letter == 'C')
            channels = (size_t)series->base.axes[i].length;
    if (facts->channel_count != channels)
        TRY(take_names(series, json_member(summary, "ChNames"), error));
    facts->channel_count *= facts->channel_count == channels;
    return WPX_OK;
}

/* Newer versions leave the pixel size out of the summary, but all write it into the OME-XML. */
static wpx_status facts_from_ome(tiff_catalog *catalog, page_record *first, series_facts *facts,
                                 wpx_error *error)
{
    wpx_error fault;
    wpx_status status = find_ome(catalog, first, &fault);
    if (status == WPX_OK && catalog->count > 0)
        *facts = catalog->series[0]->facts;
    catalog_close(catalog);
    return status == WPX_OK || status == WPX_ERROR_CORRUPT ? WPX_OK : error_copy(error, &fault);
}

static wpx_status add_stack(stack_builder *stack, const plane_index *own, page_record *first,
                            const series_facts *facts, wpx_error *error)
{
    tiff_catalog *catalog = stack->catalog;
    named_shape shape = {0};
    for (const int *axis = stack->order; axis < stack->order + AXES; axis++)
        shape_add(&shape, ENTRY_AXES[*axis], stack->lengths[*axis]);
    shape_add_page(&shape, &first->page);
    if (!(stack->planes = file_arena_take(catalog->file->arena, 1, sizeof *stack->planes)))
        return FAIL_MEMORY(error);
    tiff_level level = {.order = PAGES_INDEXED, .index = stack->planes};
    if (!level_shape(&level, &shape, first))
        return WPX_OK;
    for (size_t i = 0; i < catalog->other_count; i++) {
        plane_index other;
        TRY(read_index(catalog->others[i], &other, error));
        source_suspend(catalog->others[i]->source);
        TRY(add_planes(stack, &other, error));
    }
    TRY(add_planes(stack, own, error));
    TRY(catalog_add(catalog, "mmstack", "", &level, error));
    catalog->complete = true;
    catalog->series[0]->facts = *facts;
    return take_summary(catalog->series[0], stack->summary, error);
}

wpx_status find_mmstack(tiff_catalog *catalog, page_record *first, wpx_error *error)
{
    tiff_file *file = catalog->file;
    tiff_entry tag;
    uint32_t header[8];
    stack_builder stack = {catalog};
    plane_index index;
    TRY(record_find(first, TAG_MICRO_MANAGER, &tag, error));
    if (tag.count == 0)
        return WPX_OK;
    TRY(read_header_numbers(file, 8, COUNT_OF(header), header, error));
    if (header[4] != NDTIFF && header[6] == SUMMARY_START)
        TRY(keep_header_text(file, SUMMARY_AT, header[7], &stack.summary, error));
    if (!stack.summary || !json_member(stack.summary, "MicroManagerVersion") ||
        !json_member(stack.summary, "Frames"))
        return WPX_OK;
    TRY(read_index(file, &index, error));
    bool has_others = measure(&stack, &index, true) > index.count;
    /* A server's folder cannot be listed, but OME-XML names the other files. */
    if (index.count == 0 ||
        (has_others && file->source->store && ends_as_ome(first->descriptions[0])))
        return WPX_OK;
    series_facts facts = {0};
    TRY(facts_from_ome(catalog, first, &facts, error));
    if (has_others && file->source->path)
        TRY(open_siblings(&stack, error));
    if (has_others && catalog->other_count == 0)
        measure(&stack, &index, false);
    bool time_first = summary_says(stack.summary, "TimeFirst");
    bool slices_first = summary_says(stack.summary, "SlicesFirst");
    memcpy(stack.order, (int[]){3 - time_first, 2 + time_first, slices_first, !slices_first},
           sizeof stack.order);
    return add_stack(&stack, &index, first, &facts, error);
}
