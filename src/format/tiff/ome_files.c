/* The other files of an OME data set. The XML is not trusted to name them. */
#include <strings.h>

#include "base/error.h"
#include "format/tiff/beside.h"
#include "format/tiff/ome_xml.h"
#include "format/tiff/text.h"

/* Files get renamed, so the UUID counts first. */
bool ome_is_own_file(const ome_document *document, const ome_member *member)
{
    if (!member || member->file == document->catalog->file)
        return true;
    if (document->uuid && strcasecmp(document->uuid, member->uuid) == 0)
        return true;
    return source_is_named(document->catalog->file->source, member->name);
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

static wpx_status look_for(const tiff_file *own, ome_member *member, wpx_error *error)
{
    const char *name = member->name + (text_starts(member->name, "./") ? 2 : 0);
    bool is_linked, is_meant = false;
    TRY(open_tiff_beside(own, name, &member->file, &is_linked, error));
    if (!member->file || !is_linked)
        return WPX_OK;
    wpx_error fault;
    wpx_status status = has_uuid(member->file, member->uuid, &is_meant, &fault);
    if (is_meant)
        return WPX_OK;
    source_close(member->file->source);
    member->file = NULL;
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
