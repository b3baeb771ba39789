/* What mode, scaling and dtype make of a page's samples. */
#ifndef WPX_PLAN_MODE_H
#define WPX_PLAN_MODE_H

#include "base/index.h"
#include "format/page.h"
#include "plan/passes.h"

/* Fills in all of `job` but its addresses and axes. `channels` is what the index chose of them, and
 * job->from_channels is how many of those are needed. `changed` is false if the result is just
 * these samples. If there is a `resize`, whose shape is set, the job only applies the mode, and
 * the rest is filled in there. */
wpx_status mode_plan(const read_request *request, const file_page *page, selection channels,
                     resizing *resize, convert_job *job, bool *changed, wpx_error *error);

/* Whether the result's last channel is alpha, by which the others are not multiplied. */
bool mode_gives_alpha(const read_request *request, const file_page *page, selection channels);

#endif
