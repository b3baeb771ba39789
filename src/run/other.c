/* Hands images to the caller's decoder, and takes its pixels as slices. */
#include "run/other.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/pool.h"
#include "base/sizes.h"
#include "format/foreign.h"
#include "format/format.h"

/* The most files in one call of the caller's decoder, which holds them decoded all at once. */
#define MOST_FILES 64
#define FILES_PER_THREAD 4

typedef struct question {
    read_call *call;
    size_t count;
    image *images[MOST_FILES];
    wpx_other files[MOST_FILES];
} question;

/* Whether the caller's decoder may get this source. It is not told of a series, level, page,
 * mask, `mpp` or bounds, and would give another image. */
static bool may_ask(const read_call *call, const wpx_source *source)
{
    return call->request.options.other && !source->file && !source->series && !source->level &&
           (!source->by_page || !source->page) && !source->mask && !slice_has_units(source);
}

static bool is_unlike_pillow(image *one_image, const file_format *format, const wpx_source *source,
                             const wpx_read_options *options)
{
    if (!format->parse || options->full_depth)
        return false;
    image_header header; /* the image's own may hold the plan of a slice */
    /* Pillow converts before the index applies, and reads some headers that break the rules. */
    return (source->index_count > 0 && options->mode != WPX_MODE_DEFAULT) ||
           format->parse(&one_image->source, NULL, parse_flags_for(options), &header, NULL) !=
               WPX_OK ||
           header.facts.unlike_pillow;
}

bool other_goes_first(const read_call *call, image *one_image, const file_format *format)
{
    const wpx_read_options *options = &call->request.options;
    const wpx_source *source = &call->sources[one_image->index];
    if (!may_ask(call, source) || other_is_bypassed(source, format))
        return false;
    if (!options->other_as_fallback || !options->other_is_pillow)
        return !options->other_as_fallback;
    /* Without the fallback, we may refuse a file that Pillow reads. */
    return (call->gpu && options->no_fallback && format->parse) ||
           is_unlike_pillow(one_image, format, source, options);
}

bool other_claim(image *one_image, const read_call *call, wpx_error *error)
{
    if (!may_ask(call, &call->sources[one_image->index]) ||
        error->status != WPX_ERROR_UNSUPPORTED || one_image->needs_fallback)
        return false;
    one_image->refusal = malloc(sizeof *error);
    if (one_image->refusal)
        *one_image->refusal = *error;
    else
        (void)FAIL_MEMORY(error);
    return one_image->refusal != NULL;
}

/* Loads the file's bytes for the caller's decoder. The attempt to read a slice has taken the source
 * with it, and a pipe cannot be read again. */
static wpx_status load(image *one_image, const wpx_source *source, wpx_error *error)
{
    if (one_image->source.size == 0) {
        struct stat facts;
        if (source->path && stat(source->path, &facts) == 0 && !S_ISREG(facts.st_mode))
            return error_copy(error, one_image->refusal);
        TRY(source_open(&one_image->source, source, error));
    }
    return source_load(&one_image->source, error);
}

/* Gives zeros if the headers do not tell the size. */
static declared_size size_of(image *one_image)
{
    byte_source *source = &one_image->source;
    if (!one_image->left_to_other)
        return other_format_size(source->data, source->size);
    const file_format *format;
    const image_facts *facts = &one_image->header.facts;
    bool known = format_identify(source, &format, NULL) == WPX_OK && format->parse &&
                 format->parse(source, NULL, 0, &one_image->header, NULL) == WPX_OK;
    return known ? (declared_size){facts->height, facts->width} : (declared_size){0};
}

static wpx_status check_size(const read_call *call, image *one_image, wpx_error *error)
{
    declared_size size = size_of(one_image);
    uint64_t most = call->request.options.max_pixels;
    if ((uint64_t)size.height * size.width <= most)
        return WPX_OK;
    return FAIL(error, WPX_ERROR_LIMIT,
                "an image of %u x %u pixels is above the limit of %" PRIu64
                "; max_pixels raises the limit",
                size.height, size.width, most);
}

static void load_step(void *context, size_t step)
{
    question *asked = context;
    image *one_image = asked->images[step];
    wpx_error error;
    asked->files[step] = (wpx_other){.index = one_image->index};
    if (load(one_image, &asked->call->sources[one_image->index], &error) == WPX_OK &&
        check_size(asked->call, one_image, &error) == WPX_OK) {
        asked->files[step].data = one_image->source.data;
        asked->files[step].size = one_image->source.size;
    } else {
        *one_image->refusal = error;
    }
    source_suspend(&one_image->source);
}

static wpx_status adopt(image *one_image, const read_call *call, const wpx_view *pixels,
                        wpx_error *error)
{
    if (!pixels->data)
        return error_copy(error, one_image->refusal);
    wpx_file *file;
    TRY(file_of_pixels(pixels, &file, error));
    TRY(slice_read_of_file(call, one_image->index, file, NULL, &one_image->slice_plan,
                           &one_image->slice, error));
    one_image->slice->used_cpu = true;
    return image_take_slice(one_image, call, error);
}

static void adopt_step(void *context, size_t step)
{
    question *asked = context;
    image *one_image = asked->images[step];
    wpx_error error;
    const wpx_other *file = &asked->files[step];
    bool ours = one_image->left_to_other && file->data && !file->pixels.data;
    if (ours) {
        free(one_image->refusal);
        one_image->refusal = NULL;
    }
    if ((ours ? image_plan_own(one_image, asked->call, &error)
              : adopt(one_image, asked->call, &file->pixels, &error)) != WPX_OK) {
        one_image->way = WAY_NONE;
        call_fail(asked->call, one_image->index, &error);
    }
    if (!ours)
        source_close(&one_image->source);
}

static void run_steps(question *asked, void (*step)(void *context, size_t step))
{
    task work = {.run = step, .context = asked, .steps = asked->count, .owner = asked};
    pool_run(&work);
}

static wpx_status ask(question *asked, wpx_error *error)
{
    const wpx_read_options *options = &asked->call->request.options;
    run_steps(asked, load_step);
    wpx_other *loaded[MOST_FILES];
    size_t count = 0;
    for (size_t i = 0; i < asked->count; i++)
        if (asked->files[i].data)
            loaded[count++] = &asked->files[i];
    if (count > 0 && !options->other(options->user, count, loaded))
        return FAIL(error, WPX_ERROR_CANCELLED, "the call was cancelled");
    run_steps(asked, adopt_step);
    return WPX_OK;
}

wpx_status other_decode(read_call *call, wave_queue *waves, image *images, size_t count,
                        wpx_error *error)
{
    if (!call->request.options.other)
        return WPX_OK;
    size_t most = min_size(FILES_PER_THREAD * (size_t)pool_threads(), MOST_FILES);
    question asked;
    asked.call = call;
    for (size_t next = 0; next < count;) {
        for (asked.count = 0; next < count && asked.count < most; next++)
            if (images[next].refusal)
                asked.images[asked.count++] = &images[next];
        if (asked.count == 0)
            break;
        /* The caller's decoder may itself read with us, and would wait for our waves' scratch. */
        TRY(waves_drain(waves, error));
        TRY(ask(&asked, error));
    }
    return WPX_OK;
}
