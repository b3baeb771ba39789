/* The one array of a stacked batch.
 *
 * Its slots have the shape and dtype of the first sound image. Only decoding shows whether an image
 * is sound, so the first headers are trusted for as long as all others agree with them. */
#ifndef WPX_RUN_STACK_H
#define WPX_RUN_STACK_H

#include "run/image.h"

/* Whether the images have one shape and dtype, which are the stack's if it exists. */
bool stack_agrees(const read_call *call, const image *images, size_t count);

/* Whether images that disagree with the stack may still replace it. */
bool stack_in_doubt(const read_call *call);

/* Gives the images their slots, or their errors. If they do not agree while the stack is in doubt,
 * all earlier images must be finished. */
wpx_status stack_place(read_call *call, image *images, size_t count, bool agree, wpx_error *error);

/* Completes the stack after the last wave. A batch that has no stack by then gets one of empty
 * slots. */
wpx_status stack_finish(read_call *call, wpx_error *error);

#endif
