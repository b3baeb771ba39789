/* From a fill of one number or one colour to a value for each channel. */
#ifndef WPX_PLAN_FILL_H
#define WPX_PLAN_FILL_H

#include "base/error.h"
#include "pixel/portable.h"

/* `values` has `count` numbers, and gets one for each channel. No number means zeros. `opaque` is
 * the alpha that goes with three colours, or 0 if the image has none. */
static inline wpx_status fill_spread(double values[MOST_CHANNELS], size_t count, uint32_t channels,
                                     double opaque, wpx_error *error)
{
    bool grey = true;
    for (size_t i = 1; i < count; i++)
        grey &= values[i] == values[0];
    if (count == 3 && channels == 4 && opaque > 0)
        values[3] = opaque;
    else if (grey)
        for (size_t i = 0; i < MOST_CHANNELS; i++)
            values[i] = count > 0 ? values[0] : 0;
    else if (count != channels)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "fill has %zu values, but the image has %u channel%s; a mode such as \"RGB\" "
                    "converts it",
                    count, channels, channels == 1 ? "" : "s");
    return WPX_OK;
}

#endif
