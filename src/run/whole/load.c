/* Sums the loads of whole images, and lays them out in a workspace. */
#include "run/whole/load.h"

void load_add(whole_load *sum, const whole_load *more)
{
    sum->direct = more->direct;
    sum->staged_bytes += more->staged_bytes;
    sum->work_bytes += more->work_bytes;
    decode_add_load(&sum->decode, &more->decode);
    if (more->resize.images > 0)
        resize_add_load(&sum->resize, &more->resize);
}

void load_lay_out(const whole_load *load, const read_request *request, const workspace *space,
                  whole_layout *layout)
{
    arena room = {0};
    decode_lay_out_upload(request, &load->decode, &room, &layout->decode);
    if (load->resize.images > 0)
        resize_lay_out(request, &load->resize, &room, &layout->resize);
    if (load->direct)
        layout->fetch_jobs = arena_take(&room, load->decode.coded.ranges * sizeof(fetch_job));
    else
        layout->staged = arena_take(&room, load->staged_bytes);
    layout->need.pinned = room.size;
    if (space)
        arena_guard(&room, space->device, space->size.device);
    if (load->direct)
        layout->staged = arena_take(&room, load->staged_bytes);
    decode_lay_out_device(&load->decode, &room, &layout->decode);
    if (load->resize.images > 0)
        layout->work = arena_take(&room, load->work_bytes);
    layout->need.device = room.size;
}

bool load_fits(const whole_load *load, const read_request *request)
{
    whole_layout layout;
    load_lay_out(load, request, NULL, &layout);
    return layout.need.pinned + layout.need.device <= scratch_limit();
}
