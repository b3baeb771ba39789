#include "run/image.h"

#include <stdlib.h>

#include "base/error.h"
#include "cpu/pixels.h"
#include "format/sniff.h"
#include "run/gather.h"
#include "run/other.h"
#include "run/remote.h"
#include "run/resized.h"
#include "run/shared_files.h"
#include "source/device.h"

size_t image_pitch(const image *entry)
{
    return round_up(entry->plan.width * cpu_jpeg_pixel_bytes(&entry->header), 8);
}

void image_take_cpu_route(image *entry)
{
    entry->route = WPX_ROUTE_CPU;
    if (entry->plan.resized)
        picture_widen(&entry->plan, &entry->header);
    entry->load = (wave_load){.images = 1,
                              .pixel_blocks = pixel_blocks(&entry->plan),
                              .staged_bytes = image_pitch(entry) * entry->plan.height};
    if (entry->plan.resized)
        resized_measure(entry);
}

static wpx_status refuse_progression(const jpeg_header *header, const read_call *call,
                                     wpx_error *error)
{
    if (header->scans_known)
        return FAIL(error, WPX_ERROR_LIMIT,
                    "the JPEG has more than %u scans; max_scans raises the limit",
                    call->request.options.max_scans);
    return FAIL(
        error, WPX_ERROR_UNSUPPORTED,
        "a progressive JPEG that is incomplete, truncated or irregular, or has over %d scans, is "
        "decoded on the CPU only, and the fallback is turned off",
        MOST_PROGRESSIVE_SCANS);
}

/* Says why not, if the kernels cannot take it. */
static wpx_status take_gpu_route(image *entry, const read_call *call, wpx_error *error)
{
    jpeg_header *header = &entry->header;
    bool progressive = jpeg_is_progressive_huffman(header);
    if (progressive &&
        (!header->scans_known || header->progression.count > call->request.options.max_scans))
        return refuse_progression(header, call, error);
    if (!progressive && !jpeg_is_sequential_huffman(header))
        return FAIL(error, WPX_ERROR_UNSUPPORTED,
                    "%d-bit %s JPEG is decoded on the CPU only, and the fallback is turned off",
                    header->bits, jpeg_process_name(header));
    if (!header->scans_known)
        return FAIL(error, WPX_ERROR_CORRUPT,
                    "the JPEG is truncated or damaged: a component's scan is missing, repeated or "
                    "malformed");
    entry->load = (wave_load){.images = 1, .pixel_blocks = pixel_blocks(&entry->plan)};
    entry->load.staged_bytes = jpeg_staged_bytes(header);
    entry->load.direct = entry->source.gpu == call->gpu ||
                         direct_chosen(call->gpu, call->request.options.io, &entry->source);
    if (entry->plan.resized)
        resized_measure(entry);
    if (!jpeg_measure(header, &call->gpu->traits, call->count, picture_box(&entry->plan),
                      &entry->load.jpeg))
        return FAIL(error, WPX_ERROR_LIMIT,
                    "the kernels take scans of up to 500 MB, and the fallback is turned off");
    if (!load_fits(&entry->load, &call->request))
        return FAIL(error, WPX_ERROR_LIMIT,
                    "the kernels need more scratch memory for it than the cap of %zu bytes, and "
                    "the fallback is turned off",
                    scratch_limit());
    entry->route = WPX_ROUTE_GPU;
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
    entry->route = WPX_ROUTE_HYBRID; /* its chunks choose their own */
    return WPX_OK;
}

static wpx_status plan_slice_of(image *entry, const read_call *call, wpx_file *file,
                                wpx_error *error)
{
    TRY(cutout_of_file(call, entry->index, file, &entry->part, error));
    entry->needs_fallback = cutout_check_fallback(call, entry->part, error) != WPX_OK;
    if (entry->needs_fallback) {
        cutout_free(entry->part);
        entry->part = NULL;
        return WPX_ERROR_UNSUPPORTED;
    }
    return image_take_slice(entry, call, error);
}

static wpx_status plan_slice(image *entry, read_call *call, wpx_error *error)
{
    wpx_file *file;
    TRY(cutout_open_file(call, entry->index, &entry->source, &file, error));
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

static wpx_status plan(image *entry, read_call *call, wpx_error *error)
{
    const wpx_read_options *options = &call->request.options;
    const wpx_source *source = &call->sources[entry->index];
    wpx_file *file = source->file         ? wpx_file_retain(source->file)
                     : call->shared_files ? shared_files_take(call, entry->index)
                                          : NULL;
    if (file)
        return plan_slice_of(entry, call, file, error);
    file_format format;
    TRY(remote_open_for(call, source, &entry->source, error));
    if (entry->source.gpu)
        TRY(source_keep_excerpts(&entry->source, gathered_at(call->headers, entry->index), error));
    TRY(sniff_format(&entry->source, &format, error));
    if (format != FORMAT_JPEG || slice_wanted(source))
        return plan_slice(entry, call, error);
    unsigned flags = (options->orient ? JPEG_READ_ORIENTATION : 0) |
                     (call->gpu ? JPEG_READ_SCANS | JPEG_READ_PROGRESSION : 0);
    TRY(jpeg_parse(&entry->source, flags, &entry->header, error));
    TRY(picture_plan(&call->request, &entry->header, &entry->plan, error));
    TRY(work_limit_check_jpeg(&call->request, &entry->header, entry->source.size, error));
    if (region_wanted(&call->request, source) || geometry_wanted(source)) {
        if (entry->header.bits != 8 || entry->header.process == JPEG_LOSSLESS)
            return plan_slice(entry, call, error);
        TRY(picture_resize(&call->request, source, &entry->plan, &entry->resize, error));
        if (!fits_resized(entry, call))
            return plan_slice(entry, call, error);
    }
    if (call->gpu) {
        wpx_status status = take_gpu_route(entry, call, error);
        entry->needs_fallback = status != WPX_OK && options->no_fallback;
        if (status == WPX_OK || options->no_fallback)
            return status;
    }
    TRY(cpu_jpeg_check(&entry->header, error));
    image_take_cpu_route(entry);
    return WPX_OK;
}

void image_open(image *entry, read_call *call, size_t index)
{
    wpx_error error;
    entry->index = index;
    entry->part = NULL;
    entry->refusal = NULL;
    entry->needs_fallback = false;
    entry->route = WPX_ROUTE_NONE;
    entry->source = (byte_source){.descriptor = -1};
    if (call->order && call->request.options.stop_on_error && index > call->first_failed)
        return;
    if (plan(entry, call, &error) != WPX_OK) {
        entry->route = WPX_ROUTE_NONE;
        if (!other_claim(entry, call, &error))
            call_fail(call, index, &error);
    }
    if (entry->route == WPX_ROUTE_GPU)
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
    cutout_free(entry->part);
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
    pixel_box box = entry->plan.resized ? picture_box(&entry->plan) : (pixel_box){0};
    TRY(to.data ? source_load(&entry->source, error) : FAIL_MEMORY(error));
    const jpeg_header *header = &entry->header;
    if (header->process != JPEG_PROGRESSIVE)
        return cpu_jpeg_decode(&entry->source, header, box, request, to, error);
    read_request bounded = *request;
    bounded.options.max_scans =
        work_limit_most_scans(request, (size_t)header->width * header->height);
    return cpu_jpeg_decode(&entry->source, header, box, &bounded, to, error);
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
