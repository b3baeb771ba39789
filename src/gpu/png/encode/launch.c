#include "gpu/png/encode/launch.h"

void png_encode_lay_out(png_encoding *work, size_t count, arena *room)
{
    work->images = arena_take(room, count * sizeof(png_encode_job));
    work->preamble = arena_take(room, work->settings->preamble_size);
}

void png_encode_describe(const png_encoding *work, uint8_t *pinned, const encode_box *box,
                         size_t image)
{
    const png_settings *settings = work->settings;
    png_encode_job *job = (png_encode_job *)(pinned + work->images) + image;
    job->rows = png_rows_of(settings, box);
    png_write_start(settings, box, job->start);
    if (image == 0 && settings->preamble_size > 0)
        memcpy(pinned + work->preamble, settings->preamble, settings->preamble_size);
}

static png_encode_args args_of(const png_encoding *work, compress_args streams)
{
    return (png_encode_args){.streams = streams,
                             .images = (png_encode_job *)(streams.memory + work->images),
                             .preamble = streams.memory + work->preamble,
                             .preamble_size = (uint32_t)work->settings->preamble_size};
}

wpx_status png_filter_launch(const png_encoding *work, const workspace *space,
                             compress_args streams, wpx_error *error)
{
    png_encode_args args = args_of(work, streams);
    return gpu_launch(space->gpu, KERNEL_png_filter, streams.portions, PNG_FILTER_THREADS, 0,
                      space->stream, &args, error);
}

wpx_status png_wrap_launch(const png_encoding *work, const workspace *space, compress_args streams,
                           const fetch_job *places, size_t files, wpx_error *error)
{
    png_encode_args args = args_of(work, streams);
    args.places = places;
    args.files = streams.memory + files;
    return gpu_launch(space->gpu, KERNEL_png_wrap, streams.portions, FETCH_THREADS,
                      PNG_WRAP_SHARED_BYTES, space->stream, &args, error);
}
