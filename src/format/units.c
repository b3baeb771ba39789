#include "format/units.h"

#include <stdbool.h>
#include <string.h>

#include "base/sizes.h"

/* Whether `name` is among the spellings, which are parted by spaces. */
static bool is_among(const char *name, const char *spellings)
{
    for (const char *at = spellings; *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        if (strlen(name) == length && strncmp(name, at, length) == 0)
            return true;
        at += length;
    }
    return false;
}

const char *length_unit(const char *name, double *metres)
{
    static const struct {
        const char *symbol, *others;
        double metres;
    } units[] = {{"µm", "um μm \xb5m micron microns micrometer micrometers micrometre", 1e-6},
                 {"nm", "nanometer nanometers nanometre", 1e-9},
                 {"mm", "millimeter millimeters millimetre", 1e-3},
                 {"cm", "centimeter centimeters centimetre", 1e-2},
                 {"m", "meter meters metre", 1},
                 {"km", "kilometer kilometers kilometre", 1e3},
                 {"dm", "", 0.1},
                 {"pm", "", 1e-12},
                 {"fm", "", 1e-15},
                 {"Å", "A \xe2\x84\xab angstrom Angstrom", 1e-10},
                 {"in", "inch inches", INCH},
                 {"ft", "foot feet", 12 * INCH},
                 {"yd", "", 36 * INCH},
                 {"mi", "", 63360 * INCH},
                 {"pt", "", INCH / 72},
                 {"pixel", "pixels px", 0},
                 {"reference frame", "", 0}};
    *metres = 0;
    for (size_t i = 0; name && i < COUNT_OF(units); i++)
        if (strcmp(name, units[i].symbol) == 0 || is_among(name, units[i].others)) {
            *metres = units[i].metres;
            return units[i].symbol;
        }
    return NULL;
}

const char *time_unit(const char *name)
{
    static const char *const units[][2] = {{"s", "sec second seconds"},
                                           {"ms", "msec"},
                                           {"µs", "us μs usec"},
                                           {"ns", ""},
                                           {"ps", ""},
                                           {"fs", ""},
                                           {"min", "minute minutes"},
                                           {"h", "hr hour hours"},
                                           {"d", "day days"}};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcmp(name, units[i][0]) == 0 || is_among(name, units[i][1]))
            return units[i][0];
    return NULL;
}
