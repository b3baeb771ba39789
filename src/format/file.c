#include "format/file.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "format/open_file.h"
#include "format/sniff.h"

/* The file, and those beside it, must still be found after a change of the working directory. */
static wpx_status keep_path(wpx_file *file, wpx_error *error)
{
    byte_source *source = &file->tiff.source;
    if (!source->path)
        return WPX_OK;
    char folder[PATH_MAX];
    bool relative = source->path[0] != '/' && getcwd(folder, sizeof folder);
    size_t size = (relative ? strlen(folder) : 0) + strlen(source->path) + 2;
    char *path = store_take(&file->store, size, 1);
    if (!path)
        return FAIL_MEMORY(error);
    (void)snprintf(path, size, "%s%s%s", relative ? folder : "", relative ? "/" : "", source->path);
    source->path = path;
    return WPX_OK;
}

static uint16_t jpeg_photometric(const jpeg_header *header)
{
    if (header->component_count == 4)
        return PHOTOMETRIC_CMYK;
    return header->component_count == 3 ? PHOTOMETRIC_RGB : PHOTOMETRIC_BLACK_IS_ZERO;
}

wpx_status file_add_only_page(wpx_file *file, const page_record *page, const char *kind,
                              wpx_error *error)
{
    tiff_file *tiff = &file->tiff;
    page_record *record = store_take(&file->store, 1, sizeof *record);
    tiff->links = store_take(&file->store, 1, sizeof *tiff->links);
    if (!record || !tiff->links)
        return FAIL_MEMORY(error);
    *record = *page;
    record->file = tiff;
    record->page.source = &tiff->source;
    tiff->links[tiff->link_count++].record = record;

    named_shape shape = {0};
    tiff_level level = {.order = PAGES_LISTED};
    shape_add_page(&shape, &record->page);
    if (!level_shape(&level, &shape, record))
        return FAIL(error, WPX_ERROR_CORRUPT, "the image is empty");
    file->catalog.started = file->catalog.complete = true;
    return catalog_add(&file->catalog, kind, "", &level, error);
}

static wpx_status open_jpeg(wpx_file *file, wpx_error *error)
{
    tiff_file *tiff = &file->tiff;
    jpeg_header header;
    file_format format;
    TRY(sniff_format(&tiff->source, &format, error));
    TRY(jpeg_parse(&tiff->source, JPEG_READ_ORIENTATION, &header, error));
    page_record record = {.page = {.width = header.width,
                                   .height = header.height,
                                   .depth = 1,
                                   .planes = 1,
                                   .samples = header.component_count,
                                   .chunk_width = header.width,
                                   .chunk_height = header.height,
                                   .chunk_depth = 1,
                                   .dtype = header.bits > 8 ? WPX_UINT16 : WPX_UINT8,
                                   .value_bits = header.bits,
                                   .codec = CODEC_JPEG,
                                   .compression = 7,
                                   .bits = header.bits > 8 ? 16 : 8,
                                   .predictor = 1,
                                   .photometric = jpeg_photometric(&header),
                                   .orientation = header.orientation,
                                   .whole_jpeg = true}};
    file->jpeg_process = jpeg_process_name(&header);
    return file_add_only_page(file, &record, "jpeg", error);
}

static wpx_status read_start(wpx_file *file, wpx_error *error)
{
    bool is_tiff;
    TRY(tiff_start(&file->tiff, &is_tiff, error));
    return is_tiff ? catalog_open(&file->catalog, error) : open_jpeg(file, error);
}

static wpx_status keep_names(wpx_file *file, const char *name, wpx_error *error)
{
    file->name = store_text(&file->store, name, strlen(name));
    return file->name ? keep_path(file, error) : FAIL_MEMORY(error);
}

/* Drops all that has been parsed, which a thread left half changed when the process forked. None of
 * it is freed: its pointers cannot be trusted, and the caller may still hold some. */
static void forget_directories(wpx_file *file)
{
    tiff_file *tiff = &file->tiff;
    tiff->source.window = NULL;
    tiff->source.window_size = tiff->source.window_capacity = 0;
    memset(&tiff->big_endian, 0, sizeof *tiff - offsetof(tiff_file, big_endian));
    file->store = (file_store){0};
    file->catalog = (tiff_catalog){.file = tiff, .salvage = file->catalog.salvage};
    file->series_error = NULL;
    file->tags = (tag_listing){0};
}

wpx_status file_lock(wpx_file *file, wpx_error *error)
{
    if (!fork_lock_take_watched(&file->lock))
        return watch_fail(error);
    if (!file->lock.torn)
        return WPX_OK;
    forget_directories(file);
    wpx_status status = read_start(file, error);
    file->lock.torn = status != WPX_OK;
    if (status != WPX_OK)
        file_unlock(file);
    return status;
}

void file_unlock(wpx_file *file)
{
    fork_lock_give(&file->lock);
}

static tiff_limits limits_of(const wpx_source *spec)
{
    return (tiff_limits){spec->max_pages ? spec->max_pages : WPX_DEFAULT_MAX_PAGES,
                         spec->max_tags ? spec->max_tags : WPX_DEFAULT_MAX_TAGS,
                         spec->max_metadata_bytes ? spec->max_metadata_bytes
                                                  : WPX_DEFAULT_MAX_METADATA_BYTES};
}

wpx_file *file_make(byte_source *source, const wpx_source *spec, bool salvage)
{
    wpx_file *file = calloc(1, sizeof *file);
    if (!file) {
        source_close(source);
        return NULL;
    }
    atomic_init(&file->references, 1);
    fork_lock_init(&file->lock);
    file->tiff = (tiff_file){.source = source_take(source),
                             .store = &file->store,
                             .limits = limits_of(spec),
                             .strict = spec->strict || salvage};
    file->catalog = (tiff_catalog){.file = &file->tiff, .salvage = salvage};

    return file;
}

wpx_status file_open(byte_source *source, const wpx_source *spec, const char *name, bool salvage,
                     wpx_file **opened, wpx_error *error)
{
    wpx_file *file = file_make(source, spec, salvage);
    if (!file)
        return FAIL_MEMORY(error);
    wpx_status status = keep_names(file, name ? name : "", error);
    if (status == WPX_OK)
        status = read_start(file, error);
    if (status == WPX_OK)
        *opened = file;
    else
        wpx_file_release(file);
    return status;
}

wpx_file *wpx_file_retain(wpx_file *file)
{
    atomic_fetch_add(&file->references, 1);
    return file;
}

void wpx_file_release(wpx_file *file)
{
    if (!file || atomic_fetch_sub(&file->references, 1) > 1)
        return;
    fork_lock_take(&file->lock);
    if (file->lock.torn)
        forget_directories(file);
    file_unlock(file);
    catalog_close(&file->catalog);
    source_close(&file->tiff.source);
    store_free(&file->store);
    free(file->tags.entries);
    free(file);
}

const byte_source *file_source(const wpx_file *file)
{
    return &file->tiff.source;
}

const char *file_name(const wpx_file *file)
{
    return file->name;
}

uint64_t file_max_pages(const wpx_file *file)
{
    return file->tiff.limits.pages;
}

wpx_status file_find_series(wpx_file *file, size_t count, wpx_error *error)
{
    if (file->series_error)
        return error_copy(error, file->series_error);
    wpx_error fault;
    if (catalog_fill(&file->catalog, count, &fault) == WPX_OK)
        return WPX_OK;
    /* Another search would only end in the same way, and keep more memory. */
    if (!file->catalog.started &&
        (fault.status == WPX_ERROR_CORRUPT || fault.status == WPX_ERROR_LIMIT)) {
        file->series_error = store_take(&file->store, 1, sizeof fault);
        error_copy(file->series_error, &fault);
    }
    return error_copy(error, &fault);
}

wpx_status file_find_page(wpx_file *file, int64_t page, uint64_t *number, wpx_error *error)
{
    tiff_file *tiff = &file->tiff;
    TRY(tiff_walk(tiff, page < 0 ? UINT64_MAX : (uint64_t)page + 1, error));
    *number = (uint64_t)page + (page < 0 ? tiff->link_count : 0);
    if (*number >= tiff->link_count)
        return FAIL(error, WPX_ERROR_INDEX,
                    "page %" PRId64 " is out of range: the file has %" PRIu64 " page%s", page,
                    tiff->link_count, tiff->link_count == 1 ? "" : "s");
    return WPX_OK;
}

wpx_status file_list_tags(wpx_file *file, int64_t page, wpx_error *error)
{
    uint64_t number;
    TRY(file_find_page(file, page, &number, error));
    if (file->jpeg_process || (file->tags.entries && file->tags.page == number))
        return WPX_OK;
    tiff_directory directory;
    TRY(directory_read(&file->tiff, file->tiff.links[number].offset, number, &directory, error));
    tag_listing tags = {number, calloc(directory.count + 1, sizeof(tiff_entry))};
    if (!tags.entries)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < directory.count; i++) {
        tags.entries[tags.count] = directory_entry(&directory, i);
        tags.count += tags.entries[tags.count].readable;
    }
    free(file->tags.entries);
    file->tags = tags;
    return WPX_OK;
}

static wpx_status find_lone_page(wpx_file *file, int64_t page, file_part *part, wpx_error *error)
{
    uint64_t number;
    page_record *record;
    TRY(file_find_page(file, page, &number, error));
    TRY(record_at(&file->tiff, number, &record, error));
    named_shape shape = {0};
    shape_add_page(&shape, &record->page);
    *part = (file_part){.level = &part->page, .page.order = PAGES_LISTED};
    if (!level_shape(&part->page, &shape, record))
        return FAIL(error, WPX_ERROR_CORRUPT,
                    "page %" PRIu64 ": ImageWidth or ImageLength is 0 or missing", number);
    return WPX_OK;
}

wpx_status file_find_part(wpx_file *file, const wpx_source *spec, file_part *part, wpx_error *error)
{
    if (spec->by_page && (spec->series > 0 || spec->level > 0))
        return FAIL(error, WPX_ERROR_ARGUMENT, "give either a page, or a series and level");
    if (spec->by_page)
        return find_lone_page(file, spec->page, part, error);
    const tiff_catalog *catalog = &file->catalog;
    TRY(file_find_series(file, spec->series == SIZE_MAX ? SIZE_MAX : spec->series + 1, error));
    if (spec->series >= catalog->count)
        return FAIL(error, WPX_ERROR_INDEX, "series %zu is out of range: the file has %zu",
                    spec->series, catalog->count);
    part->series = catalog->series[spec->series];
    TRY(series_level(part->series, spec->level, &part->level, error));
    if (!part->level)
        return FAIL(error, WPX_ERROR_INDEX, "level %zu is out of range: series %zu has %zu",
                    spec->level, spec->series, 1 + part->series->below_count);
    return WPX_OK;
}

void part_array(wpx_file *file, const file_part *part, bool keep_axes, file_array *array)
{
    const tiff_level *level = part->level;
    *array = (file_array){.key = &level->key->page,
                          .warning = file->catalog.warning,
                          .bad_link =
                              part->series || level->key->page.number + 1 == file->tiff.link_count
                                  ? file->tiff.bad_link
                                  : NULL,
                          .file = file,
                          .series = part->series,
                          .level = part->series ? level : NULL};
    bool keep = keep_axes || !part->series || part->series->keeps_axes;
    for (int i = 0; i < level->ndim; i++) {
        const array_axis *axis = &level->axes[i];
        /* An axis that salvage has cut down to one step is still AXIS_PAGE, and stays. */
        if (keep || axis->length > 1 || axis->role == AXIS_PAGE || axis->letter == 'Y' ||
            axis->letter == 'X')
            array->axes[array->ndim++] = *axis;
    }
}

wpx_status file_select(wpx_file *file, const wpx_source *spec, file_array *array, wpx_error *error)
{
    file_part part;
    TRY(file_lock(file, error));
    wpx_status status = file_find_part(file, spec, &part, error);
    if (status == WPX_OK)
        part_array(file, &part, spec->keep_axes, array);
    file_unlock(file);
    return status;
}

wpx_status file_check_stack(file_array *array, bool whole, wpx_error *error)
{
    if (!array->series || array->warning)
        return WPX_OK;
    TRY(file_lock(array->file, error));
    wpx_status status =
        whole ? warn_of_unlisted_frames(&array->file->catalog, array->series, error) : WPX_OK;
    array->warning = whole || array->series->doubtful ? array->series->warning : NULL;
    array->bad_link = array->file->tiff.bad_link;
    file_unlock(array->file);
    return status;
}

wpx_status file_page_at(const file_array *array, int64_t place, page_place *found, wpx_error *error)
{
    if (!array->level) {
        *found = (page_place){.page = array->key, .number = array->key->number};
        return WPX_OK;
    }
    TRY(file_lock(array->file, error));
    wpx_status status = level_page_at(array->level, place, found, error);
    file_unlock(array->file);
    return status;
}
