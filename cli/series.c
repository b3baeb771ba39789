/* What warpix info says of a file's series, their levels and their metadata. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

/* Of a description in the lines for people. OME's can run to megabytes. */
#define MOST_DESCRIPTION_BYTES 72

/* With enough digits to read back the same. JSON has no NaN or infinity, so they become strings. */
static void print_number(double value, bool json)
{
    char text[32];
    snprintf(text, sizeof text, "%.15g", isnan(value) ? NAN : value);
    if (isfinite(value) && strtod(text, NULL) != value)
        snprintf(text, sizeof text, "%.17g", value);
    printf(json && !isfinite(value) ? "\"%s\"" : "%s", text);
}

static void print_nodata(const wpx_metadata *facts, bool json)
{
    double size = fabs(facts->nodata);
    if (facts->nodata_bits && facts->nodata < 0)
        printf("%" PRId64, (int64_t)facts->nodata_bits);
    else if (facts->nodata_bits)
        printf("%" PRIu64, facts->nodata_bits);
    else if (size >= 0x1p53 && size <= 0x1p64)
        printf("%.0f", facts->nodata);
    else
        print_number(facts->nodata, json);
}

static void print_numbers(const double *values, size_t count, bool json)
{
    for (size_t i = 0; i < count; i++) {
        fputs(i ? ", " : "", stdout);
        print_number(values[i], json);
    }
}

static void print_texts(const char *const *texts, size_t count, bool json)
{
    for (size_t i = 0; i < count; i++) {
        fputs(i ? ", " : "", stdout);
        if (json)
            print_json_string(stdout, texts[i] ? texts[i] : "");
        else
            print_plain(stdout, texts[i] ? texts[i] : "");
    }
}

/* ---- For people ---- */

static void print_band_line(const char *title, const double *numbers, const char *const *texts,
                            size_t count)
{
    if (!count || (!numbers && !texts))
        return;
    printf("    %s: ", title);
    if (numbers)
        print_numbers(numbers, count, false);
    else
        print_texts(texts, count, false);
    putchar('\n');
}

static void print_map_lines(const wpx_metadata *facts)
{
    if (!facts->epsg && facts->geo_key_count)
        printf("    crs: %u GeoKeys\n", facts->geo_keys[3]);
    if (facts->control_point_count)
        printf("    ground control points: %zu\n", facts->control_point_count);
    if (facts->rpc)
        puts("    RPCs: yes");
    print_band_line("bands", NULL, facts->band_meanings, facts->band_count);
    print_band_line("scales", facts->scales, NULL, facts->band_count);
    print_band_line("offsets", facts->offsets, NULL, facts->band_count);
    print_band_line("band units", NULL, facts->band_units, facts->band_count);
    if (facts->colormap_count)
        printf("    colour table: %zu colours\n", facts->colormap_count / 3);
    if (facts->has_mask_band)
        puts("    mask band: yes");
}

static void print_level_line(const wpx_description *level, size_t number)
{
    printf("    level %zu: ", number);
    print_shape(level->shape, level->ndim, " x ");
    printf(", downsample %g\n", level->downsample);
}

static void print_series_line(const wpx_description *series, size_t number)
{
    printf("  series %zu", number);
    if (*series->name) {
        printf(" \"");
        print_plain(stdout, series->name);
        putchar('"');
    }
    printf(": %s, %s, ", series->kind, series->compression);
    print_shape(series->shape, series->ndim, " x ");
    printf(" (%s), %s, chunks of ", series->axes, wpx_dtype_name(series->dtype));
    print_shape(series->chunk_shape, series->ndim, " x ");
    putchar('\n');
}

static void print_description_line(const char *text)
{
    size_t length = strnlen(text, MOST_DESCRIPTION_BYTES);
    while (length > 0 && (text[length] & 0xC0) == 0x80) /* not within a UTF-8 character */
        length--;
    char *start = format_text("%.*s%s", (int)length, text, text[length] ? "..." : "");
    for (char *at = start; (at = strpbrk(at, "\t\r\n"));)
        *at = ' ';
    printf("    description: ");
    print_plain(stdout, start);
    putchar('\n');
    free(start);
}

static void print_metadata_lines(const wpx_metadata *facts)
{
    for (int i = 0; facts->size_axes[i]; i++) {
        printf("%s%c %g", i ? ", " : "    pixel size: ", facts->size_axes[i], facts->pixel_size[i]);
        if (facts->units[i] && *facts->units[i]) {
            putchar(' ');
            print_plain(stdout, facts->units[i]);
        }
        fputs(facts->size_axes[i + 1] ? "" : "\n", stdout);
    }
    print_band_line("channels", NULL, facts->channel_names, facts->channel_name_count);
    if (facts->epsg)
        printf("    crs: EPSG:%d\n", facts->epsg);
    print_band_line("transform", facts->transform, NULL, facts->has_transform ? 6 : 0);
    print_map_lines(facts);
    if (facts->has_nodata) {
        printf("    nodata: ");
        print_nodata(facts, false);
        putchar('\n');
    }
    if (facts->icc_profile)
        printf("    ICC profile: %zu bytes\n", facts->icc_profile_size);
    if (facts->description && *facts->description)
        print_description_line(facts->description);
}

/* ---- As JSON ---- */

static void print_level_object(const wpx_description *level, size_t number)
{
    printf("%s{\"shape\": [", number ? ", " : "");
    print_shape(level->shape, level->ndim, ", ");
    printf("], \"downsample\": ");
    print_number(level->downsample, true);
    putchar('}');
}

static void print_key(const char *key, bool *first)
{
    printf("%s\"%s\": ", *first ? "" : ", ", key);
    *first = false;
}

static void print_pixel_size_members(const wpx_metadata *facts, bool *first)
{
    bool first_size = true, first_unit = true;
    print_key("pixel_size", first);
    putchar('{');
    for (int i = 0; facts->size_axes[i]; i++) {
        print_key((char[]){facts->size_axes[i], '\0'}, &first_size);
        print_number(facts->pixel_size[i], true);
    }
    printf("}, \"units\": {");
    for (int i = 0; facts->size_axes[i]; i++) {
        if (facts->units[i]) {
            print_key((char[]){facts->size_axes[i], '\0'}, &first_unit);
            print_json_string(stdout, facts->units[i]);
        }
    }
    putchar('}');
}

static void print_list(const char *key, const double *numbers, const char *const *texts,
                       size_t count, bool *first)
{
    if (!count || (!numbers && !texts))
        return;
    print_key(key, first);
    putchar('[');
    if (numbers)
        print_numbers(numbers, count, true);
    else
        print_texts(texts, count, true);
    putchar(']');
}

static void print_count(const char *key, size_t count, bool *first)
{
    if (count) {
        print_key(key, first);
        printf("%zu", count);
    }
}

static void print_map_members(const wpx_metadata *facts, bool *first)
{
    print_count("geokey_count", !facts->epsg && facts->geo_key_count ? facts->geo_keys[3] : 0,
                first);
    print_count("gcp_count", facts->control_point_count, first);
    print_list("colorinterp", NULL, facts->band_meanings, facts->band_count, first);
    print_list("scales", facts->scales, NULL, facts->band_count, first);
    print_list("offsets", facts->offsets, NULL, facts->band_count, first);
    print_list("band_units", NULL, facts->band_units, facts->band_count, first);
    print_count("colormap_size", facts->colormap_count / 3, first);
    if (facts->has_mask_band) {
        print_key("has_mask_band", first);
        printf("true");
    }
}

static void print_metadata_object(const wpx_metadata *facts)
{
    bool first = true;
    putchar('{');
    if (facts->size_axes[0])
        print_pixel_size_members(facts, &first);
    print_list("channel_names", NULL, facts->channel_names, facts->channel_name_count, &first);
    if (facts->epsg) {
        print_key("crs", &first);
        printf("\"EPSG:%d\"", facts->epsg);
    }
    print_list("transform", facts->transform, NULL, facts->has_transform ? 6 : 0, &first);
    print_map_members(facts, &first);
    if (facts->has_nodata) {
        print_key("nodata", &first);
        print_nodata(facts, true);
    }
    if (facts->icc_profile) {
        print_key("icc_profile_size", &first);
        printf("%zu", facts->icc_profile_size);
    }
    if (facts->description) {
        print_key("description", &first);
        print_json_string(stdout, facts->description);
    }
    putchar('}');
}

/* Leaves the array of levels open. */
static void open_series_object(const wpx_description *series, const wpx_metadata *facts,
                               size_t number)
{
    printf("%s\n    {\"name\": ", number ? "," : "");
    print_json_string(stdout, series->name);
    printf(", \"kind\": \"%s\", \"compression\": \"%s\", \"shape\": [", series->kind,
           series->compression);
    print_shape(series->shape, series->ndim, ", ");
    printf("], \"axes\": ");
    print_json_string(stdout, series->axes);
    printf(", \"dtype\": \"%s\", \"chunks\": [", wpx_dtype_name(series->dtype));
    print_shape(series->chunk_shape, series->ndim, ", ");
    printf("], \"metadata\": ");
    print_metadata_object(facts);
    printf(", \"levels\": [");
}

/* ---- Both ---- */

/* `described` is the description of the series before. */
static wpx_status print_one_series(wpx_source part, bool json, const char **described,
                                   wpx_error *error)
{
    wpx_description series = WPX_INIT(wpx_description), level = WPX_INIT(wpx_description);
    wpx_metadata facts = WPX_INIT(wpx_metadata);
    wpx_status status = wpx_describe(&part, &series, error);
    if (status == WPX_OK)
        status = wpx_get_metadata(&part, &facts, error);
    if (status != WPX_OK)
        return status;
    /* An OME file's XML would else be repeated for each of its images. */
    if (json && facts.description == *described)
        facts.description = NULL;
    else
        *described = facts.description;
    if (json)
        open_series_object(&series, &facts, part.series);
    else
        print_series_line(&series, part.series);
    for (part.level = json ? 0 : 1; part.level < series.level_count; part.level++) {
        status = wpx_describe(&part, &level, error);
        if (status != WPX_OK)
            break;
        (json ? print_level_object : print_level_line)(&level, part.level);
    }
    if (json)
        printf("]}");
    else
        print_metadata_lines(&facts);
    return status;
}

wpx_status print_series(wpx_file *file, bool json, wpx_error *error)
{
    wpx_source part = {.struct_size = sizeof part, .file = file};
    size_t count = 0;
    const char *described = NULL;
    wpx_status status = wpx_file_series_count(file, &count, error);
    fputs(json ? ", \"series\": [" : "", stdout);
    for (; status == WPX_OK && part.series < count; part.series++)
        status = print_one_series(part, json, &described, error);
    fputs(json ? "]" : "", stdout);
    return status;
}
