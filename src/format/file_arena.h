/* A file's arena: memory that lives as long as the open file, and the lists and maps that are kept
 * in it. */
#ifndef WPX_FORMAT_FILE_ARENA_H
#define WPX_FORMAT_FILE_ARENA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "warpix.h"

typedef struct file_arena {
    struct arena_block *last;
    size_t bytes; /* of all blocks */
    /* The part of a shared block that no small item has taken yet. */
    uint8_t *unused;
    size_t unused_bytes;
} file_arena;

/* Allocates `count` zeroed items. This function and the next two return NULL when memory runs
 * out. */
void *file_arena_take(file_arena *arena, size_t count, size_t size);
char *file_arena_text(file_arena *arena, const char *text, size_t length);

/* Returns a list's items with room for one more: `items` itself or, when `count` is 0 or a power of
 * two, a larger copy. */
void *file_arena_grow(file_arena *arena, void *items, size_t count, size_t size);

void file_arena_free(file_arena *arena);

/* Bytes in an arena, to which more can be added. It starts as zeros. */
typedef struct byte_list {
    uint8_t *data;
    size_t size, room;
} byte_list;

wpx_status byte_list_add(byte_list *list, file_arena *arena, const void *bytes, size_t size,
                         wpx_error *error);

typedef struct number_map {
    struct map_slot *slots;
    size_t count, capacity;
} number_map;

/* Returns the address of the key's value, which is valid until the next call. A new key's value is
 * NULL. Returns NULL when memory runs out. */
void **map_place(file_arena *arena, number_map *map, uint64_t key);

/* Returns the key's value, or NULL. */
void *map_find(const number_map *map, uint64_t key);

uint64_t hash_bytes(const void *bytes, size_t size);

#endif
