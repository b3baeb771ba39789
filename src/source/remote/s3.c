#include "source/remote/s3.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "source/remote/refusal.h"
#include "source/remote/signature.h"
#include "source/remote/storage.h"
#include "source/remote/url.h"

/* Whether every request is signed, as far as can be known beforehand. */
static bool signs(const s3_object *object)
{
    const aws_setup *setup = object->setup;
    return setup->keys.key || (setup->source != KEYS_KNOWN && setup->source != KEYS_OF_INSTANCE);
}

static wpx_status check_headers(const s3_object *object, wpx_error *error)
{
    static const char *const ours[] = {"Host", "Authorization", "x-amz-date",
                                       "x-amz-content-sha256", "x-amz-security-token"};
    const wpx_storage_options *options = &object->storage->options;
    size_t count = signs(object) ? sizeof ours / sizeof *ours : 1;
    for (size_t i = 0; i < options->header_count; i++) {
        const char *header = options->headers[i];
        for (size_t k = 0; k < count; k++)
            if (strncasecmp(header, ours[k], strlen(ours[k])) == 0 &&
                header[strlen(ours[k])] == ':')
                return FAIL(error, WPX_ERROR_SOURCE, "for S3, warpix sets the header %s itself",
                            ours[k]);
    }
    return WPX_OK;
}

wpx_status s3_open(s3_object *object, const char *name, wpx_storage *storage, wpx_error *error)
{
    *object = (s3_object){.storage = storage};
    size_t length = strcspn(name, "/");
    const char *version = storage_version_in(storage, name + length);
    const char *end = version ? version : name + strlen(name);
    if (name + length + 1 >= end)
        return FAIL(error, WPX_ERROR_SOURCE, "an S3 URL must name an object: s3://bucket/key");
    object->bucket = strndup(name, length);
    char *key = strndup(name + length + 1, (size_t)(end - name) - length - 1);
    char *id = url_escape(version ? version + strlen(VERSION_QUERY) : "", "-._~");
    object->key = key ? url_escape(key, "-._~/") : NULL;
    object->query = id ? text_format("%s%s", *id ? "versionId=" : "", id) : NULL;
    free(key);
    free(id);
    if (!object->bucket || !object->key || !object->query)
        return FAIL_MEMORY(error);
    if (!text_is_of(object->bucket, ALPHANUMERIC "-._") || text_is_of(object->bucket, "."))
        return FAIL(error, WPX_ERROR_SOURCE,
                    "a bucket's name is made of letters, digits, dots, dashes and underscores");
    TRY(aws_setup_get(storage, &object->setup, error));
    return check_headers(object, error);
}

void s3_close(s3_object *object)
{
    aws_setup_release(object->setup);
    free(object->bucket);
    free(object->key);
    free(object->query);
}

/* Finds what is known of the object's bucket. The caller holds STORAGE_LOCK. */
static bucket_facts *find_bucket(const s3_object *object)
{
    bucket_facts *entry = object->setup->buckets;
    while (entry && strcmp(entry->bucket, object->bucket) != 0)
        entry = entry->next;
    return entry;
}

static bool note_bucket(const s3_object *object, const char *region, bool denies_unsigned)
{
    lock_take(STORAGE_LOCK);
    bucket_facts *entry = find_bucket(object);
    if (!entry) {
        size_t size = strlen(object->bucket) + 1;
        entry = calloc(1, sizeof *entry + size);
        if (entry) {
            memcpy(entry->bucket, object->bucket, size);
            entry->next = object->setup->buckets;
            object->setup->buckets = entry;
        }
    }
    if (entry) {
        memcpy(entry->region, region, strlen(region) + 1);
        entry->denies_unsigned |= denies_unsigned;
    }
    lock_leave(STORAGE_LOCK);
    return entry;
}

/* A dotted name would not match the wildcard in the server's certificate. */
static bool bucket_is_in_host(const s3_object *object)
{
    const aws_setup *setup = object->setup;
    const char *bucket = object->bucket;
    size_t length = strlen(bucket);
    if (length < 3 || length > 63 || !text_is_of(bucket, LOWER_CASE DIGITS "-") || *bucket == '-' ||
        bucket[length - 1] == '-')
        return false;
    if (!setup->host)
        return setup->accelerate || setup->addressing != WPX_S3_ADDRESSING_PATH;
    bool is_address = *setup->host == '[' || text_is_of(setup->host, DIGITS ".:");
    return setup->addressing == WPX_S3_ADDRESSING_VIRTUAL && !is_address;
}

static char *host_of(const s3_object *object, const char *region, bool with_bucket)
{
    const char *bucket = with_bucket ? object->bucket : "", *dot = with_bucket ? "." : "";
    if (object->setup->host)
        return text_format("%s%s%s", bucket, dot, object->setup->host);
    const char *ending = strncmp(region, "cn-", 3) == 0     ? "com.cn"
                         : strncmp(region, "eusc-", 5) == 0 ? "eu"
                                                            : "com";
    const char *stack = object->setup->dualstack ? ".dualstack" : "";
    if (object->setup->accelerate)
        return text_format("%s%ss3-accelerate%s.amazonaws.%s", bucket, dot, stack, ending);
    return text_format("%s%ss3%s%s.%s.amazonaws.%s", bucket, dot,
                       object->setup->fips ? "-fips" : "", stack, region, ending);
}

static wpx_status sign(const s3_object *object, prepared_request *request, const char *path,
                       wpx_error *error)
{
    aws_setup *setup = object->setup;
    if (setup->source == KEYS_KNOWN)
        return signature_add(request, path, object->query, &setup->keys, error);
    credential_lease lease;
    TRY(credentials_get(object->storage, setup, &lease, error));
    request->keys_were_asked_for = true;
    request->generation = lease.generation;
    request->keys_are_spent = lease.repeated;
    if (!lease.keys.key)
        return setup->source == KEYS_OF_PROFILE ? aws_fail_need(setup, error) : WPX_OK;
    wpx_status status = signature_add(request, path, object->query, &lease.keys, error);
    aws_keys_free(&lease.keys);
    return status;
}

wpx_status s3_prepare(const s3_object *object, prepared_request *request, wpx_error *error)
{
    const aws_setup *setup = object->setup;
    lock_take(STORAGE_LOCK);
    const bucket_facts *known = find_bucket(object);
    memcpy(request->region, known ? known->region : setup->region, REGION_CAPACITY);
    /* A machine without a role must not look for one again on behalf of public objects. */
    bool needs_role = object->denied || (known && known->denies_unsigned && setup->found.keys.key);
    lock_leave(STORAGE_LOCK);

    bool in_host = bucket_is_in_host(object);
    if (setup->accelerate && !in_host)
        return FAIL(error, WPX_ERROR_SOURCE,
                    "the accelerated endpoint needs a bucket name that fits a host name");
    char *host = host_of(object, request->region, in_host);
    char *path = text_format("%s%s%s/%s", setup->prefix ? setup->prefix : "", in_host ? "" : "/",
                             in_host ? "" : object->bucket, object->key);
    if (host && path)
        request->url = text_format("%s://%s%s%s%s", setup->scheme, host, path,
                                   *object->query ? "?" : "", object->query);
    bool complete = request->url && prepared_add(request, text_format("Host: %s", host)) &&
                    (!object->storage->options.requester_pays ||
                     prepared_add(request, strdup("x-amz-request-payer: requester")));
    wpx_status status = !complete                     ? FAIL_MEMORY(error)
                        : signs(object) || needs_role ? sign(object, request, path, error)
                                                      : WPX_OK;
    free(host);
    free(path);
    return status;
}

/* The reply's Location is never used: the request's token would go wherever that says. */
static bool follows_region(const s3_object *object, const prepared_request *request,
                           const refusal *reply)
{
    if (reply->status / 100 != 3 && reply->status != 400)
        return false;
    char in_body[REGION_CAPACITY];
    refusal_field(reply, "Region", in_body, sizeof in_body);
    const char *region = *reply->bucket_region ? reply->bucket_region : in_body;
    return aws_region_is_valid(region) && strcmp(region, request->region) != 0 &&
           note_bucket(object, region, false);
}

static const char *advice_on_denial(const s3_object *object, const prepared_request *request)
{
    const wpx_storage_options *options = &object->storage->options;
    if (options->anonymous)
        return "the request was anonymous, and the object is not public or does not exist";
    if (!request->is_signed)
        return "no AWS credentials were found: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
               "AWS_PROFILE; a container's or an instance's role needs botocore, and the latter "
               "goes to other endpoints than Amazon's only with storage_options={\"session\": "
               "boto3.Session()}";
    if (options->requester_pays)
        return "S3 also says so of a missing key, to those who may not list the bucket";
    return "the key may be missing, or the bucket may need requester_pays";
}

refusal_verdict s3_judge(s3_object *object, const prepared_request *request, const refusal *reply,
                         wpx_error *error)
{
    refusal_verdict verdict = refusal_describe(reply, advice_on_denial(object, request), error);
    if (follows_region(object, request, reply))
        return REFUSAL_MENDED;
    if (object->setup->source == KEYS_OF_INSTANCE && reply->status == 403 &&
        !request->keys_were_asked_for) {
        object->denied = true;
        (void)note_bucket(object, request->region, true);
        return REFUSAL_MENDED;
    }
    if (!refusal_says_expired(reply) || !request->keys_were_asked_for)
        return verdict;
    credentials_refuse(object->storage, object->setup, request->generation);
    return request->keys_are_spent ? REFUSAL_FINAL : REFUSAL_MENDED;
}
