/* Orders work as the bytes usually lie: by file, page and chunk. */
#ifndef WPX_RUN_SLICES_ORDER_H
#define WPX_RUN_SLICES_ORDER_H

#include "run/slices/chunk.h"

int pieces_compare(const piece *one, const piece *other);

/* Sorts the pieces of a list that has no chunks. */
wpx_status pieces_sort(chunk_list *list, wpx_error *error);

/* Sets call->order if the call is for a stack of patches of one open file. Taken from the top down,
 * they finish with a row of tiles before the later ones have been planned. */
wpx_status patches_sort(read_call *call, wpx_error *error);

#endif
