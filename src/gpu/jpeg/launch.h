/* The host's side of the JPEG kernels: sizes a wave, describes its images, and launches. */
#ifndef WPX_GPU_JPEG_LAUNCH_H
#define WPX_GPU_JPEG_LAUNCH_H

#include "cuda/scratch.h"
#include "format/jpeg/header.h"
#include "gpu/arena.h"
#include "gpu/fetch/stage.h"
#include "gpu/jpeg/load.h"
#include "gpu/pixels/jobs.h"

/* One image's place in a wave. */
typedef struct jpeg_place {
    const jpeg_layout *layout;
    const jpeg_load *before;
    uint8_t *pinned;
    size_t image;
    size_t data; /* where its scans are staged, one after another */
    bool direct; /* fetch_ranges, not the host, appends the scans' end markers */
    bool hybrid; /* coefficients are staged in place of the scans */
} jpeg_place;

/* Returns the size of the staged scans, with the end marker and fill that follow each. */
size_t jpeg_staged_bytes(const jpeg_header *header);

/* Copies bytes `from` to `to` of the staged scans. The JPEG begins at `base` in the source. */
wpx_status jpeg_stage(direct_reader *direct, const jpeg_header *header, const byte_source *source,
                      size_t base, size_t from, size_t to, uint8_t *staged, wpx_error *error);

/* Writes a fetch_job for each scan of an image in a direct wave. They are staged from `to` on. */
void jpeg_describe_fetch(const jpeg_header *header, const byte_source *source, size_t base,
                         size_t to, fetch_job *jobs);

/* Computes an image's load; the header's scans must be known. `batch_count` says how busy `gpu`
 * will be, and `wanted`, whose left is a multiple of 8, which pixels to decode. The header keeps
 * all three for jpeg_describe. Returns false if a scan is too long for the kernels' 32-bit
 * positions: about 500 MB. */
bool jpeg_measure(jpeg_header *header, const gpu_traits *gpu, size_t batch_count, pixel_box wanted,
                  jpeg_load *load);
void jpeg_add_load(jpeg_load *sum, const jpeg_load *more);

/* Returns the pinned and the GPU memory that the load adds to a workspace, without its scans. */
scratch_need jpeg_need(const jpeg_load *load);

/* These reserve the arrays that are uploaded, and those that exist only on the GPU. */
void jpeg_lay_out_upload(const jpeg_load *load, arena *room, jpeg_layout *layout);
void jpeg_lay_out_device(const jpeg_load *load, arena *room, jpeg_layout *layout);

/* Writes the image's jobs into pinned memory, and says in `pixels` where its samples will be. */
void jpeg_describe(const jpeg_header *header, const jpeg_place *place, pixel_job *pixels);

/* Writes the standard Huffman tables, which all images share. Call it before the upload. */
void jpeg_describe_wave(const jpeg_layout *layout, uint8_t *pinned);

/* Queues the kernels. `damage` is the offset of a word for each image. */
wpx_status jpeg_launch(const workspace *space, const jpeg_load *load, const jpeg_layout *layout,
                       size_t damage, wpx_error *error);

/* Sets `error` from an image's damage word, which is not 0. */
void jpeg_explain_damage(uint32_t damage, wpx_error *error);

#endif
