#include "format/file_arena.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/poison.h"
#include "base/sizes.h"

/* Small items share blocks, since even a file of one page has some twenty of them. */
#define SHARED_BLOCK (2 * KIB)
#define LARGEST_SHARING_ITEM (SHARED_BLOCK / 4)

typedef struct arena_block {
    struct arena_block *previous;
    max_align_t data[];
} arena_block;

typedef struct map_slot {
    uint64_t key;
    void *value;
} map_slot;

static void *add_block(file_arena *arena, size_t bytes)
{
    arena_block *block = calloc(1, sizeof *block + bytes);
    if (!block)
        return NULL;
    block->previous = arena->last;
    arena->last = block;
    arena->bytes += sizeof *block + bytes;
    return block->data;
}

void *file_arena_take(file_arena *arena, size_t count, size_t size)
{
    size_t bytes = multiply_saturating(count, size);
    if (bytes == 0 || bytes > LARGEST_SHARING_ITEM)
        return add_block(arena, bytes);
    size_t room = round_up(bytes + POISONED_GAP, _Alignof(max_align_t));
    if (room > arena->unused_bytes) {
        uint8_t *shared = add_block(arena, SHARED_BLOCK);
        if (!shared)
            return NULL;
        ASAN_POISON_MEMORY_REGION(shared, SHARED_BLOCK);
        arena->unused = shared;
        arena->unused_bytes = SHARED_BLOCK;
    }
    void *item = arena->unused;
    arena->unused += room;
    arena->unused_bytes -= room;
    ASAN_UNPOISON_MEMORY_REGION(item, bytes);
    return item;
}

char *file_arena_text(file_arena *arena, const char *text, size_t length)
{
    char *copy = file_arena_take(arena, length + 1, 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

void *file_arena_grow(file_arena *arena, void *items, size_t count, size_t size)
{
    if (count & (count - 1))
        return items;
    void *grown = file_arena_take(arena, max_size(2 * count, 1), size);
    return grown && count > 0 ? memcpy(grown, items, count * size) : grown;
}

void file_arena_free(file_arena *arena)
{
    while (arena->last) {
        arena_block *block = arena->last;
        arena->last = block->previous;
        free(block);
    }
    *arena = (file_arena){0};
}

wpx_status byte_list_add(byte_list *list, file_arena *arena, const void *bytes, size_t size,
                         wpx_error *error)
{
    if (size > list->room - list->size) {
        size_t room = max_size(2 * (list->size + size), 256);
        uint8_t *grown = file_arena_take(arena, room, 1);
        if (!grown)
            return FAIL_MEMORY(error);
        *list = (byte_list){list->size ? memcpy(grown, list->data, list->size) : grown, list->size,
                            room};
    }
    if (size > 0)
        memcpy(list->data + list->size, bytes, size);
    list->size += size;
    return WPX_OK;
}

/* The map is at most half full, so the search ends. A file chooses the keys, and could choose ones
 * that crowd together, but it cannot know the slots' address. */
static map_slot *find_slot(const number_map *map, uint64_t key)
{
    uint64_t mixed = (key ^ (uintptr_t)map->slots) * 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15U;
    for (size_t at = mixed >> 32;; at++) {
        map_slot *slot = &map->slots[at & (map->capacity - 1)];
        if (!slot->value || slot->key == key)
            return slot;
    }
}

void **map_place(file_arena *arena, number_map *map, uint64_t key)
{
    if (2 * map->count >= map->capacity) {
        number_map grown = {.count = map->count, .capacity = max_size(2 * map->capacity, 16)};
        grown.slots = file_arena_take(arena, grown.capacity, sizeof *grown.slots);
        if (!grown.slots)
            return NULL;
        for (size_t i = 0; i < map->capacity; i++)
            if (map->slots[i].value)
                *find_slot(&grown, map->slots[i].key) = map->slots[i];
        *map = grown;
    }
    map_slot *slot = find_slot(map, key);
    map->count += !slot->value;
    slot->key = key;
    return &slot->value;
}

void *map_find(const number_map *map, uint64_t key)
{
    return map->capacity > 0 ? find_slot(map, key)->value : NULL;
}

/* The hash is FNV-1a. */
uint64_t hash_bytes(const void *bytes, size_t size)
{
    uint64_t hash = 0xcbf29ce484222325U;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3U;
    return hash;
}
