/* A spread stream's parts, as its kernels see them. */
#ifndef WPX_GPU_DEFLATE_SPREAD_CUH
#define WPX_GPU_DEFLATE_SPREAD_CUH

#include "gpu/deflate/sections.cuh"
#include "gpu/deflate/spread.h"

namespace deflate
{

struct spread_view {
    chunk_job *job;
    spread_record *record;
    deflate_span *spans;
    uint16_t *cells;
    uint32_t sectors;
    uint32_t sector; /* the block's own, if it has one */
};

DEVICE spread_view view_of_stream(const spread_args &args, uint32_t number)
{
    const spread_stream stream = args.streams[number];
    chunk_job *job = &args.deflate.chunks.jobs[stream.job];
    uint8_t *scratch = args.deflate.chunks.memory + job->scratch;
    return {job, (spread_record *)scratch, (deflate_span *)(scratch + sizeof(spread_record)),
            (uint16_t *)(scratch + stream.cells), stream.sectors};
}

/* `sector` counts through the launch's streams. */
DEVICE spread_view view_of_sector(const spread_args &args, uint32_t sector)
{
    uint32_t number = 0;
    while (number + 1 < args.count && args.streams[number + 1].first_sector <= sector)
        number++;
    spread_view view = view_of_stream(args, number);
    view.sector = sector - args.streams[number].first_sector;
    return view;
}

} // namespace deflate

#endif
