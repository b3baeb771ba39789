/* The name and format of each of convert's results. */
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "cli.h"

typedef struct lister {
    const convert_request *request;
    convert_list list;
    char *results; /* OUT's real path and a slash, if it lies inside the folder IN */
    void *taken;   /* a tree of texts: the results' paths, and the inputs' identities */
} lister;

static wpx_format format_of_name(const char *path)
{
    wpx_format format;
    wpx_format_of_name(path, &format);
    return format;
}

static wpx_format format_in_folder(const convert_request *request, const char *path,
                                   const char *name)
{
    wpx_info info;
    if (request->write.format || request->tiff_flag)
        return request->write.format ? request->write.format : WPX_FORMAT_TIFF;
    wpx_format own = format_of_name(name);
    if (peek_image(path, NULL, &info)) {
        char *usual_name = format_text(".%s", info.format);
        own = format_of_name(usual_name);
        free(usual_name);
    }
    if (request->write.value_range[0] != request->write.value_range[1])
        return own == WPX_FORMAT_JPEG ? own : WPX_FORMAT_PNG;
    return !own || (own == WPX_FORMAT_JPEG && request->write.compression_level) ? WPX_FORMAT_TIFF
                                                                                : own;
}

static int compare(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* Takes the text over. Returns false if it was there already. */
static bool take(lister *l, char *text)
{
    bool fresh = *(char **)allocated(tsearch(text, &l->taken, compare)) == text;
    if (!fresh)
        free(text);
    return fresh;
}

/* It has no slash, and so equals no result's path. */
static char *identity_of(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return format_text("none");
    return format_text("%ju %ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
}

static bool is_other_input(const lister *l, const convert_task *task, const char *path)
{
    char *own = identity_of(task->in), *there = identity_of(path);
    bool other =
        strcmp(there, "none") != 0 && strcmp(own, there) != 0 && tfind(there, &l->taken, compare);
    free(own);
    free(there);
    return other;
}

static void append(convert_list *list, const char *in, const char *out, wpx_format format)
{
    if ((list->count & (list->count - 1)) == 0)
        list->tasks =
            allocated(reallocarray(list->tasks, 2 * list->count + 1, sizeof *list->tasks));
    list->tasks[list->count++] =
        (convert_task){format_text("%s", in), format_text("%s", out), format};
}

static bool starts_with(const char *text, const char *start)
{
    return text && start && strncmp(text, start, strlen(start)) == 0;
}

static void visit(void *user, const char *path, const char *name)
{
    lister *l = user;
    char *real = l->results ? realpath(path, NULL) : NULL;
    bool is_result = starts_with(real, l->results);
    free(real);
    if (is_result)
        return;
    take(l, identity_of(path));
    append(&l->list, path, name, format_in_folder(l->request, path, name));
}

/* Turns the input's name in task->out into a path: a.tif, or else a.jpg.tif, or a.jpg-2.tif. */
static void claim(lister *l, convert_task *task)
{
    static const char *const suffixes[] = {
        [WPX_FORMAT_JPEG] = ".jpg", [WPX_FORMAT_TIFF] = ".tif", [WPX_FORMAT_PNG] = ".png"};
    const char *folder = l->request->out, *slash = *last_part(folder) ? "/" : "";
    char *name = task->out;
    const char *dot = strrchr(last_part(name), '.');
    size_t stem = dot && dot != last_part(name) ? (size_t)(dot - name) : strlen(name);
    const char *suffix =
        format_of_name(name) == task->format ? name + stem : suffixes[task->format];
    for (unsigned attempt = 0; task->out == name; attempt++) {
        char number[16] = "";
        if (attempt >= 2)
            snprintf(number, sizeof number, "-%u", attempt);
        int length = (int)(attempt == 0 ? stem : strlen(name));
        char *path = format_text("%s%s%.*s%s%s", folder, slash, length, name, number, suffix);
        if (!is_other_input(l, task, path) && take(l, format_text("%s", path)))
            task->out = path;
        else
            free(path);
    }
    free(name);
}

static char *results_inside(const char *in, const char *out)
{
    char *from = realpath(in, NULL), *to = realpath(out, NULL), *results = NULL;
    if (starts_with(to, from) && to[strlen(from)] == '/')
        results = format_text("%s/", to);
    free(from);
    free(to);
    return results;
}

convert_list list_conversions(const convert_request *request)
{
    lister l = {.request = request};
    wpx_format format = request->write.format;
    l.list.to_folder =
        is_folder(request->in) || is_folder(request->out) || !*last_part(request->out);
    if (!l.list.to_folder && !format && !(format = format_of_name(request->out)))
        usage_error("OUT must end in .tif, .jpg or .png, or --format must name the format");
    if (format && format != WPX_FORMAT_TIFF && request->tiff_flag)
        usage_error("--%s is for TIFF, and the format is %s", request->tiff_flag,
                    format == WPX_FORMAT_PNG ? "PNG" : "JPEG");
    if (format == WPX_FORMAT_JPEG && request->write.compression_level)
        usage_error("--compression-level is for TIFF and PNG, and the format is JPEG");
    if (!l.list.to_folder) {
        append(&l.list, request->in, request->out, format);
        return l.list;
    }

    l.results = results_inside(request->in, request->out);
    walker w = {.visit = visit, .user = &l};
    walk(&w, request->in);
    l.list.skipped = w.skipped;
    l.list.unreadable = w.unreadable;
    /* Those that can keep their name have the first claim to it. */
    bool *named = allocated(calloc(l.list.count + 1, sizeof *named));
    for (size_t i = 0; i < l.list.count; i++)
        if ((named[i] = format_of_name(l.list.tasks[i].out) == l.list.tasks[i].format))
            claim(&l, &l.list.tasks[i]);
    for (size_t i = 0; i < l.list.count; i++)
        if (!named[i])
            claim(&l, &l.list.tasks[i]);
    free(named);
    tdestroy(l.taken, free);
    free(l.results);
    return l.list;
}

void free_conversions(convert_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->tasks[i].in);
        free(list->tasks[i].out);
    }
    free(list->tasks);
}
