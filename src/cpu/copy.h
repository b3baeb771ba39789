/* The CPU's twin of copy_elements. */
#ifndef WPX_CPU_COPY_H
#define WPX_CPU_COPY_H

#include "warpix.h"

/* Copies between host views of one shape and dtype. `from` NULL clears `to`. */
void cpu_copy(const wpx_view *to, const wpx_view *from);

#endif
