#include "source/remote/aws_setup.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "source/remote/aws_profile.h"
#include "source/remote/storage.h"
#include "source/remote/url.h"

/* File times move in ticks, so a file that is younger than this can change and keep its time. */
#define FILE_TICK_SECONDS 0.02

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static const char *either(const char *first, const char *second)
{
    return first ? first : second;
}

static bool is_true(const char *value)
{
    return value && strcasecmp(value, "true") == 0;
}

bool aws_region_is_valid(const char *region)
{
    return strlen(region) < REGION_CAPACITY && text_is_of(region, ALPHANUMERIC "-_");
}

static char *file_path(const char *variable_name, const char *usual)
{
    const char *path = either(variable(variable_name), usual), *home = variable("HOME");
    return home && strncmp(path, "~/", 2) == 0 ? text_format("%s%s", home, path + 1) : strdup(path);
}

static void stamp_file(FILE *stamp, const char *path, bool *settled)
{
    struct stat facts;
    struct timespec now;
    if (stat(path, &facts) != 0)
        return;
    clock_gettime(CLOCK_REALTIME, &now);
    double age = (double)(now.tv_sec - facts.st_ctim.tv_sec) +
                 1e-9 * (double)(now.tv_nsec - facts.st_ctim.tv_nsec);
    bool young = age > -FILE_TICK_SECONDS && age < FILE_TICK_SECONDS;
    *settled &= !young;
    (void)fprintf(stamp, "%s %ju %jd %jd.%ld %d\n", path, (uintmax_t)facts.st_ino,
                  (intmax_t)facts.st_size, (intmax_t)facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec,
                  young);
}

static char *make_stamp(const char *credentials_path, const char *config_path, bool *settled)
{
    char *text = NULL;
    size_t size;
    FILE *stamp = open_memstream(&text, &size);
    if (!stamp)
        return NULL;
    for (char **entry = environ; entry && *entry; entry++)
        if (strncmp(*entry, "AWS_", 4) == 0)
            (void)fprintf(stamp, "%s\n", *entry);
    stamp_file(stamp, credentials_path, settled);
    stamp_file(stamp, config_path, settled);
    (void)fclose(stamp);
    return text;
}

static wpx_status fail_needs_session(const char *who, const char *what, wpx_error *error)
{
    return FAIL(error, WPX_ERROR_SOURCE,
                "%s needs %s: pass a boto3 session as storage_options={\"session\": ...} (in C, a "
                "credentials callback), or set the variables that `aws configure "
                "export-credentials --format env` prints",
                who, what);
}

static wpx_status take_section_keys(aws_keys *keys, const aws_section *section, const char *origin,
                                    wpx_error *error)
{
    char *const *values = section->values;
    return aws_keys_make(keys, values[PROFILE_KEY], values[PROFILE_SECRET],
                         either(values[PROFILE_OLD_TOKEN], values[PROFILE_TOKEN]), origin, error);
}

/* In botocore's order, so that both act as the same user. */
static wpx_status find_keys(aws_keys *keys, const wpx_storage_options *options,
                            const aws_profile *profile, const char *name, wpx_error *error)
{
    if (options->anonymous || options->credentials)
        return WPX_OK;
    if (options->key)
        return aws_keys_make(keys, options->key, options->secret, options->token, "the options",
                             error);
    if (!options->profile && variable("AWS_ACCESS_KEY_ID"))
        return aws_keys_make(keys, variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"),
                             either(variable("AWS_SECURITY_TOKEN"), variable("AWS_SESSION_TOKEN")),
                             "the AWS variables", error);
    char who[160];
    (void)snprintf(who, sizeof who, "the AWS profile '%.128s'", name);
    if (aws_profile_get(profile, PROFILE_ROLE))
        return fail_needs_session(who, "a role", error);
    if (!options->profile && variable("AWS_WEB_IDENTITY_TOKEN_FILE"))
        return fail_needs_session("AWS_WEB_IDENTITY_TOKEN_FILE", "a role", error);
    if (aws_profile_get(profile, PROFILE_SSO_SESSION) || aws_profile_get(profile, PROFILE_SSO_URL))
        return fail_needs_session(who, "SSO", error);
    if (profile->credentials.values[PROFILE_KEY])
        return take_section_keys(keys, &profile->credentials, who, error);
    if (aws_profile_get(profile, PROFILE_LOGIN))
        return fail_needs_session(who, "a login", error);
    if (aws_profile_get(profile, PROFILE_PROCESS))
        return fail_needs_session(who, "a credential process", error);
    if (profile->config.values[PROFILE_KEY])
        return take_section_keys(keys, &profile->config, who, error);
    return WPX_OK;
}

static const char *configured_endpoint(const aws_profile *profile)
{
    if (is_true(either(variable("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"),
                       aws_profile_get(profile, PROFILE_IGNORE_ENDPOINTS))))
        return NULL;
    return either(either(variable("AWS_ENDPOINT_URL_S3"), variable("AWS_ENDPOINT_URL")),
                  either(profile->config.values[PROFILE_S3_ENDPOINT],
                         aws_profile_get(profile, PROFILE_ENDPOINT)));
}

static wpx_status take_endpoint(aws_setup *setup, const char *url, wpx_error *error)
{
    setup->scheme = url && url_after(url, "http") ? "http" : "https";
    if (!url)
        return WPX_OK;
    const char *host = url_after_http(url);
    size_t length = host ? strspn(host, ALPHANUMERIC "-._:[]") : 0;
    const char *path = length ? host + length : NULL;
    if (!path || (*path && (*path != '/' || !text_is_of(path, ALPHANUMERIC "-._~/%"))))
        return FAIL(error, WPX_ERROR_SOURCE,
                    "the S3 endpoint must have the form http(s)://host[:port][/path]");
    const char *usual_port = url_after(url, "http") ? ":80" : ":443";
    size_t port_length = strlen(usual_port), path_length = strlen(path);
    if (length > port_length && strncmp(path - port_length, usual_port, port_length) == 0)
        length -= port_length;
    while (path_length > 0 && path[path_length - 1] == '/')
        path_length--;
    setup->host = strndup(host, length);
    setup->prefix = strndup(path, path_length);
    return setup->host && setup->prefix ? WPX_OK : FAIL_MEMORY(error);
}

static wpx_status take_transport(aws_setup *setup, const aws_profile *profile, wpx_error *error)
{
    const char *bundle =
        either(variable("AWS_CA_BUNDLE"), aws_profile_get(profile, PROFILE_CA_BUNDLE));
    setup->ca_bundle = bundle ? strdup(bundle) : NULL;
    if (bundle && !setup->ca_bundle)
        return FAIL_MEMORY(error);
    const char *attempts =
        either(variable("AWS_MAX_ATTEMPTS"), aws_profile_get(profile, PROFILE_MAX_ATTEMPTS));
    if (!attempts)
        return WPX_OK;
    long count = text_is_of(attempts, DIGITS) ? strtol(attempts, NULL, 10) : 0;
    if (count < 1 || count > INT_MAX)
        return FAIL(error, WPX_ERROR_SOURCE,
                    "AWS_MAX_ATTEMPTS, or the profile's max_attempts, must be a positive integer");
    setup->max_attempts = (int)count;
    return WPX_OK;
}

static wpx_status take_place(aws_setup *setup, const wpx_storage_options *options,
                             const aws_profile *profile, wpx_error *error)
{
    const char *region = either(options->region, variable("AWS_REGION"));
    region = either(region, variable("AWS_DEFAULT_REGION"));
    region = either(region, either(aws_profile_get(profile, PROFILE_REGION), "us-east-1"));
    if (!aws_region_is_valid(region))
        return FAIL(error, WPX_ERROR_SOURCE, "the AWS region must be a name such as us-west-2");
    memcpy(setup->region, region, strlen(region) + 1);
    const char *style = either(aws_profile_get(profile, PROFILE_ADDRESSING), "auto");
    setup->addressing = strcmp(style, "path") == 0      ? ADDRESSING_PATH
                        : strcmp(style, "virtual") == 0 ? ADDRESSING_VIRTUAL
                                                        : ADDRESSING_AUTO;
    return take_endpoint(setup, either(options->endpoint_url, configured_endpoint(profile)), error);
}

static void load(aws_setup *setup, const wpx_storage_options *options, const char *credentials_path,
                 const char *config_path)
{
    wpx_error *error = &setup->failure;
    const char *name = either(variable("AWS_DEFAULT_PROFILE"), variable("AWS_PROFILE"));
    name = either(options->profile, either(name, "default"));
    aws_profile profile;
    wpx_status status = aws_profile_read(credentials_path, config_path, name, &profile, error);
    if (status == WPX_OK && strcmp(name, "default") != 0 && !profile.credentials.found &&
        !profile.config.found && !options->credentials)
        status = FAIL(error, WPX_ERROR_SOURCE, "the AWS profile '%.128s' is in neither %s nor %s",
                      name, credentials_path, config_path);
    if (status == WPX_OK)
        status = find_keys(&setup->keys, options, &profile, name, error);
    if (status == WPX_OK)
        status = take_place(setup, options, &profile, error);
    if (status == WPX_OK)
        (void)take_transport(setup, &profile, error);
    aws_profile_free(&profile);
}

/* Takes over `stamp`. Loading under the lock keeps a batch's threads from each doing it. */
static aws_setup *current_setup(wpx_storage *storage, char *stamp, bool settled,
                                const char *credentials_path, const char *config_path)
{
    storage_lock();
    aws_setup *setup = storage->aws;
    if (setup && settled && strcmp(setup->stamp, stamp) == 0 &&
        setup->failure.status != WPX_ERROR_MEMORY) {
        free(stamp);
    } else {
        aws_setup_release(setup);
        storage->aws = setup = calloc(1, sizeof *setup);
        if (setup) {
            atomic_init(&setup->references, 1);
            setup->stamp = stamp;
            load(setup, &storage->options, credentials_path, config_path);
        } else {
            free(stamp);
        }
    }
    if (setup)
        atomic_fetch_add(&setup->references, 1);
    storage_unlock();
    return setup;
}

wpx_status aws_setup_get(wpx_storage *storage, aws_setup **setup, wpx_error *error)
{
    char *credentials_path = file_path("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials");
    char *config_path = file_path("AWS_CONFIG_FILE", "~/.aws/config");
    bool settled = true;
    char *stamp = credentials_path && config_path
                      ? make_stamp(credentials_path, config_path, &settled)
                      : NULL;
    *setup = stamp ? current_setup(storage, stamp, settled, credentials_path, config_path) : NULL;
    free(credentials_path);
    free(config_path);
    if (!*setup)
        return FAIL_MEMORY(error);
    if ((*setup)->failure.status == WPX_OK)
        return WPX_OK;
    wpx_status status = error_copy(error, &(*setup)->failure);
    aws_setup_release(*setup);
    *setup = NULL;
    return status;
}

void aws_setup_release(aws_setup *setup)
{
    if (!setup || atomic_fetch_sub(&setup->references, 1) > 1)
        return;
    for (bucket_region *entry = setup->redirected, *next; entry; entry = next) {
        next = entry->next;
        free(entry);
    }
    aws_keys_free(&setup->keys);
    free(setup->stamp);
    free(setup->host);
    free(setup->prefix);
    free(setup->ca_bundle);
    free(setup);
}
