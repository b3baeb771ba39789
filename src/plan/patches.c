#include "plan/patches.h"

_Static_assert(offsetof(wpx_source, height) == offsetof(wpx_source, top) + 2 * sizeof(int64_t),
               "only top and left lie between");

static bool lies_within(const slice *plan, const wpx_source *source)
{
    const int64_t *sides = plan->facts.map.source_size;
    return source->top >= 0 && source->top <= sides[0] - source->height && source->left >= 0 &&
           source->left <= sides[1] - source->width;
}

bool patch_is_movable(const read_request *request, const slice *plan, const wpx_source *source)
{
    return patch_is_plain(request, source) && lies_within(plan, source);
}

/* Compares bytes, so that no field can be forgotten. Unequal padding only costs time. */
bool patch_differs_only_in_origin(const wpx_source *one, const wpx_source *other)
{
    const size_t start = offsetof(wpx_source, top), end = offsetof(wpx_source, height);
    return memcmp(one, other, start) == 0 &&
           memcmp((const char *)one + end, (const char *)other + end, sizeof *one - end) == 0;
}

bool patch_serves(const slice *plan, const wpx_source *own, const wpx_source *other)
{
    return patch_differs_only_in_origin(own, other) && lies_within(plan, other);
}

void patch_move(slice *plan, const wpx_source *to)
{
    region wanted = region_given(to);
    for (int i = 0; i < 2; i++) {
        slice_axis *axis = &plan->axes[i == 0 ? plan->row_axis : plan->column_axis];
        int64_t shift = wanted.start[i] - plan->origin[i];
        axis->chosen.first += shift * axis->chosen.step;
        point_map_axis(&plan->facts.map, i, 1, (double)-shift, axis->length);
        plan->origin[i] = wanted.start[i];
    }
}
