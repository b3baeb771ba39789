/* Wraps fuzzed bytes in a sound TIFF, so that they can grow and shrink without breaking it. */
#include "fuzz.h"

enum { HEADER_BYTES = 8, ENTRY_BYTES = 12, OWN_ENTRIES = 9 };

static uint8_t *put(uint8_t *at, size_t value, int bytes)
{
    for (int i = 0; i < bytes; i++)
        *at++ = (uint8_t)(value >> 8 * i);
    return at;
}

static uint8_t *put_entry(uint8_t *at, unsigned code, unsigned type, size_t count, size_t value)
{
    return put(put(put(put(at, code, 2), type, 2), count, 4), value, 4);
}

static size_t directory_bytes(size_t more_entries)
{
    return 2 + (OWN_ENTRIES + more_entries) * ENTRY_BYTES + 4;
}

static uint8_t *put_own_entries(uint8_t *at, const tiff_recipe *recipe, size_t chunk_offset)
{
    bool tiled = recipe->tiled;
    const size_t entries[OWN_ENTRIES][2] = {
        {256, recipe->width},
        {257, recipe->height},
        {258, 8},
        {259, recipe->compression},
        {262, 1},
        {tiled ? 322 : 277, tiled ? recipe->width : 1},
        {tiled ? 323 : 278, recipe->height},
        {tiled ? 324 : 273, chunk_offset},
        {tiled ? 325 : 279, recipe->chunk.size},
    };
    for (size_t i = 0; i < OWN_ENTRIES; i++)
        at = put_entry(at, entries[i][0], LONG, 1, entries[i][1]);
    return at;
}

input make_tiff(const tiff_recipe *recipe)
{
    size_t values = HEADER_BYTES + directory_bytes(recipe->tag_count) +
                    (recipe->pages - 1) * directory_bytes(0);
    size_t chunk_offset = values + recipe->gap;
    for (size_t i = 0; i < recipe->tag_count; i++)
        chunk_offset += recipe->tags[i].values.size;
    size_t size = chunk_offset + recipe->chunk.size;
    uint8_t *file = calloc(size, 1);
    CHECK(file != NULL);
    memcpy(file + chunk_offset, recipe->chunk.data, recipe->chunk.size);

    uint8_t *at = put(put(file, 'I' << 8 | 'I', 2), 42, 2);
    for (uint32_t page = 0; page < recipe->pages; page++) {
        size_t tag_count = page == 0 ? recipe->tag_count : 0;
        at = put(at, (size_t)(at - file) + 4, 4);
        at = put_own_entries(put(at, OWN_ENTRIES + tag_count, 2), recipe, chunk_offset);
        for (size_t i = 0; i < tag_count; i++) {
            tiff_tag tag = recipe->tags[i];
            size_t width = tag.type == DOUBLE  ? 8
                           : tag.type == LONG  ? 4
                           : tag.type == SHORT ? 2
                                               : 1;
            size_t count = tag.values.size / width, bytes = count * width;
            at = put_entry(at, tag.code, tag.type, count, values);
            memcpy(bytes <= 4 ? at - 4 : file + values, tag.values.data, bytes);
            values += bytes;
        }
    }
    return (input){file, size};
}
