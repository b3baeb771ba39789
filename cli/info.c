/* warpix info */
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

typedef struct listing {
    bool json;
    wpx_source limits;
    size_t count, failed;
    url_opener *urls;
    int argument; /* the argument that is being walked */
} listing;

static void print_line(const char *path, const wpx_info *info)
{
    print_plain(stdout, path);
    printf(": %s, %s, ", info->format, info->compression);
    print_shape(info->shape, info->ndim, " x ");
    printf(" (%s), %s", info->axes, wpx_dtype_name(info->dtype));
    if ((size_t)info->bits != 8 * wpx_dtype_size(info->dtype))
        printf(" (%d bits)", info->bits);
    if (info->orientation != 1)
        printf(", orientation %d", info->orientation);
    if (info->page_count != 1)
        printf(", %" PRIu64 " pages", info->page_count);
    putchar('\n');
}

/* Leaves the object open. `info` is NULL for a file that failed. */
static void print_members(const char *path, const wpx_info *info)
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
        print_shape(info->shape, info->ndim, ", ");
        printf("], \"axes\": \"%s\", \"dtype\": \"%s\", \"bits\": %d, \"orientation\": %d, "
               "\"page_count\": %" PRIu64,
               info->axes, wpx_dtype_name(info->dtype), info->bits, info->orientation,
               info->page_count);
    }
}

static void describe(void *user, const char *path, const char *name)
{
    (void)name;
    listing *list = user;
    wpx_source source = list->limits;
    char *shown = shown_path(path);
    source.path = path;
    source.storage = url_storage();
    source.name = shown;
    wpx_info info = WPX_INIT(wpx_info);
    wpx_error error;
    wpx_file *file = is_url(path) ? opener_take(list->urls, list->argument, &error) : NULL;
    bool good = is_url(path) ? file != NULL : wpx_open(&source, false, &file, &error) == WPX_OK;
    source.file = good ? file : NULL;
    good = good && wpx_get_info(&source, &info, &error) == WPX_OK;
    if (good && info.warning.status != WPX_OK)
        complain("warning: %s", info.warning.message);
    if (list->json) {
        printf("%s\n  ", list->count ? "," : "");
        print_members(shown, good ? &info : NULL);
    } else if (good) {
        print_line(shown, &info);
    }
    if (good && (strcmp(info.format, "tiff") == 0 || strcmp(info.format, "jpeg2000") == 0))
        good = print_series(file, list->json, &error) == WPX_OK;
    wpx_file_release(source.file);
    free(shown);

    if (!good && list->json) {
        char *message = with_flag(format_text("%s", error.message));
        printf(", \"error\": ");
        print_json_string(stdout, message);
        free(message);
    } else if (!good) {
        complain("%s", error.message);
    }
    if (list->json)
        putchar('}');
    list->count++;
    list->failed += !good;
}

int run_info(int argc, char **argv)
{
    static const struct option json = {"json", no_argument, NULL, FIRST_OWN_FLAG};
    decode_request request = {.is_info = true, .part = WPX_INIT(wpx_source)};
    listing list = {0};
    while (next_own_flag(argc, argv, ":h", &json, 1, &request) != -1)
        list.json = true;
    list.limits = request.part;
    if (optind == argc)
        usage_error("info needs a file or a folder");

    walker w = {.visit = describe, .user = &list};
    if (list.json)
        putchar('[');
    list.urls = opener_create(argv + optind, argc - optind, &list.limits, false);
    for (; list.argument < argc - optind; list.argument++)
        walk(&w, argv[optind + list.argument]);
    opener_free(list.urls);
    if (list.json)
        puts("\n]");
    if (list.count == 0)
        complain("found no images");
    return list.failed || w.unreadable || list.count == 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
