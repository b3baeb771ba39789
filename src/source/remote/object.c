#include "source/remote/object.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/crew.h"
#include "base/error.h"
#include "base/sizes.h"
#include "source/remote/exchange.h"
#include "source/remote/spool.h"

#define FIRST_PAUSE 0.1
#define LONGEST_PAUSE 20.0
#define LONGEST_RETRY_AFTER 60.0
/* A region and credentials may each need mending, which costs no attempt. */
#define MOST_MENDINGS 3
/* Ends an endless body. */
#define LONGEST_UNANNOUNCED (4096 * MIB)

struct remote_object {
    remote_target *target;
    const void *group;
    bool opened;
    object_version version;
    char version_text[sizeof(object_version) + 32];
    spool head;

    /* Once a server has stopped serving ranges, one thread downloads it all. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool downloading;
    atomic_bool has_whole;
    spool whole;
};

typedef struct fetch {
    remote_object *object;
    size_t offset, size; /* a size of 0 asks for all */
    uint8_t *to;         /* or else */
    spool *kept;

    /* Of the latest attempt. */
    size_t got;
    bool examined;
    bool needs_whole; /* ranges are of no use with this server */
    wpx_error fault;
} fetch;

static wpx_status fail_changed(wpx_error *error)
{
    return FAIL(error, WPX_ERROR_SOURCE, "the object changed while it was being read");
}

static bool is_strong(const char *etag)
{
    return *etag == '"';
}

static bool differ(const char *one, const char *other)
{
    return *one && *other && strcmp(one, other) != 0;
}

static const char *opaque_part(const char *etag)
{
    return strncmp(etag, "W/", 2) == 0 ? etag + 2 : etag;
}

static bool is_other_version(const object_version *known, const reply *head)
{
    const object_version *seen = &head->version;
    if ((seen->size != UNKNOWN_SIZE && !head->encoded && seen->size != known->size) ||
        differ(opaque_part(known->etag), opaque_part(seen->etag)))
        return true;
    /* Replicas of one object may have been written at different times. */
    return !(is_strong(known->etag) && is_strong(seen->etag)) &&
           differ(known->modified, seen->modified);
}

/* Whether the body is to be taken. */
static bool examine(fetch *work, const reply *head)
{
    const remote_object *object = work->object;
    bool ranged = work->size > 0, partial = head->status == 206;
    if (object->opened && is_other_version(&object->version, head))
        fail_changed(&work->fault);
    else if (ranged && (head->encoded || (!partial && !work->kept)))
        work->needs_whole = true;
    else if (partial && (!ranged || !head->has_range || head->first > work->offset ||
                         head->end <= work->offset))
        error_set(&work->fault, WPX_ERROR_SOURCE,
                  "the server sent another range than was asked for");
    else if (partial && !object->opened)
        work->needs_whole = head->version.size == UNKNOWN_SIZE;
    work->examined = true;
    return !work->needs_whole && work->fault.status == WPX_OK;
}

static bool take(void *context, const reply *head, const void *bytes, size_t size)
{
    fetch *work = context;
    if (!work->examined && !examine(work, head))
        return false;
    size_t start = head->first + work->got;
    work->got += size;
    if (head->status == 206 && start + size > head->end) {
        error_set(&work->fault, WPX_ERROR_SOURCE, "the server sent more than it announced");
        return false;
    }
    if (head->status == 200 && work->got > LONGEST_UNANNOUNCED &&
        (head->encoded || head->version.size == UNKNOWN_SIZE)) {
        error_set(&work->fault, WPX_ERROR_LIMIT, "an object of unknown size must end within 4 GiB");
        return false;
    }
    if (work->kept)
        return spool_add(work->kept, bytes, size, &work->fault) == WPX_OK;
    /* Caches may widen a range to their own blocks. */
    size_t from = max_size(start, work->offset);
    size_t end = min_size(start + size, work->offset + work->size);
    if (from < end)
        memcpy(work->to + (from - work->offset), (const uint8_t *)bytes + (from - start),
               end - from);
    return start + size <= work->offset + work->size;
}

/* After a 200 or 206. */
static wpx_status conclude(fetch *work, exchange *attempt, wpx_error *error)
{
    const reply *head = &attempt->reply;
    if (!work->examined)
        examine(work, head);
    if (work->fault.status != WPX_OK)
        return error_copy(error, &work->fault);
    if (work->needs_whole)
        return WPX_OK;
    size_t expected = head->status == 206
                          ? min_size(head->end, work->offset + work->size) - head->first
                      : work->object->opened ? work->object->version.size
                                             : 0;
    attempt->passing = work->got < expected;
    return attempt->passing ? FAIL(error, WPX_ERROR_SOURCE, "the server's reply ended too soon")
                            : WPX_OK;
}

static wpx_status try_once(fetch *work, exchange *attempt, refusal_verdict *verdict,
                           wpx_error *error)
{
    remote_object *object = work->object;
    const reply *head = &attempt->reply;
    *work = (fetch){object, work->offset, work->size, work->to, work->kept};
    if (work->kept)
        spool_clear(work->kept);
    *verdict = REFUSAL_FINAL;
    if (watch_stopped())
        return watch_fail(error);
    prepared_request request;
    TRY(target_prepare(object->target, &request, error));
    wpx_status status = exchange_run(attempt, &request, error);
    if (status != WPX_OK || head->status == 200 || head->status == 206) {
        status = status == WPX_OK ? conclude(work, attempt, error) : status;
        *verdict = attempt->passing ? REFUSAL_PASSING : REFUSAL_FINAL;
    } else if (object->opened && (head->status == 412 || head->status == 416)) {
        status = fail_changed(error);
    } else if (head->status == 416 && work->size > 0) {
        /* It is empty, or the server refuses a range that reaches past its end. */
        work->needs_whole = true;
    } else {
        *verdict = target_judge(object->target, &request,
                                &(refusal){head->status, head->bucket_region, head->body}, error);
        status = WPX_ERROR_SOURCE;
    }
    prepared_free(&request);
    return status;
}

/* Doubles each time. The clock's last digits keep clients that failed together apart. */
static bool pause_after(int attempts, double asked)
{
    double now = seconds_now(), chance = (double)((uint64_t)(now * 1e9) % 1009) / 1009;
    double pause = FIRST_PAUSE * (1 << (attempts < 10 ? attempts - 1 : 9));
    pause = (pause < LONGEST_PAUSE ? pause : LONGEST_PAUSE) * (1 + chance) / 2;
    asked = asked < LONGEST_RETRY_AFTER ? asked : LONGEST_RETRY_AFTER;
    double end = now + (asked > pause ? asked : pause);
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&lock);
    while (now < end && watch_wait(&never, &lock, end - now))
        now = seconds_now();
    pthread_mutex_unlock(&lock);
    return now >= end;
}

static wpx_status persist(fetch *work, reply *head, wpx_error *error)
{
    const remote_object *object = work->object;
    exchange attempt = {.settings = target_settings(object->target),
                        .group = object->group,
                        .offset = work->offset,
                        .size = work->size,
                        .if_match = is_strong(object->version.etag) ? object->version.etag : NULL,
                        .take = take,
                        .context = work};
    wpx_error cause;
    int attempts = 1;
    refusal_verdict verdict;
    for (int mendings = 0; try_once(work, &attempt, &verdict, &cause) != WPX_OK;) {
        if (verdict == REFUSAL_MENDED && mendings++ < MOST_MENDINGS)
            continue;
        if (verdict != REFUSAL_PASSING || attempts >= attempt.settings->max_attempts) {
            size_t length = strlen(cause.message);
            if (attempts > 1 && verdict == REFUSAL_PASSING)
                (void)snprintf(cause.message + length, sizeof cause.message - length,
                               " (after %d attempts)", attempts);
            return error_copy(error, &cause);
        }
        if (!pause_after(attempts++, attempt.reply.retry_after))
            return watch_fail(error);
    }
    *head = attempt.reply;
    return WPX_OK;
}

static wpx_status fetch_head(remote_object *object, size_t size, wpx_error *error)
{
    reply head = {0};
    fetch work = {object, .size = size, .kept = &object->head};
    TRY(persist(&work, &head, error));
    if (work.needs_whole) {
        work.size = 0;
        TRY(persist(&work, &head, error));
    }
    object->version = head.version;
    if (head.status == 200)
        object->version.size = object->head.size;
    const char *etag = head.version.etag;
    (void)snprintf(object->version_text, sizeof object->version_text, "%zu %.255s %.63s",
                   object->version.size, opaque_part(etag),
                   is_strong(etag) ? "" : head.version.modified);
    object->opened = true;
    return WPX_OK;
}

wpx_status object_open(const char *url, wpx_storage *storage, size_t head, remote_object **object,
                       object_facts *facts, wpx_error *error)
{
    remote_object *made = malloc(sizeof *made);
    if (!made)
        return FAIL_MEMORY(error);
    *made = (remote_object){
        .group = storage, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    wpx_status status = target_open(url, storage, &made->target, error);
    if (status == WPX_OK)
        status = fetch_head(made, head, error);
    if (status != WPX_OK) {
        object_close(made);
        return status;
    }
    *facts = (object_facts){made->version.size, made->head.size,
                            (size_t)target_settings(made->target)->max_connections};
    *object = made;
    return WPX_OK;
}

const char *object_version_text(const remote_object *object)
{
    return object->version_text;
}

void object_close(remote_object *object)
{
    if (object->target)
        target_close(object->target);
    spool_clear(&object->head);
    spool_clear(&object->whole);
    free(object);
}

static wpx_status download(remote_object *object, wpx_error *error)
{
    pthread_mutex_lock(&object->lock);
    while (object->downloading && watch_wait(&object->changed, &object->lock, 1)) {
    }
    bool cancelled = object->downloading, mine = !cancelled && !object->has_whole;
    object->downloading |= mine;
    pthread_mutex_unlock(&object->lock);
    if (!mine)
        return cancelled ? watch_fail(error) : WPX_OK;
    reply head = {0};
    wpx_status status = persist(&(fetch){object, .kept = &object->whole}, &head, error);
    if (status == WPX_OK && object->whole.size != object->version.size)
        status = fail_changed(error);
    pthread_mutex_lock(&object->lock);
    object->downloading = false;
    atomic_store(&object->has_whole, status == WPX_OK);
    pthread_cond_broadcast(&object->changed);
    pthread_mutex_unlock(&object->lock);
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
        TRY(persist(&work, &head, error));
        if (work.needs_whole)
            TRY(download(object, error));
        else
            done = min_size(head.end - offset, size);
    }
    return WPX_OK;
}
