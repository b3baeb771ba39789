/* The flags of warpix convert. */
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

enum {
    QUALITY = FIRST_OWN_FLAG,
    SUBSAMPLING,
    OPTIMIZE,
    RESTART_ROWS,
    DESCRIPTION,
    VALUE_RANGE,
    COMPRESSION_LEVEL,
    /* The rest are for TIFF alone. */
    COMPRESSION,
    PREDICTOR,
    TILE,
    ROWS_PER_STRIP,
    KIND,
    LEVELS,
    REDUCTION,
    BIGTIFF,
    AXES
};

static const struct option flags[] = {
    {"format", required_argument, NULL, 'f'},
    {"quality", required_argument, NULL, QUALITY},
    {"subsampling", required_argument, NULL, SUBSAMPLING},
    {"optimize", no_argument, NULL, OPTIMIZE},
    {"restart-rows", required_argument, NULL, RESTART_ROWS},
    {"description", required_argument, NULL, DESCRIPTION},
    {"value-range", required_argument, NULL, VALUE_RANGE},
    {"compression", required_argument, NULL, COMPRESSION},
    {"compression-level", required_argument, NULL, COMPRESSION_LEVEL},
    {"predictor", required_argument, NULL, PREDICTOR},
    {"tile", required_argument, NULL, TILE},
    {"rows-per-strip", required_argument, NULL, ROWS_PER_STRIP},
    {"kind", required_argument, NULL, KIND},
    {"levels", required_argument, NULL, LEVELS},
    {"reduction", required_argument, NULL, REDUCTION},
    {"bigtiff", no_argument, NULL, BIGTIFF},
    {"axes", required_argument, NULL, AXES}};

enum { FLAG_COUNT = sizeof flags / sizeof *flags };
_Static_assert(FLAG_COUNT <= MAX_OWN_FLAGS, "next_own_flag has room for them");

static void parse_tile(const char *text, wpx_write_options *write)
{
    int32_t height, width;
    parse_sides("--tile", text, &height, &width);
    if (height % 16 || width % 16)
        usage_error("--tile takes multiples of 16, not '%s'", text);
    write->tile_height = (uint32_t)height;
    write->tile_width = (uint32_t)(width ? width : height);
}

static int parse_predictor(const char *text)
{
    static const int values[] = {1, 2, 3, -1};
    return values[parse_choice("--predictor", text, "none|horizontal|float|auto|1|2|3") % 4];
}

static void parse_value_range(const char *text, double range[2])
{
    char *comma, *end = NULL;
    range[0] = strtod(text, &comma);
    if (comma != text && *comma == ',')
        range[1] = strtod(comma + 1, &end);
    if (!end || end == comma + 1 || *end || !(range[0] < range[1]) || isinf(range[1] - range[0]))
        usage_error("--value-range takes LOW,HIGH with LOW below HIGH, not '%s'", text);
}

static void apply_flag(int flag, const char *value, convert_request *request)
{
    wpx_write_options *write = &request->write;
    switch (flag) {
    case 'f':
        write->format =
            WPX_FORMAT_JPEG + parse_choice("--format", value, "jpeg|tiff|png|jpg|tif") % 3;
        break;
    case QUALITY:
        write->quality = (int)parse_limit("--quality", value, 100);
        break;
    case SUBSAMPLING:
        write->subsampling =
            WPX_SUBSAMPLING_444 + parse_choice("--subsampling", value, "4:4:4|4:2:2|4:2:0");
        break;
    case OPTIMIZE:
        write->optimize = true;
        break;
    case RESTART_ROWS:
        write->restart_rows = (uint32_t)parse_limit("--restart-rows", value, UINT16_MAX);
        break;
    case DESCRIPTION:
        request->write.description = value;
        break;
    case VALUE_RANGE:
        parse_value_range(value, write->value_range);
        break;
    case COMPRESSION:
        request->has_compression = true;
        write->compression =
            parse_choice("--compression", value, "none|packbits|lzw|deflate|zstd|jpeg");
        break;
    case COMPRESSION_LEVEL:
        write->compression_level = (int)parse_limit("--compression-level", value, 22);
        break;
    case PREDICTOR:
        write->predictor = parse_predictor(value);
        break;
    case TILE:
        parse_tile(value, write);
        break;
    case ROWS_PER_STRIP:
        write->rows_per_strip = (uint32_t)parse_limit("--rows-per-strip", value, UINT32_MAX);
        break;
    case KIND:
        write->kind = WPX_TIFF_SHAPED + parse_choice("--kind", value, "shaped|ome|imagej|cog");
        break;
    case LEVELS:
        write->levels =
            strcmp(value, "all") == 0 ? WPX_ALL_LEVELS : (int)parse_limit("--levels", value, 32);
        break;
    case REDUCTION:
        write->reduction = parse_choice("--reduction", value, "mean|nearest");
        break;
    case BIGTIFF:
        write->bigtiff = true;
        break;
    case AXES:
        write->axes = value;
        break;
    default:
        break;
    }
}

void parse_convert_flags(int argc, char **argv, convert_request *request)
{
    *request = (convert_request){
        .reading = {.part = WPX_INIT(wpx_source), .read = WPX_INIT(wpx_read_options)},
        .write = WPX_INIT(wpx_write_options)};
    decode_request *reading = &request->reading;
    for (int flag; (flag = next_own_flag(argc, argv, ":hf:", flags, FLAG_COUNT, reading)) != -1;) {
        apply_flag(flag, optarg, request);
        for (size_t i = 0; i < FLAG_COUNT && flag >= COMPRESSION; i++)
            if (flags[i].val == flag)
                request->tiff_flag = flags[i].name;
    }
    if (reading->argument_count != 2 || !*reading->arguments[1])
        usage_error("convert needs IN and OUT: two files, or two folders");
    request->in = reading->arguments[0];
    request->out = reading->arguments[1];
    if (is_url(request->out))
        usage_error("OUT cannot be a URL; write a local file and upload it");
    if (request->write.tile_height && request->write.rows_per_strip)
        usage_error("--tile excludes --rows-per-strip");
    request->write.device = reading->read.device;
    request->write.no_fallback = reading->read.no_fallback;
}
