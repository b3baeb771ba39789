/* Measures, describes and launches the GPU decoding of images, through the codec table. */
#include "run/decode.h"

#include "base/error.h"
#include "base/pool.h"
#include "run/work_limit.h"

/* A block decodes a progressive file of this size in about 20 ms on an H100. */
#define SMALLEST_HYBRID (256 * KIB)
#define CORE_TO_BLOCK_RATIO 3

wpx_status decode_refuse_codec(const char *compression, const char *format, wpx_error *error)
{
    return FAIL(error, WPX_ERROR_UNSUPPORTED,
                "%s %s is decoded on the CPU only, and the fallback is turned off", compression,
                format);
}

wpx_status decode_refuse_size(wpx_error *error)
{
    return FAIL(error, WPX_ERROR_LIMIT,
                "it is too large for the kernels under the scratch cap of %zu bytes, and the "
                "fallback is turned off",
                scratch_limit());
}

/* Whether the CPU's threads should decode an image's scans. A block of the GPU takes several times
 * as long for them as one core, but there are hundreds of blocks. So the cores take large images,
 * for as long as all that they have taken ends before a block would have ended this one. */
static bool suits_cores(read_call *call, const image_facts *facts)
{
    if (!facts->progressive || !codec_table[facts->codec].hybrid ||
        call->request.options.no_fallback || facts->data_bytes < SMALLEST_HYBRID)
        return false;
    size_t room = facts->data_bytes * CORE_TO_BLOCK_RATIO * (size_t)pool_threads();
    for (size_t taken = call->hybrid_bytes; taken + facts->data_bytes <= room;)
        if (atomic_compare_exchange_weak(&call->hybrid_bytes, &taken, taken + facts->data_bytes))
            return true;
    return false;
}

wpx_status decode_measure(read_call *call, byte_source *stream, image_header *header,
                          const picture *plan, size_t batch_count, decode_load *load,
                          size_t *staged_bytes, wpx_error *error)
{
    const image_facts *facts = &header->facts;
    const image_kernels *kernels = codec_table[facts->codec].image_kernels;
    if (!kernels)
        return decode_refuse_codec(facts->compression, codec_traits_of[facts->codec].title, error);
    image_wish wish = {&call->gpu->traits, batch_count, picture_box(plan),
                       work_limit_most_scans(&call->request, (size_t)facts->width * facts->height),
                       stream};
    load->coded.hybrid = header->facts.hybrid = suits_cores(call, facts);
    load->kernels = kernels;
    load->images = 1;
    load->pixel_blocks = pixel_blocks(plan);
    return kernels->measure(header, &wish, &load->coded, staged_bytes, error);
}

scratch_need decode_need(const decode_load *load)
{
    scratch_need need = load->kernels->need(&load->coded);
    /* Beside its job and its blocks' map, an image has a damage word and a report word. */
    need.pinned += load->images * (sizeof(pixel_job) + 2 * sizeof(uint32_t)) +
                   load->pixel_blocks * sizeof(uint32_t);
    return need;
}

void decode_lay_out_upload(const read_request *request, const decode_load *load, arena *room,
                           decode_layout *layout)
{
    pixel_lay_out(request, load->images, load->pixel_blocks, room, &layout->pixels);
    if (load->kernels)
        load->kernels->lay_out_upload(&load->coded, room, &layout->coded);
}

void decode_lay_out_device(const decode_load *load, arena *room, decode_layout *layout)
{
    if (load->kernels)
        load->kernels->lay_out_device(&load->coded, room, &layout->coded);
}

void decode_describe(const image_header *header, const picture *plan, const decode_place *place)
{
    const image_kernels *kernels = codec_table[header->facts.codec].image_kernels;
    const decode_load *before = place->before;
    image_place own = {.layout = &place->layout->coded,
                       .before = &before->coded,
                       .pinned = place->pinned,
                       .image = before->images,
                       .data = place->staged + place->offset,
                       .direct = place->fetch_jobs != NULL};
    kernels->describe(header, &own,
                      pixel_describe(plan, &place->layout->pixels, place->pinned, before->images,
                                     before->pixel_blocks));
    if (place->fetch_jobs)
        kernels->describe_fetch(header, place->source, place->base, place->offset,
                                place->fetch_jobs + before->coded.ranges);
}

void decode_describe_wave(const read_request *request, const decode_load *load,
                          const decode_layout *layout, uint8_t *pinned)
{
    pixel_describe_wave(request, &layout->pixels, pinned, load->images);
    if (load->kernels)
        load->kernels->describe_wave(&layout->coded, pinned);
}

wpx_status decode_launch(const workspace *space, const read_request *request,
                         const decode_load *load, const decode_layout *layout,
                         const read_call *gated, wpx_error *error)
{
    if (load->kernels)
        TRY(load->kernels->launch(space, &load->coded, &layout->coded, layout->pixels.damage,
                                  error));
    if (gated)
        TRY(call_follow_gates(gated, space->stream, error));
    return pixel_launch(space, request, &layout->pixels, load->pixel_blocks, error);
}
