/* Decodes a wave's images on the GPU: their codec's kernels, and then write_pixels. Waves of whole
 * files and waves of chunks both go through these steps, in this order. */
#ifndef WPX_RUN_DECODE_H
#define WPX_RUN_DECODE_H

#include "gpu/pixels/launch.h"
#include "run/call.h"
#include "run/codecs.h"

/* How much work one image or a wave is. The summed load of the earlier images in a wave says where
 * an image's own share begins. */
typedef struct decode_load {
    /* NULL if a library decodes the images, so that only write_pixels runs. */
    const image_kernels *kernels;
    size_t images, pixel_blocks;
    image_load coded;
} decode_load;

typedef struct decode_layout {
    pixel_layout pixels;
    image_layout coded;
} decode_layout;

/* Measures the plan's box of an image, or says why the kernels do not take it. The message suits a
 * call that has the fallback turned off. `batch_count` images are to be decoded together. */
wpx_status decode_measure(read_call *call, byte_source *stream, image_header *header,
                          const picture *plan, size_t batch_count, decode_load *load,
                          size_t *staged_bytes, wpx_error *error);

/* These two refuse a codec without kernels, and a load above the scratch cap, in a call that has
 * the fallback turned off. */
wpx_status decode_refuse_codec(const char *compression, const char *format, wpx_error *error);
wpx_status decode_refuse_size(wpx_error *error);

/* Adds `more` to `sum`. Both loads must be for the same kernels, unless `sum` is empty. */
static inline void decode_add_load(decode_load *sum, const decode_load *more)
{
    sum->kernels = more->kernels;
    sum->images += more->images;
    sum->pixel_blocks += more->pixel_blocks;
    if (!more->kernels)
        return;
    sum->coded.ranges += more->coded.ranges;
    sum->coded.long_running = more->coded.long_running;
    more->kernels->add_load(&sum->coded, &more->coded);
}

/* Returns an upper bound on what a load for kernels adds to a workspace, apart from its staged
 * bytes. */
scratch_need decode_need(const decode_load *load);

/* These two take room in the workspace: first for what the host fills in, and then for what exists
 * only on the GPU. */
void decode_lay_out_upload(const read_request *request, const decode_load *load, arena *room,
                           decode_layout *layout);
void decode_lay_out_device(const decode_load *load, arena *room, decode_layout *layout);

/* One image of a wave, and where its stream comes from and goes. */
typedef struct decode_place {
    const decode_layout *layout;
    const decode_load *before;
    uint8_t *pinned;
    const byte_source *source;
    size_t base; /* the stream's offset in the source */
    /* `staged` is where the wave's staged bytes begin in the workspace, and `offset` is where this
     * image's begin among them. */
    size_t staged, offset;
    fetch_job *fetch_jobs; /* the wave's fetch jobs if it is direct; else NULL */
} decode_place;

/* Writes the jobs of an image that the kernels decode to the plan's target. */
void decode_describe(const image_header *header, const picture *plan, const decode_place *place);

/* Copies the image's staged bytes from `from` to `to` to their places after `staged`. Those of
 * a hybrid image are all made by the call that starts at 0. */
static inline wpx_status decode_stage(direct_reader *direct, const image_header *header,
                                      const byte_source *source, size_t base, size_t from,
                                      size_t to, uint8_t *staged, wpx_error *error)
{
    const codec *row = &codec_table[header->facts.codec];
    if (header->facts.hybrid)
        return from == 0 ? row->hybrid(header, source, base, staged, error) : WPX_OK;
    return row->image_kernels->stage(direct, header, source, base, from, to, staged, error);
}

/* Writes what all images share. Call it before the upload. */
void decode_describe_wave(const read_request *request, const decode_load *load,
                          const decode_layout *layout, uint8_t *pinned);

/* Queues all kernels. If write_pixels writes to the caller's memory, `gated` is the call whose
 * gates it must follow; otherwise NULL. */
wpx_status decode_launch(const workspace *space, const read_request *request,
                         const decode_load *load, const decode_layout *layout,
                         const read_call *gated, wpx_error *error);

/* Returns whether the kernels found this image damaged, and then sets `cause`. The kernels must
 * have ended. */
static inline bool decode_found_damage(const workspace *space, const decode_load *load,
                                       const decode_layout *layout, size_t image, wpx_error *cause)
{
    uint32_t damage =
        load->kernels ? ((const uint32_t *)(space->pinned + layout->pixels.report))[image] : 0;
    if (damage)
        load->kernels->explain(damage, cause);
    return damage != 0;
}

#endif
