/* The table of the reading flags, which decode and convert share. info takes a few of them. */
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
        read->fill_bits = exact < 0 ? (uint64_t)(int64_t)exact : (uint64_t)exact;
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

/* In "--scale 2" the number would be taken for a file, and the others scaled to 0..1. */
static void refuse_detached_factor(const char *next)
{
    char *end;
    (void)strtof(next, &end);
    if (end != next && !*end && access(next, F_OK) != 0)
        usage_error("write the factor as --scale=%s", next);
}

/* ---- A parser for each flag ---- */

/* One flag on the command line, and the request that it changes. */
typedef struct flag_use {
    const char *flag; /* its full name, for messages */
    const char *text; /* its value, or NULL */
    const char *next; /* the next word of the command line, or NULL */
    decode_request *request;
    wpx_read_options *read; /* &request->read */
    wpx_source *part;       /* &request->part */
} flag_use;

static void flag_overwrite(const flag_use *use)
{
    use->request->save.overwrite = true;
}

static void flag_device(const flag_use *use)
{
    use->read->device = parse_device(use->text);
}

static void flag_no_fallback(const flag_use *use)
{
    use->read->no_fallback = true;
}

static void flag_series(const flag_use *use)
{
    use->part->series = (size_t)parse_integer(use->flag, use->text, 0);
}

static void flag_level(const flag_use *use)
{
    use->part->level = (size_t)parse_integer(use->flag, use->text, 0);
}

static void flag_page(const flag_use *use)
{
    use->part->by_page = true;
    use->part->page = parse_integer(use->flag, use->text, INT64_MIN);
}

static void flag_index(const flag_use *use)
{
    parse_index(use->text, use->request->index, use->part);
}

static void flag_region(const flag_use *use)
{
    parse_region(use->text, use->part);
}

static void flag_bounds(const flag_use *use)
{
    parse_bounds(use->text, use->part);
}

static void flag_mask(const flag_use *use)
{
    use->part->mask = true;
}

static void flag_mpp(const flag_use *use)
{
    char *end;
    use->part->mpp = strtod(use->text, &end);
    if (*end || !(use->part->mpp > 0 && isfinite(use->part->mpp)))
        usage_error("%s takes a positive number, not '%s'", use->flag, use->text);
}

static void flag_fill(const flag_use *use)
{
    parse_fill(use->text, use->read);
}

static void flag_resize(const flag_use *use)
{
    parse_resize(use->text, use->part);
}

static void flag_interpolation(const flag_use *use)
{
    use->part->interpolation =
        WPX_BILINEAR + parse_choice(use->flag, use->text, "bilinear|bicubic|lanczos|nearest");
}

static void flag_center_crop(const flag_use *use)
{
    parse_center_crop(use->text, use->part);
}

static void flag_flip(const flag_use *use)
{
    use->part->flip = true;
}

static void flag_orient(const flag_use *use)
{
    use->read->orient = true;
}

static void flag_full_depth(const flag_use *use)
{
    use->read->full_depth = true;
}

static void flag_mode(const flag_use *use)
{
    use->read->mode = WPX_MODE_L + parse_choice(use->flag, use->text, "L|RGB|RGBA");
}

static void flag_background(const flag_use *use)
{
    float levels[3];
    size_t count = parse_floats(use->flag, use->text, levels, 3);
    for (size_t i = 0; i < 3; i++) {
        float level = levels[i % count];
        if (count == 2 || level < 0 || level > 255 || level != (float)(int)level)
            usage_error("%s takes GREY or R,G,B, from 0 to 255, not '%s'", use->flag, use->text);
        use->read->background[i] = (uint8_t)level;
    }
    use->read->has_background = true;
}

static void flag_layout(const flag_use *use)
{
    use->read->layout = WPX_LAYOUT_HWC + parse_choice(use->flag, use->text, "HWC|CHW");
}

static void flag_dtype(const flag_use *use)
{
    use->read->dtype = parse_dtype(use->text);
}

static void flag_scale(const flag_use *use)
{
    use->read->scaling = use->text ? WPX_SCALE_FACTOR : WPX_SCALE_UNIT;
    if (use->text)
        parse_floats(use->flag, use->text, &use->read->scale_factor, 1);
    else if (use->next)
        refuse_detached_factor(use->next);
}

static void flag_mean(const flag_use *use)
{
    use->read->mean = use->request->mean;
    use->read->mean_count = parse_floats(use->flag, use->text, use->request->mean, WPX_MAX_MEANS);
}

static void flag_std(const flag_use *use)
{
    use->read->std = use->request->std;
    use->read->std_count = parse_floats(use->flag, use->text, use->request->std, WPX_MAX_MEANS);
}

static void flag_salvage(const flag_use *use)
{
    use->read->salvage = true;
    use->read->strict = use->part->strict = false;
}

static void flag_no_salvage(const flag_use *use)
{
    use->read->salvage = false;
    use->read->strict = use->part->strict = true;
}

static void flag_scratch_limit(const flag_use *use)
{
    if (wpx_set_scratch_limit(parse_limit(use->flag, use->text, SIZE_MAX), NULL) != WPX_OK)
        usage_error("%s takes at least 1048576 bytes, not '%s'", use->flag, use->text);
}

static void flag_max_pixels(const flag_use *use)
{
    use->read->max_pixels = parse_limit(use->flag, use->text, UINT64_MAX);
}

static void flag_max_scans(const flag_use *use)
{
    use->read->max_scans = (uint32_t)parse_limit(use->flag, use->text, UINT32_MAX);
}

static void flag_max_pages(const flag_use *use)
{
    use->part->max_pages = parse_limit(use->flag, use->text, UINT64_MAX);
}

static void flag_max_tags(const flag_use *use)
{
    use->part->max_tags = parse_limit(use->flag, use->text, UINT64_MAX);
}

static void flag_max_metadata_bytes(const flag_use *use)
{
    use->part->max_metadata_bytes = parse_limit(use->flag, use->text, UINT64_MAX);
}

static void flag_max_spool_bytes(const flag_use *use)
{
    set_max_spool_bytes(parse_limit(use->flag, use->text, UINT64_MAX));
}

/* ---- The table ---- */

typedef struct flag_row {
    const char *name;
    const char *argument; /* as --help shows it; NULL for none, and in brackets if optional */
    void (*parse)(const flag_use *use);
    const char *help;
    bool in_info; /* info takes the flag too; --help says that these rows come last */
} flag_row;

/* --help lists the flags in this order. */
static const flag_row rows[] = {
    {"--overwrite", NULL, flag_overwrite,
     .help = "replace files that DIR already has, unless they are inputs"},
    {"--device", "D", flag_device, .help = "cpu, cuda or cuda:N"},
    {"--no-fallback", NULL, flag_no_fallback, .help = "use the GPU kernels or fail"},
    {"--series", "N", flag_series, .help = "of a TIFF; 0 by default, and info lists them"},
    {"--level", "N", flag_level, .help = "of that series' pyramid; 0, the largest, by default"},
    {"--page", "N", flag_page, .help = "one page in place of a series; -1 is the last"},
    {"--mask", NULL, flag_mask, .help = "the mask band, or else the alpha, in place of the image"},
    {"--index", "I", flag_index, .help = "as in NumPy, such as 3,:,10:20 or ...,[3,2]"},
    {"--region", "T,L,H,W", flag_region, .help = "a rectangle: top, left, height and width"},
    {"--bounds", "L,B,R,T", flag_bounds,
     .help = "in its place: left, bottom, right and top in a map's coordinates"},
    {"--mpp", "M", flag_mpp,
     .help = "M microns per pixel, from the best level; a region's H,W are the result's"},
    {"--fill", "V", flag_fill, .help = "the value where a region reaches outside the image"},
    {"--resize", "H,W", flag_resize,
     .help = "to this size, as Pillow does; one number is the shorter side"},
    {"--interpolation", "I", flag_interpolation,
     .help = "bilinear (default), bicubic, lanczos or nearest"},
    {"--center-crop", "H,W", flag_center_crop,
     .help = "then keep the middle; one number gives a square"},
    {"--flip", NULL, flag_flip, .help = "then mirror left to right"},
    {"--orient", NULL, flag_orient, .help = "apply the file's orientation"},
    {"--background", "R,G,B", flag_background,
     .help = "lay transparent pixels on this colour; one number is a grey"},
    {"--mode", "M", flag_mode, .help = "L, RGB or RGBA"},
    {"--full-depth", NULL, flag_full_depth, .help = "keep all 16 bits of a colour PNG"},
    {"--layout", "L", flag_layout, .help = "HWC or CHW"},
    {"--dtype", "T", flag_dtype, .help = "uint8, int16, float16, float32 and so on"},
    {"--scale", "[=FACTOR]", flag_scale, .help = "scale to 0..1, or multiply by FACTOR"},
    {"--mean", "A[,B,C]", flag_mean, .help = "scale to 0..1, then subtract this"},
    {"--std", "A[,B,C]", flag_std, .help = "scale to 0..1, then (after --mean) divide by this"},
    {"--salvage", NULL, flag_salvage,
     .help = "keep what a damaged file still holds, with a warning"},
    {"--scratch-limit", "N", flag_scratch_limit,
     .help = "hold at most N bytes of GPU and pinned scratch memory (default 2^30)"},
    {"--max-pixels", "N", flag_max_pixels, .help = "refuse larger images (default 2^30)"},
    {"--max-scans", "N", flag_max_scans,
     .help = "refuse progressive files with more scans (default 1000)"},
    {"--no-salvage", NULL, flag_no_salvage,
     .help = "refuse even the damage that Pillow and tifffile read past", .in_info = true},
    {"--max-pages", "N", flag_max_pages, .help = "refuse TIFF files with more pages (default 2^22)",
     .in_info = true},
    {"--max-tags", "N", flag_max_tags, .help = "refuse TIFF pages with more tags (default 4096)",
     .in_info = true},
    {"--max-metadata-bytes", "N", flag_max_metadata_bytes,
     .help = "refuse a larger description or other tag (default 2^30)", .in_info = true},
    {"--max-spool-bytes", "N", flag_max_spool_bytes,
     .help = "refuse a larger object from a server without ranges (default 2^36)", .in_info = true},
};

/* getopt_long returns FIRST_ROW + i for rows[i], which is above all letters. */
enum { ROW_COUNT = sizeof rows / sizeof *rows, FIRST_ROW = 256 };
_Static_assert(FIRST_ROW + ROW_COUNT <= FIRST_OWN_FLAG, "a command's own flags come after these");

static int argument_kind(const flag_row *row)
{
    if (!row->argument)
        return no_argument;
    return *row->argument == '[' ? optional_argument : required_argument;
}

void print_reading_flags(void)
{
    enum { HELP_COLUMN = 21 };
    for (const flag_row *row = rows; row < rows + ROW_COUNT; row++) {
        int width =
            printf("  %s%s%s", row->name, argument_kind(row) == required_argument ? " " : "",
                   row->argument ? row->argument : "");
        printf("%*s%s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 2, "", row->help);
    }
}

int next_own_flag(int argc, char **argv, const char *letters, const struct option *own,
                  size_t own_count, decode_request *request)
{
    struct option flags[1 + ROW_COUNT + MAX_OWN_FLAGS + 1] = {{"help", no_argument, NULL, 'h'}};
    size_t count = 1;
    for (int i = 0; i < ROW_COUNT; i++)
        if (rows[i].in_info || !request->is_info)
            flags[count++] = (struct option){rows[i].name + strlen("--"), argument_kind(&rows[i]),
                                             NULL, FIRST_ROW + i};
    memcpy(flags + count, own, own_count * sizeof *own);

    for (int flag; (flag = next_option(argc, argv, letters, flags)) != -1;) {
        if (flag < FIRST_ROW || flag >= FIRST_ROW + ROW_COUNT)
            return flag;
        const flag_row *row = &rows[flag - FIRST_ROW];
        row->parse(
            &(flag_use){row->name, optarg, argv[optind], request, &request->read, &request->part});
    }
    if (request->part.by_page && (request->part.series || request->part.level))
        usage_error("--page excludes --series and --level");
    request->arguments = argv + optind;
    request->argument_count = argc - optind;
    return -1;
}
