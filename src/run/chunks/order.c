#include "run/chunks/order.h"

#include <stdlib.h>

#include "base/error.h"

#define KEYS 5

static uint64_t key_of(const piece *part, int key)
{
    const tiff_page *page = part->place.page;
    switch (key) {
    case 0:
        return page ? (uintptr_t)page->source : 0;
    case 1:
        return part->place.number;
    case 2:
        return (uintptr_t)page;
    case 3:
        return part->place.shift;
    default:
        return part->chunk;
    }
}

int pieces_compare(const piece *one, const piece *other)
{
    for (int key = 0; key < KEYS; key++)
        if (key_of(one, key) != key_of(other, key))
            return key_of(one, key) < key_of(other, key) ? -1 : 1;
    return 0;
}

typedef struct ranked {
    uint64_t key;
    const piece *part;
} ranked;

static void sort_by_byte(const ranked *from, size_t count, int shift, ranked *to)
{
    size_t places[257] = {0};
    for (size_t i = 0; i < count; i++)
        places[(from[i].key >> shift & 255) + 1]++;
    for (size_t i = 1; i < COUNT_OF(places); i++)
        places[i] += places[i - 1];
    for (size_t i = 0; i < count; i++)
        to[places[from[i].key >> shift & 255]++] = from[i];
}

/* A radix sort over the few bytes in which the keys differ. For the patches of a slide, qsort takes
 * a third as long as decoding them. */
wpx_status pieces_sort(chunk_list *list, wpx_error *error)
{
    size_t count = list->piece_count;
    ranked *memory = malloc(2 * count * sizeof *memory), *from = memory;
    if (!memory)
        return FAIL_MEMORY(error);
    uint64_t differing[KEYS] = {0};
    for (size_t i = 0; i < count; i++) {
        from[i].part = &list->pieces[i];
        for (int key = 0; key < KEYS; key++)
            differing[key] |= key_of(&list->pieces[i], key) ^ key_of(list->pieces, key);
    }
    for (int key = KEYS - 1; key >= 0; key--) {
        for (size_t i = 0; differing[key] && i < count; i++)
            from[i].key = key_of(from[i].part, key);
        for (int shift = 0; shift < 64; shift += 8) {
            if (differing[key] >> shift & 255) {
                ranked *to = from == memory ? memory + count : memory;
                sort_by_byte(from, count, shift, to);
                from = to;
            }
        }
    }
    piece *sorted = malloc(count * sizeof *sorted);
    for (size_t i = 0; sorted && i < count; i++)
        sorted[i] = *from[i].part;
    free(memory);
    if (!sorted)
        return FAIL_MEMORY(error);
    free(list->pieces);
    list->pieces = sorted;
    list->piece_room = count;
    return WPX_OK;
}
