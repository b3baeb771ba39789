/* A slice of a file on its way through a call. */
#ifndef WPX_RUN_SLICES_SLICE_READ_H
#define WPX_RUN_SLICES_SLICE_READ_H

#include "plan/slice.h"
#include "run/call.h"
#include "run/codecs.h"
#include "run/work_limit.h"

typedef struct slice_read {
    size_t index; /* the slice's index in the batch */
    wpx_file *file;
    buffer *samples; /* the slice's working memory, if it is converted or resized */
    size_t holds;    /* counts the pieces not yet in place, plus one while the slice is being cut */
    bool used_cpu, is_hybrid;
    bool through_cufile;
    bool is_slide;     /* as in its array */
    bool zeroed;       /* the result is known to start as zeros */
    bool borrows_file; /* the file is the source's own, which the caller keeps open */
    bool is_movable;   /* other patches may share the plan; see plan/patches.h */
    bool owns_plan;
    struct slice_read *next;
    size_t sample_bytes;
    /* The plan is borrowed until the slice is cut. After that it is NULL, unless it is owned. */
    slice *plan;
    work_tally tally;
} slice_read;

/* Opens the file of a source that has none, and takes its `bytes` over. */
wpx_status slice_read_open_file(read_call *call, size_t index, byte_source *bytes, wpx_file **file,
                                wpx_error *error);

/* Refuses a slice that has just been planned, if it needs the CPU and the request rules that out.
 */
wpx_status slice_read_check_fallback(const read_call *call, const slice_read *one_slice,
                                     wpx_error *error);

/* Plans what the source asks of this file. Unless that is the source's own, this takes over the
 * reference, also if it fails. The plan goes to `room`, unless that of `earlier` serves. `earlier`
 * is NULL, or a slice that has not been cut and that no other thread is using. */
wpx_status slice_read_of_file(const read_call *call, size_t index, wpx_file *file,
                              const slice_read *earlier, slice *room, slice_read **made,
                              wpx_error *error);

/* Makes the plan ready to be aimed and cut. A slice that is converted or resized needs it for
 * longer, and gets a copy of its own. */
wpx_status slice_read_prepare_plan(const read_call *call, slice_read *one_slice, wpx_error *error);

/* Frees the slice read and releases a file that it has not borrowed. Accepts NULL. */
void slice_read_free(slice_read *one_slice);

/* Whether our kernels take this page's chunks. Only the CPU expands subsampled YCbCr. */
static inline bool page_has_kernels(const file_page *page)
{
    return codec_has_kernels(page->codec) && !page->subsampled;
}

/* Whether the libraries should take a chunk of this page that is stored in `size` bytes, although
 * the page has kernels. */
bool slice_read_prefers_cpu(const read_call *call, const slice_read *one_slice,
                            const file_page *page, size_t size);

/* These two convert, and then resize, the slices of a list that need it. All samples must be in
 * place. */
wpx_status slices_convert(read_call *call, const slice_read *list, wpx_error *error);
wpx_status slices_resize(read_call *call, const slice_read *list, wpx_error *error);

#endif
