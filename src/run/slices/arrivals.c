/* Fetches the chunks of remote sources in shipments, and sends them on as they arrive. */
#include "run/slices/arrivals.h"

#include <stdlib.h>

#include "base/error.h"
#include "run/slices/state.h"
#include "source/remote/hold.h"

#define SHIPMENT_BYTES (16 * MIB)
#define SHIPMENT_CHUNKS 4096
#define MOST_UNDER_WAY 4
#define MOST_DELIVERED 3

/* Chunks whose bytes are fetched together. Once delivered, a shipment is a wave without steps,
 * which lands after its chunks' waves have. */
typedef struct shipment {
    wave base;
    arrivals *owner;
    chunk_list list;
    range_hold ranges;
    bool sent_for;
    struct shipment *next;
} shipment;

static void shipment_free(shipment *load)
{
    hold_end(&load->ranges);
    pieces_drop(load->list.pieces, load->list.piece_count);
    chunk_list_free(&load->list);
    free(load);
}

static wpx_status land(wave *base, bool sound, wpx_error *error)
{
    (void)sound;
    (void)error;
    shipment *load = (shipment *)base;
    load->owner->delivered--;
    shipment_free(load);
    return WPX_OK;
}

static void send_for(shipment *load)
{
    if (!load->sent_for)
        hold_start(&load->ranges);
    load->sent_for = true;
}

static wpx_status deliver_oldest(slice_scheduler *scheduler, wpx_error *error)
{
    arrivals *waiting = &scheduler->arriving;
    shipment *load = waiting->oldest;
    while (waiting->delivered >= MOST_DELIVERED)
        TRY(waves_retire(scheduler->waves, error));
    hold_await(&load->ranges);
    TRY(call_report_progress(scheduler->call, error));
    for (chunk *one_chunk = load->list.chunks; one_chunk < load->list.chunks + load->list.count;
         one_chunk++)
        TRY(route_arrived(scheduler, one_chunk, &load->list.pieces[one_chunk->first_piece], error));
    TRY(route_flush(scheduler, error));
    waiting->oldest = load->next;
    waiting->count--;
    waiting->delivered++;
    load->base.land = land;
    waves_start(scheduler->waves, &load->base, 0, false);
    return WPX_OK;
}

static void hold_range(void *hold, const byte_source *source, byte_range range)
{
    hold_add(hold, source, range.offset, range.size);
}

static void hold_chunk(range_hold *ranges, const chunk *one_chunk)
{
    const file_page *page = one_chunk->place.page;
    const byte_source *source = page->source;
    if (page->list_ranges)
        page->list_ranges(page, one_chunk->box, hold_range, ranges);
    else if (!one_chunk->slat_count)
        hold_add(ranges, source, one_chunk->range.offset, one_chunk->range.size);
    byte_range slat;
    for (uint32_t i = 0; i < one_chunk->slat_count; i++)
        if (chunk_locate_slat(one_chunk, i, &slat, NULL) == WPX_OK)
            hold_add(ranges, source, slat.offset, slat.size);
}

wpx_status arrivals_add(slice_scheduler *scheduler, const chunk *one_chunk, const piece *pieces,
                        wpx_error *error)
{
    arrivals *waiting = &scheduler->arriving;
    if (!waiting->oldest || waiting->newest->sent_for) {
        shipment *made = calloc(1, sizeof *made);
        if (!made)
            return FAIL_MEMORY(error);
        made->owner = waiting;
        *(waiting->oldest ? &waiting->newest->next : &waiting->oldest) = made;
        waiting->newest = made;
        waiting->count++;
    }
    shipment *load = waiting->newest;
    TRY(chunk_list_add(&load->list, one_chunk, pieces, error));
    /* The files must stay open for as long as their ranges are held. */
    pieces_hold(pieces, one_chunk->piece_count);
    hold_chunk(&load->ranges, one_chunk);
    if (load->ranges.bytes < SHIPMENT_BYTES && load->list.count < SHIPMENT_CHUNKS)
        return WPX_OK;
    send_for(load);
    return waiting->count > MOST_UNDER_WAY ? deliver_oldest(scheduler, error) : WPX_OK;
}

wpx_status arrivals_drain(slice_scheduler *scheduler, wpx_error *error)
{
    if (scheduler->arriving.oldest)
        send_for(scheduler->arriving.newest);
    while (scheduler->arriving.oldest)
        TRY(deliver_oldest(scheduler, error));
    return WPX_OK;
}

void arrivals_free(arrivals *waiting)
{
    for (shipment *next; waiting->oldest; waiting->oldest = next) {
        next = waiting->oldest->next;
        shipment_free(waiting->oldest);
    }
}
