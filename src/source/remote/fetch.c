#include "source/remote/fetch.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/sizes.h"

#define FIRST_PAUSE 0.1
#define LONGEST_PAUSE 20.0
#define LONGEST_RETRY_AFTER 60.0
/* A region and credentials may each need mending, which costs no attempt. */
#define MOST_MENDINGS 4
/* The defaults of max_spool_bytes. Whole slides reach tens of GB; an endless body has no size. */
#define LARGEST_ANNOUNCED ((uint64_t)64 << 30)
#define LARGEST_UNANNOUNCED ((uint64_t)4 << 30)
#define SIGNATURE_BYTES 256

wpx_status fail_changed(wpx_error *error)
{
    return FAIL(error, WPX_ERROR_SOURCE, "the object changed while it was being read");
}

const char *etag_opaque_part(const char *etag)
{
    return strncmp(etag, "W/", 2) == 0 ? etag + 2 : etag;
}

static bool is_other_version(const object_version *known, const reply *head)
{
    const object_version *seen = &head->version;
    return (seen->size != UNKNOWN_SIZE && !head->encoded && seen->size != known->size) ||
           (*known->etag && *seen->etag &&
            strcmp(etag_opaque_part(known->etag), etag_opaque_part(seen->etag)) != 0);
}

/* Checks a reply's head, and returns whether the body is to be taken. */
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

/* Whether to go on with a reply that brings more than a range. It is asked as the bytes arrive. */
static bool wants_more(fetch *work, const reply *head)
{
    const object_wish *wish = &work->object->wish;
    if (work->got < SIGNATURE_BYTES)
        return true;
    if (!work->object->opened && !work->recognised && wish->recognises) {
        uint8_t start[SIGNATURE_BYTES];
        if (spool_read(work->kept, 0, sizeof start, start, &work->fault) != WPX_OK)
            return false;
        work->recognised = wish->recognises(start, sizeof start);
        work->cut_short = !work->recognised;
    }
    size_t enough = wish->enough && !work->object->opened ? wish->enough : SIZE_MAX;
    work->cut_short |= work->got >= enough;
    if (work->cut_short)
        return false;
    size_t announced = head->status == 206 ? head->end
                       : head->encoded     ? UNKNOWN_SIZE
                                           : head->version.size;
    uint64_t limit = target_settings(work->object->target)->max_spool_bytes;
    limit = limit ? limit : announced == UNKNOWN_SIZE ? LARGEST_UNANNOUNCED : LARGEST_ANNOUNCED;
    if ((announced == UNKNOWN_SIZE ? work->got : min_size(announced, enough)) <= limit)
        return true;
    error_set(&work->fault, WPX_ERROR_LIMIT,
              "the server sends only the whole object, which has more than %" PRIu64
              " bytes; max_spool_bytes in the storage options raises this limit",
              limit);
    return false;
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
    if (work->kept)
        return spool_add(work->kept, bytes, size, &work->fault) == WPX_OK &&
               ((head->status == 206 && work->got <= work->size) || wants_more(work, head));
    /* Caches may widen a range to their own blocks. */
    size_t from = max_size(start, work->offset);
    size_t end = min_size(start + size, work->offset + work->size);
    if (from < end)
        memcpy(work->to + (from - work->offset), (const uint8_t *)bytes + (from - start),
               end - from);
    return start + size <= work->offset + work->size;
}

/* Judges an attempt that got a 200 or 206. */
static wpx_status conclude(fetch *work, exchange *attempt, wpx_error *error)
{
    const reply *head = &attempt->reply;
    if (!work->examined)
        examine(work, head);
    if (work->fault.status != WPX_OK)
        return error_copy(error, &work->fault);
    if (work->needs_whole || work->cut_short)
        return WPX_OK;
    size_t expected = head->status == 206
                          ? min_size(head->end, work->offset + work->size) - head->first
                      : work->object->opened ? work->object->version.size
                                             : 0;
    attempt->passing = work->got < expected;
    return attempt->passing ? FAIL(error, WPX_ERROR_SOURCE, "the server's reply ended too soon")
                            : WPX_OK;
}

/* What a fetch has tried so far. */
typedef struct history {
    int attempts, mendings;
    int lost_targets;    /* kept ends of redirects that failed it */
    bool omits_if_match; /* after a refusal that may be due to that header */
    long doubted_status; /* of that refusal */
} history;

static wpx_status ask_server(fetch *work, exchange *attempt, refusal_verdict *verdict,
                             wpx_error *error)
{
    remote_object *object = work->object;
    const reply *head = &attempt->reply;
    prepared_request request;
    TRY(target_prepare(object->target, &request, error));
    wpx_status status = exchange_run(attempt, &request, error);
    if (status != WPX_OK || head->status == 200 || head->status == 206) {
        status = status == WPX_OK ? conclude(work, attempt, error) : status;
        *verdict = attempt->passing ? REFUSAL_PASSING : REFUSAL_FINAL;
    } else if (object->opened && (head->status == 412 || head->status == 416)) {
        status = fail_changed(error);
    } else if (head->status == 416 && work->size > 0) {
        /* The object is empty, or the server refuses a range that reaches past its end. */
        work->needs_whole = true;
    } else {
        *verdict = target_judge(object->target, &request,
                                &(refusal){head->status, head->bucket_region, head->body}, error);
        status = WPX_ERROR_SOURCE;
    }
    prepared_free(&request);
    return status;
}

/* Many servers that cannot compare ETags say so with one of these. */
static bool may_blame_if_match(long status)
{
    return status == 400 || status == 405 || status == 412 || status == 417 || status == 501;
}

/* Chooses what the attempt after a failed one does differently. Says whether it gives up the kept
 * end of the redirects, which `used_kept` says that it has tried. */
static bool change_course(history *past, const exchange *attempt, bool used_kept,
                          refusal_verdict *verdict)
{
    long status = attempt->reply.status;
    bool doubts_match = attempt->if_match && status >= 400;
    if (*verdict == REFUSAL_PASSING) {
        past->omits_if_match |= doubts_match && past->attempts > 1;
        return used_kept && (past->attempts > 1 || attempt->settings->max_attempts <= 2);
    }
    if (*verdict == REFUSAL_MENDED) {
        *verdict = past->mendings++ < MOST_MENDINGS ? REFUSAL_MENDED : REFUSAL_FINAL;
        return false;
    }
    if (doubts_match && status != 404 && (!used_kept || may_blame_if_match(status))) {
        past->omits_if_match = true;
        past->doubted_status = status;
        *verdict = REFUSAL_MENDED;
        return false;
    }
    /* An expired target may also answer with a login page, which looks like another object. */
    if (used_kept) {
        past->lost_targets++;
        *verdict = REFUSAL_MENDED;
    }
    return used_kept;
}

static wpx_status try_once(fetch *work, history *past, exchange *attempt, refusal_verdict *verdict,
                           wpx_error *error)
{
    remote_object *object = work->object;
    *work = (fetch){object, work->offset, work->size, work->to, work->kept};
    if (work->kept)
        spool_clear(work->kept);
    *verdict = REFUSAL_FINAL;
    if (watch_stopped())
        return watch_fail(error);
    const char *etag = object->version.etag;
    bool matches = etag_is_strong(etag) && !past->omits_if_match && !object->refuses_if_match;
    attempt->if_match = matches ? etag : NULL;
    attempt->reply.status = 0;
    /* After two, the targets may be good for one request each. */
    wpx_status status =
        trail_begin(&object->trail, past->lost_targets >= 2, &attempt->trail, error);
    bool used_kept = attempt->trail.url != NULL;
    if (status == WPX_OK)
        status = ask_server(work, attempt, verdict, error);
    /* The login page of an expired target may have no size or ETag that gives it away. */
    if (status == WPX_OK && used_kept && work->needs_whole)
        status = FAIL(error, WPX_ERROR_SOURCE, "the redirect's target no longer serves ranges");
    /* Only the same ETag shows that a 412 was not about a change. */
    if (status == WPX_OK && past->doubted_status == 412 && !*attempt->reply.version.etag)
        status = fail_changed(error);
    if (status == WPX_OK && past->omits_if_match)
        object->refuses_if_match = true;
    trail_outcome outcome = status == WPX_OK ? TRAIL_SERVED : TRAIL_UNSURE;
    if (status == WPX_ERROR_SOURCE && change_course(past, attempt, used_kept, verdict))
        outcome = TRAIL_GIVEN_UP;
    trail_end(&object->trail, &attempt->trail, outcome);
    return status;
}

/* Pauses before a retry, twice as long each time. The clock's last digits keep clients that failed
 * together apart. */
static bool pause_after(int attempts, double asked)
{
    double now = seconds_now(), chance = (double)((uint64_t)(now * 1e9) % 1009) / 1009;
    double pause = FIRST_PAUSE * (1 << (attempts < 10 ? attempts - 1 : 9));
    pause = (pause < LONGEST_PAUSE ? pause : LONGEST_PAUSE) * (1 + chance) / 2;
    asked = asked < LONGEST_RETRY_AFTER ? asked : LONGEST_RETRY_AFTER;
    return watch_sleep(asked > pause ? asked : pause);
}

wpx_status fetch_run(fetch *work, reply *head, wpx_error *error)
{
    const remote_object *object = work->object;
    exchange attempt = {.settings = target_settings(object->target),
                        .group = object->group,
                        .offset = work->offset,
                        .size = work->size,
                        .take = take,
                        .context = work};
    history past = {.attempts = 1};
    wpx_error cause;
    refusal_verdict verdict;
    while (try_once(work, &past, &attempt, &verdict, &cause) != WPX_OK) {
        if (verdict == REFUSAL_MENDED)
            continue;
        if (verdict != REFUSAL_PASSING || past.attempts >= attempt.settings->max_attempts) {
            size_t length = strlen(cause.message);
            if (past.attempts > 1 && verdict == REFUSAL_PASSING)
                (void)snprintf(cause.message + length, sizeof cause.message - length,
                               " (after %d attempts)", past.attempts);
            return error_copy(error, &cause);
        }
        if (!pause_after(past.attempts++, attempt.reply.retry_after))
            return watch_fail(error);
    }
    *head = attempt.reply;
    return WPX_OK;
}
