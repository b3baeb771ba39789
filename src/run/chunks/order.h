/* The order of pieces: by file, page and chunk, as the bytes usually lie. */
#ifndef WPX_RUN_CHUNKS_ORDER_H
#define WPX_RUN_CHUNKS_ORDER_H

#include "run/chunks/chunk.h"

int pieces_compare(const piece *one, const piece *other);

/* Of a list that has only pieces. */
wpx_status pieces_sort(chunk_list *list, wpx_error *error);

#endif
