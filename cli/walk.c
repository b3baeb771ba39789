/* Turns an argument into image files, one folder at a time. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"

bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool peek_image(const char *path, const wpx_source *part, wpx_info *info)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    wpx_source source = part ? *part : (wpx_source)WPX_INIT(wpx_source);
    source.path = path;
    *info = (wpx_info)WPX_INIT(wpx_info);
    return wpx_get_info(&source, info, NULL) == WPX_OK;
}

static bool has_image_suffix(const char *path)
{
    return wpx_format_of_name(path, NULL) != NULL;
}

/* Labels and notes beside the images are no failures. A file that is named as an image, or that
 * cannot be looked into, is visited so that it gets its error. */
static bool deserves_visit(const char *path)
{
    struct stat status;
    wpx_info info;
    if (stat(path, &status) != 0)
        return errno != ENOENT || has_image_suffix(path);
    return S_ISREG(status.st_mode) &&
           (has_image_suffix(path) || access(path, R_OK) != 0 || peek_image(path, NULL, &info));
}

static int is_child(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

/* `folder` ends in a slash. Links to folders are not followed, so the recursion cannot loop, and
 * the system's limit on a path's length bounds its depth. */
static void walk_folder(walker *w, const char *folder, size_t root_length)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_child, alphasort);
    if (count < 0) {
        complain("%s: cannot list it: %s", folder, strerror(errno));
        w->unreadable++;
        return;
    }
    for (int i = 0; i < count; i++) {
        char *path = format_text("%s%s", folder, entries[i]->d_name);
        free(entries[i]);
        struct stat status;
        if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
            char *child = format_text("%s/", path);
            walk_folder(w, child, root_length);
            free(child);
        } else if (deserves_visit(path)) {
            w->visit(w->user, path, path + root_length);
        } else {
            w->skipped++;
        }
        free(path);
    }
    free(entries);
}

void walk(walker *w, const char *argument)
{
    if (is_url(argument)) {
        char *name = url_file_name(argument);
        w->visit(w->user, argument, name);
        free(name);
        return;
    }
    if (!is_folder(argument)) {
        w->visit(w->user, argument, last_part(argument));
        return;
    }
    char *folder = format_text("%s%s", argument, *last_part(argument) ? "/" : "");
    walk_folder(w, folder, strlen(folder));
    free(folder);
}
