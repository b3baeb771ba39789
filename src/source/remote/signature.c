#include "source/remote/signature.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/error.h"
#include "source/remote/url.h"

#define ALGORITHM "AWS4-HMAC-SHA256"
#define HASH_OF_NOTHING "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

enum { DIGEST = 32, BLOCK = 64, HEX_DIGEST = 2 * DIGEST + 1 };

/* OpenSSL's plain functions, since its others take locks that a fork can leave held. */
static struct {
    int (*start)(void *state);
    int (*add)(void *state, const void *data, size_t size);
    int (*finish)(uint8_t *digest, void *state);
} sha256;

static void load_sha256(void)
{
    static const char *const names[] = {"libcrypto.so.3", "libcrypto.so.4", "libcrypto.so.1.1",
                                        "libcrypto.so"};
    void *library = NULL;
    for (size_t i = 0; i < sizeof names / sizeof *names && !library; i++)
        library = dlopen(names[i], RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return;
    *(void **)&sha256.start = dlsym(library, "SHA256_Init");
    *(void **)&sha256.add = dlsym(library, "SHA256_Update");
    *(void **)&sha256.finish = dlsym(library, "SHA256_Final");
}

/* Hashes `block`, if that is not NULL, and then `data`. */
static void hash(const uint8_t *block, const void *data, size_t size, uint8_t digest[DIGEST])
{
    uint64_t state[32]; /* SHA256_CTX takes 112 bytes */
    sha256.start(state);
    if (block)
        sha256.add(state, block, BLOCK);
    sha256.add(state, data, size);
    sha256.finish(digest, state);
}

/* Computes an HMAC. `digest` may be the key. */
static void hmac(const void *key, size_t key_size, const char *text, uint8_t digest[DIGEST])
{
    uint8_t block[BLOCK] = {0}, inner[DIGEST];
    if (key_size > BLOCK)
        hash(NULL, key, key_size, block);
    else
        memcpy(block, key, key_size);
    for (int i = 0; i < BLOCK; i++)
        block[i] ^= 0x36;
    hash(block, text, strlen(text), inner);
    for (int i = 0; i < BLOCK; i++)
        block[i] ^= 0x36 ^ 0x5C;
    hash(block, inner, DIGEST, digest);
}

static void to_hex(const uint8_t digest[DIGEST], char hex[HEX_DIGEST])
{
    for (size_t i = 0; i < DIGEST; i++)
        (void)snprintf(hex + 2 * i, 3, "%02x", digest[i]);
}

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static int compare_names(const char *a, const char *b)
{
    for (; *a != ':' && lower(*a) == lower(*b); a++)
        b++;
    return (*a == ':' ? 0 : lower(*a)) - (*b == ':' ? 0 : lower(*b));
}

/* The sort is stable, as the values of a repeated name are signed in the order in which they are
 * sent. */
static void sort_headers(prepared_request *request)
{
    char **headers = request->headers;
    for (size_t i = 1; i < request->header_count; i++) {
        char *header = headers[i];
        size_t at = i;
        for (; at > 0 && compare_names(headers[at - 1], header) > 0; at--)
            headers[at] = headers[at - 1];
        headers[at] = header;
    }
}

static char *put_name(char *to, const char *header)
{
    for (; *header != ':'; header++)
        *to++ = (char)lower(*header);
    return to;
}

static char *put_value(char *to, const char *header)
{
    const char *at = strchr(header, ':') + 1;
    for (const char *start = to; *(at += strspn(at, " \t"));) {
        size_t word = strcspn(at, " \t");
        if (to != start)
            *to++ = ' ';
        to = mempcpy(to, at, word);
        at += word;
    }
    return to;
}

/* Both outputs are zeroed, with room for all headers and a separator after each. */
static void list_headers(const prepared_request *request, char *lines, char *names)
{
    const char *last = NULL;
    for (size_t i = 0; i < request->header_count; i++) {
        const char *header = request->headers[i];
        if (compare_names(header, "host:") != 0 && strncasecmp(header, "x-amz-", 6) != 0)
            continue;
        if (last && compare_names(header, last) == 0) {
            lines[-1] = ',';
        } else {
            if (last)
                *names++ = ';';
            names = put_name(names, header);
            lines = put_name(lines, header);
            *lines++ = ':';
        }
        lines = put_value(lines, header);
        *lines++ = '\n';
        last = header;
    }
}

static char *authorization(const char *canonical, const char *names, const aws_keys *keys,
                           const char *moment, const char *region)
{
    char *secret = text_format("AWS4%s", keys->secret);
    if (!secret)
        return NULL;
    char day[9], scope[REGION_CAPACITY + 32], hex[HEX_DIGEST], statement[256];
    uint8_t digest[DIGEST];
    (void)snprintf(day, sizeof day, "%.8s", moment);
    (void)snprintf(scope, sizeof scope, "%s/%s/s3/aws4_request", day, region);
    hash(NULL, canonical, strlen(canonical), digest);
    to_hex(digest, hex);
    (void)snprintf(statement, sizeof statement, ALGORITHM "\n%s\n%s\n%s", moment, scope, hex);

    hmac(secret, strlen(secret), day, digest);
    free(secret);
    const char *steps[] = {region, "s3", "aws4_request", statement};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
        hmac(digest, DIGEST, steps[i], digest);
    to_hex(digest, hex);
    return text_format("Authorization: " ALGORITHM
                       " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                       keys->key, scope, names, hex);
}

wpx_status signature_add(prepared_request *request, const char *path, const char *query,
                         const aws_keys *keys, wpx_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_sha256);
    if (!sha256.start || !sha256.add || !sha256.finish)
        return FAIL(error, WPX_ERROR_SOURCE,
                    "signing S3 requests needs OpenSSL's libcrypto: install the package openssl");
    char moment[20];
    time_t now = time(NULL);
    struct tm parts;
    (void)strftime(moment, sizeof moment, "%Y%m%dT%H%M%SZ", gmtime_r(&now, &parts));
    if (!prepared_add(request, text_format("x-amz-date: %s", moment)) ||
        !prepared_add(request, strdup("x-amz-content-sha256: " HASH_OF_NOTHING)) ||
        (keys->token &&
         !prepared_add(request, text_format("x-amz-security-token: %s", keys->token))))
        return FAIL_MEMORY(error);
    sort_headers(request);

    size_t room = 1;
    for (size_t i = 0; i < request->header_count; i++)
        room += strlen(request->headers[i]) + 1;
    char *lines = calloc(2, room);
    if (!lines)
        return FAIL_MEMORY(error);
    char *names = lines + room;
    list_headers(request, lines, names);
    char *canonical =
        text_format("GET\n%s\n%s\n%s\n%s\n" HASH_OF_NOTHING, path, query, lines, names);
    char *header =
        canonical ? authorization(canonical, names, keys, moment, request->region) : NULL;
    free(canonical);
    free(lines);
    request->is_signed = true;
    return prepared_add(request, header) ? WPX_OK : FAIL_MEMORY(error);
}
