#include "gpu/jpeg/methods.h"

#include "base/error.h"
#include "format/jpeg/coefficients.h"
#include "gpu/jpeg/launch.h"

#define CPU_ONLY "is decoded on the CPU only, and the fallback is turned off"

/* Says why not, if the kernels do not take this kind of JPEG. */
static wpx_status check_kind(const image_header *header, uint32_t max_scans, wpx_error *error)
{
    const jpeg_header *jpeg = &header->jpeg;
    bool progressive = jpeg_is_progressive_huffman(jpeg);
    if (!progressive && !jpeg_is_sequential_huffman(jpeg))
        return FAIL(error, WPX_ERROR_UNSUPPORTED, "%d-bit %s JPEG " CPU_ONLY, jpeg->bits,
                    jpeg_process_name(jpeg));
    if (progressive && !jpeg->scans_known)
        return FAIL(error, WPX_ERROR_UNSUPPORTED,
                    "a progressive JPEG that is incomplete, truncated or irregular, has over %d "
                    "scans or is a strip or tile, " CPU_ONLY,
                    MOST_PROGRESSIVE_SCANS);
    if (progressive && jpeg->progression.count > max_scans)
        return FAIL(error, WPX_ERROR_LIMIT,
                    "the JPEG has more than %u scans; max_scans raises the limit", max_scans);
    if (!jpeg->scans_known)
        return FAIL(error, WPX_ERROR_CORRUPT,
                    "the JPEG is truncated or damaged: a component's scan is missing, repeated or "
                    "malformed");
    /* write_pixels turns YCCK into inks only as a file's are. */
    if (jpeg->colour == JPEG_YCCK && !header->facts.inverted)
        return FAIL(error, WPX_ERROR_UNSUPPORTED, "a strip or tile of YCCK " CPU_ONLY);
    return WPX_OK;
}

static wpx_status measure(image_header *header, const image_wish *wish, image_load *load,
                          size_t *staged_bytes, wpx_error *error)
{
    TRY(check_kind(header, wish->max_scans, error));
    if (!jpeg_measure(&header->jpeg, wish->gpu, wish->batch_count, wish->box, &load->jpeg))
        return FAIL(error, WPX_ERROR_LIMIT,
                    "the kernels take scans of up to 500 MB, and the fallback is turned off");
    load->ranges = load->jpeg.scans;
    load->long_running = load->jpeg.progressions > 0;
    *staged_bytes = header->facts.hybrid ? coefficient_layout_of(&header->jpeg).end
                                         : jpeg_staged_bytes(&header->jpeg);
    return WPX_OK;
}

static void add_load(image_load *sum, const image_load *more)
{
    jpeg_add_load(&sum->jpeg, &more->jpeg);
}

static scratch_need need(const image_load *load)
{
    return jpeg_need(&load->jpeg);
}

static void lay_out_upload(const image_load *load, arena *room, image_layout *layout)
{
    jpeg_lay_out_upload(&load->jpeg, room, &layout->jpeg);
}

static void lay_out_device(const image_load *load, arena *room, image_layout *layout)
{
    jpeg_lay_out_device(&load->jpeg, room, &layout->jpeg);
}

static void describe(const image_header *header, const image_place *place, pixel_job *pixels)
{
    jpeg_place own = {&place->layout->jpeg, &place->before->jpeg, place->pinned,       place->image,
                      place->data,          place->direct,        header->facts.hybrid};
    jpeg_describe(&header->jpeg, &own, pixels);
}

static void describe_fetch(const image_header *header, const byte_source *source, size_t base,
                           size_t to, fetch_job *jobs)
{
    jpeg_describe_fetch(&header->jpeg, source, base, to, jobs);
}

static wpx_status stage(direct_reader *direct, const image_header *header,
                        const byte_source *source, size_t base, size_t from, size_t to,
                        uint8_t *staged, wpx_error *error)
{
    return jpeg_stage(direct, &header->jpeg, source, base, from, to, staged, error);
}

static void describe_wave(const image_layout *layout, uint8_t *pinned)
{
    jpeg_describe_wave(&layout->jpeg, pinned);
}

static wpx_status launch(const workspace *space, const image_load *load, const image_layout *layout,
                         size_t damage, wpx_error *error)
{
    return jpeg_launch(space, &load->jpeg, &layout->jpeg, damage, error);
}

const image_kernels gpu_jpeg = {.measure = measure,
                                .add_load = add_load,
                                .need = need,
                                .lay_out_upload = lay_out_upload,
                                .lay_out_device = lay_out_device,
                                .describe = describe,
                                .describe_fetch = describe_fetch,
                                .stage = stage,
                                .describe_wave = describe_wave,
                                .launch = launch,
                                .explain = jpeg_explain_damage,
                                .long_wave_factor = 4};
