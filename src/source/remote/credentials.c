#include "source/remote/credentials.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/error.h"
#include "base/io_pool.h"
#include "source/remote/storage.h"
#include "source/remote/url.h"

enum { RENEWAL_MARGIN = 300, ABSENCE_LASTS = 60 }; /* seconds */

wpx_status aws_keys_make(aws_keys *keys, const char *key, const char *secret, const char *token,
                         const char *origin, wpx_error *error)
{
    *keys = (aws_keys){0};
    if (!key || !*key || !secret || !*secret)
        return FAIL(error, WPX_ERROR_SOURCE, "the credentials from %s lack the %s", origin,
                    key && *key ? "secret key" : "access key");
    bool has_token = token && *token;
    if (!text_is_line(key) || !text_is_line(secret) || (has_token && !text_is_line(token)))
        return FAIL(error, WPX_ERROR_SOURCE,
                    "the credentials from %s have a line break or another control character",
                    origin);
    *keys = (aws_keys){strdup(key), strdup(secret), has_token ? strdup(token) : NULL};
    if (keys->key && keys->secret && (keys->token || !has_token))
        return WPX_OK;
    aws_keys_free(keys);
    return FAIL_MEMORY(error);
}

void aws_keys_free(aws_keys *keys)
{
    free(keys->key);
    free(keys->secret);
    free(keys->token);
    *keys = (aws_keys){0};
}

static bool same_keys(const aws_keys *a, const aws_keys *b)
{
    return a->key && b->key && strcmp(a->key, b->key) == 0 &&
           strcmp(a->token ? a->token : "", b->token ? b->token : "") == 0;
}

/* One call of a callback. It holds references to both, and so may outlast a cancelled read. */
typedef struct renewal {
    wpx_storage *storage;
    aws_setup *setup;
} renewal;

static credential_cache *cache_of(wpx_storage *storage, aws_setup *setup)
{
    return storage->options.credentials ? &storage->credentials : &setup->found;
}

static wpx_status ask(const renewal *work, aws_keys *keys, int64_t *expires, wpx_error *error)
{
    const wpx_storage_options *options = &work->storage->options;
    bool instance_role = work->setup->source == KEYS_OF_INSTANCE;
    wpx_credentials given = WPX_INIT(wpx_credentials);
    wpx_error said = {0};
    if (options->credentials
            ? !options->credentials(options->user, &given, &said)
            : !options->find_credentials(options->user, instance_role, &given, &said)) {
        error_set(error, WPX_ERROR_SOURCE, "cannot get credentials: %.900s",
                  *said.message ? said.message : "the callback failed");
        error->os_error = said.os_error;
        return WPX_ERROR_SOURCE;
    }
    if (!options->credentials && !given.key)
        return WPX_OK;
    *expires = given.expires;
    return aws_keys_make(keys, given.key, given.secret, given.token, "the callback", error);
}

/* Returns when to renew keys: halfway through a short life, so that not every request asks. */
static int64_t renewal_time(int64_t expires)
{
    int64_t now = time(NULL);
    if (expires < now + 2)
        return now + 1;
    int64_t half = (expires - now) / 2;
    return expires - (half < RENEWAL_MARGIN ? half : RENEWAL_MARGIN);
}

static bool serves_until(const credential_cache *cache, int64_t limit)
{
    return cache->keys.key && !cache->refused && (!limit || time(NULL) < limit);
}

static void note_answer(credential_cache *cache, aws_keys keys, int64_t expires,
                        const wpx_error *failure)
{
    cache->failure = *failure;
    cache->absent = false;
    if (keys.key) {
        cache->repeated = cache->refused && same_keys(&keys, &cache->keys);
        cache->refused = false;
        aws_keys_free(&cache->keys);
        cache->keys = keys;
        cache->expires = expires;
        cache->renew_at = expires ? renewal_time(expires) : 0;
    } else if (serves_until(cache, cache->expires)) {
        /* A passing fault of the issuer fails no read while the old keys last. */
        cache->failure = (wpx_error){0};
        cache->renew_at = renewal_time(cache->expires);
    } else if (failure->status == WPX_OK) {
        aws_keys_free(&cache->keys);
        cache->absent = true;
        cache->renew_at = time(NULL) + ABSENCE_LASTS;
    }
    cache->generation++;
}

static void renew(void *context)
{
    renewal *work = context;
    aws_keys keys = {0};
    int64_t expires = 0;
    wpx_error failure = {0};
    (void)ask(work, &keys, &expires, &failure);
    lock_take(STORAGE_LOCK);
    note_answer(cache_of(work->storage, work->setup), keys, expires, &failure);
    claim_end(&work->storage->asking);
    lock_leave(STORAGE_LOCK);
}

static void renewal_free(void *context)
{
    renewal *work = context;
    aws_setup_release(work->setup);
    wpx_storage_release(work->storage);
    free(work);
}

/* Lets go of the lock while the callback runs. */
static wpx_status run_renewal(wpx_storage *storage, aws_setup *setup, wpx_error *error)
{
    renewal *work = malloc(sizeof *work);
    if (!work)
        return FAIL_MEMORY(error);
    *work = (renewal){storage_retain(storage), setup};
    atomic_fetch_add(&setup->references, 1);
    claim_begin(&storage->asking);
    lock_leave(STORAGE_LOCK);
    bool ended = true;
    /* Without `release`, the callback's data may go as soon as the call has returned. */
    if (storage->options.release)
        ended = watch_run(renew, renewal_free, work);
    else
        renew(work);
    if (ended)
        renewal_free(work);
    lock_take(STORAGE_LOCK);
    return ended ? WPX_OK : watch_fail(error);
}

/* Renews the keys if that is due. The caller holds the lock. A failure holds for the rest of its
 * call, or each file of a batch would ask. */
static wpx_status make_current(wpx_storage *storage, aws_setup *setup, wpx_error *error)
{
    credential_cache *cache = cache_of(storage, setup);
    if (serves_until(cache, cache->renew_at) || (cache->absent && time(NULL) < cache->renew_at))
        return WPX_OK;
    uint64_t before = cache->generation, call = watch_serial();
    bool failed_already = call && call == cache->failed_call && cache->failure.status != WPX_OK;
    while (!failed_already && cache->generation == before) {
        if (!claim_holds(&storage->asking))
            TRY(run_renewal(storage, setup, error));
        else if (serves_until(cache, cache->expires))
            return WPX_OK;
        else if (!claim_wait(&storage->asking, STORAGE_LOCK))
            return watch_fail(error);
    }
    if (cache->failure.status == WPX_OK)
        return WPX_OK;
    cache->failed_call = call;
    return error_copy(error, &cache->failure);
}

wpx_status credentials_get(wpx_storage *storage, aws_setup *setup, credential_lease *lease,
                           wpx_error *error)
{
    const credential_cache *cache = cache_of(storage, setup);
    lock_take(STORAGE_LOCK);
    wpx_status status = make_current(storage, setup, error);
    *lease = (credential_lease){.generation = cache->generation, .repeated = cache->repeated};
    const aws_keys *keys = &cache->keys;
    if (status == WPX_OK && !cache->absent)
        status = aws_keys_make(&lease->keys, keys->key, keys->secret, keys->token, "the callback",
                               error);
    lock_leave(STORAGE_LOCK);
    return status;
}

void credentials_refuse(wpx_storage *storage, aws_setup *setup, uint64_t generation)
{
    credential_cache *cache = cache_of(storage, setup);
    lock_take(STORAGE_LOCK);
    cache->refused |= generation == cache->generation;
    lock_leave(STORAGE_LOCK);
}
