/* The inside of a remote store. Its extents are the ranges that it has in memory, or on their way
 * there. */
#ifndef WPX_SOURCE_REMOTE_EXTENTS_H
#define WPX_SOURCE_REMOTE_EXTENTS_H

#include "base/io_pool.h"
#include "source/remote/locks.h"
#include "source/remote/object.h"
#include "source/source.h"

typedef struct extent {
    size_t offset, size;
    size_t holds;
    claim filling; /* extent_fill ends it */
    bool failed;
    wpx_error *failure; /* owned; why it failed, or NULL if a reader should try for itself */
    uint64_t used;      /* when it was last read; 0 unless it stays without holds */
    uint8_t data[];
} extent;

typedef struct remote_store {
    byte_store base;
    remote_object *object; /* NULL if the store serves a reader */
    wpx_reader reader;
    wpx_reader opener; /* the caller's, from which `reader` came */
    char *version;     /* the reader's, or NULL */
    object_facts facts;
    object_wish wish;
    quota quota;
    char *url; /* for a reader, its name if that is a URL */
    bool has_folder;
    wpx_storage *storage; /* the object keeps it alive */

    /* STORE_LOCK guards all that follows, and the extents but for their data. */
    extent **extents; /* sorted, and without overlaps */
    size_t count, room;
    size_t cached_bytes;
    uint64_t clock;
    size_t block_end, block_size;      /* of the latest read-ahead */
    size_t last_jump, stride, guesses; /* see guess_blocks */
} remote_store;

/* Reads a range with one request or one call of the reader, without using the extents. */
wpx_status store_fetch(remote_store *store, size_t offset, size_t size, void *to, wpx_error *error);

/* This function and the next two need STORE_LOCK. extent_find returns the extent that has the byte,
 * or else NULL and the number of bytes before the next extent. */
extent *extent_find(const remote_store *store, size_t offset, size_t *free_bytes);
/* Adds an empty extent with one hold over bytes that no extent has, or returns NULL. extent_fill
 * must follow. */
extent *extent_add(remote_store *store, size_t offset, size_t size, bool stays);
void extent_release(remote_store *store, extent *held);

/* Fetches an empty extent's bytes, or gives the extent the failure `instead` if that is set. */
void extent_fill(remote_store *store, extent *empty, const wpx_error *instead);

#endif
