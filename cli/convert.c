/* warpix convert */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"

typedef struct converter {
    convert_request request;
    convert_list list;
    size_t converted, failed, warned, routes[WPX_ROUTE_HYBRID + 1];
    double bytes, start, last_progress;
    FILE *report;
} converter;

static bool report_progress(void *user, size_t done, size_t count)
{
    converter *c = user;
    double time = now();
    if (time - c->last_progress >= 0.1) {
        c->last_progress = time;
        show_progress("file %zu of %zu: %.0f%%, %zu failed", c->converted + c->failed + 1,
                      c->list.count, count ? 100.0 * (double)done / (double)count : 0, c->failed);
    }
    return true;
}

/* The file's own, if we write it and it loses nothing. */
static wpx_compression default_compression(const wpx_source *part)
{
    static const char *const names[] = {"none", "packbits", "lzw", "deflate", "zstd"};
    wpx_description facts = WPX_INIT(wpx_description);
    if (wpx_describe(part, &facts, NULL) == WPX_OK)
        for (size_t i = 0; i < sizeof names / sizeof *names; i++)
            if (strcmp(facts.compression, names[i]) == 0)
                return (wpx_compression)i;
    return WPX_COMPRESSION_DEFLATE;
}

static bool is_standard_output(const char *path)
{
    struct stat named, own;
    return stat(path, &named) == 0 && fstat(STDOUT_FILENO, &own) == 0 &&
           named.st_dev == own.st_dev && named.st_ino == own.st_ino;
}

static bool prepare_output(const converter *c, const char *name, const char *path)
{
    struct stat status;
    if (!c->request.reading.save.overwrite && c->report == stdout && stat(path, &status) == 0 &&
        S_ISREG(status.st_mode)) {
        complain("%s: %s exists; --overwrite replaces it", name, path);
        return false;
    }
    char *folder = format_text("%.*s.", (int)(last_part(path) - path), path);
    int failure = make_folders(folder);
    free(folder);
    if (failure)
        complain("%s: cannot write %s: %s", name, path, strerror(failure));
    return !failure;
}

static bool convert_file(converter *c, const convert_task *task, const wpx_source *part,
                         const char *name)
{
    if (!prepare_output(c, name, task->out))
        return false;
    wpx_write_options write = c->request.write;
    write.format = task->format;
    write.progress = report_progress;
    write.user = c;
    if (task->format == WPX_FORMAT_TIFF && !c->request.has_compression)
        write.compression = default_compression(part);
    wpx_route route = WPX_ROUTE_NONE;
    wpx_error error;
    if (wpx_convert(part, &c->request.reading.read, task->out, &write, &route, &error) != WPX_OK) {
        bool named = strncmp(error.message, name, strlen(name)) == 0;
        complain("%s%s%s", named ? "" : name, named ? "" : ": ", error.message);
        return false;
    }
    if (error.status)
        complain("warning: %s", error.message);
    struct stat status;
    c->bytes += stat(task->out, &status) == 0 ? (double)status.st_size : 0;
    c->warned += error.status != WPX_OK;
    c->routes[route]++;
    return true;
}

static bool run_task(converter *c, const convert_task *task)
{
    wpx_source part = c->request.reading.part;
    part.path = task->in;
    part.storage = url_storage();
    wpx_file *file;
    wpx_error error;
    if (wpx_open(&part, c->request.reading.read.salvage, &file, &error) != WPX_OK) {
        complain("%s", error.message);
        return false;
    }
    part.file = file;
    char *name = shown_path(task->in);
    bool done = convert_file(c, task, &part, name);
    free(name);
    wpx_file_release(file);
    return done;
}

static void print_summary(const converter *c)
{
    FILE *to = c->report;
    fprintf(to, "%zu file%s, %.1f MB written in %.3f s\n", c->converted,
            c->converted == 1 ? "" : "s", c->bytes / 1e6, now() - c->start);
    fprintf(to, "routes: gpu %zu, hybrid %zu, cpu %zu\n", c->routes[WPX_ROUTE_GPU],
            c->routes[WPX_ROUTE_HYBRID], c->routes[WPX_ROUTE_CPU]);
    if (c->warned)
        fprintf(to, "with warnings: %zu\n", c->warned);
    if (c->failed || c->list.unreadable)
        fprintf(to, "failed: %zu\n", c->failed + c->list.unreadable);
    if (c->list.skipped)
        fprintf(to, "skipped, not images: %zu\n", c->list.skipped);
    if (c->list.to_folder && c->converted) {
        fputs("saved in ", to);
        print_plain(to, c->request.out);
        fputc('\n', to);
    }
}

/* Finds out what would fail every file. */
static int check_reading(const wpx_read_options *read)
{
    wpx_device device;
    wpx_error error = {0};
    wpx_batch *empty;
    if (wpx_device_resolve(read->device, &device, &error) == WPX_OK && error.status)
        complain("warning: %s", error.message);
    if (wpx_read_batch(NULL, 0, read, &empty, &error) != WPX_OK) {
        complain("%s", error.message);
        return error.status == WPX_ERROR_ARGUMENT ? EXIT_USAGE : EXIT_FAILURE;
    }
    wpx_batch_free(empty);
    return EXIT_SUCCESS;
}

int run_convert(int argc, char **argv)
{
    converter c = {0};
    parse_convert_flags(argc, argv, &c.request);
    int status = check_reading(&c.request.reading.read);
    if (status != EXIT_SUCCESS)
        return status;
    c.list = list_conversions(&c.request);
    c.report = is_standard_output(c.request.out) ? stderr : stdout;
    guard_unfinished_files();
    c.start = now();
    for (size_t i = 0; i < c.list.count; i++) {
        report_progress(&c, 0, 0);
        bool done = run_task(&c, &c.list.tasks[i]);
        c.converted += done;
        c.failed += !done;
    }
    clear_progress();
    if (c.list.count == 0)
        complain("found no images");
    print_summary(&c);
    free_conversions(&c.list);
    return c.failed || c.list.unreadable || c.converted == 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
