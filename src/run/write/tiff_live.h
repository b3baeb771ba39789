/* Keeps a TIFF readable while it is written, so that a killed process leaves its complete pages.
 *
 * Readers take raw planes to follow each other, so the directories cannot stand between them. They
 * lie some way behind the chunks, and are written anew further on when the chunks come near. There
 * are two chains of them: one is changed while the header points to the other, and a single write
 * of the header then makes it the file's. */
#ifndef WPX_RUN_WRITE_TIFF_LIVE_H
#define WPX_RUN_WRITE_TIFF_LIVE_H

#include "warpix.h"

typedef struct live_chain {
    size_t pages;
    /* The first page's directories hold the description, and so are rewritten for each step. */
    uint64_t first, first_room;
    uint64_t second, last_link; /* 0 while there is only one page */
} live_chain;

/* It starts as zeros. */
typedef struct live_directories {
    size_t steps;        /* along the first axis, that the file holds */
    uint64_t start, end; /* of the part of the file that holds both chains */
    live_chain chains[2];
    bool turn; /* the chain that the header does not point to */
    bool big;
} live_directories;

struct tiff_output;

/* Makes the file hold this many steps, whose chunks have been stored, and gives it its name. */
wpx_status live_commit(struct tiff_output *file, size_t steps, wpx_error *error);

/* Moves the directories if bytes up to `end` would overwrite them. */
wpx_status live_make_room(struct tiff_output *file, uint64_t end, wpx_error *error);

#endif
