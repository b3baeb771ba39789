/* Opens one image, picks how it is read, and decodes it on the CPU route. */
#include "run/image.h"

#include <stdlib.h>

#include "base/error.h"
#include "cpu/pixels.h"
#include "format/format.h"
#include "run/decoded/images.h"
#include "run/gather.h"
#include "run/other.h"
#include "run/remote.h"
#include "run/shared_files.h"
#include "run/whole/resized.h"
#include "source/device.h"

static const image_decoder *decoder_of(const image *one_image)
{
    return codec_table[one_image->header.facts.codec].cpu.image;
}

size_t image_pitch(const image *one_image)
{
    colour_rule colour = one_image->plan.colour;
    return round_up((size_t)one_image->plan.width * colour.samples * divide_up(colour.bits, 8), 8);
}

void image_take_cpu_route(image *one_image)
{
    picture *plan = &one_image->plan;
    one_image->way = WAY_CPU;
    if (plan->resized)
        picture_set_box(
            plan, cpu_image_widen(decoder_of(one_image), &one_image->header, picture_box(plan)));
    one_image->load = (whole_load){.staged_bytes = image_pitch(one_image) * plan->height,
                                   .decode = {.images = 1, .pixel_blocks = pixel_blocks(plan)}};
    if (plan->resized)
        resized_measure(one_image);
}

/* Puts the image on the GPU route, or says why the kernels cannot take it. */
static wpx_status take_gpu_route(image *one_image, read_call *call, wpx_error *error)
{
    whole_load *load = &one_image->load;
    *load = (whole_load){0};
    TRY(decode_measure(call, &one_image->source, &one_image->header, &one_image->plan, call->count,
                       &load->decode, &load->staged_bytes, error));
    load->direct = !load->decode.coded.hybrid &&
                   (one_image->source.gpu == call->gpu ||
                    direct_chosen(call->gpu, call->request.options.io, &one_image->source));
    load->kind =
        (uint16_t)wave_kind(one_image->header.facts.codec, &load->decode.coded, load->direct);
    if (one_image->plan.resized)
        resized_measure(one_image);
    if (!load_fits(load, &call->request))
        return decode_refuse_size(error);
    one_image->way = WAY_GPU;
    return WPX_OK;
}

/* For the two ways whose results have any shape. */
static wpx_status take_way(image *one_image, const read_call *call, image_way way,
                           const result_facts *facts, wpx_error *error)
{
    one_image->way = way;
    one_image->plan.shape = (result_shape){0};
    call->batch->facts[one_image->index] = *facts;
    if (call->request.options.stack || call->request.has_out)
        return WPX_OK;
    wpx_view *view = call->batch->items[one_image->index].view = calloc(1, sizeof *view);
    if (!view)
        return FAIL_MEMORY(error);
    image_view(one_image, call, view);
    return WPX_OK;
}

wpx_status image_take_slice(image *one_image, const read_call *call, wpx_error *error)
{
    return take_way(one_image, call, WAY_SLICE, &one_image->slice->plan->facts, error);
}

static wpx_status plan_slice_of(image *one_image, const read_call *call, wpx_file *file,
                                const image *earlier, wpx_error *error)
{
    TRY(slice_read_of_file(call, one_image->index, file, earlier ? earlier->slice : NULL,
                           &one_image->slice_plan, &one_image->slice, error));
    const file_page *key = one_image->slice->plan->array.key;
    const codec_traits *traits = &codec_traits_of[key->codec];
    if (traits->other_first && !key->image && !one_image->left_to_other &&
        other_goes_first(call, one_image, file_format_of(file))) {
        one_image->left_to_other = true;
        error_set(error, WPX_ERROR_UNSUPPORTED, "%s compression is left to other", traits->title);
    } else {
        one_image->needs_fallback =
            slice_read_check_fallback(call, one_image->slice, error) != WPX_OK;
        if (!one_image->needs_fallback)
            return image_take_slice(one_image, call, error);
    }
    slice_read_free(one_image->slice);
    one_image->slice = NULL;
    return WPX_ERROR_UNSUPPORTED;
}

static wpx_status plan_slice(image *one_image, read_call *call, wpx_error *error)
{
    wpx_file *file;
    TRY(slice_read_open_file(call, one_image->index, &one_image->source, &file, error));
    /* Later sources would take a shared file, and so bypass the caller's decoder. */
    const file_format *format = file_format_of(file);
    if (!call->request.options.other || !format->other_first ||
        other_is_bypassed(&call->sources[one_image->index], format))
        shared_files_offer(call, one_image->index, &file);
    return plan_slice_of(one_image, call, file, NULL, error);
}

/* Whether a wave can resize the image on either route, since damage sends it from one to the
 * other. */
static bool fits_resized(image *one_image, const read_call *call)
{
    picture narrow = one_image->plan;
    image_take_cpu_route(one_image);
    one_image->plan = narrow;
    return !call->gpu || load_fits(&one_image->load, &call->request);
}

/* Plans a file of one image that is read without being opened. */
static wpx_status plan_whole(image *one_image, read_call *call, const file_format *format,
                             wpx_error *error)
{
    const read_request *request = &call->request;
    const wpx_source *source = &call->sources[one_image->index];
    const image_facts *facts = &one_image->header.facts;
    unsigned wants = parse_flags_for(&request->options) |
                     (request->options.orient ? PARSE_METADATA : 0) |
                     (call->gpu ? PARSE_FOR_KERNELS : 0);
    TRY(format->parse(&one_image->source, NULL, wants, &one_image->header, error));
    if (!picture_takes(request, facts))
        return plan_slice(one_image, call, error);
    TRY(picture_plan(request, facts, &one_image->plan, error));
    TRY(work_limit_check_image(request, facts, one_image->source.size, error));
    if (region_wanted(request, source) || geometry_wanted(source)) {
        if (facts->bits != 8)
            return plan_slice(one_image, call, error);
        wpx_source clipped;
        result_shape whole = one_image->plan.shape;
        source = region_clip(request, source, (int64_t[]){whole.height, whole.width}, &clipped);
        TRY(picture_resize(request, source, facts, &one_image->plan, &one_image->resize, error));
        /* A slice decodes nothing for a region that misses the image, unless it is resized. */
        bool misses = !geometry_wanted(source) && geometry_misses(&one_image->resize.shape);
        if (misses || !fits_resized(one_image, call))
            return plan_slice(one_image, call, error);
    }
    picture_describe(request, facts, &one_image->plan, &one_image->resize.shape,
                     &call->batch->facts[one_image->index]);
    if (call->gpu) {
        wpx_status status = take_gpu_route(one_image, call, error);
        one_image->needs_fallback = status != WPX_OK && request->options.no_fallback;
        if (status == WPX_OK || request->options.no_fallback)
            return status;
    }
    TRY(cpu_image_check(decoder_of(one_image), &one_image->header, error));
    image_take_cpu_route(one_image);
    return WPX_OK;
}

static wpx_status plan_format(image *one_image, read_call *call, const file_format *format,
                              wpx_error *error)
{
    return format->parse && !slice_wanted(&call->sources[one_image->index])
               ? plan_whole(one_image, call, format, error)
               : plan_slice(one_image, call, error);
}

wpx_status image_plan_own(image *one_image, read_call *call, wpx_error *error)
{
    const file_format *format;
    TRY(format_identify(&one_image->source, &format, error));
    return plan_format(one_image, call, format, error);
}

static wpx_status plan(image *one_image, read_call *call, const image *earlier, wpx_error *error)
{
    const wpx_source *source = &call->sources[one_image->index];
    wpx_file *file = source->file         ? source->file
                     : call->shared_files ? shared_files_take(call, one_image->index)
                                          : NULL;
    if (file)
        return plan_slice_of(one_image, call, file, earlier, error);
    const file_format *format;
    TRY(remote_open_for(call, source, &one_image->source, error));
    if (one_image->source.gpu)
        TRY(source_keep_excerpts(&one_image->source, gathered_at(call->headers, one_image->index),
                                 error));
    TRY(format_identify(&one_image->source, &format, error));
    one_image->left_to_other = format->other_first && other_goes_first(call, one_image, format);
    return one_image->left_to_other
               ? FAIL(error, WPX_ERROR_UNSUPPORTED, "a %s is left to other", format->title)
               : plan_format(one_image, call, format, error);
}

static void open_decoded(image *one_image, read_call *call)
{
    size_t index = one_image->index;
    wpx_error error;
    call_inherit(call, index, &call->decoded->batch->items[index]);
    if (call->batch->items[index].error)
        return;
    if (decoded_plan(call, index, &one_image->steps, &error) != WPX_OK ||
        take_way(one_image, call, WAY_DECODED, &one_image->steps.facts, &error) != WPX_OK) {
        one_image->way = WAY_NONE;
        call_fail(call, index, &error);
    }
}

void image_open(image *one_image, read_call *call, size_t index, const image *earlier)
{
    wpx_error error;
    one_image->index = index;
    one_image->slice = NULL;
    one_image->refusal = NULL;
    one_image->needs_fallback = one_image->left_to_other = false;
    one_image->way = WAY_NONE;
    one_image->source = (byte_source){.descriptor = -1};
    if (call->decoded) {
        open_decoded(one_image, call);
        return;
    }
    if (call->order && call->request.options.stop_on_error && index > call->first_failed)
        return;
    bool leads = shared_files_lead(call, index);
    wpx_status status = plan(one_image, call, earlier, &error);
    if (leads)
        shared_files_end_lead(call, index);
    if (status != WPX_OK) {
        one_image->way = WAY_NONE;
        if (!other_claim(one_image, call, &error))
            call_fail(call, index, &error);
    }
    if (one_image->way == WAY_GPU)
        source_linger(&one_image->source);
    else
        source_suspend(&one_image->source);
}

void image_view(const image *one_image, const read_call *call, wpx_view *view)
{
    if (one_image->slice)
        slice_view(one_image->slice->plan, view);
    else if (one_image->way == WAY_DECODED)
        *view = one_image->steps.result;
    else
        result_view(one_image->plan.shape, call->request.options.layout, view);
}

void image_close(image *one_image)
{
    slice_read_free(one_image->slice);
    free(one_image->refusal);
    source_close(&one_image->source);
}

void image_aim(image *one_image, const read_call *call)
{
    wpx_view view;
    batch_view(call->batch, one_image->index, &view);
    picture_aim(&one_image->plan, call->request.options.layout, &view);
}

sample_rows image_allocate_rows(const image *one_image)
{
    return (sample_rows){malloc(image_pitch(one_image) * one_image->plan.height + 1),
                         image_pitch(one_image)};
}

static wpx_status decode(image *one_image, const read_request *request, sample_rows to,
                         wpx_error *error)
{
    const image_facts *facts = &one_image->header.facts;
    TRY(to.data ? source_load(&one_image->source, error) : FAIL_MEMORY(error));
    image_stream stream = {
        .data = one_image->source.data,
        .size = one_image->source.size,
        .header = &one_image->header,
        .box = picture_box(&one_image->plan),
        .samples = one_image->plan.colour.samples,
        .dtype = facts->dtype,
        .salvage = request->options.salvage,
        .strict = request->options.strict,
        .max_scans = work_limit_most_scans(request, (size_t)facts->width * facts->height)};
    return cpu_image_decode(decoder_of(one_image), &stream, to, error);
}

bool image_decode(image *one_image, read_call *call, sample_rows to)
{
    wpx_error error;

    wpx_status status = decode(one_image, &call->request, to, &error);
    source_close(&one_image->source);
    if (status != WPX_OK)
        call_fail(call, one_image->index, &error);
    else if (error.status != WPX_OK)
        call_warn(call, one_image->index, &error);
    return status == WPX_OK;
}

wpx_status image_try(const image *one_image, const read_request *request, wpx_error *verdict)
{
    /* The image's load was measured for its source as it is, so only the copy goes into memory. */
    image copy = *one_image;
    copy.source.is_range = true;
    image_take_cpu_route(&copy);
    sample_rows rows = image_allocate_rows(&copy);
    wpx_status status = decode(&copy, request, rows, verdict);
    if (copy.source.loaded != one_image->source.loaded)
        free(copy.source.loaded);
    free(rows.data);
    return status;
}

static void resize_to_host(image *one_image, read_call *call)
{
    wpx_error error;
    sample_rows rows = image_allocate_rows(one_image);
    if (image_decode(one_image, call, rows) &&
        resized_write_to_host(one_image, call, rows, &error) != WPX_OK)
        call_fail(call, one_image->index, &error);
    free(rows.data);
}

void image_read_to_host(image *one_image, read_call *call)
{
    if (one_image->plan.resized) {
        resize_to_host(one_image, call);
        return;
    }
    image_aim(one_image, call);
    sample_rows rows;
    /* Damage can show up in the last row, and a failed read must leave `out` as it was. */
    if (!call->batch->out && cpu_pixels_direct(&call->request, &one_image->plan, &rows)) {
        image_decode(one_image, call, rows);
        return;
    }
    rows = image_allocate_rows(one_image);
    if (image_decode(one_image, call, rows))
        cpu_pixels_write(&call->request, &one_image->plan, rows);
    free(rows.data);
}
