#include "format/tiff/write/directories.h"

#include <string.h>

#include "base/error.h"
#include "base/sizes.h"
#include "format/tiff/tags.h"

/* Places are counted from the draft's start. */
typedef struct directory_writer {
    const directory_request *request;
    draft *to;
    size_t word;  /* the size of an offset */
    size_t entry; /* the place of the next entry */
} directory_writer;

void draft_header(draft *to, bool big, uint64_t first_directory)
{
    draft_add(to, big ? "II+\0\10\0\0\0" : "II*\0", big ? 8 : 4);
    draft_number(to, first_directory, big ? 8 : 4);
}

static void put_bytes(const directory_writer *writer, size_t place, const void *bytes, size_t size)
{
    if (!writer->to->failed)
        memcpy(writer->to->bytes + place, bytes, size);
}

static void put_number(const directory_writer *writer, size_t place, uint64_t value, size_t size)
{
    put_bytes(writer, place, &value, size);
}

/* Writes an entry, and returns the place for the values: in the entry, or else at `home` if that is
 * not 0. */
static size_t put_entry(directory_writer *writer, uint16_t code, uint16_t type, uint64_t count,
                        size_t home)
{
    size_t word = writer->word, size = count * field_size(type), field = writer->entry + 4 + word;
    put_number(writer, writer->entry, code | (uint32_t)type << 16, 4);
    put_number(writer, writer->entry + 4, count, word);
    writer->entry = field + word;
    if (size <= word)
        return field;
    if (home == 0) {
        home = writer->to->size;
        draft_add(writer->to, NULL, round_up(size, 2));
    }
    put_number(writer, field, writer->request->start + home, word);
    return home;
}

/* Pages share the values, so that a long one costs its size only once. */
static void put_tag(directory_writer *writer, set_tag *tag)
{
    size_t size = tag->count * field_size(tag->type);
    size_t place = put_entry(writer, tag->code, tag->type, tag->count, tag->home);
    if (tag->home == 0)
        put_bytes(writer, place, writer->request->tags->values.bytes + tag->start, size);
    if (size > writer->word)
        tag->home = place;
}

static void put_chunks(directory_writer *writer, uint16_t code, int level, size_t page)
{
    const directory_request *request = writer->request;
    size_t count = request->plan->planes * request->plan->levels[level].chunks;
    const chunk_place *places = request->places[level] + page * count;
    bool offsets = code == TAG_STRIP_OFFSETS || code == TAG_TILE_OFFSETS;
    size_t place = put_entry(writer, code, request->big ? FIELD_LONG8 : FIELD_LONG, count, 0);
    for (size_t i = 0; i < count; i++)
        put_number(writer, place + i * writer->word,
                   offsets ? places[i].offset + request->shift : places[i].size, writer->word);
}

static bool applies(const set_tag *tag, int level, size_t page)
{
    return (tag->scope.level == EVERY_LEVEL || tag->scope.level == level) &&
           (page == 0 || !tag->scope.first_page_only);
}

/* Writes a directory, and returns the place of its link to the next. With `below`, it lists the
 * smaller levels as SubIFDs, and gives the place of that list. */
static size_t put_directory(directory_writer *writer, int level, size_t page, size_t *below)
{
    const directory_request *request = writer->request;
    const tiff_plan *plan = request->plan;
    uint16_t own[] = {plan->tiled ? TAG_TILE_OFFSETS : TAG_STRIP_OFFSETS,
                      plan->tiled ? TAG_TILE_SIZES : TAG_STRIP_SIZES, TAG_SUB_PAGES};
    size_t own_count = below ? 3 : 2, entries = own_count, count, head = request->big ? 8 : 2;
    set_tag *tags = tag_set_list(request->tags, &count);
    for (size_t i = 0; i < count; i++)
        entries += applies(&tags[i], level, page);
    size_t start = writer->to->size;
    draft_add(writer->to, NULL, head + entries * (4 + 2 * writer->word) + writer->word);
    put_number(writer, start, entries, head);
    writer->entry = start + head;
    for (size_t i = 0, next = 0; i <= count; i++) {
        for (; next < own_count && (i == count || own[next] < tags[i].code); next++) {
            if (below && own[next] == TAG_SUB_PAGES)
                *below = put_entry(writer, TAG_SUB_PAGES, request->big ? FIELD_IFD8 : FIELD_IFD,
                                   (uint64_t)plan->level_count - 1, 0);
            else
                put_chunks(writer, own[next], level, page);
        }
        if (i < count && applies(&tags[i], level, page))
            put_tag(writer, &tags[i]);
    }
    return writer->entry;
}

/* Makes the offset at `place`, unless that is 0, lead to the directory that comes next. */
static void link_next(const directory_writer *writer, size_t place)
{
    if (place)
        put_number(writer, place, writer->request->start + writer->to->size, writer->word);
}

/* Writes the request's pages, and returns the place of the last link. `link` is that of the one
 * before them, or 0. */
static size_t put_pages(draft *to, const directory_request *request, size_t link)
{
    const tiff_plan *plan = request->plan;
    directory_writer writer = {request, to, request->big ? 8 : 4, 0};
    size_t count;
    set_tag *tags = tag_set_list(request->tags, &count);
    for (size_t i = 0; i < count; i++)
        tags[i].home = 0;
    /* OpenSlide and GDAL look for the levels of a lone image among the pages. */
    bool nested = plan->level_count > 1 &&
                  (plan->pages > 1 || plan->open_ended || plan->kind == WPX_TIFF_OME);
    for (size_t page = request->first_page; page < request->pages && !to->failed; page++) {
        size_t below = 0;
        link_next(&writer, link);
        link = put_directory(&writer, 0, page, nested ? &below : NULL);
        for (int level = 1; level < plan->level_count; level++) {
            link_next(&writer, nested ? below + (size_t)(level - 1) * writer.word : link);
            size_t own_link = put_directory(&writer, level, page, NULL);
            link = nested ? link : own_link;
        }
    }
    return link;
}

wpx_status draft_linked_directories(draft *to, const directory_request *request, size_t *link,
                                    wpx_error *error)
{
    to->size = 0;
    *link = put_pages(to, request, 0);
    if (request->mask) {
        directory_request mask = *request;
        mask.plan = request->mask->plan;
        mask.tags = request->mask->tags;
        mask.places = request->mask->places;
        *link = put_pages(to, &mask, *link);
    }
    return to->failed ? FAIL_MEMORY(error) : WPX_OK;
}

wpx_status draft_directories(draft *to, const directory_request *request, wpx_error *error)
{
    size_t link;
    return draft_linked_directories(to, request, &link, error);
}
