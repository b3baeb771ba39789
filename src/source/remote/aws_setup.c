#include "source/remote/aws_setup.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/io_pool.h"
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

wpx_status aws_fail_need(const aws_setup *setup, wpx_error *error)
{
    return FAIL(error, WPX_ERROR_SOURCE,
                "%s, and botocore is not installed or gave no credentials: install it (in C, set "
                "find_credentials), or set the variables that `aws configure export-credentials "
                "--format env` prints",
                setup->need);
}

static wpx_status note_need(aws_setup *setup, const wpx_storage_options *options, const char *who,
                            const char *what, wpx_error *error)
{
    (void)snprintf(setup->need, sizeof setup->need, "%s needs %s", who, what);
    setup->source = KEYS_OF_PROFILE;
    return options->find_credentials ? WPX_OK : aws_fail_need(setup, error);
}

/* Returns the variable `name`, or else the profile's value. */
static const char *setting(const wpx_storage_options *options, const aws_profile *profile,
                           const char *name, profile_field field)
{
    return either(options->ignore_aws_config ? NULL : variable(name),
                  aws_profile_get(profile, field));
}

static bool is_on(wpx_switch given, const char *otherwise)
{
    return given == WPX_SWITCH_DEFAULT ? is_true(otherwise) : given == WPX_SWITCH_ON;
}

/* Not every host under Amazon's domains is S3's: customers' machines have names there too. */
static bool is_amazons(const aws_setup *setup)
{
    static const char *const domains[] = {".amazonaws.com", ".amazonaws.com.cn", ".amazonaws.eu"};
    const char *host = setup->host;
    if (!host)
        return true;
    size_t length = strcspn(host, ":");
    bool of_s3 = strncmp(host, "s3.", 3) == 0 || strncmp(host, "s3-", 3) == 0 ||
                 strstr(host, ".s3.") || strstr(host, ".s3-");
    for (size_t i = 0; of_s3 && i < sizeof domains / sizeof *domains; i++) {
        size_t size = strlen(domains[i]);
        if (length > size && strncasecmp(host + length - size, domains[i], size) == 0)
            return !strstr(host, ".elb.");
    }
    return false;
}

static wpx_status take_section_keys(aws_keys *keys, const aws_section *section, const char *origin,
                                    wpx_error *error)
{
    char *const *values = section->values;
    return aws_keys_make(keys, values[PROFILE_KEY], values[PROFILE_SECRET],
                         either(values[PROFILE_OLD_TOKEN], values[PROFILE_TOKEN]), origin, error);
}

/* Looks for keys in botocore's order, so that both act as the same user. */
static wpx_status find_keys(aws_setup *setup, const wpx_storage_options *options,
                            const aws_profile *profile, const char *name, wpx_error *error)
{
    aws_keys *keys = &setup->keys;
    if (options->anonymous || options->credentials) {
        setup->source = options->anonymous ? KEYS_KNOWN : KEYS_OF_CALLER;
        return WPX_OK;
    }
    if (options->key)
        return aws_keys_make(keys, options->key, options->secret, options->token, "the options",
                             error);
    if (options->ignore_aws_config)
        return WPX_OK;
    if (!options->profile && variable("AWS_ACCESS_KEY_ID"))
        return aws_keys_make(keys, variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"),
                             either(variable("AWS_SECURITY_TOKEN"), variable("AWS_SESSION_TOKEN")),
                             "the AWS variables", error);
    char who[160];
    (void)snprintf(who, sizeof who, "the AWS profile '%.128s'", name);
    if (aws_profile_get(profile, PROFILE_ROLE))
        return note_need(setup, options, who, "a role", error);
    if (!options->profile && variable("AWS_WEB_IDENTITY_TOKEN_FILE"))
        return note_need(setup, options, "AWS_WEB_IDENTITY_TOKEN_FILE", "a role", error);
    if (aws_profile_get(profile, PROFILE_SSO_SESSION) || aws_profile_get(profile, PROFILE_SSO_URL))
        return note_need(setup, options, who, "SSO", error);
    if (profile->credentials.values[PROFILE_KEY])
        return take_section_keys(keys, &profile->credentials, who, error);
    if (aws_profile_get(profile, PROFILE_LOGIN))
        return note_need(setup, options, who, "a login", error);
    if (aws_profile_get(profile, PROFILE_PROCESS))
        return note_need(setup, options, who, "a credential process", error);
    if (profile->config.values[PROFILE_KEY])
        return take_section_keys(keys, &profile->config, who, error);
    if (!options->find_credentials)
        return WPX_OK;
    if (variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") ||
        variable("AWS_CONTAINER_CREDENTIALS_FULL_URI"))
        setup->source = KEYS_OF_CONTAINER;
    else if (is_amazons(setup) && !is_true(variable("AWS_EC2_METADATA_DISABLED")))
        setup->source = KEYS_OF_INSTANCE;
    return WPX_OK;
}

static const char *configured_endpoint(const wpx_storage_options *options,
                                       const aws_profile *profile)
{
    const char *ignores =
        setting(options, profile, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", PROFILE_IGNORE_ENDPOINTS);
    if (options->ignore_aws_config || is_on(options->ignore_aws_endpoints, ignores))
        return NULL;
    return either(either(variable("AWS_ENDPOINT_URL_S3"), variable("AWS_ENDPOINT_URL")),
                  either(profile->config.values[PROFILE_S3_ENDPOINT],
                         aws_profile_get(profile, PROFILE_ENDPOINT)));
}

static wpx_status take_endpoint(aws_setup *setup, const char *url, wpx_error *error)
{
    setup->scheme = url_after(url, "http") ? "http" : "https";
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

static wpx_status take_transport(aws_setup *setup, const wpx_storage_options *options,
                                 const aws_profile *profile, wpx_error *error)
{
    const char *bundle = setting(options, profile, "AWS_CA_BUNDLE", PROFILE_CA_BUNDLE);
    setup->ca_bundle = bundle ? strdup(bundle) : NULL;
    if (bundle && !setup->ca_bundle)
        return FAIL_MEMORY(error);
    const char *attempts = setting(options, profile, "AWS_MAX_ATTEMPTS", PROFILE_MAX_ATTEMPTS);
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
    const char *name = variable("AWS_REGION") ? "AWS_REGION" : "AWS_DEFAULT_REGION";
    const char *region = setting(options, profile, name, PROFILE_REGION);
    region = either(options->region, either(region, "us-east-1"));
    if (!aws_region_is_valid(region))
        return FAIL(error, WPX_ERROR_SOURCE, "the AWS region must be a name such as us-west-2");
    memcpy(setup->region, region, strlen(region) + 1);
    const char *style = either(aws_profile_get(profile, PROFILE_ADDRESSING), "auto");
    setup->addressing = options->s3_addressing          ? options->s3_addressing
                        : strcmp(style, "path") == 0    ? WPX_S3_ADDRESSING_PATH
                        : strcmp(style, "virtual") == 0 ? WPX_S3_ADDRESSING_VIRTUAL
                                                        : WPX_S3_ADDRESSING_AUTO;
    const char *endpoint = either(options->endpoint_url, configured_endpoint(options, profile));
    if (endpoint)
        return take_endpoint(setup, endpoint, error);
    setup->scheme = options->plain_http ? "http" : "https";
    setup->fips =
        is_on(options->s3_fips, setting(options, profile, "AWS_USE_FIPS_ENDPOINT", PROFILE_FIPS));
    /* As in botocore, the one under "s3" wins over the general one. */
    const char *dualstack =
        either(aws_profile_get(profile, PROFILE_S3_DUALSTACK),
               setting(options, profile, "AWS_USE_DUALSTACK_ENDPOINT", PROFILE_DUALSTACK));
    setup->dualstack = is_on(options->s3_dualstack, dualstack);
    setup->accelerate = is_on(options->s3_accelerate, aws_profile_get(profile, PROFILE_ACCELERATE));
    if (setup->fips && setup->accelerate)
        return FAIL(error, WPX_ERROR_SOURCE, "S3 has no host that is both accelerated and FIPS");
    return WPX_OK;
}

static void load(aws_setup *setup, const wpx_storage_options *options, const char *credentials_path,
                 const char *config_path)
{
    wpx_error *error = &setup->failure;
    const char *name = either(variable("AWS_DEFAULT_PROFILE"), variable("AWS_PROFILE"));
    name = either(options->profile, either(name, "default"));
    aws_profile profile = {0};
    bool has_files = !options->ignore_aws_config;
    wpx_status status =
        has_files ? aws_profile_read(credentials_path, config_path, name, &profile, error) : WPX_OK;
    if (status == WPX_OK && has_files && strcmp(name, "default") != 0 &&
        !profile.credentials.found && !profile.config.found && !options->credentials)
        status = FAIL(error, WPX_ERROR_SOURCE, "the AWS profile '%.128s' is in neither %s nor %s",
                      name, credentials_path, config_path);
    if (status == WPX_OK)
        status = take_place(setup, options, &profile, error);
    if (status == WPX_OK)
        status = find_keys(setup, options, &profile, name, error);
    if (status == WPX_OK)
        (void)take_transport(setup, options, &profile, error);
    aws_profile_free(&profile);
}

/* Gives a reference to the storage's setup if that was made from `stamp`, which may be NULL for
 * none. Otherwise it gives NULL and begins the claim `loading`. So one thread of a batch reads the
 * files, and the others wait for it. */
static wpx_status find_or_claim(wpx_storage *storage, const char *stamp, aws_setup **setup,
                                wpx_error *error)
{
    lock_take(STORAGE_LOCK);
    bool goes_on = true;
    while (goes_on) {
        aws_setup *latest = storage->aws;
        if (latest && stamp && strcmp(latest->stamp, stamp) == 0 &&
            latest->failure.status != WPX_ERROR_MEMORY) {
            atomic_fetch_add(&latest->references, 1);
            *setup = latest;
            break;
        }
        if (!claim_holds(&storage->loading)) {
            claim_begin(&storage->loading);
            break;
        }
        goes_on = claim_wait(&storage->loading, STORAGE_LOCK);
    }
    lock_leave(STORAGE_LOCK);
    return goes_on ? WPX_OK : watch_fail(error);
}

/* Makes the storage's next setup, gives a reference to it or NULL, and ends the claim `loading`. */
static aws_setup *replace_setup(wpx_storage *storage, const char *stamp,
                                const char *credentials_path, const char *config_path)
{
    char *own_stamp = strdup(stamp);
    aws_setup *setup = own_stamp ? calloc(1, sizeof *setup) : NULL;
    if (setup) {
        atomic_init(&setup->references, 2);
        setup->stamp = own_stamp;
        load(setup, &storage->options, credentials_path, config_path);
    } else {
        free(own_stamp);
    }
    lock_take(STORAGE_LOCK);
    aws_setup *before = storage->aws;
    storage->aws = setup;
    claim_end(&storage->loading);
    lock_leave(STORAGE_LOCK);
    aws_setup_release(before);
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
    /* Or else each object of a batch would get a setup of its own, and ask for credentials. */
    if (stamp && !settled && watch_sleep(FILE_TICK_SECONDS)) {
        free(stamp);
        settled = true;
        stamp = make_stamp(credentials_path, config_path, &settled);
    }
    *setup = NULL;
    wpx_status status =
        stamp ? find_or_claim(storage, settled ? stamp : NULL, setup, error) : FAIL_MEMORY(error);
    if (stamp && status == WPX_OK && !*setup)
        *setup = replace_setup(storage, stamp, credentials_path, config_path);
    free(stamp);
    free(credentials_path);
    free(config_path);
    if (!*setup)
        return status == WPX_OK ? FAIL_MEMORY(error) : status;
    if ((*setup)->failure.status == WPX_OK)
        return WPX_OK;
    status = error_copy(error, &(*setup)->failure);
    aws_setup_release(*setup);
    *setup = NULL;
    return status;
}

void aws_setup_release(aws_setup *setup)
{
    if (!setup || atomic_fetch_sub(&setup->references, 1) > 1)
        return;
    for (bucket_facts *entry = setup->buckets, *next; entry; entry = next) {
        next = entry->next;
        free(entry);
    }
    aws_keys_free(&setup->keys);
    aws_keys_free(&setup->found.keys);
    free(setup->stamp);
    free(setup->host);
    free(setup->prefix);
    free(setup->ca_bundle);
    free(setup);
}
