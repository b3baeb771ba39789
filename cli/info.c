/* warpix info */
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>

#include "cli.h"

typedef struct listing {
    bool json;
    size_t count, failed;
} listing;

static void print_shape(const wpx_info *info, const char *separator)
{
    for (int i = 0; i < info->ndim; i++)
        printf("%s%" PRId64, i ? separator : "", info->shape[i]);
}

static void print_line(const char *path, const wpx_info *info)
{
    print_plain(stdout, path);
    printf(": %s, %s, ", info->format, info->compression);
    print_shape(info, " x ");
    printf(" (%s), %s", info->axes, wpx_dtype_name(info->dtype));
    if ((size_t)info->bits != 8 * wpx_dtype_size(info->dtype))
        printf(" (%d bits)", info->bits);
    if (info->orientation != 1)
        printf(", orientation %d", info->orientation);
    if (info->page_count != 1)
        printf(", %" PRIu64 " pages", info->page_count);
    putchar('\n');
}

/* `info` is NULL for a file that failed. */
static void print_object(const char *path, const wpx_info *info, const wpx_error *error)
{
    printf("{\"path\": ");
    if (!print_json_string(stdout, path)) {
        printf(", \"path_hex\": \"");
        for (const char *at = path; *at; at++)
            printf("%02x", (unsigned char)*at);
        putchar('"');
    }
    if (info) {
        printf(", \"format\": \"%s\", \"compression\": \"%s\", \"shape\": [", info->format,
               info->compression);
        print_shape(info, ", ");
        printf("], \"axes\": \"%s\", \"dtype\": \"%s\", \"bits\": %d, \"orientation\": %d, "
               "\"page_count\": %" PRIu64,
               info->axes, wpx_dtype_name(info->dtype), info->bits, info->orientation,
               info->page_count);
    } else {
        printf(", \"error\": ");
        print_json_string(stdout, error->message);
    }
    putchar('}');
}

static void describe(void *user, const char *path, const char *name)
{
    (void)name;
    listing *list = user;
    wpx_source source = WPX_INIT(wpx_source);
    source.path = path;
    wpx_info info = WPX_INIT(wpx_info);
    wpx_error error;
    bool good = wpx_get_info(&source, &info, &error) == WPX_OK;
    if (list->json) {
        printf("%s\n  ", list->count ? "," : "");
        print_object(path, good ? &info : NULL, &error);
    } else if (good) {
        print_line(path, &info);
    } else {
        complain("%s", error.message);
    }
    list->count++;
    list->failed += !good;
}

int run_info(int argc, char **argv)
{
    enum { JSON = 256 };
    static const struct option options[] = {
        {"json", no_argument, NULL, JSON}, {"help", no_argument, NULL, 'h'}, {0}};
    listing list = {0};
    while (next_option(argc, argv, ":h", options) == JSON)
        list.json = true;
    if (optind == argc)
        usage_error("info needs a file or a folder");

    walker w = {.visit = describe, .user = &list};
    if (list.json)
        putchar('[');
    for (int i = optind; i < argc; i++)
        walk(&w, argv[i]);
    if (list.json)
        puts("\n]");
    if (list.count == 0)
        complain("found no images");
    return list.failed || w.unreadable || list.count == 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
