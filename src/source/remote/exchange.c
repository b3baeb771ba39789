#include "source/remote/exchange.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/error.h"
#include "base/sizes.h"
#include "source/remote/curl.h"
#include "source/remote/origin.h"
#include "source/remote/transport.h"

#define MOST_REDIRECTS 10
#define RECEIVE_BUFFER (128L * 1024)
#define MOST_HEADER_BYTES MIB
#define LONGEST_CONNECT_TIMEOUT 86400

/* One request and its reply. */
typedef struct hop {
    exchange *work;
    transfer transfer;
    void *headers;
    size_t header_bytes, body_bytes;
    time_t date; /* the server's, or else ours */
    bool ended_by_us, got_cookie;
} hop;

/* Parses a size and moves past its digits. Returns UNKNOWN_SIZE if there are none, or too many. */
static size_t read_size(const char **text)
{
    if (!isdigit((unsigned char)**text))
        return UNKNOWN_SIZE;
    char *end;
    unsigned long long value = strtoull(*text, &end, 10);
    *text = end;
    return value <= INT64_MAX ? (size_t)value : UNKNOWN_SIZE;
}

/* Parses "bytes 0-99/1000"; a star may stand for either side of the slash (RFC 9110, 14.4). */
static void read_content_range(reply *head, const char *text)
{
    const char *total = strchr(text, '/');
    if (strncasecmp(text, "bytes", 5) != 0 || !total++)
        return;
    head->version.size = read_size(&total);
    text += 5 + strspn(text + 5, " =");
    head->first = read_size(&text);
    text += *text == '-';
    size_t last = read_size(&text);
    head->end = last + 1;
    head->has_range = last != UNKNOWN_SIZE && head->first <= last && last < head->version.size;
}

/* Parses a delay, which is in seconds or a date. */
static double read_delay(const char *text)
{
    time_t date = strchr(text, ':') ? curl.getdate(text, NULL) : -1;
    if (date >= 0)
        return difftime(date, time(NULL));
    size_t seconds = read_size(&text);
    return seconds == UNKNOWN_SIZE ? 0 : (double)seconds;
}

/* A value that does not fit counts as not sent. */
static void keep_text(char *to, size_t room, const char *value)
{
    size_t length = strlen(value) < room ? strlen(value) : 0;
    *(char *)mempcpy(to, value, length) = '\0';
}

static void read_header(hop *own, const char *name, const char *value)
{
    reply *head = &own->work->reply;
    if (strcasecmp(name, "content-range") == 0 && head->status != 200)
        read_content_range(head, value);
    else if (strcasecmp(name, "content-length") == 0 && head->status == 200)
        head->version.size = read_size(&value);
    else if (strcasecmp(name, "content-encoding") == 0)
        head->encoded = strcasestr(value, "gzip") || strcasecmp(value, "deflate") == 0 ||
                        strcasecmp(value, "br") == 0 || strcasecmp(value, "zstd") == 0;
    else if (strcasecmp(name, "etag") == 0)
        keep_text(head->version.etag, sizeof head->version.etag, value);
    else if (strcasecmp(name, "last-modified") == 0)
        keep_text(head->version.modified, sizeof head->version.modified, value);
    else if (strcasecmp(name, "x-amz-bucket-region") == 0)
        keep_text(head->bucket_region, sizeof head->bucket_region, value);
    else if (strcasecmp(name, "retry-after") == 0)
        head->retry_after = read_delay(value);
    else if (strcasecmp(name, "date") == 0)
        own->date = curl.getdate(value, NULL);
    else if (strcasecmp(name, "set-cookie") == 0)
        own->got_cookie = true;
}

static size_t on_header(const char *bytes, size_t one, size_t size, void *context)
{
    hop *own = context;
    reply *head = &own->work->reply;
    transfer_note_bytes(&own->transfer);
    own->header_bytes += size;
    char line[512];
    size_t length = min_size(size, sizeof line - 1);
    memcpy(line, bytes, length);
    line[length] = '\0';
    length = strcspn(line, "\r\n");
    while (length > 0 && isspace((unsigned char)line[length - 1]))
        length--;
    line[length] = '\0';
    char *colon = strchr(line, ':');
    if (strncmp(line, "HTTP/", 5) == 0) {
        *head = (reply){.status = strtol(line + strcspn(line, " "), NULL, 10),
                        .version.size = UNKNOWN_SIZE};
        own->date = time(NULL);
    } else if (length == 0) {
        time_t modified = curl.getdate(head->version.modified, NULL);
        head->version.age = modified < 0 || own->date < 0 ? INT64_MAX : own->date - modified;
    } else if (colon) {
        *colon = '\0';
        read_header(own, line, colon + 1 + strspn(colon + 1, " \t"));
    }
    return own->header_bytes <= MOST_HEADER_BYTES ? one * size : 0;
}

static size_t on_body(const char *bytes, size_t one, size_t size, void *context)
{
    hop *own = context;
    exchange *work = own->work;
    reply *head = &work->reply;
    if (head->status == 200 || head->status == 206) {
        own->ended_by_us = !work->take(work->context, head, bytes, size);
    } else {
        size_t kept = min_size(own->body_bytes, sizeof head->body - 1);
        memcpy(head->body + kept, bytes, min_size(size, sizeof head->body - 1 - kept));
        own->body_bytes += size;
        own->ended_by_us = own->body_bytes > 64 * KIB;
    }
    transfer_note_bytes(&own->transfer);
    return own->ended_by_us ? 0 : one * size;
}

static bool add_header(hop *own, const char *text)
{
    void *longer = curl.slist_append(own->headers, text);
    own->headers = longer ? longer : own->headers;
    return longer != NULL;
}

/* As a header, the caller's cookies would be a second Cookie line beside libcurl's. */
static bool add_their_header(hop *own, const char *text)
{
    if (strncasecmp(text, "Cookie:", 7) != 0)
        return add_header(own, text);
    const char *value = text + 7 + strspn(text + 7, " \t");
    return curl.easy_setopt(own->transfer.easy, CURLOPT_COOKIE, value) == CURLE_OK;
}

static bool add_headers(hop *own, const prepared_request *request)
{
    const exchange *work = own->work;
    char range[64], match[sizeof work->reply.version.etag + 16];
    (void)snprintf(range, sizeof range, "Range: bytes=%zu-%zu", work->offset,
                   work->offset + work->size - 1);
    (void)snprintf(match, sizeof match, "If-Match: %s", work->if_match ? work->if_match : "");
    bool added = add_header(own, "Accept-Encoding: identity") &&
                 (work->size == 0 || add_header(own, range)) &&
                 (!work->if_match || add_header(own, match));
    for (size_t i = 0; !work->trail.left_origin && i < request->header_count; i++)
        added = added && add_their_header(own, request->headers[i]);
    return added;
}

/* libcurl's engine decides which of the cookies the URL gets. The empty name only turns it on. */
static void lend_cookies(hop *own)
{
    curl.easy_setopt(own->transfer.easy, CURLOPT_COOKIEFILE, "");
    for (const curl_slist *cookie = own->work->trail.cookies; cookie; cookie = cookie->next)
        curl.easy_setopt(own->transfer.easy, CURLOPT_COOKIELIST, cookie->text);
}

static void take_cookies(hop *own)
{
    trail *way = &own->work->trail;
    curl.slist_free_all(way->cookies);
    way->cookies = NULL;
    way->got_cookies = true;
    curl.easy_getinfo(own->transfer.easy, CURLINFO_COOKIELIST, &way->cookies);
}

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* libcurl reads none of these variables itself. */
static void set_trust(void *easy, const char *bundle)
{
    static const char *const names[] = {"CURL_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"};
    const char *folder = bundle ? NULL : setting("SSL_CERT_DIR");
    for (size_t i = 0; i < COUNT_OF(names) && !bundle; i++)
        bundle = setting(names[i]);
    if (bundle)
        curl.easy_setopt(easy, CURLOPT_CAINFO, bundle);
    if (bundle || folder)
        curl.easy_setopt(easy, CURLOPT_CAPATH, folder);
}

static void set_options(hop *own, const char *url, bool is_key)
{
    void *easy = own->transfer.easy;
    curl.easy_setopt(easy, CURLOPT_URL, url);
    curl.easy_setopt(easy, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
    /* HTTP/2 would put all ranges on one connection, and servers limit each connection's rate. */
    curl.easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl.easy_setopt(easy, CURLOPT_PATH_AS_IS, (long)is_key);
    curl.easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl.easy_setopt(easy, CURLOPT_BUFFERSIZE, RECEIVE_BUFFER);
    curl.easy_setopt(easy, CURLOPT_USERAGENT, "warpix/" WPX_VERSION);
    curl.easy_setopt(easy, CURLOPT_HTTPHEADER, own->headers);
    curl.easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl.easy_setopt(easy, CURLOPT_HEADERDATA, own);
    curl.easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl.easy_setopt(easy, CURLOPT_WRITEDATA, own);
    if (own->work->size == 0)
        curl.easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "");
    const transport_settings *settings = own->work->settings;
    set_trust(easy, settings->ca_bundle);
    if (settings->connect_timeout > 0 && settings->connect_timeout < LONGEST_CONNECT_TIMEOUT)
        curl.easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS,
                         (long)(settings->connect_timeout * 1000) + 1);
    const char *proxy = url_has_scheme(url, "https") ? settings->https_proxy : settings->http_proxy;
    if (proxy) {
        curl.easy_setopt(easy, CURLOPT_PROXY, proxy);
        curl.easy_setopt(easy, CURLOPT_NOPROXY, "");
    }
    if (!is_key)
        lend_cookies(own);
}

/* libcurl's longer messages are not used, since they may quote the URL. */
static wpx_status explain(hop *own, wpx_error *error)
{
    int result = own->transfer.result;
    if (result == CURLE_WRONG_CERTIFICATE_NAME)
        result = CURLE_PEER_FAILED_VERIFICATION;
    long number = 0;
    char text[128];
    curl.easy_getinfo(own->transfer.easy, CURLINFO_OS_ERRNO, &number);
    own->work->passing = result != CURLE_UNSUPPORTED_PROTOCOL && result != CURLE_URL_MALFORMAT &&
                         result != CURLE_PEER_FAILED_VERIFICATION &&
                         result != CURLE_BAD_CONTENT_ENCODING && result != CURLE_SSL_CACERT_BADFILE;
    if (result == CURLE_OUT_OF_MEMORY)
        return FAIL(error, WPX_ERROR_SOURCE, "the transfer ran out of memory");
    if (result == CURLE_OPERATION_TIMEDOUT &&
        seconds_now() - own->transfer.progressed < own->transfer.timeout)
        error_set(error, WPX_ERROR_SOURCE, "timed out while connecting to the server");
    else if (result == CURLE_OPERATION_TIMEDOUT)
        error_set(error, WPX_ERROR_SOURCE, "timed out: the server sent nothing for %g s",
                  own->transfer.timeout);
    else if (result == CURLE_PEER_FAILED_VERIFICATION)
        error_set(error, WPX_ERROR_SOURCE,
                  "the server's TLS certificate could not be verified; if it is from an authority "
                  "of your own, name that in ca_bundle or SSL_CERT_FILE");
    else
        error_set(error, WPX_ERROR_SOURCE, "the transfer failed: %s%s%s",
                  curl.easy_strerror(result), number ? ": " : "",
                  number ? strerror_r((int)number, text, sizeof text) : "");
    if (error)
        error->os_error = result == CURLE_OPERATION_TIMEDOUT ? ETIMEDOUT : (int)number;
    return WPX_ERROR_SOURCE;
}

static wpx_status find_next(hop *own, const char *url, char **next, wpx_error *error)
{
    const char *location = NULL;
    curl.easy_getinfo(own->transfer.easy, CURLINFO_REDIRECT_URL, &location);
    if (!location)
        return WPX_OK;
    if (!url_has_scheme(location, "https") && !url_has_scheme(location, "http"))
        return FAIL(error, WPX_ERROR_SOURCE,
                    "the server redirects to a URL that is neither http nor https");
    if (url_has_scheme(url, "https") && !url_has_scheme(location, "https"))
        return FAIL(error, WPX_ERROR_SOURCE, "the server redirects from https to plain http");
    *next = strdup(location);
    return *next ? WPX_OK : FAIL_MEMORY(error);
}

/* Sets `next` if the reply is a redirect to be followed. */
static wpx_status run_hop(exchange *work, const prepared_request *request, char **next,
                          wpx_error *error)
{
    const char *url = work->trail.url ? work->trail.url : request->url;
    work->reply = (reply){.version.size = UNKNOWN_SIZE};
    curl_enter();
    hop own = {.work = work,
               .transfer = {.easy = curl.easy_init(),
                            .group = url_host_key(url) ^ (uintptr_t)work->group,
                            .most = (size_t)work->settings->max_connections,
                            .timeout = work->settings->timeout}};
    wpx_status status =
        own.transfer.easy && add_headers(&own, request) ? WPX_OK : FAIL_MEMORY(error);
    if (status == WPX_OK)
        set_options(&own, url, !request->follows_redirects);
    curl_leave();
    if (status == WPX_OK)
        status = transport_run(&own.transfer, error);
    curl_enter();
    if (status == WPX_OK && own.got_cookie)
        take_cookies(&own);
    if (status == WPX_OK && own.transfer.result != CURLE_OK && !own.ended_by_us)
        status = explain(&own, error);
    if (status == WPX_OK && request->follows_redirects && work->reply.status / 100 == 3)
        status = find_next(&own, url, next, error);
    curl.easy_cleanup(own.transfer.easy);
    curl.slist_free_all(own.headers);
    curl_leave();
    return status;
}

/* libcurl would hand the caller's headers on to other hosts, so redirects are followed here. */
wpx_status exchange_run(exchange *work, const prepared_request *request, wpx_error *error)
{
    work->passing = false;
    TRY(curl_load(error));
    for (int count = 0; count <= MOST_REDIRECTS; count++) {
        char *next = NULL;
        wpx_status status = run_hop(work, request, &next, error);
        if (!next)
            return status;
        free(work->trail.url);
        work->trail.url = next;
        work->trail.left_origin |= !url_same_origin(request->url, next);
    }
    return FAIL(error, WPX_ERROR_SOURCE, "the server redirects more than %d times", MOST_REDIRECTS);
}
