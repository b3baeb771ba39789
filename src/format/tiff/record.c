#include "format/tiff/record.h"

#include "base/error.h"
#include "base/sizes.h"
#include "format/tiff/tags.h"
#include "format/tiff/text.h"

static wpx_status make_record(tiff_file *file, uint64_t offset, uint64_t number, bool is_sub_page,
                              page_record **made, wpx_error *error)
{
    page_record record = {.page = {.source = file->source, .number = number},
                          .file = file,
                          .directory = offset,
                          .is_sub_page = is_sub_page};
    /* Asking for a bad page again and again must not use up the allowance of the good ones. */
    uint64_t spent = file->spent;
    wpx_status status = record_parse(&record, error);
    if (status != WPX_OK) {
        file->spent = spent;
        return status;
    }
    *made = file_arena_take(file->arena, 1, sizeof record);
    if (!*made)
        return FAIL_MEMORY(error);
    **made = record;
    record_set_up_codec(*made);
    file->latest = *made;
    return WPX_OK;
}

wpx_status record_at(tiff_file *file, uint64_t number, page_record **record, wpx_error *error)
{
    *record = NULL;
    TRY(tiff_walk(file, number + 1, error));
    if (number >= file->link_count)
        return WPX_OK;
    chain_link *link = &file->links[number];
    if (!link->record)
        TRY(make_record(file, link->offset, number, false, &link->record, error));
    *record = link->record;
    return WPX_OK;
}

wpx_status record_declared(tiff_file *file, uint64_t number, page_record **record, wpx_error *error)
{
    TRY(record_at(file, number, record, error));
    return *record || !file->bad_link ? WPX_OK
                                      : FAIL(error, WPX_ERROR_CORRUPT, "%s", file->bad_link);
}

wpx_status record_below(const page_record *parent, uint64_t position, page_record **record,
                        wpx_error *error)
{
    tiff_file *file = parent->file;
    uint64_t offset = 0;
    *record = NULL;
    if (position < parent->sub_pages.count)
        TRY(entry_integers(file, &parent->sub_pages, position, 1, &offset, error));
    if (offset < 8)
        return WPX_OK;
    void **known = map_place(file->arena, &file->sub_pages, offset);
    if (!known)
        return FAIL_MEMORY(error);
    *record = *known;
    if (*record)
        return WPX_OK;
    TRY(tiff_check_count(file, file->sub_page_count, "SubIFDs", error));
    TRY(make_record(file, offset, parent->page.number, true, record, error));
    file->sub_page_count++;
    *known = *record;
    return WPX_OK;
}

wpx_status record_of_directory(tiff_file *file, uint64_t offset, uint64_t number,
                               page_record **record, wpx_error *error)
{
    return make_record(file, offset, number, false, record, error);
}

wpx_status record_find(const page_record *record, uint16_t code, tiff_entry *entry,
                       wpx_error *error)
{
    tiff_directory directory = {0};
    TRY(directory_read(record->file, record->directory, record->page.number, &directory, error));
    *entry = directory_find(&directory, code, 0);
    return WPX_OK;
}

wpx_status record_text_starts(const page_record *record, uint16_t code, const char *start,
                              bool *starts, wpx_error *error)
{
    char text[33] = "";
    tiff_entry entry;
    TRY(record_find(record, code, &entry, error));
    TRY(entry_read(record->file, &entry, min_size(entry_bytes(&entry), sizeof text - 1), text,
                   error));
    *starts = text_starts(text, start);
    return WPX_OK;
}

wpx_status record_read_texts(page_record *record, wpx_error *error)
{
    if (record->texts_known)
        return WPX_OK;
    const file_page *page = &record->page;
    tiff_directory directory = {0};
    TRY(directory_read(record->file, record->directory, page->number, &directory, error));
    for (size_t i = 0; i < COUNT_OF(record->descriptions); i++) {
        tiff_entry entry = directory_find(&directory, TAG_DESCRIPTION, i);
        const char *text;
        TRY(entry_keep(record->file, &entry, page->number, &text, error));
        record->descriptions[i] = text ? text : "";
    }
    record->texts_known = true;
    return WPX_OK;
}
