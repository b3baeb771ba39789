#include "source/remote/storage.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/sizes.h"
#include "source/remote/url.h"

enum { DEFAULT_CONNECTIONS = 64 };

static wpx_storage defaults = {.references = 1};

int storage_connections(const wpx_storage *storage)
{
    int asked = storage ? storage->options.max_connections : 0;
    return asked ? asked : DEFAULT_CONNECTIONS;
}

const char *storage_version_in(const wpx_storage *storage, const char *url)
{
    return storage && storage->options.version_aware ? strstr(url, VERSION_QUERY) : NULL;
}

wpx_storage *storage_retain(wpx_storage *storage)
{
    storage = storage ? storage : &defaults;
    atomic_fetch_add(&storage->references, 1);
    return storage;
}

/* Messages leave the header out, as it may be a secret. */
static wpx_status check_header(const char *header, size_t index, wpx_error *error)
{
    static const char *const ours[] = {"Range:", "If-Match:"};
    size_t name = header ? strspn(header, ALPHANUMERIC "!#$%&'*+-.^_`|~") : 0;
    if (name == 0 || header[name] != ':')
        return FAIL(error, WPX_ERROR_ARGUMENT, "header %zu is not of the form \"Name: value\"",
                    index);
    if (!text_is_line(header))
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "header %zu has a line break or another control character", index);
    for (size_t i = 0; i < sizeof ours / sizeof *ours; i++)
        if (strncasecmp(header, ours[i], name + 1) == 0)
            return FAIL(error, WPX_ERROR_ARGUMENT, "warpix sets the header %.*s itself", (int)name,
                        ours[i]);
    return WPX_OK;
}

static bool is_set(const char *text)
{
    return text && *text;
}

static wpx_status check_options(const wpx_storage_options *options, wpx_error *error)
{
    if (options->max_attempts < 0 || options->max_connections < 0)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "max_attempts and max_connections must not be negative");
    if (!isfinite(options->timeout) || options->timeout < 0 ||
        !isfinite(options->connect_timeout) || options->connect_timeout < 0)
        return FAIL(error, WPX_ERROR_ARGUMENT, "timeout must be a positive number of seconds");
    if (is_set(options->key) != is_set(options->secret) ||
        (is_set(options->token) && !is_set(options->key)))
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "key and secret go together, and a token needs both");
    const wpx_switch switches[] = {options->s3_fips, options->s3_dualstack, options->s3_accelerate,
                                   options->ignore_aws_endpoints};
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if ((unsigned)switches[i] > WPX_SWITCH_ON)
            return FAIL(error, WPX_ERROR_ARGUMENT, "%d is not a wpx_switch", (int)switches[i]);
    if ((unsigned)options->s3_addressing > WPX_S3_ADDRESSING_VIRTUAL)
        return FAIL(error, WPX_ERROR_ARGUMENT, "%d is not a wpx_s3_addressing",
                    (int)options->s3_addressing);
    if (options->header_count > 0 && !options->headers)
        return FAIL(error, WPX_ERROR_ARGUMENT, "header_count is set, but headers is NULL");
    for (size_t i = 0; i < options->header_count; i++)
        TRY(check_header(options->headers[i], i, error));
    return WPX_OK;
}

static void own(const char **text, bool *complete)
{
    bool wanted = is_set(*text);
    *text = wanted ? strdup(*text) : NULL;
    *complete = *complete && (*text || !wanted);
}

#define OPTION_TEXTS(o)                                                                            \
    {&(o).key,          &(o).secret,    &(o).token,      &(o).profile,    &(o).region,             \
     &(o).endpoint_url, &(o).ca_bundle, &(o).http_proxy, &(o).https_proxy}

static bool own_texts(wpx_storage_options *options)
{
    bool complete = true;
    const char **texts[] = OPTION_TEXTS(*options);
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        own(texts[i], &complete);
    const char **headers = (const char **)calloc(options->header_count + 1, sizeof *headers);
    if (!headers)
        options->header_count = 0;
    for (size_t i = 0; i < options->header_count; i++) {
        headers[i] = options->headers[i];
        own(&headers[i], &complete);
    }
    options->headers = headers;
    return complete && headers;
}

static void storage_free(wpx_storage *storage)
{
    const char **texts[] = OPTION_TEXTS(storage->options);
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        free((void *)*texts[i]);
    for (size_t i = 0; i < storage->options.header_count; i++)
        free((void *)storage->options.headers[i]);
    free((void *)storage->options.headers);
    aws_setup_release(storage->aws);
    aws_keys_free(&storage->credentials.keys);
    free(storage);
}

wpx_status wpx_storage_make(const wpx_storage_options *options, wpx_storage **storage,
                            wpx_error *error)
{
    error_clear(error);
    if (!storage)
        return FAIL(error, WPX_ERROR_ARGUMENT, "storage is NULL");
    *storage = NULL;
    wpx_storage_options known = {0};
    if (options && options->struct_size <= sizeof options->struct_size)
        return FAIL(error, WPX_ERROR_ARGUMENT, "struct_size is %zu; set it with WPX_INIT",
                    options->struct_size);
    if (options)
        memcpy(&known, options, min_size(options->struct_size, sizeof known));
    TRY(check_options(&known, error));
    wpx_storage *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_MEMORY(error);
    atomic_init(&made->references, 1);
    made->options = known;
    if (!own_texts(&made->options)) {
        storage_free(made);
        return FAIL_MEMORY(error);
    }
    *storage = made;
    return WPX_OK;
}

void wpx_storage_release(wpx_storage *storage)
{
    if (!storage || atomic_fetch_sub(&storage->references, 1) > 1)
        return;
    if (storage->options.release)
        storage->options.release(storage->options.user);
    storage_free(storage);
}
