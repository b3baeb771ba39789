#include "source/remote/object.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/sizes.h"
#include "source/remote/dates.h"
#include "source/remote/origin.h"

static wpx_status fetch_head(remote_object *object, wpx_error *error)
{
    reply head = {0};
    fetch work = {object, .size = object->wish.head, .kept = &object->head};
    TRY(fetch_run(&work, &head, error));
    if (work.needs_whole) {
        work.size = 0;
        TRY(fetch_run(&work, &head, error));
    }
    object->version = head.version;
    if (head.status == 200)
        object->version.size = object->head.size;
    const char *etag = head.version.etag;
    (void)snprintf(object->undated_text, sizeof object->undated_text, "%zu %.255s ",
                   object->version.size, etag_opaque_part(etag));
    (void)snprintf(object->dated_text, sizeof object->dated_text, "%.280s%.63s",
                   object->undated_text, etag_is_strong(etag) ? "" : head.version.modified);
    object->opened = true;
    return WPX_OK;
}

wpx_status object_open(const char *url, wpx_storage *storage, const object_wish *wish,
                       remote_object **object, object_facts *facts, wpx_error *error)
{
    remote_object *made = malloc(sizeof *made);
    if (!made)
        return FAIL_MEMORY(error);
    *made = (remote_object){.group = storage, .host = url_host_key(url), .wish = *wish};
    fork_lock_init(&made->testing_dates);
    fork_lock_init(&made->downloading);
    wpx_status status = target_open(url, storage, &made->target, error);
    if (status == WPX_OK)
        status = fetch_head(made, error);
    if (status != WPX_OK) {
        object_close(made);
        return status;
    }
    *facts = (object_facts){made->version.size, made->head.size};
    *object = made;
    return WPX_OK;
}

const char *object_version_text(const remote_object *object)
{
    return object->dated_text;
}

wpx_status object_probe_version(remote_object *object, const char **version, wpx_error *error)
{
    TRY(dates_judge(object, error));
    *version = object->dates == DATES_ALWAYS_NOW ? object->undated_text : object->dated_text;
    return WPX_OK;
}

void object_close(remote_object *object)
{
    target_close(object->target);
    trail_free(&object->trail.latest);
    spool_clear(&object->head);
    spool_clear(&object->whole);
    free(object);
}

static wpx_status fetch_whole(remote_object *object, wpx_error *error)
{
    reply head = {0};
    spool whole = {0}; /* the object gets it only when it is complete, for a forked child's sake */
    wpx_status status = fetch_run(&(fetch){object, .kept = &whole}, &head, error);
    if (status == WPX_OK && whole.size != object->version.size)
        status = fail_changed(error);
    if (status == WPX_OK)
        status = dates_check(object, &head.version, error);
    if (status != WPX_OK)
        spool_clear(&whole);
    lock_take(OBJECT_LOCK);
    object->whole = whole;
    atomic_store(&object->has_whole, status == WPX_OK);
    lock_leave(OBJECT_LOCK);
    return status;
}

static wpx_status download(remote_object *object, wpx_error *error)
{
    if (!fork_lock_take_watched(&object->downloading))
        return watch_fail(error);
    wpx_status status = object->has_whole ? WPX_OK : fetch_whole(object, error);
    fork_lock_give(&object->downloading);
    return status;
}

wpx_status object_read(remote_object *object, size_t offset, size_t size, void *to,
                       wpx_error *error)
{
    size_t done = offset < object->head.size ? min_size(size, object->head.size - offset) : 0;
    TRY(spool_read(&object->head, offset, done, to, error));
    /* A server may send less of a range than was asked for. */
    while (done < size) {
        fetch work = {object, offset + done, size - done, (uint8_t *)to + done};
        if (object->has_whole)
            return spool_read(&object->whole, work.offset, work.size, work.to, error);
        reply head = {0};
        TRY(fetch_run(&work, &head, error));
        TRY(dates_check(object, &head.version, error));
        if (work.needs_whole)
            TRY(download(object, error));
        else
            done = min_size(head.end - offset, size);
    }
    return WPX_OK;
}
