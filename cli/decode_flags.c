/* The flags of warpix decode, most of which convert has too. */
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "cli.h"

enum {
    OVERWRITE = 256,
    DEVICE,
    NO_FALLBACK,
    SERIES,
    LEVEL,
    PAGE,
    INDEX,
    REGION,
    FILL,
    RESIZE,
    INTERPOLATION,
    CENTER_CROP,
    FLIP,
    ORIENT,
    MODE,
    LAYOUT,
    DTYPE,
    SCALE,
    MEAN,
    STD,
    SALVAGE,
    NO_SALVAGE,
    MAX_PIXELS,
    MAX_SCANS,
    SCRATCH_LIMIT
};

static const struct option shared_flags[] = {
    {"overwrite", no_argument, NULL, OVERWRITE},
    {"device", required_argument, NULL, DEVICE},
    {"no-fallback", no_argument, NULL, NO_FALLBACK},
    {"series", required_argument, NULL, SERIES},
    {"level", required_argument, NULL, LEVEL},
    {"page", required_argument, NULL, PAGE},
    {"index", required_argument, NULL, INDEX},
    {"region", required_argument, NULL, REGION},
    {"fill", required_argument, NULL, FILL},
    {"resize", required_argument, NULL, RESIZE},
    {"interpolation", required_argument, NULL, INTERPOLATION},
    {"center-crop", required_argument, NULL, CENTER_CROP},
    {"flip", no_argument, NULL, FLIP},
    {"orient", no_argument, NULL, ORIENT},
    {"mode", required_argument, NULL, MODE},
    {"layout", required_argument, NULL, LAYOUT},
    {"dtype", required_argument, NULL, DTYPE},
    {"scale", optional_argument, NULL, SCALE},
    {"mean", required_argument, NULL, MEAN},
    {"std", required_argument, NULL, STD},
    {"salvage", no_argument, NULL, SALVAGE},
    {"no-salvage", no_argument, NULL, NO_SALVAGE},
    {"max-pixels", required_argument, NULL, MAX_PIXELS},
    {"max-scans", required_argument, NULL, MAX_SCANS},
    {"scratch-limit", required_argument, NULL, SCRATCH_LIMIT},
    FILE_LIMIT_FLAGS,
    {"help", no_argument, NULL, 'h'}};

int parse_choice(const char *flag, const char *text, const char *choices)
{
    const char *choice = choices;
    for (int position = 0;; position++) {
        size_t length = strcspn(choice, "|");
        if (strlen(text) == length && strncasecmp(text, choice, length) == 0)
            return position;
        if (!choice[length])
            usage_error("%s takes %s, not '%s'", flag, choices, text);
        choice += length + 1;
    }
}

static bool read_whole_number(const char *text, uint64_t largest, uint64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && errno == 0 && *value <= largest;
}

uint64_t parse_limit(const char *flag, const char *text, uint64_t largest)
{
    uint64_t value;
    if (!read_whole_number(text, largest, &value) || value == 0)
        usage_error("%s takes a whole number from 1 to %" PRIu64 ", not '%s'", flag, largest, text);
    return value;
}

static size_t parse_floats(const char *flag, const char *text, float *values, size_t capacity)
{
    const char *at = text;
    for (size_t count = 0; count < capacity;) {
        char *end;
        values[count] = strtof(at, &end);
        if (end == at || !isfinite(values[count++]) || (*end && *end != ','))
            break;
        if (!*end)
            return count;
        at = end + 1;
    }
    usage_error("%s takes a number%s, not '%s'", flag,
                capacity > 1 ? ", or one per channel with commas between" : "", text);
}

static void parse_fill(const char *text, wpx_read_options *read)
{
    char *end;
    long double exact = strtold(text, &end);
    if (end == text || *end)
        usage_error("--fill takes a number, not '%s'", text);
    read->has_fill = true;
    read->fill = strtod(text, NULL);
    if (exact >= INT64_MIN && exact <= UINT64_MAX)
        read->fill_remainder = (int64_t)(exact - read->fill);
}

static wpx_device parse_device(const char *text)
{
    uint64_t index;
    if (strcmp(text, "cpu") == 0)
        return (wpx_device){WPX_DEVICE_CPU};
    if (strcmp(text, "cuda") == 0)
        return (wpx_device){WPX_DEVICE_CUDA, WPX_CURRENT_GPU};
    if (strncmp(text, "cuda:", 5) == 0 && read_whole_number(text + 5, INT_MAX, &index))
        return (wpx_device){WPX_DEVICE_CUDA, (int)index};
    usage_error("--device takes cpu, cuda or cuda:N, not '%s'", text);
}

static wpx_dtype parse_dtype(const char *text)
{
    for (wpx_dtype dtype = WPX_UINT8; dtype <= WPX_FLOAT64; dtype++)
        if (npy_type_code(dtype) && strcmp(text, wpx_dtype_name(dtype)) == 0)
            return dtype;
    usage_error("--dtype takes uint8 to uint64, int8 to int64 or float16 to float64, not '%s'",
                text);
}

void apply_file_limit(int flag, const char *value, wpx_source *source)
{
    if (flag == MAX_PAGES)
        source->max_pages = parse_limit("--max-pages", value, UINT64_MAX);
    else if (flag == MAX_TAGS)
        source->max_tags = parse_limit("--max-tags", value, UINT64_MAX);
    else if (flag == MAX_METADATA_BYTES)
        source->max_metadata_bytes = parse_limit("--max-metadata-bytes", value, UINT64_MAX);
    else if (flag == MAX_SPOOL_BYTES)
        set_max_spool_bytes(parse_limit("--max-spool-bytes", value, UINT64_MAX));
}

static void apply_flag(int flag, const char *value, decode_request *request)
{
    wpx_read_options *read = &request->read;
    wpx_source *part = &request->part;
    switch (flag) {
    case OVERWRITE:
        request->save.overwrite = true;
        break;
    case DEVICE:
        read->device = parse_device(value);
        break;
    case NO_FALLBACK:
        read->no_fallback = true;
        break;
    case SERIES:
        part->series = (size_t)parse_integer("--series", value, 0);
        break;
    case LEVEL:
        part->level = (size_t)parse_integer("--level", value, 0);
        break;
    case PAGE:
        part->by_page = true;
        part->page = parse_integer("--page", value, INT64_MIN);
        break;
    case INDEX:
        part->index = request->index;
        part->index_count = parse_index(value, request->index);
        break;
    case REGION:
        parse_region(value, part);
        break;
    case FILL:
        parse_fill(value, read);
        break;
    case RESIZE:
        parse_resize(value, part);
        break;
    case INTERPOLATION:
        part->interpolation = WPX_BILINEAR + parse_choice("--interpolation", value,
                                                          "bilinear|bicubic|lanczos|nearest");
        break;
    case CENTER_CROP:
        parse_center_crop(value, part);
        break;
    case FLIP:
        part->flip = true;
        break;
    case ORIENT:
        read->orient = true;
        break;
    case MODE:
        read->mode = WPX_MODE_L + parse_choice("--mode", value, "L|RGB|RGBA");
        break;
    case LAYOUT:
        read->layout = WPX_LAYOUT_HWC + parse_choice("--layout", value, "HWC|CHW");
        break;
    case DTYPE:
        read->dtype = parse_dtype(value);
        break;
    case SCALE:
        read->scaling = value ? WPX_SCALE_FACTOR : WPX_SCALE_UNIT;
        if (value)
            parse_floats("--scale", value, &read->scale_factor, 1);
        break;
    case MEAN:
        read->mean = request->mean;
        read->mean_count = parse_floats("--mean", value, request->mean, WPX_MAX_MEANS);
        break;
    case STD:
        read->std = request->std;
        read->std_count = parse_floats("--std", value, request->std, WPX_MAX_MEANS);
        break;
    case SALVAGE:
    case NO_SALVAGE:
        read->salvage = flag == SALVAGE;
        read->strict = request->part.strict = !read->salvage;
        break;
    case MAX_PIXELS:
        read->max_pixels = parse_limit("--max-pixels", value, UINT64_MAX);
        break;
    case MAX_SCANS:
        read->max_scans = (uint32_t)parse_limit("--max-scans", value, UINT32_MAX);
        break;
    case SCRATCH_LIMIT:
        if (wpx_set_scratch_limit(parse_limit("--scratch-limit", value, SIZE_MAX), NULL) != WPX_OK)
            usage_error("--scratch-limit takes at least 1048576 bytes, not '%s'", value);
        break;
    default:
        apply_file_limit(flag, value, part);
        break;
    }
}

static void restrict_to_ppm(wpx_read_options *read)
{
    if (read->mode == WPX_MODE_RGBA || read->layout || read->dtype || read->scaling || read->mean ||
        read->std)
        usage_error("a .ppm holds plain grey or RGB pixels, so --format ppm excludes --mode RGBA, "
                    "--layout, --dtype, --scale, --mean and --std");
    if (read->mode == WPX_MODE_DEFAULT)
        read->mode = WPX_MODE_RGB;
}

/* In "--scale 2" the number would be taken for a file, and the others scaled to 0..1. */
static void refuse_detached_factor(const char *next)
{
    char *end;
    (void)strtof(next, &end);
    if (end != next && !*end && access(next, F_OK) != 0)
        usage_error("write the factor as --scale=%s", next);
}

int next_own_flag(int argc, char **argv, const char *letters, const struct option *own,
                  size_t own_count, decode_request *request)
{
    enum { SHARED_COUNT = sizeof shared_flags / sizeof *shared_flags };
    struct option flags[SHARED_COUNT + MAX_OWN_FLAGS + 1] = {0};
    memcpy(flags, shared_flags, sizeof shared_flags);
    memcpy(flags + SHARED_COUNT, own, own_count * sizeof *own);
    for (int flag; (flag = next_option(argc, argv, letters, flags)) != -1;) {
        if (flag < OVERWRITE || flag >= FIRST_OWN_FLAG)
            return flag;
        if (flag == SCALE && !optarg && optind < argc)
            refuse_detached_factor(argv[optind]);
        apply_flag(flag, optarg, request);
    }
    if (request->part.by_page && (request->part.series || request->part.level))
        usage_error("--page excludes --series and --level");
    request->arguments = argv + optind;
    request->argument_count = argc - optind;
    return -1;
}

void parse_decode_flags(int argc, char **argv, decode_request *request)
{
    static const struct option own[] = {{"output", required_argument, NULL, 'o'},
                                        {"format", required_argument, NULL, 'f'}};
    *request = (decode_request){.part = WPX_INIT(wpx_source), .read = WPX_INIT(wpx_read_options)};
    for (int flag; (flag = next_own_flag(argc, argv, ":ho:f:", own, 2, request)) != -1;) {
        if (flag == 'f')
            request->save.format = FORMAT_NPY + parse_choice("--format", optarg, "npy|ppm");
        else if (*optarg)
            request->folder = optarg;
        else
            usage_error("--output needs a folder's name");
    }
    if (request->argument_count == 0)
        usage_error("decode needs a file or a folder");
    if (request->save.format == FORMAT_PPM)
        restrict_to_ppm(&request->read);
    request->save.grey = request->read.mode == WPX_MODE_L;
}
