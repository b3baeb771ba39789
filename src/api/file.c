/* The "Open files" section of warpix.h, and wpx_get_info. */
#include <stdio.h>
#include <stdlib.h>

#include "api/tagged.h"
#include "format/open_file.h"
#include "format/sequence.h"
#include "plan/request.h"
#include "run/codecs.h"
#include "run/remote.h"
#include "source/device.h"
#include "source/remote/store.h"

static wpx_status take_source(const wpx_source *theirs, wpx_source *own, wpx_error *error)
{
    if (!theirs)
        return FAIL(error, WPX_ERROR_ARGUMENT, "source is NULL");
    return copy_tagged(own, sizeof *own, theirs, "wpx_source", error);
}

static wpx_status lock(wpx_file *file, wpx_error *error)
{
    if (!file)
        return FAIL(error, WPX_ERROR_ARGUMENT, "file is NULL; open one with wpx_open");
    watch waiting, *outer = watch_begin_query(&waiting);
    wpx_status status = file_lock(file, error);
    watch_swap(outer);
    if (status == WPX_OK)
        file->outer = watch_begin_query(&file->waiting);
    else
        error_prefix(error, file->name);
    return status;
}

/* Unlocks the file, and puts its name before an error. */
static wpx_status unlock(wpx_file *file, wpx_status status, wpx_error *error)
{
    watch_swap(file->outer);
    file_unlock(file);
    if (source_check_unchanged(&file->source, error) != WPX_OK)
        status = WPX_ERROR_SOURCE;
    if (status != WPX_OK)
        error_prefix(error, file->name);
    return status;
}

static wpx_status open_source(const wpx_source *own, bool salvage, wpx_file **file,
                              wpx_error *error)
{
    char unnamed[32];
    (void)snprintf(unnamed, sizeof unnamed, "<%zu bytes>", own->size);
    shown_name room;
    const char *name = url_shown(own->name ? own->name : own->path ? own->path : unnamed, &room);
    byte_source bytes;
    wpx_status status = remote_open_file(own, &bytes, error);
    if (status == WPX_OK)
        status = file_open(&bytes, own, name, salvage, codec_count_rows, file, error);
    else
        source_close(&bytes);
    if (status != WPX_OK)
        error_prefix(error, name);
    return status;
}

wpx_status wpx_open(const wpx_source *source, bool salvage, wpx_file **file, wpx_error *error)
{
    wpx_source own;
    TRY(take_source(source, &own, error));
    if (!file)
        return FAIL(error, WPX_ERROR_ARGUMENT, "file is NULL");
    if (own.file) {
        *file = wpx_file_retain(own.file);
        return WPX_OK;
    }
    TRY(source_await(&own, error));
    watch waiting, *outer = watch_begin_query(&waiting);
    wpx_status status = open_source(&own, salvage, file, error);
    watch_swap(outer);
    return status;
}

/* The caller's sources lie as far apart as their struct_size says. */
static wpx_status take_sources(const wpx_source *theirs, size_t count, wpx_source *own,
                               wpx_error *error)
{
    for (size_t i = 0; i < count; i++) {
        const void *source = (const char *)theirs + i * theirs->struct_size;
        TRY(take_source(source, &own[i], error));
        own[i].struct_size = sizeof *own;
        TRY(source_await(&own[i], error));
    }
    return WPX_OK;
}

wpx_status wpx_open_sequence(const wpx_source *sources, size_t count, bool salvage, wpx_file **file,
                             wpx_error *error)
{
    if (!sources || !file || count == 0 || count > INT32_MAX)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "a sequence needs a file, and 1 to 2^31 - 1 sources");
    wpx_source *own = calloc(count, sizeof *own);
    wpx_status status = own ? take_sources(sources, count, own, error) : FAIL_MEMORY(error);
    watch waiting, *outer = watch_begin_query(&waiting);
    if (status == WPX_OK)
        status = sequence_open(own, count, salvage, open_source, file, error);
    watch_swap(outer);
    free(own);
    return status;
}

const char *wpx_file_version(const wpx_file *file)
{
    return file ? remote_version(&file->source) : "";
}

wpx_status wpx_file_probe_version(wpx_file *file, const char **version, wpx_error *error)
{
    if (!file || !version)
        return FAIL(error, WPX_ERROR_ARGUMENT, "file or version is NULL");
    watch waiting, *outer = watch_begin_query(&waiting);
    wpx_status status = remote_probe_version(&file->source, version, error);
    watch_swap(outer);
    if (status != WPX_OK)
        error_prefix(error, file->name);
    return status;
}

wpx_status wpx_file_page_count(wpx_file *file, uint64_t *count, wpx_error *error)
{
    TRY(lock(file, error));
    return unlock(file, file->format->methods->count_pages(file, count, error), error);
}

wpx_status wpx_file_series_count(wpx_file *file, size_t *count, wpx_error *error)
{
    TRY(lock(file, error));
    return unlock(file, file->format->methods->count_series(file, count, error), error);
}

static int64_t chunk_length(const file_page *page, const array_axis *axis)
{
    switch (axis->role) {
    case AXIS_DEPTH:
        return page->chunk_depth;
    case AXIS_ROW:
        return page_least_rows(page);
    case AXIS_COLUMN:
        return page->chunk_width;
    case AXIS_SAMPLE:
        return page->samples;
    default:
        return 1;
    }
}

static void warn(const wpx_file *file, const char *damage, wpx_error *warning)
{
    error_set(warning, WPX_ERROR_CORRUPT, "%s", damage);
    error_prefix(warning, file->name);
}

static wpx_status describe(const wpx_source *spec, wpx_description *facts, file_array *array,
                           wpx_error *error)
{
    TRY(file_select_locked(spec->file, spec, array, error));
    if (array->bad_link && spec->strict)
        return FAIL(error, WPX_ERROR_CORRUPT, "%s", array->bad_link);
    *facts = (wpx_description){.format = spec->file->format->name,
                               .compression = array->key->compression,
                               .kind = array->kind,
                               .name = array->name,
                               .dtype = array->key->dtype,
                               .ndim = array->ndim,
                               .level_count = array->level_count,
                               .downsample = array->downsample > 0
                                                 ? array->downsample
                                                 : (double)array->full_width / array->key->width};
    for (int i = 0; i < array->ndim; i++) {
        facts->axes[i] = array->axes[i].letter;
        facts->shape[i] = array->axes[i].length;
        facts->chunk_shape[i] = chunk_length(array->key, &array->axes[i]);
    }
    if (array->bad_link)
        warn(spec->file, array->bad_link, &facts->warning);
    return WPX_OK;
}

wpx_status wpx_describe(const wpx_source *part, wpx_description *description, wpx_error *error)
{
    wpx_source own;
    wpx_description facts;
    file_array array;
    TRY(take_source(part, &own, error));
    TRY(lock(own.file, error));
    TRY(unlock(own.file, describe(&own, &facts, &array, error), error));
    return give_tagged(description, &facts, sizeof facts, error);
}

static wpx_status read_info(const wpx_source *spec, wpx_info *info, wpx_error *error)
{
    wpx_description facts;
    file_array array;
    uint64_t page_count;
    TRY(spec->file->format->methods->count_pages(spec->file, &page_count, error));
    TRY(describe(spec, &facts, &array, error));
    *info = (wpx_info){.format = facts.format,
                       .compression = facts.compression,
                       .dtype = facts.dtype,
                       .ndim = facts.ndim,
                       .bits = array.key->value_bits,
                       .orientation = array.key->orientation,
                       .page_count = page_count,
                       .warning = facts.warning};
    if (spec->file->salvage && array.warning)
        warn(spec->file, array.warning, &info->warning);
    memcpy(info->axes, facts.axes, sizeof info->axes);
    memcpy(info->shape, facts.shape, sizeof info->shape);
    return WPX_OK;
}

wpx_status wpx_get_info(const wpx_source *source, wpx_info *info, wpx_error *error)
{
    wpx_source own;
    wpx_info facts;
    TRY(take_source(source, &own, error));
    TRY(wpx_open(source, false, &own.file, error));
    TRY(lock(own.file, error));
    wpx_status status = unlock(own.file, read_info(&own, &facts, error), error);
    wpx_file_release(own.file);
    return status == WPX_OK ? give_tagged(info, &facts, sizeof facts, error) : status;
}

wpx_status wpx_get_metadata(const wpx_source *part, wpx_metadata *metadata, wpx_error *error)
{
    wpx_source own;
    wpx_metadata facts;
    TRY(take_source(part, &own, error));
    TRY(lock(own.file, error));
    TRY(unlock(own.file, file_metadata_locked(own.file, &own, &facts, error), error));
    return give_tagged(metadata, &facts, sizeof facts, error);
}

wpx_status wpx_tag_count(wpx_file *file, int64_t page, size_t *count, wpx_error *error)
{
    TRY(lock(file, error));
    return unlock(file, file->format->methods->count_tags(file, page, count, error), error);
}

static wpx_status find_tag(wpx_file *file, int64_t page, size_t position, wpx_tag *tag,
                           void *values, wpx_error *error)
{
    size_t count;
    TRY(file->format->methods->count_tags(file, page, &count, error));
    if (position >= count)
        return FAIL(error, WPX_ERROR_INDEX, "tag %zu is out of range: the page has %zu", position,
                    count);
    return file->format->methods->tag_at(file, position, tag, values, error);
}

wpx_status wpx_tag_at(wpx_file *file, int64_t page, size_t position, wpx_tag *tag, wpx_error *error)
{
    wpx_tag facts = {0};
    TRY(lock(file, error));
    TRY(unlock(file, find_tag(file, page, position, &facts, NULL, error), error));
    return give_tagged(tag, &facts, sizeof facts, error);
}

wpx_status wpx_tag_read(wpx_file *file, int64_t page, size_t position, void *values,
                        wpx_error *error)
{
    wpx_tag facts;
    TRY(lock(file, error));
    return unlock(file, find_tag(file, page, position, &facts, values, error), error);
}
