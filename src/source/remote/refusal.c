#include "source/remote/refusal.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "source/remote/url.h"

enum { LONGEST_CODE = 40 };

typedef struct cause {
    const char *code; /* S3's, or NULL to match the status */
    long status;
    const char *meaning;
    int os_error;
    bool passes;
} cause;

static const cause causes[] = {
    {"NoSuchKey", 0, "no such object", ENOENT},
    {"NoSuchVersion", 0, "no such version of the object", ENOENT},
    {"NoSuchBucket", 0, "no such bucket", ENOENT},
    {"InvalidAccessKeyId", 0, "the server does not know the access key", EACCES},
    {"SignatureDoesNotMatch", 0, "the signature is wrong: check the secret key", EACCES},
    {"ExpiredToken", 0, "the credentials have expired", EACCES},
    {"TokenRefreshRequired", 0, "the credentials have expired", EACCES},
    {"InvalidToken", 0, "the session token is not valid", EACCES},
    {"RequestTimeTooSkewed", 0, "this machine's clock is too far from the server's", EACCES},
    {"InvalidObjectState", 0, "the object is archived, and must be restored first", EACCES},
    {"PermanentRedirect", 0, "the bucket is elsewhere: check region and endpoint_url"},
    {"AuthorizationHeaderMalformed", 0, "the server rejects the region or the access key"},
    {"RequestTimeout", 0, "the server timed out", 0, true},
    {"SlowDown", 0, "the server is throttling requests", 0, true},
    {NULL, 401, "access denied", EACCES},
    {NULL, 403, "access denied", EACCES},
    {NULL, 404, "not found", ENOENT},
    {NULL, 407, "the proxy denied access", EACCES},
    {NULL, 408, "the server timed out", 0, true},
    {NULL, 410, "not found", ENOENT},
    {NULL, 429, "the server is throttling requests", 0, true},
    {NULL, 501, "the server does not support the request"},
    {NULL, 503, "the server is unavailable", 0, true},
    {NULL, 504, "the server timed out", 0, true},
    {NULL, 505, "the server does not support HTTP/1.1"},
};

void refusal_field(const refusal *reply, const char *element, char *text, size_t capacity)
{
    char tag[32];
    int tag_length = snprintf(tag, sizeof tag, "<%s>", element);
    const char *start = strstr(reply->body, tag);
    start = start ? start + tag_length : "";
    size_t length = strcspn(start, "<");
    if (length >= capacity || !start[length])
        length = 0;
    memcpy(text, start, length);
    text[length] = '\0';
}

bool refusal_says_expired(const refusal *reply)
{
    char code[LONGEST_CODE];
    refusal_field(reply, "Code", code, sizeof code);
    return strcmp(code, "ExpiredToken") == 0 || strcmp(code, "TokenRefreshRequired") == 0;
}

static cause find_cause(const refusal *reply, const char *code)
{
    if (reply->status == 403 && strstr(reply->body, "Request has expired"))
        return (cause){.meaning = "the presigned URL has expired", .os_error = EACCES};
    for (size_t i = 0; i < sizeof causes / sizeof *causes; i++)
        if (causes[i].code ? strcmp(causes[i].code, code) == 0 : causes[i].status == reply->status)
            return causes[i];
    if (reply->status / 100 == 5)
        return (cause){.meaning = "the server failed", .passes = true};
    return (cause){.meaning = reply->status / 100 == 3 ? "a redirect that cannot be followed"
                                                       : "the server refused the request"};
}

refusal_verdict refusal_describe(const refusal *reply, const char *advice, wpx_error *error)
{
    char code[LONGEST_CODE];
    refusal_field(reply, "Code", code, sizeof code);
    if (!text_is_of(code, ALPHANUMERIC))
        code[0] = '\0';
    cause found = find_cause(reply, code);
    bool advises = advice && !found.code && found.os_error == EACCES;
    error_set(error, WPX_ERROR_SOURCE, "%s (HTTP %ld%s%s)%s%s", found.meaning, reply->status,
              *code ? " " : "", code, advises ? "; " : "", advises ? advice : "");
    if (error)
        error->os_error = found.os_error;
    return found.passes ? REFUSAL_PASSING : REFUSAL_FINAL;
}
