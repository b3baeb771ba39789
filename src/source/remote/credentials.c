#include "source/remote/credentials.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "source/remote/storage.h"
#include "source/remote/url.h"

enum { RENEWAL_MARGIN = 300 }; /* seconds */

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

static wpx_status ask(const wpx_storage_options *options, aws_keys *keys, int64_t *expires,
                      wpx_error *error)
{
    wpx_credentials given = WPX_INIT(wpx_credentials);
    wpx_error said = {0};
    if (!options->credentials(options->user, &given, &said)) {
        error_set(error, WPX_ERROR_SOURCE, "cannot get credentials: %.900s",
                  *said.message ? said.message : "the callback failed");
        error->os_error = said.os_error;
        return WPX_ERROR_SOURCE;
    }
    *expires = given.expires;
    return aws_keys_make(keys, given.key, given.secret, given.token, "the callback", error);
}

/* Halfway through a short life, so that not every request asks. */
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

/* Lets go of the lock while the callback runs. */
static void renew(wpx_storage *storage)
{
    credential_cache *cache = &storage->credentials;
    cache->asking = getpid();
    storage_unlock();
    aws_keys keys = {0};
    int64_t expires = 0;
    wpx_error failure = {0};
    wpx_status status = ask(&storage->options, &keys, &expires, &failure);
    storage_lock();
    cache->failure = failure;
    if (status == WPX_OK) {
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
    }
    cache->generation++;
    cache->asking = 0;
    storage_wake();
}

wpx_status credentials_get(wpx_storage *storage, credential_lease *lease, wpx_error *error)
{
    const credential_cache *cache = &storage->credentials;
    storage_lock();
    uint64_t before = cache->generation;
    if (!serves_until(cache, cache->renew_at)) {
        if (cache->asking != getpid())
            renew(storage);
        else if (!serves_until(cache, cache->expires))
            while (cache->generation == before)
                storage_wait();
    }
    *lease = (credential_lease){.generation = cache->generation, .repeated = cache->repeated};
    const aws_keys *keys = &cache->keys;
    wpx_status status = cache->generation != before && cache->failure.status != WPX_OK
                            ? error_copy(error, &cache->failure)
                            : aws_keys_make(&lease->keys, keys->key, keys->secret, keys->token,
                                            "the callback", error);
    storage_unlock();
    return status;
}

void credentials_refuse(wpx_storage *storage, uint64_t generation)
{
    storage_lock();
    storage->credentials.refused |= generation == storage->credentials.generation;
    storage_unlock();
}
