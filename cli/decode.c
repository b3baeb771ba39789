/* warpix decode
 *
 * Files go through in groups of bounded size. While the library decodes one group, this thread
 * saves the one before and gathers the one after. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

/* Large enough to fill a GPU. Two groups hold pixels at a time; a larger image goes alone, and
 * nothing else is decoded until it is saved. */
#define GROUP_FILES 1024
#define GROUP_BYTES (128.0 * (1 << 20))

typedef struct item {
    char *path, *output;
    wpx_file *remote; /* for a URL, whose `path` is only for messages */
    /* These are 0 where the header could not be read ahead. */
    int bits; /* per sample */
    double pixels;
} item;

typedef struct group {
    item items[GROUP_FILES];
    size_t count;
    double bytes; /* that the results will take, at most */
    wpx_job *job;
} group;

typedef struct decoder {
    decode_request request;
    namer *names; /* NULL without an output folder */
    url_opener *urls;
    int argument; /* that is being walked */
    group groups[2], *gathering, *running;
    int fatal_status; /* the exit status, once the library has refused a whole group */

    size_t decoded, failed, salvaged, damaged, routes[WPX_ROUTE_HYBRID + 1];
    double pixels, start, last_progress;
} decoder;

static void give_up(decoder *d, const wpx_error *error)
{
    if (!d->fatal_status)
        complain("%s", error->message);
    d->fatal_status = error->status == WPX_ERROR_ARGUMENT ? EXIT_USAGE : EXIT_FAILURE;
}

static bool save(const decoder *d, const item *file, const wpx_array *image)
{
    char *failure = save_image(image, file->bits, file->output, &d->request.save);
    if (!failure)
        return true;
    complain("%s: %s", file->path, failure);
    free(failure);
    return false;
}

/* For a result whose axes are not known: takes a short one in the channels' place for those. */
static double guess_pixels(const wpx_view *view, wpx_layout layout)
{
    int channel_axis = view->ndim < 3 ? -1 : view->ndim - (layout == WPX_LAYOUT_CHW ? 3 : 1);
    double pixels = 1;
    for (int i = 0; i < view->ndim; i++)
        pixels *= i == channel_axis && view->shape[i] <= 4 ? 1 : (double)view->shape[i];
    return pixels;
}

static void deliver(decoder *d, const item *file, const wpx_batch *batch, size_t index)
{
    wpx_array *image;
    wpx_error error;
    if (wpx_batch_array(batch, index, &image, &error) != WPX_OK) {
        complain("%s", error.message);
        d->failed++;
        return;
    }
    if (file->output && !save(d, file, image)) {
        d->failed++;
    } else {
        const wpx_error *warning = wpx_batch_warning(batch, index);
        if (warning)
            complain("warning: %s", warning->message);
        d->pixels += file->pixels > 0 ? file->pixels
                                      : guess_pixels(wpx_array_view(image), d->request.read.layout);
        d->routes[wpx_array_route(image)]++;
        d->salvaged += warning != NULL;
        d->damaged += wpx_batch_is_damaged(batch, index);
        d->decoded++;
    }
    wpx_array_release(image);
}

static void report_progress(decoder *d)
{
    double time = now();
    if (time - d->last_progress < 0.1)
        return;
    d->last_progress = time;
    show_progress("%zu decoded, %zu failed, %.0f images/s", d->decoded, d->failed,
                  (double)d->decoded / (time - d->start));
}

static void submit(decoder *d, group *g)
{
    if (g->count == 0 || d->fatal_status)
        return;
    wpx_source sources[GROUP_FILES];
    for (size_t i = 0; i < g->count; i++) {
        sources[i] = d->request.part;
        sources[i].path = g->items[i].path;
        sources[i].file = g->items[i].remote;
    }
    wpx_job *job;
    wpx_error error;
    if (wpx_submit(sources, g->count, &d->request.read, &job, &error) == WPX_OK)
        g->job = job;
    else
        give_up(d, &error);
}

/* Waits for the running group, starts the gathered one, and delivers the first. */
static void advance(decoder *d)
{
    group *done = d->running;
    wpx_batch *batch = NULL;
    wpx_error error;
    if (done->job && wpx_wait(done->job, &batch, &error) != WPX_OK) {
        batch = NULL;
        give_up(d, &error);
    }
    d->running = d->gathering;
    d->gathering = done;
    bool overlap = done->bytes <= GROUP_BYTES && d->running->bytes <= GROUP_BYTES;
    if (overlap)
        submit(d, d->running);

    for (size_t i = 0; i < done->count; i++) {
        if (batch) {
            deliver(d, &done->items[i], batch, i);
            report_progress(d);
        }
        free(done->items[i].path);
        free(done->items[i].output);
        wpx_file_release(done->items[i].remote);
    }
    wpx_batch_free(batch);
    done->count = 0;
    done->bytes = 0;
    done->job = NULL;
    if (!overlap)
        submit(d, d->running);
}

/* At most. */
static double pixel_bytes(const wpx_info *info, double samples, const wpx_read_options *read)
{
    bool scaled = read->scaling || read->mean || read->std;
    wpx_dtype dtype = read->dtype ? read->dtype : scaled ? WPX_FLOAT32 : info->dtype;
    return (read->mode ? 4 : samples) * (double)wpx_dtype_size(dtype);
}

static void gather(void *user, const char *path, const char *name)
{
    decoder *d = user;
    if (d->fatal_status)
        return;
    wpx_source part = d->request.part;
    wpx_error error;
    part.file = is_url(path) ? opener_take(d->urls, d->argument, &error) : NULL;
    if (is_url(path) && !part.file) {
        complain("%s", error.message);
        d->failed++;
        return;
    }
    wpx_info info = WPX_INIT(wpx_info);
    bool known =
        part.file ? wpx_get_info(&part, &info, NULL) == WPX_OK : peek_image(path, &part, &info);
    /* What cannot be sized, such as a pipe or a whole slide with --mpp, goes alone. */
    double pixels = 0, samples, bytes = 2 * GROUP_BYTES;
    if (known && !part.has_bounds && (part.mpp == 0 || part.has_region)) {
        measure_part(&d->request.part, &info, &pixels, &samples);
        bytes = pixels * pixel_bytes(&info, samples, &d->request.read);
    }
    group *g = d->gathering;
    if (g->count == GROUP_FILES || (g->count && g->bytes + bytes > GROUP_BYTES)) {
        advance(d);
        g = d->gathering;
    }
    g->bytes += bytes;
    g->items[g->count++] =
        (item){.path = shown_path(path),
               .remote = part.file,
               .output = d->names ? namer_claim(d->names, d->argument, name) : NULL,
               .bits = known ? info.bits : 0,
               .pixels = pixels};
}

static void print_summary(const decoder *d, const walker *w)
{
    double seconds = now() - d->start;
    printf("%zu image%s, %.1f megapixels in %.3f s: %.0f images/s, %.0f megapixels/s\n", d->decoded,
           d->decoded == 1 ? "" : "s", d->pixels / 1e6, seconds, (double)d->decoded / seconds,
           d->pixels / 1e6 / seconds);
    printf("routes: gpu %zu, hybrid %zu, cpu %zu\n", d->routes[WPX_ROUTE_GPU],
           d->routes[WPX_ROUTE_HYBRID], d->routes[WPX_ROUTE_CPU]);
    if (d->salvaged)
        printf("salvaged: %zu\n", d->salvaged);
    if (d->failed || w->unreadable)
        printf("failed: %zu\n", d->failed + w->unreadable);
    if (w->skipped)
        printf("skipped, not images: %zu\n", w->skipped);
    if (d->names && d->decoded) {
        printf("saved in ");
        print_plain(stdout, d->request.folder);
        putchar('\n');
    }
}

/* Finds out what would fail every file. It also keeps CUDA's start out of the rate. */
static bool prepare(decoder *d)
{
    const decode_request *request = &d->request;
    wpx_device device;
    wpx_error error = {0};
    wpx_batch *empty;
    if (wpx_device_resolve(request->read.device, &device, &error) == WPX_OK && error.status)
        complain("warning: %s", error.message);
    if (wpx_read_batch(NULL, 0, &request->read, &empty, &error) != WPX_OK) {
        give_up(d, &error);
        return false;
    }
    wpx_batch_free(empty);
    if (!request->folder)
        return true;

    int failure = make_folders(request->folder);
    if (failure) {
        complain("cannot create the folder %s: %s", request->folder, strerror(failure));
        d->fatal_status = EXIT_FAILURE;
        return false;
    }
    guard_unfinished_files();
    d->names = namer_create(request->folder, request->save.format == FORMAT_NPY ? ".npy" : ".ppm",
                            request->arguments, request->argument_count);
    return true;
}

int run_decode(int argc, char **argv)
{
    decoder d = {.gathering = &d.groups[0], .running = &d.groups[1]};
    parse_decode_flags(argc, argv, &d.request);
    if (!prepare(&d))
        return d.fatal_status;

    walker w = {.visit = gather, .user = &d};
    d.urls = opener_create(d.request.arguments, d.request.argument_count, &d.request.part,
                           d.request.read.salvage);
    d.start = now();
    report_progress(&d);
    for (; d.argument < d.request.argument_count && !d.fatal_status; d.argument++)
        walk(&w, d.request.arguments[d.argument]);
    while (d.gathering->count || d.running->count)
        advance(&d);
    opener_free(d.urls);
    clear_progress();

    if (d.fatal_status)
        complain("stopped early; the remaining files were not decoded");
    else if (d.decoded + d.failed == 0)
        complain("found no images");
    print_summary(&d, &w);
    namer_free(d.names);
    if (d.fatal_status)
        return d.fatal_status;
    bool damaged = d.damaged && !d.request.read.salvage;
    return d.failed || damaged || w.unreadable || d.decoded == 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
