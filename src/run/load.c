#include "run/load.h"

void load_add(wave_load *sum, const wave_load *more)
{
    sum->images += more->images;
    sum->direct = more->direct;
    sum->pixel_blocks += more->pixel_blocks;
    sum->staged_bytes += more->staged_bytes;
    sum->work_bytes += more->work_bytes;
    jpeg_add_load(&sum->jpeg, &more->jpeg);
    if (more->resize.images > 0)
        resize_add_load(&sum->resize, &more->resize);
}

void load_lay_out(const wave_load *load, const read_request *request, const workspace *space,
                  wave_layout *layout)
{
    arena room = {0};
    bool kernels = load->jpeg.scans > 0;
    pixel_lay_out(request, load->images, load->pixel_blocks, &room, &layout->pixels);
    if (kernels)
        jpeg_lay_out_upload(&load->jpeg, &room, &layout->jpeg);
    if (load->resize.images > 0)
        resize_lay_out(request, &load->resize, &room, &layout->resize);
    if (load->direct)
        layout->fetch_jobs = arena_take(&room, load->jpeg.scans * sizeof(fetch_job));
    else
        layout->staged = arena_take(&room, load->staged_bytes);
    layout->need.pinned = room.size;
    if (space)
        arena_guard(&room, space->device, space->size.device);
    if (load->direct)
        layout->staged = arena_take(&room, load->staged_bytes);
    if (kernels)
        jpeg_lay_out_device(&load->jpeg, &room, &layout->jpeg);
    if (load->resize.images > 0)
        layout->work = arena_take(&room, load->work_bytes);
    layout->need.device = room.size;
}

bool load_fits(const wave_load *load, const read_request *request)
{
    wave_layout layout;
    load_lay_out(load, request, NULL, &layout);
    return layout.need.pinned + layout.need.device <= scratch_limit();
}
