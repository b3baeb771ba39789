#include "format/jpeg/progression.h"

#define HIGHEST_SHIFT 13

static unsigned component_set(const progressive_scan *scan)
{
    unsigned set = 0;
    for (int i = 0; i < scan->component_count; i++)
        set |= 1U << scan->components[i];
    return set;
}

bool progression_add(jpeg_progression *all, progression_state state, progressive_scan scan,
                     unsigned high)
{
    bool band = scan.first == 0
                    ? scan.last == 0
                    : scan.first <= scan.last && scan.last < 64 && scan.component_count == 1;
    if (all->count == MOST_PROGRESSIVE_SCANS || !band || scan.shift > HIGHEST_SHIFT ||
        (high > 0 && high != scan.shift + 1U))
        return false;
    for (int i = 0; i < scan.component_count; i++) {
        uint8_t *known = state[scan.components[i]];
        for (int j = scan.first; j <= scan.last; j++) {
            if (known[j] != (high > 0 ? high + 1 : 0))
                return false;
            known[j] = scan.shift + 1;
        }
    }
    scan.refines = high > 0;
    scan.follows = 0;
    for (uint32_t i = 0; i < all->count; i++) {
        const progressive_scan *other = &all->scans[i];
        if (component_set(other) & component_set(&scan) && other->first <= scan.last &&
            scan.first <= other->last)
            scan.follows |= 1U << i;
    }
    all->scans[all->count++] = scan;
    return true;
}

bool progression_is_complete(progression_state state, int components)
{
    for (int i = 0; i < 64 * components; i++)
        if (state[i / 64][i % 64] != 1)
            return false;
    return true;
}
