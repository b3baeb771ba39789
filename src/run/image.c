#include "run/image.h"

#include <stdlib.h>

#include "base/error.h"
#include "cpu/pixels.h"
#include "format/format.h"
#include "run/gather.h"
#include "run/other.h"
#include "run/remote.h"
#include "run/shared_files.h"
#include "run/whole/resized.h"
#include "source/device.h"

static const image_decoder *decoder_of(const image *entry)
{
    return codec_table[entry->header.facts.codec].cpu.image;
}

size_t image_pitch(const image *entry)
{
    colour_rule colour = entry->plan.colour;
    return round_up((size_t)entry->plan.width * colour.samples * divide_up(colour.bits, 8), 8);
}

void image_take_cpu_route(image *entry)
{
    picture *plan = &entry->plan;
    entry->way = WAY_CPU;
    if (plan->resized)
        picture_set_box(plan,
                        cpu_image_widen(decoder_of(entry), &entry->header, picture_box(plan)));
    entry->load = (whole_load){.staged_bytes = image_pitch(entry) * plan->height,
                               .decode = {.images = 1, .pixel_blocks = pixel_blocks(plan)}};
    if (plan->resized)
        resized_measure(entry);
}

/* Says why not, if the kernels cannot take the image. */
static wpx_status take_gpu_route(image *entry, const read_call *call, wpx_error *error)
{
    whole_load *load = &entry->load;
    *load = (whole_load){0};
    TRY(decode_measure(call, &entry->header, &entry->plan, call->count, &load->decode,
                       &load->staged_bytes, error));
    load->direct = entry->source.gpu == call->gpu ||
                   direct_chosen(call->gpu, call->request.options.io, &entry->source);
    load->kind = (uint16_t)wave_kind(entry->header.facts.codec, load->decode.coded.long_running,
                                     load->direct);
    if (entry->plan.resized)
        resized_measure(entry);
    if (!load_fits(load, &call->request))
        return decode_refuse_size(error);
    entry->way = WAY_GPU;
    return WPX_OK;
}

wpx_status image_take_slice(image *entry, const read_call *call, wpx_error *error)
{
    if (!call->request.options.stack && !call->request.has_out) {
        wpx_view *view = call->batch->items[entry->index].slice = calloc(1, sizeof *view);
        if (!view)
            return FAIL_MEMORY(error);
        slice_view(entry->part->plan, view);
    }
    entry->plan.shape = (result_shape){0};
    entry->way = WAY_SLICE;
    return WPX_OK;
}

static wpx_status plan_slice_of(image *entry, const read_call *call, wpx_file *file,
                                wpx_error *error)
{
    TRY(slice_read_of_file(call, entry->index, file, &entry->part, error));
    entry->needs_fallback = slice_read_check_fallback(call, entry->part, error) != WPX_OK;
    if (entry->needs_fallback) {
        slice_read_free(entry->part);
        entry->part = NULL;
        return WPX_ERROR_UNSUPPORTED;
    }
    return image_take_slice(entry, call, error);
}

static wpx_status plan_slice(image *entry, read_call *call, wpx_error *error)
{
    wpx_file *file;
    TRY(slice_read_open_file(call, entry->index, &entry->source, &file, error));
    shared_files_offer(call, entry->index, &file);
    return plan_slice_of(entry, call, file, error);
}

/* Whether a wave can resize it on either route, since damage sends it from one to the other. */
static bool fits_resized(image *entry, const read_call *call)
{
    picture narrow = entry->plan;
    image_take_cpu_route(entry);
    entry->plan = narrow;
    return !call->gpu || load_fits(&entry->load, &call->request);
}

/* Plans a file of one image that is read without being opened. */
static wpx_status plan_whole(image *entry, read_call *call, const file_format *format,
                             wpx_error *error)
{
    const read_request *request = &call->request;
    const wpx_source *source = &call->sources[entry->index];
    const image_facts *facts = &entry->header.facts;
    unsigned wants =
        (request->options.orient ? PARSE_METADATA : 0) | (call->gpu ? PARSE_FOR_KERNELS : 0);
    TRY(format->parse(&entry->source, NULL, wants, &entry->header, error));
    TRY(picture_plan(request, facts, &entry->plan, error));
    TRY(work_limit_check_image(request, facts, entry->source.size, error));
    if (region_wanted(request, source) || geometry_wanted(source)) {
        if (facts->bits != 8)
            return plan_slice(entry, call, error);
        TRY(picture_resize(request, source, facts, &entry->plan, &entry->resize, error));
        if (!fits_resized(entry, call))
            return plan_slice(entry, call, error);
    }
    if (call->gpu) {
        wpx_status status = take_gpu_route(entry, call, error);
        entry->needs_fallback = status != WPX_OK && request->options.no_fallback;
        if (status == WPX_OK || request->options.no_fallback)
            return status;
    }
    TRY(cpu_image_check(decoder_of(entry), &entry->header, error));
    image_take_cpu_route(entry);
    return WPX_OK;
}

static wpx_status plan_format(image *entry, read_call *call, const file_format *format,
                              wpx_error *error)
{
    return format->parse && !slice_wanted(&call->sources[entry->index])
               ? plan_whole(entry, call, format, error)
               : plan_slice(entry, call, error);
}

wpx_status image_plan_own(image *entry, read_call *call, wpx_error *error)
{
    const file_format *format;
    TRY(format_identify(&entry->source, &format, error));
    return plan_format(entry, call, format, error);
}

static wpx_status plan(image *entry, read_call *call, wpx_error *error)
{
    const wpx_source *source = &call->sources[entry->index];
    wpx_file *file = source->file         ? wpx_file_retain(source->file)
                     : call->shared_files ? shared_files_take(call, entry->index)
                                          : NULL;
    if (file)
        return plan_slice_of(entry, call, file, error);
    const file_format *format;
    TRY(remote_open_for(call, source, &entry->source, error));
    if (entry->source.gpu)
        TRY(source_keep_excerpts(&entry->source, gathered_at(call->headers, entry->index), error));
    TRY(format_identify(&entry->source, &format, error));
    entry->readable = format->other_first && other_goes_first(call, source);
    return entry->readable ? FAIL(error, WPX_ERROR_UNSUPPORTED, "it is left to other")
                           : plan_format(entry, call, format, error);
}

void image_open(image *entry, read_call *call, size_t index)
{
    wpx_error error;
    entry->index = index;
    entry->part = NULL;
    entry->refusal = NULL;
    entry->needs_fallback = entry->readable = false;
    entry->way = WAY_NONE;
    entry->source = (byte_source){.descriptor = -1};
    if (call->order && call->request.options.stop_on_error && index > call->first_failed)
        return;
    if (plan(entry, call, &error) != WPX_OK) {
        entry->way = WAY_NONE;
        if (!other_claim(entry, call, &error))
            call_fail(call, index, &error);
    }
    if (entry->way == WAY_GPU)
        source_linger(&entry->source);
    else
        source_suspend(&entry->source);
}

void image_view(const image *entry, const read_call *call, wpx_view *view)
{
    if (entry->part)
        slice_view(entry->part->plan, view);
    else
        result_view(entry->plan.shape, call->request.options.layout, view);
}

void image_close(image *entry)
{
    slice_read_free(entry->part);
    free(entry->refusal);
    source_close(&entry->source);
}

void image_aim(image *entry, const read_call *call)
{
    wpx_view view;
    batch_view(call->batch, entry->index, &view);
    picture_aim(&entry->plan, call->request.options.layout, &view);
}

sample_rows image_allocate_rows(const image *entry)
{
    return (sample_rows){malloc(image_pitch(entry) * entry->plan.height + 1), image_pitch(entry)};
}

static wpx_status decode(image *entry, const read_request *request, sample_rows to,
                         wpx_error *error)
{
    const image_facts *facts = &entry->header.facts;
    TRY(to.data ? source_load(&entry->source, error) : FAIL_MEMORY(error));
    image_stream stream = {
        .data = entry->source.data,
        .size = entry->source.size,
        .header = &entry->header,
        .box = picture_box(&entry->plan),
        .samples = entry->plan.colour.samples,
        .dtype = facts->bits > 8 ? WPX_UINT16 : WPX_UINT8,
        .salvage = request->options.salvage,
        .strict = request->options.strict,
        .max_scans = work_limit_most_scans(request, (size_t)facts->width * facts->height)};
    return cpu_image_decode(decoder_of(entry), &stream, to, error);
}

bool image_decode(image *entry, read_call *call, sample_rows to)
{
    wpx_error error;

    wpx_status status = decode(entry, &call->request, to, &error);
    source_close(&entry->source);
    if (status != WPX_OK)
        call_fail(call, entry->index, &error);
    else if (error.status != WPX_OK)
        call_warn(call, entry->index, &error);
    return status == WPX_OK;
}

wpx_status image_try(const image *entry, const read_request *request, wpx_error *verdict)
{
    /* The entry's load was measured for its source as it is, so only the copy goes into memory. */
    image copy = *entry;
    copy.source.is_slice = true;
    image_take_cpu_route(&copy);
    sample_rows rows = image_allocate_rows(&copy);
    wpx_status status = decode(&copy, request, rows, verdict);
    if (copy.source.loaded != entry->source.loaded)
        free(copy.source.loaded);
    free(rows.data);
    return status;
}

static void resize_to_host(image *entry, read_call *call)
{
    wpx_error error;
    sample_rows rows = image_allocate_rows(entry);
    if (image_decode(entry, call, rows) &&
        resized_write_to_host(entry, call, rows, &error) != WPX_OK)
        call_fail(call, entry->index, &error);
    free(rows.data);
}

void image_read_to_host(image *entry, read_call *call)
{
    if (entry->plan.resized) {
        resize_to_host(entry, call);
        return;
    }
    image_aim(entry, call);
    sample_rows rows;
    /* Damage can show up in the last row, and a failed read must leave `out` as it was. */
    if (!call->batch->out && cpu_pixels_direct(&call->request, &entry->plan, &rows)) {
        image_decode(entry, call, rows);
        return;
    }
    rows = image_allocate_rows(entry);
    if (image_decode(entry, call, rows))
        cpu_pixels_write(&call->request, &entry->plan, rows);
    free(rows.data);
}
