/* Chunks of remote sources wait here, in shipments, while their bytes are fetched. So they are
 * parsed and staged from memory, while later shipments are on their way. */
#ifndef WPX_RUN_CHUNKS_ARRIVALS_H
#define WPX_RUN_CHUNKS_ARRIVALS_H

#include "run/chunks/chunk.h"
#include "run/chunks/reader.h"

typedef struct arrivals {
    struct shipment *oldest, *newest; /* only the newest may not have been sent for yet */
    size_t count;
    size_t delivered; /* shipments whose waves have not all landed */
} arrivals;

/* Copies the chunk and its pieces, which come back through route_arrived. */
wpx_status arrivals_add(chunk_reader *reader, const chunk *at, const piece *pieces,
                        wpx_error *error);

/* Delivers all that waits. */
wpx_status arrivals_drain(chunk_reader *reader, wpx_error *error);

void arrivals_free(arrivals *waiting);

#endif
