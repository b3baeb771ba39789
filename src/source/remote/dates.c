#include "source/remote/dates.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/sizes.h"

#define COMPARED_BYTES (64 * KIB)
/* Dates count whole seconds, so the test has to outlast two or three of them. */
#define PAUSE 0.25
#define MOST_PROBES 16

/* Hosts that have been seen to send the present time, so that their other objects need not wait. */
static _Atomic uint64_t hasty_hosts[64];

static _Atomic uint64_t *host_slot(const remote_object *object)
{
    return &hasty_hosts[object->host % COUNT_OF(hasty_hosts)];
}

/* A second may begin between the writing of Last-Modified and of Date. */
static bool is_recent(const object_version *version)
{
    return version->age <= 1;
}

/* Fetches the object's first bytes again, and fails if they differ. */
static wpx_status probe(remote_object *object, object_version *seen, wpx_error *error)
{
    size_t size = min_size(object->head.size, COMPARED_BYTES);
    uint8_t *before = malloc(2 * size + 1);
    if (!before)
        return FAIL_MEMORY(error);
    fetch work = {object, 0, size, before + size};
    reply head = {0};
    wpx_status status = spool_read(&object->head, 0, size, before, error);
    if (status == WPX_OK)
        status = fetch_run(&work, &head, error);
    if (status == WPX_OK && memcmp(before, work.to, min_size(work.got, size)) != 0)
        status = fail_changed(error);
    *seen = head.version;
    free(before);
    return status;
}

/* One move of the date may be a change. A second one, with the same bytes, is the clock. */
static wpx_status test_dates(remote_object *object, object_version last, wpx_error *error)
{
    const object_version *known = &object->version;
    int moves = strcmp(last.modified, known->modified) != 0;
    bool always_now = false;
    for (int count = 0; count < MOST_PROBES; count++) {
        object_version seen;
        if (count > 0 && !watch_sleep(PAUSE))
            return watch_fail(error);
        TRY(probe(object, &seen, error));
        moves += strcmp(seen.modified, last.modified) != 0;
        last = seen;
        bool recent = is_recent(known) && is_recent(&seen);
        always_now = moves >= 2 || (recent && *host_slot(object) == object->host);
        /* A date that lies in the future, and stays there, is the object's own. */
        if (always_now || !recent || (seen.age < -1 && moves == 0))
            break;
    }
    if (always_now)
        *host_slot(object) = object->host;
    object->dates = always_now ? DATES_ALWAYS_NOW : DATES_REAL;
    return WPX_OK;
}

/* One thread tests, and the others wait for its result. */
static wpx_status settle(remote_object *object, const object_version *seen, wpx_error *error)
{
    if (!fork_lock_take_watched(&object->testing_dates))
        return watch_fail(error);
    wpx_status status = object->dates == DATES_UNTESTED ? test_dates(object, *seen, error) : WPX_OK;
    fork_lock_give(&object->testing_dates);
    return status;
}

wpx_status dates_check(remote_object *object, const object_version *seen, wpx_error *error)
{
    const object_version *known = &object->version;
    /* Replicas of one object may have been written at different times. */
    if ((etag_is_strong(known->etag) && etag_is_strong(seen->etag)) || !*known->modified ||
        !*seen->modified || strcmp(known->modified, seen->modified) == 0)
        return WPX_OK;
    TRY(settle(object, seen, error));
    return object->dates == DATES_ALWAYS_NOW ? WPX_OK : fail_changed(error);
}

wpx_status dates_judge(remote_object *object, wpx_error *error)
{
    const object_version *known = &object->version;
    bool doubtful = !etag_is_strong(known->etag) && *known->modified && is_recent(known);
    return doubtful ? settle(object, known, error) : WPX_OK;
}
