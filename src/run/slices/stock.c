#include "run/slices/stock.h"

#include <stdlib.h>

#include "base/spares.h"

/* This holds the tiles of 256 x 256 pixels that a call has under way. It comes to 8 MiB. */
#define STOCK_CAPACITY 2560

struct chunk_stock {
    size_t count;
    image_chunk *items[STOCK_CAPACITY];
};

static spares spare_stocks;

static chunk_stock *open_stock(chunk_stock **stock)
{
    if (!*stock)
        *stock = spares_take(&spare_stocks);
    if (!*stock)
        *stock = calloc(1, sizeof **stock);
    return *stock;
}

image_chunk *stock_take(chunk_stock **stock)
{
    chunk_stock *own = open_stock(stock);
    return own && own->count > 0 ? own->items[--own->count] : malloc(sizeof(image_chunk));
}

void stock_return(chunk_stock **stock, image_chunk *image)
{
    chunk_stock *own = image ? open_stock(stock) : NULL;
    if (own && own->count < STOCK_CAPACITY)
        own->items[own->count++] = image;
    else
        free(image);
}

static void destroy(chunk_stock *stock)
{
    while (stock->count > 0)
        free(stock->items[--stock->count]);
    free(stock);
}

void stock_put_aside(chunk_stock *stock)
{
    if (stock && !spares_keep(&spare_stocks, stock))
        destroy(stock);
}

void stock_free_spares(void)
{
    for (chunk_stock *spare; (spare = spares_take(&spare_stocks));)
        destroy(spare);
}
