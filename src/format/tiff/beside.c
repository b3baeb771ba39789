#include "format/tiff/beside.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "source/remote/store.h"

size_t folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash - path) + 1 : 0;
}

bool source_is_named(const byte_source *source, const char *name)
{
    if (source_is_remote(source))
        return remote_is_named(source, name);
    return source->path && strcmp(source->path + folder_length(source->path), name) == 0;
}

/* Whether `path` is still in its folder when symbolic links are followed. */
static bool stays_in_folder(const char *path)
{
    char written[PATH_MAX], folder[PATH_MAX], target[PATH_MAX];
    (void)snprintf(written, sizeof written, "%.*s.", (int)folder_length(path), path);
    if (!realpath(written, folder) || !realpath(path, target))
        return false;
    size_t length = folder_length(target);
    target[length > 1 ? length - 1 : length] = '\0';
    return strcmp(folder, target) == 0;
}

wpx_status open_beside(const tiff_file *own, const char *name, byte_source **opened,
                       bool *is_linked, wpx_error *error)
{
    const char *beside = own->source->path;
    bool remote = remote_has_folder(own->source);
    *opened = NULL;
    *is_linked = false;
    if ((!beside && !remote) || strpbrk(name, "/\\") || !name[strspn(name, ".")])
        return WPX_OK;
    own->source->looked_beside = true;
    char text[PATH_MAX] = "";
    struct stat facts;
    int length =
        remote ? 0
               : snprintf(text, sizeof text, "%.*s%s", (int)folder_length(beside), beside, name);
    if (!remote && (length < 0 || (size_t)length >= sizeof text || stat(text, &facts) != 0 ||
                    !S_ISREG(facts.st_mode)))
        return WPX_OK;
    wpx_source spec = {sizeof spec, .path = file_arena_text(own->arena, text, (size_t)length)};
    byte_source *source = file_arena_take(own->arena, 1, sizeof *source);
    if (!spec.path || !source)
        return FAIL_MEMORY(error);
    *source = (byte_source){.descriptor = -1};
    wpx_error fault;
    wpx_status status = remote ? remote_open_beside(own->source, name, source, &fault)
                               : source_open(source, &spec, &fault);
    if (status == WPX_OK) {
        *opened = source;
        *is_linked = !remote && !stays_in_folder(spec.path);
        return WPX_OK;
    }
    source_close(source);
    if (status == WPX_ERROR_CORRUPT || (remote && fault.os_error == ENOENT))
        return WPX_OK;
    error_prefix(&fault, name);
    return error_copy(error, &fault);
}

wpx_status open_tiff_beside(const tiff_file *own, const char *name, tiff_file **opened,
                            bool *is_linked, wpx_error *error)
{
    byte_source *source;
    *opened = NULL;
    TRY(open_beside(own, name, &source, is_linked, error));
    if (!source)
        return WPX_OK;
    tiff_file *file = file_arena_take(own->arena, 1, sizeof *file);
    bool is_tiff = false;
    wpx_error fault;
    if (file)
        *file = (tiff_file){source, own->arena, own->limits, own->count_rows};
    wpx_status status = file ? tiff_start(file, &is_tiff, &fault) : FAIL_MEMORY(&fault);
    if (status == WPX_OK && is_tiff) {
        /* A data set may have more files than a process may hold open. */
        source_suspend(source);
        *opened = file;
        return WPX_OK;
    }
    source_close(source);
    if (status == WPX_OK || status == WPX_ERROR_CORRUPT)
        return WPX_OK;
    error_prefix(&fault, name);
    return error_copy(error, &fault);
}
