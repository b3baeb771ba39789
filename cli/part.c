/* The part of each file that warpix decode reads: its flags, and its size. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

static const char *skip_spaces(const char *at)
{
    return at + strspn(at, " ");
}

/* Moves past an integer and the spaces around it. Without one, it leaves `value` alone. */
static bool take_integer(const char **at, int64_t *value)
{
    char *end;
    *at = skip_spaces(*at);
    errno = 0;
    int64_t number = strtoll(*at, &end, 10);
    if (end == *at || errno != 0 || number == WPX_INDEX_OPEN)
        return false;
    *value = number;
    *at = skip_spaces(end);
    return true;
}

static bool take(const char **at, const char *mark)
{
    const char *start = skip_spaces(*at);
    if (strncmp(start, mark, strlen(mark)) != 0)
        return false;
    *at = skip_spaces(start + strlen(mark));
    return true;
}

int64_t parse_integer(const char *flag, const char *text, int64_t least)
{
    const char *at = text;
    int64_t value;
    if (!take_integer(&at, &value) || *at || value < least)
        usage_error("%s takes a whole number%s, not '%s'", flag, least == 0 ? " from 0" : "", text);
    return value;
}

/* Takes what follows the opening bracket. The positions last as long as the process. */
static bool take_list(const char **at, wpx_source *part)
{
    static int64_t *positions;
    free(positions);
    part->positions = positions = calloc(strlen(*at) + 1, sizeof *positions);
    part->position_count = 0;
    while (positions && take_integer(at, &positions[part->position_count])) {
        part->position_count++;
        if (!take(at, ","))
            break;
    }
    return part->position_count > 0 && take(at, "]");
}

static bool take_index(const char **at, wpx_index *index, wpx_source *part)
{
    if (take(at, "[")) {
        *index = (wpx_index){.kind = WPX_INDEX_LIST};
        return take_list(at, part);
    }
    *index = (wpx_index){WPX_INDEX_SLICE, WPX_INDEX_OPEN, WPX_INDEX_OPEN, WPX_INDEX_OPEN};
    if (take(at, "...")) {
        index->kind = WPX_INDEX_ELLIPSIS;
        return true;
    }
    bool has_start = take_integer(at, &index->start);
    if (!take(at, ":")) {
        index->kind = WPX_INDEX_INTEGER;
        return has_start;
    }
    take_integer(at, &index->stop);
    if (take(at, ":"))
        take_integer(at, &index->step);
    return index->step != 0;
}

void parse_index(const char *text, wpx_index index[MAX_INDICES], wpx_source *part)
{
    const char *at = text;
    size_t count = 0, ellipses = 0, lists = 0;
    part->index = index;
    while (count < MAX_INDICES && take_index(&at, &index[count], part)) {
        lists += index[count].kind == WPX_INDEX_LIST;
        ellipses += index[count++].kind == WPX_INDEX_ELLIPSIS;
        part->index_count = count;
        if (!*at && ellipses <= 1 && lists <= 1)
            return;
        if (!take(&at, ","))
            break;
    }
    usage_error("--index takes integers, slices, one [list] and one ... as in NumPy, such as "
                "3,:,10:20:2, not '%s'",
                text);
}

void parse_region(const char *text, wpx_source *part)
{
    const char *at = text;
    part->has_region = take_integer(&at, &part->top) && take(&at, ",") &&
                       take_integer(&at, &part->left) && take(&at, ",") &&
                       take_integer(&at, &part->height) && take(&at, ",") &&
                       take_integer(&at, &part->width) && !*at;
    if (!part->has_region || part->height < 1 || part->width < 1)
        usage_error("--region takes TOP,LEFT,HEIGHT,WIDTH with a positive size, not '%s'", text);
}

void parse_bounds(const char *text, wpx_source *part)
{
    const char *at = text;
    bool ok = true;
    for (int i = 0; ok && i < 4; i++) {
        char *end;
        part->bounds[i] = strtod(at, &end);
        ok = end != at && isfinite(part->bounds[i]);
        at = skip_spaces(end);
        ok = ok && (i == 3 ? !*at : take(&at, ","));
    }
    part->has_bounds = true;
    if (!ok || part->bounds[0] >= part->bounds[2] || part->bounds[1] >= part->bounds[3])
        usage_error("--bounds takes LEFT,BOTTOM,RIGHT,TOP, which rise, not '%s'", text);
}

void parse_sides(const char *flag, const char *text, int32_t *height, int32_t *width)
{
    const char *at = text;
    int64_t first = 0, second = 0;
    bool ok = take_integer(&at, &first) && first > 0 && first <= INT32_MAX;
    if (ok && take(&at, ","))
        ok = take_integer(&at, &second) && second > 0 && second <= INT32_MAX;
    if (!ok || *at)
        usage_error("%s takes SIDE or HEIGHT,WIDTH, each from 1 to 2^31 - 1, not '%s'", flag, text);
    *height = (int32_t)first;
    *width = (int32_t)second;
}

void parse_resize(const char *text, wpx_source *part)
{
    int32_t first;
    parse_sides("--resize", text, &first, &part->resize_width);
    part->resize_height = part->resize_width ? first : 0;
    part->resize_shorter = part->resize_width ? 0 : first;
}

void parse_center_crop(const char *text, wpx_source *part)
{
    parse_sides("--center-crop", text, &part->center_height, &part->center_width);
    if (!part->center_width)
        part->center_width = part->center_height;
}

static double plane_pixels(const wpx_source *part, double height, double width)
{
    if (part->center_height)
        return (double)part->center_height * part->center_width;
    if (part->resize_height)
        return (double)part->resize_height * part->resize_width;
    double shorter = height < width ? height : width;
    double factor = part->resize_shorter && shorter > 0 ? part->resize_shorter / shorter : 1;
    return height * width * factor * factor;
}

/* The library does the indexing, on an array that repeats one byte. */
static int64_t selected_length(int64_t length, const wpx_index *index)
{
    static uint8_t element;
    wpx_view view = {.data = &element,
                     .device = {WPX_DEVICE_CPU},
                     .dtype = WPX_UINT8,
                     .ndim = 1,
                     .shape = {length}};
    wpx_array *axis, *selected;
    if (wpx_array_wrap(&view, NULL, NULL, &axis, NULL) != WPX_OK)
        return length;
    if (wpx_array_index(axis, index, 1, &selected, NULL) == WPX_OK) {
        length = wpx_array_view(selected)->ndim ? wpx_array_view(selected)->shape[0] : 1;
        wpx_array_release(selected);
    }
    wpx_array_release(axis);
    return length;
}

void measure_part(const wpx_source *part, const wpx_info *info, double *pixels, double *samples)
{
    int64_t lengths[WPX_MAX_DIMS];
    memcpy(lengths, info->shape, sizeof lengths);
    int count = (int)part->index_count;
    for (int i = 0, shift = 0; i < count && count <= info->ndim + 1; i++) {
        if (part->index[i].kind == WPX_INDEX_ELLIPSIS)
            shift = info->ndim - count;
        else if (i + shift < info->ndim)
            lengths[i + shift] = part->index[i].kind == WPX_INDEX_LIST
                                     ? (int64_t)part->position_count
                                     : selected_length(lengths[i + shift], &part->index[i]);
    }
    *pixels = *samples = 1;
    double height = 1, width = 1;
    for (int i = 0; i < info->ndim; i++) {
        char axis = info->axes[i];
        if (axis == 'Y')
            height = (double)(part->has_region ? part->height : lengths[i]);
        else if (axis == 'X')
            width = (double)(part->has_region ? part->width : lengths[i]);
        else
            *(axis == 'S' ? samples : pixels) *= (double)lengths[i];
    }
    *pixels *= plane_pixels(part, height, width);
}
