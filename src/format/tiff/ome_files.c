/* The other files of an OME data set. The XML is not trusted to name them. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/error.h"
#include "format/tiff/ome_xml.h"
#include "format/tiff/text.h"
#include "source/remote/store.h"

static size_t folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash - path) + 1 : 0;
}

/* Files get renamed, so the UUID counts first. */
bool ome_is_own_file(const ome_document *document, const ome_member *member)
{
    const byte_source *source = document->catalog->file->source;
    const char *path = source->path;
    if (!member || member->file == document->catalog->file)
        return true;
    if (document->uuid && strcasecmp(document->uuid, member->uuid) == 0)
        return true;
    if (source_is_remote(source))
        return remote_is_named(source, member->name);
    return path && strcmp(path + folder_length(path), member->name) == 0;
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

/* Tools such as git-annex keep each file behind a link. The file then has to show, by the UUID in
 * its own XML, that it is the one that is meant. */
static wpx_status has_uuid(tiff_file *file, const char *uuid, bool *has, wpx_error *error)
{
    page_record *first;
    TRY(record_at(file, 0, &first, error));
    TRY(record_read_texts(first, error));
    static const char attribute[] = " UUID=\"";
    const char *own = strstr(first->descriptions[0], attribute);
    own = own ? own + strlen(attribute) : "";
    *has = *uuid && strncasecmp(own, uuid, strlen(uuid)) == 0 && own[strlen(uuid)] == '"';
    return WPX_OK;
}

static wpx_status open_member(const ome_member *member, const char *path, tiff_file *file,
                              bool *usable, wpx_error *error)
{
    wpx_source spec = {.struct_size = sizeof spec, .path = path};
    TRY(source_open(file->source, &spec, error));
    TRY(tiff_start(file, usable, error));
    if (*usable && !stays_in_folder(path))
        TRY(has_uuid(file, member->uuid, usable, error));
    return WPX_OK;
}

static wpx_status open_remote_member(const tiff_file *own, const char *name, tiff_file *file,
                                     bool *usable, wpx_error *error)
{
    wpx_status status = remote_open_beside(own->source, name, file->source, error);
    if (status == WPX_OK)
        return tiff_start(file, usable, error);
    return error->os_error == ENOENT ? WPX_OK : status;
}

static wpx_status look_for(const tiff_file *own, ome_member *member, wpx_error *error)
{
    const char *beside = own->source->path;
    const char *name = member->name + (text_starts(member->name, "./") ? 2 : 0);
    bool remote = remote_has_folder(own->source);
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
    const char *path = file_arena_text(own->arena, text, (size_t)length);
    tiff_file *file = file_arena_take(own->arena, 1, sizeof *file);
    byte_source *source = file_arena_take(own->arena, 1, sizeof *source);
    if (!path || !file || !source)
        return FAIL_MEMORY(error);
    *source = (byte_source){.descriptor = -1};
    file->source = source;
    file->arena = own->arena;
    file->limits = own->limits;
    file->count_rows = own->count_rows;
    bool usable = false;
    wpx_error fault;
    wpx_status status = remote ? open_remote_member(own, name, file, &usable, &fault)
                               : open_member(member, path, file, &usable, &fault);
    if (status == WPX_OK && usable) {
        /* A data set may have more files than a process may hold open. */
        source_suspend(file->source);
        member->file = file;
        return WPX_OK;
    }
    source_close(file->source);
    if (status == WPX_OK || status == WPX_ERROR_CORRUPT)
        return WPX_OK;
    error_prefix(&fault, name);
    return error_copy(error, &fault);
}

wpx_status ome_find_file(ome_document *document, ome_member *member, tiff_file **file,
                         wpx_error *error)
{
    tiff_file *own = document->catalog->file;
    if (member && !member->looked_for) {
        if (ome_is_own_file(document, member))
            member->file = own;
        else
            TRY(look_for(own, member, error));
        member->looked_for = true;
    }
    *file = member ? member->file : own;
    return WPX_OK;
}

static bool name_one_file(const ome_member *a, const ome_member *b)
{
    return (*a->name && strcmp(a->name, b->name) == 0) || strcasecmp(a->uuid, b->uuid) == 0;
}

/* Another acquisition may have taken the name that this file once had. */
static wpx_status drop_if_foreign(ome_member *member, wpx_error *error)
{
    page_record *first;
    wpx_error fault;
    wpx_status status = record_at(member->file, 0, &first, &fault);
    if (status == WPX_OK)
        status = record_read_texts(first, &fault);
    if (status != WPX_OK && status != WPX_ERROR_CORRUPT)
        return error_copy(error, &fault);
    if (status != WPX_OK ||
        (ends_as_ome(first->descriptions[0]) && !strstr(first->descriptions[0], member->uuid))) {
        source_close(member->file->source);
        member->file = NULL;
    }
    return WPX_OK;
}

/* A page that was copied out of a stack has the stack's XML, but not its second page. */
static bool could_be(const ome_document *document, const ome_member *member)
{
    tiff_file *own = document->catalog->file;
    if (own->link_count > 1 || own->next != 0 || own->bad_link)
        return true;
    for (const ome_image *image = document->images; image; image = image->next)
        for (size_t i = 0; i < image->run_count; i++) {
            const ome_run *run = &image->runs[i];
            if (name_one_file(run->member, member) && (run->page > 0 || run->count > 1))
                return false;
        }
    return true;
}

/* A file that was renamed, or that came as bytes, is the only member that cannot be found. */
wpx_status ome_find_self(ome_document *document, wpx_error *error)
{
    bool alone = true;
    for (const ome_image *image = document->images; image; image = image->next)
        for (size_t i = 0; i < image->run_count; i++) {
            if (ome_is_own_file(document, image->runs[i].member))
                return WPX_OK;
            alone &= name_one_file(image->runs[i].member, document->members);
        }
    /* Its own UUID shows that it is none of several. */
    if (document->uuid && !alone)
        return WPX_OK;
    ome_member *missing = NULL;
    for (ome_member *member = document->members; member; member = member->next) {
        tiff_file *file;
        TRY(ome_find_file(document, member, &file, error));
        if (file && alone && file != document->catalog->file)
            TRY(drop_if_foreign(member, error));
        if (member->file)
            continue;
        if (missing && !name_one_file(missing, member))
            return WPX_OK;
        missing = member;
    }
    if (!missing || !could_be(document, missing))
        return WPX_OK;
    for (ome_member *member = document->members; member; member = member->next)
        if (!member->file)
            member->file = document->catalog->file;
    return WPX_OK;
}

void ome_close(ome_document *document)
{
    for (ome_member *member = document->members; member; member = member->next)
        if (member->file && member->file != document->catalog->file)
            source_close(member->file->source);
}
