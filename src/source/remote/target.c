#include "source/remote/target.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "source/remote/refusal.h"
#include "source/remote/s3.h"
#include "source/remote/storage.h"
#include "source/remote/url.h"

enum { DEFAULT_ATTEMPTS = 5, DEFAULT_TIMEOUT = 30 };

struct remote_target {
    wpx_storage *storage;
    transport_settings settings;
    char *url; /* NULL for an object in S3 */
    s3_object s3;
};

/* What cannot stand in a URL is escaped, as a browser would; escapes that it has are left alone. */
static wpx_status open_http(remote_target *target, const char *url, wpx_error *error)
{
    const char *host = url_after_http(url);
    if (!host)
        return FAIL(error, WPX_ERROR_ARGUMENT, "a URL must start with s3://, http:// or https://");
    const char *path = host + strcspn(host, "/?#");
    if (path == host)
        return FAIL(error, WPX_ERROR_SOURCE, "the URL has no host");
    if (!text_is_line(url))
        return FAIL(error, WPX_ERROR_SOURCE, "the URL has a line break or a control character");
    char *escaped = url_escape(path, "!#$%&'()*+,-./:;=?@[\\]^_`{|}~");
    target->url = escaped ? text_format("%.*s%s", (int)(path - url), url, escaped) : NULL;
    free(escaped);
    return target->url ? WPX_OK : FAIL_MEMORY(error);
}

static wpx_status open_s3(remote_target *target, const char *name, wpx_error *error)
{
    TRY(s3_open(&target->s3, name, target->storage, error));
    const aws_setup *setup = target->s3.setup;
    if (!target->settings.ca_bundle)
        target->settings.ca_bundle = setup->ca_bundle;
    if (!target->storage->options.max_attempts && setup->max_attempts)
        target->settings.max_attempts = setup->max_attempts;
    return WPX_OK;
}

wpx_status target_open(const char *url, wpx_storage *storage, remote_target **target,
                       wpx_error *error)
{
    *target = NULL;
    remote_target *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_MEMORY(error);
    made->storage = storage_retain(storage);
    const wpx_storage_options *options = &made->storage->options;
    made->settings = (transport_settings){
        .ca_bundle = options->ca_bundle,
        .max_attempts = options->max_attempts ? options->max_attempts : DEFAULT_ATTEMPTS,
        .max_connections = storage_connections(storage),
        .http_proxy = options->http_proxy,
        .https_proxy = options->https_proxy,
        .connect_timeout = options->connect_timeout,
        .max_spool_bytes = options->max_spool_bytes,
        .timeout = options->timeout > 0 ? options->timeout : DEFAULT_TIMEOUT};
    const char *name = url_after(url, "s3");
    wpx_status status = name ? open_s3(made, name, error) : open_http(made, url, error);
    if (status == WPX_OK)
        *target = made;
    else
        target_close(made);
    return status;
}

void target_close(remote_target *target)
{
    if (!target)
        return;
    s3_close(&target->s3);
    wpx_storage_release(target->storage);
    free(target->url);
    free(target);
}

const transport_settings *target_settings(const remote_target *target)
{
    return &target->settings;
}

bool prepared_add(prepared_request *request, char *header)
{
    size_t size = (request->header_count + 1) * sizeof header;
    char **grown = header ? (char **)realloc((void *)request->headers, size) : NULL;
    if (!grown) {
        free(header);
        return false;
    }
    request->headers = grown;
    grown[request->header_count++] = header;
    return true;
}

static wpx_status prepare(remote_target *target, prepared_request *request, wpx_error *error)
{
    const wpx_storage_options *options = &target->storage->options;
    for (size_t i = 0; i < options->header_count; i++) {
        const char *header = options->headers[i], *value = strchr(header, ':') + 1;
        /* libcurl would drop an empty one after it had been signed. */
        if (value[strspn(value, " \t")] && !prepared_add(request, strdup(header)))
            return FAIL_MEMORY(error);
    }
    if (!target->url)
        return s3_prepare(&target->s3, request, error);
    request->follows_redirects = true;
    request->url = strdup(target->url);
    return request->url ? WPX_OK : FAIL_MEMORY(error);
}

wpx_status target_prepare(remote_target *target, prepared_request *request, wpx_error *error)
{
    *request = (prepared_request){0};
    wpx_status status = prepare(target, request, error);
    if (status != WPX_OK)
        prepared_free(request);
    return status;
}

void prepared_free(prepared_request *request)
{
    for (size_t i = 0; i < request->header_count; i++)
        free(request->headers[i]);
    free((void *)request->headers);
    free(request->url);
    *request = (prepared_request){0};
}

refusal_verdict target_judge(remote_target *target, const prepared_request *request,
                             const refusal *reply, wpx_error *error)
{
    return target->url ? refusal_describe(reply, NULL, error)
                       : s3_judge(&target->s3, request, reply, error);
}
