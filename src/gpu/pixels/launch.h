/* The host's side of write_pixels. */
#ifndef WPX_GPU_PIXELS_LAUNCH_H
#define WPX_GPU_PIXELS_LAUNCH_H

#include "cuda/scratch.h"
#include "gpu/arena.h"
#include "gpu/pixels/jobs.h"
#include "plan/picture.h"

/* Where the arrays of write_pixels lie, as offsets in the workspace. */
typedef struct pixel_layout {
    size_t table, jobs, job_of_block, damage, report;
} pixel_layout;

/* Tells whether write_pixels writes damaged images. With a fallback, libjpeg-turbo salvages
 * them. */
static inline bool pixel_salvages(const read_request *request)
{
    return request->options.salvage && request->options.no_fallback;
}

size_t pixel_blocks(const picture *plan);

void pixel_lay_out(const read_request *request, size_t images, size_t blocks, arena *room,
                   pixel_layout *layout);

/* Writes an image's job into pinned memory, all but its planes, and returns it. */
pixel_job *pixel_describe(const picture *plan, const pixel_layout *layout, uint8_t *pinned,
                          size_t image, size_t first_block);

/* Sets the planes for samples that lie pixel by pixel, in rows `pitch` apart from `offset` on. */
void pixel_describe_interleaved(pixel_job *job, size_t offset, size_t pitch);

/* Empties an image's job, so that write_pixels leaves its target as it is. */
void pixel_leave_out(const pixel_layout *layout, uint8_t *pinned, size_t image);

/* Writes the element table, and clears the damage words. Call it before the upload. */
void pixel_describe_wave(const read_request *request, const pixel_layout *layout, uint8_t *pinned,
                         size_t images);

wpx_status pixel_launch(const workspace *space, const read_request *request,
                        const pixel_layout *layout, size_t blocks, wpx_error *error);

#endif
