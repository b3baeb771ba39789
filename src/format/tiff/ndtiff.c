/* Micro-Manager's NDTiff, from version 2. The file NDTiff.index beside the TIFFs lists each plane's
 * place on freely named axes, its file, and where its pixels are. */
#include <stdlib.h>
#include <strings.h>

#include "base/error.h"
#include "format/tiff/beside.h"
#include "format/tiff/series.h"
#include "format/tiff/tags.h"
#include "format/tiff/text.h"

enum { NDTIFF = 483729, SUMMARY_START = 2355492 };
#define MOST_AXES (WPX_MAX_DIMS - 3)
#define ENTRY_TAIL 32 /* the bytes of an entry after its file's name */

typedef struct named_axis {
    const char *name;
    /* An axis whose places are texts has them in the order in which they first occur. */
    const char **texts;
    size_t text_count;
    number_map by_text;
    int64_t least, most, last;
    uint64_t travel; /* the sum of its steps from plane to plane; the fastest axis has the most */
} named_axis;

typedef struct listed_plane {
    int32_t places[MOST_AXES];
    indexed_plane plane; /* without a file if that is missing */
} listed_plane;

typedef struct index_reader {
    tiff_catalog *catalog;
    file_arena arena; /* for what does not outlast the reading */
    named_axis axes[MOST_AXES];
    int axis_count;
    listed_plane *planes;
    size_t count;
    number_map keys; /* the first page of each file, by its name's hash */
    bool is_odd;     /* the index does not fit the files */
} index_reader;

static char letter_of(const char *name)
{
    static const char *const names[] = {
        "Ttime",  "Cchannel", "Zz",    "Rposition", "Krow",    "Jcolumn",   "Zdepth", "Isequence",
        "Aangle", "Pphase",   "Rtile", "Hlifetime", "Elambda", "Lexposure", "Vevent", "Mmosaic"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(name, names[i] + 1) == 0)
            return names[i][0];
    return 'Q';
}

static wpx_status place_of_text(index_reader *r, named_axis *axis, const char *quote,
                                int32_t *place, wpx_error *error)
{
    size_t length = json_string_length(quote);
    file_arena *lasting = r->catalog->file->arena;
    void **known = map_place(&r->arena, &axis->by_text, hash_bytes(quote + 1, length));
    if (known && !*known) {
        axis->texts = (const char **)file_arena_grow(lasting, (void *)axis->texts, axis->text_count,
                                                     sizeof *axis->texts);
        if (!axis->texts ||
            !(axis->texts[axis->text_count] = text_unescape(lasting, quote + 1, length)))
            return FAIL_MEMORY(error);
        *known = (void *)(uintptr_t)++axis->text_count;
    }
    if (!known)
        return FAIL_MEMORY(error);
    *place = (int32_t)((uintptr_t)*known - 1);
    return WPX_OK;
}

/* The first entry names the axes. */
static wpx_status name_axes(index_reader *r, const char *json, wpx_error *error)
{
    int64_t depth = 0;
    for (const char *quote; !r->is_odd && (quote = json_next_member(&json, &depth));) {
        r->is_odd = r->axis_count == MOST_AXES;
        const char *name = file_arena_text(&r->arena, quote + 1, json_string_length(quote));
        if (!name)
            return FAIL_MEMORY(error);
        if (!r->is_odd)
            r->axes[r->axis_count++] = (named_axis){name, .least = INT64_MAX, .most = INT64_MIN};
    }
    return WPX_OK;
}

static wpx_status take_places(index_reader *r, const char *json, int32_t *places, wpx_error *error)
{
    for (int i = 0; i < r->axis_count && !r->is_odd; i++) {
        named_axis *axis = &r->axes[i];
        const char *value = json_member(json, axis->name);
        int64_t number = text_integer(value, 0);
        r->is_odd = !value || number < INT32_MIN || number > INT32_MAX;
        places[i] = r->is_odd ? 0 : (int32_t)number;
        if (value && *value == '"')
            TRY(place_of_text(r, axis, value, &places[i], error));
        axis->travel += r->count ? (uint64_t)llabs(places[i] - axis->last) : 0;
        axis->last = places[i];
        axis->least = axis->last < axis->least ? axis->last : axis->least;
        axis->most = axis->last > axis->most ? axis->last : axis->most;
    }
    return WPX_OK;
}

/* Gives the first page of a listed file, or NULL if that is missing or damaged. */
static wpx_status find_key(index_reader *r, const char *name, page_record **key, wpx_error *error)
{
    void **known = map_place(&r->arena, &r->keys, hash_bytes(name, strlen(name)));
    if (!known)
        return FAIL_MEMORY(error);
    *key = *known == r ? NULL : *known;
    if (*known)
        return WPX_OK;
    tiff_file *file = r->catalog->file;
    if (!source_is_named(file->source, name))
        TRY(catalog_open_other(r->catalog, name, &file, error));
    wpx_error fault;
    wpx_status status = file ? record_at(file, 0, key, &fault) : WPX_OK;
    if (status != WPX_OK && status != WPX_ERROR_CORRUPT)
        return error_copy(error, &fault);
    *known = *key ? (void *)*key : r;
    return WPX_OK;
}

/* A plane is stored as the first of its file is. */
static wpx_status take_plane(index_reader *r, const char *name, reader tail, indexed_plane *plane,
                             wpx_error *error)
{
    page_record *key;
    byte_range pixels = {0};
    TRY(find_key(r, name, &key, error));
    if (!key)
        return WPX_OK;
    if (record_has_image(key))
        TRY(record_plain_range(key, &pixels, error));
    uint32_t offset = read_number(&tail, 4), width = read_number(&tail, 4);
    uint32_t height = read_number(&tail, 4);
    read_number(&tail, 4);
    r->is_odd |= pixels.size == 0 || offset < pixels.offset || width != key->page.width ||
                 height != key->page.height || read_number(&tail, 4) != 0;
    if (tiff_holds(key->file, offset, pixels.size))
        *plane = (indexed_plane){key->file, r->count, 0, offset - pixels.offset, key};
    return WPX_OK;
}

/* Takes a text that follows its length. It gives NULL at the end. */
static const char *take_text(index_reader *r, reader *from)
{
    size_t length = from->left >= 4 ? read_number(from, 4) : 0;
    if (length == 0 || length > from->left)
        return NULL;
    return file_arena_text(&r->arena, (const char *)read_bytes(from, length), length);
}

/* An index that is still being written ends in zeros, or within an entry. */
static wpx_status read_entries(index_reader *r, reader from, wpx_error *error)
{
    for (const char *json, *name; !r->is_odd && (json = take_text(r, &from)) &&
                                  (name = take_text(r, &from)) && from.left >= ENTRY_TAIL;
         r->count++) {
        TRY(tiff_check_count(r->catalog->file, r->count, "pages", error));
        if (!(r->planes = file_arena_grow(&r->arena, r->planes, r->count, sizeof *r->planes)))
            return FAIL_MEMORY(error);
        listed_plane *listed = &r->planes[r->count];
        if (r->count == 0)
            TRY(name_axes(r, json, error));
        TRY(take_places(r, json, listed->places, error));
        TRY(take_plane(r, name, from, &listed->plane, error));
        read_bytes(&from, ENTRY_TAIL);
    }
    return WPX_OK;
}

/* As in tifffile, the axes are ordered by how much they change, and else as they are named. */
static void order_axes(const index_reader *r, int *order)
{
    for (int i = 0; i < r->axis_count; i++) {
        int at = i;
        for (; at > 0 && r->axes[order[at - 1]].travel > r->axes[i].travel; at--)
            order[at] = order[at - 1];
        order[at] = i;
    }
}

static wpx_status add_series(const index_reader *r, page_record *first, wpx_error *error)
{
    tiff_catalog *catalog = r->catalog;
    int order[MOST_AXES];
    named_shape shape = {0};
    order_axes(r, order);
    for (int i = 0; i < r->axis_count; i++) {
        const named_axis *axis = &r->axes[order[i]];
        shape_add(&shape, letter_of(axis->name), axis->most - axis->least + 1);
    }
    shape_add_page(&shape, &first->page);
    number_map *planes = file_arena_take(catalog->file->arena, 1, sizeof *planes);
    if (!planes)
        return FAIL_MEMORY(error);
    tiff_level level = {.order = PAGES_INDEXED, .index = planes};
    if (!level_shape(&level, &shape, first))
        return WPX_OK;
    for (const listed_plane *listed = r->planes; listed < r->planes + r->count; listed++) {
        int64_t place = 0;
        for (int i = 0; i < r->axis_count; i++)
            place = place * shape.lengths[i] + (listed->places[order[i]] - r->axes[order[i]].least);
        if (listed->plane.file)
            TRY(index_add_plane(planes, place, listed->plane, error));
    }
    if (planes->count == 0)
        return WPX_OK;
    TRY(catalog_add(catalog, "ndtiff", "", &level, error));
    catalog->complete = true;
    for (const named_axis *axis = r->axes; axis < r->axes + r->axis_count; axis++)
        if (letter_of(axis->name) == 'C') {
            catalog->series[0]->facts.channel_names = axis->texts;
            catalog->series[0]->facts.channel_count = axis->text_count;
        }
    return WPX_OK;
}

static wpx_status read_index(tiff_catalog *catalog, byte_source *index, page_record *first,
                             wpx_error *error)
{
    index_reader r = {catalog};
    wpx_status status = source_load(index, error);
    if (status == WPX_OK)
        status = read_entries(
            &r, (reader){.at = index->data, .left = index->size, .little_endian = true}, error);
    if (status == WPX_OK && r.count > 0 && !r.is_odd)
        status = add_series(&r, first, error);
    file_arena_free(&r.arena);
    return status;
}

wpx_status find_ndtiff(tiff_catalog *catalog, page_record *first, wpx_error *error)
{
    tiff_file *file = catalog->file;
    tiff_entry tag;
    uint32_t header[5];
    byte_source *index;
    bool is_linked;
    TRY(record_find(first, TAG_MICRO_MANAGER, &tag, error));
    if (tag.count == 0)
        return WPX_OK;
    TRY(read_header_numbers(file, 8, COUNT_OF(header), header, error));
    if (header[0] != NDTIFF || header[1] < 2)
        return WPX_OK;
    TRY(open_beside(file, "NDTiff.index", &index, &is_linked, error));
    if (!index)
        return WPX_OK;
    wpx_status status = is_linked || index->size > file->limits.metadata_bytes
                            ? WPX_OK
                            : read_index(catalog, index, first, error);
    source_close(index);
    TRY(status);
    /* Version 3 has its minor version before the summary. */
    size_t at = header[2] == SUMMARY_START ? 2 : 3;
    const char *summary = NULL;
    if (catalog->count > 0 && header[at] == SUMMARY_START)
        TRY(keep_header_text(file, 8 + 4 * (at + 2), header[at + 1], &summary, error));
    return summary ? take_summary(catalog->series[0], summary, error) : WPX_OK;
}
