#include "plan/microns.h"

#include <stdio.h>

#include "base/error.h"
#include "format/pyramid.h"
#include "format/units.h"
#include "plan/geometry.h"

#define WRONG(error, ...) FAIL(error, WPX_ERROR_ARGUMENT, __VA_ARGS__)

/* A level whose pixel size is within this share of `mpp` counts as having it. */
#define TOLERANCE 0.02
/* Writers fill in a screen's or a printer's density where they know no scale. */
#define FEWEST_DOTS_PER_INCH 1000
/* Far above the rounding errors of pixel sizes, and far below a difference that matters. */
#define SLACK 1e-6

/* A level, seen along the result's rows and columns. */
typedef struct scaled_level {
    size_t number;
    int64_t lengths[2];
    double microns[2];
} scaled_level;

static double in_microns(pixel_step step)
{
    double metres;
    length_unit(step.unit, &metres);
    return step.size * (metres / 1e-6);
}

static wpx_status check_step(pixel_step step, char letter, wpx_error *error)
{
    double metres, microns = in_microns(step);
    length_unit(step.unit, &metres);
    if (step.size == 0)
        return WRONG(error, "mpp needs a pixel size, and the file states none along %c", letter);
    if (!(microns > 0 && isfinite(microns)))
        return WRONG(error,
                     "mpp needs a pixel size in a unit of length, and the file states %g %.40s",
                     step.size, step.unit ? step.unit : "without a unit");
    double dots = INCH * 1e6 / microns;
    if ((metres == INCH || metres == 1e-2) && dots < FEWEST_DOTS_PER_INCH - SLACK)
        return WRONG(
            error,
            "mpp needs a pixel size, and the file states only %.4g dots per inch, which is "
            "the density of a screen or a print",
            dots);
    return WPX_OK;
}

static bool is_side(const array_axis *axis)
{
    return axis->letter == 'Y' || axis->letter == 'X';
}

/* Whether two levels differ in nothing but their height and width. */
static bool are_alike(const file_array *one, const file_array *other, bool orient)
{
    bool alike = one->ndim == other->ndim && one->key->dtype == other->key->dtype &&
                 (!orient || one->key->orientation == other->key->orientation);
    for (int i = 0; alike && i < one->ndim; i++)
        alike = one->axes[i].letter == other->axes[i].letter &&
                (is_side(&one->axes[i]) || one->axes[i].length == other->axes[i].length);
    return alike;
}

static scaled_level level_at(const pyramid *all, size_t number, const array_axis sides[2])
{
    const pyramid_level *level = &all->levels[number];
    scaled_level scaled = {.number = number};
    for (int i = 0; i < 2; i++) {
        scaled.microns[i] = in_microns(level->steps[sides[i].letter == 'X']);
        for (int j = 0; j < level->array.ndim; j++)
            if (level->array.axes[j].letter == sides[i].letter)
                scaled.lengths[i] = level->array.axes[j].length;
    }
    return scaled;
}

static double coarseness(const scaled_level *level)
{
    return fmax(level->microns[0], level->microns[1]);
}

/* Returns the coarsest level that is fine enough, or else the finest. */
static scaled_level choose_level(const pyramid *all, const wpx_source *source, bool orient,
                                 const array_axis sides[2])
{
    double most = source->mpp * (1 + TOLERANCE + SLACK);
    scaled_level best = level_at(all, source->level, sides);
    for (size_t i = 0; i < all->count; i++) {
        scaled_level level = level_at(all, i, sides);
        double size = coarseness(&level);
        bool better = coarseness(&best) > most ? size < coarseness(&best)
                                               : size > coarseness(&best) && size <= most;
        if (better && level.microns[0] > 0 && level.microns[1] > 0 &&
            are_alike(&all->levels[i].array, &all->levels[source->level].array, orient))
            best = level;
    }
    return best;
}

/* Rounds halves down, so that a box which lies inside the image stays inside. A result that is out
 * of range is one that region_check refuses. */
static int64_t nearest(double value)
{
    return (int64_t)fmax(fmin(ceil(value - 0.5 - SLACK), 0x1p62), -0x1p62);
}

static int64_t nearest_length(double value)
{
    return value > 1 ? nearest(value) : 1;
}

/* A box of a level, and the size that it has at `mpp`. */
typedef struct patch {
    region box;
    int64_t size[2];
} patch;

static patch find_patch(const wpx_source *source, const scaled_level *asked,
                        const scaled_level *level)
{
    bool matches = true;
    for (int i = 0; i < 2; i++)
        matches &= fabs(level->microns[i] / source->mpp - 1) <= TOLERANCE + SLACK;
    region wanted = region_given(source);
    patch found = {0};
    for (int i = 0; i < 2; i++) {
        double step = matches ? 1 : source->mpp / level->microns[i];
        if (source->has_region) {
            double origin = (double)wanted.start[i] * (asked->microns[i] / level->microns[i]);
            found.box.start[i] = nearest(origin);
            found.box.length[i] = nearest_length((double)wanted.length[i] * step);
            found.size[i] = wanted.length[i];
        } else {
            found.box.length[i] = level->lengths[i];
            found.size[i] = nearest_length((double)level->lengths[i] / step);
        }
    }
    return found;
}

/* Narrows the patch to a region that is drawn on its pixels at `mpp`. */
static wpx_status draw_within(const read_request *request, uint64_t seed, patch *whole,
                              wpx_error *error)
{
    region drawn;
    TRY(region_draw(request, seed, whole->size, &drawn, error));
    for (int i = 0; i < 2; i++) {
        double step = (double)whole->box.length[i] / (double)whole->size[i];
        int64_t length = nearest_length((double)drawn.length[i] * step);
        int64_t start = nearest((double)drawn.start[i] * step),
                last = whole->box.length[i] - length;
        whole->box.start[i] += start < last ? start : last;
        whole->box.length[i] = length;
        whole->size[i] = drawn.length[i];
    }
    return WPX_OK;
}

/* The box is resampled once, to the size that the source's own resize makes of the patch. */
static wpx_status set_size(const wpx_source *source, const patch *found, wpx_source *plain,
                           wpx_error *error)
{
    int64_t size[2];
    for (int i = 0; i < 2; i++)
        size[i] = geometry_resized_side(source, found->size, i);
    if (size[0] > LONGEST_SIDE || size[1] > LONGEST_SIDE)
        return FAIL(error, WPX_ERROR_LIMIT, "the resized patch would have a side of 2^31 or more");
    bool same = size[0] == found->box.length[0] && size[1] == found->box.length[1];
    plain->resize_height = same ? 0 : (int32_t)size[0];
    plain->resize_width = same ? 0 : (int32_t)size[1];
    plain->resize_shorter = plain->fit_height = plain->fit_width = 0;
    return WPX_OK;
}

static wpx_status check_patch(const read_request *request, const wpx_source *source,
                              const scaled_level *level, const patch *found, wpx_error *error)
{
    wpx_status status =
        found->size[0] > LONGEST_SIDE || found->size[1] > LONGEST_SIDE
            ? FAIL(error, WPX_ERROR_LIMIT, "the result would have a side of 2^31 or more")
            : region_check(&found->box, level->lengths, request->options.has_fill, error);
    if (status != WPX_OK) {
        char place[80];
        (void)snprintf(place, sizeof place, "mpp %g reads level %zu", source->mpp, level->number);
        error_prefix(error, place);
    }
    return status;
}

static wpx_status check_source(const wpx_source *source, const array_axis sides[2],
                               wpx_error *error)
{
    if (!(source->mpp > 0 && isfinite(source->mpp)))
        return WRONG(error, "mpp must be positive and finite, and is %g", source->mpp);
    if (!is_side(&sides[0]) || !is_side(&sides[1]) || sides[0].letter == sides[1].letter)
        return WRONG(error, "mpp needs rows and columns that are named Y and X");
    region wanted = region_given(source);
    if (source->has_region)
        TRY(region_check(&wanted, (int64_t[]){sides[0].length, sides[1].length}, true, error));
    return geometry_check_source(source, error);
}

wpx_status microns_plan(const read_request *request, const wpx_source *source,
                        const file_array *asked, const array_axis sides[2], wpx_source *plain,
                        point_map *map, wpx_error *error)
{
    const pyramid *all;
    TRY(check_source(source, sides, error));
    TRY(file_pyramid(asked->file, source, &all, error));
    for (int i = 0; i < 2; i++)
        TRY(check_step(all->levels[0].steps[i], "YX"[i], error));
    if (source->level >= all->count)
        return source_fail_changed(error);
    scaled_level own = level_at(all, source->level, sides);
    if (!(own.microns[0] > 0 && own.microns[1] > 0))
        return WRONG(error, "mpp needs a pixel size, and level %zu has none", source->level);
    scaled_level level = choose_level(all, source, request->options.orient, sides);
    patch found = find_patch(source, &own, &level);
    TRY(check_patch(request, source, &level, &found, error));
    if (region_is_drawn(request, source))
        TRY(draw_within(request, source->seed, &found, error));

    *map = point_map_of(own.lengths[0], own.lengths[1]);
    for (int i = 0; i < 2; i++)
        point_map_axis(map, i,
                       source->has_region ? own.microns[i] / level.microns[i]
                                          : (double)level.lengths[i] / (double)own.lengths[i],
                       0, level.lengths[i]);
    *plain = *source;
    plain->mpp = 0;
    plain->level = level.number;
    plain->has_region = region_wanted(request, source);
    plain->draw_within_region = false;
    region_set(plain, found.box);
    return set_size(source, &found, plain, error);
}
