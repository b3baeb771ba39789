/* Names and checks the ops. */
#include <math.h>

#include "base/error.h"
#include "base/sizes.h"

#define WRONG(error, ...) FAIL(error, WPX_ERROR_ARGUMENT, __VA_ARGS__)

/* A float holds every factor up to this, and its product with a level. */
#define LARGEST_FACTOR 1e30
/* At this radius, a pixel of a box still has a weight in 24 bits. */
#define LARGEST_RADIUS 1e6

/* The range of each of an op's numbers. */
static const struct {
    const char *name;
    int numbers;
    bool whole;
    double least, most;
} kinds[] = {
    [WPX_OP_BRIGHTNESS] = {"brightness", 1, false, -LARGEST_FACTOR, LARGEST_FACTOR},
    [WPX_OP_CONTRAST] = {"contrast", 1, false, -LARGEST_FACTOR, LARGEST_FACTOR},
    [WPX_OP_COLOR] = {"color", 1, false, -LARGEST_FACTOR, LARGEST_FACTOR},
    [WPX_OP_SHARPNESS] = {"sharpness", 1, false, -LARGEST_FACTOR, LARGEST_FACTOR},
    [WPX_OP_POSTERIZE] = {"posterize", 1, true, 0, 8},
    [WPX_OP_SOLARIZE] = {"solarize", 1, false, -LARGEST_FACTOR, LARGEST_FACTOR},
    [WPX_OP_SOLARIZE_ADD] = {"solarize_add", 1, true, 0, 255},
    [WPX_OP_AUTOCONTRAST] = {"autocontrast"},
    [WPX_OP_EQUALIZE] = {"equalize"},
    [WPX_OP_INVERT] = {"invert"},
    [WPX_OP_GRAYSCALE] = {"grayscale"},
    [WPX_OP_HUE] = {"hue", 1, false, -0.5, 0.5},
    [WPX_OP_BLUR] = {"blur", 1, false, 0, LARGEST_RADIUS},
    [WPX_OP_AFFINE] = {"affine", 6, false, -LARGEST_FACTOR, LARGEST_FACTOR},
};

const char *wpx_op_name(wpx_op_kind kind)
{
    return (unsigned)kind < COUNT_OF(kinds) ? kinds[kind].name : NULL;
}

wpx_status wpx_op_check(const wpx_op *op, wpx_error *error)
{
    if (!op || (unsigned)op->kind >= COUNT_OF(kinds))
        return WRONG(error, "an op's kind is not one of its constants");
    const char *name = kinds[op->kind].name;
    bool whole = kinds[op->kind].whole;
    double least = kinds[op->kind].least, most = kinds[op->kind].most;
    for (int i = 0; i < kinds[op->kind].numbers; i++) {
        double value = op->values[i];
        if (!(value >= least && value <= most) || (whole && value != floor(value)))
            return WRONG(error, "%s needs %s from %g to %g, not %g", name,
                         whole ? "an integer" : "a number", least, most, value);
    }
    if (op->kind != WPX_OP_AFFINE)
        return WPX_OK;
    if ((unsigned)op->interpolation > WPX_NEAREST || op->interpolation == WPX_LANCZOS)
        return WRONG(error, "affine needs the interpolation nearest, bilinear or bicubic");
    if (op->fill_count > sizeof op->fill)
        return WRONG(error, "affine's fill has %u values, and may have 4", op->fill_count);
    return WPX_OK;
}
