/* Decodes a wave's images on the GPU: their codec's kernels, and then write_pixels. Waves of whole
 * files and waves of chunks both go through these steps, in this order. */
#ifndef WPX_RUN_DECODE_H
#define WPX_RUN_DECODE_H

#include "gpu/pixels/launch.h"
#include "run/call.h"
#include "run/codecs.h"

/* How much work one image or a wave is. The sum over the images before one says where its own share
 * begins. */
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
wpx_status decode_measure(const read_call *call, image_header *header, const picture *plan,
                          size_t batch_count, decode_load *load, size_t *staged_bytes,
                          wpx_error *error);

/* Two more such refusals: of a codec without kernels, and of a load above the scratch cap. */
wpx_status decode_refuse_codec(const char *compression, const char *format, wpx_error *error);
wpx_status decode_refuse_size(wpx_error *error);

/* Both loads must be for the same kernels, unless `sum` is empty. */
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

/* What a load for kernels adds to a workspace, but for its staged bytes; never less. */
scratch_need decode_need(const decode_load *load);

/* Take the parts that the host fills in, and then those that exist only on the GPU. */
void decode_lay_out_upload(const read_request *request, const decode_load *load, arena *room,
                           decode_layout *layout);
void decode_lay_out_device(const decode_load *load, arena *room, decode_layout *layout);

/* One image of a wave, and where its stream comes from and goes. */
typedef struct decode_place {
    const decode_layout *layout;
    const decode_load *before;
    uint8_t *pinned;
    const byte_source *source;
    size_t base;           /* the stream's offset in the source */
    size_t staged, offset; /* of the wave's staged bytes in the workspace, and of these in those */
    fetch_job *fetch_jobs; /* of the wave, if it is direct; else NULL */
} decode_place;

/* Writes the jobs of an image that the kernels decode to the plan's target. */
void decode_describe(const image_header *header, const picture *plan, const decode_place *place);

/* Copies the image's staged bytes from `from` to `to` to their places after `staged`. */
static inline wpx_status decode_stage(direct_reader *direct, const image_header *header,
                                      const byte_source *source, size_t base, size_t from,
                                      size_t to, uint8_t *staged, wpx_error *error)
{
    return codec_table[header->facts.codec].image_kernels->stage(direct, header, source, base, from,
                                                                 to, staged, error);
}

/* Writes what all images share. Call it before the upload. */
void decode_describe_wave(const read_request *request, const decode_load *load,
                          const decode_layout *layout, uint8_t *pinned);

/* Queues all kernels. If write_pixels writes to the caller's memory, `gated` is the call whose
 * gates it must follow; otherwise NULL. */
wpx_status decode_launch(const workspace *space, const read_request *request,
                         const decode_load *load, const decode_layout *layout,
                         const read_call *gated, wpx_error *error);

/* Once the kernels have ended: whether they found this image damaged, and then how. */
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
