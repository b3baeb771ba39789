/* Chunks of remote sources wait here, in shipments, while their bytes are fetched. So they are
 * parsed and staged from memory, while later shipments are on their way. */
#ifndef WPX_RUN_SLICES_ARRIVALS_H
#define WPX_RUN_SLICES_ARRIVALS_H

#include "run/slices/chunk.h"
#include "run/slices/scheduler.h"

typedef struct arrivals {
    struct shipment *oldest, *newest; /* only the newest may not have been sent for yet */
    size_t count;
    size_t delivered; /* shipments whose waves have not all landed */
} arrivals;

/* Copies the chunk and its pieces, which come back through route_arrived. */
wpx_status arrivals_add(slice_scheduler *scheduler, const chunk *one_chunk, const piece *pieces,
                        wpx_error *error);

/* Waits for every shipment, and sends its chunks on. */
wpx_status arrivals_drain(slice_scheduler *scheduler, wpx_error *error);

void arrivals_free(arrivals *waiting);

#endif
