/* Dtypes, shapes and strides. */
#ifndef WPX_BASE_VIEW_H
#define WPX_BASE_VIEW_H

#include "warpix.h"

size_t dtype_size(wpx_dtype dtype);
const char *dtype_name(wpx_dtype dtype);

/* Checks a view from the caller, who knows it as `name`. */
wpx_status view_check(const wpx_view *view, const char *name, wpx_error *error);

/* Returns the size in bytes of a C-ordered copy of the view. */
size_t view_bytes(const wpx_view *view);

void view_set_c_strides(wpx_view *view);
bool view_is_c_ordered(const wpx_view *view);

/* Sets `slot` to element `index` along the first axis. */
void view_slot(const wpx_view *stack, size_t index, wpx_view *slot);

typedef struct shape_text {
    char text[WPX_MAX_DIMS * 22 + 4];
} shape_text;

/* Returns the view's shape as text, such as "(480, 640, 3)". */
shape_text view_shape_text(const wpx_view *view);

#endif
