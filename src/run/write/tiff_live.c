#include "run/write/tiff_live.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/sizes.h"
#include "run/write/tiff_file.h"

/* The gap before the directories is an eighth of the file, so moving them takes linear time. */
#define SMALLEST_GAP (8 * MIB)
/* Room for the numbers of a description to grow. */
#define SLACK 128

typedef struct chain_update {
    live_chain chain; /* as it will be */
    uint64_t later_start, end;
    draft first, later;
} chain_update;

static wpx_status draft_update(tiff_output *file, const tiff_plan *plan, chain_update *update,
                               wpx_error *error)
{
    const live_directories *live = &file->live;
    live_chain *chain = &update->chain;
    *chain = live->chains[live->turn];
    directory_request request = {.plan = plan,
                                 .tags = &file->tags,
                                 .places = file->places,
                                 .pages = plan->pages,
                                 .first_page = max_size(chain->pages, 1),
                                 .start = update->later_start = live->end,
                                 .big = live->big};
    size_t link;
    TRY(draft_linked_directories(&update->later, &request, &link, error));
    update->end = live->end + update->later.size;
    chain->pages = plan->pages;
    if (update->later.size) {
        chain->second = chain->second ? chain->second : request.start;
        chain->last_link = request.start + link;
    }
    request.first_page = 0;
    request.pages = 1;
    request.start = chain->first;
    TRY(draft_linked_directories(&update->first, &request, &link, error));
    if (update->first.size > chain->first_room) {
        request.start = chain->first = update->end;
        chain->first_room = update->first.size + SLACK;
        update->end += chain->first_room;
        TRY(draft_linked_directories(&update->first, &request, &link, error));
    }
    memcpy(update->first.bytes + link, &chain->second, live->big ? 8 : 4);
    return WPX_OK;
}

static wpx_status write_update(tiff_output *file, chain_update *update, wpx_error *error)
{
    live_directories *live = &file->live;
    file_sink *sink = output_file(file->to);
    uint64_t old_link = live->chains[live->turn].last_link;
    TRY(sink_write(sink, update->later_start, update->later.bytes, update->later.size, error));
    if (old_link && update->later.size)
        TRY(sink_write(sink, old_link, &update->later_start, live->big ? 8 : 4, error));
    TRY(sink_write(sink, update->chain.first, update->first.bytes, update->first.size, error));
    draft *header = &update->first; /* it has room for one */
    header->size = 0;
    draft_header(header, live->big, update->chain.first);
    TRY(sink_write(sink, 0, header->bytes, header->size, error));
    live->chains[live->turn] = update->chain;
    live->turn = !live->turn;
    live->end = update->end;
    return WPX_OK;
}

wpx_status live_commit(tiff_output *file, size_t steps, wpx_error *error)
{
    live_directories *live = &file->live;
    tiff_plan plan = file->plan;
    plan_set_length(&plan, steps);
    plan.labels_once = true;
    live->big |= file->tags.big;
    TRY(tag_set_describe(&plan, &file->tags, error));
    chain_update update = {0};
    wpx_status status = draft_update(file, &plan, &update, error);
    if (status == WPX_OK && !live->big && update.end > MOST_CLASSIC_BYTES) {
        live->big = true;
        memset(live->chains, 0, sizeof live->chains);
        status = draft_update(file, &plan, &update, error);
    }
    if (status == WPX_OK)
        status = write_update(file, &update, error);
    free(update.first.bytes);
    free(update.later.bytes);
    TRY(status);
    live->steps = steps;
    return sink_show(output_file(file->to), error);
}

wpx_status live_make_room(tiff_output *file, uint64_t end, wpx_error *error)
{
    live_directories *live = &file->live;
    if (end <= live->start)
        return WPX_OK;
    live_directories before = *live;
    live->start = live->end =
        round_up(max_size(end + max_size(end / 8, SMALLEST_GAP), live->end), 2);
    memset(live->chains, 0, sizeof live->chains);
    wpx_status status = live->steps ? live_commit(file, live->steps, error) : WPX_OK;
    if (status != WPX_OK)
        *live = before;
    return status;
}
