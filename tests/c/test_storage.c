/* Storage options. No server is contacted. */
#include "harness.h"

static void count_release(void *user)
{
    ++*(int *)user;
}

static void check_refused(wpx_storage_options options, const char *words)
{
    wpx_storage *storage;
    wpx_error error;
    options.struct_size = sizeof options;
    CHECK(wpx_storage_make(&options, &storage, &error) == WPX_ERROR_ARGUMENT && !storage);
    CHECK(strstr(error.message, words) && !strstr(error.message, "hush"));
}

static void check_header_refused(const char *header, const char *words)
{
    check_refused((wpx_storage_options){.headers = &header, .header_count = 1}, words);
}

int main(void)
{
    check_header_refused("A: hush\r\nB: c", "line break");
    check_header_refused("A: hush\n", "line break");
    check_header_refused("hush", "Name: value");
    check_header_refused("A b: hush", "Name: value");
    check_header_refused(NULL, "Name: value");
    check_header_refused("range: bytes=0-1", "Range");
    check_refused((wpx_storage_options){.secret = "hush"}, "together");
    check_refused((wpx_storage_options){.timeout = -1}, "timeout");
    wpx_storage_options unknown = {0};
    memset(&unknown.s3_fips, 1, sizeof unknown.s3_fips);
    check_refused(unknown, "wpx_switch");
    unknown = (wpx_storage_options){0};
    memset(&unknown.s3_addressing, 1, sizeof unknown.s3_addressing);
    check_refused(unknown, "wpx_s3_addressing");

    int releases = 0;
    wpx_storage_options options = WPX_INIT(wpx_storage_options);
    options.key = options.secret = "a";
    options.release = count_release;
    options.user = &releases;
    wpx_storage *storage = NULL;
    CHECK(wpx_storage_make(&options, &storage, NULL) == WPX_OK && releases == 0);
    wpx_storage_release(storage);
    CHECK(releases == 1);
    CHECK(wpx_storage_make(NULL, &storage, NULL) == WPX_OK);
    wpx_storage_release(storage);
    wpx_storage_release(NULL);
    return 0;
}
