/* Memory for the headers of chunks whose streams are images, which is used again and again. One
 * thread parses a header and another launches its wave, so with malloc and free they would wait for
 * each other's locks, and the heap would grow and shrink in every call. Only the calling thread
 * uses a stock. */
#ifndef WPX_RUN_SLICES_HEADER_STOCK_H
#define WPX_RUN_SLICES_HEADER_STOCK_H

#include "run/slices/chunk.h"

/* A NULL pointer is an empty stock, which these functions make when they first need it. */
typedef struct header_stock header_stock;

/* Returns memory that may also be given to free(), or NULL if there is none. */
image_chunk *stock_take(header_stock **stock);

/* Takes over memory that holds nothing to release. Accepts NULL. */
void stock_return(header_stock **stock, image_chunk *image);

/* Keeps the stock for a later call, or frees it. */
void stock_put_aside(header_stock *stock);

void stock_free_spares(void);

#endif
