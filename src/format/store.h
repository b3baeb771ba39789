/* Memory that lives as long as an open file, and the two containers that are kept in it. */
#ifndef WPX_FORMAT_STORE_H
#define WPX_FORMAT_STORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct file_store {
    struct store_block *last;
} file_store;

/* Zeroed. These three give NULL when memory runs out. */
void *store_take(file_store *store, size_t count, size_t size);
char *store_text(file_store *store, const char *text, size_t length);

/* A list's items with room for one more: `items` itself or, when `count` is 0 or a power of two,
 * a larger copy. */
void *store_grow(file_store *store, void *items, size_t count, size_t size);

void store_free(file_store *store);

typedef struct number_map {
    struct map_slot *slots;
    size_t count, capacity;
} number_map;

/* Where the key's value is, until the next call. A new key's is NULL. Gives NULL when memory runs
 * out. */
void **map_place(file_store *store, number_map *map, uint64_t key);

/* The key's value, or NULL. */
void *map_find(const number_map *map, uint64_t key);

uint64_t hash_bytes(const void *bytes, size_t size);

#endif
