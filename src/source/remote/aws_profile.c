#include "source/remote/aws_profile.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"

#define BLANKS " \t\r\n"

/* The names that start with a dot are indented below "s3 =". */
static const char *const field_names[PROFILE_FIELDS] = {
    [PROFILE_KEY] = "aws_access_key_id",
    [PROFILE_SECRET] = "aws_secret_access_key",
    [PROFILE_TOKEN] = "aws_session_token",
    [PROFILE_OLD_TOKEN] = "aws_security_token",
    [PROFILE_REGION] = "region",
    [PROFILE_ENDPOINT] = "endpoint_url",
    [PROFILE_S3_ENDPOINT] = ".endpoint_url",
    [PROFILE_IGNORE_ENDPOINTS] = "ignore_configured_endpoint_urls",
    [PROFILE_SERVICES] = "services",
    [PROFILE_ADDRESSING] = ".addressing_style",
    [PROFILE_FIPS] = "use_fips_endpoint",
    [PROFILE_DUALSTACK] = "use_dualstack_endpoint",
    [PROFILE_S3_DUALSTACK] = ".use_dualstack_endpoint",
    [PROFILE_ACCELERATE] = ".use_accelerate_endpoint",
    [PROFILE_CA_BUNDLE] = "ca_bundle",
    [PROFILE_MAX_ATTEMPTS] = "max_attempts",
    [PROFILE_ROLE] = "role_arn",
    [PROFILE_SSO_SESSION] = "sso_session",
    [PROFILE_SSO_URL] = "sso_start_url",
    [PROFILE_LOGIN] = "login_session",
    [PROFILE_PROCESS] = "credential_process",
};

typedef struct parser {
    const char *kind, *name; /* of the wanted section; `kind` is NULL in the credentials file */
    aws_section *section;
    bool in_section, in_s3;
    size_t indent; /* of the last setting, which deeper lines continue; SIZE_MAX if there is none */
} parser;

static char *trim(char *text)
{
    while (*text == ' ' || *text == '\t')
        text++;
    for (size_t end = strlen(text); end > 0 && strchr(BLANKS, text[end - 1]);)
        text[--end] = '\0';
    return text;
}

static bool is_wanted(const parser *p, char *title)
{
    if (!p->kind || (strcmp(p->kind, "profile") == 0 && strcmp(title, "default") == 0))
        return strcmp(title, p->name) == 0;
    size_t length = strcspn(title, BLANKS);
    if (length != strlen(p->kind) || strncmp(title, p->kind, length) != 0)
        return false;
    char *name = trim(title + length);
    length = strlen(name);
    if (length >= 2 && strchr("'\"", *name) && name[length - 1] == *name) {
        name[length - 1] = '\0';
        name++;
    }
    return strcmp(name, p->name) == 0;
}

static bool store(aws_section *section, bool nested, const char *name, const char *value)
{
    for (int i = 0; i < PROFILE_FIELDS; i++) {
        if (nested == (*field_names[i] == '.') && strcasecmp(name, field_names[i] + nested) == 0) {
            free(section->values[i]);
            section->values[i] = *value ? strdup(value) : NULL;
            return section->values[i] || !*value;
        }
    }
    return true;
}

/* Parses one line. Returns false if memory runs out. */
static bool parse_line(parser *p, char *line)
{
    size_t indent = strspn(line, BLANKS);
    line = trim(line);
    if (!*line || *line == '#' || *line == ';')
        return true;
    bool nested = indent > p->indent;
    char *bracket = strrchr(line, ']');
    if (!nested && *line == '[' && bracket) {
        *bracket = '\0';
        p->in_section = is_wanted(p, line + 1);
        p->section->found |= p->in_section;
        p->indent = SIZE_MAX;
        return true;
    }
    char *separator = strpbrk(line, "=:");
    if (!separator)
        return true;
    *separator = '\0';
    const char *name = trim(line);
    if (!nested) {
        p->indent = indent;
        p->in_s3 = strcasecmp(name, "s3") == 0;
    }
    return !p->in_section || (nested && !p->in_s3) ||
           store(p->section, nested, name, trim(separator + 1));
}

static wpx_status read_section(const char *path, const char *kind, const char *name,
                               aws_section *section, wpx_error *error)
{
    struct stat facts;
    if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode))
        return WPX_OK;
    FILE *file = fopen(path, "re");
    if (!file) {
        char text[128];
        return FAIL(error, WPX_ERROR_SOURCE, "cannot read %s: %s", path,
                    strerror_r(errno, text, sizeof text));
    }
    parser p = {.kind = kind, .name = name, .section = section, .indent = SIZE_MAX};
    char *line = NULL;
    size_t capacity = 0;
    bool good = true;
    while (good && getline(&line, &capacity, file) >= 0)
        good = parse_line(&p, line);
    free(line);
    (void)fclose(file);
    return good ? WPX_OK : FAIL_MEMORY(error);
}

static void section_free(aws_section *section)
{
    for (int i = 0; i < PROFILE_FIELDS; i++)
        free(section->values[i]);
}

wpx_status aws_profile_read(const char *credentials_path, const char *config_path, const char *name,
                            aws_profile *profile, wpx_error *error)
{
    *profile = (aws_profile){0};
    TRY(read_section(credentials_path, NULL, name, &profile->credentials, error));
    TRY(read_section(config_path, "profile", name, &profile->config, error));
    const char *services_name = aws_profile_get(profile, PROFILE_SERVICES);
    aws_section services = {0};
    wpx_status status = WPX_OK;
    if (services_name)
        status = read_section(config_path, "services", services_name, &services, error);
    if (status == WPX_OK && services_name && !services.found)
        status = FAIL(error, WPX_ERROR_SOURCE, "%s has no section [services %s]", config_path,
                      services_name);
    free(profile->config.values[PROFILE_S3_ENDPOINT]);
    profile->config.values[PROFILE_S3_ENDPOINT] = services.values[PROFILE_S3_ENDPOINT];
    services.values[PROFILE_S3_ENDPOINT] = NULL;
    section_free(&services);
    return status;
}

void aws_profile_free(aws_profile *profile)
{
    section_free(&profile->credentials);
    section_free(&profile->config);
}
