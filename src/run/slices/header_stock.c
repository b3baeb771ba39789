#include "run/slices/header_stock.h"

#include <stdlib.h>

#include "base/poison.h"
#include "base/spares.h"

/* This holds the tiles of 256 x 256 pixels that a call has under way. It comes to 8 MiB. */
#define STOCK_CAPACITY 2560

struct header_stock {
    size_t count;
    image_chunk *items[STOCK_CAPACITY];
};

static spares spare_stocks;

static header_stock *open_stock(header_stock **stock)
{
    if (!*stock)
        *stock = spares_take(&spare_stocks);
    if (!*stock)
        *stock = calloc(1, sizeof **stock);
    return *stock;
}

image_chunk *stock_take(header_stock **stock)
{
    header_stock *own = open_stock(stock);
    if (!own || own->count == 0)
        return malloc(sizeof(image_chunk));
    image_chunk *image = own->items[--own->count];
    ASAN_UNPOISON_MEMORY_REGION(image, sizeof *image);
    return image;
}

void stock_return(header_stock **stock, image_chunk *image)
{
    header_stock *own = image ? open_stock(stock) : NULL;
    if (!own || own->count == STOCK_CAPACITY) {
        free(image);
        return;
    }
    ASAN_POISON_MEMORY_REGION(image, sizeof *image);
    own->items[own->count++] = image;
}

static void destroy(header_stock *stock)
{
    while (stock->count > 0)
        free(stock->items[--stock->count]);
    free(stock);
}

void stock_put_aside(header_stock *stock)
{
    if (stock && !spares_keep(&spare_stocks, stock))
        destroy(stock);
}

void stock_free_spares(void)
{
    for (header_stock *spare; (spare = spares_take(&spare_stocks));)
        destroy(spare);
}
