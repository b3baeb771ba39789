/* Sorts pieces and patches into the order of their bytes in the file. */
#include "run/slices/order.h"

#include <stdlib.h>

#include "base/error.h"
#include "plan/region.h"

#define KEYS 5
#define FEWEST_SORTED_PATCHES 64

static uint64_t key_of(const piece *one_piece, int key)
{
    const file_page *page = one_piece->place.page;
    switch (key) {
    case 0:
        return page ? (uintptr_t)page->source : 0;
    case 1:
        return one_piece->place.number;
    case 2:
        return (uintptr_t)page;
    case 3:
        return one_piece->place.shift;
    default:
        return one_piece->chunk;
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
    size_t index;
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

/* A stable radix sort over the few bytes in which the keys differ. For the patches of a slide,
 * qsort takes a third as long as decoding them. `items` has room for twice the count. */
static void sort_by_key(ranked *items, size_t count, uint64_t differing)
{
    ranked *from = items;
    for (int shift = 0; shift < 64; shift += 8) {
        if (differing >> shift & 255) {
            ranked *to = from == items ? items + count : items;
            sort_by_byte(from, count, shift, to);
            from = to;
        }
    }
    if (from != items)
        memcpy(items, from, count * sizeof *items);
}

wpx_status pieces_sort(chunk_list *list, wpx_error *error)
{
    size_t count = list->piece_count;
    ranked *items = malloc(2 * count * sizeof *items);
    if (!items)
        return FAIL_MEMORY(error);
    uint64_t differing[KEYS] = {0};
    for (size_t i = 0; i < count; i++) {
        items[i].index = i;
        for (int key = 0; key < KEYS; key++)
            differing[key] |= key_of(&list->pieces[i], key) ^ key_of(list->pieces, key);
    }
    for (int key = KEYS - 1; key >= 0; key--) {
        for (size_t i = 0; differing[key] && i < count; i++)
            items[i].key = key_of(&list->pieces[items[i].index], key);
        sort_by_key(items, count, differing[key]);
    }
    /* Moves the pieces in place, one cycle of the permutation at a time. */
    for (size_t first = 0; first < count; first++) {
        piece displaced = list->pieces[first];
        for (size_t to = first, from; (from = items[to].index) != to; to = from) {
            list->pieces[to] = from == first ? displaced : list->pieces[from];
            items[to].index = to;
        }
    }
    free(items);
    return WPX_OK;
}

/* Whether two sources are patches that have the same chunks to choose from, and fit one stack
 * whichever of them comes first. */
static bool are_like_patches(const wpx_source *one, const wpx_source *other)
{
#define SAME(field) (one->field == other->field)
    return one->file && one->has_region && SAME(file) && SAME(series) && SAME(level) &&
           SAME(by_page) && SAME(page) && SAME(keep_axes) && SAME(index) && SAME(index_count) &&
           SAME(has_region) && SAME(height) && SAME(width) && SAME(resize_height) &&
           SAME(resize_width) && SAME(resize_shorter) && SAME(center_height) &&
           SAME(center_width) && SAME(fit_height) && SAME(fit_width) && SAME(mpp) && SAME(mask) &&
           SAME(positions) && SAME(position_count) && SAME(listed_axis_length);
#undef SAME
}

wpx_status patches_sort(read_call *call, wpx_error *error)
{
    size_t count = call->count;
    if (count < FEWEST_SORTED_PATCHES || !call->request.options.stack)
        return WPX_OK;
    for (size_t i = 0; i < count; i++)
        if (region_is_drawn(&call->request, &call->sources[i]) ||
            !are_like_patches(call->sources, &call->sources[i]))
            return WPX_OK;
    ranked *items = malloc(2 * count * sizeof *items);
    call->order = items ? malloc(count * sizeof *call->order) : NULL;
    if (call->order) {
        uint64_t differing = 0;
        for (size_t i = 0; i < count; i++) {
            items[i] = (ranked){call->sources[i].top > 0 ? (uint64_t)call->sources[i].top : 0, i};
            differing |= items[i].key ^ items->key;
        }
        sort_by_key(items, count, differing);
        for (size_t i = 0; i < count; i++)
            call->order[i] = items[i].index;
    }
    free(items);
    return call->order ? WPX_OK : FAIL_MEMORY(error);
}
